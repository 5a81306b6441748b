"""`opverdict runs`, `suites` and `backends`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from opverdict.core.text import printable, shorten
from opverdict_app.cli.conventions import STDOUT, JsonFile, open_store, write_json
from opverdict_app.cli.terminal import show, table


def runs(
    backend: Annotated[str | None, typer.Option("-e", "--backend", help="Only this backend's.")] = None,
    suite: Annotated[str | None, typer.Option(help="Only this suite's.")] = None,
    project: Annotated[str | None, typer.Option(help="Only this project's.")] = None,
    branch: Annotated[str | None, typer.Option(help="Only this branch's.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=10_000, metavar="N", help="How many.")] = 20,
    json_file: JsonFile = None,
) -> None:
    """List stored runs, the newest first."""
    from opverdict_app.base.settings import Settings
    from opverdict_app.runs.results import totals_of
    from opverdict_app.runs.store import list_runs

    given = {"backend": backend, "suite": suite, "project": project, "branch": branch}
    wanted = {name: printable(value) for name, value in given.items() if value}
    with open_store(Settings.from_environment()).read() as connection:
        found = list_runs(connection, limit=limit, offset=0, **wanted)
        totals = totals_of(connection, found)
    write_json(json_file, {"runs": [{**run.to_json(), "counts": totals[run.id].everything} for run in found]})
    rows = [
        (
            run.id,
            f"{run.created_at.astimezone():%Y-%m-%d %H:%M}",
            run.suite,
            run.label,
            run.state,
            f"{totals[run.id].scored['pass']:,} of {totals[run.id].scored.total():,}" if run.done else "–",
            totals[run.id].scored["inexact"] if run.done else "–",
            totals[run.id].failures if run.done else "–",
            shorten(run.reason or "", 70)
            or ("narrowed" if run.selection else "own options" if run.options else run.source),
        )
        for run in found
    ]
    header = ("id", "created", "suite", "backend", "state", "pass", "inexact", "failing", "")
    if json_file != STDOUT:
        show(table(header, rows) if rows else ["No runs yet. Try: opverdict run onnx -e cpu"])


def suites(json_file: JsonFile = None) -> None:
    """List the suites. A path is a suite too, and onnx@VERSION is that release's."""
    from opverdict.core.errors import OpverdictError
    from opverdict.suites.catalog import BUILT_IN, Catalog
    from opverdict_app.base.config import load_config
    from opverdict_app.base.settings import Settings

    settings = Settings.from_environment()
    catalog = Catalog(settings.home, load_config(settings).suites)
    configured = {
        name: suite.path or f"The official cases of the onnx in {suite.python}"
        for name, suite in catalog.definitions.items()
    }
    rows = []
    for name, description in {**BUILT_IN, **configured}.items():
        try:
            pack = catalog.find(name)
        except OpverdictError as error:
            pack, description = None, str(error)
        built = {"cases": pack and len(pack.infos), "digest": pack and pack.digest}
        rows.append(
            {"name": name, **built, "built_with": pack and pack.built_with, "description": description}
        )
    _list("suites", rows, ("name", "cases", "description"), json_file, missing="not built yet")


def list_backends(json_file: Path | None) -> None:
    from opverdict.backends.catalog import BUILT_IN
    from opverdict_app.base.config import load_config
    from opverdict_app.base.settings import Settings

    known = {**BUILT_IN, **load_config(Settings.from_environment()).backends}
    rows = [
        {
            "name": backend.name,
            "adapter": backend.adapter,
            "environment": backend.python or " ".join((*backend.npm_packages, *backend.packages)) or None,
            "description": backend.description,
        }
        for backend in known.values()
    ]
    _list("backends", rows, ("name", "description", "environment"), json_file, missing="opverdict's own")


def _list(
    subject: str, rows: list[dict[str, Any]], columns: Sequence[str], json_file: Path | None, missing: str
) -> None:
    write_json(json_file, {subject: rows})
    if json_file != STDOUT:
        show(table(columns, ([missing if row[key] is None else row[key] for key in columns] for row in rows)))
