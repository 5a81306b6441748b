"""`opverdict prune` and `opverdict delete`."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Annotated

import typer

from opverdict.core.errors import OpverdictError
from opverdict.core.text import plural
from opverdict_app.cli.conventions import open_store
from opverdict_app.cli.terminal import one_line, some_of

_NAMES_SHOWN = 10


def prune(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would be removed.")] = False,
) -> None:
    """Remove what is older than keep_days, but for baselines, and builds beyond max_cache_mb."""
    from opverdict.fleet.caches import Removal, dispensable
    from opverdict_app.base.config import load_config
    from opverdict_app.base.settings import Settings
    from opverdict_app.upkeep.retention import cutoff_of, removals, sweep_texts

    settings = Settings.from_environment()
    options = load_config(settings).service
    days, database, removed = options.keep_days, None, defaultdict(list)

    def carry_out(found: Iterable[Removal]) -> None:
        for removal in found:
            if not dry_run:
                removal.remove()
            removed[removal.kind].append(removal.name)

    carry_out(dispensable(settings.home, options.max_cache_mb, days))  # first: the database needs room
    if days:
        database = open_store(settings) if settings.has_database else None
        carry_out(removals(settings.home, database, cutoff_of(days)))
    lines = [f"{plural(len(names), kind)}: {some_of(names, _NAMES_SHOWN)}" for kind, names in removed.items()]
    if database and not dry_run and (messages := sweep_texts(database)):
        lines.append(plural(messages, "unused message"))
    for line in lines:
        typer.echo(one_line(f"{'Would remove' if dry_run else 'Removed'} {line}"))
    if not lines:
        typer.echo(
            f"Nothing to remove: keep_days is {days}." if days else "keep_days is 0, so everything is kept."
        )


def delete(
    runs: Annotated[list[int] | None, typer.Argument(metavar="RUN...", help="The runs' ids.")] = None,
    demo: Annotated[
        bool, typer.Option("--demo", help="The checks that quickstart made, in place of runs.")
    ] = False,
) -> None:
    """Delete runs that were made by mistake, or quickstart's demo, for good."""
    from opverdict_app.base.settings import Settings
    from opverdict_app.runs.rules.run import DEMO_PROJECT
    from opverdict_app.upkeep.retention import delete_runs
    from opverdict_app.upkeep.store import delete_project

    if bool(runs) == demo:
        raise OpverdictError("give either the ids of runs or --demo")
    database = open_store(Settings.from_environment())
    if runs:
        delete_runs(database, runs)
        typer.echo(f"Deleted {plural(len(set(runs)), 'run')}.")
        return
    with database.write() as connection:
        count = delete_project(connection, DEMO_PROJECT)
    typer.echo(f"Deleted the demo's {plural(count, 'check')}." if count else "There is no demo to delete.")
