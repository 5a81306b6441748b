"""What the timeline says of one commit, from all the checks that speak for it."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from opverdict_app.checks.rules.check import Check, CheckState, Conclusion
from opverdict_app.checks.rules.current import Current, current_checks
from opverdict_app.checks.rules.findings import Finding, Slowdown
from opverdict_app.gate.pages.cases import counter_of, tracked
from opverdict_app.gate.rules.timeline import Span, Stop
from opverdict_app.runs.counts import Count

_TONES = ("failing", "partial", "queued", "running", "cancelled", "pass", "skipped", "untested")


class Mark(NamedTuple):
    tone: str  # empty for a plain tag
    words: str
    cases: Count | None = None


class Entry(NamedTuple):
    """What one check, or none, says of a backend at a commit."""

    check: Check | None
    suites: list[str]
    marks: list[Mark]

    @property
    def rank(self) -> int:
        return min(_TONES.index(mark.tone) for mark in self.marks if mark.tone)


class Event(NamedTuple):
    label: str
    tone: str
    example: str
    backend: str
    cases: Count
    span: Span | None = None


class Row(NamedTuple):
    stop: Stop
    check: Check | None  # the worst
    tone: str
    cells: dict[str, list[Entry]]  # by backend, the worst first
    events: list[Event]


def _cases(spans: Iterable[Span]) -> Count:
    return tracked(each for span in spans for each in span.ids)


def _span_marks(began: Sequence[Span], older: Sequence[Span]) -> list[Mark]:
    marks = [Mark("failing", "{} regressed", _cases(began))] if began else []
    return [*marks, Mark("failing", "{} older" if began else "{} unfixed", _cases(older))] if older else marks


def _slowed(current: Current) -> list[Slowdown]:
    """At its commit. To a re-run, that is no longer news."""
    found = current.findings.slowdowns
    return [each for each in found if not each.is_lasting or each.first_bad == current.check.commit]


def _marks(current: Current, backend: str, began: Sequence[Span], older: Sequence[Span]) -> list[Mark]:
    check, found = current.check, current.findings
    if check.state is not CheckState.FINISHED:
        return [Mark(check.state, check.state)]
    among = counter_of(check.id, current.whole)

    def mark(tone: str, words: str, items: Iterable[Finding | Slowdown]) -> list[Mark]:
        own = [each for each in items if each.backend == backend]
        return [Mark(tone, words, among(own))] if own else []

    slowed = _slowed(current)
    regressions = mark("failing", "{} unfixed", found.regressions)
    failing = [
        *mark("failing", "{} slower", slowed),
        *mark("failing", "{} still slower", (each for each in found.slowdowns if each not in slowed)),
        *mark("failing", "{} new failing", found.new_failures if found.fail_on_new else ()),
    ]
    accepted = mark("skipped", "{} accepted", [*found.accepted, *found.accepted_slowdowns])
    if accepted and not regressions:
        marks = [*failing, *accepted]
    elif began and not accepted:
        marks = [*_span_marks(began, older), *failing]
    else:
        marks = [*(regressions or _span_marks(began, older)), *failing, *accepted]
    if any(each.backend in (None, backend) for each in found.broken):
        marks.append(Mark("partial", "broken"))
    has_baseline = any(each.is_compared and each.backend == backend for each in found.baselines)
    marks = (
        marks
        or mark("partial", "{} inherited", [*found.inherited, *found.inherited_slowdowns])
        or mark("partial", "{} environmental", found.environmental)
        or [Mark("pass", "clear") if has_baseline else Mark("skipped", "no baseline")]
    )
    marks += mark("", "{} new failing", () if found.fail_on_new else found.new_failures)
    return marks + mark("", "{} flaky", found.flaky)


def _cell(stop: Stop, checks: Sequence[Current], backend: str) -> list[Entry]:
    began, older = ([each for each in spans if each.backend == backend] for spans in (stop.began, stop.older))
    entries, told = [], set[str]()
    for current in checks:
        if suites := current.suites_on(backend):
            # The gate adds runs of its own, for seeds that had regressed.
            judged = {
                *suites,
                *(each.suite for each in current.findings.baselines if each.backend == backend),
            }
            own = ([each for each in spans if each.suite in judged] for spans in (began, older))
            entries.append(Entry(current.check, suites, _marks(current, backend, *own)))
            told |= judged
    began, older = ([each for each in spans if each.suite not in told] for spans in (began, older))
    if began or (older and entries):
        suites = sorted({each.suite for each in (*began, *older)})
        entries.append(Entry(None, suites, _span_marks(began, older)))
    return sorted(entries, key=lambda each: each.rank) or [Entry(None, [], [Mark("untested", "untested")])]


def _events(stop: Stop, checks: Sequence[Current]) -> Iterator[Event]:
    for span in stop.began:
        yield Event("Broke", "failing", span.example, span.backend, _cases([span]), span)
    for span in stop.ended:
        label, tone = str(span.resolution).capitalize(), "pass" if span.resolution == "fixed" else "partial"
        yield Event(label, tone, span.example, span.backend, _cases([span]), span)
    for current in checks:
        found = current.findings
        slowed = _slowed(current)
        for label, tone, items in (
            ("Slowed", "failing", slowed),
            ("Quick again", "pass", found.recovered_speed),
        ):
            for backend in sorted({each.backend for each in items}):
                own = [each for each in items if each.backend == backend]
                yield Event(
                    label, tone, own[0].case, backend, counter_of(current.check.id, current.whole)(own)
                )


def row_of(stop: Stop, checks: Iterable[Check], backends: Sequence[str]) -> Row:
    current = current_checks(check for check in checks if check.commit == stop.commit)
    conclusion = current[0].conclusion if current else None
    if stop.began or conclusion is Conclusion.FAILURE:
        tone = "failing"
    elif not current or current[0].check.state is not CheckState.FINISHED:
        tone = "pending"
    else:
        tone = "partial" if stop.older or conclusion is not Conclusion.SUCCESS else "pass"
    cells = {backend: _cell(stop, current, backend) for backend in backends}
    return Row(stop, current[0].check if current else None, tone, cells, list(_events(stop, current)))
