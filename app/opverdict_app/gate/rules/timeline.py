"""A branch's commits in order, with the regressions that began, lasted and ended at each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple


class Span(NamedTuple):
    """Regressions of one suite and backend that began at one commit, and ended at one or are open."""

    backend: str
    suite: str
    commit: str
    check_id: int
    closed_by: str | None
    resolution: str | None
    example: str
    ids: list[int]  # of their records


@dataclass(frozen=True)
class Stop:
    commit: str
    began: list[Span]
    ended: list[Span]
    older: list[Span]  # those that began before it, and that it still has


def stops_of(commits: Sequence[str], spans: Sequence[Span], shown: slice) -> list[Stop]:
    """`commits` has the newest first. A fix on another branch leaves the regression open on this one."""
    place: dict[str | None, int] = {commit: at for at, commit in enumerate(commits)}
    stops = []
    for commit in commits[shown]:
        older = [span for span in spans if place.get(span.closed_by, -1) < place[commit] < place[span.commit]]
        began = [span for span in spans if span.commit == commit]
        stops.append(Stop(commit, began, [span for span in spans if span.closed_by == commit], older))
    return stops
