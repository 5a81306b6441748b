"""Has a child cut a model off after any of its nodes, since that needs onnx."""

import re
import sys
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from opverdict.backends.definition import Backend
from opverdict.core import wire
from opverdict.core.case import NO_ERROR, Case, DataSet, ModelFile
from opverdict.core.errors import OpverdictError
from opverdict.cutting.parting import Stop
from opverdict.process.child import never
from opverdict.process.scratch import scratch
from opverdict.runner.connection import Connection, Died

_MODULE = "opverdict.cutting.prefixes"
_SECONDS = 600
_QUANTISED = re.compile("[Qq]uantize|QLinear|Integer")


class OpenModel(NamedTuple):
    whole: Case  # like each prefix, it expects nothing, so that any answer passes
    size: int  # in nodes
    stops: list[Stop]

    @property
    def is_quantised(self) -> bool:
        return any(_QUANTISED.search(stop.operator) for stop in self.stops)


class PrefixProcess:
    """Serves one model at a time."""

    def __init__(self) -> None:
        self._connection: Connection | None = None
        self._files = ExitStack()

    def dimensions(self, model: Path) -> list[str]:
        return list(self._ask({"dimensions_of": str(model)})["names"])

    def open(self, model: Path, whole: Case) -> OpenModel:
        self._files.close()
        folder = self._files.enter_context(scratch())
        reply = self._ask({"open": str(model), "folder": str(folder)})
        unjudged = replace(whole, data_sets=(DataSet(whole.data_sets[0].inputs, {}),))
        return OpenModel(unjudged, reply["size"], [Stop(*row) for row in reply["stops"]])

    def prefix(self, model: OpenModel, stop: Stop) -> Case:
        """Its file lasts until the next is asked for."""
        reply = self._ask({"position": stop.position})
        given = model.whole.data_sets[0].inputs
        inputs = {name: value for name, value in given.items() if name in reply["inputs"]}
        file, outputs = ModelFile(Path(reply["path"])), tuple(reply["outputs"])
        return Case(file, outputs, (DataSet(inputs, {}),), NO_ERROR, sizes=model.whole.sizes)

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._files.close()

    def _ask(self, question: dict[str, Any]) -> dict[str, Any]:
        if self._connection is None or not self._connection.is_alive:
            self._connection = Connection(sys.executable, Backend("prefixes", ""), _MODULE)
        self._connection.request(wire.encode(question), _SECONDS)
        try:
            reply, _ = self._connection.receive(never)
        except Died as death:
            raise OpverdictError(f"the model could not be read: {death}") from death
        if "failure" in reply:
            raise OpverdictError(reply["failure"])
        return reply
