"""Stored timings set side by side. These ratios describe; only the gate's re-runs confirm."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import pairwise
from statistics import geometric_mean
from typing import Any, Literal, NamedTuple

from opverdict.core.case import CaseInfo
from opverdict.core.timing import Threshold, Timing, speed_change
from opverdict_app.runs.rules.run import Run
from opverdict_app.runs.rules.scores import operator_order
from opverdict_app.timing.rules.slowdown import TINY_MS, NoiseBand, change_points, hardware_of, noise_band

Lean = Literal["slower", "faster", "level"]

# The ratios, either way, at which a colour deepens. Below the first, two runs of one build often differ.
SHADES = (1.1, 1.5, 3)
_SHOWN = Threshold(factor=SHADES[0], least_longer_ms=TINY_MS)


class TimedCase(NamedTuple):
    case: CaseInfo
    timing: Timing


class RunTimes(NamedTuple):
    run: Run
    cases: Mapping[str, TimedCase]  # by name; only a case that passed has a time


def times(ratio: float) -> str:
    return f"{ratio:,.{0 if ratio >= 100 else 1 if ratio >= 10 else 2 if ratio >= 0.1 else 3}f}×"


def milliseconds(ms: float) -> str:
    """Three figures, in one unit so that a column can be read down."""
    return f"{ms:,.{0 if ms >= 100 else 1 if ms >= 10 else 2 if ms >= 1 else 3}f} ms"


def shade_of(ratio: float) -> int:
    return sum(max(ratio, 1 / ratio) >= step for step in SHADES)


def lean_of(ratio: float) -> Lean:
    return speed_change(1, ratio, Threshold(_SHOWN.factor)) or "level"


class SpeedLevel(NamedTuple):
    """The runs from one change point to the next."""

    start: int
    stop: int
    band: NoiseBand
    ratio: float | None  # to the level before


def split_at_changes(series: Sequence[float]) -> list[SpeedLevel]:
    spans: list[SpeedLevel] = []
    for start, stop in pairwise([0, *change_points(series), len(series)] if series else []):
        band = noise_band(series[start:stop])
        spans.append(SpeedLevel(start, stop, band, band.level / spans[-1].band.level if spans else None))
    return spans


@dataclass(frozen=True)
class Pair:
    """One case, timed in two runs."""

    case: CaseInfo
    base: Timing
    head: Timing

    @property
    def ratio(self) -> float:
        return _ratio(self.head.steady_ms, self.base.steady_ms)

    @property
    def low(self) -> float:
        """The head's quickest process against the base's slowest."""
        return min(self.ratio, _ratio(self.head.low_ms, self.base.high_ms))

    @property
    def high(self) -> float:
        return max(self.ratio, _ratio(self.head.high_ms, self.base.low_ms))

    def to_json(self) -> dict[str, Any]:
        return {
            "case": self.case.name,
            "operators": list(self.case.implicated),
            **{name: getattr(self, name) for name in ("ratio", "low", "high", "lean")},
            "base_ms": self.base.steady_ms,
            "head_ms": self.head.steady_ms,
        }

    @property
    def lean(self) -> Lean:
        """Level while the processes of the two runs overlap, or both times are mostly overhead."""
        if self.low <= 1 <= self.high:
            return "level"
        return speed_change(self.base.steady_ms, self.head.steady_ms, _SHOWN) or "level"


def _ratio(head_ms: float, base_ms: float) -> float:
    """A submitted time may be zero. Nothing is measured below a nanosecond."""
    return max(head_ms, 1e-6) / max(base_ms, 1e-6)


@dataclass(frozen=True)
class Mean:
    """Geometric, so that swapping the two runs inverts it."""

    ratio: float
    cases: int

    @classmethod
    def of(cls, pairs: Sequence[Pair]) -> "Mean | None":
        return cls(geometric_mean(pair.ratio for pair in pairs), len(pairs)) if pairs else None


def pairs_of(base: RunTimes, head: RunTimes) -> list[Pair]:
    """The cases that have one name and one digest in both."""
    return [
        Pair(case, before.timing, timing)
        for name, (case, timing) in head.cases.items()
        if (before := base.cases.get(name)) and before.case.digest == case.digest
    ]


def by_operator(pairs: Iterable[Pair]) -> dict[str, list[Pair]]:
    """A case of several operators counts for each."""
    groups = defaultdict(list)
    for pair in pairs:
        for operator in pair.case.subjects:
            groups[operator].append(pair)
    return groups


class OperatorTimes(NamedTuple):
    operators: tuple[str, ...]
    mean: Mean
    pairs: list[Pair]


@dataclass(frozen=True)
class SpeedDiff:
    pairs: list[Pair]  # the greatest ratio first
    edited: list[str]  # timed in both runs, under two digests
    unmatched: int  # timed in one run only
    refusal: str | None  # why no times are compared

    @property
    def mean(self) -> Mean | None:
        return Mean.of(self.pairs)

    @property
    def groups(self) -> list[OperatorTimes]:
        """Each case once, under all its operators together. The slowest group and case come first."""
        groups = defaultdict(list)
        for pair in self.pairs:
            groups[pair.case.implicated].append(pair)
        found = [
            OperatorTimes(names, mean, pairs) for names, pairs in groups.items() if (mean := Mean.of(pairs))
        ]
        return sorted(found, key=lambda group: -group.mean.ratio)

    def of_operators(self, names: str) -> list[tuple[OperatorTimes, Pair]]:
        """The names are joined by commas, and `*` stands for any letters. Without one, all."""
        wanted = re.sub(r"[\[?]", r"[\g<0>]", names.casefold()).split(",")
        return [
            (group, pair)
            for group in self.groups
            if not names
            or any(fnmatchcase(name.casefold(), each) for name in group.operators for each in wanted)
            for pair in group.pairs
        ]

    def to_json(self, confirmed: Mapping[str, float]) -> dict[str, Any]:
        mean = self.mean
        cases = [pair.to_json() | {"confirmed_ratio": confirmed.get(pair.case.name)} for pair in self.pairs]
        reasons = {"refusal": self.refusal, "edited": self.edited, "unmatched": self.unmatched}
        return {"ratio": mean and mean.ratio, "cases": cases, **reasons}


def diff_speeds(base: RunTimes, head: RunTimes) -> SpeedDiff | None:
    """None if neither run was timed."""
    if not base.cases and not head.cases:
        return None
    if refusal := _why_not_comparable(base, head):
        return SpeedDiff([], [], 0, refusal)
    pairs = sorted(pairs_of(base, head), key=lambda pair: -pair.ratio)
    edited = (base.cases.keys() & head.cases.keys()) - {pair.case.name for pair in pairs}
    return SpeedDiff(pairs, sorted(edited), len(base.cases.keys() ^ head.cases.keys()), None)


def _why_not_comparable(base: RunTimes, head: RunTimes) -> str | None:
    for run, cases in (base, head):
        if not cases:
            return f"Run {run.id} has no timings."
    before, after = (hardware_of(run.environment) for run, _ in (base, head))
    if before != after:
        return f"The hardware differs: run {base.run.id} had {before}, and run {head.run.id} had {after}."
    return None


@dataclass(frozen=True)
class SpeedColumn:
    run: Run
    hardware: str
    timed: int
    mean: Mean | None


@dataclass(frozen=True)
class SpeedRow:
    operator: str
    cells: list[Mean | None]  # None: the column and the reference have no timed case in common


@dataclass(frozen=True)
class SpeedMatrix:
    columns: list[SpeedColumn]
    rows: list[SpeedRow]
    operators: list[str]  # those that the filter left out too


def speed_matrix(timed: Sequence[RunTimes], reference: RunTimes, words: Sequence[str]) -> SpeedMatrix:
    """Of the operators whose name holds any of the words, which are case-folded, or of all.

    Unlike a diff it crosses hardware, since a GPU backend against a CPU one is a fair question.
    """
    names = {name for each in timed for case, _ in each.cases.values() for name in case.subjects}
    shown = {name for name in names if any(word in name.casefold() for word in words or [""])}
    paired = [
        [pair for pair in pairs_of(reference, each) if not words or shown.intersection(pair.case.subjects)]
        for each in timed
    ]
    grouped = [by_operator(pairs) for pairs in paired]
    return SpeedMatrix(
        [
            SpeedColumn(run, hardware_of(run.environment), len(cases), Mean.of(pairs))
            for (run, cases), pairs in zip(timed, paired, strict=True)
        ],
        [
            SpeedRow(name, [Mean.of(groups.get(name, ())) for groups in grouped])
            for name in sorted(shown, key=operator_order)
        ],
        sorted(names),
    )
