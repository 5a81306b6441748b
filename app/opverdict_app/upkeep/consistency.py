"""Queries that find damage in the database. Each reads whole tables."""

from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

from sqlalchemy import Connection, Table, exists, func, select

from opverdict.core.text import plural
from opverdict_app.base.database import metadata
from opverdict_app.runs.results import id_of_text
from opverdict_app.runs.rules.run import RunState
from opverdict_app.runs.tables import cases, kept_files, packs, results, runs, summaries, texts

_FAULTS_NAMED = 3
_ROWS_AT_ONCE = 1000


def all_tables() -> list[Table]:
    """Each after those that it refers to."""
    for file in Path(__file__).parents[1].glob("*/tables.py"):
        import_module(f"opverdict_app.{file.parent.name}.tables")
    return metadata.sorted_tables


def broken_pages(connection: Connection) -> str | None:
    """PostgreSQL has no such check built in, but raises when it reads one."""
    if connection.dialect.name != "sqlite":
        return None
    said = "; ".join(connection.exec_driver_sql(f"PRAGMA integrity_check({_FAULTS_NAMED})").scalars())
    return None if said == "ok" else said


def dangling_rows(connection: Connection) -> Iterator[str]:
    references = [(key.parent, key.column) for table in all_tables() for key in table.foreign_keys]
    references += [
        (each, texts.c.id) for each in (results.c.message_id, results.c.details_id, kept_files.c.text_id)
    ]
    for column, target in references:
        other = target.table.alias()  # a table may refer to itself
        lost = column.is_not(None) & ~exists().where(other.c[target.name] == column)
        if count := connection.scalar(select(func.count()).select_from(column.table).where(lost)):
            yield f"{column} names no row of {target.table.name} in {plural(count, 'row')}"
    listed = select(func.count()).where(cases.c.pack_id == packs.c.id).scalar_subquery()
    for digest in connection.scalars(select(packs.c.digest).where(packs.c.case_count != listed)):
        yield f"the database does not list the cases of the pack {digest} as it did"
    stored = connection.execute(select(texts).execution_options(yield_per=_ROWS_AT_ONCE))
    if count := sum(row.id != id_of_text(row.text) for row in stored):
        yield f"the hash no longer fits the text of {plural(count, 'stored message')}"


def incomplete_runs(connection: Connection) -> dict[int, str]:
    """What each finished run lacks."""
    count = select(func.count()).where(results.c.run_id == runs.c.id).scalar_subquery()
    query = select(runs.c.id, runs.c.total, count).where(runs.c.state == RunState.FINISHED)
    rows = connection.execute(query.order_by(runs.c.id))
    return {
        at: f"it has {found:,} of its {plural(total, 'result')}"
        for at, total, found in rows
        if found != total
    }


def runs_without_summary(connection: Connection) -> list[int]:
    lacking = ~exists().where(summaries.c.run_id == runs.c.id)
    return list(connection.scalars(select(runs.c.id).where(runs.c.state == RunState.FINISHED, lacking)))
