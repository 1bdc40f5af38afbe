"""The detectors of the signs in `pulmo.signs`. Every module here is imported, and registers its own.

A detector takes a scan with its segmentation, as a whole `Chest` or one `Plane` at a time, and returns spots. A sign is
present where there are any, unless it has a rule, which decides from its finding and the measurements.
"""

import pkgutil
from collections.abc import Callable
from importlib import import_module
from typing import TypeVar

from pulmo.measure.figures import Measurements
from pulmo.measure.signs.chest import Chest
from pulmo.measure.signs.planes import Plane
from pulmo.measure.signs.types import Details, Finding, Spot

Function = TypeVar("Function")

IN_SCAN: dict[str, Callable[[Chest], list[Spot]]] = {}
IN_SLICE: dict[str, Callable[[Plane], list[Spot]]] = {}
RULES: dict[str, Callable[[Finding | None, Measurements], Details | None]] = {}


def register(table: dict[str, Function], *signs: str) -> Callable[[Function], Function]:
    def add(function: Function) -> Function:
        table.update(dict.fromkeys(signs, function))
        return function

    return add


for _module in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")
