"""From a dispute about one node to the readings of a case's outputs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from opverdict.core.case import Reading, Readings
from opverdict.core.values import Tensor, Value, from_numpy
from opverdict.generated.accuracy import Allowance, row_shares
from opverdict.generated.disputes import Alternative
from opverdict.generated.drafts import Draft
from opverdict.generated.evaluation import Evaluation, evaluate
from opverdict.generated.numbers import Undefined, dtype_of, rounded


def readings_of(draft: Draft, run: Evaluation) -> Readings:
    """Raises Undefined where what the spec allows cannot be followed to the outputs."""
    disputes = {0: draft.disputed} if draft.disputed else run.disputes
    if not disputes:
        return Readings()
    if len(disputes) > 1:
        raise Undefined("several nodes are disputed")
    [(position, dispute)] = disputes.items()
    expected, found = Reading((_frozen(run.values, draft.outputs),)), []
    for alternative in dispute.alternatives():
        reading = _reading(draft, run, position, alternative)
        if reading != expected and reading not in found:
            found.append(reading)
    return Readings(tuple(found), dispute.may_refuse)


def unspecified_in(masks: Mapping[str, Any], outputs: Sequence[str]) -> dict[int, Tensor]:
    return {
        at: cast(Tensor, from_numpy(masks[name].copy())) for at, name in enumerate(outputs) if name in masks
    }


def row_shares_in(run: Evaluation, allowance: Allowance, outputs: Sequence[str]) -> dict[int, Tensor]:
    """`allowance` is the run's, as the case has it."""
    shares = {
        at: row_shares(allowance, run.dtypes, run.rows[x]) for at, x in enumerate(outputs) if x in run.rows
    }
    return {at: cast(Tensor, from_numpy(each)) for at, each in shares.items() if (each < 1).any()}


def former_readings(draft: Draft, today: Evaluation, then: Evaluation) -> Readings:
    """What an evaluation by earlier definitions allows. Empty if that is only today's answer."""
    readings, answer = readings_of(draft, then), _frozen(then.values, draft.outputs)
    if answer == _frozen(today.values, draft.outputs) and readings == readings_of(draft, today):
        return Readings()
    return replace(readings, each=(Reading((answer,)), *readings.each))


def _reading(draft: Draft, run: Evaluation, position: int, alternative: Alternative) -> Reading:
    names, later = draft.nodes[position].output, draft.nodes[position + 1 :]
    if later and (len(alternative.choices) > 1 or alternative.open or alternative.bounds):
        raise Undefined("later nodes mix elements that are in doubt")
    choices: list[tuple[Value, ...]] = []
    for choice in alternative.choices:
        changed = {
            name: rounded(value, dtype_of(run.values[name]))
            for name, value in zip(names, choice, strict=False)
            if name
        }
        found = evaluate(later, run.values | changed, draft.opset, imports=draft.imports)
        outputs = _frozen(found.values, draft.outputs)
        if outputs not in choices:
            choices.append(outputs)

    def by_output(given: Mapping[int, Any]) -> Iterator[tuple[int, Tensor, Any]]:
        for at, value in given.items():
            if at < len(names) and names[at] in draft.outputs:
                output = draft.outputs.index(names[at])
                like = choices[0][output]
                assert isinstance(like, Tensor)
                yield output, like, value

    return Reading(
        tuple(choices),
        {at: _tensor(mask, "bool", like) for at, like, mask in by_output(alternative.open) if np.any(mask)},
        {
            at: (_tensor(low, like.dtype, like), _tensor(high, like.dtype, like))
            for at, like, (low, high) in by_output(alternative.bounds)
        },
    )


def _frozen(values: Mapping[str, Any], names: Sequence[str]) -> tuple[Value, ...]:
    return tuple(from_numpy(values[name]) for name in names)


def _tensor(values: Any, dtype: str, like: Tensor) -> Tensor:
    tensor = from_numpy(rounded(np.broadcast_to(values, like.shape).copy(), dtype))
    assert isinstance(tensor, Tensor)
    return tensor
