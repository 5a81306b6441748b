"""Tokens, sign-in links, and the browser sessions opened with them."""

import hashlib
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, delete, insert, select, update

from opverdict.core.errors import OpverdictError
from opverdict_app.access.rules import Scope
from opverdict_app.access.tables import sessions, tokens

SESSION_LIFE = timedelta(days=14)
LINK_MINUTES = 15
_PREFIX = "opv_"  # for secret scanners, and so that no token begins like an option

_ALL = select(*tokens.c["id", "name", "scope", "created_at", "revoked_at", "projects"])
_VALID = _ALL.where(tokens.c.revoked_at.is_(None))


@dataclass(frozen=True)
class Token:
    id: int
    name: str
    scope: Scope
    created_at: datetime
    revoked_at: datetime | None
    projects: list[str] | None = None  # those that it is limited to


# Whom a sign-in link lets in. It is no row of `tokens`, so that a link never closes open reading.
BY_LINK = Token(0, "sign-in link", Scope.READ, datetime.fromtimestamp(0, UTC), None)


def _digest(secret: str) -> str:
    """Secrets are 256 random bits, so a slow or salted hash would add nothing."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _tokens(connection: Connection, query: Select[*tuple[Any, ...]]) -> list[Token]:
    return [Token(key, name, Scope(scope), *rest) for key, name, scope, *rest in connection.execute(query)]


def create_token(connection: Connection, name: str, scope: str, projects: Sequence[str] = ()) -> str:
    """Returns the secret, which cannot be had again."""
    if projects and Scope(scope).allows(Scope.WORKER):
        raise OpverdictError(
            f"a token with the scope {scope} can take anyone's work, so it cannot be limited to projects; "
            "use --scope trigger or --scope read"
        )
    secret = _PREFIX + secrets.token_hex(32)
    row = {"name": name, "scope": Scope(scope), "digest": _digest(secret), "created_at": datetime.now(UTC)}
    connection.execute(insert(tokens), {**row, "projects": sorted(set(projects))} if projects else row)
    return secret


def list_tokens(connection: Connection) -> list[Token]:
    return _tokens(connection, _ALL.order_by(tokens.c.id))


def has_had_tokens(connection: Connection) -> bool:
    """A revoked token keeps its row, so this never turns false again."""
    return connection.scalar(select(tokens.c.id).limit(1)) is not None


def revoke_token(connection: Connection, token_id: int) -> None:
    connection.execute(update(tokens).where(tokens.c.id == token_id).values(revoked_at=datetime.now(UTC)))


def find_token(connection: Connection, secret: str) -> Token | None:
    return next(iter(_tokens(connection, _VALID.where(tokens.c.digest == _digest(secret)))), None)


def open_session(connection: Connection, token: Token) -> str:
    """Returns the secret for the cookie."""
    return _add_session(connection, SESSION_LIFE, token_id=token.id or None)


def create_link(connection: Connection) -> str:
    """Returns the secret for the link."""
    return _add_session(connection, timedelta(minutes=LINK_MINUTES), is_link=True)


def use_link(connection: Connection, secret: str) -> Token | None:
    """One statement, so that of two who send it at once only one gets in."""
    used = connection.execute(delete(sessions).where(_is_current(secret), sessions.c.is_link))
    return BY_LINK if used.rowcount else None


def end_links(connection: Connection) -> None:
    """And the sessions that were opened with them."""
    connection.execute(delete(sessions).where(sessions.c.token_id.is_(None)))


def _is_current(secret: str) -> ColumnElement[bool]:
    return (sessions.c.digest == _digest(secret)) & (sessions.c.expires_at > datetime.now(UTC))


def _add_session(connection: Connection, life: timedelta, **fields: object) -> str:
    secret, now = secrets.token_hex(32), datetime.now(UTC)
    connection.execute(delete(sessions).where(sessions.c.expires_at < now))
    connection.execute(insert(sessions), {"digest": _digest(secret), "expires_at": now + life, **fields})
    return secret


def token_of_session(connection: Connection, secret: str) -> Token | None:
    if found := _tokens(connection, _VALID.join(sessions).where(_is_current(secret))):
        return found[0]
    by_link = (_is_current(secret), sessions.c.token_id.is_(None), ~sessions.c.is_link)
    return BY_LINK if connection.scalar(select(sessions.c.digest).where(*by_link)) else None


def close_session(connection: Connection, secret: str) -> None:
    connection.execute(delete(sessions).where(sessions.c.digest == _digest(secret)))
