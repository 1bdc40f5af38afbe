"""What the images say of each class, and the prior that turns it into probabilities."""

from collections.abc import Mapping

from pydantic import Field

from pulmo.errors import InputError
from pulmo.record import Record, Rounded

COVID, OTHER, NORMAL = CLASSES = "covid19", "other", "normal"


class Factor(Record):
    name: str
    log_odds: Rounded  # for one class, against this feature's typical value


class Likelihoods(Record):
    by_class: dict[str, float]  # the probabilities under an equal prior
    factors: dict[str, tuple[Factor, ...]] = Field(default={})  # by class, the features that weigh most

    def probabilities(self, prior: Mapping[str, float]) -> dict[str, float]:
        weights = {name: share * self.by_class[name] for name, share in prior.items()}
        return {name: weight / sum(weights.values()) for name, weight in weights.items()}

    def ratio(self, name: str, prior: Mapping[str, float]) -> float:
        """Of one class against all others, which the prior mixes."""
        others = {other: share for other, share in prior.items() if other != name}
        return self.by_class[name] * sum(others.values()) / sum(self.by_class[each] * others[each] for each in others)


def full_prior(given: Mapping[str, float] | None, classes: tuple[str, ...]) -> dict[str, float]:
    """Classes that are not given share equally what is left."""
    given = dict(given or {})
    ordered = [name for name in CLASSES if name in classes] + [name for name in classes if name not in CLASSES]
    if unknown := given.keys() - set(classes):
        raise InputError("the prior", f"there is no class {min(unknown)!r}", f"Use {', '.join(ordered)}")
    rest = (1 - sum(given.values())) / max(len(classes) - len(given), 1)
    prior = {name: given.get(name, rest) for name in ordered}
    total = sum(prior.values())
    if not (all(0 < share < 1 for share in prior.values()) and abs(total - 1) <= 0.02):
        cause = "its shares must each lie between 0 and 1, and add up to 1"
        raise InputError("the prior", cause, f"Give shares such as {ordered[0]}=0.1")
    return {name: share / total for name, share in prior.items()}
