"""Finds the node at which two runtimes part, from few looks at the graph. Needs no onnx."""

from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

MOST_LOOKS = 32  # of one search


class Stop(NamedTuple):
    """A node after which the model can be cut off: its values follow from the inputs' values."""

    position: int  # in the graph, from 0
    name: str
    operator: str
    values: Sequence[str]
    parents: Sequence[int]  # the positions of the stops whose values it reads


class Found(NamedTuple):
    stop: Stop
    is_first: bool  # False if a node that feeds it could not be looked at


def spread(stops: Sequence[Stop], count: int) -> Iterator[Stop]:
    """Both ends, then the middle of each gap, so that they cover the graph wherever one leaves off."""
    chosen = list(dict.fromkeys([0, len(stops) - 1])) if stops else []
    gaps = deque([(0, len(stops) - 1)])
    while gaps and len(chosen) < count:
        low, high = gaps.popleft()
        if high - low > 1:
            chosen.append(middle := (low + high) // 2)
            gaps += (low, middle), (middle, high)
    return (stops[at] for at in chosen)


def first_parting(
    stops: Sequence[Stop], known: Mapping[int, bool | None], look: Callable[[Stop], bool | None]
) -> Found | None:
    """Bisects what feeds the earliest stop that is known to differ. `look` gives None if it cannot tell."""
    by_position, differs = {stop.position: stop for stop in stops}, dict(known)
    culprit = min((at for at, verdict in differs.items() if verdict), default=None)
    if culprit is None:
        return None
    for looks in range(MOST_LOOKS + 1):
        feeding = _ancestors(by_position, by_position[culprit].parents)
        # A sound node elsewhere clears nothing: it may be blind to the fault, as Relu is to negative values.
        sound = [at for at in feeding if differs.get(at) is False]
        suspects = feeding - _ancestors(by_position, sound)
        # For the same reason, the culprit's own inputs are always looked at.
        unseen = sorted(suspects - differs.keys()) or sorted(
            set(by_position[culprit].parents) - differs.keys()
        )
        if not unseen or looks == MOST_LOOKS:
            break
        middle = unseen[len(unseen) // 2]
        differs[middle] = look(by_position[middle])
        if differs[middle]:
            culprit = middle
    return Found(by_position[culprit], all(differs.get(at) is False for at in by_position[culprit].parents))


def _ancestors(stops: Mapping[int, Stop], positions: Collection[int]) -> set[int]:
    """With the positions themselves."""
    found, waiting = set(), list(positions)
    while waiting:
        if (at := waiting.pop()) not in found:
            found.add(at)
            waiting += stops[at].parents
    return found
