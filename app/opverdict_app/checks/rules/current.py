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
    finished = defaultdict[object, set[str]](set)  # the variants, by commit and run
    asked = defaultdict[object, set[tuple[str, str]]](set)
    found, checks = [], sorted(checks, key=lambda each: -each.id)
    for check in (each for each in checks if each.state is not CheckState.CANCELLED):
        commit, runs = (check.project, check.line, check.tip), set(product(check.backends, check.suites))
        # A job with other options or cases says nothing of these. Without verdicts, any later job will do.
        variants = {
            (each["backend"], each["suite"]): each.get("variant", "")
            for each in check.findings.get("baselines", ())
        }
        replaced = frozenset(
            run for run in runs if any(variants.get(run, later) == later for later in finished[commit, run])
        )
        if replaced != runs:
            found.append(Current(check, replaced))
        asked[commit] |= runs
        for run in runs if check.state is CheckState.FINISHED else ():
            finished[commit, run].add(variants.get(run, ""))
    for check in (each for each in checks if each.state is CheckState.CANCELLED):
        commit, runs = (check.project, check.line, check.tip), set(product(check.backends, check.suites))
        if not runs <= asked[commit]:  # nothing else tells of them
            found.append(Current(check, frozenset(runs & asked[commit])))
            asked[commit] |= runs
    return sorted(found, key=lambda each: _WORST_FIRST.index(each.conclusion))
