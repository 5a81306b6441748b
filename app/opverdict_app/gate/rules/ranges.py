"""A set of numbers, written short enough for an address: `1-4.9`."""

import re
from collections.abc import Iterable
from itertools import groupby

MOST_NUMBERS = 500_000
_RANGE = re.compile(r"([0-9]{1,9})(?:-([0-9]{1,9}))?")


def write_ranges(numbers: Iterable[int]) -> str:
    rising = groupby(enumerate(sorted(set(numbers))), lambda pair: pair[1] - pair[0])
    runs = ([number for _, number in pairs] for _, pairs in rising)
    return ".".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)


def read_ranges(text: str) -> set[int]:
    ranges = []
    for part in text.split(".") if text else ():
        if not (found := _RANGE.fullmatch(part)):
            raise ValueError("Write numbers and ranges like 1-4.9.")
        ranges.append(range(int(found[1]), int(found[2] or found[1]) + 1))
    if sum(map(len, ranges)) > MOST_NUMBERS:
        raise ValueError(f"Ask for at most {MOST_NUMBERS:,} cases.")
    return set().union(*ranges)
