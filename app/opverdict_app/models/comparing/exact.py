"""The oracles' values, which the cases of a cut expect."""

import math
from dataclasses import dataclass
from functools import cached_property

from opverdict.core.case import Case
from opverdict.cutting.manifest import WHOLE, CutManifest
from opverdict.cutting.parting import Stop
from opverdict.suites.pack import Pack
from opverdict_app.models.comparing.answers import Values


@dataclass(frozen=True)
class ExactValues:
    pack: Pack
    record: CutManifest

    @cached_property
    def cases(self) -> dict[int, str | None]:
        """By the position of the node."""
        return {node.position: node.case for node in self.record.nodes}

    @cached_property
    def whole(self) -> Case:
        return self.pack.case(self._places[WHOLE])

    @property
    def doubt(self) -> str | None:
        """Why some output has no exact values. One that is open only to rounding still has them."""
        is_random = self.record.is_open and any(node.is_open for node in self.record.nodes)
        return self.record.unvouched or (self.pack.infos[self._places[WHOLE]].disputed if is_random else None)

    @property
    def outputs(self) -> Values:
        known = self.whole.data_sets[0].outputs
        return {name: known[name] for name in self.record.settled} if self.doubt else known

    def at(self, stop: Stop) -> Values:
        case = self.cases.get(stop.position)
        if case is None or stop.position >= self._first_unknown:
            return {}
        return self.pack.case(self._places[case]).data_sets[0].outputs

    @cached_property
    def _places(self) -> dict[str, int]:
        return {info.name: at for at, info in enumerate(self.pack.infos)}

    @cached_property
    def _first_unknown(self) -> float:
        nodes = self.record.nodes if self.doubt else []
        return next((node.position for node in nodes if node.is_open or node.uncut), math.inf)
