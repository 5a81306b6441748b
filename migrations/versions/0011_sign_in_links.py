"""Sign-in links, and the sessions opened with them, which have no token."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    with op.batch_alter_table("sessions") as sessions:
        sessions.alter_column("token_id", existing_type=sa.Integer(), nullable=True)
        sessions.add_column(sa.Column("is_link", sa.Boolean(), nullable=False, server_default=sa.false()))
