"""Alerts, and the outbox that they leave through."""

from sqlalchemy import JSON, Column, Double, ForeignKey, Index, Integer, Table, Text

from opverdict_app.base.database import Moment, metadata

alerts = Table(
    "alerts",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("uuid", Text, nullable=False),  # for the feed
    Column("check_id", ForeignKey("checks.id", ondelete="CASCADE"), nullable=False),
    Column("notice", JSON, nullable=False),
    Column("created_at", Moment, nullable=False),
    Index("ix_alerts_check", "check_id"),
    sqlite_autoincrement=True,
)

deliveries = Table(
    "deliveries",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("uuid", Text, nullable=False),  # the same in every attempt
    Column("check_id", ForeignKey("checks.id", ondelete="CASCADE"), nullable=False),
    Column("alert_id", ForeignKey("alerts.id", ondelete="CASCADE")),  # null for GitHub
    Column("destination", Text, nullable=False),  # a digest; addresses are never stored
    Column("label", Text, nullable=False),
    Column("topic", Text),  # a later delivery on a topic replaces the earlier ones
    Column("payload", JSON, nullable=False),
    Column("state", Text, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("error", Text),
    # By the database's clock:
    Column("queued_at", Double, nullable=False),
    Column("due_at", Double, nullable=False),
    Column("held_until", Double),
    Index("ix_deliveries_state", "state", "destination"),  # what is waiting
    Index("ix_deliveries_held", "held_until"),  # which destinations are busy
    Index("ix_deliveries_topic", "topic"),
    Index("ix_deliveries_check", "check_id"),
    Index("ix_deliveries_alert", "alert_id"),
    sqlite_autoincrement=True,
)
