"""Applies a request's search to runs, for pages and the API alike."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Literal, NamedTuple

import numpy as np
from fastapi import Depends, HTTPException, Query, Request
from fastapi.exceptions import RequestValidationError
from pydantic import Field, StringConstraints
from sqlalchemy import Connection

from opverdict.core.case import CaseInfo
from opverdict.core.result import Outcome, Result
from opverdict_app.base.spelling import nearest_operator
from opverdict_app.explore.lookups import CaseKind, SliceRequest, sliced_matrix
from opverdict_app.explore.rules.diff import CaseChange, Diff, Kind, Shared
from opverdict_app.explore.rules.matrix import Column, Matrix, MatrixLine, Show
from opverdict_app.explore.rules.search import Matcher
from opverdict_app.explore.rules.search_grammar import SearchError, Term, Word, parse
from opverdict_app.explore.rules.search_hints import hint_for
from opverdict_app.explore.rules.search_index import PARTS, Grid, Mask, catalogue_of
from opverdict_app.explore.specification import specification
from opverdict_app.explore.store import flaky_positions, messages_of
from opverdict_app.runs.packs import index_of
from opverdict_app.runs.results import indexed_runs, results_of, unpassed_of
from opverdict_app.runs.rules.causes import SEVERITY, group_by_cause
from opverdict_app.runs.rules.run import Run
from opverdict_app.runs.rules.scores import CODES
from opverdict_app.web.paging import Page, paginate
from opverdict_app.web.parameters import BlankIsNone, Text, is_api


@dataclass
class Search:
    """The API refuses a faulty search. A page goes on without it, and shows the `fault` beside its box.

    One that is sound but matches no case has a `hint`.
    """

    request: Request
    q: Text = ""

    def __post_init__(self) -> None:
        self.fault: SearchError | None = None
        self.hint: SearchError | None = None
        self.named: list[int] = []  # the runs that its terms ask about
        self._stray: str | None = None  # what is amiss with the parameter `operator`

    def __bool__(self) -> bool:
        return bool(self.q) and not self.fault

    @property
    def status(self) -> int:
        """A search that is still being typed is no failure of the request."""
        return 422 if self.fault and "hx-request" not in self.request.headers else 200

    def advice(self, total: int) -> str | None:
        """For an answer of the API that has so many items."""
        if self._stray or total or not self.q:
            return self._stray
        if not self.hint:
            return "The search has matches, but the other parameters leave none of them."
        mended = self.hint.corrected(self.q) if self.hint.suggestion is not None else ""
        return f"{self.hint} Try: {mended}" if mended else str(self.hint)

    def select(self, matcher: Matcher) -> Mask:
        try:
            terms = self._terms(matcher)
            chosen, self.named = matcher.select(terms), matcher.named(terms)
        except SearchError as error:
            if is_api(self.request):
                fault = {"loc": ["query", "q", error.where.start], "msg": error.describe(), "type": "search"}
                raise RequestValidationError([fault]) from error
            self.fault = error
            return matcher.select([])
        if terms and not chosen.any():
            self.hint = hint_for(matcher, self.q, terms)
        return chosen

    def of_operator(self, matcher: Matcher, name: str, *, anywhere: bool = False) -> Mask:
        chosen = matcher.of_operator(name, anywhere=anywhere)
        if not chosen.any():
            meant = nearest_operator(
                name[:100], {each for p in matcher.grid.packs.values() for each in p.subjects}
            )
            self._stray = f"No case here is of {name}." + (f" Did you mean {meant}?" if meant else "")
        return chosen

    def _terms(self, matcher: Matcher) -> list[Term]:
        # Pages link to a case by its name, which may hold spaces, commas and colons.
        folded = self.q.casefold()
        is_word = folded.replace("_", "").isalnum()
        if folded and not is_word and any(folded in pack.names for pack in matcher.grid.packs.values()):
            return [replace(Term.of("case", self.q), typed=Word(self.q, 0, len(self.q)))]
        return parse(self.q, matcher.columns)


Searched = Annotated[Search, Depends()]
Hint = Annotated[str | None, Field(description="If `q` finds nothing: why, and what to try instead.")]


class CaseLine(NamedTuple):
    case: CaseInfo
    results: list[Result | None]  # by column

    def gravest_messages(self, most: int = 2) -> list[tuple[int, str]]:
        """Distinct ones, each with the first column that has it."""
        said = [
            (SEVERITY.index(r.outcome), at, r.message) for at, r in enumerate(self.results) if r and r.message
        ]
        first: dict[str, int] = {}
        for _, column, message in sorted(said):
            first.setdefault(message, column)
        return [(column, message) for message, column in first.items()][:most]


@dataclass(frozen=True)
class Found:
    grid: Grid
    chosen: Mask

    @property
    def lines(self) -> list[int]:
        return np.flatnonzero(self.chosen).tolist()

    def read(self, connection: Connection, lines: Sequence[int]) -> list[CaseLine]:
        columns = []
        for column, indexed in enumerate(self.grid.runs):
            positions = self.grid.positions(column, lines)
            results = results_of(connection, indexed.run.id, {at for at in positions if at is not None})
            columns.append([None if at is None else results.get(at) for at in positions])
        return [CaseLine(case, row) for case, *row in zip(self.grid.cases(lines), *columns, strict=True)]


def matcher_of(connection: Connection, runs: Sequence[Run], roles: Sequence[str] = ()) -> Matcher:
    indexed = indexed_runs(connection, runs)
    return Matcher(
        Grid(indexed),
        lambda: messages_of(connection, indexed),
        lambda: flaky_positions(connection, [run.id for run in runs]),
        specification,
        {role: column for column, role in enumerate(roles)},
    )


Only = Annotated[
    tuple[Annotated[str, StringConstraints(pattern=rf"^[0-9]{{1,18}}:({'|'.join(PARTS)})$")], ...],
    Query(max_length=100, description="A column's run, and a kind or an outcome in it, as in `4:wrong`."),
]


def words_of(only: Only) -> list[tuple[int, str]]:
    return [(int(run), word) for run, word in (each.split(":") for each in only)]


def in_parts(request: Request, grid: Grid, only: Only) -> Mask:
    ids, chosen = [indexed.run.id for indexed in grid.runs], np.ones(grid.size, bool)
    for run_id, word in words_of(only):
        if run_id in ids:
            chosen &= grid.part(ids.index(run_id), word)
        elif is_api(request):  # on a page, its reader has taken that column away
            raise HTTPException(404, f"Run {run_id} is not one of these columns.")
    return chosen


@dataclass
class PartRequest:
    """Narrows a search to the cases that one number of the matrix counts. `rows` stands in for `operator`."""

    only: Only = ()
    rows: Annotated[
        Show | None,
        Query(description="Only the cases of the rows that the matrix has with this `show` and `q`."),
        BlankIsNone,
    ] = None

    @property
    def words(self) -> list[tuple[int, str]]:
        return words_of(self.only)

    def find(
        self, connection: Connection, runs: Sequence[Run], search: Search, asked: SliceRequest, operator: str
    ) -> Found:
        shown = search_matrix(connection, runs, search, asked, self.rows).found if self.rows else None
        found = shown or find_cases(connection, runs, search, asked, operator)
        return Found(found.grid, found.chosen & in_parts(search.request, found.grid, self.only))


Part = Annotated[PartRequest, Depends()]


def find_cases(
    connection: Connection, runs: Sequence[Run], search: Search, asked: SliceRequest, operator: str = ""
) -> Found:
    matcher = matcher_of(connection, runs)
    chosen = search.select(matcher)
    if asked:
        chosen &= matcher.in_slice(asked.resolve())
    if operator:
        chosen &= search.of_operator(matcher, operator)
    return Found(matcher.grid, chosen)


class SearchedMatrix(NamedTuple):
    matrix: Matrix
    rows: list[MatrixLine]
    cases: int | None  # that match; None where the search only chose rows, or there is none
    found: Found | None  # the cases that the totals count; None where those are whole runs


def search_matrix(
    connection: Connection, runs: Sequence[Run], search: Search, asked: SliceRequest, show: Show
) -> SearchedMatrix:
    """Words that are all parts of operators' names choose rows. Any other search chooses cases."""
    found = None
    if search and not _names_operators(connection, runs, search.q, asked):
        found = find_cases(connection, runs, search, asked)
    words = search.q if search and not found else ""
    matching = len(found.lines) if search and found else None
    matrix = found.grid.matrix(found.chosen) if search and found else sliced_matrix(connection, runs, asked)
    rows = matrix.select(words, show)
    if not (search or asked or show != "all"):
        return SearchedMatrix(matrix, rows, None, None)
    found = found or find_cases(connection, runs, Search(search.request), asked)
    if words or show != "all":
        found = Found(found.grid, found.chosen & found.grid.in_rows(row.operator for row in rows))
    # Not the sum of the rows: a case of two operators is in both.
    matrix = Matrix(list(map(Column, runs, found.grid.totals(found.chosen))), matrix.rows)
    return SearchedMatrix(matrix, rows, matching, found)


