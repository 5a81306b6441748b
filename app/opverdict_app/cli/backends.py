"""`opverdict backends`, which lists them, and `opverdict backends check`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from opverdict.core.text import plural, printable
from opverdict_app.cli import listings
from opverdict_app.cli.conventions import EXIT_FAILURES, STDOUT, JsonFile, write_json
from opverdict_app.cli.terminal import announce, coloured, show

if TYPE_CHECKING:
    from opverdict_app.runs.backend_check import Finding

_LINES_SHOWN = 8  # of a message
_COLOURED_AS = {"ok": "pass", "note": "changed", "problem": "error", "unchecked": ""}

app = typer.Typer(rich_markup_mode=None, subcommand_metavar="[check NAME]")


@app.callback(invoke_without_command=True)
def backends(context: typer.Context, json_file: JsonFile = None) -> None:
    """List the backends, or check one. Add @VERSION to a name for that release of its runtime."""
    if context.invoked_subcommand is None:
        listings.list_backends(json_file)
    elif json_file:
        raise typer.BadParameter("give --json after the backend's name")


@app.command()
def check(
    name: Annotated[str, typer.Argument(metavar="NAME", help="As for run -e.")],
    cases: Annotated[
        list[str] | None,
        typer.Option(
            "-n", "--name", metavar="CASE", help="Try this official case too, with or without test_."
        ),
    ] = None,
    verbose: Annotated[bool, typer.Option("-v", "--verbose", help="Show whole messages and logs.")] = False,
    json_file: JsonFile = None,
) -> None:
    """Try a backend's definition step by step, and explain each problem.

    Exits with 0 if there is no problem, with 1 if there is one, and with 2 if the job could not be done.
    """
    from opverdict_app.base.settings import Settings
    from opverdict_app.runs.backend_check import check_backend

    findings, to_stderr = [], json_file == STDOUT
    for finding in check_backend(Settings.from_environment(), name, cases or (), announce):
        findings.append(finding)
        show(_lines(finding, verbose), to_stderr=to_stderr)
    problems = sum(finding.status == "problem" for finding in findings)
    show(
        [printable(f"{name} has {plural(problems, 'problem') if problems else 'no problem'}.")],
        to_stderr=to_stderr,
    )
    write_json(json_file, {"backend": name, "ok": not problems, "findings": [x._asdict() for x in findings]})
    raise typer.Exit(EXIT_FAILURES if problems else 0)


def _lines(finding: "Finding", verbose: bool) -> Iterator[str]:
    first, *rest = printable(f"{finding.detail}\n{(verbose and finding.log) or ''}").strip().split("\n")
    if not verbose and len(rest) > _LINES_SHOWN:
        rest[_LINES_SHOWN // 2 : -_LINES_SHOWN // 2] = ["… -v shows the rest"]
    yield f"{coloured(_COLOURED_AS[finding.status], finding.status.ljust(9))}  {finding.step:13}  {first}"
    yield from (f"{'':26}{line}" for line in rest)
    if finding.remedy:
        yield f"{'':26}Remedy: {finding.remedy}"
