"""From a draft to a case."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import onnx
from onnx import helper

from opverdict.core import dtypes
from opverdict.core.case import Case, CaseInfo, DataSet, Readings, Tolerance
from opverdict.core.values import Value, from_numpy
from opverdict.generated.drafts import Draft
from opverdict.generated.evaluation import Evaluation, arrays_in
from opverdict.generated.numbers import dtype_of
from opverdict.generated.readings import former_readings, readings_of, row_shares_in, unspecified_in
from opverdict.generated.redefinitions import Changes, formers_of, with_changes
from opverdict.generated.versions import ML, lowest_ir_version
from opverdict.suites import graphs

_THREADS = 4  # with fewer, some kernels do not divide their work
_FIRST_IR = {"float8": 9, "int4": 10, "uint4": 10, "float4": 11}  # another domain's opset does not imply it


def assemble(draft: Draft, runs: Sequence[Evaluation] = ()) -> tuple[CaseInfo, Case]:
    """`runs` are its data sets, if they have been evaluated already, by today's definitions alone.

    Raises Undefined.
    """
    given = (draft.values, *draft.reruns)
    known = [(run, Changes()) for run in runs]
    asked = known or [with_changes(partial(draft.evaluated, each)) for each in given]
    runs, changes = zip(*asked, strict=True)
    fed = [name for name in draft.values if name not in draft.constants]
    fed.sort(key=draft.defaults.__contains__)  # those that may be left out come last
    model = _model(draft, fed, runs[0])
    readings = [readings_of(draft, run) for run in runs]
    # Where every reading gives the expected answer, there is nothing to dispute.
    reasons = (run.disputed for run, each in zip(runs, readings, strict=True) if each != Readings())
    disputed = draft.disputed.reason if draft.disputed else next(reasons, None)
    readings = list(map(partial(_completed, draft), readings, given, runs, changes))
    kept = [each if disputed or each != Readings() else None for each in readings]
    data_sets = tuple(
        DataSet(_values(run, filter(values.__contains__, fed)), _values(run, draft.outputs), each)
        for values, run, each in zip(given, runs, kept, strict=True)
    )
    each = [(run.allowance * draft.gain).tolerance(run.dtypes) for run in runs]
    tolerance = draft.tolerance or Tolerance(max(one.rtol for one in each), max(one.atol for one in each))
    case = Case(
        model.SerializeToString(),
        tuple(draft.outputs),
        data_sets,
        tolerance,
        rounding=tolerance,
        threads=_THREADS if draft.is_for_threads else None,
    )
    info = graphs.describe(draft.name, model, case)
    return info._replace(
        disputed=disputed, origin=draft.origin, supporting=draft.supporting or info.supporting
    ), case


def _completed(
    draft: Draft, readings: Readings, given: Mapping[str, Any], run: Evaluation, changes: Changes
) -> Readings:
    formers = formers_of(changes, lambda: former_readings(draft, run, draft.evaluated(given)))
    return replace(
        readings,
        unspecified=unspecified_in(run.unspecified, draft.outputs),
        formers=tuple(each for each in formers if each.readings != Readings()),
        row_shares={} if draft.tolerance else row_shares_in(run, run.allowance * draft.gain, draft.outputs),
    )


def _model(draft: Draft, fed: Sequence[str], found: Evaluation) -> onnx.ModelProto:
    optionals = {node.output[0] for node in draft.nodes if node.op_type == "Optional"}
    optionals |= {node.input[0] for node in draft.nodes if node.op_type in _OF_OPTIONALS and node.input}

    def declared(name: str) -> onnx.ValueInfoProto:
        kind = _type_of(found.values[name], draft, name in draft.values)
        return helper.make_value_info(
            name, helper.make_optional_type_proto(kind) if name in optionals else kind
        )

    held = {name: value for name, value in draft.values.items() if name not in fed} | dict(draft.defaults)
    constants = [onnx.numpy_helper.from_array(value, name) for name, value in held.items()]
    graph = helper.make_graph(
        draft.nodes, draft.name, list(map(declared, fed)), list(map(declared, draft.outputs)), constants
    )
    given = {dtype_of(array) for value in draft.values.values() for array in arrays_in(value)}
    ir_version = lowest_ir_version(draft.opset, bool(constants), draft.imports.get(ML, 1))
    ir_version = max([ir_version, *(_FIRST_IR.get(dtype.partition("_")[0], 0) for dtype in given)])
    model = onnx.ModelProto(ir_version=ir_version, graph=graph)
    model.opset_import.add(domain="", version=draft.opset)
    for domain in sorted({node.domain for node in graphs.nodes_of(model)} - {""}):
        model.opset_import.add(domain=domain, version=draft.imports.get(domain, 1))
    return model


_OF_OPTIONALS = ("OptionalGetElement", "OptionalHasElement")


def _type_of(value: Any, draft: Draft, is_input: bool) -> onnx.TypeProto:
    """An empty sequence or optional is taken to be of the graph's first tensor's type."""
    example = next((array for each in (value, *draft.values.values()) for array in arrays_in(each)), None)
    element = dtypes.BY_NAME["float32" if example is None else dtype_of(example)].onnx_type
    if isinstance(value, dict):
        key = onnx.TensorProto.STRING if isinstance(next(iter(value)), str) else onnx.TensorProto.INT64
        return helper.make_map_type_proto(key, helper.make_tensor_type_proto(element, []))
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return helper.make_sequence_type_proto(_type_of(value[0], draft, is_input))
    if isinstance(value, list):
        return helper.make_sequence_type_proto(helper.make_tensor_type_proto(element, None))
    if value is None:
        return helper.make_tensor_type_proto(element, None)
    if draft.has_dynamic_shapes or (draft.named_sizes and not is_input):
        return helper.make_tensor_type_proto(element, [None] * value.ndim)
    shape = [f"n{size}" if size in draft.named_sizes else size for size in value.shape]
    return helper.make_tensor_type_proto(element, shape)


def _values(run: Evaluation, names: Iterable[str]) -> dict[str, Value]:
    return {name: from_numpy(run.values[name]) for name in names}
