"""`opverdict run`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from opverdict_app.cli.conventions import (
    EXIT_FAILURES,
    EXIT_NOT_DONE,
    STDOUT,
    JsonFile,
    open_store,
    writable,
    write_json,
    write_output,
)

_MOST_JOBS = 1024
_LONGEST_TIMEOUT = 86_400  # seconds


def _seconds(value: float | None) -> float | None:
    if value is not None and not 0 < value <= _LONGEST_TIMEOUT:
        raise typer.BadParameter(f"must be above 0 and at most {_LONGEST_TIMEOUT}")
    return value


def run(
    suites: Annotated[
        list[str] | None, typer.Argument(metavar="[SUITE]...", help="Default: onnx.", show_default=False)
    ] = None,
    backends: Annotated[
        list[str] | None,
        typer.Option(
            "-e", "--backend", metavar="BACKEND", help="NAME or NAME@VERSION; repeatable. Default: cpu."
        ),
    ] = None,
    names: Annotated[
        list[str] | None, typer.Option("-n", "--name", metavar="CASE", help="Run only this case; repeatable.")
    ] = None,
    jobs: Annotated[
        int | None,
        typer.Option(
            "-j", "--jobs", metavar="N", min=1, max=_MOST_JOBS, help="Cases at once. Default: all cores."
        ),
    ] = None,
    timeout: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", callback=_seconds, help="Deadline per case. Default: 60."),
    ] = None,
    memory_mb: Annotated[
        int | None, typer.Option(metavar="MB", min=1, help="Memory cap per case. Default: 8192.")
    ] = None,
    json_file: JsonFile = None,
    junit_file: Annotated[
        Path | None, typer.Option("--junit", metavar="FILE", callback=writable, help="Write JUnit XML here.")
    ] = None,
) -> None:
    """Run suites on backends, and store the verdicts.

    Exits with 0 if no case is wrong, errs, crashes or times out, with 1 if some do, and with 2 if the job
    could not be done.
    """
    from opverdict.backends.catalog import find_backend
    from opverdict.backends.environments import Environments
    from opverdict.runner.pool import Pool, available_cores
    from opverdict.suites.shelf import Shelf
    from opverdict_app.cli.terminal import announce
    from opverdict_app.config import load_config
    from opverdict_app.rules.selection import Selection
    from opverdict_app.services.planning import plan_workloads
    from opverdict_app.settings import Settings

    settings = Settings.from_environment()
    config = load_config(settings)
    options = {name: value for name, value in {"timeout": timeout, "memory_mb": memory_mb}.items() if value}
    chosen = {
        found.name: found for found in (find_backend(name, config.backends) for name in backends or ["cpu"])
    }
    workloads = plan_workloads(
        Shelf(settings.home), suites or ["onnx"], Selection(tuple(names or ())), announce
    )
    size = min(jobs or available_cores(), max(len(work.positions) for work in workloads))
    pools = [
        Pool(backend.overridden(options), Environments(settings.home), size) for backend in chosen.values()
    ]

    with ExitStack() as cleanup:
        cleanup.callback(pools[0].close)
        pools[0].warm_up()  # the runtime is imported there while SQLAlchemy is imported here

        from opverdict_app.cli.progress import TerminalWatcher
        from opverdict_app.services.local import LocalRunner

        database = open_store(settings)
        watcher = cleanup.enter_context(
            TerminalWatcher(database, to_stderr=STDOUT in (json_file, junit_file))
        )
        LocalRunner(database, settings.home, watcher).run(pools, workloads, options)

    reports = watcher.reports
    if len(reports) == len(pools) == 2 and all(report.is_finished for report in reports):
        announce(f"To compare them: opverdict diff {reports[0].run.id} {reports[1].run.id}")
    if json_file:
        write_json(json_file, {"runs": [report.to_json() for report in reports]})
    if junit_file:
        from opverdict_app.cli.junit import junit_xml

        write_output(junit_file, junit_xml(reports))
    if not all(report.is_finished for report in reports):
        raise typer.Exit(EXIT_NOT_DONE)
    raise typer.Exit(EXIT_FAILURES if any(report.tally.failures for report in reports) else 0)
