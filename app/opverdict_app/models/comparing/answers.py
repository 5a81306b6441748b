"""Puts a model, or a part of it, to both sides, and measures what they answer."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from opverdict.core.case import Case
from opverdict.core.closeness import Closeness, closeness, furthest
from opverdict.core.result import ANSWERED, Result
from opverdict.core.text import printable
from opverdict.core.values import Tensor, Value
from opverdict.runner.attempt import attempt
from opverdict.runner.slot import Slot
from opverdict_app.models.rules.comparison import ComparedOutput, Gap, nearer_side

Values = Mapping[str, Value]


class Answer(NamedTuple):
    result: Result
    values: Values | None  # None if it gave none


def has_answer(result: Result) -> bool:
    """Of a case that expects nothing."""
    return result.outcome in ANSWERED


def answer_of(slot: Slot, case: Case) -> Answer:
    kept: list[Value] = []

    def keep(outputs: list[Value]) -> None:
        kept[:] = outputs

    once = slot.backend.overridden({"is_checked": False})
    result = attempt(slot.ready(), once, case, slot.should_stop, on_answer=keep)
    if not has_answer(result):
        slot.drop_executor()  # after a device error, every later model would fail too
        return Answer(result, None)
    return Answer(result, dict(zip(case.output_names, kept, strict=True)))


def gap_of(found: Closeness) -> Gap:
    return Gap(**found._asdict())


def widest_gap(names: Collection[str], one: Values, other: Values, is_quantised: bool) -> Closeness:
    return furthest(closeness(one[name], other[name], is_quantised) for name in names)


def compare_outputs(
    names: Sequence[str], base: Values, head: Values, exact: Values, share: float
) -> list[ComparedOutput]:
    outputs = []
    for name in names:
        found = closeness(base[name], head[name])
        errors = [gap_of(closeness(side[name], exact[name])) for side in (base, head) if name in exact]
        base_error, head_error = errors or (None, None)
        output = ComparedOutput(
            **found._asdict(),
            name=printable(name),
            form=_form(base[name]),
            agrees=found.is_within(share),
            top1=found.same_top / found.rows if found.rows else None,
            base_error=base_error,
            head_error=head_error,
            nearer=nearer_side(*errors) if errors else None,
        )
        outputs.append(output)
    return outputs


def _form(value: Value) -> str:
    if isinstance(value, Tensor):
        return f"{value.dtype}{list(value.shape)}"
    return "empty" if value is None else "sequence" if isinstance(value, list) else "map"
