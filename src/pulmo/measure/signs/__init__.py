"""Named findings. `inspect` does the image work, before measuring; `signs` words the answers, after it."""

from pulmo.measure.signs.catalogue import NAMES
from pulmo.measure.signs.inspection import inspect
from pulmo.measure.signs.types import Inspection, KeyImage, Sign
from pulmo.measure.signs.wording import overrule, signs

__all__ = ["NAMES", "Inspection", "KeyImage", "Sign", "inspect", "overrule", "signs"]
