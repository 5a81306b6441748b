"""Tries cases many times, each time in a fresh process, to learn how often they fail."""

import functools
from collections.abc import Collection, Sequence

from opverdict.core.evidence import CaseAttempt
from opverdict.core.result import DEATHS, FAILURES, Outcome, Result, attempt_of, rank
from opverdict.runner.cpu_faults import fairly_blamed
from opverdict.runner.damage import charged
from opverdict.runner.judge import TIMEOUT_ROUNDS, Judge

ATTEMPTS, AFTER = "attempts", "after"  # the options of a run that asks for this


def make_attempts(
    judge: Judge, count: int, positions: Sequence[int], after: Collection[int] = (), base: Judge | None = None
) -> dict[int, Result]:
    """Each case's best result, with every attempt in its evidence.

    `after` are cases to run in the same process too. `base` is another build, which takes turns with this
    one, so that both meet the same state of the host.
    """
    judges = [judge, base] if base else [judge]
    logs: list[dict[int, list[CaseAttempt]]] = [{at: [] for at in positions} for _ in judges]
    best: dict[int, Result] = {}
    for _ in range(count):
        wanted = [at for at in positions if not any(_keeps_hanging(log[at]) for log in logs)]
        for each, log in zip(judges, logs, strict=True):
            for at, result in _round(each, wanted, after).items():
                log[at].append(attempt_of(result))
                if each is judge and (at not in best or rank(result.outcome) > rank(best[at].outcome)):
                    best[at] = result
    return {
        at: best[at].with_evidence(
            attempts=len(logs[0][at]), attempt_log=logs[0][at], base_attempt_log=logs[1][at] if base else None
        )
        for at in positions
    }


def _keeps_hanging(log: Sequence[CaseAttempt]) -> bool:
    return sum(each.outcome == Outcome.TIMEOUT for each in log) >= TIMEOUT_ROUNDS


def _round(judge: Judge, positions: Sequence[int], after: Collection[int]) -> dict[int, Result]:
    slot, pack, policy = judge.slot, judge.pack, judge.policy
    last = max(positions, default=0)
    order = sorted({*positions, *(at for at in after if at < last)})
    results = {}
    slot.close()
    try:
        for at, case in zip(order, pack.read(order), strict=True):
            info = pack.infos[at]
            skipped = policy.skip_reason(info, case)
            attempt = functools.partial(slot.attempt, policy.adjust(info, case), info)
            result = Result(Outcome.SKIPPED, skipped) if skipped else attempt()
            result = result if after else fairly_blamed(slot.backend, result, attempt)
            # This drops a damaged process. A replay is there to meet the damage.
            harm = None if after or skipped else slot.check_health()
            if harm and harm.outcome not in DEATHS and result.outcome not in FAILURES:
                result = charged(None, None, harm)
            results[at] = result
    finally:
        slot.close()
    return {at: results[at] for at in positions}
