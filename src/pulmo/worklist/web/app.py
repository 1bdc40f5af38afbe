"""Puts the routes together, and gives every refusal its status."""

from functools import partial
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import Response
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

import pulmo
from pulmo.errors import InputError
from pulmo.result import NOTICE
from pulmo.worklist.accounts import DeniedError, TooManyTriesError
from pulmo.worklist.address import Address
from pulmo.worklist.store import ConflictError, NoRoomError, NotFoundError, Store
from pulmo.worklist.uploads import TooLargeError
from pulmo.worklist.web import access, pages, studies
from pulmo.worklist.web.guard import Guard, refused

_STATUSES: dict[type[Exception], int] = {
    ClientDisconnect: 400,
    HTTPException: 400,
    DeniedError: 401,
    NotFoundError: 404,
    ConflictError: 409,
    TooLargeError: 413,
    InputError: 422,
    RequestValidationError: 422,
    TooManyTriesError: 429,
    NoRoomError: 507,
}
_REFUSAL = {"type": "object", "properties": {"detail": {"type": "string"}}, "required": ["detail"]}


def make_app(store: Store, address: Address, upload_limit_bytes: int) -> FastAPI:
    app = FastAPI(
        title="Pulmo",
        version=pulmo.__version__,
        description=NOTICE,
        docs_url=None,  # the framework's pages load their scripts from a CDN
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        responses={"4XX": {"description": "Refused", "content": {"application/json": {"schema": _REFUSAL}}}},
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.store, app.state.address, app.state.upload_limit_bytes = store, address, upload_limit_bytes
    for each in (studies, access, pages):
        app.include_router(each.router)
    app.mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))
    for kind, status in _STATUSES.items():
        app.add_exception_handler(kind, partial(_refuse, status))
    app.add_middleware(Guard, store=store, address=address)

    def openapi() -> dict[str, Any]:
        description = FastAPI.openapi(app)
        description["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        return description | {"security": [{"token": []}]}

    app.openapi = openapi  # type: ignore[method-assign]
    return app


def _refuse(status: int, request: Request, error: Exception) -> Response:
    detail, headers = str(error), None
    if isinstance(error, HTTPException):
        status, detail, headers = error.status_code, error.detail, dict(error.headers or {})
    elif isinstance(error, RequestValidationError):  # the default would echo the input, which may be a password
        detail = "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()[:5]) + "."
    detail = detail.encode(errors="replace").decode()
    if request.method == "GET" and not request.url.path.startswith(("/api/", "/static/")):
        return pages.page(request, "refusal.html", status, detail=detail)
    return refused(status, detail, headers)
