"""Finds, for each case, the first build on which it fails."""

from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

Build = TypeVar("Build")
Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True)
class Culprit(Generic[Build]):
    last_good: Build
    first_bad: Build
    untestable: tuple[Build, ...]  # between the two; any of them may be the real one


def find_culprits(
    builds: Sequence[Build],
    cases: Sequence[Key],
    failing_on: Callable[[Build, Sequence[Key]], Collection[Key] | None],
) -> dict[Key, Culprit[Build]]:
    """Every case is good on the first build and bad on the last. Cases that broke apart are followed apart.

    `failing_on` answers None for a build that cannot be tested, which is then stepped over.
    """
    culprits: dict[Key, Culprit[Build]] = {}
    untestable: set[int] = set()
    searches = [(0, len(builds) - 1, list(cases))]
    while searches:
        good, bad, wanted = searches.pop()
        untried = [at for at in range(good + 1, bad) if at not in untestable]
        if not wanted or not untried:
            culprit = Culprit(builds[good], builds[bad], tuple(builds[good + 1 : bad]))
            culprits.update(dict.fromkeys(wanted, culprit))
            continue
        middle = untried[len(untried) // 2]
        failing = failing_on(builds[middle], wanted)
        if failing is None:
            untestable.add(middle)
            searches.append((good, bad, wanted))
        else:
            failed = set(failing)
            searches.append((middle, bad, [case for case in wanted if case not in failed]))
            searches.append((good, middle, [case for case in wanted if case in failed]))
    return culprits
