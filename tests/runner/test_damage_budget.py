"""The search for a harmful case ends in time on a runtime whose every case is slow."""

from types import SimpleNamespace

import pytest

from opverdict.core.result import Outcome, Result
from opverdict.runner import damage

HARMFUL, VICTIM = 3, 200


@pytest.mark.parametrize(("seconds_each", "found"), [(0.01, HARMFUL), (1, None)])
def test_a_search_stops_when_its_time_is_spent(monkeypatch, seconds_each, found):
    clock, in_process = SimpleNamespace(now=0), []
    monkeypatch.setattr(damage, "time", SimpleNamespace(monotonic=lambda: clock.now))

    def attempt(position):
        clock.now += seconds_each
        in_process.append(position)
        return Result(Outcome.WRONG if position == VICTIM and HARMFUL in in_process else Outcome.PASS)

    slot = SimpleNamespace(drop_executor=in_process.clear, ready=lambda: None)
    pack = SimpleNamespace(infos=[SimpleNamespace(operators=[f"Op{at}"]) for at in range(VICTIM + 1)])
    search = damage.DamageSearch(slot, pack, attempt)
    culprit = search.culprit(range(VICTIM), VICTIM)
    assert (culprit and culprit.position) == found
    assert search.is_exhausted == (found is None)
    assert clock.now < 310
    assert not in_process
