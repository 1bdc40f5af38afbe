"""Pulmo measures lung lesions on chest CT. It is research software, not a medical device."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pulmo.errors import InputError

if TYPE_CHECKING:
    from pulmo.analysis import Analysis, analyze
    from pulmo.comparison import compare
    from pulmo.report.files import save
    from pulmo.scan.reading import read_scan
    from pulmo.scan.segmentation import LabelMap
    from pulmo.scan.types import Scan
    from pulmo.stored import load_result

__version__ = "0.2.0.dev0"
__all__ = ["Analysis", "InputError", "LabelMap", "Scan", "analyze", "compare", "load_result", "read_scan", "save"]

_HOMES = {
    "Analysis": "analysis",
    "analyze": "analysis",
    "compare": "comparison",
    "load_result": "stored",
    "save": "report.files",
    "read_scan": "scan.reading",
    "LabelMap": "scan.segmentation",
    "Scan": "scan.types",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `import pulmo` and `pulmo --help` are instant."""
    if name == "swarm":
        return import_module("pulmo.swarm")
    if name in _HOMES:
        return getattr(import_module(f"pulmo.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'pulmo' has no attribute {name!r}")
