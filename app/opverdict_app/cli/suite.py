"""`opverdict suite`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from opverdict_app.cli.conventions import EXIT_NOT_DONE
from opverdict_app.cli.corroborate import corroborate
from opverdict_app.cli.coverage import coverage

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Work with a suite's cases.")
app.command()(corroborate)
app.command()(coverage)


@app.command()
def export(
    suite: Annotated[str, typer.Argument(metavar="SUITE", help="A suite's name, or a path.")],
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
) -> None:
    """Write a suite as a data root, which onnx_test_runner and opverdict can run."""
    from opverdict.core.text import plural, printable
    from opverdict.suites.catalog import Catalog
    from opverdict.suites.export import export_pack, require_vacant
    from opverdict_app.base.config import load_config
    from opverdict_app.base.settings import Settings
    from opverdict_app.cli.terminal import announce, pack_bar

    require_vacant(folder)
    settings = Settings.from_environment()
    with pack_bar() as bar:
        pack = Catalog(settings.home, load_config(settings).suites).provide(suite, announce, on_progress=bar)
    if pack.infos:
        export_pack(pack, folder)
        print(printable(f"Wrote {plural(len(pack.infos), 'case')} to {folder}"))
    for problem in pack.problems or ([] if pack.infos else [f"{suite}: holds no cases"]):
        announce(f"error: {problem}")
    raise typer.Exit(EXIT_NOT_DONE if pack.problems or not pack.infos else 0)


@app.command()
def push(
    suite: Annotated[str, typer.Argument(metavar="SUITE", help="A suite's name, or a path.")],
    name: Annotated[
        str | None, typer.Option("--as", metavar="NAME", help="Default: its name, or its file's.")
    ] = None,
    project: Annotated[
        str | None,
        typer.Option("--project", metavar="NAME", help="Only its checks can use it. Default: the token's."),
    ] = None,
) -> None:
    """Build a suite here, and upload it to the service at OPVERDICT_URL for checks to name."""
    from opverdict.core.errors import OpverdictError
    from opverdict.core.text import plural
    from opverdict.fleet.requests import checked
    from opverdict.fleet.uploads import PushedSuite
    from opverdict.suites.catalog import Catalog
    from opverdict_app.base.config import load_config
    from opverdict_app.base.settings import Settings
    from opverdict_app.cli.remote import Remote
    from opverdict_app.cli.terminal import announce, pack_bar

    remote, settings = Remote.from_environment(), Settings.from_environment()
    catalog = Catalog(settings.home, load_config(settings).suites)
    with pack_bar() as bar:
        pack = catalog.provide(suite, announce, on_progress=bar)
    if pack.problems or not pack.infos:  # the cases that it lacks would vanish from everyone's checks
        raise OpverdictError(
            "\n".join([*(pack.problems or [f"{suite}: holds no cases"]), "nothing was pushed"])
        )
    if name is None:
        path = Path(os.path.abspath(suite))
        name = suite if catalog.is_name(suite) else path.name if path.is_dir() else path.stem
    pushed = checked(PushedSuite, {"name": name, "pack": pack.digest}, f"cannot push as {name!r}; use --as. ")
    pushed = checked(PushedSuite, {**dict(pushed), "project": project}, "--")
    remote.send_pack(pack, suite, project)
    remote.call("POST", "/uploads/suites", json=pushed.model_dump(exclude_none=True))
    print(f"Pushed {plural(len(pack.infos), 'case')} as {name}")
