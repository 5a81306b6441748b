"""`opverdict worker`."""

import os
import threading
from pathlib import Path
from typing import Annotated

import typer

from opverdict.core.errors import OpverdictError

_VARIABLES = {
    "OPVERDICT_URL": "the service's address",
    "OPVERDICT_TOKEN": "a token from `opverdict token create NAME --scope worker`",
    "OPVERDICT_BROKER_URL": "the service's Redis, such as redis://host:6379/0",
}


def worker(
    backends: Annotated[
        list[str], typer.Option("-e", "--backend", metavar="BACKEND", help="A backend to serve. Repeatable.")
    ],
    more: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="[BACKEND]...")] = None,
    jobs: Annotated[
        int | None,
        typer.Option("-j", "--jobs", metavar="N", min=1, max=1024, help="Cores to use. Default: all."),
    ] = None,
    heartbeat_file: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Touch it whenever the service hears from this worker."),
    ] = None,
) -> None:
    """Run the service's checks on this host, until SIGTERM or Ctrl-C."""
    if missing := [f"set {name} to {what}" for name, what in _VARIABLES.items() if not os.environ.get(name)]:
        raise OpverdictError("\n".join(missing))
    from opverdict.backends.catalog import find_backend
    from opverdict.backends.environments import Environments
    from opverdict.backends.host import available_cores
    from opverdict.fleet.caches import tidying
    from opverdict.fleet.client import RestCoordinator
    from opverdict.fleet.serving import serve_queues
    from opverdict.fleet.worker import Worker
    from opverdict.runner.policy import Policy
    from opverdict_app.base.config import load_config
    from opverdict_app.base.settings import Settings
    from opverdict_app.cli.logs import start_logging

    url, token, broker_url = (os.environ[name].strip() for name in _VARIABLES)
    settings = Settings.from_environment()
    config = load_config(settings)
    stopping = threading.Event()
    coordinator = RestCoordinator(url, token, settings.home, stopping.is_set)
    this = Worker(coordinator, Environments(settings.home), jobs or available_cores(), stopping=stopping)
    for name in (*backends, *(more or ())):
        backend = find_backend(name, config.backends)
        Policy(backend)  # a list that cannot be read is an error now, not a broken run later
        this.add(backend)
    start_logging()
    with tidying(settings.home, config.service.max_cache_mb, config.service.keep_days):
        serve_queues(this, broker_url, heartbeat_file)
