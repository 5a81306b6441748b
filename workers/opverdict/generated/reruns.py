"""Joins trials that one model can serve, to find what a session wrongly keeps from run to run."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import replace

import numpy as np

from opverdict.generated.drafts import Draft
from opverdict.generated.evaluation import evaluate
from opverdict.generated.numbers import Array, Undefined

_MOST_JOINED = 3


def joined(drafts: Iterable[Draft], name: str) -> Draft | None:
    """Runs a few that differ in their shapes, and then the first again. None if no two fit one model."""
    by_model: defaultdict[Hashable, dict[Hashable, Draft]] = defaultdict(dict)
    for draft in drafts:
        if tensors := _tensors(draft):
            kinds = tuple((key, each.dtype, each.ndim) for key, each in tensors.items())
            shapes = tuple(each.shape for each in tensors.values())
            by_model[draft.nodes[0].SerializeToString(), kinds].setdefault(shapes, draft)
    fitting = list(max(by_model.values(), key=len, default={}).values())
    if len(fitting) < 2:
        return None
    first, *others = fitting[:_MOST_JOINED]
    reruns = [each.values for each in (*others, first)]
    return replace(first, name=name, constants=(), has_dynamic_shapes=True, reruns=reruns)


def _tensors(draft: Draft) -> dict[str, Array] | None:
    """Inputs and outputs, if there is nothing about them that has cases of its own or is in doubt."""
    try:
        found = evaluate(draft.nodes, draft.values, draft.opset)
    except Undefined:
        return None
    is_plain = all(isinstance(each, np.ndarray) and each.size for each in found.values.values())
    return found.values if is_plain and not (draft.disputed or found.disputed) else None
