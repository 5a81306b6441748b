"""How one cause is worded: what failed, what is to blame, and how to see it again."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from opverdict.core.text import plural
from opverdict_app.rules.checks import Check
from opverdict_app.rules.findings import Breakage, Finding, FindingGroup, Findings
from opverdict_app.rules.markup import code, flat
from opverdict_app.rules.notices import Entry

CASES_LISTED, CASES_REPRODUCED = 100, 5


@dataclass(frozen=True)
class Subject:
    check: Check
    findings: Findings
    wheels: Sequence[str] = ()  # the file names of the check's build
    base_wheels: Mapping[str, str] = field(default_factory=dict)  # those of its slowdowns' bases, by digest


def short(commit: str) -> str:
    return commit[:10] if re.fullmatch(r"[0-9a-fA-F]{40}|[0-9a-fA-F]{64}", commit) else commit


def some(names: Sequence[str], shown: int = 3) -> str:
    more = f" and {len(names) - shown:,} more" if len(names) > shown else ""
    return ", ".join(map(code, names[:shown])) + more


def failure_entry(subject: Subject, group: FindingGroup) -> Entry:
    entry, example = _entry(group), group.example
    entry.remarks += [*_blame(subject, group), _confirmation(group.findings)]
    entry.blame, entry.first_bad = example.blame, example.first_bad
    entry.message, entry.reproduce = flat(example.message, 500), reproduce(subject, group)
    return entry


def new_failure_entry(subject: Subject, group: FindingGroup) -> Entry:
    entry = _entry(group)
    entry.remarks.append(_confirmation(group.findings))
    entry.message, entry.reproduce = flat(group.example.message, 500), reproduce(subject, group)
    return entry


def recovery_entry(_: Subject, group: FindingGroup) -> Entry:
    entry = _entry(group)
    entry.first_bad = group.example.first_bad
    if entry.first_bad:
        entry.remarks.append(f"Failing since {code(short(entry.first_bad))}.")
    return entry


def breakage_entry(breakage: Breakage) -> Entry:
    backends = [breakage.backend] if breakage.backend else []
    what = f"{code(breakage.suite or '')} on {some(backends)}" if backends else "the check"
    url = f"/runs/{breakage.run}" if breakage.run else None
    message = flat(breakage.reason, 500)
    return Entry(headline=f"No verdicts from {what}", message=message, backends=backends, url=url)


def reproduce(subject: Subject, group: FindingGroup) -> str:
    """One line. A case whose name would not survive that is reached by running the whole suite."""
    example = group.example
    words = ["opverdict", "run", "-e", example.backend]
    words += [part for package in subject.check.build.get("packages", ()) for part in ("--package", package)]
    words += [part for wheel in subject.wheels for part in ("--wheel", wheel)]
    cases = [each.case for each in group.findings if each.run == example.run and flat(each.case) == each.case]
    words += [part for case in sorted(cases)[:CASES_REPRODUCED] for part in ("-n", case)]
    if example.suite.startswith("-"):
        return shlex.join([*words, "--", example.suite])
    return shlex.join([*words[:2], example.suite, *words[2:]])


def _entry(group: FindingGroup) -> Entry:
    example, cases = group.example, group.cases
    operators = f": {some(group.operators)}" if group.operators else ""
    return Entry(
        headline=f"{len(cases):,} now {example.head} on {some(group.backends)}{operators}",
        remarks=[f"Cases: {some(cases)}"],
        cases=[flat(case) for case in cases[:CASES_LISTED]],
        case_count=len(cases),
        backends=group.backends,
        url=f"/diff?base={example.base_run}&head={example.run}"
        if example.base_run
        else f"/runs/{example.run}",
    )


def _blame(subject: Subject, group: FindingGroup) -> Iterator[str]:
    example = group.example
    if example.blame == "environment":
        yield "Blame: the environment. The baseline's build fails here too."
    elif example.blame == "unknown":
        yield "Blame: unknown. The environment changed too, and the baseline's build could not be tried."
    else:
        yield "Blame: the commit."
    if example.blame != "commit" and (differences := _differences(subject, example)):
        yield f"What differs: {some(differences, 6)}"
    if example.first_bad:
        good = f"; last good: {code(short(example.last_good))}" if example.last_good else ""
        yield f"First bad commit: {code(short(example.first_bad))}{good}"
    if example.untested:
        yield f"Untested commits between those may be the cause: {some(list(map(short, example.untested)))}"


def _differences(subject: Subject, finding: Finding) -> list[str]:
    return [
        f"{each.name} {each.base or 'absent'} → {each.head or 'absent'}"
        for comparison in subject.findings.baselines
        if comparison.run == finding.run
        for each in comparison.environment
    ]


def _confirmation(findings: Sequence[Finding]) -> str:
    if unconfirmed := sum(not each.attempts for each in findings):
        share = f" in {unconfirmed:,} of {len(findings):,}" if unconfirmed < len(findings) else ""
        return f"Unconfirmed{share}: seen once, and not run again."
    return f"Confirmed by {plural(min(each.attempts for each in findings), 'more attempt')}."
