"""Samplers make an operator's trials. This decides which of them each version and dtype gets.

All trials for all versions and dtypes would be a quarter of a million cases, most of which would reach a
kernel that another has tested already.
"""

import itertools
import zlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from onnx.defs import OpSchema

from opverdict.core.case import Tolerance, operator_name
from opverdict.core.compare import compare_outputs
from opverdict.core.values import from_numpy
from opverdict.generated.drafts import Draft, Trial
from opverdict.generated.evaluation import Evaluation, arrays_in
from opverdict.generated.numbers import Array, Undefined
from opverdict.generated.sites import Site
from opverdict.generated.versions import COMMON_DTYPES, versions_of
from opverdict.suites.schemas import main_types

Sampler = Callable[[Site], Iterable[Trial]]
Composer = Callable[[int], Iterable[Draft]]  # takes the seed
Registered = TypeVar("Registered")

FORMS: defaultdict[str, list[Sampler]] = defaultdict(list)
VALUES: defaultdict[str, list[Sampler]] = defaultdict(list)
COMPOSERS: defaultdict[str, list[Composer]] = defaultdict(list)

OTHER_VALUES = "other_values"  # the label of a case whose second data set has the shapes of its first

_WIDELY_LOADED_OPSET = 21  # by onnxruntime since 1.18
_LEADING_DTYPES = ("float32", "float16")
_THINNING = 5  # other dtypes get one in this many forms, each dtype different ones

_MOST_JOINED = 3
_FAR_APART = Tolerance(0.1, 0.01)
_OTHER_SEEDS = 3  # tried for other values; one may give a small tensor the same answer


def forms(*operators: str) -> Callable[[Sampler], Sampler]:
    """Trials about shapes and attributes. The operator's first is plain, and is run for every dtype."""
    return _registering(FORMS, operators)


def values(*operators: str) -> Callable[[Sampler], Sampler]:
    """Trials about what a dtype can hold: limits, large integers, NaN, infinities, signed zero, ties."""
    return _registering(VALUES, operators)


def composes(*topics: str) -> Callable[[Composer], Composer]:
    """Whole drafts, such as chains of nodes. None of them is thinned out."""
    return _registering(COMPOSERS, topics)


def _registering(
    registry: defaultdict[str, list[Registered]], names: Sequence[str]
) -> Callable[[Registered], Registered]:
    def register(function: Registered) -> Registered:
        for name in names:
            registry[name].append(function)
        return function

    return register


def sampled_drafts(operator: str, seed: int) -> Iterator[Draft]:
    versions = versions_of(operator)
    loadable = [each for each in versions if each.since_version <= _WIDELY_LOADED_OPSET]
    home = loadable[-1] if loadable else versions[0]
    for at, schema in enumerate(versions):
        # Towards the home version, whose trials this one need not repeat.
        neighbour = None if schema is home else versions[at + (1 if at < versions.index(home) else -1)]
        dtypes = main_types(schema)
        lead = next((dtype for dtype in COMMON_DTYPES if dtype in dtypes), dtypes[0])
        for dtype in dtypes:
            is_novel = neighbour is None or dtype not in main_types(neighbour)
            is_rewritten = neighbour is not None and definition(neighbour) != definition(schema)
            if is_novel and dtype in COMMON_DTYPES:
                is_quantised = bool(schema.domain) and dtype == "uint8"  # as most of onnxruntime's own are
                trials = _deep(schema, dtype, seed, is_quantised or dtype in (lead, *_LEADING_DTYPES))
            elif dtype in (lead, *_LEADING_DTYPES) and is_rewritten:
                trials = _trials(FORMS, schema, dtype, seed)
            elif is_novel or dtype == "int64":  # which kernels of any age are apt to round through a float
                trials = itertools.chain(_plain(schema, dtype, seed), _trials(VALUES, schema, dtype, seed))
            elif dtype in COMMON_DTYPES:
                trials = _plain(schema, dtype, seed)
            else:
                continue
            for trial in trials:
                yield trial.draft_for(schema, case_name(schema, dtype, trial.label))
        if schema is home:
            drafts = (each.draft_for(home, "") for each in _trials(FORMS, home, lead, seed))
            if rerun := joined(drafts, case_name(home, lead, "rerun")):
                yield rerun
            if refilled := _refilled(home, lead, seed):
                yield refilled


