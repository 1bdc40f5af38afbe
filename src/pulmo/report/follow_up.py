"""The files of `pulmo compare`."""

import numpy as np

from pulmo.analysis import Analysis
from pulmo.comparison import Comparison
from pulmo.report import wording
from pulmo.report.pages import render
from pulmo.report.views import View, Viewer

_LEVELS = 3


def comparison_files(comparison: Comparison, before: Analysis, after: Analysis, sketched: bool) -> dict[str, bytes]:
    """`sketched` says that an image is drawn from masks alone."""
    content = {"result": after.result, "rows": matching_views(Viewer(before), Viewer(after)), "sketched": sketched}
    page = render("comparison.html", comparison=comparison, headline=headline(comparison), **content)
    return {"comparison.html": page, "comparison.json": comparison.model_dump_json(indent=2).encode() + b"\n"}


def headline(comparison: Comparison) -> str:
    change = comparison.involvement
    figures = f"{wording.percent(change.before_percent)} to {wording.percent(change.after_percent)} of the lung"
    return f"{(comparison.trend or 'not comparable').capitalize()}: {figures}"


def matching_slices(before: Viewer, after: Viewer) -> list[tuple[int, int]]:
    """The key slices of the more affected study, each with the other's slice that has as much lung below it."""
    if before.lesion_px.sum() / before.lung_px.sum() < after.lesion_px.sum() / after.lung_px.sum():
        return [pair[::-1] for pair in matching_slices(after, before)]
    own, other = (_heights(each) for each in (before, after))
    return [(index, int(np.nanargmin(np.abs(other - own[index])))) for index in before.key_slices(_LEVELS)]


def matching_views(before: Viewer, after: Viewer) -> list[list[View]]:
    pairs = [(before.axial(one), after.axial(other)) for one, other in matching_slices(before, after)]
    if (one := before.coronal()) and (other := after.coronal()):
        pairs.append((one, other))
    return [list(row) for row in zip(*pairs, strict=True)]


def _heights(viewer: Viewer) -> np.ndarray:
    lung = viewer.lung_px * (viewer.scan.spacing.slabs_mm if viewer.scan.spacing else 1)
    return np.where(lung > 0, (np.cumsum(lung) - lung / 2) / lung.sum(), np.nan)
