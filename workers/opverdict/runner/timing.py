"""Times the cases whose answers are sound. Speed differs between processes far more than within one, so each
case is measured briefly in several, and one process serves all the cases of a round.
"""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from opverdict.core import wire
from opverdict.core.case import Case, CaseInfo
from opverdict.core.evidence import Evidence
from opverdict.core.result import Outcome, Result, has_sound_answer
from opverdict.core.timing import Timing
from opverdict.process.room import require_room
from opverdict.runner.attempt import attempt
from opverdict.runner.connection import Connection, Died
from opverdict.runner.host_locks import exclusive_use, shared_use, sole_use
from opverdict.runner.judge import Judge
from opverdict.runner.slot import Slot

ROUNDS = 5  # the median of five survives two disturbed processes
_WARM_UP_MS, _SAMPLE_MS = 5, 20  # of one case in one round
_LONG_CALL_MS = 50  # such a call averages over interruptions by itself, and is sampled once
_FEWEST_CALLS, _MOST_CALLS = 3, 50
_MAD_TO_DEVIATION = 1.4826  # for normal noise


@dataclass(frozen=True)
class Stopwatch:
    result: Result  # of the first call, with its time and the load's. Only a sound answer may be timed.
    _slot: Slot
    _connection: Connection

    def time(self, calls: int) -> list[float]:
        """The milliseconds of each. Raises Died, also for a call that fails."""
        # Each call of a warm-up may take the whole deadline. More than two are asked for only if quick.
        return list(self._ask({"time": calls}, deadlines=2 if calls > 1 else 1)["ms"])

    def peak_mb(self) -> float | None:
        """The most that the process has grown by since before the load. Raises Died."""
        peak: float | None = self._ask({"memory": True})["peak_mb"]
        return peak

    def _ask(self, question: dict[str, Any], deadlines: int = 1) -> dict[str, Any]:
        if not self._connection.is_alive:
            raise Died(Outcome.ERROR, "the case closed the output of its process")
        self._connection.request(wire.encode(question), self._slot.backend.timeout * deadlines)
        reply, _ = self._connection.receive(self._slot.should_stop)
        self._connection.take_log()
        if reply["event"] != "done":
            raise Died(Outcome.ERROR, reply["message"])
        return reply


@contextmanager
def open_stopwatch(slot: Slot, case: Case, info: CaseInfo) -> Iterator[Stopwatch]:
    """Runs and checks the case, and keeps its session and the backend's `lock` until the block ends."""
    connection = slot.ready()
    slot.cases_run += 1
    case = slot.as_given(case).case
    with sole_use(slot.backend, slot.should_stop):
        result = attempt(
            connection, slot.backend, case, slot.should_stop, info, hold=True, oracles=slot.oracles
        )
        watch = Stopwatch(result, slot, connection)
        yield watch
        if connection.is_alive:
            with suppress(Died):
                watch.time(0)  # drops the session


class Sample(NamedTuple):
    steady_ms: float
    first_ms: float
    load_ms: float
    peak_mb: float | None


def run_and_time(
    home: Path,
    judge: Judge,
    positions: Sequence[int],
    is_timed: bool,
    on_progress: Callable[[], None] = lambda: None,
) -> dict[int, Result]:
    """A shard's verdicts and, in a timed run, its timings."""
    slot = judge.slot
    is_timed = is_timed and not slot.makes_round_trips
    steps = itertools.count(1)

    def step() -> None:
        if not is_timed or next(steps) % (ROUNDS + 1) == 0:
            on_progress()

    with shared_use(home, slot.backend, slot.should_stop):
        results = judge.run(positions, step)
    return _measure(home, judge, results, step) if is_timed else results


def _measure(
    home: Path, judge: Judge, verdicts: Mapping[int, Result], step: Callable[[], None]
) -> dict[int, Result]:
    slot, pack, results = judge.slot, judge.pack, dict(verdicts)
    samples: dict[int, list[Sample]] = {
        at: [] for at, result in results.items() if has_sound_answer(result) and not result.flaky
    }
    for number in range(1, ROUNDS + 1):
        for _ in range(len(results) - len(samples)):
            step()
        positions = list(samples)
        if not positions:
            continue
        with exclusive_use(home, slot.backend, slot.should_stop):
            slot.close()
            for at, case in zip(positions, pack.read(positions), strict=True):
                taken = take_sample(slot, judge.policy.adjust(pack.infos[at], case), pack.infos[at])
                if isinstance(taken, Sample):
                    samples[at].append(taken)
                else:
                    message = f"{taken.message}\nit passed, then failed in round {number} of timing"
                    results[at] = taken._replace(message=message.strip(), flaky=True)
                    del samples[at]
                    slot.close()  # it may have been damaged
                step()
            slot.close()  # the judge must not inherit a process whose past it does not know
    for at, rounds in samples.items():
        results[at] = results[at].with_evidence(timing=summarise(rounds))
    return results


def take_sample(
    slot: Slot, case: Case, info: CaseInfo, may_time: Callable[[Result], bool] = has_sound_answer
) -> Sample | Result:
    with open_stopwatch(slot, case, info) as watch:
        first = watch.result
        if not may_time(first):
            return first
        try:
            steady_ms = _steady_ms(watch)
            return Sample(steady_ms, first.run_ms or 0.0, first.load_ms or 0.0, watch.peak_mb())
        except Died as death:
            require_room(claimed=str(death), case=info.name)
            return Result(death.outcome, f"while running: {death}", evidence=Evidence(stage="run"))


def _steady_ms(watch: Stopwatch) -> float:
    [call_ms] = watch.time(1)
    if call_ms > _LONG_CALL_MS:
        return watch.time(1)[0]
    call_ms = min(watch.time(_calls_in(_WARM_UP_MS, call_ms)))
    return median(watch.time(max(_FEWEST_CALLS, _calls_in(_SAMPLE_MS, call_ms))))


def _calls_in(budget_ms: float, call_ms: float) -> int:
    return max(1, int(budget_ms / max(call_ms, budget_ms / _MOST_CALLS)))


def summarise(samples: Sequence[Sample]) -> Timing:
    times = [sample.steady_ms for sample in samples]
    steady = median(times)
    deviation = _MAD_TO_DEVIATION * median(abs(each - steady) for each in times)
    peaks = [sample.peak_mb for sample in samples if sample.peak_mb is not None]
    return Timing(
        steady_ms=round(steady, 6),
        low_ms=round(min(times), 6),
        high_ms=round(max(times), 6),
        spread=round(deviation / steady, 4) if steady else 0.0,
        first_ms=round(median(sample.first_ms for sample in samples), 4),
        load_ms=round(median(sample.load_ms for sample in samples), 4),
        processes=len(samples),
        peak_mb=round(median(peaks), 1) if peaks else None,
    )
