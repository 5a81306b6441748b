"""Sends a steady stream of checks to a real service, does it a random harm every half minute, and audits it.

PostgreSQL, Redis, `serve --processes 2` and two workers run on this host. The service and each worker have a
small file system of their own, in a private mount namespace, so this needs Linux and root. It exits with 1,
and keeps the logs, if the audit finds a problem. The seed fixes the order of the faults, not their timing.
"""

import argparse
import os
import random
import shutil
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

sys.path.append(str(Path(__file__).absolute().parents[1] / "tests"))

import pytest
from soak_audit import Sample, audit, sample
from soak_faults import Site, note
from soak_projects import Project, write_suites

from opverdict.backends.host import available_cores
from opverdict_app.cli.signals import exit_on_signals
from support.command import Cli
from support.fleet import Fleet
from support.postgres import Postgres
from support.receivers import Receiver
from support.redis import Redis

SAMPLE_SECONDS = 5
GRACE_SECONDS = 300  # after the last fault, for the last checks
DISK_MB, CACHE_MB = 1500, 400  # the cap on environments is low, so that it is reached early
SPIN = "import os, sys\nwhile os.getppid() == int(sys.argv[1]): sum(range(10**6))"


def build_site(stack: ExitStack, folder: Path, sink: Receiver) -> Site:
    def new_host() -> Cli:
        host = Cli(Path(tempfile.mkdtemp(prefix="host-", dir=folder)))
        (disk := host.folder / "disk").mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={DISK_MB}m", "soak", disk], check=True)
        mounts.callback(subprocess.run, ["umount", "--lazy", disk])
        host.home = disk / "home"
        (disk / "tmp").mkdir()
        # uv links an environment's files to its cache, which shares their damage.
        host.env = {"UV_CACHE_DIR": disk / "uv", "TMPDIR": disk / "tmp"}
        return host

    mounts = stack.enter_context(ExitStack())
    postgres, redis = (
        stack.enter_context(closing(Postgres(is_durable=True))),
        stack.enter_context(closing(Redis())),
    )
    stack.callback(lambda: (folder / "postgres.log").write_text(postgres.log()))
    postgres.start()
    redis.start()
    config = (
        f'[service]\nmax_cache_mb = {CACHE_MB}\n[alerts]\nwebhooks = ["{sink.url}"]\n{write_suites(folder)}'
    )
    fleet = stack.enter_context(closing(Fleet(new_host, postgres, redis, config=config)))
    site = Site(fleet, [fleet.new_host(), fleet.new_host()])
    site.revive()
    fleet.wait_for_workers()
    fleet.api.headers["Authorization"] = f"Bearer {fleet.token('trigger')}"
    return site


def soak(folder: Path, minutes: float, seed: int, every: int, has_load: bool) -> list[str]:
    """The problems."""
    with ExitStack() as stack:
        sink = stack.enter_context(closing(Receiver().start()))
        site = build_site(stack, folder, sink)
        projects = [
            Project(name, site.fleet, folder, random.Random(f"{seed} {name}"))
            for name in ("weights", "configured", "builds-a", "builds-b")
        ]
        for _ in range(available_cores() if has_load else 0):
            load = stack.enter_context(subprocess.Popen([sys.executable, "-c", SPIN, str(os.getpid())]))
            stack.callback(load.kill)
        ending, giving_up = threading.Event(), threading.Event()
        samples: list[Sample] = []

        def keep_sampling() -> None:
            while not ending.wait(SAMPLE_SECONDS):
                if not site.is_filling:
                    samples.append(sample(site))

        threads = stack.enter_context(ThreadPoolExecutor(len(projects) + 1))
        stack.callback(lambda: (ending.set(), giving_up.set()))
        tasks = [threads.submit(each.keep_committing, ending, giving_up) for each in projects]
        tasks.append(threads.submit(keep_sampling))
        began, chance = time.monotonic(), random.Random(seed)
        note(f"soaking for {minutes:g} minutes with seed {seed}; the logs are in {folder}")
        for due in range(every, round(minutes * 60), every):
            time.sleep(max(0, began + due - time.monotonic()))
            if time.monotonic() < began + minutes * 60:
                site.do_harm(chance)
        time.sleep(max(0, began + minutes * 60 - time.monotonic()))
        site.revive()
        ending.set()
        ended, deadline = time.monotonic(), time.monotonic() + GRACE_SECONDS
        while time.monotonic() < deadline and not (all(task.done() for task in tasks) and site.is_at_rest()):
            time.sleep(1)
        giving_up.set()
        for task in tasks:
            task.result()
        return audit(site, projects, sink, samples, began, ended)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--every", type=int, default=30, metavar="SECONDS", help="between faults")
    parser.add_argument(
        "--load", action=argparse.BooleanOptionalAction, default=True, help="keep every core busy"
    )
    parser.add_argument("--unshared", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not 1 <= options.minutes <= 10_000 or options.every < 1:
        parser.error("--minutes must be from 1 to 10,000, and --every at least 1")
    if not options.unshared:
        os.execvp("unshare", ["unshare", "--mount", sys.executable, *sys.argv, "--unshared"])
    folder = Path(tempfile.mkdtemp(prefix="opverdict-soak-"))
    with exit_on_signals():
        try:
            problems = soak(folder, options.minutes, options.seed, options.every, options.load)
        except (Exception, pytest.fail.Exception):
            problems = [f"the soak could not go on:\n{traceback.format_exc()}"]
    if problems:
        print(*(f"PROBLEM: {each}" for each in problems), sep="\n")
        sys.exit(f"Failed. The logs are in {folder}")
    shutil.rmtree(folder)
    print("Passed.")


if __name__ == "__main__":
    main()
