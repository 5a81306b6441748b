"""A checkout that is deployed as docs/deployment.md says, under a project name and ports of its own."""

import json
import re
import secrets
import shlex
import textwrap

from image.engine import ROOT
from support.faults import wait_until
from support.ports import free_port

_CASES = """
import numpy as np
from opverdict.cases import node_case
x = np.array([-1, 2], np.float32)
node_case("test_right", "Abs", [x], [abs(x)])
node_case("test_wrong", "Neg", [x], [x])
word, lower = np.array(["\\u00c9T\\u00c9"], object), np.array(["\\u00e9t\\u00e9"], object)
node_case("test_locale", "StringNormalizer", [word], [lower], attributes={"case_change_action": "LOWER"})
"""


def documented(heading, language="sh"):
    """The blocks of code between that heading and the next."""
    text = (ROOT / "docs/deployment.md").read_text(encoding="utf-8")
    section = text.split(f"# {heading}\n")[1].split("\n##")[0]
    return [textwrap.dedent(block) for block in re.findall(f"```{language}\n(.+?) *```", section, re.DOTALL)]


class Deployment:
    def __init__(self, engine, folder):
        self.engine, self.folder = engine, folder
        self.name = f"opverdict-test-{secrets.token_hex(4)}"
        self.url, self.redis = f"http://127.0.0.1:{free_port()}", f"127.0.0.1:{free_port()}"
        self.secrets = {name: secrets.token_hex(24) for name in ("POSTGRES_PASSWORD", "REDIS_PASSWORD")}
        self.token = ""

    def attempt(self, script):
        return self.engine.attempt(script, self.folder, COMPOSE_PROJECT_NAME=self.name)

    def sh(self, script):
        return self.engine.sh(script, self.folder, COMPOSE_PROJECT_NAME=self.name).strip()

    def first_start(self, **settings):
        steps = documented("Starting with Docker Compose")[0].splitlines()
        copy, start_web, make_token, start_all, make_ci_token = steps
        self.sh(copy)
        self._set(**self.secrets, **settings, OPVERDICT_LISTEN=self.url.removeprefix("http://"))
        override = documented("A worker on another host", "yaml")[0].replace("10.0.0.5:6379", self.redis)
        for service in (
            "redis",
            "postgres",
            "web",
            "worker",
        ):  # their own intervals would be most of the wait
            override += "" if service == "redis" else f"  {service}:\n"
            override += "    healthcheck: {interval: 2s, retries: 30}\n"
        (self.folder / "docker-compose.override.yml").write_text(override)
        self.sh(start_web)
        self.secrets["OPVERDICT_WORKER_TOKEN"] = self.sh(make_token)
        self._set(OPVERDICT_WORKER_TOKEN=self.secrets["OPVERDICT_WORKER_TOKEN"])
        self.sh(start_all)
        self.token = self.secrets["ci"] = self.sh(make_ci_token)

    def _set(self, **settings):
        with open(self.folder / ".env", "a") as file:
            file.writelines(f"{name}={value}\n" for name, value in settings.items())

    def start_remote_worker(self):
        """Its "other host" is the engine's own network, where it sees only the published ports."""
        (self.folder / "worker.env").write_text(
            f"OPVERDICT_URL={self.url}\n"
            f"OPVERDICT_TOKEN={self.secrets['OPVERDICT_WORKER_TOKEN']}\n"
            f"OPVERDICT_BROKER_URL=redis://:{self.secrets['REDIS_PASSWORD']}@{self.redis}/0\n"
            "PYTHONTZPATH=\n"  # as on a system without time zones
        )
        script = documented("A worker on another host")[0].replace("opverdict-remote", self.name)
        self.sh(script.replace("docker run", "docker run --network host"))

    def push_suite(self):
        """From the web container, so that the pack is of that release's making."""
        self.sh(
            f"docker compose exec -T -w /tmp -e OPVERDICT_TOKEN={self.token}"
            " -e OPVERDICT_URL=http://127.0.0.1:8000"
            f" web sh -c 'cat > tiny.py && opverdict suite push tiny.py' <<< {shlex.quote(_CASES)}"
        )

    def api(self, path, body=None):
        words = ["curl", "--silent", "--show-error", "--fail-with-body", "--noproxy", "*", "--oauth2-bearer"]
        words += [self.token, f"{self.url}/api/v1/{path}", *(["--json", json.dumps(body)] if body else [])]
        return json.loads(self.sh(shlex.join(words)))

    def trigger(self, commit, backends=("cpu",)):
        body = {
            "project": "ort",
            "branch": "main",
            "commit": commit,
            "backends": backends,
            "suites": ["tiny"],
        }
        return self.api("checks", body)["id"]

    def concluded(self, number):
        wait_until(lambda: self.api(f"checks/{number}")["conclusion"], 300, pause=0.5)
        return self.api(f"checks/{number}")

    def state(self, service):
        return json.loads(self.sh(f"docker inspect $(docker compose ps --all --quiet {service})"))[0]["State"]

    def close(self):
        print(self.attempt(f"docker compose logs; docker logs {self.name} 2>&1").stdout)  # if the test fails
        for command in ("rm --force", "volume rm", "rmi --no-prune"):
            self.attempt(f"docker {command} {self.name}")
        self.attempt("docker compose down --volumes --timeout 0")
        self.attempt(f"docker rmi --no-prune {self.name}-web {self.name}-worker")
