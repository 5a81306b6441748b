"""A throwaway PostgreSQL server, from the installed binaries."""

import functools
import itertools
import os
import pwd
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import psycopg
import pytest

from opverdict_app.base.schema import open_database
from support.ports import free_port
from support.programs import require

_START_SECONDS = 60


def _binaries():
    # Debian keeps the server's programs off PATH.
    folders = sorted(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda bin: -float(bin.parent.name))
    return require("initdb", also_in=folders).resolve().parent


def _unprivileged():
    """Popen's options for a user that PostgreSQL accepts: it refuses root."""
    if os.geteuid() != 0:
        return {}
    try:
        account = pwd.getpwnam("postgres")
    except KeyError:
        account = pwd.getpwnam("nobody")
    return {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}


class Postgres:
    """Keeps its data and its port from one `start` to the next, until `close`."""

    def __init__(self, *, is_durable=False, folder=None):
        self._options = ["-k", ""] if is_durable else ["-k", "", "-F"]  # -F turns fsync off
        self._bin, self._user = _binaries(), _unprivileged()
        # Not under pytest's own folder, which only the user who runs the tests may enter.
        self._folder = folder or Path(tempfile.mkdtemp(prefix="opverdict-postgres-"))
        self._process = None
        self._numbers = itertools.count(1)
        self.port = free_port()
        if self._user:
            os.chown(self._folder, self._user["user"], self._user["group"])
        options = ["--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync"]
        if not (self._folder / "data").exists() and self._launch("initdb", *options).wait():
            pytest.fail(f"initdb failed\n{self.log()}")

    def _launch(self, program, *args):
        with open(self._folder / "log", "a") as log:
            command = [self._bin / program, "-D", "data", *args]
            return subprocess.Popen(command, cwd=self._folder, stdout=log, stderr=log, **self._user)

    def log(self):
        return (self._folder / "log").read_text()

    def url(self, database="postgres"):
        return f"postgresql://postgres@127.0.0.1:{self.port}/{database}"

    def start(self):
        self._process = self._launch("postgres", "-h", "127.0.0.1", "-p", str(self.port), *self._options)
        deadline = time.monotonic() + _START_SECONDS
        while True:
            try:
                psycopg.connect(self.url(), connect_timeout=2).close()
                return
            except psycopg.OperationalError:
                if self._process.poll() is not None or time.monotonic() > deadline:
                    pytest.fail(f"PostgreSQL did not start\n{self.log()}")
                time.sleep(0.05)

    def stop(self, *, crash=False):
        """Drops every connection. After `crash`, the next start has to recover from the write-ahead log."""
        if self._process:
            self._process.send_signal(signal.SIGQUIT if crash else signal.SIGINT)
            self._process.wait(_START_SECONDS)
            self._process = None

    def restart(self, *, crash=False):
        self.stop(crash=crash)
        self.start()

    def create_database(self, template="template1"):
        name = f"test_{next(self._numbers)}"
        self._execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return name

    @functools.cached_property
    def migrated(self):
        """A template with today's tables."""
        name = self.create_database()
        open_database(self.url(name)).close()
        return name

    def drop_database(self, name):
        self._execute(f"DROP DATABASE {name} WITH (FORCE)")

    def _execute(self, statement):
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(statement)

    def close(self):
        self.stop(crash=True)
        shutil.rmtree(self._folder)
