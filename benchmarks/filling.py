"""Fills a database with a history of checks on ten backends, by copying one real run of each suite in SQL."""

import hashlib
from datetime import UTC, datetime, timedelta

from sqlalchemy import Connection, Table, case, delete, func, insert, literal, select

from opverdict.core.result import Outcome
from opverdict_app.base.database import Database, insert_rows
from opverdict_app.checks.tables import checks, commits
from opverdict_app.runs.results import store_summary
from opverdict_app.runs.store import get_runs
from opverdict_app.runs.tables import OUTCOME_CODES, cases, packs, results, runs, texts

BACKENDS = "cpu cpu@1.20.0 cpu@1.18.0 cuda tensorrt openvino opencv tract tvm reference".split()  # noqa: SIM905
PROJECT = "scale"
_GENERATED_EVERY = 9  # checks; each has the official suite
_COMMITS_PER_TESTED = (
    6  # the checks of the others were cancelled; so either size fills a page of the timeline
)
_DECLINED, _WRONG = 1, 2  # ids of texts
_MESSAGES = {_DECLINED: "No kernel for this node", _WRONG: "output 'y': 3 of 60 values differ"}


def fill(database: Database, real: Database, wanted_results: int) -> None:
    """With the checks that come nearest to `wanted_results`, in rounds that have both suites."""
    with real.read() as source, database.write() as connection:
        for table in (packs, cases, texts):
            connection.execute(insert(table), _rows(source, table))
        connection.execute(insert(texts), [{"id": at, "text": text} for at, text in _MESSAGES.items()])
        originals = {}
        for run in _rows(source, runs):
            rows = source.execute(select(results).filter_by(run_id=run.pop("id")))
            run_id = _add(connection, runs, **run)
            insert_rows(connection, results, [(run_id, *row[1:]) for row in rows])
            originals[run["suite"]] = run_id, run
        totals = {suite: run["total"] for suite, (_, run) in originals.items()}
        per_round = len(BACKENDS) * (totals["generated"] + _GENERATED_EVERY * totals["onnx"])
        count = _GENERATED_EVERY * max(1, round(wanted_results / per_round))
        for number in range(1, count + 1):
            suites = ["onnx"] if number % _GENERATED_EVERY else ["onnx", "generated"]
            at = datetime.now(UTC) - timedelta(hours=count - number)
            tested = number * _COMMITS_PER_TESTED
            for commit in range(tested - _COMMITS_PER_TESTED + 1, tested):
                _add_check(connection, commit, suites, at, state="cancelled")
            check_id = _add_check(connection, tested, suites, at, state="finished", conclusion="success")
            values = {"check_id": check_id, "owner": None}
            values |= dict.fromkeys(("created_at", "started_at", "finished_at"), at)
            for original, run in map(originals.get, suites):
                for place, backend in enumerate(BACKENDS):
                    run_id = _add(connection, runs, **{**run, **values, "backend": backend})
                    _copy_results(connection, original, run_id, place, number)
                    store_summary(connection, get_runs(connection, [run_id])[run_id])
        connection.execute(delete(runs).where(runs.c.check_id.is_(None)))
        if not database.is_sqlite:
            connection.exec_driver_sql("ANALYZE")  # as autovacuum would have by then


def count_results(connection: Connection) -> int:
    return connection.scalar(select(func.count()).select_from(results))


def _rows(connection: Connection, table: Table) -> list[dict]:
    return [dict(row) for row in connection.execute(select(table)).mappings()]


def _add(connection: Connection, table: Table, **values: object) -> int:
    return connection.execute(insert(table).values(values).returning(table.c.id)).scalar_one()


def _add_check(connection: Connection, number: int, suites: list[str], at: datetime, **end: str) -> int:
    sha, parent = (hashlib.sha1(str(each).encode()).hexdigest() for each in (number, number - 1))
    connection.execute(insert(commits).values(project=PROJECT, sha=sha, parents=[parent]))
    what = {"project": PROJECT, "commit": sha, "branch": "main", "backends": BACKENDS, "suites": suites}
    rest = {"is_planned": True, "findings": {}, "build": {}, "created_at": at, "finished_at": at}
    return _add(connection, checks, **what, **end, **rest)


def _copy_results(connection: Connection, original: int, run_id: int, place: int, number: int) -> None:
    """A backend declines up to 27% of the cases, in stretches, and gets 1% wrong; a commit, 0.2% more."""
    position = results.c.position
    is_declined = (position // 16 * 37 + place * 11) % 100 < place * 3
    is_wrong = ((position + place * 7) % 101 == 0) | ((position + number * 13) % 499 == 0)

    def varied(column, declined, wrong):
        return case((is_declined, declined), (is_wrong, wrong), else_=column)

    changes = {
        "run_id": literal(run_id),
        "outcome": varied(results.c.outcome, *map(OUTCOME_CODES.get, (Outcome.UNSUPPORTED, Outcome.WRONG))),
        "message_id": varied(results.c.message_id, _DECLINED, _WRONG),
        "flaky": (position + place + number) % 997 == 0,
    }
    copies = select(*(changes.get(column.name, column) for column in results.c)).filter_by(run_id=original)
    connection.execute(insert(results).from_select(results.c.keys(), copies))
