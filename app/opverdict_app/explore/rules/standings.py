"""How each backend stands on a suite, and their order."""

from dataclasses import dataclass
from fractions import Fraction

from opverdict.core.result import FAILURES, Outcome, is_counted
from opverdict_app.explore.rules.diff import Diff, Kind
from opverdict_app.runs.rules.run import Run, RunState
from opverdict_app.runs.rules.scores import Cell


@dataclass(frozen=True)
class Change:
    """The sizes of the diff with an earlier run."""

    since: int
    kinds: dict[Kind, int]  # only those that it has
    compared: int
    skipped: int  # of the changed cases, those that no longer run
    skipped_failures: int  # of those, the ones that failed

    @classmethod
    def of(cls, base: Run, diff: Diff) -> "Change":
        kinds = {kind: len(changes) for kind, changes in diff.changes.items() if changes}
        skipped = [
            before.outcome in FAILURES and is_counted(case, before.outcome)
            for case, before, after in diff.changes["changed"]
            if before and after and after.outcome is Outcome.SKIPPED
        ]
        return cls(base.id, kinds, diff.compared, len(skipped), sum(skipped))


@dataclass(frozen=True)
class Standing:
    """Until a run has finished, nothing is said of it but its state."""

    run: Run
    total: Cell | None
    description: str = ""  # of its backend
    causes: int | None = None  # of its failures
    since: int | None = None  # the run before it
    change: Change | None = None  # since that, once it has been worked out

    @property
    def is_ranked(self) -> bool:
        """The score of part of a suite says nothing of the rest."""
        return self.run.state is RunState.FINISHED and self.run.is_whole and not self.run.problems


def best_first(standing: Standing) -> tuple[bool, str, Fraction, int]:
    """By score, and then by the fewest failures. Scores of different suites are never compared."""
    if not (standing.is_ranked and standing.total):
        return True, standing.run.suite, Fraction(), 0
    score = standing.total.scored
    return False, standing.run.suite, -Fraction(score.passed, score.total or 1), score.failures
