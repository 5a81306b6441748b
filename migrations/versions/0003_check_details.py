"""A check's target branch, its expectations, and whether it was submitted."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    for name in ("target", "head", "expectations"):
        op.add_column("checks", sa.Column(name, sa.Text()))
    op.add_column(
        "checks", sa.Column("is_submitted", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.create_table(
        "expectation_files",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("entries", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("digest", name=op.f("pk_expectation_files")),
    )
    # A finished run keeps its shards, unless it was submitted.
    op.execute(
        """
        UPDATE checks SET is_submitted = TRUE WHERE id IN (
            SELECT check_id FROM runs
            WHERE state = 'finished' AND NOT EXISTS (SELECT 1 FROM shards WHERE run_id = runs.id)
        )
        """
    )
