"""Runs the web app beside whatever the command does."""

import gc
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import typer
import uvicorn

from opverdict.core.errors import OpverdictError
from opverdict_app.access.exposure import Exposure, is_loopback
from opverdict_app.base.config import load_config
from opverdict_app.base.database import Database
from opverdict_app.base.service import Service
from opverdict_app.base.settings import Settings
from opverdict_app.server.app import create_app
from opverdict_app.server.jobs import jobs_of, running_jobs

_SHUTDOWN_SECONDS = 3  # for requests that are under way
_GC_ALLOCATIONS = 50_000  # between collections; at Python's 700, one wide page sets off dozens


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except (OSError, TypeError) as error:
        raise OpverdictError(f"cannot listen on {host} port {port}: {error}") from error
    # asyncio sets it only on sockets of its own making. Without it, a kept connection waits 40 ms per answer.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@contextmanager
def serving(settings: Settings, database: Database, listener: socket.socket) -> Iterator[str]:
    """Yields the dashboard's address. After the block it goes on serving, until a signal ends it."""
    host, port = listener.getsockname()[:2]
    url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    service = Service(settings, load_config(settings), database, address=url)
    jobs = jobs_of(service)  # a destination that cannot be used stops it here
    app = create_app(service, listens_on_loopback=is_loopback(host))
    server = uvicorn.Server(
        uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=_SHUTDOWN_SECONDS)
    )
    gc.freeze()  # or each full collection would walk every imported module, in the middle of a request
    gc.set_threshold(_GC_ALLOCATIONS)
    web = threading.Thread(target=server.run, args=([listener],), daemon=True)
    web.start()
    typer.echo(f"Dashboard: {url}")
    if not Exposure(service.config.service, is_loopback(host)).reads_freely:
        typer.echo("Reading needs a token. To make one: opverdict token create NAME --scope read", err=True)
    try:
        with running_jobs(service, jobs):
            yield url
            while web.is_alive():
                time.sleep(1)
        raise OpverdictError("the web server stopped")
    finally:
        server.should_exit = True
        web.join()