def case_name(schema: OpSchema, dtype: str, label: str) -> str:
    return f"{operator_name(schema.domain, schema.name)}/{schema.since_version}/{dtype}/{label}"


def _trials(registry: dict[str, list[Sampler]], schema: OpSchema, dtype: str, seed: int) -> Iterator[Trial]:
    for sampler in registry.get(operator_name(schema.domain, schema.name), ()):
        yield from sampler(Site(schema, dtype, seed, sampler.__name__))


def _plain(schema: OpSchema, dtype: str, seed: int) -> Iterator[Trial]:
    return itertools.islice(_trials(FORMS, schema, dtype, seed), 1)


def _deep(schema: OpSchema, dtype: str, seed: int, is_whole: bool) -> Iterator[Trial]:
    for number, trial in enumerate(_trials(FORMS, schema, dtype, seed)):
        if is_whole or not number or not zlib.crc32(f"{dtype}/{trial.label}".encode()) % _THINNING:
            yield trial
    yield from _trials(VALUES, schema, dtype, seed)


def definition(schema: OpSchema) -> object:
    """All but its types."""
    attributes = {
        name: (each.description, str(each.default_value)) for name, each in schema.attributes.items()
    }
    return schema.doc, attributes, [each.name for each in (*schema.inputs, *schema.outputs)]


def joined(drafts: Iterable[Draft], name: str) -> Draft | None:
    """Joins trials that one model can serve, to find what a session wrongly keeps from run to run.

    Runs a few that differ in their shapes, and then the first again. None if no two fit one model.
    """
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


def _refilled(schema: OpSchema, dtype: str, seed: int) -> Draft | None:
    """Two data sets with the same shapes and unlike answers, to find a session that repeats its last.

    A trial's partner is one from another seed or, where samplers use no chance, another trial.
    """
    name, firsts = case_name(schema, dtype, OTHER_VALUES), dict[Hashable, tuple[Draft, Evaluation]]()
    reshaped = None  # a pair whose outputs differ in shape. Fewer runtimes take its model.
    for registry, step in itertools.product((FORMS, VALUES), range(_OTHER_SEEDS + 1)):
        for trial in _trials(registry, schema, dtype, (seed + step) % 2**32):
            draft = trial.draft_for(schema, name)
            if not (found := _undisputed(draft)):
                continue
            model = draft.nodes[0].SerializeToString(), _outline(draft.values, draft.values)
            first, known = firsts.setdefault(model, (draft, found))
            if first is draft or not _are_unlike(known, found, draft.outputs):
                continue
            kept = {
                key
                for key in first.constants
                if np.array_equal(first.values.get(key, ()), draft.values.get(key, ()))
            }
            pair = replace(first, constants=kept, reruns=[draft.values])
            if _outline(known.values, draft.outputs) != _outline(found.values, draft.outputs):
                reshaped = reshaped or replace(pair, has_dynamic_shapes=True)
            elif step:  # the plainest trial, rather than two odd ones that happen to fit
                return pair
    return reshaped


def _outline(values: Mapping[str, Any], names: Iterable[str]) -> Hashable:
    return tuple(
        (name, type(values[name]), *((each.dtype, each.shape) for each in arrays_in(values[name])))
        for name in names
    )


def _are_unlike(one: Evaluation, other: Evaluation, outputs: Sequence[str]) -> bool:
    stale = [from_numpy(one.values[name]) for name in outputs]
    expected = {name: from_numpy(other.values[name]) for name in outputs}
    return compare_outputs(outputs, stale, expected, _FAR_APART) is not None


def _undisputed(draft: Draft) -> Evaluation | None:
    try:
        found = draft.evaluated()
    except Undefined:
        return None
    return None if draft.disputed or found.disputed else found


def _tensors(draft: Draft) -> dict[str, Array] | None:
    """Inputs and outputs, if there is nothing about them that has cases of its own or is in doubt."""
    found = _undisputed(draft)
    is_plain = found and all(isinstance(each, np.ndarray) and each.size for each in found.values.values())
    return found.values if found and is_plain else None
