"""Runs the signatures of a model that a backend has no results for."""

import hashlib
import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from opverdict.core.errors import BrokenBackend, OpverdictError
from opverdict.process.child import never
from opverdict.process.locks import locked
from opverdict.runner.host_locks import shared_use
from opverdict.runner.pool import Pool
from opverdict.suites.pack import Pack
from opverdict.suites.pack_cache import OnProgress, PackCache, Recipe
from opverdict_app.models.checking import check_model, speaking_runs
from opverdict_app.models.rules.check import SUITE, BackendRuns, BackendVerdict, ModelCheck
from opverdict_app.models.rules.inventory import Inventory, Signature
from opverdict_app.runs.focus import Focus
from opverdict_app.runs.local import LocalRunner
from opverdict_app.runs.planning import RunPlan
from opverdict_app.runs.store import get_runs


def pack_of(
    home: Path,
    signatures: Iterable[Signature],
    should_stop: Callable[[], bool] = never,
    on_progress: OnProgress | None = None,
) -> Pack:
    """Its `problems` name the signatures of which no case could be made."""
    content = json.dumps({each.case: each.recipe for each in signatures}, sort_keys=True).encode()
    pack_cache = PackCache(home)
    wanted = pack_cache.folder / "recipes" / f"{hashlib.sha256(content).hexdigest()}.json"
    with locked(wanted.with_suffix(".lock"), should_stop):
        try:
            wanted.write_bytes(content)
            recipe = Recipe("opverdict.signatures.cases", (str(wanted),), ())
            return pack_cache.build(recipe, should_stop, on_progress)
        finally:
            wanted.unlink(missing_ok=True)


def plan_for(backend: BackendVerdict, pack: Pack, model: str) -> RunPlan | None:
    """As a narrowed run, so that it is never a column of the matrix or a baseline."""
    names = {each.case for each in backend.missing}
    positions = [at for at, info in enumerate(pack.infos) if info.name in names]
    return RunPlan(SUITE, pack, positions, {"model": model}) if positions else None


@dataclass(frozen=True)
class ModelRunner:
    """On this host."""

    runner: LocalRunner
    name: str
    inventory: Inventory
    focus: Focus
    build: Callable[[list[Signature]], Pack]

    def check(self, backends: Mapping[str, Pool | None]) -> ModelCheck:
        """A backend without a pool is judged by its stored results alone."""
        environments = {
            name: found for name, pool in backends.items() if pool and (found := self._probe(pool))
        }
        known = self._judge(backends, environments)
        lacking = [each for each in known.backends if each.backend in environments and each.missing]
        if not lacking:
            return known
        pack = self.build([signature for each in lacking for signature in each.missing])
        for problem in pack.problems:
            self.runner.watcher.announce(problem)
        for backend in lacking:
            if (pool := backends[backend.backend]) and (work := plan_for(backend, pack, self.name)):
                self._run(pool, work)
        return self._judge(backends, environments)

    def _judge(self, names: Iterable[str], environments: Mapping[str, Mapping[str, str]]) -> ModelCheck:
        with self.runner.database.read() as connection:
            runs = speaking_runs(connection, self.focus, environments)
            chosen = {name: runs.get(name, BackendRuns()) for name in names}
            return check_model(connection, self.runner.home, self.inventory, chosen)

    def _probe(self, pool: Pool) -> Mapping[str, str] | None:
        """The backend's environment, which tells whether stored results are still its own."""
        name, announce = pool.backend.name, self.runner.watcher.announce
        if pool.needs_installing:
            announce(f"Installing {' '.join((*pool.backend.npm_packages, *pool.backend.packages))}, once")
        try:
            slot = pool.slots(never)[0]
            with shared_use(self.runner.home, slot.backend, never):
                slot.ready()
            return dict(slot.environment)
        except BrokenBackend as error:
            with self.runner.database.read() as connection:
                if not speaking_runs(connection, self.focus).get(name, BackendRuns()).environment:
                    raise OpverdictError(f"{name} has no results, and cannot run here: {error}") from error
            announce(f"{name} cannot run here, so only its stored results count")
            return None
        finally:
            pool.close()

    def _run(self, pool: Pool, work: RunPlan) -> None:
        ids = self.runner.run([pool], [work])
        with self.runner.database.read() as connection:
            for run in get_runs(connection, ids).values():
                if run.reason:
                    raise OpverdictError(f"run {run.id} on {run.backend} is {run.state}: {run.reason}")
