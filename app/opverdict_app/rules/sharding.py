"""Cuts a run's cases into shards."""

from collections.abc import Iterable, Sequence

_SHARDS_PER_SLOT = 8  # enough that no slot idles long at the end, few enough that commits cost little
_LARGEST_SHARD = 400  # cases; bounds the work that a lost worker takes with it

Spans = list[list[int]]


def split_into_shards(positions: Sequence[int], slots: int, *, is_timed: bool = False) -> list[Spans]:
    """Each shard of a timed run starts several processes, so those are few."""
    count = slots if is_timed else slots * _SHARDS_PER_SLOT
    size = min(_LARGEST_SHARD, -(-len(positions) // count))
    return [_spans_of(positions[start : start + size]) for start in range(0, len(positions), size)]


def positions_in(spans: Spans) -> list[int]:
    return [position for start, stop in spans for position in range(start, stop)]


def _spans_of(positions: Iterable[int]) -> Spans:
    spans: Spans = []
    for position in positions:
        if spans and spans[-1][1] == position:
            spans[-1][1] += 1
        else:
            spans.append([position, position + 1])
    return spans
