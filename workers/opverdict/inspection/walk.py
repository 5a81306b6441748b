"""Every node of a model with the forms of its values, subgraphs and functions included.

ONNX's inference of a whole graph loses the sizes that a model computes for itself, as transformers do. So
each node is inferred alone, and small values are computed on the way.
"""

from collections import ChainMap
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import replace

import onnx
import onnx.inliner

from opverdict.generated.families import load_families
from opverdict.inspection import bodies
from opverdict.inspection.known import Known
from opverdict.inspection.nodes import (
    OF_SHAPES,
    ONNX_FAULTS,
    Disagreement,
    TypedNode,
    constant_of,
    domain_of,
    folded,
    inferred,
    opsets_of,
    sparse,
)

# A node's outputs by position, on made-up inputs. Empty if nothing can compute it.
Measure = Callable[[TypedNode], Mapping[int, Known]]
Scope = ChainMap[str, Known]

_SIZED_BY_DATA = ("NonZero", "Unique", "Compress", "NonMaxSuppression", "StringNormalizer", "StringSplit")
_BY_CHANCE = ("Random", "Bernoulli", "Multinomial")


def inlined(model: onnx.ModelProto) -> onnx.ModelProto:
    """A function's body then counts once for each call, with that call's types and attributes."""
    if not model.functions:
        return model
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    # The inliner passes over a function with other opsets, though ONNX demands the same operator versions.
    opsets = opsets_of(copy)
    for entry in (entry for function in copy.functions for entry in function.opset_import):
        if domain_of(entry) not in opsets:
            copy.opset_import.append(entry)
        entry.version = opsets.setdefault(domain_of(entry), entry.version)
    try:
        return onnx.inliner.inline_local_functions(copy)
    except ONNX_FAULTS as error:
        raise ValueError(f"has functions that cannot be expanded: {error}") from error


def subgraphs(node: onnx.NodeProto) -> Iterator[tuple[str, onnx.GraphProto]]:
    for attribute in node.attribute:
        for graph in [attribute.g] if attribute.HasField("g") else attribute.graphs:
            yield attribute.name, graph


