"""The gate's decision: is anything broken at this commit that nobody has accepted?

A record is one fault of one case on one branch or pull request. It holds in every descendant of its commit,
until a commit in between is known to be good. So it makes no difference how a commit came by the fault.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, NamedTuple

from opverdict.core.result import Outcome
from opverdict_app.checks.rules.check import Line
from opverdict_app.checks.rules.findings import Acceptance, Finding, Slowdown
from opverdict_app.gate.rules.baseline import CheckedRun, CheckPosition
from opverdict_app.gate.rules.following import Shown
from opverdict_app.gate.rules.rates import has_grown
from opverdict_app.runs.rules.grades import grade, is_far_more_wrong
from opverdict_app.timing.rules import slowdown

Kind = Literal["regression", "slowdown"]
# removed: with its case. replaced: by another record. dropped: its branch or pull request no longer has it.
# suspended: it passed in another setting, and is back if it fails in its own.
# inherited: it is the target's, which has no record of it at that commit.
# regraded: the same answer is no failure any more, by new rules or settings.
Resolution = Literal["fixed", "regraded", "removed", "replaced", "dropped", "inherited", "suspended"]
Standing = Literal["failing", "accepted", "inherited", "environmental"]


@dataclass(frozen=True)
class Record:
    id: int
    project: str
    branch: str | None
    pull_request: int | None
    backend: str
    suite: str
    case: str
    check_id: int
    commit: str  # the first of its branch that is known to be bad
    finding: Finding | Slowdown
    opened_at: datetime
    target: str | None = None
    digest: str | None = None  # of a slowdown's case
    hardware: str | None = None  # on which a slowdown was measured
    former_id: int | None = None
    is_announced: bool = False
    is_expected: bool = False  # the expectations file listed it at the latest check
    resolution: Resolution | None = None
    closed_by: str | None = None  # a commit
    closed_run: int | None = None
    closed_at: datetime | None = None
    note: str | None = None
    ticket: str | None = None
    noted_by: str | None = None
    noted_at: datetime | None = None
    accepted_by: str | None = None
    accepted_at: datetime | None = None

    @property
    def kind(self) -> Kind:
        return kind_of(self.finding)

    @property
    def number(self) -> int:
        """Its id in the API."""
        return self.former_id or self.id

    @property
    def line(self) -> Line:
        return Line.of(self.branch, self.pull_request)

    @property
    def is_open(self) -> bool:
        return self.resolution is None

    @property
    def answered_at(self) -> datetime | None:
        return self.accepted_at or self.noted_at

    @property
    def acceptance(self) -> Acceptance:
        return Acceptance(by=self.accepted_by, at=self.accepted_at, note=self.note, ticket=self.ticket)


def kind_of(finding: Finding | Slowdown) -> Kind:
    return "slowdown" if isinstance(finding, Slowdown) else "regression"


def covers(known: Finding | Slowdown, now: Finding | Slowdown) -> bool:
    """Whether the case fails in the same way."""
    if isinstance(known, Slowdown):
        return isinstance(now, Slowdown) and not slowdown.is_worse(now.ratio, known.ratio)
    if not isinstance(now, Finding) or not known.is_like(now.head):
        return False
    if now.head is Outcome.WRONG and is_far_more_wrong(now.head_error, known.head_error):
        return False
    if (known.blame == "environment") != (now.blame == "environment"):
        return False
    return known.rate is None or (now.rate is not None and not has_grown(now.rate, known.rate))


def live_records(
    records: Sequence[Record], position: CheckPosition, baselines: Mapping[CheckedRun, Shown]
) -> list[Record]:
    """Those that hold at this commit unless its own run clears them."""
    check, past = position.check, position.past
    by_case = _by_case(records)

    def has_ended(record: Record) -> bool:
        # A case that was taken out of the suite and is back is held to what it was before.
        may_return = record.resolution in ("removed", "suspended") and record.kind == "regression"
        if record.closed_by in past and not may_return:
            return True
        for other in by_case[record.kind, record.case]:
            for commit in _good_commits(other, record):
                if commit in past and commit in position.descendants(record.commit):
                    return True
        return any(_shows_it_fixed(base, found, record, position) for base, found in baselines.items())

    def holds(record: Record) -> bool:
        if record.commit in past:
            return True
        # Even after its history is rewritten, such a branch keeps what is open on it.
        is_own = record.is_open and record.line == check.line and check.branch is not None
        return is_own and position.is_protected and not position.successors

    return [each for each in records if holds(each) and not has_ended(each)]


def _good_commits(other: Record, record: Record) -> Iterable[str]:
    """Where `other`, a record of the same case, shows that the fault of `record` was gone."""
    known, fault = other.finding, record.finding
    fixes = [other.closed_by] if other.resolution in ("fixed", "regraded") and other.closed_by else []
    if isinstance(known, Slowdown) or isinstance(fault, Slowdown):
        return fixes if known.base_run == fault.base_run else []
    if not fault.held_to.admits(known.standard, known.base_error):
        return []
    is_telling = known.last_good and not fault.is_intermittent and not known.expectation
    is_telling = is_telling and known.setting == fault.setting
    return [*fixes, known.last_good or ""] if is_telling else fixes


def _shows_it_fixed(base: CheckedRun, shown: Shown, record: Record, position: CheckPosition) -> bool:
    fault = record.finding
    if isinstance(fault, Slowdown) or fault.is_intermittent:
        return False
    if record.is_open and record.line == base.line:
        return False  # that check saw the pass, and was not convinced
    return shown.clears(fault) and position.contains(base.commit, record.commit)


@dataclass
class Fault:
    """Something that is broken at this commit."""

    finding: Finding | Slowdown
    source: Record | None = None  # the one that it continues
    listed: Acceptance | None = None  # what the commit's expectations say of it
    was_unlisted: bool = False  # this commit took it out of the expectations
    is_unjudged: bool = False  # a new failure, in a project that fails on those
    is_the_targets: bool = False  # an untested commit of the target brought it
    is_after_fork: bool = False  # the target had mended it in an untested commit, so it is broken anew
    fixed_later_by: str | None = None  # a commit that was checked before this one


class Ruling(NamedTuple):
    fault: Fault
    standing: Standing
    record: Record | None  # the one that goes on; None if it needs one of its own
    accepted_as: Record | None
    is_news: bool
    is_announced: bool  # on this branch or pull request, by now


@dataclass
class Decision:
    rulings: list[Ruling] = field(default_factory=list)
    closings: dict[int, Resolution] = field(default_factory=dict)  # by record


def decide(
    position: CheckPosition,
    records: Sequence[Record],
    live: Sequence[Record],
    faults: Sequence[Fault],
    ended: Mapping[int, Resolution],
) -> Decision:
    """`ended` are the records that this commit's run has cleared."""
    check, decision = position.check, Decision()
    by_case, live_ids, explained = _by_case(records), {each.id for each in live}, set[int]()
    for fault in faults:
        if fault.source and fault.source.id in explained:
            continue  # as the copy that another branch has of it
        of_case = by_case[kind_of(fault.finding), fault.finding.case]
        related = [each for each in of_case if each.id not in ended and _may_be(fault, each, position)]
        holding = [each for each in related if each.id in live_ids]
        # After a rebase or a forced push, the same fault comes with another commit.
        rewritten = [each for each in related if each.is_open and each.line == check.line]
        if not fault.fixed_later_by:
            holding += [
                each for each in rewritten if each.commit not in position.past and each not in holding
            ]
        if fault.is_after_fork:
            holding = [each for each in holding if each.line == check.line and each.is_open]
        explained.update(each.id for each in holding)
        ruling, closings = _rule_on(fault, holding, related, position)
        decision.rulings.append(ruling)
        decision.closings |= closings
    for record in records:
        is_own = record.line == check.line
        is_merged = position.is_protected and record.id in live_ids
        is_merged = is_merged and not position.branches.is_protected(record.line)
        is_unsettled = record.resolution in (None, "suspended")
        if record.id in ended and ((is_own and is_unsettled) or is_merged):
            decision.closings[record.id] = ended[record.id]
        elif is_own and record.is_open and record.id not in live_ids and record.id not in explained:
            decision.closings[record.id] = "dropped"
    if position.successors:  # it knows nothing of how its branch stands now
        decision.closings.clear()
    return decision


