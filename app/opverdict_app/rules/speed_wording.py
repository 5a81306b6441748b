"""How the slowdowns of one operator are worded. A group comes with its greatest ratio first."""

import shlex
from collections.abc import Sequence

from opverdict_app.rules.findings import Slowdown
from opverdict_app.rules.markup import code, flat
from opverdict_app.rules.notices import Entry
from opverdict_app.rules.wording import CASES_LISTED, CASES_REPRODUCED, Subject, short, some

_CASES_MEASURED = 3


def slowdown_entry(subject: Subject, group: Sequence[Slowdown]) -> Entry:
    entry = _entry(group, f"now {slower_by(group)} slower")
    bases = some(list(dict.fromkeys(short(each.base_commit) for each in group)))
    gradual = f"Gradual: compared with {bases}, where the level began."
    entry.remarks += [gradual if group[0].is_drift else f"Compared with {bases}.", timing_evidence(group)]
    entry.reproduce = bench_command(subject, group)
    return entry


def speed_recovery_entry(_: Subject, group: Sequence[Slowdown]) -> Entry:
    return _entry(group, "quick again")


def slower_by(group: Sequence[Slowdown]) -> str:
    least, most = (f"{each.ratio - 1:,.0%}" for each in (group[-1], group[0]))
    return most if least == most else f"{least} to {most}"


def measurement(found: Slowdown) -> str:
    base, head = (f"{ms:.3g}" if ms < 100 else f"{ms:,.0f}" for ms in (found.base_ms, found.head_ms))
    return f"{base} → {head} ms, ratio {found.ratio:.2f} ({found.low:.2f} to {found.high:.2f})"


def timing_evidence(group: Sequence[Slowdown]) -> str:
    if not (plain := sum(each.confirmed_by == "rerun" for each in group)):
        return "Confirmed by timing the two builds in turns."
    share = f" in {plain:,} of {len(group):,}" if plain < len(group) else ""
    return f"Confirmed by a plain re-run{share}, since the earlier build could not be had."


def bench_command(subject: Subject, group: Sequence[Slowdown]) -> str:
    example = group[0]
    words = ["-e", example.backend, "-e", example.backend]
    base_wheels = [subject.base_wheels.get(each, each) for each in example.base_build.get("wheels", ())]
    cases = [each.case for each in group if each.run == example.run and flat(each.case) == each.case]
    for option, values in (
        ("--base-package", example.base_build.get("packages", ())),
        ("--base-wheel", base_wheels),
        ("--package", subject.check.build.get("packages", ())),
        ("--wheel", subject.wheels),
        ("-n", cases[:CASES_REPRODUCED]),
    ):
        words += [part for value in values for part in (option, value)]
    words = [*words, "--", example.suite] if example.suite.startswith("-") else [example.suite, *words]
    return shlex.join(["opverdict", "bench", *words])


def _entry(group: Sequence[Slowdown], change: str) -> Entry:
    example = group[0]
    cases, backends = sorted({each.case for each in group}), sorted({each.backend for each in group})
    operators = f": {some(example.operators)}" if example.operators else ""
    remarks = [
        f"Case {code(each.case)}{f' on {code(each.backend)}' if backends[1:] else ''}: {measurement(each)}"
        for each in group[:_CASES_MEASURED]
    ]
    return Entry(
        headline=f"{len(cases):,} {change} on {some(backends)}{operators}",
        remarks=remarks,
        cases=[flat(case) for case in cases[:CASES_LISTED]],
        case_count=len(cases),
        backends=backends,
        url=f"/diff?base={example.base_run}&head={example.run}",
    )
