"""Middleware that checks each request's host, origin, size and login before any route reads its body."""

import hmac
from typing import Annotated
from urllib.parse import quote, urlsplit

from fastapi import Depends, HTTPException, Request
from fastapi.responses import JSONResponse, RedirectResponse, Response
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pulmo.worklist.accounts import SESSION_S, User, user_of
from pulmo.worklist.address import Address
from pulmo.worklist.store import Store, digest

UPLOAD = "POST", "/api/studies"  # which has a limit of its own
MAX_BODY_BYTES = 2**16
_PUBLIC_ROUTES = {("GET", "/login"), ("GET", "/setup"), ("POST", "/api/session"), ("POST", "/api/setup")}
_SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "style-src-attr 'unsafe-inline'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    def __init__(self, app: ASGIApp, store: Store, address: Address) -> None:
        self._app, self._store, self._address = app, store, address
        self._headers = _SECURITY_HEADERS | ({"Strict-Transport-Security": "max-age=31536000"} if address.url else {})

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in self._headers.items():
                    headers.setdefault(name, value)
            await send(message)

        refusal = await self._refusal(Request(scope)) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, send_with_headers)

    async def _refusal(self, request: Request) -> Response | None:
        headers, route = request.headers, (request.method, request.scope["path"])
        if _host_name(headers.get("host", "")) not in self._address.names:
            return refused(400, "This server is not known by that name. Start it with --url for another.")
        if self._address.is_secure and request.scope["scheme"] != "https":
            return refused(403, "This server answers only through its TLS proxy, which must set X-Forwarded-Proto.")
        is_change = request.method not in ("GET", "HEAD")
        own_origins = None, f"{request.scope['scheme']}://{headers['host']}", self._address.link
        if is_change and headers.get("origin") not in own_origins:
            return refused(403, "The request came from another site.")
        is_long = "transfer-encoding" in headers or int(headers.get("content-length", 0)) > MAX_BODY_BYTES
        if is_long and route != UPLOAD:
            return refused(413, f"The body must have a Content-Length of at most {MAX_BODY_BYTES:,} bytes.")
        if route in _PUBLIC_ROUTES or route[1].startswith("/static/"):
            return None

        scheme, _, bearer = headers.get("authorization", "").partition(" ")
        is_api, session = scheme.lower() == "bearer", request.cookies.get(_cookie_name(self._address), "")
        request.state.csrf = csrf_token(session)
        request.state.user = await run_in_threadpool(
            user_of, self._store, "api" if is_api else "session", bearer.strip() if is_api else session
        )
        if request.state.user is None:
            if is_change or route[1].startswith("/api/") or route[1].endswith(".json"):
                return refused(401, "Log in, or give an API token.", {"WWW-Authenticate": "Bearer"})
            return RedirectResponse("/login" if route[1] == "/" else f"/login?next={quote(route[1])}", 303)
        given = headers.get("x-csrf-token", "").encode()
        if is_change and not is_api and not hmac.compare_digest(given, request.state.csrf.encode()):
            return refused(403, "The X-CSRF-Token header is missing or wrong. Load the page again.")
        return None


def refused(status: int, detail: str, headers: dict[str, str] | None = None) -> Response:
    return JSONResponse({"detail": detail}, status, headers)


def csrf_token(session: str) -> str:
    return digest("csrf", session)


def set_session(request: Request, response: Response, session: str) -> None:
    """An empty session removes the cookie."""
    address, life_s = request.app.state.address, SESSION_S if session else 0
    response.set_cookie(_cookie_name(address), session, life_s, secure=address.is_secure, httponly=True, samesite="lax")


def _cookie_name(address: Address) -> str:
    """Browsers share cookies between the ports of a host."""
    return f"{'__Host-' * address.is_secure}pulmo-{address.port}"


def _host_name(header: str) -> str | None:
    try:
        return urlsplit(f"//{header}").hostname if set(header).isdisjoint("@/\\?#") else None
    except ValueError:
        return None


async def _store(request: Request) -> Store:
    return request.app.state.store


async def _user(request: Request) -> User:
    return request.state.user


async def _admin(request: Request) -> User:
    if not request.state.user.is_admin:
        raise HTTPException(403, "Only an administrator may do this.")
    return request.state.user


TheStore = Annotated[Store, Depends(_store)]
Reader = Annotated[User, Depends(_user)]
Admin = Annotated[User, Depends(_admin)]
