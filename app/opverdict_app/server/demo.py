"""The demo of the gate: releases of onnxruntime, run here and checked as if they were commits."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

from opverdict.backends.catalog import BUILT_IN
from opverdict.backends.environments import Environments
from opverdict.fleet.builds import with_build
from opverdict.fleet.requests import Build, Commit
from opverdict.fleet.uploads import SubmittedResult, SubmittedRun
from opverdict.fleet.wire import SentResult
from opverdict.process.child import never
from opverdict.runner.host_locks import shared_use
from opverdict.runner.pool import Pool
from opverdict.suites.catalog import generated_recipe
from opverdict.suites.pack import Pack
from opverdict.suites.pack_cache import PackCache
from opverdict_app.base.service import Service
from opverdict_app.checks.rules.check import Check
from opverdict_app.checks.store import demo_checks, get_check, insert_check, lock_intake
from opverdict_app.checks.uploads import insert_ended_run
from opverdict_app.gate.local import LocalAttempter, with_attempts
from opverdict_app.gate.rules.rates import STAGES
from opverdict_app.runs.packs import store_pack
from opverdict_app.runs.rules.run import DEMO_PROJECT, Verdict
from opverdict_app.runs.rules.selection import Selection

# 1.26.0 gives random forests of two classes wrong labels and negative probabilities, and 1.28.0 mends that:
# https://github.com/microsoft/onnxruntime/issues/28557
RELEASES = ("1.25.1", "1.26.0", "1.27.0", "1.28.0")
_BACKEND, _SUITE, _OPERATOR = "cpu", "ml", "TreeEnsembleClassifier"
_CASES = Selection(patterns=("binary_(forest|boosted)",), operators=(_OPERATOR,))  # as converters write them
_BRANCH = "releases"  # no main branch, so nothing takes its runs for the latest
_POLL_SECONDS = 0.1


def add_demo(service: Service, announce: Callable[[str], None]) -> None:
    """All of its checks or, if a release cannot be run or the command is interrupted, none."""
    home = service.settings.home
    announce(f"Checking onnxruntime {', '.join(RELEASES)} as if they were commits")
    pools = [_installed(home, release, announce) for release in RELEASES]
    # Of the one operator, since the whole suite takes several times as long to build.
    pack = PackCache(home).build(generated_recipe(topics=[_OPERATOR], suite=_SUITE))
    runs: list[SubmittedRun] = []
    for pool in pools:
        runs.append(_run(home, pool, pack, runs[-1].results if runs else []))
    with service.database.write() as connection:
        lock_intake(connection)
        if demo_checks(connection):  # another quickstart was quicker
            return
        pack_id = store_pack(connection, pack)
        for parent, release, run in zip((None, *RELEASES), RELEASES, runs, strict=False):
            place = {"project": DEMO_PROJECT, "branch": _BRANCH, "parents": parent and [parent]}
            commit = Commit.model_validate({**place, "commit": release})
            check_id = insert_check(
                connection, commit, [_BACKEND], [_SUITE], _build_of(release), is_submitted=True
            )
            check = get_check(connection, check_id)
            assert check is not None
            insert_ended_run(connection, check, run, pack_id, {})
    service.wake()


def concluded_demo(service: Service) -> list[Check]:
    """Its checks, once the gate has judged them."""
    while True:
        with service.database.read() as connection:
            checks = demo_checks(connection)
        if not any(check.is_open for check in checks) or service.stopping.wait(_POLL_SECONDS):
            return checks


def _build_of(release: str) -> Build:
    return Build(packages=[f"onnxruntime=={release}"])


def _installed(home: Path, release: str, announce: Callable[[str], None]) -> Pool:
    backend = with_build(BUILT_IN[_BACKEND].overridden({"is_checked": True}), _build_of(release), Path)
    environments = Environments(home)
    if not environments.find(backend):
        announce(f"Installing onnxruntime=={release}, once")
        environments.provide(backend)
    return Pool(backend, environments, 1)


def _run(home: Path, pool: Pool, pack: Pack, before: Sequence[SubmittedResult]) -> SubmittedRun:
    """As for `run --submit`, the gate cannot run a case again, so each that changed is tried again here."""
    positions = _CASES.positions(pack.infos)
    try:
        [slot] = pool.slots(never)
        began = time.monotonic()
        with shared_use(home, pool.backend, never):
            results = pool.run_cases(pack, positions)
        environment, seconds = slot.environment, time.monotonic() - began
        verdicts = {at: Verdict(pack.infos[at], results[at]) for at in positions}
        changed = [
            at for at, was in zip(positions, before, strict=False) if was.outcome != results[at].outcome
        ]
        attempter = LocalAttempter(home, pool, pack)
        verdicts = with_attempts(attempter, verdicts, dict.fromkeys(changed, STAGES[0]), {})
    finally:
        pool.close()
    return SubmittedRun.model_validate(
        {
            "backend": _BACKEND,
            "suite": _SUITE,
            "pack": pack.digest,
            "state": "finished",
            "environment": environment,
            "selection": _CASES.to_json(),
            "seconds": seconds,
            "positions": positions,
            "results": [SentResult.of(each.result)._asdict() for each in verdicts.values()],
        }
    )
