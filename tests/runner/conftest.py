import sys
from contextlib import ExitStack

import pytest

from opverdict.backends.definition import Backend
from opverdict.runner.slot import Slot
from support.faults import faulty_variables


@pytest.fixture
def faulty_slot(tmp_path):
    """A real executor, for cases that no suite has and for what a report does not show."""
    with ExitStack() as cleanup:

        def faulty_slot(faults, **limits):
            options, env = {"module": "support.faulty_backend"}, faulty_variables(faults, tmp_path)
            slot = Slot(Backend("faulty", "onnx-backend", options, env=env, **limits), sys.executable)
            cleanup.callback(slot.close)
            return slot

        yield faulty_slot
