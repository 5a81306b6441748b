"""The runs, dtype and opset that a request asks about, for pages and the API alike."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, HTTPException, Query
from pydantic import AfterValidator
from sqlalchemy import Connection

from opverdict.core.result import Outcome
from opverdict.core.text import printable
from opverdict_app.base.spelling import nearest_operator
from opverdict_app.explore.rules.diff import (
    Diff,
    diff_verdicts,
    judging_differing,
    namesakes,
    unlike_positions,
)
from opverdict_app.explore.rules.matrix import Matrix, build_matrix
from opverdict_app.explore.rules.specification import DTYPES, ONNX_DTYPE_NAMES
from opverdict_app.explore.rules.support import Slice, slice_matrix
from opverdict_app.explore.specification import specification
from opverdict_app.explore.store import large_errors
from opverdict_app.runs.api import require_runs
from opverdict_app.runs.focus import Focus
from opverdict_app.runs.results import cpu_faults_of, indexed_runs, summaries_of, verdicts_by_position
from opverdict_app.runs.rules.outcome_index import IndexedRun
from opverdict_app.runs.rules.run import (
    FRESH_GRAPHS,
    FUZZ_SUITE,
    GRAPHS,
    MODEL_SUITES,
    Run,
    RunState,
    Verdict,
    column_order,
    is_fresh,
    plain_suite,
)
from opverdict_app.runs.rules.scores import Kind
from opverdict_app.runs.store import Choices, choices_of, default_columns, plans_of
from opverdict_app.web.parameters import BlankIsNone

DEFAULT_SUITE = "onnx"

MAX_OPSET = 999
_UNLISTED = (MODEL_SUITES, FUZZ_SUITE, FRESH_GRAPHS)


@dataclass(frozen=True)
class Columns:
    suite: str | None  # None while nothing has been run
    choices: Choices
    runs: list[Run]

    @property
    def suites(self) -> list[str]:
        """A model, a search or an earlier seed has a tab only while it is shown."""
        shown = [self.suite] if self.suite and self.suite.startswith(_UNLISTED) else []
        return list(dict.fromkeys([*self.choices.suites, *shown]))


def choose_columns(connection: Connection, focus: Focus, suite: str, ids: Sequence[int]) -> Columns:
    choices = choices_of(connection, focus)
    suites = choices.suites
    if ids:
        runs = require_runs(connection, list(dict.fromkeys(ids)))
        return Columns(runs[0].suite, choices, runs)
    if suite.startswith(_UNLISTED) and (runs := default_columns(connection, focus, suite)):
        return Columns(suite, choices, sorted(runs, key=column_order))
    if suite and suite not in suites:
        known = f" These have runs: {', '.join(sorted(suites))}." if suites else ""
        raise HTTPException(404, f"The suite {suite} has no runs.{known}")
    if not suites:
        return Columns(None, choices, [])
    # Graphs fill no rows, so any other suite makes a better front page.
    usual = sorted(choices.followed or suites, key=lambda name: (plain_suite(name) == GRAPHS, is_fresh(name)))
    suite = suite or (DEFAULT_SUITE if DEFAULT_SUITE in usual else usual[0])
    return Columns(suite, choices, sorted(default_columns(connection, focus, suite), key=column_order))


def matrix_of(connection: Connection, runs: Sequence[Run]) -> Matrix:
    return build_matrix(runs, summaries_of(connection, runs), plans_of(connection, runs))


def why_not_comparable(runs: Sequence[Run]) -> str | None:
    for run in runs:
        if run.state is not RunState.FINISHED:
            state = f"{run.state} ({run.reason})" if run.reason else run.state
            return f"Run {run.id} on {run.backend} is {state}. Only finished runs can be compared."
    return None


def diff_of(connection: Connection, base: Run, head: Run) -> Diff:
    """Of two finished runs. Reads only the results that differ."""
    [old, new], [old_steps, new_steps] = (
        indexed_runs(connection, [base, head]),
        large_errors(connection, [base.id, head.id]),
    )
    in_base, in_head = unlike_positions(old, new, old_steps, new_steps)
    # The outcome does not tell a right fallback from a wrong one.
    had, has = (
        {each.index.cases[at].name for at in cpu_faults_of(connection, each.run.id)} for each in (old, new)
    )
    in_base, in_head = in_base | namesakes(old, had ^ has), in_head | namesakes(new, had ^ has)
    rules = judging_differing(base, head)
    before, after = _with_excuses(connection, base, in_base), _with_excuses(connection, head, in_head)
    unchanged, only_adds = head.done - len(after), head.adds_to(base)
    return diff_verdicts(before.values(), after.values(), rules, unchanged=unchanged, only_adds=only_adds)


def _with_excuses(connection: Connection, run: Run, positions: Collection[int]) -> dict[int, Verdict]:
    """Only the evidence says that an answer is acceptable by an earlier definition."""
    verdicts = verdicts_by_position(connection, run, positions)
    excused = [at for at, each in verdicts.items() if each.result.outcome is Outcome.ACCEPTABLE]
    return (
        verdicts | verdicts_by_position(connection, run, excused, with_details=True) if excused else verdicts
    )


def _known_dtype(text: str) -> str:
    name = text.strip().lower()
    name = ONNX_DTYPE_NAMES.get(name, name)
    if name and name not in DTYPES:
        raise ValueError("choose a dtype such as float32, float16, bfloat16, int64, uint8, bool or string")
    return name


Dtype = Annotated[
    str, Query(description="The type of the node's data, such as `float16`."), AfterValidator(_known_dtype)
]
Opset = Annotated[
    int | None,
    Query(ge=1, le=MAX_OPSET, description="Stands for the operator version in force at this opset."),
    BlankIsNone,
]


@dataclass
class SliceRequest:
    dtype: Dtype = ""
    opset: Opset = None

    def __bool__(self) -> bool:
        return bool(self.dtype or self.opset)

    def resolve(self) -> Slice:
        return Slice(specification(), self.dtype or None, self.opset)


Sliced = Annotated[SliceRequest, Depends()]
CaseKind = Annotated[
    Kind | None,
    Query(description="`scored` is `direct` and `expanded`; the rest are `disputed`."),
    BlankIsNone,
]


def sliced_matrix(connection: Connection, runs: Sequence[Run], asked: SliceRequest) -> Matrix:
    if not asked:
        return matrix_of(connection, runs)
    return slice_matrix(indexed_runs(connection, runs), asked.resolve())


@dataclass(frozen=True)
class SupportRuns:
    """The runs that speak for each backend."""

    backends: list[list[IndexedRun]]
    is_default: bool  # each is its backend's default run of its suite

    @property
    def indexed(self) -> list[IndexedRun]:
        return [indexed for runs in self.backends for indexed in runs]


def choose_support_runs(
    connection: Connection, focus: Focus, backend: str, ids: Sequence[int], only: frozenset[int] | None = None
) -> SupportRuns:
    """Each backend's default run of every suite. Other runs, named by id, speak alone: builds never mix."""
    defaults = sorted(
        default_columns(connection, focus), key=lambda run: (column_order(run)[:2], run.backend, run.suite)
    )
    defaults = [run for run in defaults if only is None or run.id in only]
    chosen = require_runs(connection, list(dict.fromkeys(ids))) if ids else defaults
    names = sorted({run.backend for run in chosen})
    if backend and backend not in names:
        known = f" These have: {', '.join(names)}." if names else ""
        raise HTTPException(404, f"The backend {backend} has no whole run {focus.place}.{known}")
    default_ids = {run.id for run in defaults}
    groups: dict[str | int, list[Run]] = {}
    for run in chosen:
        if backend and run.backend != backend:
            continue
        if run.id not in default_ids:
            groups[run.id] = [run]
        elif run.backend not in groups:
            groups[run.backend] = [each for each in defaults if each.backend == run.backend]
    indexed = iter(indexed_runs(connection, [run for runs in groups.values() for run in runs]))
    return SupportRuns(
        [[next(indexed) for _ in runs] for runs in groups.values()],
        all(run.id in default_ids for run in chosen),
    )


def require_operator(name: str, evidence: SupportRuns) -> str:
    """As ONNX or a case spells it, given in any letter case."""
    names = set(specification().operators).union(*(indexed.index.mentions for indexed in evidence.indexed))
    if name in names:
        return name
    for known in sorted(names):
        if known.casefold() == name.casefold():
            return known
    guess = f" Did you mean {meant}?" if (meant := nearest_operator(name[:100], names)) else ""
    raise HTTPException(
        404, f"ONNX has no operator named {printable(name)}, and no case here uses one.{guess}"
    )
