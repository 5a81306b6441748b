"""Asks the oracles what a case may lose in a lower precision.

They run in their own process, with a deadline and a memory cap, since a user's case may be a whole model.
"""

import sys
from collections.abc import Callable
from typing import Any

from opverdict.backends.definition import Backend
from opverdict.core import wire
from opverdict.core.case import Case, ModelFile
from opverdict.core.kept_answer import tensors_in
from opverdict.runner.connection import Connection, Died

_MODULE = "opverdict.generated.precision_process"
_SECONDS = 300
_GROWTH = 10  # they hold a case in float64, and several roundings of it


class NoBound(Exception):
    """The oracles cannot run this case."""


def megabytes_of(case: Case, data_set: int) -> float:
    """The model with its weights, and one data set."""
    data, model = case.data_sets[data_set], case.model
    size = sum(len(each.data) for _, each in tensors_in("", [*data.inputs.values(), *data.outputs.values()]))
    if isinstance(model, ModelFile):
        files = [model.path.parent / name for name in (model.path.name, *model.external_data)]
        return (size + sum(file.stat().st_size for file in files if file.exists())) / 2**20
    return (size + len(model)) / 2**20


class OracleProcess:
    """It starts when it is first asked."""

    def __init__(self, memory_mb: int, should_stop: Callable[[], bool]) -> None:
        self._limits = Backend("oracles", "", memory_mb=memory_mb)
        self._should_stop = should_stop
        self._connection: Connection | None = None

    def bounds(self, case: Case, data_set: int, precision: str) -> Any:
        """What `generated.precision.bounds_of` gives, as lists of tensors."""
        if (needed := _GROWTH * megabytes_of(case, data_set)) > self._limits.memory_mb:
            raise NoBound(f"a case of this size needs a memory cap of {needed:,.0f} MB or more")
        if self._connection is None or not self._connection.is_alive:
            self._connection = Connection(sys.executable, self._limits, _MODULE)
        body, inputs = wire.Body(), case.data_sets[data_set].inputs
        header = {
            "model": str(case.model.path)
            if isinstance(case.model, ModelFile)
            else body.add_bytes(case.model),
            "inputs": [[name, body.add_value(value)] for name, value in inputs.items()],
            "precision": precision,
        }
        self._connection.request(wire.stream(header, body), _SECONDS)
        try:
            reply, values = self._connection.receive(self._should_stop)
        except Died as death:
            raise NoBound(f"the oracles stopped: {death}") from death
        if "failure" in reply:
            raise NoBound(reply["failure"])
        return wire.read_value(reply["bounds"], values)

    def close(self) -> None:
        if self._connection:
            self._connection.close()
