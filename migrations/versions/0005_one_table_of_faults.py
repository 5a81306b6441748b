"""Slowdowns join the regressions, and acknowledgements become acceptances."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    for column in (
        sa.Column("kind", sa.Text(), nullable=False, server_default="regression"),
        sa.Column("former_id", sa.Integer()),
        sa.Column("target", sa.Text()),
        sa.Column("digest", sa.Text()),
        sa.Column("hardware", sa.Text()),
        sa.Column("is_announced", sa.Boolean(), nullable=False, server_default=sa.true()),
        sa.Column("is_expected", sa.Boolean(), nullable=False, server_default=sa.false()),
        sa.Column("closed_run", sa.Integer()),
        sa.Column("noted_by", sa.Text()),
        sa.Column("noted_at", sa.Double()),
    ):
        op.add_column("regressions", column)
    op.execute("ALTER TABLE regressions RENAME COLUMN acknowledged_by TO accepted_by")
    op.execute("ALTER TABLE regressions RENAME COLUMN acknowledged_at TO accepted_at")
    op.execute("UPDATE regressions SET noted_by = accepted_by, noted_at = accepted_at")
    _keep_standards()
    op.execute("ALTER TABLE regressions DROP COLUMN good_rank")
    _move_slowdowns()
    op.drop_table("slowdowns")
    op.create_index("ix_regressions_line", "regressions", ["project", "backend", "suite"])


def _keep_standards() -> None:
    """Those that a fallback will end. A finding without a standard needs a pass."""
    connection = op.get_bind()
    table = sa.table("regressions", sa.column("id"), sa.column("good_rank"), sa.column("finding", sa.JSON()))
    for row in connection.execute(sa.select(table).where(table.c.good_rank < 2)).all():
        finding = {**row.finding, "standard": "fallback"}
        connection.execute(sa.update(table).where(table.c.id == row.id).values(finding=finding))


def _move_slowdowns() -> None:
    """Each keeps its number in the API. New rows are numbered above all of them."""
    connection = op.get_bind()
    highest = [
        connection.scalar(sa.text(f"SELECT max(id) FROM {name}")) for name in ("regressions", "slowdowns")
    ]
    if highest[1] is None:
        return
    offset = max(each or 0 for each in highest)
    op.execute(
        f"""
        INSERT INTO regressions (
            id, kind, former_id, project, branch, pull_request, backend, suite, "case", digest, hardware,
            check_id, "commit", finding, opened_at, closed_run, resolution, closed_by, closed_at,
            accepted_by, accepted_at
        )
        SELECT
            s.id + {offset}, 'slowdown', s.id, s.project, s.branch, s.pull_request, s.backend, s.suite,
            s."case", s.digest, s.hardware, s.check_id, s."commit", s.finding,
            coalesce(c.finished_at, c.created_at), s.closed_run,
            CASE s.resolution WHEN 'recovered' THEN 'fixed' WHEN 'removed' THEN 'removed' END,
            CASE WHEN s.resolution <> 'accepted' THEN s.closed_by END,
            CASE WHEN s.resolution <> 'accepted' THEN s.closed_at END,
            CASE WHEN s.resolution = 'accepted' THEN s.closed_by END,
            CASE WHEN s.resolution = 'accepted' THEN s.closed_at END
        FROM slowdowns s JOIN checks c ON c.id = s.check_id
        """
    )
    if connection.dialect.name == "postgresql":
        sequence = "pg_get_serial_sequence('regressions', 'id')"
        op.execute(f"SELECT setval({sequence}, greatest(nextval({sequence}), {offset + highest[1]}))")