def _names_operators(connection: Connection, runs: Sequence[Run], text: str, asked: SliceRequest) -> bool:
    packs = {catalogue_of(index_of(connection, run.pack_digest)) for run in runs}
    names = {name for pack in packs for name in pack.subjects}.union(
        specification().beside(()) if asked else ()
    )
    listed = " ".join(names).casefold()
    return all(word in listed for word in text.casefold().replace(",", " ").split())


ResultOutcome = Outcome | Literal["failing", "disputed"] | None


@dataclass
class ResultFilter:
    search: Searched
    outcome: Annotated[ResultOutcome, Query(), BlankIsNone] = None
    operator: Text = ""
    kind: CaseKind = None
    cause: Annotated[Text, Query(description="A case's name: only the results that share its cause.")] = ""

    def positions(self, connection: Connection, run: Run) -> list[int]:
        """Of the results so far that it admits."""
        matcher = matcher_of(connection, [run])
        chosen = self.search.select(matcher) & ~matcher.select([Term.of("outcome", "absent")])
        for word in filter(None, (self.outcome, self.kind)):
            chosen &= matcher.grid.part(0, word)
        if self.operator:
            chosen &= self.search.of_operator(matcher, self.operator, anywhere=True)
        lines = Found(matcher.grid, chosen).lines
        return sorted(self._sharing_cause(connection, run).intersection(lines)) if self.cause else lines

    def _sharing_cause(self, connection: Connection, run: Run) -> set[int]:
        unpassed = unpassed_of(connection, run)
        for cause in group_by_cause(unpassed.values()):
            names = {case.name for case, _ in cause.verdicts}
            if self.cause in map(str.strip, names):
                return {at for at, (case, _) in unpassed.items() if case.name in names}
        return set()


