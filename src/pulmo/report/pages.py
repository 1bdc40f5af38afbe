"""Fills the HTML templates. Everything put into them is escaped."""

from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

import pulmo
from pulmo.labels import Lesion, Side
from pulmo.report import wording
from pulmo.result import NOTICE


def render(template: str, **content: object) -> bytes:
    return environment().get_template(template).render(content).encode(errors="replace")


@cache
def environment() -> Environment:
    loader = FileSystemLoader(Path(__file__).parent / "templates")
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    pages.globals.update(version=pulmo.__version__, notice=NOTICE, lesions=Lesion, sides=Side)
    pages.filters.update(percent=wording.percent, number=wording.number, chance=wording.chance)
    return pages
