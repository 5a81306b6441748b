"""A backend with planted faults, and ways to reduce a model on it."""

import sys
from contextlib import ExitStack, closing

import onnx
import pytest

from opverdict.backends.definition import Backend
from opverdict.core.values import from_numpy
from opverdict.cutting.source import Source
from opverdict.process.child import never
from opverdict.reducing.draft import Draft
from opverdict.reducing.expected import Oracles
from opverdict.reducing.search import Search
from opverdict.reducing.trials import Trials
from opverdict.runner.slot import Slot
from support.planted import PLANTED, planting


@pytest.fixture
def draft_of(tmp_path):
    def draft_of(model, **inputs):
        onnx.save(model, tmp_path / "given.onnx")
        return Draft.of(Source(tmp_path / "given.onnx"), {name: from_numpy(x) for name, x in inputs.items()})

    return draft_of


@pytest.fixture
def search_of(tmp_path):
    """As other code uses the reducer, without the command."""
    with ExitStack() as stack:

        def search_of(draft, faults, **settings):
            backend = Backend("planted", PLANTED, {"faults": faults}, **settings)
            slot = stack.enter_context(closing(Slot(backend, sys.executable)))
            oracles = stack.enter_context(closing(Oracles(tmp_path, slot.backend.memory_mb, never)))
            return Search(stack.enter_context(closing(Trials(slot, tmp_path, oracles))), draft)

        yield search_of


@pytest.fixture
def plant(cli):
    """Defines the backend `planted` for the command."""
    return planting(cli)
