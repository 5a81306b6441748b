"""What a wrong result keeps of the runtime's answer, as `Evidence.answer`.

data_set   the number of the data set that was answered wrongly
tolerance  the one that was applied, which a backend's settings may have changed
outputs    the whole answer in the order of the graph's outputs, if it is small
excerpts   otherwise, an Excerpt of the first tensors that differ
"""

from __future__ import annotations

import base64
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

from opverdict.core import dtypes
from opverdict.core.case import Case
from opverdict.core.compare import compare_values
from opverdict.core.values import Tensor, Value

MAX_WHOLE = 14_000  # characters of JSON, which leaves a result's evidence room for the log and the placement
_MAX_EXCERPTS = 2
_MAX_RANK = 32  # NumPy's


class KeptAnswer(NamedTuple):
    data_set: int
    outputs: list[Value]  # follows `Case.output_names`


def keep_answer(case: Case, data_set: int, actual: Sequence[Value]) -> dict[str, Any]:
    kept = {"data_set": data_set, "tolerance": dict(vars(case.tolerance))}
    if sum(len(tensor.data) for _, tensor in tensors_in("", list(actual))) <= MAX_WHOLE:
        whole = [_encode(value) for value in actual]
        if len(json.dumps(whole)) <= MAX_WHOLE:
            return {**kept, "outputs": whole}
    from opverdict.core.excerpts import compare_excerpt  # loads NumPy

    differing = (
        compare_excerpt(place, got, wanted, case.tolerance).to_json()
        for place, got, wanted in paired_tensors(case, KeptAnswer(data_set, list(actual)))
        if got and wanted and compare_values(got, wanted, case.tolerance)
    )
    return {**kept, "excerpts": list(islice(differing, _MAX_EXCERPTS))}


def whole_answer(kept: Mapping[str, Any] | None) -> KeptAnswer | None:
    """None unless it was kept whole. A submitted one may hold anything."""
    if kept is None:
        return None
    try:
        return KeptAnswer(_count(kept["data_set"]), [_decode(value) for value in kept["outputs"]])
    except (LookupError, TypeError, ValueError, RecursionError):
        return None


def tensors_in(place: str, value: Value) -> Iterator[tuple[str, Tensor]]:
    """Each with its place, such as `y[2]` for an item of a sequence."""
    if isinstance(value, Tensor):
        yield place, value
    elif value is not None:
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from tensors_in(f"{place}[{key!r}]", item)


def paired_tensors(case: Case, answer: KeptAnswer) -> Iterator[tuple[str, Tensor | None, Tensor | None]]:
    """The place, actual and expected tensor, throughout the outputs that are compared."""
    actual = dict(zip(case.output_names, answer.outputs))
    for name, value in case.data_sets[answer.data_set].outputs.items():
        got, wanted = dict(tensors_in(name, actual.get(name))), dict(tensors_in(name, value))
        for place in {**wanted, **got}:
            yield place, got.get(place), wanted.get(place)


def _encode(value: Value) -> Any:
    if isinstance(value, Tensor):
        data = base64.b64encode(value.data).decode()
        return {"dtype": value.dtype, "shape": list(value.shape), "base64": data}
    if isinstance(value, dict):
        return {"map": [[key, _encode(item)] for key, item in value.items()]}
    return None if value is None else {"sequence": [_encode(item) for item in value]}


def _decode(kept: Any) -> Value:
    if kept is None:
        return None
    if "sequence" in kept:
        return [_decode(item) for item in kept["sequence"]]
    if "map" in kept:
        return {key: _decode(item) for key, item in kept["map"]}
    dtype, shape = dtypes.BY_NAME[kept["dtype"]], tuple(map(_count, kept["shape"]))
    data = base64.b64decode(kept["base64"], validate=True)
    if dtype.kind == "string":
        texts = json.loads(data)
        is_sound = isinstance(texts, list) and [*map(type, texts)] == [str] * len(texts)
        is_sound = is_sound and len(texts) == math.prod(shape)
    else:
        is_sound = len(data) == math.prod(shape) * dtype.itemsize
    # NumPy refuses even an empty array whose other dimensions overflow.
    if not is_sound or len(shape) > _MAX_RANK or math.prod(filter(None, shape)) >= 2**56:
        raise ValueError("the data does not fill the shape")
    return Tensor(dtype.name, shape, data)


def _count(number: Any) -> int:
    if type(number) is not int or number < 0:
        raise ValueError("not a count")
    return number
