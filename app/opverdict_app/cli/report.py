"""`opverdict report`."""

from pathlib import Path
from typing import Annotated

import typer

from opverdict.core.text import plural, printable
from opverdict_app.cli.conventions import open_store


def report(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="A new or empty folder, or an earlier report.")
    ],
    suite: Annotated[
        str, typer.Option("--suite", metavar="SUITE", help="Show each backend's latest whole run of it.")
    ] = "",
    project: Annotated[
        str, typer.Option("--project", metavar="NAME", help="Show only this project's runs.")
    ] = "",
    branch: Annotated[
        str, typer.Option("--branch", metavar="NAME", help="Show this branch, and not the main one.")
    ] = "",
    runs: Annotated[
        list[int] | None, typer.Option("--run", metavar="ID", help="Show this run instead. Repeatable.")
    ] = None,
    cases: Annotated[
        int,
        typer.Option("--cases", metavar="N", min=0, help="The most failures that get a page of their own."),
    ] = 100,
) -> None:
    """Write a static copy of the matrix and its drill-downs, for publishing."""
    from opverdict_app.base.config import load_config
    from opverdict_app.base.service import Service
    from opverdict_app.base.settings import Settings
    from opverdict_app.publish.static_copy.site import publish
    from opverdict_app.runs.focus import Focus

    if suite and runs:
        raise typer.BadParameter("give --suite or --run, not both")
    if (project or branch) and runs:
        raise typer.BadParameter("--run names the runs itself, so give it without --project and --branch")
    settings = Settings.from_environment()
    service = Service(settings, load_config(settings), open_store(settings))
    focus = Focus(service.config.projects, printable(project), printable(branch))
    made = publish(service, focus, folder, suite, runs or [], cases)
    typer.echo(f"Wrote {plural(made.pages, 'page')}. Open {folder / 'index.html'}")
    if made.failures > made.cases:
        typer.echo(
            f"{made.cases:,} of {plural(made.failures, 'failure')} have a page; --cases sets how many."
        )
