"""A check's priority, where it stands among pushes and merge queues, and the check that superseded it."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    for table in ("checks", "runs"):
        op.add_column(table, sa.Column("priority", sa.Text(), nullable=False, server_default="normal"))
    op.add_column(
        "checks", sa.Column("in_merge_queue", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.add_column("checks", sa.Column("superseded_by", sa.Integer()))
    op.add_column("checks", sa.Column("committed_at", sa.BigInteger()))
    op.add_column("checks", sa.Column("is_tip", sa.Boolean(), nullable=False, server_default=sa.false()))
