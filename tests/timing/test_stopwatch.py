from unittest.mock import Mock

import pytest

from opverdict.backends.definition import Backend
from opverdict.core.result import Outcome, Result
from opverdict.runner.slot import Slot
from opverdict.runner.timing import Stopwatch


@pytest.mark.parametrize(("calls", "seconds"), [(1, 10), (2, 20), (50, 20)])
def test_two_calls_that_each_meet_the_deadline_are_no_timeout_and_a_hang_is_still_ended(calls, seconds):
    connection = Mock(**{"receive.return_value": ({"event": "done", "ms": [1.0] * calls}, b"")})
    slot = Slot(Backend("cpu", "onnxruntime", timeout=10), "python")

    Stopwatch(Result(Outcome.PASS), slot, connection).time(calls)

    assert connection.request.call_args.args[1] == seconds
