"""What the timeline says of one commit, from all the checks that speak for it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from opverdict_app.checks.rules.check import Check, CheckState, Conclusion
from opverdict_app.checks.rules.current import Current, current_checks, is_partial
from opverdict_app.checks.rules.findings import Finding, Slowdown
from opverdict_app.gate.pages.cases import counter_of, share_of, tracked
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


def _holds(stop: Stop, span: Span) -> bool:
    return any(span.ids[0] in each.ids for each in stop.held)


def _span_marks(stop: Stop, spans: Sequence[Span]) -> list[Mark]:
    """Of those that no check of the commit lists."""
    sorted_out = defaultdict[tuple[str, str], list[Span]](list)
    for span in spans:
        is_new = span.commit == stop.commit
        if span.resolution == "suspended" and not _holds(stop, span):
            label = "partial", "suspended"
        elif span.is_accepted or (span.is_expected and not is_new):
            label = "skipped", "accepted"
        elif span.kind == "slowdown":
            label = "failing", "slower" if is_new else "still slower"
        else:
            label = "failing", "regressed" if is_new else "unfixed"
        sorted_out[label].append(span)
    return [Mark(tone, f"{{}} {word}", _cases(own)) for (tone, word), own in sorted_out.items()]


def _slowed(current: Current) -> list[Slowdown]:
    """At its commit. To a re-run, that is no longer news."""
    found = current.findings.slowdowns
    return [each for each in found if not each.is_lasting or each.first_bad == current.check.commit]


def _faults(current: Current, stop: Stop) -> Iterator[tuple[str, str, Finding | Slowdown]]:
    """Each with its tone and its word, which an acceptance since the check may have changed."""
    found, slowed = current.findings, {id(each) for each in _slowed(current)}
    began = {each for span in stop.began for each in span.ids}
    accepted = {each for span in (*stop.began, *stop.older) if span.is_accepted for each in span.ids}
    faults: list[tuple[str, Finding | Slowdown]] = [
        *(
            ("regressed" if (each.tracked_as in began if each.tracked_as else began) else "unfixed", each)
            for each in found.regressions
        ),
        *(
            (
                "slower" if id(each) in slowed and each.first_bad in (None, stop.commit) else "still slower",
                each,
            )
            for each in found.slowdowns
        ),
        *(("new failing", each) for each in found.new_failures if found.fail_on_new),
    ]
    for word, fault in faults:
        yield ("skipped", "accepted", fault) if fault.tracked_as in accepted else ("failing", word, fault)
    for fault in chain[Finding | Slowdown](found.accepted, found.accepted_slowdowns):
        yield "skipped", "accepted", fault


def _marks(current: Current, backend: str, stop: Stop, told: set[object], rest: Sequence[Span]) -> list[Mark]:
    """`told` has the cases that a worse or later check has counted. Empty if that leaves nothing to say."""
    check, found = current.check, current.findings
    if check.state is not CheckState.FINISHED:
        return [Mark(check.state, check.state)]
    among = counter_of(check.id, current.whole)

    def mark(tone: str, words: str, items: Iterable[Finding | Slowdown]) -> list[Mark]:
        own = [each for each in items if each.backend == backend]
        return [Mark(tone, words, among(own))] if own else []

    faults = [each for each in _faults(current, stop) if each[2].backend == backend]
    untold = defaultdict[tuple[str, str], list[Finding | Slowdown]](list)
    for tone, word, fault in faults:
        if (type(fault), fault.suite, fault.case) not in told:
            untold[tone, word].append(fault)
    told.update((type(fault), fault.suite, fault.case) for _, _, fault in faults)
    marks = [Mark(tone, f"{{}} {word}", among(own)) for (tone, word), own in untold.items()]
    marks = sorted([*marks, *_span_marks(stop, rest)], key=lambda each: (_TONES.index(each.tone), each.words))
    if any(each.backend in (None, backend) for each in found.broken):
        marks.append(Mark("partial", "broken"))
    if faults and not marks:
        return []
    runs = [each for each in found.baselines if each.backend == backend]
    narrowed = [Mark("partial", *share_of(each)) for each in runs if each.suite_size and not each.is_followed]
    is_compared = any(each.is_compared for each in runs)
    marks = (
        marks
        or mark("partial", "{} inherited", [*found.inherited, *found.inherited_slowdowns])
        or mark("partial", "{} environmental", found.environmental)
        or [
            Mark("skipped" if narrowed else "pass", "clear")
            if is_compared
            else Mark("skipped", "no baseline")
        ]
    )
    marks += narrowed + mark("", "{} new failing", () if found.fail_on_new else found.new_failures)
    return marks + mark("", "{} flaky", found.flaky)


def _unlisted(stop: Stop, checks: Sequence[Current], backend: str) -> Iterator[Span]:
    """What the commit has by the records alone."""
    faults = [fault for current in checks for _, _, fault in _faults(current, stop)]
    listed = {each.tracked_as for each in faults}
    # The findings of old checks do not name their records, and old slowdowns have other numbers.
    known = {("regression", each.backend, each.suite) for each in faults if not each.tracked_as}
    known |= {("slowdown", run.backend, run.suite) for each in checks for run in each.findings.baselines}
    for span in (*stop.held, *stop.in_doubt(checks)):
        ids = [each for each in span.ids if each not in listed]
        if ids and span.backend == backend and (span.kind, span.backend, span.suite) not in known:
            yield span._replace(ids=ids)


def _cell(stop: Stop, checks: Sequence[Current], backend: str) -> list[Entry]:
    entries, told, rest = [], set[object](), list(_unlisted(stop, checks, backend))
    for current in checks:
        if suites := current.suites_on(backend):
            # The gate adds runs of its own, for seeds that had regressed.
            judged = {
                *suites,
                *(each.suite for each in current.findings.baselines if each.backend == backend),
            }
            if current.check.state is not CheckState.FINISHED:
                judged.clear()
            own = [span for span in rest if span.suite in judged]
            rest = [span for span in rest if span.suite not in judged]
            if marks := _marks(current, backend, stop, told, own):
                entries.append(Entry(current.check, suites, marks))
    rest = [span for span in rest if entries or span.commit == stop.commit]
    if rest:
        entries.append(Entry(None, sorted({span.suite for span in rest}), _span_marks(stop, rest)))
    return sorted(entries, key=lambda each: each.rank) or [Entry(None, [], [Mark("untested", "untested")])]


def _joined(spans: Iterable[Span]) -> Iterable[Span]:
    """Whether they are accepted makes no difference to when they began and ended."""
    joined: dict[object, Span] = {}
    for span in spans:
        key = span.backend, span.suite, span.commit, span.closed_by, span.resolution
        first = joined.get(key, span._replace(ids=[]))
        joined[key] = first._replace(example=min(first.example, span.example), ids=first.ids + span.ids)
    return joined.values()


def _events(stop: Stop, checks: Sequence[Current]) -> Iterator[Event]:
    def telling(spans: Iterable[Span]) -> Iterator[Span]:
        """A record that was replaced at its own commit has the cases of the one that replaced it."""
        for span in spans:
            if span.kind == "regression" and (span.resolution, span.closed_by) != ("replaced", span.commit):
                yield span

    for span in _joined(telling(stop.began)):
        yield Event("Broke", "failing", span.example, span.backend, _cases([span]), span)
    for span in _joined(telling(stop.ended)):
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
    cells = {backend: _cell(stop, current, backend) for backend in backends}
    is_red = any(_TONES[entry.rank] == "failing" for entries in cells.values() for entry in entries)
    if is_red or conclusion is Conclusion.FAILURE:
        tone = "failing"
    elif not current or current[0].check.state is not CheckState.FINISHED:
        tone = "pending"
    else:
        is_clear = not (stop.held or stop.in_doubt(current) or is_partial(current))
        tone = "pass" if is_clear and conclusion is Conclusion.SUCCESS else "partial"
    return Row(stop, current[0].check if current else None, tone, cells, list(_events(stop, current)))
