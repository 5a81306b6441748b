"""`opverdict replay`."""

from typing import Annotated

import typer

from opverdict.core.errors import OpverdictError
from opverdict_app.cli import run_options as flag
from opverdict_app.cli import trigger_options as check_flag
from opverdict_app.cli.bench import BasePackages, BaseWheels, EveryCase
from opverdict_app.cli.conventions import EXIT_FAILURES, EXIT_NOT_DONE, STDOUT, JsonFile, write_json
from opverdict_app.cli.terminal import announce
from opverdict_app.cli.trigger import CheckId

Fields = Annotated[
    list[str] | None,
    flag.option("--findings", metavar="FIELD", help="This list of the check, such as slowdowns or flaky."),
]
Only = Annotated[
    list[str] | None, flag.option("--only", metavar="BACKEND", help="Only this one of the check's.")
]
OwnBackend = Annotated[
    str | None, flag.option("-e", "--backend", metavar="BACKEND", help="Yours, in place of the check's.")
]
NoBuild = Annotated[
    bool, flag.option("--no-build", help="Test the backend's own runtime, not the check's build.")
]
DryRun = Annotated[bool, flag.option("--dry-run", help="Say what would be installed and run, and stop.")]


def replay(
    check_id: CheckId,
    fields: Fields = None,
    names: flag.Names = None,
    patterns: flag.Patterns = None,
    operators: flag.Operators = None,
    dtypes: flag.Dtypes = None,
    only: Only = None,
    backend: OwnBackend = None,
    packages: check_flag.Packages = None,
    wheels: check_flag.Wheels = None,
    no_build: NoBuild = False,
    base_packages: BasePackages = None,
    base_wheels: BaseWheels = None,
    repeats: flag.Repeats = None,
    timeout: flag.Timeout = None,
    compile_timeout: flag.CompileTimeout = None,
    dry_run: DryRun = False,
    verbose: EveryCase = False,
    json_file: JsonFile = None,
) -> None:
    """Fetch a check's cases and build from OPVERDICT_URL, and run here all that failed.

    It installs and runs the check's code. -n, -k, --op and --dtype choose any of the check's cases instead.
    Exits with 1 while a failure reproduces, with 2 if the job could not be done, and otherwise with 0.
    """
    from opverdict_app.cli.replaying import OwnBuild, Replay
    from opverdict_app.runs.rules.selection import Selection

    if no_build and (packages or wheels):
        raise OpverdictError("--no-build cannot go with --wheel or --package")
    head = OwnBuild(packages or [], wheels or []) if packages or wheels or no_build else None
    base = OwnBuild(base_packages or [], base_wheels or []) if base_packages or base_wheels else None
    overrides = flag.deadlines(timeout, compile_timeout) | ({"repeats": repeats} if repeats else {})
    selection = Selection(*(tuple(values or ()) for values in (names, patterns, operators, dtypes)))

    job = Replay(check_id, verbose, to_stderr=json_file == STDOUT)
    parts = job.choose(fields or [], selection, only or [])
    if backend and len(backends := sorted({part.run.backend for part in parts})) > 1:
        raise OpverdictError(f"-e stands in for one backend; add --only {' or --only '.join(backends)}")
    steps = job.prepare(parts, backend, overrides, head, base)
    if not dry_run:
        job.execute(steps)
    for problem in job.problems:
        announce(f"error: {problem}")
    write_json(json_file, job.to_json())
    raise typer.Exit(EXIT_FAILURES if job.reproduced else EXIT_NOT_DONE if job.problems else 0)
