"""A Docker engine for the tests: the machine's, or else one of their own."""

import json
import os
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil

from image.stand_ins import OFFICIAL, build_on_stand_ins
from support.command import clean_environment
from support.faults import wait_until
from support.programs import missing, require

ROOT = Path(__file__).parents[2]
_UNPACKED = [ROOT / ".tools/docker/usr/bin", ROOT / ".tools/docker/usr/sbin"]  # by .ci/run
_OFF_THE_NETWORK = ["--bridge=none", "--iptables=false", "--ip-forward=false", "--ip-masq=false"]


@dataclass
class Engine:
    env: dict
    entering: tuple = ()  # the start of a command that is to see the published ports

    def attempt(self, script, cwd=None, **variables):
        command = [*self.entering, "bash", "-e", "-o", "pipefail", "-c", script]
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": 1200}
        return subprocess.run(command, cwd=cwd, env=self.env | variables, **options)

    def sh(self, script, cwd=None, **variables):
        process = self.attempt(script, cwd, **variables)
        assert process.returncode == 0, f"{script}\n{process.stdout}\n{process.stderr}"
        return process.stdout


@contextmanager
def any_engine(folder, trees):
    """`trees` are all the checkouts whose images will be built."""
    # Compose lets the shell's variables choose the project and its files, and override `.env`.
    foreign = ("COMPOSE_", "POSTGRES_", "REDIS_", "GITHUB_")
    env = {name: value for name, value in clean_environment().items() if not name.startswith(foreign)}
    env["PATH"] = os.pathsep.join(map(str, [env["PATH"], *_UNPACKED]))
    pulls = (f"docker image inspect {name} || docker pull {name}" for name in OFFICIAL)
    if Engine(env).attempt("\n".join(["docker compose version", "docker info", *pulls])).returncode == 0:
        yield Engine(env)
        return
    if os.geteuid():
        missing("no Docker engine has Compose and can pull images, and only root can start one")
    compose = require("docker-compose", also_in=[ROOT / ".tools/compose/bin"])
    (folder / "client/cli-plugins").mkdir(parents=True)
    (folder / "client/cli-plugins/docker-compose").symlink_to(compose)
    env = {name: value for name, value in env.items() if not name.startswith("DOCKER_")}
    env |= {
        "DOCKER_HOST": f"unix://{folder}/socket",
        "DOCKER_CONFIG": f"{folder}/client",
        "DOCKER_BUILDKIT": "0",
    }
    # The first reaches the mirrors, and makes no network. The second has a network of its own with no way
    # out, and finds every layer in the cache that the first one left.
    with _daemon(folder, env, options=_OFF_THE_NETWORK):
        build_on_stand_ins(Engine(env), folder, trees)
    with _daemon(folder, env, namespaces=["--net"]) as pid:
        engine = Engine(env, ("nsenter", f"--net=/proc/{pid}/ns/net"))
        engine.sh("ip link set lo up")
        yield engine


@contextmanager
def _daemon(folder, env, namespaces=(), options=()):
    """Its processes and mounts are in namespaces that end with it, and it ends with the tests."""
    settings = {"data-root": f"{folder}/data", "deprecated-key-path": f"{folder}/key.json"}
    (folder / "daemon.json").write_text(json.dumps(settings))
    dockerd = [require("dockerd", also_in=_UNPACKED), "--config-file", folder / "daemon.json", *options]
    command = [
        *("setpriv", "--pdeathsig", "KILL"),
        *("unshare", "--mount", "--pid", "--mount-proc", "--kill-child", *namespaces),
        *("sh", "-c", 'mount -t tmpfs none /run && exec docker-init -- "$@"', "sh"),
        *(*dockerd, "--host", env["DOCKER_HOST"]),
    ]
    with open(log := folder / "daemon.log", "a") as output:
        process = subprocess.Popen(command, env=env, stdout=output, stderr=output, start_new_session=True)
    try:
        wait_until(lambda: process.poll() is not None or not Engine(env).attempt("docker ps").returncode, 120)
        assert process.poll() is None, log.read_text()
        yield process.pid
    finally:
        if process.poll() is None:
            for init in psutil.Process(process.pid).children():
                init.terminate()
        try:
            process.wait(60)
        finally:
            process.kill()
