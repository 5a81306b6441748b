"""`opverdict database`."""

from typing import Annotated

import typer

from opverdict.core.text import plural, printable
from opverdict_app.cli.conventions import open_store
from opverdict_app.cli.terminal import announce

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Move the service's data.")


@app.command()
def copy(
    url: Annotated[
        str, typer.Argument(metavar="URL", help="An empty database: postgresql://USER@HOST/NAME.")
    ],
) -> None:
    """Copy the SQLite database to PostgreSQL, whole. Stop the service first."""
    from opverdict_app.base.settings import Settings
    from opverdict_app.upkeep.copying import copy_database

    settings = Settings.from_environment()
    copied = copy_database(settings, url, announce)
    for column, count in copied.respelt.items():
        announce(f"Respelt {plural(count, 'value')} of {column}, which PostgreSQL would refuse.")
    print(f"Copied and compared {plural(sum(copied.rows.values()), 'row')}.")
    print(f"Set OPVERDICT_DATABASE_URL to that URL, and keep the folder {printable(str(settings.home))}.")


@app.command()
def adopt() -> None:
    """Make this data folder the database's own, in place of one that is lost."""
    from opverdict_app.base.settings import Settings
    from opverdict_app.upkeep.data_folder import claim_folder

    settings = Settings.from_environment()
    claim_folder(open_store(settings), settings.home, adopts=True)
    announce(f"The database now belongs to {settings.home}. Push your suites and upload your wheels again.")
