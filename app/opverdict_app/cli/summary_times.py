"""The table of times that follows a timed run."""

from collections.abc import Iterator

from opverdict.core.text import plural
from opverdict_app.cli.terminal import one_line
from opverdict_app.services.reports import Report
from opverdict_app.store.timings import timing_of

_SLOWEST_SHOWN = 10
_ROW = "  {:>10} {:>7} {:>10} {:>10} {:>8}  {}"


def timing_lines(report: Report, *, is_complete: bool) -> Iterator[str]:
    if not report.run.is_timed:
        return
    timed = [(case.name, timing) for case, result in report.verdicts if (timing := timing_of(result))]
    if not timed:
        yield "  No case was timed: only passes are, and none of a converter's."
        return
    timed.sort(key=lambda each: -each[1].steady_ms)
    shown = timed if is_complete else timed[:_SLOWEST_SHOWN]
    yield _ROW.format("steady ms", "spread", "first ms", "load ms", "peak MB", "case")
    for name, each in shown:
        times = (f"{ms:,.3f}" for ms in (each.first_ms, each.load_ms))
        peak = "" if each.peak_mb is None else f"{each.peak_mb:,.1f}"
        yield _ROW.format(f"{each.steady_ms:,.3f}", f"{each.spread:.0%}", *times, peak, one_line(name))
    if len(shown) < len(timed):
        yield f"  and {plural(len(timed) - len(shown), 'quicker case')}; -v lists them"
