"""Positions in a pack, written short as [start, stop) pairs."""

from __future__ import annotations

from collections.abc import Iterable

Spans = list[list[int]]


def positions_in(spans: Spans) -> list[int]:
    return [position for start, stop in spans for position in range(start, stop)]


def spans_of(positions: Iterable[int]) -> Spans:
    spans: Spans = []
    for position in positions:
        if spans and spans[-1][1] == position:
            spans[-1][1] += 1
        else:
            spans.append([position, position + 1])
    return spans