class Walk:
    """Of an inlined model. Without `measure` it tells only what holds for every input."""

    def __init__(
        self,
        model: onnx.ModelProto,
        inputs: Mapping[str, Known] | None = None,
        measure: Measure | None = None,
    ) -> None:
        load_families()
        self._graph, self._opsets = model.graph, opsets_of(model)
        self._inputs, self._measure = inputs or {}, measure
        self._read = set(_names_read(model.graph))
        self._sizes = {
            axis.dim_param: size
            for each in model.graph.input
            if each.name in self._inputs
            for axis, size in zip(
                each.type.tensor_type.shape.dim, self._inputs[each.name].sizes, strict=False
            )
            if axis.dim_param
        }

    def __iter__(self) -> Iterator[TypedNode]:
        yield from self._nodes(self._graph, ChainMap(), self._inputs, is_nested=False)

    def _nodes(
        self, graph: onnx.GraphProto, outer: Scope, inputs: Mapping[str, Known], *, is_nested: bool
    ) -> Generator[TypedNode, None, list[Known]]:
        scope = outer.new_child({each.name: _declared_input(each.type) for each in graph.input})
        scope.update({tensor.name: Known.stored(tensor) for tensor in graph.initializer})
        scope.update({each.values.name: sparse(each) for each in graph.sparse_initializer})
        scope.update({name: each for name, each in inputs.items() if each.is_typed})
        declared = {each.name: each.type for each in (*graph.value_info, *graph.output)}
        for node in graph.node:
            given = [scope.get(name, Known()) if name else None for name in node.input]
            is_used = [name in self._read for name in node.output]
            is_used = is_used if any(is_used) else [bool(name) for name in node.output]
            typed = TypedNode(node, self._opsets, given, is_used=is_used, is_nested=is_nested)
            if bodies.has_bodies(node):
                found = yield from self._through_bodies(typed, scope)
                outputs = [*found, *[Known()] * len(node.output)][: len(node.output)]
                typed = replace(typed, outputs=self._or_declared(node, outputs, declared))
            else:
                typed = self._computed(typed, declared)
            scope.update(zip(node.output, typed.outputs, strict=True))
            yield typed
        return [scope.get(each.name, Known()) for each in graph.output]

    def _computed(self, typed: TypedNode, declared: Mapping[str, onnx.TypeProto]) -> TypedNode:
        if typed.operator == "Constant":
            return replace(typed, outputs=[constant_of(typed) for _ in typed.node.output])
        try:
            outputs = inferred(typed, trusts_examples=self._measure is not None)
        except Disagreement as error:
            return replace(typed, outputs=[Known() for _ in typed.node.output], disagreement=str(error))
        is_fixed = _is_fixed(typed)
        if is_fixed or self._measure:
            outputs = folded(typed, outputs)
        if typed.schema is None:
            outputs = self._or_declared(typed.node, outputs, declared)
        is_open = any(
            used and not each.is_concrete for used, each in zip(typed.is_used, outputs, strict=True)
        )
        if self._measure and is_open:
            measured = self._measure(replace(typed, outputs=outputs))
            outputs = [measured.get(at, each) for at, each in enumerate(outputs)]
            # What made-up weights give says nothing about the model's own constants.
            outputs = [replace(each, value=None) if is_fixed else each for each in outputs]
        has_fixed_shape = is_fixed or _has_fixed_shape(typed)
        is_from_sizes = is_fixed and _is_from_sizes(typed)
        outputs = [
            replace(each, is_fixed=is_fixed, is_from_sizes=is_from_sizes, has_fixed_shape=has_fixed_shape)
            for each in outputs
        ]
        return replace(typed, outputs=self._or_declared(typed.node, outputs, declared))

    def _or_declared(
        self, node: onnx.NodeProto, outputs: Sequence[Known], declared: Mapping[str, onnx.TypeProto]
    ) -> list[Known]:
        return [
            Known.declared(declared[name], self._sizes) if not each.is_typed and name in declared else each
            for name, each in zip(node.output, outputs, strict=True)
        ]

    def _through_bodies(self, typed: TypedNode, scope: Scope) -> Generator[TypedNode, None, list[Known]]:
        taken, results = bodies.taken_branch(typed), {}
        given = bodies.body_inputs(typed)
        if self._measure is None:  # a later run of the body may have other sizes
            given = [Known(each.dtype, container=each.container) for each in given]
        for name, body in subgraphs(typed.node):
            inputs = {declared.name: each for declared, each in zip(body.input, given, strict=False)}
            nodes = self._nodes(body, scope, inputs, is_nested=True)
            if self._measure and taken not in (None, name):
                # A runtime loads this branch too, but it may be meant for inputs of other sizes.
                yield from (each for each in nodes if _can_run(each))
            else:
                results[name] = yield from nodes
        if taken in results:
            return results[taken]
        choices = list(results.values())
        outputs = max(choices, key=lambda found: sum(each.is_concrete for each in found))
        if typed.operator != "If":
            outputs = bodies.repeated_outputs(typed, outputs)
        if self._measure is None:
            return [Known(each.dtype, container=each.container) for each in outputs]
        is_alike = typed.operator != "Loop" and len({tuple(x.shape for x in each) for each in choices}) == 1
        return [
            replace(each, is_fixed=False, has_fixed_shape=is_alike and each.has_fixed_shape)
            for each in outputs
        ]


def _declared_input(kind: onnx.TypeProto) -> Known:
    """Exporters write 0 for a size that is free."""
    found = Known.declared(kind)
    return replace(found, shape=found.shape and tuple(size or None for size in found.shape))


def _can_run(typed: TypedNode) -> bool:
    return not typed.disagreement and all(each.is_concrete for each in typed.given)


def _is_fixed(typed: TypedNode) -> bool:
    if typed.operator in OF_SHAPES:
        return all(each.has_fixed_shape for each in typed.given)
    is_repeatable = typed.schema is not None and not typed.operator.startswith(_BY_CHANCE)
    return is_repeatable and all(each.is_fixed for each in typed.given)


def _is_from_sizes(typed: TypedNode) -> bool:
    return typed.operator in OF_SHAPES or any(
        each.is_from_sizes and not (typed.takes_setting(at) or typed.takes_indices(at))
        for at, each in enumerate(typed.inputs)
        if each
    )


def _has_fixed_shape(typed: TypedNode) -> bool:
    return typed.operator not in _SIZED_BY_DATA and all(
        each.has_fixed_shape and (each.is_fixed or not typed.takes_setting(at))
        for at, each in enumerate(typed.inputs)
        if each
    )


def _names_read(graph: onnx.GraphProto) -> Iterator[str]:
    yield from (each.name for each in graph.output)
    for node in graph.node:
        yield from filter(None, node.input)
        for _, body in subgraphs(node):
            yield from _names_read(body)
