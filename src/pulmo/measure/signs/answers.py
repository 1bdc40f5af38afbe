"""Each sign's answer, from the findings and measurements or from a reader's entry."""

from collections.abc import Mapping
from typing import Any

from pulmo.measure.figures import Measurements
from pulmo.measure.signs.detectors import RULES
from pulmo.measure.signs.types import Findings, Sign
from pulmo.measure.signs.wording import described
from pulmo.signs import SIGNS


def signs(findings: Findings, measurements: Measurements) -> dict[str, Sign]:
    """Every sign in the table, in its order."""
    return {key: _answer(key, findings, measurements) for key in SIGNS}


def _answer(key: str, findings: Findings, measurements: Measurements) -> Sign:
    sign, finding, (basis, reason) = SIGNS[key], findings.found.get(key), findings.evidence[key]
    if not basis:
        return Sign(name=sign.name, status="not assessed", reason=reason)
    details = RULES[key](finding, measurements) if key in RULES else finding and described(finding, sign.size)
    if details is None:
        return Sign(name=sign.name, status="not detected", basis=basis)
    return Sign(name=sign.name, status="present", basis=basis, urgent=sign.urgent, **details)


def overrule(answers: Mapping[str, Sign], entered: Mapping[str, bool]) -> dict[str, Sign]:
    """The program's answers, with a reader's in their place. A stored result may lack a sign that the reader enters."""
    if unknown := sorted(set(entered) - set(SIGNS)):
        raise ValueError(f"no such sign: {', '.join(unknown)}; the signs are {', '.join(SIGNS)}")
    return {**answers, **{key: _as_entered(key, answers.get(key), entered[key]) for key in entered}}


def _as_entered(key: str, own: Sign | None, is_present: bool) -> Sign:
    status: Any = "present" if is_present else "not detected"
    if own and own.status == status:
        return own.model_copy(update={"basis": "entered by the reader"})
    overruled = own.status if own and own.status != "not assessed" else None
    urgent = is_present and SIGNS[key].urgent
    return Sign(name=SIGNS[key].name, status=status, basis="entered by the reader", urgent=urgent, overruled=overruled)
