"""The harm that the soak does, all of it to processes and files of its own."""

import os
import random
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import psutil

from support.command import Cli
from support.fleet import Fleet

FULL_SECONDS, DOWN_SECONDS, STOP_SECONDS = 15, 5, 60


def note(text: str) -> None:
    print(f"{time.strftime('%H:%M:%S', time.gmtime())} {text}", flush=True)  # UTC, as in the logs


class Harm(NamedTuple):
    kind: str
    began: float
    ended: float
    detail: str  # of damage, it begins with the file's path in the data folder


def descendants(process: subprocess.Popen, mark: str = "") -> list[psutil.Process]:
    found = []
    with suppress(psutil.Error):
        for each in psutil.Process(process.pid).children(recursive=True):
            with suppress(psutil.Error):
                if mark in " ".join(each.cmdline()):
                    found.append(each)
    return found


class Site:
    def __init__(self, fleet: Fleet, hosts: list[Cli]) -> None:
        self.fleet, self.hosts = fleet, hosts
        self.workers: dict[int, subprocess.Popen] = {}  # by the number of their host
        self.harms: list[Harm] = []
        self.missed: list[str] = []  # the kinds that found nothing to harm
        self.problems: list[str] = []
        self.is_filling = False
        self._deck: list[tuple[str, Callable[[random.Random], str | None]]] = []

    def revive(self) -> None:
        """Starts what is not running, as a supervisor would."""
        for name, process in [
            ("the service", self.fleet.web),
            *(("a worker", w) for w in self.workers.values()),
        ]:
            if process and process.poll() is not None and not hasattr(process, "was_ended"):
                self.problems.append(f"{name} exited by itself with {process.returncode}; see {process.log}")
        if self.fleet.web is None or self.fleet.web.poll() is not None:
            began = time.monotonic()
            self.fleet.start_web("--processes", 2)
            note(f"  the service started in {time.monotonic() - began:.1f} s")
        for number, host in enumerate(self.hosts):
            if number not in self.workers or self.workers[number].poll() is not None:
                self.workers[number] = self.fleet.start_worker("cpu", "toy", host=host, wait=False)

    def is_at_rest(self) -> bool:
        return not self.fleet.query(
            "SELECT 1 FROM checks WHERE conclusion IS NULL "
            "UNION SELECT 1 FROM deliveries WHERE state = 'pending'"
        )

    def do_harm(self, chance: random.Random) -> None:
        """Every kind once, in a random order, and then again."""
        self._deck = self._deck or chance.sample(faults := list(self._faults().items()), len(faults))
        kind, harm = self._deck.pop()
        note(kind)
        began = time.monotonic()
        if detail := harm(random.Random(chance.random())):
            note(f"  {detail}")
        if detail == _MISSED:
            self.missed.append(kind)
        else:
            self.harms.append(Harm(kind, began, time.monotonic(), detail or ""))
        self.revive()

    def _faults(self) -> dict[str, Callable[[random.Random], str | None]]:
        fleet, service = self.fleet, [self.fleet.host]
        faults = {
            "kill -9 of a web process": lambda chance: _kill_one(chance, [fleet.web], "spawn_main"),
            "kill -9 of an executor": lambda chance: _kill_one(
                chance, self.workers.values(), "opverdict.executor"
            ),
            "PostgreSQL crashes": partial(
                _outage, partial(fleet.postgres.stop, crash=True), fleet.postgres.start
            ),
            "PostgreSQL restarts": lambda _: fleet.postgres.restart(),
            "kill -9 of Redis": partial(_outage, fleet.redis.stop, fleet.redis.start),
            "Redis restarts": lambda _: fleet.redis.restart(),
            "full disk under the service": partial(self._fill, service),
            "full disk under a worker": partial(self._fill, self.hosts),
            "damage to an environment": partial(_damage, self.hosts, "environments", _RUNTIME_FILES),
        }
        for verb, number in (("kill -9", signal.SIGKILL), ("restart", signal.SIGTERM)):
            faults[f"{verb} of the service"] = lambda _, n=number: self._end(fleet.web, n)
            faults[f"{verb} of a worker"] = lambda chance, n=number: self._end(chance.choice(self.workers), n)
        for where, hosts in (("the service", service), ("a worker", self.hosts)):
            faults[f"damage to a pack on {where}"] = partial(_damage, hosts, "packs", ["**/*"])
            faults[f"damage to a wheel on {where}"] = partial(_damage, hosts, "wheels", ["*.whl"])
        return faults

    def _end(self, process: subprocess.Popen, number: int) -> str:
        children, process.was_ended, began = descendants(process), True, time.monotonic()
        process.send_signal(number)
        try:
            process.wait(STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self.problems.append(f"{process.args[1]} ignored SIGTERM for {STOP_SECONDS} s; see {process.log}")
            process.kill()
            process.wait()
        seconds = time.monotonic() - began
        for left in psutil.wait_procs(children, 20)[1]:
            with suppress(psutil.Error):
                if left.status() != psutil.STATUS_ZOMBIE:
                    self.problems.append(f"{left.cmdline()} outlived its {process.args[1]}")
                    left.kill()
        return f"it ended in {seconds:.1f} s, and its children in {time.monotonic() - began:.1f} s"

    def _fill(self, hosts: list[Cli], chance: random.Random) -> None:
        """Whatever is freed meanwhile is taken too."""
        disk = chance.choice(hosts).home.parent
        self.is_filling, deadline = True, time.monotonic() + FULL_SECONDS
        with open(filler := disk / "filler", "wb") as file:
            while time.monotonic() < deadline:
                with suppress(OSError):
                    os.posix_fallocate(file.fileno(), filler.stat().st_size, shutil.disk_usage(disk).free)
                time.sleep(0.1)
        filler.unlink()
        self.is_filling = False


_MISSED = "there was none"
_NAMED_BY_HASH = "*" + "[0-9a-f]" * 20  # unlike the folders of locks, records and drafts
_RUNTIME_FILES = [
    "lib/*/site-packages/toy_runtime.py",
    "lib/*/site-packages/numpy/_core/_multiarray_umath.*.so",
]


def _outage(stop: Callable[[], None], start: Callable[[], None], _chance: random.Random) -> None:
    stop()
    time.sleep(DOWN_SECONDS)
    start()


def _kill_one(chance: random.Random, parents: Iterable[subprocess.Popen], mark: str) -> str | None:
    for _ in range(50):
        found = [each for parent in parents for each in descendants(parent, mark)]
        with suppress(psutil.Error, ProcessLookupError, IndexError):
            # A keeper has its executor's command line, and leads a session.
            chance.choice([each for each in found if os.getsid(each.pid) != each.pid]).kill()
            return None
        time.sleep(0.2)
    return _MISSED


def _damage(hosts: list[Cli], kind: str, patterns: list[str], chance: random.Random) -> str:
    """In place, as a bad disk would, and among the newest, which are yet to be used."""
    for _ in range(20):
        with suppress(FileNotFoundError, IndexError):  # removed meanwhile, or none yet
            home = chance.choice(hosts).home
            folders = [each for each in home.glob(f"{kind}/{_NAMED_BY_HASH}") if each.is_dir()]
            folder = chance.choice(sorted(folders, key=os.path.getmtime)[-3 if kind == "packs" else -2 :])
            files = [file for pattern in patterns for file in folder.glob(pattern) if file.is_file()]
            file = chance.choice(sorted(each for each in files if each.stat().st_size))
            content = file.read_bytes()
            half = len(content) // 2
            way, spoilt = chance.choice(
                [
                    ("zeroed", bytes(len(content))),
                    ("cut short", content[:half]),
                    (
                        "with a bit flipped",
                        content[:half] + bytes([content[half] ^ 64]) + content[half + 1 :],
                    ),
                ]
            )
            if file.name == "toy_runtime.py":
                way, spoilt = "computing something else", content.replace(b"np.abs", b"np.cos")
            with file.open("r+b") as opened:
                opened.write(spoilt)
                opened.truncate()
            return f"{file.relative_to(home)} {way}, on {home.parents[1].name}"
    return _MISSED
