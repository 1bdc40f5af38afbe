"""The report of one analysis."""

from pulmo.analysis import Analysis
from pulmo.report import wording
from pulmo.report.pages import render
from pulmo.report.views import Viewer
from pulmo.scan.types import OPACITIES, Lesion

_VIEWS = 4


def report_page(analysis: Analysis) -> bytes:
    result, viewer = analysis.result, Viewer(analysis)
    coronal = viewer.coronal()
    views = [viewer.axial(index) for index in viewer.key_slices(_VIEWS - bool(coronal))]
    return render(
        "report.html",
        result=result,
        wording=wording,
        views=[*views, coronal] if coronal else views,
        lesions=Lesion,
        opacities=OPACITIES,
    )
