"""`opverdict database`."""

import typer

from opverdict_app.cli.conventions import open_store
from opverdict_app.cli.terminal import announce

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Move the service's data.")


@app.command()
def adopt() -> None:
    """Make this data folder the database's own, in place of one that is lost."""
    from opverdict_app.base.settings import Settings
    from opverdict_app.upkeep.data_folder import claim_folder

    settings = Settings.from_environment()
    claim_folder(open_store(settings), settings.home, adopts=True)
    announce(f"The database now belongs to {settings.home}. Push your suites and upload your wheels again.")
