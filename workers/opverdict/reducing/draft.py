"""A model and its inputs, in a form that is cheap to edit."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, Self, TypeVar

import onnx

from opverdict.core.values import Tensor, Value, from_numpy
from opverdict.cutting.source import Source, names_read, nested

_Message = TypeVar("_Message")


class Given(NamedTuple):
    """A value that no node computes."""

    value: Value
    role: Literal["input", "constant", "default"]  # a default is an initializer that an input may replace
    is_own: bool  # the user's, or computed from a value of theirs


@dataclass(frozen=True)
class Draft:
    """Drafts share their messages, so an edit is made on a copy."""

    header: onnx.ModelProto  # the IR version, the opsets and the functions
    nodes: tuple[onnx.NodeProto, ...]
    given: Mapping[str, Given]
    outputs: tuple[str, ...]
    declared: Mapping[str, onnx.TypeProto]  # the types that the model states
    hints: Mapping[str, onnx.TypeProto] = field(default_factory=dict)  # for where inference finds none
    made_up: frozenset[bytes] = frozenset()  # the values within nodes that are not the user's

    @classmethod
    def of(cls, source: Source, inputs: Mapping[str, Value], are_inputs_own: bool = True) -> Self:
        model, graph = source.model, source.model.graph
        header = onnx.ModelProto(ir_version=model.ir_version, opset_import=model.opset_import)
        header.functions.extend(map(source.self_contained, model.functions))
        listed = {each.name for each in graph.input}
        given = {name: Given(value, "input", are_inputs_own) for name, value in inputs.items()}
        for name in source.weights:
            if name not in given:
                weight = from_numpy(source.weight(name))
                given[name] = Given(weight, "default" if name in listed else "constant", True)
        typed = (*graph.value_info, *graph.output, *graph.input)
        declared = {each.name: copy_of(each.type) for each in typed if each.type.WhichOneof("value")}
        nodes = tuple(map(source.self_contained, graph.node))
        return cls(header, nodes, given, tuple(each.name for each in graph.output), declared)

    @property
    def tensors(self) -> dict[str, Tensor]:
        return {name: each.value for name, each in self.given.items() if isinstance(each.value, Tensor)}

    def every_node(self) -> Iterator[onnx.NodeProto]:
        """Those in subgraphs and functions too."""
        for nodes in (self.nodes, *(function.node for function in self.header.functions)):
            for node in nodes:
                yield from nested(node)

    def with_node(self, position: int, *nodes: onnx.NodeProto) -> Self:
        return replace(self, nodes=(*self.nodes[:position], *nodes, *self.nodes[position + 1 :]))

    def with_values(self, values: Mapping[str, Value], is_own: bool | None = None) -> Self:
        """Without `is_own`, each stays the user's if it was."""
        given = dict(self.given)
        for name, value in values.items():
            given[name] = Given(value, given[name].role, given[name].is_own if is_own is None else is_own)
        return replace(self, given=given)

    def loosened(self) -> Self:
        """With the types of computed values left to inference, for an edit that may change them."""
        kept = {name: kind for name, kind in self.declared.items() if name in self.given}
        return replace(self, declared=kept, hints={**self.declared, **self.hints})

    def pruned(self) -> Self:
        """Without whatever no output depends on."""
        needed, nodes = set(self.outputs), []
        for node in reversed(self.nodes):
            if not needed.isdisjoint(node.output):
                nodes.append(node)
                needed.update(names_read(node))
        header = onnx.ModelProto(ir_version=self.header.ir_version, opset_import=self.header.opset_import)
        header.functions.extend(_called(self.header.functions, nodes))
        given = {name: each for name, each in self.given.items() if name in needed}
        return replace(self, header=header, nodes=tuple(reversed(nodes)), given=given)


def copy_of(message: _Message) -> _Message:
    copy: Any = type(message)()
    copy.CopyFrom(message)
    return copy  # type: ignore[no-any-return]


def messages_in(message: Any) -> Iterator[Any]:
    """It, and every message within it. Each may be edited when it is given."""
    yield message
    for described in message.DESCRIPTOR.fields:
        if described.message_type:
            content = getattr(message, described.name)
            if not hasattr(content, "ListFields"):
                for child in content:
                    yield from messages_in(child)
            elif message.HasField(described.name):
                yield from messages_in(content)


def _called(
    functions: Iterable[onnx.FunctionProto], nodes: Iterable[onnx.NodeProto]
) -> list[onnx.FunctionProto]:
    known = {(each.domain, each.name, each.overload): each for each in functions}
    unused, waiting = dict(known), list(nodes)
    while waiting and unused:
        for inner in nested(waiting.pop()):
            if function := unused.pop((inner.domain, inner.op_type, inner.overload), None):
                waiting += function.node
    return [function for key, function in known.items() if key not in unused]
