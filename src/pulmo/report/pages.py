"""The report of an analysis, and the filling of every HTML template. All that is put into one is escaped."""

from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

import pulmo
from pulmo.analysis import Analysis
from pulmo.labels import Lesion, Side
from pulmo.report import wording
from pulmo.report.views import Viewer
from pulmo.result import NOTICE

_VIEWS = 4


def report_page(analysis: Analysis) -> bytes:
    result, viewer = analysis.result, Viewer(analysis)
    coronal = viewer.coronal()
    views = [viewer.axial(index) for index in viewer.key_slices(_VIEWS - bool(coronal))]
    sign_views = {", ".join(names).capitalize(): view for names, view in viewer.sign_views()}
    return render("report.html", result=result, views=[*views, coronal] if coronal else views, sign_views=sign_views)


def render(template: str, **content: object) -> bytes:
    return environment().get_template(template).render(content).encode(errors="replace")


@cache
def environment() -> Environment:
    loader = FileSystemLoader(Path(__file__).parent / "templates")
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    pages.globals.update(version=pulmo.__version__, notice=NOTICE, lesions=Lesion, sides=Side, wording=wording)
    pages.filters.update(percent=wording.percent, number=wording.number, chance=wording.chance)
    return pages
