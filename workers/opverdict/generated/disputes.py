"""What an oracle says where the spec can be read in more than one way: why, and the answer of each way."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from opverdict.generated.numbers import Array

OVERFLOW = "an intermediate value leaves the type's range, though the answer fits"


@dataclass(frozen=True)
class Alternative:
    """A `Reading` of one node, before its values are rounded to the outputs' dtypes.

    Outputs that a choice leaves off its end are the expected ones. Without choices, all are.
    """

    choices: Sequence[Sequence[Any]] = ((),)
    open: Mapping[int, Array] = field(default_factory=dict)
    bounds: Mapping[int, tuple[Array, Array]] = field(default_factory=dict)


@dataclass(frozen=True)
class Dispute:
    reason: str
    # Called only when a case is made: oracles also run on users' large tensors, where the reason is enough.
    alternatives: Callable[[], Iterable[Alternative]] = tuple
    may_refuse: bool = False  # one reading makes the model invalid

    def mapped(self, change: Callable[[Array], Array]) -> "Dispute":
        """For an oracle that goes on to reshape its one output."""

        def alternatives() -> Iterator[Alternative]:
            for each in self.alternatives():
                yield Alternative(
                    [list(map(change, choice)) for choice in each.choices],
                    {at: change(mask) for at, mask in each.open.items()},
                    {at: (change(low), change(high)) for at, (low, high) in each.bounds.items()},
                )

        return replace(self, alternatives=alternatives)


def whole(*outputs: Any) -> Alternative:
    return Alternative([outputs])


def one_of(reason: str, answers: Callable[[], Iterable[Any]], may_refuse: bool = False) -> Dispute:
    """The one output may be any of these answers, but no mixture of them."""
    return Dispute(reason, lambda: map(whole, answers()), may_refuse)


def each_of(reason: str, y: Array, where: Any, *values: Any) -> Dispute | None:
    """Where the mask is set, each element of the one output may also be one of these values."""
    if not np.any(where):
        return None
    return Dispute(reason, lambda: [Alternative([[y], *([np.where(where, each, y)] for each in values)])])


def left_open(reason: str, where: Any, output: int = 0) -> Dispute | None:
    return Dispute(reason, lambda: [Alternative(open={output: where})]) if np.any(where) else None


def overflowing(y: Array, above: Any, below: Any = False) -> Dispute | None:
    """Of a sum that may pass the highest or the lowest value on its way. For integers that is undefined."""
    if y.dtype.kind != "f":
        return left_open(OVERFLOW, above | below)
    infinities = np.where(above, np.inf, y), np.where(below, -np.inf, y), np.where(above & below, np.nan, y)
    return each_of(OVERFLOW, y, above | below, *infinities)