Filter = Annotated[ResultFilter, Depends()]


Listed = Annotated[Kind | Shared | None, Query(), BlankIsNone]


def search_diff(connection: Connection, runs: Sequence[Run], diff: Diff, search: Search) -> Diff:
    """Of a base and a head. What it concludes is still of the whole runs."""
    if not search:
        return diff
    found = _in_diff(connection, runs, search)
    names = {case.name for case in found.grid.cases(found.lines)}
    changes = {kind: [c for c in listed if c.case.name in names] for kind, listed in diff.changes.items()}
    return replace(diff, changes=changes, unchanged=len(_shared(found, diff, "unchanged")))


def diff_list(
    connection: Connection, runs: Sequence[Run], diff: Diff, search: Search, kind: str, number: int, size: int
) -> Page[CaseChange]:
    """One page of a kind of change, or of a `Shared` list."""
    if kind in diff.changes:
        return paginate(diff.changes[kind], number, size)
    found = _in_diff(connection, runs, search)
    lines = paginate(_shared(found, diff, kind), number, size)
    return Page([CaseChange(case, *both) for case, both in found.read(connection, lines.items)], lines.pager)


def _in_diff(connection: Connection, runs: Sequence[Run], search: Search) -> Found:
    matcher = matcher_of(connection, runs, ("base", "head"))
    return Found(matcher.grid, search.select(matcher))


def _shared(found: Found, diff: Diff, kind: str) -> list[int]:
    chosen, others = found.chosen & found.grid.codes.all(axis=0), list(diff.changes.values())
    if kind != "unchanged":
        skips = (found.grid.codes == CODES[Outcome.SKIPPED]).sum(axis=0)
        chosen, others = (
            chosen & (skips == ("compared", "skipped", "never_run").index(kind)),
            [diff.changes["edited"]],
        )
    names, lines = (
        {change.case.name for listed in others for change in listed},
        Found(found.grid, chosen).lines,
    )
    return [at for at, case in zip(lines, found.grid.cases(lines), strict=True) if case.name not in names]
