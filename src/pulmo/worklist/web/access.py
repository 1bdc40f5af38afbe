"""The API of logins, accounts, tokens and the audit trail."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from pulmo.record import Record
from pulmo.worklist import accounts, schema
from pulmo.worklist.listing import Given
from pulmo.worklist.web.guard import Admin, Reader, TheStore, csrf_token, set_session
from pulmo.worklist.web.studies import Number

router = APIRouter(prefix="/api", tags=["access"])

Name = Annotated[str, Field(min_length=1, max_length=64)]
Secret = Annotated[str, Field(min_length=1, max_length=1024)]
Id = Annotated[int | None, Query(ge=0, lt=2**63)]
_NO_LOGIN: dict[str, object] = {"security": [{}]}


class Login(Given):
    name: Name
    password: Secret


class Setup(Login):
    token: Secret


class NewAccount(Login):
    is_admin: bool = False


class Account(Record):
    name: str
    is_admin: bool


class Session(Record):
    csrf_token: str = Field(description="With the session's cookie, every change needs this as X-CSRF-Token")


class NewPassword(Given):
    old: Secret
    new: Secret


class TokenRequest(Given):
    label: Name


class Token(TokenRequest):
    id: int
    created_at: datetime


class NewToken(Record):
    id: int
    token: str = Field(description="Shown only now. Send it as Authorization: Bearer TOKEN")


class Event(Record):
    id: int
    at: datetime
    actor: str
    action: str
    study_id: int | None
    detail: str | None


@router.post("/setup", openapi_extra=_NO_LOGIN)
def set_up(request: Request, response: Response, store: TheStore, given: Setup) -> Session:
    """Makes an administrator's account with the token of the one-time link, and logs in."""
    return _start_session(request, response, accounts.set_up(store, given.token, given.name, given.password))


@router.post("/session", openapi_extra=_NO_LOGIN)
def log_in(request: Request, response: Response, store: TheStore, given: Login) -> Session:
    """Sets the session's cookie."""
    return _start_session(
        request, response, accounts.log_in(store, given.name, given.password, _client_address(request))
    )


@router.delete("/session", status_code=204)
def log_out(request: Request, response: Response, store: TheStore, user: Reader) -> None:
    """Ends the session, or revokes the token that it is called with."""
    accounts.revoke(store, user.name, user.token_id)
    set_session(request, response, "")


@router.put("/password", status_code=204)
def change_password(request: Request, store: TheStore, user: Reader, given: NewPassword) -> None:
    """Changes your password, and ends your other sessions."""
    accounts.change_password(store, user, given.old, given.new, _client_address(request))


@router.get("/tokens")
def list_tokens(store: TheStore, user: Reader) -> list[Token]:
    """Your API tokens."""
    own = schema.tokens.select().where(schema.tokens.c.account == user.name, schema.tokens.c.kind == "api")
    with store.reading() as db:
        return [Token(**row._asdict()) for row in db.execute(own)]


@router.post("/tokens", status_code=201)
def make_token(store: TheStore, user: Reader, given: TokenRequest) -> NewToken:
    """A token with your own rights."""
    token_id, token = accounts.new_api_token(store, user.name, given.label)
    return NewToken(id=token_id, token=token)


@router.delete("/tokens/{token_id}", status_code=204)
def revoke_token(store: TheStore, user: Reader, token_id: Number) -> None:
    """It stops working at once."""
    accounts.revoke(store, user.name, token_id)


@router.get("/accounts")
def list_accounts(store: TheStore, _: Admin) -> list[Account]:
    """For administrators."""
    with store.reading() as db:
        return [Account(**row._asdict()) for row in db.execute(schema.accounts.select().order_by("name"))]


@router.post("/accounts", status_code=204)
def add_account(store: TheStore, user: Admin, given: NewAccount) -> None:
    """For administrators."""
    accounts.add_account(store, user.name, given.name, given.password, given.is_admin)


@router.delete("/accounts/{name}", status_code=204)
def remove_account(store: TheStore, user: Admin, name: str) -> None:
    """Ends its sessions and tokens too. For administrators."""
    accounts.remove_account(store, user.name, name)


@router.get("/audit")
def audit_trail(
    store: TheStore, _: Admin, study_id: Id = None, before: Id = None, limit: Annotated[int, Query(ge=1, le=1000)] = 100
) -> list[Event]:
    """The latest events; with `before`, those before the event of that id. For administrators."""
    audit = schema.audit
    query = audit.select().order_by(audit.c.id.desc()).limit(limit)
    query = query if study_id is None else query.where(audit.c.study_id == study_id)
    query = query if before is None else query.where(audit.c.id < before)
    with store.reading() as db:
        return [Event(**row._asdict()) for row in db.execute(query)]


def _start_session(request: Request, response: Response, session: str) -> Session:
    set_session(request, response, session)
    return Session(csrf_token=csrf_token(session))


def _client_address(request: Request) -> str:
    return request.client.host if request.client else "an unknown address"
