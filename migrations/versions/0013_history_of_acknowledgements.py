"""Every note, acceptance and withdrawal of a regression or slowdown, beginning with those that stand."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.create_table(
        "acknowledgements",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("record_id", sa.Integer(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("by", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("note", sa.Text()),
        sa.Column("ticket", sa.Text()),
        sa.ForeignKeyConstraint(
            ["record_id"], ["regressions.id"], name="fk_acknowledgements_record_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_acknowledgements"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_acknowledgements_record", "acknowledgements", ["record_id"])
    # A note that came before or after the acceptance is an entry of its own.
    op.execute(
        """
        INSERT INTO acknowledgements (record_id, action, "by", "at", note, ticket)
        SELECT * FROM (
            SELECT id, 'noted' AS action, noted_by AS "by", noted_at AS "at", note, ticket
            FROM regressions WHERE noted_by IS NOT NULL AND (accepted_at IS NULL OR accepted_at <> noted_at)
            UNION ALL
            SELECT
                id, 'accepted', accepted_by, accepted_at,
                CASE WHEN noted_at = accepted_at THEN note END,
                CASE WHEN noted_at = accepted_at THEN ticket END
            FROM regressions WHERE accepted_by IS NOT NULL
        ) AS standing WHERE "at" IS NOT NULL ORDER BY "at", id
        """
    )
