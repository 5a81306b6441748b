"""One-time links that sign a browser in for reading."""

from opverdict_app.access.store import LINK_MINUTES, create_link
from opverdict_app.base.database import Database


def invitation(database: Database, address: str) -> str:
    """Browsers send no fragment, so the secret is in no log or Referer, and no preview uses it up."""
    with database.write() as connection:
        link = f"{address.rstrip('/')}/sign-in#{create_link(connection)}"
    return f"Sign in to read (works once, for {LINK_MINUTES} minutes): {link}"
