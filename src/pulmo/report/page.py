"""The report of one analysis."""

from collections import defaultdict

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
    # Signs that share a place share a picture.
    names = defaultdict(list)
    for sign in result.signs.values():
        if sign.status == "present" and sign.key_image:
            names[sign.key_image].append(sign.name)
    sign_views = {
        ", ".join(each).capitalize(): viewer.axial(at.slice, (at.row, at.column, at.radius_px))
        for at, each in names.items()
    }
    return render(
        "report.html",
        result=result,
        wording=wording,
        views=[*views, coronal] if coronal else views,
        sign_views=sign_views,
        lesions=Lesion,
        opacities=OPACITIES,
    )
