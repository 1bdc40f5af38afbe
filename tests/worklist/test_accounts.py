import time

import pytest

from harness.builders import contents
from harness.serving import NAME, PASSWORD
from pulmo import InputError
from pulmo.worklist import accounts
from pulmo.worklist.accounts import DeniedError, TooManyTriesError, log_in, new_setup_token, set_up, user_of
from pulmo.worklist.store import ConflictError, NotFoundError

HERE, OTHER_PASSWORD = "127.0.0.1", "another long password"


@pytest.fixture
def session(store):
    return set_up(store, new_setup_token(store), NAME, PASSWORD)


@pytest.fixture
def skip_ahead(monkeypatch):
    now = time.time
    return lambda seconds: monkeypatch.setattr(time, "time", lambda: now() + seconds)


def test_the_setup_link_works_once_and_outlasts_a_poor_password(store):
    withdrawn, token = new_setup_token(store), new_setup_token(store)
    for poor in ("short", "a" * 20):
        with pytest.raises(InputError, match="too short or too simple"):
            set_up(store, token, NAME, poor)
    assert user_of(store, "session", set_up(store, token, NAME, PASSWORD)).is_admin
    for spent in (withdrawn, token):
        with pytest.raises(DeniedError, match="used or has expired"):
            set_up(store, spent, "second", PASSWORD)
    assert new_setup_token(store) is None


def test_a_new_setup_link_replaces_a_forgotten_password(store, session):
    set_up(store, new_setup_token(store, even_with_accounts=True), NAME, OTHER_PASSWORD)
    assert user_of(store, "session", session) is None
    assert log_in(store, NAME.upper(), OTHER_PASSWORD, HERE)


def test_no_secret_is_stored_as_it_is(store, session):
    _, token = accounts.new_api_token(store, NAME, "script")
    with pytest.raises(DeniedError):
        log_in(store, PASSWORD, NAME, HERE)  # typed into the wrong fields
    stored = b"".join(contents(store.folder).values())
    assert b"$argon2id$" in stored
    assert not any(secret.encode() in stored for secret in (PASSWORD, session, token))


def test_wrong_passwords_lock_a_name_for_a_while(store, session, skip_ahead):
    for _ in range(accounts.TRIES_FOR_A_NAME):
        with pytest.raises(DeniedError, match="is wrong"):
            log_in(store, NAME, "wrong", HERE)
    with pytest.raises(TooManyTriesError):
        log_in(store, NAME, PASSWORD, "127.0.0.2")
    skip_ahead(accounts.TRIES_WITHIN_S + 1)
    assert log_in(store, NAME, PASSWORD, HERE)


def test_wrong_names_lock_an_address_alone(store, session, monkeypatch):
    monkeypatch.setattr(accounts, "TRIES_FROM_AN_ADDRESS", 2)
    for name in ("one", "two"):
        with pytest.raises(DeniedError, match="is wrong"):
            log_in(store, name, PASSWORD, HERE)
    with pytest.raises(TooManyTriesError):
        log_in(store, NAME, PASSWORD, HERE)
    assert log_in(store, NAME, PASSWORD, "127.0.0.2")


def test_a_session_expires_and_a_token_lasts_until_its_owner_revokes_it(store, session, skip_ahead):
    token_id, token = accounts.new_api_token(store, NAME, "script")
    assert (user_of(store, "api", session), user_of(store, "session", token)) == (None, None)
    skip_ahead(accounts.SESSION_S + 1)
    with pytest.raises(NotFoundError):
        accounts.revoke(store, "someone else", token_id)
    assert (user_of(store, "session", session), user_of(store, "api", token).name) == (None, NAME)
    accounts.revoke(store, NAME, token_id)
    assert user_of(store, "api", token) is None


def test_a_new_password_ends_the_other_sessions(store, session):
    other, user = log_in(store, NAME, PASSWORD, HERE), user_of(store, "session", session)
    with pytest.raises(DeniedError):
        accounts.change_password(store, user, "wrong", OTHER_PASSWORD, HERE)
    accounts.change_password(store, user, PASSWORD, OTHER_PASSWORD, HERE)
    assert (user_of(store, "session", session), user_of(store, "session", other)) == (user, None)
    assert log_in(store, NAME, OTHER_PASSWORD, HERE)


def test_an_account_is_never_overwritten_and_takes_its_tokens_with_it(store, session):
    with pytest.raises(ConflictError):
        accounts.add_account(store, NAME, NAME.title(), OTHER_PASSWORD, False)
    with pytest.raises(ConflictError):
        accounts.remove_account(store, NAME, NAME)
    accounts.add_account(store, NAME, "second", PASSWORD, False)
    _, token = accounts.new_api_token(store, "second", "script")
    accounts.remove_account(store, NAME, "second")
    assert user_of(store, "api", token) is None
