"""Keeps the causes that fuzzing found as a run, and holds them against the expectations."""

from collections.abc import Collection, Mapping
from datetime import date
from pathlib import Path

from opverdict.backends.definition import Backend
from opverdict.backends.environments import Environments
from opverdict.core.case import CaseInfo
from opverdict.core.result import Outcome, Result
from opverdict.fuzzing.order import Cause
from opverdict.runner.pool import Pool
from opverdict.suites.pack import Pack, write_pack
from opverdict.suites.pack_cache import PackCache
from opverdict_app.base.database import Database
from opverdict_app.expectations.rules import ExpectationReport, RunResults, judge
from opverdict_app.expectations.service import Expectations
from opverdict_app.runs.local import LocalRunner
from opverdict_app.runs.planning import RunPlan
from opverdict_app.runs.rules.run import FUZZ_SUITE, Verdict


def pack_of(causes: Collection[Cause], scratch: Path, home: Path) -> Pack | None:
    if not causes:
        return None
    packs, cache = [Pack(each.folder(scratch)) for each in causes], PackCache(home)
    write_pack(scratch / "all", ((each.infos[0], each.case(0)) for each in packs), packs[0].built_with)
    cache.folder.mkdir(parents=True, exist_ok=True)
    return cache.adopt(scratch / "all")


def stored_run(database: Database, home: Path, backend: Backend, pack: Pack, seed: int) -> int:
    """So that each cause has a page and a reproducer. Its cases say themselves what is constant."""
    pool = Pool(backend.overridden({"constants": False}), Environments(home), 1)
    plan = RunPlan(FUZZ_SUITE, pack, range(len(pack.infos)), {"seed": seed})
    return LocalRunner(database, home).run([pool], [plan])[0]


def standing_of(causes: Mapping[str, Cause], backend: str, known: Expectations | None) -> ExpectationReport:
    """By their outcomes in the search, which an intermittent one may not have in the stored run."""
    verdicts = [
        Verdict(CaseInfo(name, (), None, ()), Result(Outcome(each.outcome))) for name, each in causes.items()
    ]
    evidence = RunResults.of_fuzzing(backend, verdicts)
    return judge(known.entries, evidence, known.today) if known else judge([], evidence, date.min)
