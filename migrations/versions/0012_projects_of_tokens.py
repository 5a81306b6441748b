"""Tokens that are limited to projects, and whose suites and uploads are whose."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.add_column("tokens", sa.Column("projects", sa.JSON()))
    op.create_table(
        "uploads",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("project", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("digest", "project", name="pk_uploads"),
    )
    # SQLite cannot change a primary key.
    pushed = op.get_bind().execute(sa.text("SELECT name, pack_id FROM pushed_suites")).mappings().all()
    op.drop_table("pushed_suites")
    table = op.create_table(
        "pushed_suites",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("project", sa.Text(), nullable=False, server_default=""),
        sa.Column("pack_id", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(["pack_id"], ["packs.id"], name="fk_pushed_suites_pack_id"),
        sa.PrimaryKeyConstraint("name", "project", name="pk_pushed_suites"),
    )
    op.bulk_insert(table, [dict(row) for row in pushed])
