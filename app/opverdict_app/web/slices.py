"""The dtype, opset and backends that a request asks about, for pages and the API alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, HTTPException, Query
from pydantic import AfterValidator
from sqlalchemy import Connection

from opverdict.core.text import printable
from opverdict_app.rules.marks import MarkedRun
from opverdict_app.rules.matrix import Matrix, column_order
from opverdict_app.rules.records import Run
from opverdict_app.rules.specification import DTYPES, ONNX_DTYPE_NAMES
from opverdict_app.rules.support import Slice, slice_matrix
from opverdict_app.services.specification import specification
from opverdict_app.store.runs import default_columns
from opverdict_app.store.support import marked_runs
from opverdict_app.web.lookups import matrix_of, require_runs
from opverdict_app.web.parameters import BlankIsNone

MAX_OPSET = 999


def _known_dtype(text: str) -> str:
    name = text.strip().lower()
    name = ONNX_DTYPE_NAMES.get(name, name)
    if name and name not in DTYPES:
        raise ValueError("choose a dtype such as float32, float16, bfloat16, int64, uint8, bool or string")
    return name


@dataclass
class SliceRequest:
    dtype: Annotated[
        str,
        Query(description="The type of the node's data, such as `float16`."),
        AfterValidator(_known_dtype),
    ] = ""
    opset: Annotated[
        int | None,
        Query(ge=1, le=MAX_OPSET, description="Stands for the operator version in force at this opset."),
        BlankIsNone,
    ] = None

    def __bool__(self) -> bool:
        return bool(self.dtype or self.opset)

    def resolve(self) -> Slice:
        return Slice(specification(), self.dtype or None, self.opset)


Sliced = Annotated[SliceRequest, Depends()]


def sliced_matrix(connection: Connection, runs: Sequence[Run], asked: SliceRequest) -> Matrix:
    if not asked:
        return matrix_of(connection, runs)
    return slice_matrix(marked_runs(connection, runs), asked.resolve())


@dataclass(frozen=True)
class Evidence:
    """The runs that speak for each backend."""

    backends: list[list[MarkedRun]]
    is_default: bool  # each is its backend's default run of its suite

    @property
    def marked(self) -> list[MarkedRun]:
        return [marked for runs in self.backends for marked in runs]


def choose_evidence(
    connection: Connection, backend: str, ids: Sequence[int], only: frozenset[int] | None = None
) -> Evidence:
    """Each backend's default run of every suite. Other runs, named by id, speak alone: builds never mix."""
    defaults = sorted(
        default_columns(connection), key=lambda run: (column_order(run)[:2], run.backend, run.suite)
    )
    defaults = [run for run in defaults if only is None or run.id in only]
    chosen = require_runs(connection, list(dict.fromkeys(ids))) if ids else defaults
    if backend and backend not in (names := sorted({run.backend for run in chosen})):
        known = f" These have: {', '.join(names)}." if names else ""
        raise HTTPException(404, f"The backend {backend} has no whole run here.{known}")
    default_ids = {run.id for run in defaults}
    groups: dict[str | int, list[Run]] = {}
    for run in chosen:
        if backend and run.backend != backend:
            continue
        if run.id not in default_ids:
            groups[run.id] = [run]
        elif run.backend not in groups:
            groups[run.backend] = [each for each in defaults if each.backend == run.backend]
    marked = iter(marked_runs(connection, [run for runs in groups.values() for run in runs]))
    return Evidence(
        [[next(marked) for _ in runs] for runs in groups.values()],
        all(run.id in default_ids for run in chosen),
    )


def require_operator(name: str, evidence: Evidence) -> str:
    """As ONNX or a case spells it, given in any letter case."""
    names = set(specification().operators).union(*(marked.index.mentions for marked in evidence.marked))
    if name in names:
        return name
    for known in sorted(names):
        if known.casefold() == name.casefold():
            return known
    raise HTTPException(404, f"ONNX has no operator named {printable(name)}, and no case here uses one.")
