"""Stores made-up checks, and makes history old."""

from datetime import UTC, datetime, timedelta

from sqlalchemy import select, update

from opverdict.fleet.requests import CheckRequest
from opverdict_app.checks.rules.check import Conclusion
from opverdict_app.checks.store import end_check, insert_check, update_open_check
from opverdict_app.checks.tables import checks
from opverdict_app.runs.store import get_runs, record_branch
from opverdict_app.runs.tables import runs
from support.history import History

LONG_AGO = datetime.now(UTC) - timedelta(days=400)


class CheckedHistory(History):
    def check(self, *run_ids, conclusion="success", findings=None, reason=None, **fields):
        """A check that takes over the runs. Without a conclusion it stays open."""
        defaults = {"project": "ort", "commit": "c0ffee", "branch": "main", "backends": ["cpu"]}
        request = CheckRequest(**{**defaults, **fields})
        with self.database.write() as connection:
            check_id = insert_check(connection, request, request.backends, ["onnx"], request)
            update_open_check(connection, check_id, is_planned=True)
            theirs = update(runs).where(runs.c.id.in_(run_ids))
            source = request.model_dump(include={"project", "branch", "pull_request"})
            connection.execute(
                theirs.values(check_id=check_id, is_standard=not request.pull_request, **source)
            )
            for run in get_runs(connection, run_ids).values():
                record_branch(connection, run)
            if conclusion:
                end_check(connection, check_id, Conclusion(conclusion), findings=findings, reason=reason)
        return check_id

    def age(self):
        """All that is stored so far happened long ago."""
        with self.database.write() as connection:
            for table in (runs, checks):
                connection.execute(update(table).values(created_at=LONG_AGO))
                ended = update(table).where(table.c.finished_at.is_not(None))
                connection.execute(ended.values(finished_at=LONG_AGO))

    def stored(self, column):
        with self.database.read() as connection:
            return set(connection.scalars(select(column)))
