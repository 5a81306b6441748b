"""`opverdict verify`."""

from contextlib import ExitStack, closing
from itertools import chain
from typing import Annotated

import typer

from opverdict.core.errors import OpverdictError
from opverdict.core.text import plural, printable
from opverdict_app.cli.conventions import EXIT_FAILURES

_OURS = ("*.sqlite3", "packs", "wheels", "environments", "identity")


def verify(
    repair: Annotated[
        bool, typer.Option("--repair", help="Rebuild what is damaged, or remove it so that it is replaced.")
    ] = False,
) -> None:
    """Look for damage in the database, packs, wheels and environments.

    Exits with 1 while something is damaged.
    """
    from opverdict.suites.catalog import Catalog
    from opverdict_app.base.config import load_config
    from opverdict_app.base.faults import DAMAGED, storage_fault
    from opverdict_app.base.schema import open_database
    from opverdict_app.base.settings import Settings, named_home
    from opverdict_app.upkeep.verifying import RESTORE, Fault, Verifier

    home = named_home()
    if not any(any(home.glob(pattern)) for pattern in _OURS):
        raise OpverdictError(f"{home} holds nothing of opverdict's; set OPVERDICT_HOME to the data folder")
    settings = Settings.from_environment()
    verifier = Verifier(Catalog(settings.home, load_config(settings).suites), None)
    unopened, left, mendable = [], 0, 0
    with ExitStack() as stack:
        try:
            if settings.has_database:
                verifier.database = stack.enter_context(closing(open_database(settings.database_url)))
        except OpverdictError as error:
            if storage_fault(error.__cause__ or error) != DAMAGED:
                raise
            unopened.append(Fault(str(error), RESTORE))
        for fault in chain(unopened, verifier.faults()):
            if repair and fault.repair:
                typer.echo(_whole(f"Repaired: {fault.what}: {fault.repair()}"))
            else:
                typer.echo(_whole(f"Damaged: {fault.what}" + (f"; {fault.advice}" if fault.advice else "")))
                left, mendable = left + 1, mendable + bool(fault.repair)
    parts = ["the database"] * settings.has_database + [
        plural(n, kind) for kind, n in verifier.counts.items()
    ]
    outcome = f"{plural(left, 'fault')} left" if left else "nothing is damaged"
    advice = f"; --repair mends {mendable:,}" if mendable else ""
    typer.echo(f"Verified {', '.join(parts[:-1])} and {parts[-1]}: {outcome}{advice}.")
    raise typer.Exit(EXIT_FAILURES if left else 0)


def _whole(text: str) -> str:
    """One line, uncut: the file's name is in its middle."""
    return " ".join(printable(text).split())
