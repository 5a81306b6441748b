"""Makes sure, before results count, that the pack and the environments that gave them were whole."""

import time
from collections.abc import Iterable, Mapping

from opverdict.core.result import Outcome, Result
from opverdict.runner.slot import Slot
from opverdict.suites.pack import Pack

_TRUSTED_SECONDS = 3600  # for which an environment's stamps stand in for its hashes when a case fails


def vouched(
    results: Mapping[int, Result], pack: Pack, slots: Iterable[Slot], since: float | None = None
) -> Mapping[int, Result]:
    """Raises Damaged. For results that confirm a regression, `since` is when all must have been hashed."""
    doubted = list(results) if since else _doubted(results)
    pack.confirm(results, doubted)
    for seal in filter(None, (slot.seal for slot in slots)):
        if doubted:
            seal.confirm(since or time.time() - _TRUSTED_SECONDS)
        elif not seal.was_confirmed or any(each.evidence.timing for each in results.values()):
            seal.confirm()  # the first time, to learn the bytecode that the executor has written
    return results


def _doubted(results: Mapping[int, Result]) -> list[int]:
    """Damage does not bring about a right answer."""
    plain = (Outcome.PASS, Outcome.SKIPPED)
    return [at for at, result in results.items() if result.outcome not in plain or result.flaky]
