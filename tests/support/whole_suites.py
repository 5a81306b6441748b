"""What must hold for each of the generated suites."""

from collections import Counter

import numpy as np

from opverdict.core.compare import compare_values
from opverdict.core.values import Tensor, from_numpy
from opverdict.generated.numbers import rounded
from opverdict.generated.reviews import load_reviews
from support.spoilt_answers import excused_faults

PLAIN_ERRORS = {
    "float32": 1.01,
    "float16": 1.1,
    "bfloat16": 1.2,
}  # factors that a tolerance should not excuse


def scaled_answers(pack, dtype, factor):
    """By operator, how many cases were given their answer times the factor, and how many accepted it.

    Single cases may: what is left after a cancellation has no right digits.
    """
    positions = [
        at
        for at, info in enumerate(pack.infos)
        # onnxruntime's own operators also make floats of integers.
        if not info.disputed and (info.dtype == dtype or info.name.startswith("com.microsoft."))
    ]
    tried, accepted = Counter(), Counter()
    for position, case in zip(positions, pack.read(positions), strict=True):
        expected = case.data_sets[0].outputs[case.output_names[0]]
        if isinstance(expected, Tensor) and expected.dtype == dtype:
            right = expected.numpy().astype(np.float64)
            if np.any(np.isfinite(right) & (np.abs(right) > 1e-3)):
                wrong = from_numpy(rounded(np.where(np.isfinite(right), right * factor, right), dtype))
                operator = pack.infos[position].subjects[0]
                tried[operator] += 1
                accepted[operator] += not compare_values(wrong, expected, case.tolerance)
    return tried, accepted


def mostly_accepted(tried, accepted):
    return {name: (count, tried[name]) for name, count in accepted.items() if count > tried[name] / 2}


def amnesties(pack):
    positions = [at for at, info in enumerate(pack.infos) if info.disputed]
    cases = zip((pack.infos[at] for at in positions), pack.read(positions), strict=True)
    return [(info.name, fault) for info, case in cases for fault in excused_faults(case)]


def reviews_without_example(pack, suite):
    """That the pack has, and that their own patterns cover."""
    names = {info.name for info in pack.infos}
    reviews = [each for each in load_reviews() if each.suite == suite]
    assert reviews
    return [r.example for r in reviews if r.example not in names or not r.covers(r.backends[0], r.example)]
