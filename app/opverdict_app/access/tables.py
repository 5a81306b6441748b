"""Tokens and browser sessions. Only digests of their secrets are kept."""

from sqlalchemy import JSON, Boolean, Column, ForeignKey, Integer, Table, Text, false

from opverdict_app.base.database import Moment, metadata

tokens = Table(
    "tokens",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False),
    Column("scope", Text, nullable=False),
    Column("digest", Text, nullable=False, unique=True),
    Column("created_at", Moment, nullable=False),
    Column("revoked_at", Moment),
    Column("projects", JSON),  # those that it is limited to; null for all
)

sessions = Table(
    "sessions",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("token_id", ForeignKey("tokens.id")),  # none if it came by a sign-in link
    Column("expires_at", Moment, nullable=False),
    Column("is_link", Boolean, nullable=False, server_default=false()),  # yet to be exchanged for a session
)
