"""Starts a graph from one of the trials that the suites of single operators have."""

import functools
import itertools

import numpy as np

from opverdict.generated.drafts import Trial, node
from opverdict.generated.numbers import Undefined
from opverdict.generated.samplers import FORMS
from opverdict.generated.sites import Site
from opverdict.generated.versions import operator_versions
from opverdict.graph_suite.graph import Graph
from opverdict.graph_suite.growth import computed
from opverdict.graph_suite.shadows import CONTROL_FLOW
from opverdict.suites.contrib_schemas import any_schema_of
from opverdict.suites.schemas import main_types

_MOST_TRIALS = 60
_MOST_ELEMENTS = 1000
_BY_CHANCE = ("Random", "Bernoulli", "Multinomial", "Dropout")


@functools.cache
def standard_operators() -> list[str]:
    return [name for name in operator_versions() if can_borrow(name)]


def can_borrow(operator: str) -> bool:
    is_apart = operator in CONTROL_FLOW or operator.startswith((*_BY_CHANCE, "Optional", "ai.onnx.ml."))
    return bool(FORMS.get(operator)) and not is_apart


def borrowed(g: Graph, operator: str) -> list[str]:
    """The node's outputs. Raises Undefined."""
    schema = g.schema(operator)
    dtypes = main_types(schema)
    dtype = g.dtype if g.dtype in dtypes else "float32" if "float32" in dtypes else dtypes[0]
    trial = g.pick(*_trials(operator, schema.since_version, dtype))
    inputs = [
        ""
        if x is None
        else g.constant(x)
        if at in trial.constants or (at and g.chance(0.6))
        else g.feed(x)
        if at
        else computed(g, x)
        for at, x in enumerate(trial.inputs)
    ]
    while inputs and not inputs[-1]:
        inputs.pop()
    wanted = [True] * trial.outputs if isinstance(trial.outputs, int) else trial.outputs
    outputs = [
        name if is_wanted else "" for name, is_wanted in zip(g.new_names(len(wanted)), wanted, strict=True)
    ]
    g.append(node(operator, inputs, outputs, **trial.attributes))
    return [name for name in outputs if name]


@functools.cache
def _trials(operator: str, version: int, dtype: str) -> list[Trial]:
    domain, _, op_type = operator.rpartition(".")
    schema = any_schema_of(op_type, version, domain)
    if schema is None:
        raise Undefined(f"there is no {operator}")
    made = (each for sampler in FORMS[operator] for each in sampler(Site(schema, dtype, 0, sampler.__name__)))
    return [each for each in itertools.islice(made, _MOST_TRIALS) if _is_plain(each)]


def _is_plain(trial: Trial) -> bool:
    given = [x for x in trial.inputs if x is not None]
    is_small = all(isinstance(x, np.ndarray) and x.size <= _MOST_ELEMENTS for x in given)
    return bool(given) and is_small and given[0].size > 0 and not (trial.disputed or trial.captured)
