"""Fills what the samplers leave, such as a new operator, by retyping and re-versioning official cases."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx
from onnx.defs import OpSchema

from opverdict.core.case import Case, CaseInfo, Tolerance
from opverdict.core.compare import compare_outputs
from opverdict.core.values import Value, from_numpy, to_numpy
from opverdict.generated.assembly import assemble
from opverdict.generated.drafts import Draft
from opverdict.generated.evaluation import arrays_in
from opverdict.generated.numbers import Undefined, dtype_of, kind_of, limits, rounded, widened
from opverdict.generated.oracles import ORACLES, Oracle
from opverdict.generated.reference import only_moves_values, reference_oracle
from opverdict.generated.samplers import case_name, definition
from opverdict.generated.versions import COMMON_DTYPES, operator_versions, opset_of
from opverdict.suites.pack import Pack
from opverdict.suites.schemas import main_place, main_types, schema_of

Gap = tuple[OpSchema, str]
_MOST_ELEMENTS = 20_000  # of an example's inputs
_MOST_TRIES = 12  # examples for one gap


@dataclass(frozen=True)
class Example:
    """An official case, as a draft."""

    draft: Draft
    expected: dict[str, Value]
    tolerance: Tolerance

    def difference(self, oracle: Oracle | None = None) -> str | None:
        """From the oracle's answer, past both sides' tolerances. Raises Undefined."""
        draft = self.draft
        found = replace(draft, oracle=oracle).evaluated()
        own, official = found.allowance.tolerance(found.dtypes), self.tolerance
        both = replace(official, rtol=official.rtol + own.rtol, atol=official.atol + own.atol)
        answers = [from_numpy(found.values[name]) for name in draft.outputs]
        mismatch = compare_outputs(draft.outputs, answers, self.expected, both)
        return mismatch.message if mismatch else None


def example_at(official: Pack, position: int) -> Example:
    info, case = official.infos[position], official.case(position)
    assert info.opset
    assert isinstance(case.model, bytes | bytearray | memoryview)
    model, data = onnx.load_from_string(bytes(case.model)), case.data_sets[0]
    graph, imports = model.graph, {each.domain: each.version for each in model.opset_import if each.domain}
    constants = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    values = {**constants, **{name: to_numpy(value) for name, value in data.inputs.items()}}
    draft = Draft(
        info.name, info.opset, list(graph.node), values, case.output_names, {*constants}, imports=imports
    )
    return Example(draft, data.outputs, case.tolerance)


def examples_of(operator: str, official: Pack) -> Iterator[Example]:
    """The undisputed cases of that one node, by name."""
    for position, info in enumerate(official.infos):
        if info.version and info.opset and info.subjects == (operator,) and not info.disputed:
            yield example_at(official, position)


def gaps_of(operator: str, covered: Collection[tuple[int | None, str | None]]) -> Iterator[Gap]:
    """Each version is due every common dtype. Another dtype is due once, in any version."""
    seen = {dtype for _, dtype in covered}
    for schema in operator_versions().get(operator, ()):
        for dtype in main_types(schema):
            if (schema.since_version, dtype) not in covered and (dtype in COMMON_DTYPES or dtype not in seen):
                yield schema, dtype


def reused_cases(operator: str, gaps: Collection[Gap], official: Pack) -> Iterator[tuple[CaseInfo, Case]]:
    """At most one for each gap, from the plainest example that fits it."""
    examples = [each for each in examples_of(operator, official) if _size(each) <= _MOST_ELEMENTS]
    examples.sort(key=lambda each: (not _size(each), len(each.draft.nodes[0].attribute), each.draft.name))
    done: set[str] = set()
    for schema, dtype in gaps:
        if dtype in done and dtype not in COMMON_DTYPES:
            continue
        for example in examples[:_MOST_TRIES]:
            with suppress(Undefined):
                yield _case(example, schema, dtype)
                done.add(dtype)
                break


def _size(example: Example) -> int:
    return sum(array.size for value in example.draft.values.values() for array in arrays_in(value))


def _case(example: Example, schema: OpSchema, dtype: str) -> tuple[CaseInfo, Case]:
    """Raises Undefined if the example does not fit."""
    source, [node] = example.draft, example.draft.nodes
    own = schema_of(schema.name, source.opset)
    assert own is not None
    has_oracle = schema.name in ORACLES
    if definition(own) != definition(schema) and not (has_oracle and _uses_nothing_new(source, own, schema)):
        raise Undefined("the versions differ")
    names = _of_main_type(node, schema)
    draft = replace(
        source,
        name=case_name(schema, dtype, f"like_{source.name.removeprefix('test_')}"),
        opset=opset_of(schema),
        values={
            name: _retyped(each, dtype) if name in names else each for name, each in source.values.items()
        },
    )
    if not has_oracle:
        kinds = {kind_of(dtype_of(array)) for name in names for array in arrays_in(source.values[name])}
        if kinds - {kind_of(dtype)} and not only_moves_values(schema):
            raise Undefined("another kind of number may have other rules")
        draft = replace(draft, oracle=reference_oracle(node, own), origin="reference")
    try:
        if example.difference(draft.oracle):
            raise Undefined("the official answer is another")
        info, case = assemble(draft)
        assert isinstance(case.model, bytes)
        onnx.checker.check_model(case.model, full_check=True)
    except Exception as error:  # the inputs were not made for this dtype or version, and may be invalid
        raise Undefined(str(error)) from error
    if info.dtype != dtype:
        raise Undefined("the inputs do not decide the dtype")
    return info, case


def _uses_nothing_new(draft: Draft, own: OpSchema, other: OpSchema) -> bool:
    """The checker knows of no attribute's values, and older versions have no negative axes or indices."""
    [node] = draft.nodes
    data = _of_main_type(node, own)
    rest = [array for name, value in draft.values.items() if name not in data for array in arrays_in(value)]
    return not any(array.dtype.kind == "i" and (array < 0).any() for array in rest) and all(
        each.name in other.attributes
        and other.attributes[each.name].description == own.attributes[each.name].description
        for each in node.attribute
    )


def _of_main_type(node: onnx.NodeProto, schema: OpSchema) -> set[str]:
    is_input, position = main_place(schema)
    main = (schema.inputs if is_input else schema.outputs)[position].type_str
    declared = (schema.inputs[min(at, len(schema.inputs) - 1)] for at in range(len(node.input)))
    return {name for name, each in zip(node.input, declared, strict=True) if name and each.type_str == main}


def _retyped(value: Any, dtype: str) -> Any:
    """To the nearest values. A type without negative ones takes their magnitudes."""
    if isinstance(value, list):
        return [_retyped(item, dtype) for item in value]
    if value is None or dtype_of(value) == dtype:
        return value
    kind = kind_of(dtype)
    if kind_of(dtype_of(value)) in ("string", "complex"):
        raise Undefined("only real numbers are retyped")
    wide = widened(value)
    if kind == "string":
        return np.array([f"{item:g}" for item in wide.reshape(-1).tolist()], dtype=object).reshape(wide.shape)
    if kind == "bool":
        return np.asarray(wide > 0)
    if kind != "complex":
        wide = np.abs(wide) if limits(dtype)[0] >= 0 else wide
        if not np.all(np.abs(wide) <= limits(dtype)[1]):
            raise Undefined(f"the inputs do not fit {dtype}")
    return rounded(np.rint(wide) if kind == "int" and wide.dtype.kind == "f" else wide, dtype)
