"""Accounts, sessions and API tokens. Passwords are kept as Argon2id hashes, and tokens as SHA-256."""

import secrets
import threading
import time
import unicodedata
from contextlib import suppress
from functools import cache
from typing import Literal, NamedTuple

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from sqlalchemy import Connection, func, or_, select

from pulmo.errors import InputError
from pulmo.worklist.schema import accounts, attempts, tokens
from pulmo.worklist.store import ConflictError, NotFoundError, Store, digest, note

Kind = Literal["session", "api", "setup"]

SESSION_S, SETUP_S = 12 * 3600, 24 * 3600
SHORTEST_PASSWORD = 12
TRIES_FOR_A_NAME, TRIES_FROM_AN_ADDRESS, TRIES_WITHIN_S = 5, 30, 5 * 60
_MIN_DISTINCT_CHARACTERS = 5
_hasher = PasswordHasher()
_hashing_slots = threading.Semaphore(2)  # each hash takes 64 MB


class User(NamedTuple):
    name: str
    is_admin: bool
    token_id: int


class DeniedError(Exception):
    """The message is a sentence for the user."""


class TooManyTriesError(DeniedError):
    def __init__(self) -> None:
        super().__init__(f"Too many failed attempts. Wait {TRIES_WITHIN_S // 60} minutes.")


def new_setup_token(store: Store, even_with_accounts: bool = False) -> str | None:
    """The token of the one-time link, in place of any earlier one. By default None once an account exists."""
    with store.writing() as db:
        db.execute(tokens.delete().where(tokens.c.kind == "setup"))
        is_needed = even_with_accounts or not db.scalar(select(accounts.c.name).limit(1))
        return _issue_token(db, "setup", None, SETUP_S)[1] if is_needed else None


def set_up(store: Store, token: str, name: str, password: str) -> str:
    """Uses up the one-time token to create or replace an administrator's account, and returns a session token."""
    usable = tokens.c.digest == digest(token), tokens.c.kind == "setup", tokens.c.expires_at > time.time()
    refusal = DeniedError("This link was used or has expired. Start the server with --setup-link for a new one.")
    with store.reading() as db:
        if not db.scalar(select(tokens.c.id).where(*usable)):
            raise refusal
    name, password_hash = _valid_name(name), _hash(password)
    with store.writing() as db:
        if not db.execute(tokens.delete().where(*usable)).rowcount:
            raise refusal
        db.execute(accounts.delete().where(accounts.c.name == name))
        db.execute(accounts.insert().values(name=name, password_hash=password_hash, is_admin=True))
        db.execute(attempts.delete().where(attempts.c.name_digest == digest(name)))
        note(db, name, "used the setup link")
        return _issue_token(db, "session", name, SESSION_S)[1]


def log_in(store: Store, name: str, password: str, address: str) -> str:
    name = _normalised(name)
    _require_password(store, name, password, address)
    with store.writing() as db:
        db.execute(tokens.delete().where(tokens.c.expires_at < time.time()))
        note(db, name, "logged in", detail=f"from {address}")
        return _issue_token(db, "session", name, SESSION_S)[1]


def user_of(store: Store, kind: Kind, token: str) -> User | None:
    is_live = or_(tokens.c.expires_at.is_(None), tokens.c.expires_at > time.time())
    query = select(accounts.c.name, accounts.c.is_admin, tokens.c.id).join(tokens)
    with store.reading() as db:
        row = db.execute(query.where(tokens.c.digest == digest(token), tokens.c.kind == kind, is_live)).first()
    return User(*row) if row else None


def change_password(store: Store, user: User, old: str, new: str, address: str) -> None:
    """Ends the account's other sessions."""
    _require_password(store, user.name, old, address)
    password_hash = _hash(new)
    with store.writing() as db:
        db.execute(accounts.update().where(accounts.c.name == user.name).values(password_hash=password_hash))
        others = tokens.c.account == user.name, tokens.c.kind == "session", tokens.c.id != user.token_id
        db.execute(tokens.delete().where(*others))
        note(db, user.name, "changed the password")


