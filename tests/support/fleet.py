"""The whole service as real processes: PostgreSQL, Redis, the web process and Celery workers."""

import itertools
import signal
from contextlib import closing, contextmanager, suppress

import httpx2
import psycopg
import pytest

from opverdict_app.access.rules import Scope
from opverdict_app.access.store import create_token
from opverdict_app.base.database import Database
from support.command import end
from support.faults import wait_until
from support.ports import free_port


class Fleet:
    """`new_cli` makes each host. `config` is every host's `opverdict.toml`. See `running_fleet`."""

    def __init__(self, new_cli, postgres, redis, *, config="", lease_seconds=None):
        self.postgres, self.redis, self.config = postgres, redis, config
        self._new_cli, self._port, self._numbers = new_cli, free_port(), itertools.count(1)
        self.database = postgres.create_database()
        self.database_url = postgres.url(self.database)
        self.url = f"http://127.0.0.1:{self._port}"
        self.api = httpx2.Client(base_url=f"{self.url}/api/v1", timeout=30)
        self.web = None
        self.workers = []  # every Popen so far, each with its `host` and `log`
        self._hosts = []
        self.host = self.new_host()  # the service's own: `fleet.host("token", "list")`
        self.host.env |= {
            "OPVERDICT_DATABASE_URL": self.database_url,
            "OPVERDICT_BROKER_URL": redis.url,
            "OPVERDICT_LEASE_SECONDS": lease_seconds,
        }

    def new_host(self):
        self._hosts.append(host := self._new_cli())
        if self.config:
            host.configure(self.config)
        return host

    def token(self, scope):
        with closing(Database(self.database_url)) as database, database.write() as connection:
            return create_token(connection, f"{scope}-{next(self._numbers)}", Scope(scope))

    def start_web(self, *args, **options):
        """Always at the same address."""
        self.web = self._start(self.host, "serve", "--port", self._port, *args, **options)
        self._wait_for(self.web, self._is_healthy)

    def kill_web(self):
        self.web.kill()
        self.web.wait()

    def start_worker(self, *backends, jobs=1, host=None, env=None, wait=True):
        """On a host of its own, unless one is given."""
        variables = {
            "OPVERDICT_URL": self.url,
            "OPVERDICT_TOKEN": self.token("worker"),
            "OPVERDICT_BROKER_URL": self.redis.url,
        }
        options = [part for backend in backends for part in ("-e", backend)]
        host = host or self.new_host()
        worker = self._start(host, "worker", *options, "-j", jobs, env=variables | (env or {}))
        self.workers.append(worker)
        if wait:
            self.wait_for_workers()
        return worker

    def live_workers(self):
        return [worker for worker in self.workers if worker.poll() is None]

    def wait_for_workers(self):
        for worker in self.live_workers():
            self._wait_for(worker, lambda log=worker.log: "is taking work" in log.read_text())

    def stop_workers(self):
        for worker in self.live_workers():
            worker.send_signal(signal.SIGCONT)
            worker.terminate()
        for worker in self.workers:
            end(worker)

    def trigger(self, *backends, suites=("onnx",), **fields):
        """The check's id."""
        body = {"project": "runtime", "commit": f"{next(self._numbers):040x}", **fields}
        answer = self.api.post("/checks", json={**body, "backends": backends, "suites": suites})
        assert answer.status_code == 202, answer.text
        return answer.json()["id"]

    def get(self, path, **params):
        return self.api.get(path, params=params).raise_for_status().json()

    def concluded(self, check_id, seconds=120):
        """The check's document, once it has a conclusion."""
        wait_until(lambda: self.get(f"/checks/{check_id}")["conclusion"], seconds, pause=0.1)
        return self.get(f"/checks/{check_id}")

    def query(self, statement, *values):
        with psycopg.connect(self.database_url) as connection:
            return connection.execute(statement, values).fetchall()

    def logs(self):
        processes = filter(None, [self.web, *self.workers])
        return "".join(f"--- {each.args[1]} {each.pid}\n{each.log.read_text()}" for each in processes)

    def close(self):
        self.stop_workers()
        self.api.close()
        for host in self._hosts:
            host.close()
        self.postgres.drop_database(self.database)

    def _start(self, host, *args, **options):
        log = host.folder / f"{args[0]}-{next(self._numbers)}.log"
        with open(log, "w") as file:
            process = host.start(*args, stdout=file, stderr=file, **options)
        process.host, process.log = host, log
        return process

    def _is_healthy(self):
        with suppress(httpx2.TransportError):
            return self.api.get(f"{self.url}/healthz").is_success
        return False

    def _wait_for(self, process, condition):
        wait_until(lambda: process.poll() is not None or condition(), 120, pause=0.1)
        if process.poll() is not None:
            pytest.fail(f"{process.args[1]} exited with {process.returncode}\n{process.log.read_text()}")


@contextmanager
def running_fleet(new_cli, postgres, redis, **options):
    """With the web process up, `api` holding a trigger token, and no worker yet."""
    with closing(Fleet(new_cli, postgres, redis, **options)) as fleet:
        fleet.start_web()
        fleet.api.headers["Authorization"] = f"Bearer {fleet.token('trigger')}"
        yield fleet
