"""Few combinations, in which every two options still meet."""

import functools
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any


def pairwise(**factors: Sequence[Any]) -> Iterator[dict[str, Any]]:
    """The first combination takes each factor's first option."""
    for row in _covering(tuple(map(len, factors.values()))):
        yield {name: options[at] for (name, options), at in zip(factors.items(), row, strict=True)}


def label(*words: str, **settings: Any) -> str:
    """Such as `axes=0x-1,keepdims=0`. What is None or False is left out, and what is True is only named."""
    parts = [
        name if value is True else f"{name}={_spelt(value)}"
        for name, value in settings.items()
        if value is not None and value is not False
    ]
    return re.sub(r"[^\w=,.+-]", "_", ",".join([*words, *parts])) or "plain"


def _spelt(value: Any) -> str:
    return "x".join(map(_spelt, value)) or "none" if isinstance(value, list | tuple) else str(value)


@functools.cache
def _covering(sizes: tuple[int, ...]) -> list[tuple[int, ...]]:
    if len(sizes) < 2:
        return list(itertools.product(*map(range, sizes)))
    options = [[(factor, at) for at in range(size)] for factor, size in enumerate(sizes)]
    missing = {pair for two in itertools.combinations(options, 2) for pair in itertools.product(*two)}
    rows: list[tuple[int, ...]] = []
    while missing:
        chosen = list(min(missing))
        for factor in sorted({*range(len(sizes))} - {factor for factor, _ in chosen}):
            # Ties go round, so that no option is the filler of every row.
            turn = len(rows) % sizes[factor]
            candidates = options[factor][turn:] + options[factor][:turn]
            chosen.append(max(candidates, key=functools.partial(_news, chosen, missing)))
        missing -= set(itertools.combinations(sorted(chosen), 2))
        rows.append(tuple(at for _, at in sorted(chosen)))
    return rows


def _news(chosen: Sequence[tuple[int, int]], missing: set[Any], option: tuple[int, int]) -> int:
    return sum((min(other, option), max(other, option)) in missing for other in chosen)
