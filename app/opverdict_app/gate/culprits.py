"""Finds the commit that brought a regression or a slowdown, by testing the builds in between."""

from collections.abc import Callable, Collection, Mapping, Sequence

from opverdict_app.checks.rules.findings import Finding, Slowdown
from opverdict_app.checks.store import builds_of
from opverdict_app.diagnose.rules import find_culprits
from opverdict_app.gate.probes import Prober
from opverdict_app.gate.rules.baseline import CheckPosition

_COMMITS_BISECTED = 1000
_COMMITS_NAMED = 20

FailingOn = Callable[[dict[str, list[str]], Sequence[int]], Collection[int] | None]


def locate(
    prober: Prober,
    position: CheckPosition,
    good: str,
    findings: Mapping[int, Finding | Slowdown],
    failing_on: FailingOn,
) -> None:
    """Fills in the findings, which are by position in the pack. `failing_on` is given a build."""
    check = prober.check
    way = [good, *position.ancestry.between(good, check.commit)[-_COMMITS_BISECTED:], check.commit]
    fork = position.untested_fork
    if fork and fork not in way and position.contains(fork, good):  # whose fault it is depends on that one
        before, after = position.ancestry.between(good, fork), position.ancestry.between(fork, check.commit)
        way = [good, *[*before, fork, *after][-_COMMITS_BISECTED:], check.commit]
    with prober.service.database.read() as connection:
        builds = builds_of(connection, check.project, way[1:-1])

    def failing_at(commit: str, positions: Sequence[int]) -> Collection[int] | None:
        return failing_on(builds[commit], positions) if commit in builds else None

    for at, culprit in find_culprits(way, list(findings), failing_at).items():
        finding = findings[at]
        finding.last_good, finding.first_bad = culprit.last_good, culprit.first_bad
        finding.untested = list(culprit.untestable[-_COMMITS_NAMED:])


def is_the_targets(position: CheckPosition, finding: Finding | Slowdown, is_witnessed: bool) -> bool:
    """Whether it came before the fork. `is_witnessed`: the target's next tested commit has it too."""
    fork = position.untested_fork
    if fork is None or (finding.last_good and position.contains(finding.last_good, fork)):
        return False
    return is_witnessed or bool(finding.first_bad and position.contains(fork, finding.first_bad))
