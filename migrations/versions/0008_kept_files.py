"""Files that adapters keep with failures."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table(
        "kept_files",
        sa.Column("run_id", sa.Integer(), nullable=False),
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("text_id", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], name="fk_kept_files_run_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("run_id", "sha256", name="pk_kept_files"),
        sqlite_with_rowid=False,
    )
