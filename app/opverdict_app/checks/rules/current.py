"""Which of a commit's checks speak for it, and what they say together."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import product

from opverdict_app.checks.rules.check import Check, CheckState, Conclusion
from opverdict_app.checks.rules.findings import Findings

_WORST_FIRST = (Conclusion.FAILURE, Conclusion.BROKEN, None, Conclusion.SUCCESS)


@dataclass(frozen=True)
class Current:
    """A check, less the suites and backends that later checks of its commit have run again."""

    check: Check
    replaced: frozenset[tuple[str, str]]  # backend and suite

    def suites_on(self, backend: str) -> list[str]:
        suites = self.check.suites if backend in self.check.backends else []
        return [suite for suite in suites if (backend, suite) not in self.replaced]

    @cached_property
    def whole(self) -> Findings:
        return Findings.model_validate(self.check.findings)

    @cached_property
    def findings(self) -> Findings:
        kept = {
            name: [each for each in items if (each.backend, each.suite) not in self.replaced]
            for name, items in self.whole
            if isinstance(items, list)
        }
        return self.whole.model_copy(update=kept)

    @property
    def conclusion(self) -> Conclusion | None:
        is_changed = self.replaced and self.findings != self.whole
        return self.findings.conclude() if is_changed else self.check.conclusion


def current_checks(checks: Iterable[Check]) -> list[Current]:
    """The worst first. Only a check that has finished replaces another, so cancelling hides no failure."""
    finished, asked = (
        defaultdict[object, set[tuple[str, str]]](set),
        defaultdict[object, set[tuple[str, str]]](set),
    )
    found, checks = [], sorted(checks, key=lambda each: -each.id)
    for check in checks:
        commit, runs = (check.project, check.line, check.tip), set(product(check.backends, check.suites))
        if check.state is not CheckState.CANCELLED:
            if not runs <= finished[commit]:
                found.append(Current(check, frozenset(runs & finished[commit])))
            asked[commit] |= runs
        if check.state is CheckState.FINISHED:
            finished[commit] |= runs
    for check in (each for each in checks if each.state is CheckState.CANCELLED):
        commit, runs = (check.project, check.line, check.tip), set(product(check.backends, check.suites))
        if not runs <= asked[commit]:  # nothing else tells of them
            found.append(Current(check, frozenset(runs & asked[commit])))
            asked[commit] |= runs
    return sorted(found, key=lambda each: _WORST_FIRST.index(each.conclusion))
