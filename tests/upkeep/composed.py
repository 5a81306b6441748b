"""Reads docker-compose.yml as Compose does, and runs what it says as local processes."""

import json
import re
import secrets
import subprocess
from pathlib import Path

from support.command import OPVERDICT, clean_environment, end
from support.faults import wait_until
from support.postgres import free_port
from support.programs import require

ROOT = Path(__file__).parents[2]


def compose_config(folder, *options, **variables):
    """With `.env.example` as the `.env`, and `variables` filled in."""
    program = require("docker-compose", also_in=[ROOT / ".tools/compose/bin"])
    files = ["--file", ROOT / "docker-compose.yml", "--env-file", ROOT / ".env.example"]
    command = [program, *files, *options, "config", "--format", "json"]
    return subprocess.run(command, env={"HOME": str(folder), **variables}, capture_output=True, text=True)


class Composed:
    """Only hosts, ports and paths are changed. `postgres` stands in for its image's server."""

    def __init__(self, folder, postgres):
        self.folder = folder
        self.passwords = {name: secrets.token_hex(24) for name in ("POSTGRES_PASSWORD", "REDIS_PASSWORD")}
        self._ports = {"5432": postgres.port, "6379": free_port(), "8000": free_port()}
        self.url = f"http://127.0.0.1:{self._ports['8000']}"
        self._processes = {}
        self.read()

    def read(self, **variables):
        process = compose_config(self.folder, **self.passwords, **variables)
        assert process.returncode == 0, process.stderr
        self.model = json.loads(process.stdout)
        (self.folder / "opverdict.toml").write_text(
            self._local(self.model["configs"]["opverdict"]["content"])
        )

    def home(self, service):
        home = self.folder / service
        if not home.exists():
            home.mkdir()
        return home

    def _local(self, text, service="web"):
        text = re.sub(r"(?<=[@/])(web|redis|postgres)(?=:\d)", "127.0.0.1", text)
        text = re.sub(r"\b(5432|6379|8000)\b", lambda port: str(self._ports[port[0]]), text)
        paths = {"/data": self.home(service), "/etc/opverdict.toml": self.folder / "opverdict.toml"}
        paths["/tmp/heartbeat"] = self.folder / f"{service}.heartbeat"
        return re.sub("|".join(paths), lambda path: str(paths[path[0]]), text)

    def _launching(self, service, command, extra=None):
        own = self.model["services"][service].get("environment", {})
        env = clean_environment() | {name: self._local(value, service) for name, value in own.items()}
        env |= {"PGHOST": "127.0.0.1", "PGPORT": str(self._ports["5432"]), **(extra or {})}
        env["PATH"] = f"{OPVERDICT.parent}:{env['PATH']}"
        return {
            "args": [self._local(part, service) for part in command],
            "env": env,
            "cwd": self.home(service),
        }

    def exec(self, service, *command, env=None, **options):
        launching = self._launching(service, command, env)
        return subprocess.run(**launching, **{"capture_output": True, "timeout": 120, **options})

    def is_healthy(self, service):
        kind, *command = self.model["services"][service]["healthcheck"]["test"]
        assert kind == "CMD"
        return self.exec(service, *command).returncode == 0

    def up(self, service):
        described = self.model["services"][service]
        with open(self.folder / f"{service}.log", "a") as log:
            launching = self._launching(service, described["command"])
            process = subprocess.Popen(**launching, stdout=log, stderr=log, start_new_session=True)
        self._processes[service] = process
        if "healthcheck" in described:
            wait_until(lambda: process.poll() is not None or self.is_healthy(service), 120, pause=0.3)
            assert process.poll() is None, self.log(service)

    def stop(self, service):
        end(process := self._processes.pop(service))
        return process.returncode

    def log(self, service):
        return (self.folder / f"{service}.log").read_text()

    def close(self):
        for service in reversed([*self._processes]):
            self.stop(service)
            print(self.log(service))  # shown when the test fails
