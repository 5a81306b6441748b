"""`opverdict expect`, and how `opverdict run` finds the same file."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from opverdict.core.errors import OpverdictError
from opverdict.core.result import FAILURES, Outcome
from opverdict.core.text import printable
from opverdict_app.cli import run_options as flag
from opverdict_app.cli.conventions import open_store, writable
from opverdict_app.cli.terminal import one_line, show

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from opverdict_app.base.config import Config
    from opverdict_app.expectations.rules import Expectation, RunResults
    from opverdict_app.expectations.service import Expectations
    from opverdict_app.runs.rules.selection import Selection

DEFAULT_FILE = Path("opverdict-expectations.toml")
_CHANGES_SHOWN = 10  # of each kind; the file's diff has them all


def expectations_for_run(
    named: Path | None, ignore: bool, home: Path, config: "Config"
) -> "Expectations | None":
    if ignore and named:
        raise OpverdictError("--no-expectations cannot go with --expectations")
    path = named or config.expectations
    if ignore or not (path or DEFAULT_FILE.exists()):
        return None
    from opverdict_app.expectations.service import Expectations

    return Expectations.load(path or DEFAULT_FILE, home, config)


def expect(
    run_ids: Annotated[
        list[int] | None,
        typer.Argument(metavar="RUN", help="A run's id. Default: the latest.", show_default=False),
    ] = None,
    named: flag.ExpectationsFile = None,
    names: flag.Names = None,
    patterns: flag.Patterns = None,
    operators: flag.Operators = None,
    dtypes: flag.Dtypes = None,
    outcomes: Annotated[
        list[str] | None, flag.option("--outcome", metavar="OUTCOME", help="Only cases with this outcome.")
    ] = None,
    reason: Annotated[
        str, flag.option("--reason", metavar="TEXT", help="For new entries. Default: the failure's message.")
    ] = "",
    ticket: Annotated[str, flag.option("--ticket", metavar="TEXT", help="For new entries.")] = "",
    expires: Annotated[
        datetime | None,
        flag.option(
            "--expires", metavar="YYYY-MM-DD", formats=["%Y-%m-%d"], help="For new and expired entries."
        ),
    ] = None,
) -> None:
    """Write a run's failures to the expectations file, and drop the entries that it refutes.

    Where options select cases, those that are inexact, unsupported, fallback or skipped are written too.
    """
    from opverdict_app.base.config import load_config
    from opverdict_app.base.settings import Settings
    from opverdict_app.expectations.rules import LISTABLE, MatchStatus, Remarks, judge, revise
    from opverdict_app.expectations.service import Expectations
    from opverdict_app.expectations.writing import write_expectations
    from opverdict_app.runs.rules.selection import Selection

    selection = Selection(*(tuple(values or ()) for values in (names, patterns, operators, dtypes)))
    wanted = [outcome.lower() for outcome in outcomes or ()]
    if not set(wanted) <= set(LISTABLE):
        raise OpverdictError(f"--outcome takes {', '.join(LISTABLE)}")
    settings = Settings.from_environment()
    config = load_config(settings)
    path = named or config.expectations or DEFAULT_FILE
    known = Expectations.load(path, settings.home, config, missing_ok=True)
    remarks = Remarks(printable(reason), printable(ticket), expires.date() if expires else None)
    if remarks.expires and remarks.expires < known.today:
        raise OpverdictError(f"--expires {remarks.expires} is in the past")
    with open_store(settings).read() as connection:
        runs = {at: _evidence(connection, known, at) for at in sorted(run_ids or [_latest(connection)])}
    is_selected = bool(wanted or selection.to_json())
    if is_selected:
        runs = _narrowed(runs, selection, wanted or list(Outcome))
    entries = known.entries
    for evidence in runs.values():
        entries = revise(entries, evidence, known.today, remarks, LISTABLE if is_selected else FAILURES)
    if entries != known.entries or not path.exists():
        writable(path)
        write_expectations(path, entries)

    show(one_line(f"Run {at}: {run.suite_names[0]} on {run.backend}") for at, run in runs.items())
    show(_change_lines(path, known.entries, entries))
    for evidence in runs.values():
        standing = judge(entries, evidence, known.today)
        left = standing.having(MatchStatus.EXPIRED, MatchStatus.UNEXPECTED_PASS)
        for entry, (name, match) in {match.entry: (name, match) for name, match in left.items()}.items():
            remedy = "give --expires, or edit" if match.status is MatchStatus.EXPIRED else "narrow"
            show([one_line(f"To do: {remedy} the entry for {entry.subject} ({name}: {match.describe()})")])


def _latest(connection: "Connection") -> int:
    from opverdict_app.runs.store import list_runs

    if runs := list_runs(connection, limit=1):
        return runs[0].id
    raise OpverdictError("there is no run yet; make one with `opverdict run`")


def _evidence(connection: "Connection", known: "Expectations", run_id: int) -> "RunResults":
    from opverdict_app.runs.reports import load_report
    from opverdict_app.runs.rules.run import FUZZ_SUITE

    report = load_report(connection, run_id)
    run = report.run
    if not report.is_finished:
        raise OpverdictError(f"run {run.id} is {run.state}; only a finished run shows what fails")
    if run.suite != FUZZ_SUITE and not known.catalog.is_name(run.suite) and not os.path.exists(run.suite):
        raise OpverdictError(f"run {run.id} is of {run.suite}, which is not here; go where it was started")
    return known.evidence(connection, report)


def _narrowed(
    runs: Mapping[int, "RunResults"], selection: "Selection", outcomes: Collection[str]
) -> dict[int, "RunResults"]:
    from opverdict_app.runs.planning import refuse_unknown_names

    refuse_unknown_names(selection, [name for run in runs.values() for name in run.cases])
    narrowed = {}
    for run_id, run in runs.items():
        selected = (run.verdicts[at] for at in selection.positions([case for case, _ in run.verdicts]))
        narrowed[run_id] = replace(run, verdicts=[v for v in selected if v.result.outcome in outcomes])
    if not any(run.verdicts for run in narrowed.values()):
        raise OpverdictError(f"no case of run {' or '.join(map(str, runs))} is selected")
    return narrowed


def _change_lines(
    path: Path, before: Sequence["Expectation"], after: Sequence["Expectation"]
) -> Iterator[str]:
    from opverdict_app.expectations.rules import identity

    old, new = ({identity(entry): entry for entry in entries} for entries in (before, after))
    changes = {
        "added": [entry for key, entry in new.items() if key not in old],
        "changed": [entry for key, entry in new.items() if old.get(key, entry) != entry],
        "dropped": [entry for key, entry in old.items() if key not in new],
    }
    for word, entries in changes.items():
        for entry in entries[:_CHANGES_SHOWN]:
            size = f", by {entry.known_error:.2g}" if entry.known_error else ""
            yield one_line(f"{word} {entry.subject}: {' or '.join(entry.outcome)}{size}", 2)
        if len(entries) > _CHANGES_SHOWN:
            yield f"  and {len(entries) - _CHANGES_SHOWN:,} more {word}"
    counts = ", ".join(f"{len(entries):,} {word}" for word, entries in changes.items())
    yield printable(f"{path}: {counts}; {len(after):,} in all")
