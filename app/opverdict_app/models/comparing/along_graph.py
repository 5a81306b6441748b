"""Compares the two sides on the model cut off after some of its nodes, and finds where they first part."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from opverdict.core.result import Outcome
from opverdict.core.text import printable, shorten
from opverdict.cutting.parting import Found, Stop, first_parting, spread
from opverdict.runner.prefix_process import OpenModel, PrefixProcess
from opverdict.runner.slot import Slot
from opverdict_app.models.comparing.answers import Answer, answer_of, gap_of, widest_gap
from opverdict_app.models.comparing.exact import ExactValues
from opverdict_app.models.rules.comparison import SIDES, GraphPoint

MOST_POINTS = 32  # that are spread over the graph; the search for the parting adds its own
_SECONDS = 60  # for those, since each loads most of the model on both sides
_LONGEST_NAME = 200


@dataclass
class Survey:
    slots: Sequence[Slot]
    prefixes: PrefixProcess
    model: OpenModel
    whole: Sequence[Answer]
    threshold: float
    exact: ExactValues
    points: dict[int, GraphPoint] = field(default_factory=dict)

    def find_parting(self) -> Found | None:
        """Fills `points` on the way."""
        base, head = (each.values for each in self.whole)
        hangs = any(each.result.outcome is Outcome.TIMEOUT for each in self.whole)  # and so would each look
        if hangs or not (base or head):
            return None
        stops, outputs = self.model.stops, set(base if base and head else ())
        known = {stop.position: self._note(stop, self.whole) for stop in stops if outputs >= set(stop.values)}
        deadline = time.monotonic() + _SECONDS
        for stop in spread(stops, MOST_POINTS):
            if stop.position not in known and time.monotonic() < deadline:
                known[stop.position] = self._look(stop)
        return first_parting(stops, known, self._look)

    def _look(self, stop: Stop) -> bool | None:
        case = self.prefixes.prefix(self.model, stop)
        return self._note(stop, [answer_of(slot, case) for slot in self.slots])

    def _note(self, stop: Stop, answers: Sequence[Answer]) -> bool | None:
        point = GraphPoint(
            position=stop.position,
            name=shorten(printable(stop.name), _LONGEST_NAME),
            operator=printable(stop.operator),
            case=self.exact.cases.get(stop.position),
            differs=True,
            gap=None,
            failure=None,
            base_error=None,
            head_error=None,
        )
        base, head = (each.values for each in answers)
        if base and head:
            found = widest_gap(stop.values, base, head, self.model.is_quantised)
            point.gap, point.differs = gap_of(found), not found.is_within(self.threshold)
            if (exact := self.exact.at(stop)).keys() >= set(stop.values):
                point.base_error, point.head_error = (
                    gap_of(widest_gap(stop.values, side, exact, self.model.is_quantised))
                    for side in (base, head)
                )
        elif [not each.values for each in answers] == [not each.values for each in self.whole]:
            side, (result, _) = next(pair for pair in zip(SIDES, answers, strict=True) if not pair[1].values)
            point.failure = f"{result.outcome} on the {side}: {result.message}"
        else:  # a side cannot run this part, although it runs the whole
            return None
        self.points[stop.position] = point
        return point.differs