def _may_be(fault: Fault, record: Record, position: CheckPosition) -> bool:
    """A case has one verdict, but one slowdown may come on top of another."""
    finding = fault.finding
    if not isinstance(finding, Slowdown):
        return True
    if fault.source:
        return record.finding.base_run == finding.base_run
    return not position.contains(finding.base_commit, record.commit)


def _rule_on(
    fault: Fault, holding: Sequence[Record], related: Sequence[Record], position: CheckPosition
) -> tuple[Ruling, dict[int, Resolution]]:
    check, finding = position.check, fault.finding
    alike = [each for each in holding if covers(each.finding, finding)]
    alike.sort(key=lambda each: (not each.is_open, -each.id))
    owned = [each for each in holding if each.line == check.line and each.resolution != "inherited"]
    own = next((each for each in alike if each in owned), None)
    squashed = [
        each for each in related if each not in holding and _follows_its_request(each, fault, position)
    ]
    accepted = next((each for each in (*alike, *squashed) if each.accepted_by), None)
    inherited = _inherited_from(fault, own, holding, position)
    is_inherited = bool(inherited) or (fault.is_the_targets and not fault.was_unlisted)

    standing: Standing = "failing"
    if isinstance(finding, Finding) and finding.blame == "environment":
        standing = "environmental"
    elif accepted or fault.listed:
        standing = "accepted"
    elif is_inherited:
        standing = "inherited"

    # An entry that lapses turns a green branch red, which is news again.
    was_announced = (
        (own.is_announced and not own.is_expected)
        if own
        else any(_is_no_news(each, finding) for each in owned)
    )
    if own and own.resolution == "fixed" and check.is_tip and not position.successors:
        was_announced = False  # a forced push has discarded the fix
    is_news = standing in ("failing", "environmental") and not is_inherited
    is_outdated = fault.fixed_later_by or (isinstance(finding, Slowdown) and position.successors)
    is_news = is_news and not was_announced and not is_outdated
    goes_on = own if own and (own.is_open or position.successors) else None
    closings: dict[int, Resolution] = {}
    if is_inherited:
        closings = {each.id: "dropped" for each in owned if each.is_open}
    elif not own:
        closings = {each.id: "replaced" for each in owned if each.is_open}
    for each in (*alike, *squashed):
        if each.is_open and each.pull_request and _is_its_target(each, position):
            closings[each.id] = "replaced"  # so its acceptance is not spent twice
    record = inherited if is_inherited else goes_on
    return Ruling(fault, standing, record, accepted, is_news, was_announced or is_news), closings


