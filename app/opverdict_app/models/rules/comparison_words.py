"""A comparison in words and figures, for the terminal, Markdown and the page alike.

Only the functions that say so return users' text, which the caller must keep inert.
"""

from opverdict.core.ratios import INTERLEAVED
from opverdict.core.text import plural
from opverdict_app.models.rules.comparison import (
    ComparedOutput,
    ComparedSide,
    ComparedSpeed,
    Comparison,
    Gap,
    Parting,
)
from opverdict_app.runs.rules.errors import figure
from opverdict_app.timing.rules.comparison import milliseconds, times

NOTHING = "–"
OUTPUT_COLUMNS = ("largest difference", "cosine", "top-1", "base's error", "head's error", "nearer")
TIME_COLUMNS = ("load", "first call", "latency", "range", "peak memory")
_SPEEDS = {
    "slower": "slower",
    "faster": "faster",
    "same": f"too small a change to count, at under {INTERLEAVED.factor - 1:.0%} or {INTERLEAVED.gap_ms} ms",
    "inconclusive": f"too noisy, or too near a change of {INTERLEAVED.factor - 1:.0%}, to call",
}


def verdict_of(comparison: Comparison) -> str:
    return "approved" if comparison.approved else "not approved"


def gap_in_words(gap: Gap | None) -> str:
    if gap is None:
        return NOTHING
    if gap.mismatch:
        return gap.mismatch
    if gap.differing_labels:
        return f"{gap.differing_labels:,} of {gap.rows:,} differ"
    return figure(gap.max_difference or 0)


def share_in_words(gap: Gap | None) -> str:
    """The gap as the graph's points are judged."""
    if gap is None or gap.mismatch or gap.differing_labels:
        return gap_in_words(gap)
    return figure(gap.relative)


def output_cells(output: ComparedOutput) -> list[str]:
    """Under OUTPUT_COLUMNS."""
    has_size = output.max_difference is not None and not output.mismatch
    return [
        figure(output.max_difference or 0) if has_size else gap_in_words(output),
        NOTHING if output.cosine is None else f"{output.cosine:.6f}",
        f"{output.same_top:,} of {output.rows:,}" if output.rows else NOTHING,
        gap_in_words(output.base_error),
        gap_in_words(output.head_error),
        output.nearer or NOTHING,
    ]


def time_cells(side: ComparedSide) -> list[str]:
    """Under TIME_COLUMNS."""
    if (taken := side.times) is None:
        return [NOTHING] * len(TIME_COLUMNS)
    return [
        *map(milliseconds, (taken.load_ms, taken.first_ms, taken.steady_ms)),
        f"{milliseconds(taken.low_ms).removesuffix(' ms')} to {milliseconds(taken.high_ms)}",
        NOTHING if taken.peak_mb is None else f"{taken.peak_mb:,.1f} MB",
    ]


def ratio_in_words(speed: ComparedSpeed | None) -> str:
    return f"{times(speed.ratio)} ({times(speed.low)} to {times(speed.high)})" if speed else NOTHING


def speed_in_words(speed: ComparedSpeed) -> str:
    taken = f"{ratio_in_words(speed)} the base's time, over {plural(speed.rounds, 'round')}"
    return f"The head takes {taken}: {_SPEEDS[speed.verdict]}."


def parting_lead(parting: Parting) -> str:
    """The node follows it."""
    return "They first part at" if parting.is_first else "They part at or before"


def parting_in_words(comparison: Comparison) -> str:
    """What is known beside the node itself, and beside its `failure`."""
    parting, points = comparison.parting, comparison.points
    if parting is None:
        if not points:
            return "No values could be compared along the graph."
        return f"They agree at each of {plural(len(points), 'node')} compared, of {comparison.nodes:,}."
    sentences = []
    if (gap := parting.gap) and (gap.mismatch or gap.differing_labels):
        sentences.append(f"Its values: {gap_in_words(gap)}.")
    elif gap:
        size = f"{figure(gap.relative * 100)}% of the largest"
        sentences.append(f"Its values differ by up to {gap_in_words(gap)}, which is {size}.")
    if parting.fails_alone:
        sentences.append(f"Run alone, it does not pass on the {' or the '.join(parting.fails_alone)}.")
    elif parting.passes_alone:
        other = ", or an error that it enlarges" if gap else ""
        sentences.append(f"Run alone, it passes on both: suspect a fusion{other}.")
    if comparison.outputs and all(output.agrees for output in comparison.outputs):
        sentences.append("The outputs still agree.")
    return " ".join(sentences)
