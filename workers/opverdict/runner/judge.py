"""Decides what follows each attempt, so that a dead process is blamed on the case that killed it.

A process is reused for many cases, so one case can damage it and another fall victim. A death is
therefore tried again in a fresh process. If it does not repeat there, the cases that came before are
replayed to learn whether one of them is the cause; if none is, the case is flaky. A wrong answer or
an error is doubted in the same way, but only at the end of its shard, so that one fresh process serves many.
"""

import bisect
import contextlib
import functools
import itertools
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from opverdict.core.case import Case
from opverdict.core.errors import BrokenBackend
from opverdict.core.result import DEATHS, FAILURES, SOUND, Outcome, Result, is_counted, rank
from opverdict.core.spans import spans_of
from opverdict.runner.cpu_faults import fairly_blamed, may_be_the_cpus
from opverdict.runner.damage import Culprit, DamageSearch, charged
from opverdict.runner.diagnosis import Diagnosis, is_worth_diagnosing
from opverdict.runner.policy import Policy
from opverdict.runner.slot import Slot
from opverdict.suites.pack import Pack

_DECLINED = (Outcome.UNSUPPORTED, Outcome.SKIPPED)  # too common to be followed by a canary each
_SUSPECTS = 1000  # the most cases that a replay goes back
_LINGER_SECONDS = 0.5  # for a thread that a case left behind to do its damage
_LATE = "after answering"
TIMEOUT_ROUNDS = 2  # each waits out the deadline twice


