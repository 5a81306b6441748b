"""Times a pack's cases on two slots in turns, with more rounds for those that are still undecided."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field

from opverdict.core.errors import OpverdictError
from opverdict.core.ratios import MOST_ROUNDS, Round, compare, round_of
from opverdict.core.result import Outcome, Result
from opverdict.core.text import printable, shorten
from opverdict.core.timing import Ratio
from opverdict.runner.connection import Died
from opverdict.runner.policy import Policy
from opverdict.runner.slot import Slot
from opverdict.runner.stopwatch import Stopwatch, holding
from opverdict.suites.pack import Pack

_BASE, _HEAD = 0, 1
_BURST_MS = 3.0  # short, so that the host has little time to change between neighbours
_MOST_CALLS = 50  # in a burst
_TURNS_MS = 80.0  # what the bursts of one case should take in one round
_FEWEST_PAIRS, _MOST_PAIRS = 4, 12  # of bursts


@dataclass
class Bout:
    """One case on both sides. It has a ratio only if it passed on both, in every round."""

    results: list[Result] = field(default_factory=lambda: [Result(Outcome.SKIPPED)] * 2)
    rounds: list[Round] = field(default_factory=list)
    ratio: Ratio | None = None

    @property
    def base(self) -> Result:
        return self.results[_BASE]

    @property
    def head(self) -> Result:
        return self.results[_HEAD]

    @property
    def has_passed(self) -> bool:
        return all(result.outcome is Outcome.PASS for result in self.results)


def duel(
    base: Slot,
    head: Slot,
    pack: Pack,
    positions: Sequence[int],
    on_progress: Callable[[], None] = lambda: None,
    on_round: Callable[[int, int], None] = lambda number, cases: None,
) -> dict[int, Bout]:
    """By position. The caller keeps the host quiet; both slots are closed on return.

    Raises BrokenBackend and Stopped, as a slot does.
    """
    slots = (base, head)
    for backend in (slot.backend for slot in slots):
        if backend.direction == "export" or backend.adapter == "converter":
            raise OpverdictError(f"{backend.name} is tested as a converter, and has no run to time")
    policies = [Policy(slot.backend) for slot in slots]
    bouts = {position: Bout() for position in positions}
    undecided = list(bouts)
    for number in range(MOST_ROUNDS):
        if not undecided:
            break
        on_round(number + 1, len(undecided))
        order = (_HEAD, _BASE) if number % 2 else (_BASE, _HEAD)
        with _fresh([slots[side] for side in order]):
            for position in undecided:
                _meet(slots, policies, order, pack, position, bouts[position], number // 2)
                on_progress()
        ratios = compare({position: bout.rounds for position, bout in bouts.items() if bout.has_passed})
        for position in undecided:
            bouts[position].ratio = ratios.get(position)
        undecided = [position for position in undecided if _is_undecided(bouts[position])]
    return bouts


def _is_undecided(bout: Bout) -> bool:
    return bout.has_passed and (bout.ratio is None or bout.ratio.verdict == "inconclusive")


@contextmanager
def _fresh(slots: Sequence[Slot]) -> Iterator[None]:
    try:
        for slot in slots:
            slot.close()
            slot.start()
        yield
    finally:
        for slot in slots:
            slot.close()


def _meet(
    slots: Sequence[Slot],
    policies: Sequence[Policy],
    order: tuple[int, int],
    pack: Pack,
    position: int,
    bout: Bout,
    core: int,
) -> None:
    info, case = pack.infos[position], pack.case(position)
    with ExitStack() as stack:
        watches = {}
        for side in order:
            if reason := policies[side].skip_reason(info, case):
                bout.results[side] = Result(Outcome.SKIPPED, reason)
                continue
            watches[side] = stack.enter_context(holding(slots[side], policies[side].adjust(info, case), info))
            bout.results[side] = watches[side].result
        if bout.has_passed:
            for slot in slots:
                stack.enter_context(_pinned(slot, core))
            _take_turns(watches, order, bout)
    for slot, result in zip(slots, bout.results, strict=True):
        if result.outcome in (Outcome.WRONG, Outcome.ERROR):
            slot.check_health()  # a device error would fail every later case of the process


def _take_turns(watches: dict[int, Stopwatch], order: tuple[int, int], bout: Bout) -> None:
    """A B B A, so that a steady drift of the host falls on both alike."""
    bursts: dict[int, list[list[float]]] = {side: [] for side in order}
    call_ms, side = _BURST_MS / _MOST_CALLS, order[0]
    try:
        for side in order:  # the warm-up
            call_ms = max(call_ms, min(watches[side].time(2)))
        calls = math.ceil(_BURST_MS / call_ms)
        pairs = min(max(_TURNS_MS / (2 * calls * call_ms), _FEWEST_PAIRS), _MOST_PAIRS)
        for side in (*order, *reversed(order)) * round(pairs / 2):
            bursts[side].append(watches[side].time(calls))
    except Died as death:
        bout.results[side] = Result(death.outcome, printable(shorten(f"while being timed: {death}")))
    else:
        bout.rounds.append(round_of(bursts[_BASE], bursts[_HEAD]))


@contextmanager
def _pinned(slot: Slot, core: int) -> Iterator[None]:
    """Cores differ in speed from moment to moment, so both sides use the same one.

    Only the calling thread is pinned, and only after the first call has started the runtime's own.
    """
    connection = slot.start()
    pid = connection.worker_pid
    if pid is None or slot.backend.options.get("threads", 1) != 1 or not hasattr(os, "sched_setaffinity"):
        yield
        return
    cores = sorted(os.sched_getaffinity(0))
    with suppress(OSError):
        os.sched_setaffinity(pid, [cores[core % len(cores)]])
    yield
    if connection.is_alive:
        with suppress(OSError):
            os.sched_setaffinity(pid, cores)
