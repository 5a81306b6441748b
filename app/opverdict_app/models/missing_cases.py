"""Runs just the cases that a model needs and that a backend has no results for."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from opverdict.core.errors import BrokenBackend, OpverdictError
from opverdict.process.child import never
from opverdict.runner.host_locks import shared_use
from opverdict.runner.pool import Pool
from opverdict.suites.catalog import generated_recipe, recipe_for
from opverdict.suites.pack import Pack
from opverdict.suites.pack_cache import PackCache
from opverdict_app.models.checking import SUITES, check_model, speaking_runs
from opverdict_app.models.rules.check import BackendRuns, ModelCheck, newest_opset, stamp_warnings
from opverdict_app.models.rules.inventory import Inventory, Usage
from opverdict_app.runs.focus import Focus
from opverdict_app.runs.local import LocalRunner
from opverdict_app.runs.planning import RunPlan
from opverdict_app.runs.results import indexed_runs
from opverdict_app.runs.rules.outcome_index import IndexedRun, PackIndex
from opverdict_app.runs.store import get_runs

_STAMP_PROBES = 20  # cases of any operator, to see whether the model's opset loads


@dataclass(frozen=True)
class ModelRunner:
    runner: LocalRunner
    inventory: Inventory
    focus: Focus

    def check(self, backends: Mapping[str, Pool | None]) -> ModelCheck:
        """A backend without a pool is judged by its stored results alone."""
        shelve = cache(self._pack)
        environments = {}
        for name, pool in backends.items():
            if pool is not None:
                try:
                    environments[name] = self._measure(pool, shelve)
                except BrokenBackend as error:
                    if not self._runs(name, {}):
                        raise OpverdictError(
                            f"{name} has no results, and cannot run here: {error}"
                        ) from error
                    self.runner.watcher.announce(f"{name} cannot run here, so only its stored results count")
                finally:
                    pool.close()
        with self.runner.database.read() as connection:
            runs = speaking_runs(connection, self.focus, environments)
            chosen = {name: runs.get(name, BackendRuns()) for name in backends}
            return check_model(connection, self.inventory, chosen)

    def _runs(self, name: str, environment: Mapping[str, str]) -> list[IndexedRun]:
        with self.runner.database.read() as connection:
            runs = speaking_runs(connection, self.focus, {name: environment}).get(name, BackendRuns())
            return indexed_runs(connection, runs.current)

    def _measure(self, pool: Pool, shelve: Callable[[str, tuple[str, ...]], Pack]) -> Mapping[str, str]:
        """Returns the backend's environment, which tells whether stored results are still its own."""
        if pool.needs_installing:
            packages = (*pool.backend.npm_packages, *pool.backend.packages)
            self.runner.watcher.announce(f"Installing {' '.join(packages)}, once")
        slot = pool.slots(never)[0]
        with shared_use(self.runner.home, slot.backend, never):
            slot.ready()
        environment = dict(slot.environment)
        known = self._runs(pool.backend.name, environment)
        workloads = [work for suite in SUITES if (work := self._missing(suite, known, shelve))]
        if workloads:
            ids = self.runner.run([pool], workloads)
            with self.runner.database.read() as connection:
                for run in get_runs(connection, ids).values():
                    if run.reason:
                        raise OpverdictError(f"run {run.id} on {run.backend} is {run.state}: {run.reason}")
        return environment

    def _missing(
        self, suite: str, known: Sequence[IndexedRun], shelve: Callable[[str, tuple[str, ...]], Pack]
    ) -> RunPlan | None:
        own = [indexed for indexed in known if indexed.run.suite == suite]
        if any(indexed.run.is_whole and not indexed.run.is_active for indexed in own):
            return None
        usages = [each for each in self.inventory.usages if not any(_covers(run, each) for run in own)]
        usages = [each for each in usages if each.version and each.dtype]
        if suite == "generated":
            usages = [each for each in usages if "." not in each.operator]
        newest = newest_opset(known)
        needs_probes = suite == "onnx" and (newest is None or stamp_warnings(self.inventory, newest))
        if not usages and not needs_probes:
            return None
        pack = shelve(suite, tuple(sorted({each.operator for each in usages})))
        index = PackIndex(pack.infos)
        wanted = {at for each in usages for at in each.positions(index)}
        wanted.update(self._probes(index) if needs_probes else ())
        done = [indexed for indexed in own if indexed.run.pack_digest == pack.digest]
        positions = sorted(at for at in wanted if not any(indexed.outcome(at) for indexed in done))
        operators = sorted({name for at in positions for name in pack.infos[at].subjects})
        return RunPlan(suite, pack, positions, {"operators": operators}) if positions else None

    def _probes(self, index: PackIndex) -> list[int]:
        """A plain case for each of some operators, at the model's stamp or the nearest one."""
        stamp = max(self.inventory.opset or 0, self.inventory.ir_opset or 0)
        plain = {
            (case.opset, case.operators): at
            for at, case in enumerate(index.cases)
            if case.opset and case.version and case.dtypes == ("float32",) and not case.disputed
            if "." not in case.operators[0]
        }
        later = sorted(key for key in plain if key[0] >= stamp)[:_STAMP_PROBES]
        one_per_opset = {key[0]: at for key, at in plain.items()}
        return [*(plain[key] for key in later), *one_per_opset.values()]

    def _pack(self, suite: str, operators: tuple[str, ...]) -> Pack:
        pack_cache = PackCache(self.runner.home)
        recipe = generated_recipe(0, operators) if suite == "generated" else recipe_for(suite)
        if pack := pack_cache.find(recipe_for(suite)) or pack_cache.find(recipe):
            return pack
        self.runner.watcher.announce(f"Building the cases of {suite} that the model needs, once")
        return pack_cache.build(recipe)


def _covers(indexed: IndexedRun, usage: Usage) -> bool:
    """A pack of some operators has all the cases of those that it has single-node cases of."""
    has_operator = any(indexed.index.groups.get(usage.operator, ()))
    return has_operator and all(indexed.outcome(at) for at in usage.positions(indexed.index))
