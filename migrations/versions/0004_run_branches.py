"""A run's project and branch, and the branches that have whole runs."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("runs", sa.Column("project", sa.Text()))
    op.add_column("runs", sa.Column("branch", sa.Text()))
    op.add_column("runs", sa.Column("pull_request", sa.Integer()))
    op.execute(
        """
        UPDATE runs SET (project, branch, pull_request) = (
            SELECT project, branch, pull_request FROM checks WHERE checks.id = runs.check_id
        ) WHERE check_id IS NOT NULL
        """
    )
    op.create_index("ix_runs_branch", "runs", ["suite", "backend", "branch", "id"])
    key = ("branch", "project", "suite", "backend")
    op.create_table(
        "tested_branches",
        *(sa.Column(name, sa.Text(), nullable=False) for name in key),
        sa.Column("since", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint(*key, name=op.f("pk_tested_branches")),
        sqlite_with_rowid=False,
    )
    op.create_index("ix_tested_branches_since", "tested_branches", ["since"])
    op.execute(
        """
        INSERT INTO tested_branches (branch, project, suite, backend, since)
        SELECT branch, project, suite, backend, min(finished_at) FROM runs
        WHERE branch IS NOT NULL AND is_standard AND state = 'finished'
        GROUP BY branch, project, suite, backend
        """
    )
