"""`opverdict diff`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from opverdict.core.errors import OpverdictError
from opverdict.core.text import plural
from opverdict_app.cli.conventions import (
    EXIT_FAILURES,
    EXIT_NOT_DONE,
    STDOUT,
    JsonFile,
    open_store,
    write_json,
)
from opverdict_app.cli.terminal import bold, coloured, one_line, show

if TYPE_CHECKING:
    from opverdict_app.checks.rules.findings import Slowdown
    from opverdict_app.explore.rules.diff import Conclusion, Diff
    from opverdict_app.timing.rules.comparison import SpeedDiff

_CHANGES_SHOWN = 10  # of each kind but `regressed`, which is always listed whole


def diff(
    base_run: Annotated[
        int, typer.Argument(metavar="BASE_RUN", help="A run's id; `opverdict runs` lists them.")
    ],
    head_run: Annotated[int, typer.Argument(metavar="HEAD_RUN", help="The run to compare with it.")],
    json_file: JsonFile = None,
    allow_lost: Annotated[
        bool,
        typer.Option("--allow-lost", help="Pass even if the head lacks or skips cases that the base ran."),
    ] = False,
) -> None:
    """Compare two runs case by case.

    Exits with 1 if a case regressed or is confirmed to be slower.
    Exits with 2 if no case was run by both, or if the head lacks or skips cases that the base ran.
    """
    from opverdict_app.base.settings import Settings
    from opverdict_app.explore.rules.diff import diff_environments, diff_verdicts, judging_differing
    from opverdict_app.runs.reports import load_report
    from opverdict_app.timing.service import confirmed_against, slowdowns_of, speed_diff_of

    with open_store(Settings.from_environment()).read() as connection:
        base, head = load_report(connection, base_run), load_report(connection, head_run)
        speeds, slowdowns = speed_diff_of(connection, base.run, head.run), slowdowns_of(connection, head.run)
    for report in (base, head):
        if not report.is_finished:
            raise OpverdictError(
                f"run {report.run.id} is {report.run.state}; only finished runs can be compared"
            )
    rules = judging_differing(base.run, head.run)
    found = diff_verdicts(base.verdicts, head.verdicts, rules, only_adds=head.run.adds_to(base.run))
    environment = diff_environments(base.run.environment, head.run.environment)

    title = " → ".join(f"run {r.id} ({r.suite} on {r.label})" for r in (base.run, head.run))
    differences = [
        one_line(f"{name}: {old or 'none'} → {new or 'none'}", 2) for name, old, new in environment
    ]
    partial = [
        f"Run {r.id} was narrowed or had its own options." for r in (base.run, head.run) if not r.is_whole
    ]
    confirmed = confirmed_against(base.run, slowdowns)
    changes = [*_change_lines(found), *_slowdown_lines(slowdowns), *_speed_lines(speeds, confirmed)]
    conclusion, coverage = found.conclusion(is_slower=bool(confirmed)), found.coverage(base.run, head.run)
    changes += ["\n" + one_line(coverage)] if found.gaps else []
    lines = [bold(title), *differences, *changes, _verdict(found, conclusion, len(confirmed)), *partial]
    lines += filter(None, [found.caveat])
    status = {"regressed": EXIT_FAILURES, "nothing_to_compare": EXIT_NOT_DONE}.get(conclusion, 0)
    if not (status or allow_lost) and (lost := found.lost):
        status, cases = EXIT_NOT_DONE, plural(len(lost), "case")
        lines.append(f"The head did not run {cases} that the base ran. If that is meant, add --allow-lost.")
    show(lines, to_stderr=json_file == STDOUT)
    document = {
        "conclusion": conclusion,
        "coverage": coverage,
        **found.to_json(),
        "slowdowns": [each.model_dump() for each in slowdowns],
        "speed": speeds and speeds.to_json(confirmed),
        "environment": [change._asdict() for change in environment],
    }
    write_json(json_file, document)
    raise typer.Exit(status)


def _change_lines(found: "Diff") -> Iterator[str]:
    from opverdict_app.runs.rules.errors import error_in_words

    for kind, changes in found.changes.items():
        if not changes:
            continue
        yield "\n" + coloured(kind, f"{len(changes):,} {kind.replace('_', ' ')}")
        listed = changes if kind == "regressed" else changes[:_CHANGES_SHOWN]
        for case, before, after in listed:
            outcomes = " → ".join(result.outcome for result in (before, after) if result)
            yield one_line(f"{case.name}: {outcomes}", 2)
            if kind == "regressed" and after:
                yield one_line(after.message, 6)
            elif kind == "less_accurate" and before and after:
                yield one_line(" → ".join(error_in_words(r) or "not measured" for r in (before, after)), 6)
        if len(listed) < len(changes):
            yield f"  and {len(changes) - len(listed):,} more; --json lists them all"


def _slowdown_lines(slowdowns: list["Slowdown"]) -> Iterator[str]:
    from opverdict_app.timing.rules.comparison import times

    if slowdowns:
        yield "\n" + coloured("regressed", plural(len(slowdowns), "confirmed slowdown"))
    for each in slowdowns:
        span = f"{times(each.low)} to {times(each.high)}"
        yield one_line(f"{each.case}: {times(each.ratio)} ({span}) against run {each.base_run}", 2)


def _speed_lines(speeds: "SpeedDiff | None", confirmed: dict[str, float]) -> Iterator[str]:
    from opverdict_app.timing.rules.comparison import milliseconds, times

    if speeds is None:
        return
    if speeds.refusal:
        yield "\n" + one_line(f"Times are not compared. {speeds.refusal}")
    if mean := speeds.mean:
        timed = plural(mean.cases, "timed case")
        yield f"\n{timed}: {times(mean.ratio)} the base's stored time (geometric mean)"
    for lean, pairs in (("slower", speeds.pairs), ("faster", speeds.pairs[::-1])):
        leaning = [pair for pair in pairs if pair.lean == lean and pair.case.name not in confirmed]
        if leaning:
            yield f"{len(leaning):,} {lean}, unconfirmed"
        for pair in leaning[:_CHANGES_SHOWN]:
            change = f"{milliseconds(pair.base.steady_ms)} → {milliseconds(pair.head.steady_ms)}"
            yield one_line(f"{pair.case.name}: {times(pair.ratio)}, {change}", 2)
        if len(leaning) > _CHANGES_SHOWN:
            yield f"  and {len(leaning) - _CHANGES_SHOWN:,} more; --json lists them all"
    if speeds.edited:
        yield f"Not compared in time, since the case itself differs: {plural(len(speeds.edited), 'case')}."


def _verdict(found: "Diff", conclusion: "Conclusion", slower: int) -> str:
    if conclusion == "nothing_to_compare":
        return "\n" + bold("Nothing to compare")
    regressed = len(found.changes["regressed"])
    faults = [f"{count:,} {word}" for count, word in ((regressed, "regressed"), (slower, "slower")) if count]
    verdict = coloured("regressed", ", ".join(faults)) if faults else "no regression"
    among = " among the cases compared" if conclusion == "partly_compared" else ""
    return f"\n{found.unchanged:,} unchanged, {verdict}{among}"
