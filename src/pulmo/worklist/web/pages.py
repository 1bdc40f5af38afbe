"""The pages. They change nothing: their scripts call the API."""

from functools import cache
from pathlib import Path

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse
from jinja2 import ChoiceLoader, Environment, FileSystemLoader

from pulmo.report import pages
from pulmo.worklist.accounts import SHORTEST_PASSWORD
from pulmo.worklist.web import access
from pulmo.worklist.web.guard import Reader, TheStore
from pulmo.worklist.web.lab_form import lab_form
from pulmo.worklist.web.studies import Number, viewed

router = APIRouter(include_in_schema=False)


@router.get("/login")
def login(request: Request) -> HTMLResponse:
    return page(request, "login.html", is_setup=False)


@router.get("/setup")
def setup(request: Request) -> HTMLResponse:
    return page(request, "login.html", is_setup=True)


@router.get("/")
def worklist(request: Request) -> HTMLResponse:
    return page(request, "worklist.html")


@router.get("/studies/{study_id}")
def study(request: Request, store: TheStore, user: Reader, study_id: Number) -> HTMLResponse:
    shown = viewed(store, user.name, study_id)
    form = lab_form(shown.clinical)
    return page(request, "study.html", study=shown, result=shown.result, form=form)


@router.get("/settings")
def settings(request: Request, store: TheStore, user: Reader) -> HTMLResponse:
    accounts = access.list_accounts(store, user) if user.is_admin else []
    events = access.audit_trail(store, user) if user.is_admin else []
    return page(request, "settings.html", tokens=access.list_tokens(store, user), accounts=accounts, events=events)


@router.get("/docs")
def reference(request: Request) -> HTMLResponse:
    return page(request, "reference.html", api=request.app.openapi())


def page(request: Request, template: str, status: int = 200, **content: object) -> HTMLResponse:
    login = {name: getattr(request.state, name, None) for name in ("user", "csrf")}
    return HTMLResponse(_environment().get_template(template).render(content | login), status)


@cache
def _environment() -> Environment:
    """The report's templates are at hand, so that the study page words a result as the report does."""
    report = pages.environment()
    assert report.loader
    own = report.overlay(loader=ChoiceLoader([FileSystemLoader(Path(__file__).parent / "templates"), report.loader]))
    own.globals = report.globals | {"shortest_password": SHORTEST_PASSWORD}
    return own
