"""onnxruntime's forms of Gelu."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from opverdict.generated.accuracy import Allowance
from opverdict.generated.drafts import Trial
from opverdict.generated.families import unary, unary_trials
from opverdict.generated.families.contrib.composition import modelling
from opverdict.generated.oracles import Answer, Call
from opverdict.generated.pairwise import label, pairwise
from opverdict.generated.samplers import forms, values
from opverdict.generated.sites import Site

_GELU, _FAST, _BIASED, _QUICK = (f"com.microsoft.{kind}Gelu" for kind in ("", "Fast", "Bias", "Quick"))


@modelling("Gelu", 1)
@modelling("FastGelu", 2)
@modelling("BiasGelu", 2)
def gelu(call: Call) -> Answer:
    x = np.asarray(call.input(0) + call.input(1, 0.0))
    if call.operator != _FAST:
        return unary.gelu(replace(call, typed=[x]))
    answer = unary.gelu(replace(call, typed=[x], attributes={"approximate": "tanh"}))
    # The docs round the formula's constants to six places.
    return replace(answer, allowance=answer.allowance + Allowance(at_best="float32"))


modelling("QuickGelu", 1, "alpha")(unary.swish)
forms(_GELU, _QUICK)(unary_trials.shapes)
values(_GELU, _FAST, _BIASED, _QUICK)(unary_trials.float_edges)
values(_GELU, _FAST, _BIASED, _QUICK)(unary_trials.tails)


@forms(_FAST, _BIASED)
def biases(site: Site) -> Iterator[Trial]:
    for shape in ((3, 13), (1,), (2, 3, 16), (2, 1, 2, 33), (5, 1), (2, 0, 3), (2, 4100)):
        inputs = [site.uniform(shape), site.uniform(shape[-1:], -1, 1)]
        yield Trial(label(shape=shape), inputs, constants=[1])
        yield Trial(label("fed", shape=shape), inputs, has_dynamic_shapes=True)
        if site.operator == "FastGelu":
            yield Trial(label("no_bias", shape=shape), inputs[:1])


@forms(_QUICK)
def slopes(site: Site) -> Iterator[Trial]:
    for chosen in pairwise(alpha=[1.0, 0.25, -0.5, 0.0], length=[37, 4100]):
        yield Trial(label(**chosen), [site.uniform([chosen["length"]], -6, 6)], {"alpha": chosen["alpha"]})
