"""What is stored about users' models."""

from sqlalchemy import JSON, Boolean, Column, Integer, Table, Text

from opverdict_app.base.database import Moment, metadata

comparisons = Table(
    "comparisons",
    metadata,
    Column("id", Integer, primary_key=True),
    # These five repeat the document, so that a list need not read it.
    Column("model", Text, nullable=False),
    Column("base", Text, nullable=False),
    Column("head", Text, nullable=False),
    Column("approved", Boolean, nullable=False),
    Column("reason", Text, nullable=False),
    Column("document", JSON, nullable=False),
    Column("created_at", Moment, nullable=False),
    sqlite_autoincrement=True,
)
