"""Tokens, and the browser sessions opened with them."""

import hashlib
import secrets
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import Connection, Select, delete, insert, select, update

from opverdict_app.access.rules import Scope
from opverdict_app.access.tables import sessions, tokens

SESSION_LIFE = timedelta(days=14)
_PREFIX = "opv_"  # for secret scanners, and so that no token begins like an option

_ALL = select(tokens.c.id, tokens.c.name, tokens.c.scope, tokens.c.created_at, tokens.c.revoked_at)
_VALID = _ALL.where(tokens.c.revoked_at.is_(None))


@dataclass(frozen=True)
class Token:
    id: int
    name: str
    scope: Scope
    created_at: datetime
    revoked_at: datetime | None


def _digest(secret: str) -> str:
    """Secrets are 256 random bits, so a slow or salted hash would add nothing."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _tokens(connection: Connection, query: Select[*tuple[Any, ...]]) -> list[Token]:
    return [Token(key, name, Scope(scope), *times) for key, name, scope, *times in connection.execute(query)]


def create_token(connection: Connection, name: str, scope: str) -> str:
    """Returns the secret, which cannot be had again."""
    secret = _PREFIX + secrets.token_hex(32)
    row = {"name": name, "scope": Scope(scope), "digest": _digest(secret), "created_at": datetime.now(UTC)}
    connection.execute(insert(tokens), row)
    return secret


def list_tokens(connection: Connection) -> list[Token]:
    return _tokens(connection, _ALL.order_by(tokens.c.id))


def revoke_token(connection: Connection, token_id: int) -> None:
    connection.execute(update(tokens).where(tokens.c.id == token_id).values(revoked_at=datetime.now(UTC)))


def find_token(connection: Connection, secret: str) -> Token | None:
    return next(iter(_tokens(connection, _VALID.where(tokens.c.digest == _digest(secret)))), None)


def open_session(connection: Connection, token: Token) -> str:
    """Returns the secret for the cookie."""
    secret, now = secrets.token_hex(32), datetime.now(UTC)
    connection.execute(delete(sessions).where(sessions.c.expires_at < now))
    row = {"digest": _digest(secret), "token_id": token.id, "expires_at": now + SESSION_LIFE}
    connection.execute(insert(sessions), row)
    return secret


def token_of_session(connection: Connection, secret: str) -> Token | None:
    current = (sessions.c.digest == _digest(secret), sessions.c.expires_at > datetime.now(UTC))
    return next(iter(_tokens(connection, _VALID.join(sessions).where(*current))), None)


def close_session(connection: Connection, secret: str) -> None:
    connection.execute(delete(sessions).where(sessions.c.digest == _digest(secret)))
