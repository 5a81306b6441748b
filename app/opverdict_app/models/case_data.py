"""The shapes and the unusual values that a suite's case is fed, for saying what sets its failure off."""

import functools
import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from opverdict.core import dtypes
from opverdict.core.values import Tensor
from opverdict_app.models.rules.cautions import CaseData
from opverdict_app.runs.pack_files import find_case
from opverdict_app.runs.rules.outcome_index import PackIndex

_MOST_ELEMENTS = 1 << 16  # that are looked at
_LARGE_INTEGER = 1 << 24  # beyond it, a detour through float32 loses digits
_HUGE, _TINY = 1e4, 1e-30


@functools.lru_cache(maxsize=20_000)
def data_of(pack: Path, index: PackIndex, position: int) -> CaseData:
    """Empty if the pack is no longer on this host."""
    case = find_case(pack, index.cases, position)
    inputs = case.data_sets[0].inputs.values() if case and case.data_sets else ()
    tensors = [each for each in inputs if isinstance(each, Tensor)]
    return CaseData([each.shape for each in tensors], tuple(dict.fromkeys(_oddities(tensors))))


def _oddities(tensors: Sequence[Tensor]) -> Iterator[str]:
    for tensor in tensors:
        kind = dtypes.BY_NAME[tensor.dtype].kind
        if not math.prod(tensor.shape):
            yield "an empty input"
        elif kind in ("float", "int"):
            with np.errstate(all="ignore"):
                values = tensor.numpy().reshape(-1)[:_MOST_ELEMENTS].astype(np.float64)
            sizes = np.abs(values[np.isfinite(values)])
            found = {
                "a NaN": np.isnan(values),
                "an infinity": np.isinf(values),
                "integers beyond 2²⁴": (sizes > _LARGE_INTEGER) & (kind == "int"),
                "very large values": (sizes > _HUGE) & (kind == "float"),
                "values next to zero": (sizes > 0) & (sizes < _TINY),
                "a negative zero": (values == 0) & np.signbit(values),
            }
            yield from (words for words, places in found.items() if places.any())