def _inherited_from(
    fault: Fault, own: Record | None, holding: Sequence[Record], position: CheckPosition
) -> Record | None:
    check, finding = position.check, fault.finding
    if position.is_protected or fault.was_unlisted:
        return None
    if own and not check.pull_request and isinstance(own.finding, Finding) and own.finding.expectation:
        return None
    for record in sorted(holding, key=lambda each: -each.id):
        is_below = check.pull_request and check.target and record.branch == check.target  # in a stack
        if (record.pull_request and not is_below) or (
            record.line == check.line and record.resolution != "inherited"
        ):
            continue
        if record.pull_request and record.line == check.line:
            continue
        # Doing better than an accepted fault ends its acceptance, so the target would turn red.
        is_better = _is_improved(record.finding, finding) and not (record.accepted_by or record.is_expected)
        if not (covers(record.finding, finding) or is_better):
            continue
        if check.pull_request:
            if record.commit in position.before_fork:
                return record
        elif own and position.contains(record.commit, own.commit):
            continue  # it began here, and was merged
        elif (
            record.line == check.line
            or record.commit in position.before_fork
            or position.branches.is_protected(record.line)
        ):
            return record
    return None


def _is_improved(known: Finding | Slowdown, now: Finding | Slowdown) -> bool:
    if isinstance(known, Slowdown) or isinstance(now, Slowdown) or now.head is Outcome.SKIPPED:
        return False
    return grade(now.head) > grade(known.head)


def _is_no_news(record: Record, now: Finding | Slowdown) -> bool:
    """It was announced, nobody has accepted it, and the case now fails in another way but no worse."""
    known = record.finding
    if not record.is_announced or record.accepted_by or record.is_expected:
        return False
    if isinstance(known, Slowdown) or isinstance(now, Slowdown):
        return False
    return now.head is not known.head and grade(now.head) >= grade(known.head)


def _follows_its_request(record: Record, fault: Fault, position: CheckPosition) -> bool:
    """A squash leaves no trace of the pull request, so the very same failure is taken as the sign of it."""
    check, known, now = position.check, record.finding, fault.finding
    if not (record.is_open and record.pull_request) or not covers(known, now):
        return False
    if check.pull_request or not (_is_its_target(record, position) or check.branch == record.branch):
        return False
    if check.branch == record.branch and not _is_its_target(record, position) and position.is_protected:
        return False  # a fork's branch may bear any name
    if isinstance(known, Slowdown) or isinstance(now, Slowdown):
        return not fault.source
    return not fault.source and _gist(known.message) == _gist(now.message)


def _is_its_target(record: Record, position: CheckPosition) -> bool:
    line = position.check.line
    return line == Line(record.target, None) if record.target else position.branches.is_main(line)


def _gist(message: str) -> str:
    return re.sub(r"0x[0-9a-fA-F]+|(?<=/environments/)[^/]+", "", message.partition("\n")[0])


def _by_case(records: Iterable[Record]) -> defaultdict[tuple[Kind, str], list[Record]]:
    found = defaultdict(list)
    for record in records:
        found[record.kind, record.case].append(record)
    return found
