"""When was a column known: before treatment, after its first cycle, or only with the outcome?"""

import re
from collections.abc import Sequence

import numpy as np
from scipy.stats import binom

from pulmo.stats import auc

LEAK_AUC = 0.95
# Being blank, or filled in, is a leak if this share of those rows has one class, at this many times its usual odds.
LEAK_SHARE, LEAK_ODDS_RATIO = 0.8, 15

_KNOWN_EARLY = r"(?<!during )admission|baseline|prior|before|history|chronic|\bhome\b|\bpre\b"
_LEAKS = {
    "an identifier or a date": r"\b(id|uid|uuid|mrn|barcode|date|datetime|timestamp|dob|surname|initials)\b"
    r"|^(index$|admitted( on)?$|row\b|unnamed|column 1$|(patient |first |last |full )?name$)",
    "part of the outcome": r"discharg|deceas|\b(death|died|dead|expired|final|response|responder)\b|mortality|surviv"
    r"|outcome|recover|follow ?up|\bday ?([89]|\d\d)\b",
    "known only at the end of the stay": r"\b(los|stay|peak|nadir|worst)\b|hospital days|days in|\bduring\b",
    "an event that usually follows admission": r"\b(icu|vent|ecmo)\b|intensive care|ventilat|intubat|replacement",
}
_DATE = r"=(\d{4}-\d\d-\d\d|\d\d?[./-]\d\d?[./-]\d{2,4})\b"
_TREATMENT = (
    r"regimen|treat|therap|\b(trt|drugs?|arm|medications?|hcq)\b|steroid|dexamet|prednis|hydrocortisone|antibiot"
    r"|antivir|anticoag|prophyla|heparin|enoxa|chloroquine|ivermectin|azithro|convalescent|paxlovid|(vir|mab|tinib)\b"
)
_AFTER_CYCLE = (
    r"\bafter( (the|first|one|cycle|treatment|therapy|\d)|$)|\bpost( ?(treat|therapy|cycle)|$)|cycle ?\d|first cycle"
    r"|\bday ?[1-7]\b|(?<!vitamin )\bd[1-7]$|\b(48|72|96) ?h"
)


def is_treatment(name: str) -> bool:
    return _name_matches(_TREATMENT, name) and not _name_matches(_KNOWN_EARLY, name) and not is_after_cycle(name)


def is_after_cycle(name: str) -> bool:
    return _name_matches(_AFTER_CYCLE, name)


def leak_in_name(name: str, features: Sequence[str] = ()) -> str | None:
    """Why the name suggests a leak. One that says when it was known, as `icu at admission` does, is trusted."""
    if any(re.search(_DATE, feature) for feature in features):
        return "It holds dates"
    reasons = [reason for reason, pattern in _LEAKS.items() if _name_matches(pattern, name)]
    if reasons and (reasons[0] == next(iter(_LEAKS)) or not _name_matches(_KNOWN_EARLY, name)):
        return f"By its name it is {reasons[0]}"
    return None


def leak_in_values(columns: list[np.ndarray], labels: np.ndarray) -> str | None:
    """Why the values suggest a leak. `columns` holds one column's numbers, or an indicator for each of its words."""
    present = ~np.isnan(columns[0])
    steps = np.diff(columns[0])
    if len(steps) >= 20 and present.all() and (steps > 0).all() and not (columns[0] % 1).any():
        return "It counts the rows, like an identifier"
    for label in np.unique(labels).tolist():
        positive = labels == label
        share = positive.mean()
        for rows, state in ((~present, "blank"), (present, "filled in")):
            hits, count = int(positive[rows].sum()), int(rows.sum())
            is_pure = hits >= LEAK_SHARE * count and hits * (1 - share) >= LEAK_ODDS_RATIO * (count - hits) * share
            # Patients who do well get fewer tests, so blanks that go with a common outcome are no sign of a leak.
            if is_pure and share < 0.7 and binom.sf(hits - 1, count, share) < 1e-4:
                return f"Where it is {state}, {hits} of {count} rows are {label}"
        known = positive[present]
        if min(known.sum(), (~known).sum()) >= 5:
            values = np.column_stack(columns)[present]
            # Words are ranked by how often each goes with the class.
            scores = (
                values[:, 0] if len(columns) == 1 else values @ (known @ values / np.maximum(values.sum(axis=0), 1))
            )
            if (strength := max(area := auc(scores, known), 1 - area)) >= LEAK_AUC:
                return f"It alone all but gives the outcome (AUC {strength:.2f})"
    return None


def _name_matches(pattern: str, name: str) -> bool:
    """`name` is in lower case. Units in square brackets and punctuation are passed over."""
    return bool(re.search(pattern, " ".join(re.findall(r"[^\W_]+", re.sub(r"\[.*?\]", "", name)))))
