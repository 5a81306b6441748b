"""Runs the web app beside whatever the command does."""

import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import typer
import uvicorn
from sqlalchemy.exc import DBAPIError

from opverdict.core.errors import OpverdictError
from opverdict_app.services.ownership import cancel_abandoned_runs
from opverdict_app.settings import Settings
from opverdict_app.store.database import Database
from opverdict_app.web.app import create_app

_SWEEP_SECONDS = 2
_SHUTDOWN_SECONDS = 3  # for requests that are under way

_log = logging.getLogger(__name__)


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:
        raise OpverdictError(f"cannot listen on {host} port {port}: {error}") from error


@contextmanager
def serving(settings: Settings, database: Database, listener: socket.socket) -> Iterator[str]:
    """Yields the dashboard's address. After the block it goes on serving, until a signal ends it."""
    app = create_app(settings, database)
    server = uvicorn.Server(
        uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=_SHUTDOWN_SECONDS)
    )
    stopping = threading.Event()
    web = threading.Thread(target=server.run, args=([listener],), daemon=True)
    web.start()
    threading.Thread(target=_sweep, args=(settings, database, stopping), daemon=True).start()
    host, port = listener.getsockname()[:2]
    url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    typer.echo(f"Dashboard: {url}")
    try:
        yield url
        while web.is_alive():
            stopping.wait(_SWEEP_SECONDS)
        raise OpverdictError("the web server stopped")
    finally:
        stopping.set()
        server.should_exit = True
        web.join()


def _sweep(settings: Settings, database: Database, stopping: threading.Event) -> None:
    while not stopping.wait(_SWEEP_SECONDS):
        try:
            cancel_abandoned_runs(database, settings.home)
        except DBAPIError as error:
            _log.warning("cannot reach the database: %s", error.orig)