def add_account(store: Store, actor: str, name: str, password: str, is_admin: bool) -> None:
    name, password_hash = _valid_name(name), _hash(password)
    with store.writing() as db:
        row = {"name": name, "password_hash": password_hash, "is_admin": is_admin}
        if not db.execute(accounts.insert().prefix_with("OR IGNORE").values(row)).rowcount:
            raise ConflictError(f"There is an account called {name} already.")
        note(db, actor, "added an account", detail=name)


def remove_account(store: Store, actor: str, name: str) -> None:
    if (name := _normalised(name)) == actor:
        raise ConflictError("Only another administrator can remove your account.")
    with store.writing() as db:
        if not db.execute(accounts.delete().where(accounts.c.name == name)).rowcount:
            raise NotFoundError("There is no such account.")
        note(db, actor, "removed an account", detail=name)


def new_api_token(store: Store, name: str, label: str) -> tuple[int, str]:
    with store.writing() as db:
        note(db, name, "made an API token", detail=label)
        return _issue_token(db, "api", name, None, label)


def revoke(store: Store, name: str, token_id: int) -> None:
    with store.writing() as db:
        own = tokens.delete().where(tokens.c.id == token_id, tokens.c.account == name)
        if not (row := db.execute(own.returning(tokens.c.kind, tokens.c.label)).first()):
            raise NotFoundError("You have no such token.")
        note(db, name, "logged out" if row.kind == "session" else "revoked an API token", detail=row.label)


def _issue_token(db: Connection, kind: Kind, name: str | None, life_s: int | None, label: str = "") -> tuple[int, str]:
    token, now = secrets.token_urlsafe(32), time.time()
    row = {"digest": digest(token), "kind": kind, "account": name, "label": label or None, "created_at": now}
    added = tokens.insert().values(expires_at=now + life_s if life_s else None, **row)
    return db.execute(added.returning(tokens.c.id)).scalar_one(), token


def _require_password(store: Store, name: str, password: str, address: str) -> None:
    """Counts the attempt first, so that parallel ones can't pass the limit. Timing doesn't show if a name exists."""
    of_name, of_address = attempts.c.name_digest == digest(name), attempts.c.address == address
    with store.writing() as db:
        db.execute(attempts.delete().where(attempts.c.at < time.time() - TRIES_WITHIN_S))
        for tries, most in ((of_name, TRIES_FOR_A_NAME), (of_address, TRIES_FROM_AN_ADDRESS)):
            if db.execute(select(func.count()).where(tries)).scalar_one() >= most:
                raise TooManyTriesError
        db.execute(attempts.insert().values(name_digest=digest(name), address=address, at=time.time()))
        known = db.scalar(select(accounts.c.password_hash).where(accounts.c.name == name))
    is_right = False
    with _hashing_slots, suppress(VerificationError):
        is_right = _hasher.verify(known or _dummy_hash(), unicodedata.normalize("NFKC", password))
    if not (is_right and known):
        store.note(name if known else "(unknown name)", "gave a wrong password", detail=f"from {address}")
        raise DeniedError("The name or password is wrong.")
    with store.writing() as db:
        db.execute(attempts.delete().where(of_name))


@cache
def _dummy_hash() -> str:
    return _hasher.hash(secrets.token_urlsafe())


def _hash(password: str) -> str:
    if len(password) < SHORTEST_PASSWORD or len(set(password)) < _MIN_DISTINCT_CHARACTERS:
        remedy = f"Use at least {SHORTEST_PASSWORD} characters, such as a few unrelated words"
        raise InputError("The password", "it is too short or too simple", remedy)
    with _hashing_slots:
        return _hasher.hash(unicodedata.normalize("NFKC", password))


def _normalised(name: str) -> str:
    return unicodedata.normalize("NFKC", " ".join(name.split())).casefold()


def _valid_name(name: str) -> str:
    name = _normalised(name)
    if not (name[:1].isalnum() and all(each.isalnum() or each in " .-_@'" for each in name)):
        raise InputError("The name", "it is empty or has unusual characters", "Use letters, digits and . - _ @")
    return name
