"""The operator × backend matrix, from the summaries of runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from opverdict_app.runs.rules.run import Run, RunState, column_order
from opverdict_app.runs.rules.scores import Cell, Score, Summary, Tally, cell_of, operator_order

Show = Literal["all", "failing", "differing"]


@dataclass(frozen=True)
class MatrixLine:
    operator: str
    cells: list[Cell]

    @property
    def is_failing(self) -> bool:
        return any(cell.direct.failures or cell.expanded.failures for cell in self.cells)

    @property
    def is_differing(self) -> bool:
        """A backend that has not been asked, or has not answered yet, disagrees with nobody."""
        return _differ([c.direct for c in self.cells]) or _differ([c.expanded for c in self.cells])


@dataclass(frozen=True)
class Column:
    run: Run
    total: Cell


@dataclass(frozen=True)
class Matrix:
    columns: list[Column]
    rows: list[MatrixLine]

    def select(self, text: str, show: Show) -> list[MatrixLine]:
        """The rows of one kind whose operator contains any word of `text`, in any letter case."""
        words = text.casefold().replace(",", " ").split() or [""]
        rows = [row for row in self.rows if any(word in row.operator.casefold() for word in words)]
        if show == "failing":
            return [row for row in rows if row.is_failing]
        return [row for row in rows if row.is_differing] if show == "differing" else rows


def _differ(scores: Sequence[Score]) -> bool:
    settled = [score.counts for score in scores if score.total and not score.outstanding]
    return any(left != right for left, right in pairwise(settled))


def build_matrix(
    runs: Sequence[Run], recorded: Mapping[int, Summary], plans: Mapping[int, Summary]
) -> Matrix:
    """`plans` has, for the runs that lack results, the cases that they were to run."""
    pairs = [(recorded[run.id], plans.get(run.id, recorded[run.id])) for run in runs]
    names = {name for pair in pairs for summary in pair for name in summary.operators}
    nothing = Tally()
    cells: dict[tuple[int, int], Cell] = {}  # stored summaries share their tallies, so few cells differ

    def cell(name: str, done: Summary, plan: Summary) -> Cell:
        left, right = done.operators.get(name, nothing), plan.operators.get(name, nothing)
        if (key := (id(left), id(right))) not in cells:
            cells[key] = cell_of(left, right)
        return cells[key]

    rows = [
        MatrixLine(name, [cell(name, *pair) for pair in pairs]) for name in sorted(names, key=operator_order)
    ]
    totals = [cell_of(done.total, plan.total) for done, plan in pairs]
    return Matrix([Column(*column) for column in zip(runs, totals, strict=True)], rows)


def suggest_diff(runs: Sequence[Run]) -> tuple[Run, Run] | None:
    """A base and a head among finished runs: the two newest releases of one backend, if there are two."""
    finished = [run for run in runs if run.state is RunState.FINISHED]
    for head, base in pairwise(sorted(finished, key=column_order)):
        if base.backend.partition("@")[0] == head.backend.partition("@")[0]:
            return base, head
    return (finished[0], finished[1]) if len(finished) > 1 else None


def distinctions(runs: Sequence[Run], *, with_suites: bool = True) -> dict[int, str]:
    """By run id: its suite, where suites are mixed, and the first setting in which its namesakes differ."""
    is_mixed = with_suites and len({run.suite for run in runs}) > 1
    found = {}
    for run in runs:
        namesakes = [other.environment for other in runs if other.backend == run.backend]
        differing = [
            f"{name} {value}"
            for name, value in run.environment.items()
            if name not in ("constants", "precision")  # a run's marks show those
            and any(other.get(name) != value for other in namesakes)
        ]
        parts = [run.suite] * is_mixed + differing[:1]
        if parts:
            found[run.id] = " · ".join(parts)
    return found