class Judge:
    """Runs one pack's cases on one slot, and remembers what the slot's process has been through."""

    def __init__(self, slot: Slot, pack: Pack, policy: Policy | None = None) -> None:
        self.policy = policy or Policy(slot.backend)
        self.slot = slot
        self.pack = pack
        # Replaces a result of an earlier shard, where the caller can. Otherwise a victim keeps its failure.
        self.amend: Callable[[int, Result], None] | None = None
        self._history: list[int] = []
        self._results: dict[int, Result] = {}
        # This round's failures in a used process, and what it had run.
        self._doubted: dict[int, list[int]] = {}
        self._failures: dict[int, Result] = {}  # of earlier rounds
        self._search = DamageSearch(slot, pack, lambda at: self._attempt(at, pack.case(at)))

    def run(self, positions: Sequence[int], on_progress: Callable[[], None]) -> dict[int, Result]:
        results = self._best_of_rounds(positions, on_progress)
        with contextlib.suppress(BrokenBackend):  # the verdicts stand; the next case would meet it again
            self._diagnose(results)
        return results

    def _diagnose(self, results: dict[int, Result]) -> None:
        """After all the verdicts, so that no experiment can sway one."""
        backend, infos = self.slot.backend, self.pack.infos
        failed = [at for at, result in results.items() if is_worth_diagnosing(backend, infos[at], result)]
        if not failed:
            return
        optimisers = functools.cache(self.slot.optimisers)
        for position, case in zip(failed, self.pack.read(failed), strict=True):
            diagnosis = Diagnosis(backend, functools.partial(self._attempt, position, case), optimisers)
            results[position] = diagnosis.added_to(results[position])
        self.slot.check_health()

    def _best_of_rounds(self, positions: Sequence[int], on_progress: Callable[[], None]) -> dict[int, Result]:
        if self.slot.backend.attempts == 1:
            return self._round(positions, on_progress)
        best: dict[int, Result] = {}
        for number in range(1, self.slot.backend.attempts + 1):
            self.slot.close()
            results = self._round(positions, on_progress if number == 1 else lambda: None)
            for position, result in results.items():
                kept = max(best.get(position, result), result, key=lambda each: rank(each.outcome))
                best[position] = kept.with_evidence(attempts=number)
            positions = [at for at in positions if _is_worth_another(best[at], number)]
            if not positions:
                break
        return best

    def _round(self, positions: Sequence[int], on_progress: Callable[[], None]) -> dict[int, Result]:
        self._results, self._doubted = {}, {}
        for position, case in zip(positions, self.pack.read(positions), strict=True):
            skipped = self.policy.skip_reason(self.pack.infos[position], case)
            self._results[position] = (
                Result(Outcome.SKIPPED, skipped) if skipped else self._decide(position, case)
            )
            on_progress()
        earlier = self._earlier()
        if damage := self.slot.check_health():
            self._retry_after_damage(earlier, damage)
        with contextlib.suppress(BrokenBackend):  # the verdicts stand; the next case would meet it again
            self._settle_doubts()
            self._settle_blame()
        self._failures |= {at: each for at, each in self._results.items() if each.outcome in FAILURES}
        return self._results

    def _settle_doubts(self) -> None:
        """Moves each failure that an earlier case caused to that case."""
        if self._search.is_exhausted or self.slot.backend.attempts > 1:  # which tries them afresh anyway
            return
        doubted = [at for at in self._doubted if not self._results[at].evidence.harmed]
        victims = self._search.fresh_results(doubted)
        for position, fresh in sorted(victims.items()):
            failed = self._results[position]
            if failed.evidence.harmed:
                continue
            is_sought = not self._search.is_exhausted
            culprit = self._search.culprit(self._doubted[position], position)
            if culprit is None:
                message = f"{failed.message}\na fresh process gave {fresh.outcome}"
                is_flaky = is_sought and not self._search.is_out_of_time
                self._results[position] = failed._replace(flaky=is_flaky, message=message)
                continue
            name = self.pack.infos[culprit.position].name
            # In a check the victim keeps its failure, since that is what the gate can confirm.
            if culprit.is_to_blame and not self.slot.backend.is_checked and self._charge(culprit, position):
                note = f"in a process that had run {name}, the outcome was {failed.outcome}"
                self._results[position] = fresh._replace(message=f"{fresh.message}\n{note}".strip())
            else:
                others = "" if culprit.is_to_blame else ", among others"
                note = f"a fresh process gave {fresh.outcome}; it fails in one that has run {name}{others}"
                self._results[position] = failed._replace(message=f"{failed.message}\n{note}")
        if victims:
            self.slot.drop_executor()

    def _settle_blame(self) -> None:
        """After the doubts, since the CPU may also fail in a process that the provider has damaged."""
        idle = [at for at, each in self._results.items() if may_be_the_cpus(self.slot.backend, each)]
        for position, case in zip(idle, self.pack.read(idle), strict=True):
            attempt = functools.partial(self._attempt, position, case)
            self._results[position] = fairly_blamed(self.slot.backend, self._results[position], attempt)

    def _charge(self, culprit: Culprit, victim: int | None) -> bool:
        """Whether the culprit now has a failure that counts."""
        at = culprit.position
        own = self._results.get(at) or self._failures.get(at)
        if own and own.evidence.harmed:
            return True
        result = charged(own, None if victim is None else self.pack.infos[victim].name, culprit.harm)
        if not is_counted(self.pack.infos[at], result.outcome):
            return False
        if at in self._results:
            self._results[at] = result
        elif self.amend:
            self.amend(at, result)
            self._failures[at] = result
        else:
            return False
        return True

    def _decide(self, position: int, case: Case) -> Result:
        self.slot.ready()
        earlier = self._earlier()
        result = self._first_verdict(position, case, earlier)
        if self.slot.backend.is_checked and earlier and result.outcome in FAILURES:
            return result.with_evidence(ran_after=spans_of(sorted(set(earlier))))
        return result

    def _first_verdict(self, position: int, case: Case, earlier: list[int]) -> Result:
        first = self._attempt(position, case)
        if first.outcome in DEATHS:
            return self._confirm_death(position, case, first, earlier)
        # After a device error, every later case on that process would fail too.
        damage = self._damage_after(first)
        if not damage or not earlier:
            is_steady = first.outcome in FAILURES and not first.flaky
            if earlier and is_steady and is_counted(self.pack.infos[position], first.outcome):
                self._doubted[position] = earlier
            return first
        fresh = self._attempt(position, case)
        if not self._damage_after(fresh):  # else the damage is its own, and there is nobody to look for
            self._retry_after_damage(earlier, damage, has_victim=True)
        return self._victim(first, fresh, earlier)

    def _victim(self, failed: Result, fresh: Result, culprits: Sequence[int]) -> Result:
        """Alone it is sound. In a check it keeps its failure unless a culprit has one, or none would show."""
        known = (self._results[at] for at in culprits if at in self._results)
        is_charged = any(
            each.evidence.harmed or (each.outcome is Outcome.CRASH and each.message.startswith(_LATE))
            for each in known
        )
        may_pass = not self.slot.backend.is_checked and not self._search.is_exhausted
        if may_pass or is_charged or fresh.outcome in FAILURES:
            return fresh
        return failed._replace(flaky=True, message=f"{failed.message}\na fresh process gave {fresh.outcome}")

    def _damage_after(self, result: Result) -> Result | None:
        """A failure counts only from a process whose canary still works, or from a fresh one."""
        damage = self.slot.check_health() if result.outcome in FAILURES else None
        if damage:
            self.slot.ready()  # raises if the host itself is broken
        return damage

    def _attempt(self, position: int, case: Case, variation: Mapping[str, Any] | None = None) -> Result:
        info = self.pack.infos[position]
        result = self.slot.attempt(self.policy.adjust(info, case), info, variation)
        self._history.append(position)
        return result

    def _earlier(self) -> list[int]:
        """The cases that the present process has run."""
        kept = min(self.slot.cases_run, _SUSPECTS)
        return self._history[-kept:] if kept else []

    def _attempt_in_fresh_process(self, position: int, case: Case) -> Result:
        self.slot.close()
        result = self._attempt(position, case)
        self._damage_after(result)
        return result

    def _confirm_death(self, position: int, case: Case, death: Result, earlier: list[int]) -> Result:
        fresh = self._attempt_in_fresh_process(position, case)
        if fresh.outcome in DEATHS:
            return fresh
        culprit = self._find_culprit(earlier, case)
        if culprit is None:
            if self.slot.backend.attempts > 1:
                return fresh  # the best attempt counts
            return death._replace(
                flaky=True, message=f"{death.message}; a second attempt gave {fresh.outcome}"
            )
        self._record_crash_of(culprit)
        note = f"a process that had run {self.pack.infos[culprit].name} died on this case ({death.message})"
        fresh = fresh._replace(message=f"{fresh.message}\n{note}".strip())
        return self._victim(death._replace(message=note), fresh, [culprit])

    def _retry_after_damage(self, earlier: list[int], damage: Result, has_victim: bool = False) -> None:
        """The canary failed on a used process: what it has declined since the damage means nothing."""
        self.slot.ready()  # raises if the host itself is broken
        if damage.outcome in DEATHS:
            if (killer := self._find_culprit(earlier, None)) is not None:
                self._record_crash_of(killer)
        elif not (has_victim and self.slot.backend.is_checked) and (
            culprit := self._search.culprit(earlier, None)
        ):
            self._charge(culprit, None)
        for position in earlier:
            if position in self._results and self._results[position].outcome in _DECLINED:
                case = self.pack.case(position)
                result = self._attempt(position, case)
                self._results[position] = (
                    self._attempt_in_fresh_process(position, case) if result.outcome in FAILURES else result
                )
                self.slot.check_health()  # so that each meets a sound process

    def _find_culprit(self, earlier: list[int], victim: Case | None) -> int | None:
        """The latest case without which a replay does no damage."""
        if not earlier or not self._replay(earlier, victim):
            return None
        lengths = range(1, len(earlier))
        shortest = (
            bisect.bisect_left(lengths, True, key=lambda n: bool(self._replay(earlier[-n:], victim))) + 1
        )
        return earlier[-shortest]

    def _record_crash_of(self, culprit: int) -> None:
        """A case that brings a process down all by itself has crashed, even if it answered first."""
        death = self._replay([culprit], None)
        known = self._results.get(culprit)
        if death and death.outcome in DEATHS and known and known.outcome not in FAILURES:
            cause = death.message.partition(": ")[2]
            self._results[culprit] = death._replace(message=f"{_LATE}: {cause}")

    def _replay(self, positions: Sequence[int], victim: Case | None) -> Result | None:
        """The damage that these cases do to a fresh process, if any."""
        self.slot.close()
        try:
            for case in itertools.chain(self.pack.read(positions), [victim] if victim else []):
                if (result := self.slot.attempt(case)).outcome in DEATHS:
                    return result
            time.sleep(_LINGER_SECONDS)
            return self.slot.check_health()
        finally:
            self.slot.close()


def _is_worth_another(result: Result, rounds: int) -> bool:
    if result.outcome is Outcome.TIMEOUT and rounds >= TIMEOUT_ROUNDS:
        return False
    return result.outcome not in (*SOUND, Outcome.SKIPPED)
