"""Named findings. `inspect` does the image work, before measuring; `signs` words the answers, after it."""

from pulmo.measure.signs.answers import overrule, signs
from pulmo.measure.signs.inspection import inspect
from pulmo.measure.signs.types import Findings, KeyImage, Sign

__all__ = ["Findings", "KeyImage", "Sign", "inspect", "overrule", "signs"]
