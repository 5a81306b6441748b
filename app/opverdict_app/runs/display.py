"""How pages show outcomes and scores."""

from opverdict.core.compare import MOST_SHARE
from opverdict.core.result import FAILURES, Outcome, is_counted
from opverdict_app.runs.counts import Count, found_at, listed_at, run_cases
from opverdict_app.runs.rules.causes import SEVERITY
from opverdict_app.runs.rules.environments import device_in, runtime_in
from opverdict_app.runs.rules.errors import error_in_words, figure, share_in_words
from opverdict_app.runs.rules.scores import Score, Status

# Every state has a shape of its own, so that colour is never the only sign.
GLYPHS = {
    Status.PASS: "✓",
    Status.INEXACT: "≈",
    Status.PARTIAL: "◐",
    Status.FAILING: "✕",
    Status.FALLBACK: "↓",
    Status.UNSUPPORTED: "⊘",
    Status.SKIPPED: "»",
    Status.PENDING: "…",
    Status.DISPUTED: "?",
    Status.ACCEPTABLE: "◇",
    Status.UNTESTED: "–",
    Status.NOT_ALLOWED: "·",
}


def status_of(outcome: Outcome) -> Status:
    return Status.FAILING if outcome in FAILURES else Status(outcome.value)


_FAILED = [each.value for each in Outcome if each in FAILURES]
_NOT_PASSED = [*_FAILED, *(each.value for each in Outcome if each not in {*FAILURES, Outcome.PASS})]


def percent(score: Score) -> str:
    """Rounded down, so that 100% means all. Without results there is no score, rather than one of 0%."""
    if not score.counts:
        return "–"
    digits = 0 if score.passed in (0, score.total) else 1
    return f"{score.passed * 1000 // score.total / 10:.{digits}f}%"


def shortfalls(score: Score, failures_only: bool = False) -> list[tuple[str, str]]:
    """The outcomes of what did not pass, failures first, each with its word."""
    met = [(each, each) for each in (_FAILED if failures_only else _NOT_PASSED) if score.counts.get(each)]
    return [*met, ("pending", "not run")] if score.outstanding else met


def shortfall(score: Score) -> str:
    """As in `2 wrong, 5 unsupported`."""
    return ", ".join(f"{score.size(outcome):,} {word}" for outcome, word in shortfalls(score))


def segments(score: Score) -> list[tuple[Status, int, int]]:
    """The status, start and length of each part of a stacked bar."""
    declined = (Status.FALLBACK, Status.UNSUPPORTED, Status.SKIPPED)
    sizes = {Status.PASS: score.passed, Status.INEXACT: score.inexact, Status.FAILING: score.failures}
    sizes |= {status: score.counts[status] for status in declined}
    parts, start = [], 0
    for status, size in sizes.items():
        if size:
            parts.append((status, start, size))
            start += size
    return parts


TEMPLATE_GLOBALS = {
    "GLYPHS": GLYPHS,
    "SEVERITY": SEVERITY,
    "MOST_SHARE": MOST_SHARE,
    "is_counted": is_counted,
    "Count": Count,
    "found_at": found_at,
    "listed_at": listed_at,
    "run_cases": run_cases,
}
TEMPLATE_FILTERS = {
    "error_in_words": error_in_words,
    "device_in": device_in,
    "runtime_in": runtime_in,
    "figure": figure,
    "share_in_words": share_in_words,
    "percent": percent,
    "segments": segments,
    "shortfall": shortfall,
    "shortfalls": shortfalls,
    "status_of": status_of,
}
