"""The operator × backend matrix, from the summaries of runs."""

import enum
import re
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal

from opverdict.core.result import FAILURES, Outcome
from opverdict_app.rules.records import Run, RunState
from opverdict_app.rules.summary import Summary, Tally

Show = Literal["all", "failing", "differing"]


class Status(enum.StrEnum):
    """What a group of cases comes to."""

    PASS = "pass"
    PARTIAL = "partial"  # some pass and none fails
    FAILING = "failing"
    FALLBACK = "fallback"
    UNSUPPORTED = "unsupported"
    SKIPPED = "skipped"
    PENDING = "pending"  # the run has cases for it that have no result
    DISPUTED = "disputed"  # the run has only disputed cases for it
    UNTESTED = "untested"  # the run has no case for it
    NOT_ALLOWED = "not_allowed"  # in a support table: ONNX does not allow the dtype in that version


@dataclass(frozen=True)
class Score:
    """Passes out of every case that was to run: declined, skipped and outstanding ones included."""

    counts: Counter[str]
    total: int

    @property
    def passed(self) -> int:
        return self.counts[Outcome.PASS]

    @cached_property
    def failures(self) -> int:
        return sum(count for outcome, count in self.counts.items() if outcome in FAILURES)

    @property
    def outstanding(self) -> int:
        return self.total - self.counts.total()

    @cached_property
    def status(self) -> Status:
        if not self.total:
            return Status.UNTESTED
        if self.failures:
            return Status.FAILING
        if self.outstanding:
            return Status.PENDING
        if self.passed:
            return Status.PASS if self.passed == self.total else Status.PARTIAL
        if self.counts[Outcome.FALLBACK]:
            return Status.FALLBACK
        return Status.UNSUPPORTED if self.counts[Outcome.UNSUPPORTED] else Status.SKIPPED


@dataclass(frozen=True)
class Cell:
    direct: Score
    expanded: Score
    disputed: int

    @cached_property
    def key(self) -> Hashable:
        """Equal only for cells that look the same."""
        scores = (self.direct, self.expanded)
        return self.disputed, *((score.total, *score.counts.items()) for score in scores)

    @cached_property
    def status(self) -> Status:
        """Of the operator's own cases: an expanded case runs other operators in its place."""
        if self.disputed and not self.direct.total and not self.expanded.total:
            return Status.DISPUTED
        return self.direct.status

    @property
    def is_empty(self) -> bool:
        return not (self.direct.total or self.expanded.total or self.disputed)

    @property
    def scored(self) -> Score:
        return Score(self.direct.counts + self.expanded.counts, self.direct.total + self.expanded.total)


@dataclass(frozen=True)
class Row:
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
    rows: list[Row]

    def select(self, text: str, show: Show) -> list[Row]:
        """The rows of one kind whose operator contains any word of `text`, in any letter case."""
        words = text.casefold().replace(",", " ").split() or [""]
        rows = [row for row in self.rows if any(word in row.operator.casefold() for word in words)]
        if show == "failing":
            return [row for row in rows if row.is_failing]
        return [row for row in rows if row.is_differing] if show == "differing" else rows


def _differ(scores: Sequence[Score]) -> bool:
    settled = [score.counts for score in scores if score.total and not score.outstanding]
    return any(left != right for left, right in pairwise(settled))


def cell_of(recorded: Tally, planned: Tally) -> Cell:
    """Of `planned`, only the number of cases of each kind matters."""
    return Cell(
        Score(recorded.direct, max(planned.direct.total(), recorded.direct.total())),
        Score(recorded.expanded, max(planned.expanded.total(), recorded.expanded.total())),
        max(planned.disputed.total(), recorded.disputed.total()),
    )


def sum_of(cells: Sequence[Cell]) -> Cell:
    if len(cells) == 1:
        return cells[0]
    direct, expanded = _sum([cell.direct for cell in cells]), _sum([cell.expanded for cell in cells])
    return Cell(direct, expanded, sum(cell.disputed for cell in cells))


def _sum(scores: Sequence[Score]) -> Score:
    counts: Counter[str] = Counter()
    for score in scores:
        if score.counts:
            counts.update(score.counts)
    return Score(counts, sum(score.total for score in scores))


def operator_order(name: str) -> tuple[bool, str, str]:
    """The default domain first."""
    return "." in name, name.casefold(), name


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

    rows = [Row(name, [cell(name, *pair) for pair in pairs]) for name in sorted(names, key=operator_order)]
    totals = [cell_of(done.total, plan.total) for done, plan in pairs]
    return Matrix([Column(*column) for column in zip(runs, totals, strict=True)], rows)


def suggest_diff(runs: Sequence[Run]) -> tuple[Run, Run] | None:
    """A base and a head among finished runs: the two newest releases of one backend, if there are two."""
    finished = [run for run in runs if run.state is RunState.FINISHED]
    for head, base in pairwise(sorted(finished, key=column_order)):
        if base.backend.partition("@")[0] == head.backend.partition("@")[0]:
            return base, head
    return (finished[0], finished[1]) if len(finished) > 1 else None


def column_order(run: Run) -> tuple[str, list[int], int]:
    """By backend, and within one from the newest release to the oldest: cpu, cpu@1.10.0, cpu@1.9.0."""
    name, _, version = run.backend.partition("@")
    return name, [-int(part) for part in re.findall(r"\d{1,9}", version)], -run.id
