"""`opverdict diff`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from opverdict.core.errors import OpverdictError
from opverdict_app.cli.conventions import EXIT_FAILURES, STDOUT, JsonFile, open_store, write_json
from opverdict_app.cli.terminal import bold, coloured, one_line, show

if TYPE_CHECKING:
    from opverdict_app.rules.diff import Diff

_CHANGES_SHOWN = 10  # of each kind but `regressed`, which is always listed whole


def diff(
    base_run: Annotated[
        int, typer.Argument(metavar="BASE_RUN", help="A run's id; `opverdict runs` lists them.")
    ],
    head_run: Annotated[int, typer.Argument(metavar="HEAD_RUN", help="The run to compare with it.")],
    json_file: JsonFile = None,
) -> None:
    """Compare two runs case by case. Exits with 1 if a case regressed."""
    from opverdict_app.rules.diff import diff_environments, diff_verdicts
    from opverdict_app.services.reports import load_report
    from opverdict_app.settings import Settings

    with open_store(Settings.from_environment()).read() as connection:
        base, head = load_report(connection, base_run), load_report(connection, head_run)
    for report in (base, head):
        if not report.is_finished:
            raise OpverdictError(
                f"run {report.run.id} is {report.run.state}; only finished runs can be compared"
            )
    found = diff_verdicts(base.verdicts, head.verdicts)
    environment = diff_environments(base.run.environment, head.run.environment)

    title = " → ".join(f"run {r.id} ({r.suite} on {r.backend})" for r in (base.run, head.run))
    differences = [
        one_line(f"{name}: {old or 'none'} → {new or 'none'}", 2) for name, old, new in environment
    ]
    partial = [
        f"Run {r.id} was narrowed or had its own options." for r in (base.run, head.run) if not r.is_whole
    ]
    show([bold(title), *differences, *_change_lines(found), *partial], to_stderr=json_file == STDOUT)
    write_json(json_file, {**found.to_json(), "environment": [change._asdict() for change in environment]})
    raise typer.Exit(EXIT_FAILURES if found.changes["regressed"] else 0)


def _change_lines(found: "Diff") -> Iterator[str]:
    for kind, changes in found.changes.items():
        if not changes:
            continue
        yield "\n" + coloured(kind, f"{len(changes):,} {kind}")
        listed = changes if kind == "regressed" else changes[:_CHANGES_SHOWN]
        for case, before, after in listed:
            outcomes = " → ".join(result.outcome for result in (before, after) if result)
            yield one_line(f"{case.name}: {outcomes}", 2)
            if kind == "regressed" and after:
                yield one_line(after.message, 6)
        if len(listed) < len(changes):
            yield f"  and {len(changes) - len(listed):,} more; --json lists them all"
    regressed = len(found.changes["regressed"])
    verdict = coloured("regressed", f"{regressed:,} regressed") if regressed else "no regression"
    yield f"\n{found.unchanged:,} unchanged, {verdict}"
