"""Works a run that compares its build's speed with another build's, on one seat."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from opverdict.backends.definition import Backend
from opverdict.core.errors import BrokenBackend, OpverdictError
from opverdict.core.result import Result
from opverdict.fleet.seats import Seat
from opverdict.runner.duel import Bout, duel
from opverdict.runner.quiet import alone, among_others
from opverdict.runner.slot import Slot
from opverdict.suites.pack import Pack


def proved_base(seat: Seat, base: Backend, should_stop: Callable[[], bool]) -> Slot:
    """Installed and past its canary, with no executor left running."""
    slot = seat.new_slot(base, should_stop)
    with among_others(seat.home, slot.backend, should_stop), closing(slot):
        slot.ready()
    return slot


def compare_builds(
    home: Path, base: Slot, head: Slot, pack: Pack, positions: Sequence[int]
) -> dict[int, Result]:
    """The head's results. Those that passed on both builds have a ratio."""
    base.should_stop = head.should_stop
    with alone(home, head.backend, head.should_stop):
        try:
            bouts = duel(base, head, pack, positions)
        except BrokenBackend:
            head.ready()  # raises if the fault is the head's or the host's
            with blaming_the_base():
                raise
    return {position: _with_ratio(bout) for position, bout in bouts.items()}


def _with_ratio(bout: Bout) -> Result:
    if bout.ratio is None:
        return bout.head
    return bout.head._replace(details={**(bout.head.details or {}), "ratio": bout.ratio._asdict()})


@contextmanager
def blaming_the_base() -> Iterator[None]:
    """So that it breaks this run, and is not taken for a fault of the host."""
    try:
        yield
    except BrokenBackend as error:
        raise OpverdictError(f"the build to compare with does not work: {error}") from error
