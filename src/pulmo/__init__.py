"""Pulmo measures lung lesions on chest CT."""

__version__ = "0.1.0"
