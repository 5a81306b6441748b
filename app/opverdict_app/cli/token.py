"""`opverdict token`."""

import os
from typing import Annotated

import typer

from opverdict.core.errors import OpverdictError
from opverdict.core.text import printable
from opverdict_app.access.rules import Scope
from opverdict_app.cli.conventions import STDOUT, JsonFile, open_store, write_json
from opverdict_app.cli.terminal import announce, show, table

_MAX_NAME = 100  # characters

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Manage the service's tokens.")


@app.command()
def create(
    name: Annotated[str, typer.Argument(metavar="NAME", help="Who or what will hold it.")],
    scope: Annotated[Scope, typer.Option(case_sensitive=False, help="What it may do.")],
    projects: Annotated[
        list[str] | None,
        typer.Option("--project", metavar="NAME", help="Limit it to this project. Repeatable. Default: all."),
    ] = None,
) -> None:
    """Make a token and print it. Only its hash is stored, so it cannot be shown again."""
    from opverdict.fleet.requests import Commit, checked
    from opverdict_app.access.store import create_token, has_had_tokens
    from opverdict_app.base.settings import Settings

    name = printable(name).strip()
    if not 0 < len(name) <= _MAX_NAME:
        raise OpverdictError(f"a token's name must have 1 to {_MAX_NAME} characters")
    for project in projects or ():
        if "," in project:
            raise OpverdictError("--project takes one name, without commas; repeat it for each project")
        checked(Commit, {"project": project, "commit": "any"}, "--")
    with open_store(Settings.from_environment()).write() as connection:
        is_first = not has_had_tokens(connection)
        secret = create_token(connection, name, scope, projects or ())
    print(secret)
    if is_first:
        announce(
            "From now on reading needs a token too, unless the service is public. "
            "To sign a browser in, run: opverdict token link"
        )


@app.command()
def link(
    revoke: Annotated[
        bool,
        typer.Option("--revoke", help="Instead, end all links, and sign out the browsers that used one."),
    ] = False,
) -> None:
    """Print a link that signs one browser in, for reading. It does not count as a token."""
    from opverdict_app.access.links import invitation
    from opverdict_app.access.store import end_links
    from opverdict_app.base.config import load_config
    from opverdict_app.base.settings import Settings
    from opverdict_app.cli.serve import DEFAULT_PORT

    settings = Settings.from_environment()
    if revoke:
        with open_store(settings).write() as connection:
            end_links(connection)
        announce("Revoked all sign-in links, and signed out the browsers that used one.")
        return
    address = load_config(settings).service.url or os.environ.get("OPVERDICT_URL", "").strip()
    show([invitation(open_store(settings), address or f"http://127.0.0.1:{DEFAULT_PORT}")])
    if not address:
        announce("If the service has another address, paste the link into its sign-in form.")


@app.command("list")
def list_all(json_file: JsonFile = None) -> None:
    """List the tokens, without their secrets."""
    from opverdict_app.access.store import list_tokens
    from opverdict_app.base.settings import Settings

    with open_store(Settings.from_environment()).read() as connection:
        found = list_tokens(connection)
    documents, rows = [], []
    for token in found:
        times = {"created_at": token.created_at, "revoked_at": token.revoked_at}
        documents.append(vars(token) | {key: time and time.isoformat() for key, time in times.items()})
        shown = [f"{time.astimezone():%Y-%m-%d %H:%M}" if time else "" for time in times.values()]
        rows.append((token.id, token.name, token.scope, *shown, ", ".join(token.projects or ["(all)"])))
    write_json(json_file, {"tokens": documents})
    if json_file != STDOUT:
        header = ("id", "name", "scope", "created", "revoked", "projects")
        show(
            table(header, rows) if rows else ["No tokens yet. Try: opverdict token create ci --scope trigger"]
        )


@app.command()
def revoke(
    token: Annotated[str, typer.Argument(metavar="NAME|ID", help="As `token list` shows it.")],
) -> None:
    """Revoke a token at once, and sign out the browsers that used it."""
    from opverdict_app.access.store import list_tokens, revoke_token
    from opverdict_app.base.settings import Settings

    wanted = printable(token).strip()
    with open_store(Settings.from_environment()).write() as connection:
        known = list_tokens(connection)
        named = [t for t in known if str(t.id) == wanted] or [t for t in known if t.name == wanted]
        valid = [t for t in named if t.revoked_at is None]
        if not named:
            raise OpverdictError("no token has that name or id; `opverdict token list` shows them")
        if len(valid) > 1:
            ids = ", ".join(str(t.id) for t in valid)
            raise OpverdictError(f"several tokens are named {wanted}; give one of their ids: {ids}")
        if valid:
            revoke_token(connection, valid[0].id)
    announce(f"Revoked token {valid[0].id}, {valid[0].name}." if valid else "It was revoked already.")
