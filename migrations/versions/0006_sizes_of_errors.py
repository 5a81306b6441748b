"""A result's error as a share and in steps, and whether a disputed case says what it accepts."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("results", sa.Column("error_share", sa.Double()))
    op.add_column("results", sa.Column("error_steps", sa.Double()))
    op.add_column("cases", sa.Column("has_readings", sa.Boolean(), nullable=False, server_default=sa.false()))
