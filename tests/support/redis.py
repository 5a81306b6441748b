"""A throwaway Redis server, from the installed binary."""

import subprocess
import tempfile
import time
from pathlib import Path

import pytest
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from support.ports import free_port
from support.programs import require

_START_SECONDS = 30


class Redis:
    """Keeps its port from one `start` to the next, but never its data.

    `options` are further ones of the server.
    """

    def __init__(self, *options):
        self._options = options
        self._program = require("redis-server")
        self._folder = tempfile.TemporaryDirectory(prefix="opverdict-redis-")
        self._log = Path(self._folder.name) / "log"
        self._process = None
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.client = redis.Redis("127.0.0.1", self.port, socket_timeout=5, retry=Retry(NoBackoff(), 1))

    def start(self):
        """Does nothing if it is running."""
        if self._process:
            return
        options = ["--bind", "127.0.0.1", "--port", str(self.port), "--save", "", "--logfile", self._log]
        self._process = subprocess.Popen([self._program, *options, *self._options], cwd=self._folder.name)
        deadline = time.monotonic() + _START_SECONDS
        while True:
            try:
                self.client.ping()
                return
            except redis.RedisError:
                if self._process.poll() is not None or time.monotonic() > deadline:
                    pytest.fail(f"Redis did not start\n{self._log.read_text()}")
                time.sleep(0.02)

    def stop(self):
        if self._process:
            self._process.kill()
            self._process.wait()
            self._process = None

    def restart(self):
        self.stop()
        self.start()

    def close(self):
        self.client.close()
        self.stop()
        self._folder.cleanup()
