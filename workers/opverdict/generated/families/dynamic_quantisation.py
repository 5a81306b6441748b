"""DynamicQuantizeLinear."""

from collections.abc import Iterator

import numpy as np

from opverdict.generated.accuracy import ROUNDED
from opverdict.generated.disputes import OVERFLOW, Dispute, whole
from opverdict.generated.drafts import Trial
from opverdict.generated.families.quantisation import quantised, slack
from opverdict.generated.numbers import Undefined, limits
from opverdict.generated.oracles import Answer, Call, oracle
from opverdict.generated.pairwise import label
from opverdict.generated.samplers import forms
from opverdict.generated.sites import LENGTHS, Site


@oracle("DynamicQuantizeLinear")
def dynamic_quantize_linear(call: Call) -> Answer:
    x = call.input(0)
    if not x.size or not np.isfinite(x).all():
        raise Undefined("the data have no finite range")
    low, high = min(0.0, x.min()), max(0.0, x.max())
    scale = (high - low) / 255 or 1.0
    doubt = 0.0 if np.frexp(scale)[0] == 0.5 else slack("float32")  # a power of two divides exactly
    zero = quantised(np.array(-low / scale), doubt, np.array(0), "uint8")
    y = quantised(x / scale, doubt, zero, "uint8")
    overflows = high - low > limits("float32")[1]
    disputed = Dispute(OVERFLOW, lambda: [whole(np.zeros_like(y), np.inf, 0)]) if overflows else None
    return Answer([y, np.array(scale), zero], ROUNDED, disputed)


@forms("DynamicQuantizeLinear")
def ranges(site: Site) -> Iterator[Trial]:
    yield Trial("plain", [site.uniform((3, 5))], outputs=3)
    yield Trial("dynamic", [site.uniform((3, 5))], outputs=3, has_dynamic_shapes=True)
    yield Trial("constant", [site.uniform((3, 5))], outputs=3, constants=[0])
    for length in LENGTHS[1:]:
        x = site.uniform((length,))
        x[-1] = 5 if length % 2 else -5  # the range is decided in the tail
        yield Trial(label(length=length), [x], outputs=3)
    spans = {"positive": (1, 9), "negative": (-9, -1), "large": (-1e30, 3e30), "tiny": (-1e-30, 3e-30)}
    for name, span in spans.items():
        yield Trial(name, [site.uniform((19,), *span)], outputs=3)
    for name, data in {
        "scalar": 3.0,
        "negative-scalar": -3.0,
        "all-zero": [0.0] * 5,
        "all-equal": [2.0] * 5,
        "ties": [-127, 128, *(np.arange(-9, 10) + 0.5)],
        "tied-zero-point,down": [-2.5, 252.5, 1, 2],
        "tied-zero-point,up": [-3.5, 251.5, 1, 2],
    }.items():
        yield Trial(name, [site.of(data)], outputs=3)
