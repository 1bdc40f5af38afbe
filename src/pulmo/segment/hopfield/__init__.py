"""The Hopfield engine of Sani and Ebrahimzadeh Shermeh (2022). It has no CNN in it."""

from pulmo.segment.hopfield.engine import Detection, detect
from pulmo.segment.hopfield.model import MODEL

__all__ = ["MODEL", "Detection", "detect"]
