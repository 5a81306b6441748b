"""Limits the code that serves a request to its token's projects, whatever that code asks the database.

Each table in a query stands for those of its rows that belong to the projects, and no other row can be
changed. So a page needs no filter of its own.
"""

import functools
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Delete,
    Table,
    Text,
    Update,
    event,
    exists,
    false,
    literal,
    literal_column,
)
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.util import LRUCache

from opverdict_app.base.database import current_limit, metadata
from opverdict_app.base.service import Refused

# Read whole. The first are stored by content, and reached only by a key from a project's own rows.
_SHARED = {"packs", "cases", "texts", "expectation_files"} | {"workers", "tokens", "sessions"}


def _belongs(table: Table, projects: Sequence[str]) -> ColumnElement[bool]:
    """A row belongs to the project that it names, or to that of the row with which it is deleted."""
    if "project" in table.c:
        return literal_column(f"{table.name}.project", Text).in_([literal(each) for each in projects])
    for key in table.foreign_keys:
        if key.ondelete == "CASCADE" and not key.parent.nullable:
            parent = key.column.table.alias()  # which is narrowed in its turn
            return exists().where(parent.c[key.column.name] == literal_column(str(key.parent)))
    return false()


@compiles(Table)
def _compile_table(table: Table, compiler: SQLCompiler, **options: Any) -> str:
    name: str = compiler.visit_table(table, **options)  # type: ignore[no-untyped-call]
    projects = compiler.execution_options.get("projects")
    if projects is None or not name or options.get("iscrud") or table.name in _SHARED:
        return name
    rows = f"(SELECT * FROM {name} WHERE {compiler.process(_belongs(table, projects))})"
    has_alias = getattr(options.get("enclosing_alias"), "element", None) is table
    return rows if has_alias else f"{rows} AS {name}"


class _Limit:
    def __init__(self, projects: tuple[str, ...]) -> None:
        self.projects = projects
        self._compiled: LRUCache[Any, Any] = LRUCache(300)  # the same statements give other SQL here

    def __call__(self, connection: Connection) -> None:
        connection.execution_options(compiled_cache=self._compiled)
        event.listen(connection, "before_execute", self._narrow, retval=True)
        event.listen(connection, "before_cursor_execute", self._guard)

    def _narrow(self, _connection: object, statement: Any, many: Any, one: Any, _options: object) -> Any:
        changed: Any = statement.table if isinstance(statement, Update | Delete) else None
        if changed is not None and changed.name not in _SHARED:
            statement = statement.where(_belongs(changed, self.projects))
        return statement.execution_options(projects=self.projects), many, one

    def _guard(
        self, _connection: object, _cursor: object, sql: str, _values: object, run: Any, _: bool
    ) -> None:
        if run.isinsert and "project" in run.compiled.statement.table.c:
            for row in run.compiled_parameters:
                self.require(row.get("project"))
        elif run.is_text and not re.match(r"INSERT INTO \w+ \([^()]*\) VALUES", sql):
            tables = (metadata.tables.keys() - _SHARED).intersection(re.findall(r"\w+", sql.lower()))
            if tables:
                raise RuntimeError(f"SQL in plain text cannot be limited to projects, and names {tables}")

    def require(self, project: str | None) -> None:
        if project not in self.projects:
            raise Refused(403, f"{describe_limit(self.projects)}, so it cannot be used for {project}.")


_limit_of = functools.lru_cache(maxsize=32)(_Limit)


@contextmanager
def limited_to(projects: Sequence[str] | None) -> Iterator[None]:
    """For the connections that are opened within it. None stands for all, and for what has no project."""
    before = current_limit.set(None if projects is None else _limit_of(tuple(projects)))
    try:
        yield
    finally:
        current_limit.reset(before)


def own_projects() -> tuple[str, ...] | None:
    limit = current_limit.get()
    return limit.projects if isinstance(limit, _Limit) else None


def describe_limit(projects: Sequence[str]) -> str:
    return f"This token is limited to the project{'s' * (len(projects) > 1)} {', '.join(projects)}"


def require_project(project: str) -> None:
    """Storing its rows would be refused anyway. This refuses before any other answer or work."""
    if isinstance(limit := current_limit.get(), _Limit):
        limit.require(project)


def owner_for(named: str | None) -> str | None:
    """The project to which a limited caller's upload belongs."""
    if (projects := own_projects()) is None:
        return None
    if not named and len(projects) > 1:
        raise Refused(422, f"{describe_limit(projects)}. Name one of them as the project.")
    require_project(owner := named or projects[0])
    return owner
