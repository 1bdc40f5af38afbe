"""The report of one analysis."""

from pulmo.analysis import Analysis
from pulmo.report import wording
from pulmo.report.pages import render
from pulmo.report.views import Viewer

_VIEWS = 4


def report_page(analysis: Analysis) -> bytes:
    result, viewer = analysis.result, Viewer(analysis)
    coronal = viewer.coronal()
    views = [viewer.axial(index) for index in viewer.key_slices(_VIEWS - bool(coronal))]
    sign_views = {", ".join(names).capitalize(): view for names, view in viewer.sign_views()}
    return render(
        "report.html",
        result=result,
        wording=wording,
        views=[*views, coronal] if coronal else views,
        sign_views=sign_views,
    )
