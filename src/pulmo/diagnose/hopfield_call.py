"""The Hopfield engine's own three-way call, from the patterns recalled over all slices."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pulmo.segment.hopfield.engine import Detection
from pulmo.segment.hopfield.model import Model, Pattern

_FEW = 0.002  # added to a share of the windows, so that none gives no logarithm of zero
_MARKED = 0.02  # a slice with this share of lesion windows counts as diseased
_UNDECIDED = 0.02  # a share of the windows that votes for neither diagnosis


def call(detection: Detection) -> dict[str, float]:
    """Probabilities of `covid19`, `other` and `normal`, under an equal prior."""
    return call_from(detection.recalls[detection.lung_px.any(axis=1)], detection.model)


def call_from(recalls: NDArray, model: Model) -> dict[str, float]:
    """`recalls` counts the windows of each slice and pattern."""
    if not recalls.any():  # nothing was looked at, which is no evidence of health
        return dict.fromkeys(("covid19", "other", "normal"), 1 / 3)
    ill = _logistic(burden(recalls, model.patterns), model.rule.ill)
    if model.rule.covid19 is None:
        covid19 = _vote(recalls, model.patterns)
    else:
        covid19 = _logistic(mixture(recalls, model.patterns), model.rule.covid19)
    return {"covid19": ill * covid19, "other": ill * (1 - covid19), "normal": 1 - ill}


def burden(recalls: NDArray, patterns: Sequence[Pattern]) -> NDArray[np.float64]:
    """How much is diseased, whatever the patterns: the share of the windows, and of the lung in diseased slices."""
    windows = recalls.sum(axis=1)
    lesions = recalls @ [pattern.kind != "healthy" for pattern in patterns]
    return np.array(
        [np.log(lesions.sum() / windows.sum() + _FEW), windows[lesions > _MARKED * windows].sum() / windows.sum()]
    )


def mixture(recalls: NDArray, patterns: Sequence[Pattern]) -> NDArray[np.float64]:
    """The burden, and each lesion pattern's part in it."""
    shares = (recalls.sum(axis=0) / recalls.sum())[[pattern.kind != "healthy" for pattern in patterns]]
    return np.append(burden(recalls, patterns), np.sqrt((shares + _FEW / len(shares)) / (shares.sum() + _FEW)))


def _logistic(features: NDArray[np.float64], weights: tuple[float, ...]) -> float:
    return float(1 / (1 + np.exp(-np.append(features, 1) @ weights)))


def _vote(recalls: NDArray, patterns: Sequence[Pattern]) -> float:
    """For a user's patterns, which no rule was fitted to. They must name both diagnoses to tell them apart."""
    shares, named = recalls.sum(axis=0) / recalls.sum(), np.array([str(pattern.diagnosis) for pattern in patterns])
    if not {"covid19", "other"} <= set(named):
        return 0.5
    lesion = np.array([pattern.kind != "healthy" for pattern in patterns])
    covid19, other = (shares[lesion & (named == diagnosis)].sum() + _UNDECIDED for diagnosis in ("covid19", "other"))
    return float(covid19 / (covid19 + other))
