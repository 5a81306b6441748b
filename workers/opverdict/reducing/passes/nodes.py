"""Passes that leave fewer nodes."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

import numpy as np
import onnx

from opverdict.core import dtypes
from opverdict.core.values import Value, from_numpy
from opverdict.cutting.answers import RANDOM
from opverdict.cutting.source import names_read
from opverdict.generated.sites import Data
from opverdict.inspection.nodes import OF_SHAPES
from opverdict.reducing.assembly import Assembly, type_of
from opverdict.reducing.draft import Draft, Given, copy_of, messages_in
from opverdict.reducing.privacy import embedded_in
from opverdict.reducing.search import Search
from opverdict.suites import protos

_MOST_MADE_UP = 1 << 26  # elements of a value that nothing could compute


def drop_extras(search: Search) -> None:
    """Dead nodes, stated types, symbolic sizes, inputs that have a default, and opsets that no node is of."""
    steps = (Draft.pruned, Draft.loosened, _with_fixed_sizes, _without_defaults, _without_unused_opsets)
    plain = search.draft
    for step in steps:
        plain = step(plain)
    if not search.offer(plain):
        for step in steps:
            search.offer(step(search.draft))


def _with_fixed_sizes(draft: Draft) -> Draft:
    draft = draft.loosened()
    kept = {name: kind for name, kind in draft.declared.items() if protos.kind_of(kind) != "tensor"}
    return replace(draft, declared=kept)


def _without_defaults(draft: Draft) -> Draft:
    fixed = {name: x._replace(role="constant") for name, x in draft.given.items() if x.role == "default"}
    return replace(draft, given={**draft.given, **fixed})


def _without_unused_opsets(draft: Draft) -> Draft:
    used = {"", "ai.onnx", *(node.domain for node in draft.every_node())}
    header = copy_of(draft.header)
    del header.opset_import[:]
    header.opset_import.extend(each for each in draft.header.opset_import if each.domain in used)
    return replace(draft, header=header)


def drop_outputs(search: Search) -> None:
    for part in _parts(len(search.draft.outputs)):
        outputs = search.draft.outputs
        if part.start < len(outputs):
            search.offer(replace(search.draft, outputs=outputs[: part.start] + outputs[part.stop :]).pruned())


def drop_nodes(search: Search) -> None:
    """Takes out halves, then quarters and so on."""
    size = len(search.draft.nodes)
    while size > 1:
        size = (min(size, len(search.draft.nodes)) + 1) // 2
        stop = len(search.draft.nodes)
        while stop > 0:
            dropped = range(max(0, stop - size), stop)
            if search.offer_any(_without(search.draft, dropped, search.best.values)):
                drop_outputs(search)
            stop = min(dropped.start, len(search.draft.nodes))


def _parts(count: int) -> Iterator[range]:
    size = count
    while size > 1:
        size = (size + 1) // 2
        yield from (range(start, start + size) for start in reversed(range(0, count, size)))


def _without(draft: Draft, dropped: Collection[int], values: Mapping[str, Value]) -> Iterator[Draft]:
    """What the other nodes read of these is given, and what only these read becomes an output."""
    nodes = tuple(node for at, node in enumerate(draft.nodes) if at not in dropped)
    read = {name for node in nodes for name in names_read(node)}
    was_read = {name for node in draft.nodes for name in names_read(node)}
    computed = (name for node in nodes for name in node.output)
    outputs = tuple(
        name for name in computed if name in draft.outputs or (name in was_read and name not in read)
    )
    cut = [name for at in dropped for name in draft.nodes[at].output if name in read]
    types = Assembly(draft).types
    values = {**values, **_constants_of(draft)}
    known = {name: values[name] if name in values else _made_up(draft, name, types) for name in cut}
    if any(value is None and name not in values for name, value in known.items()):
        return
    is_symbolic = any(
        not axis.HasField("dim_value")
        for name in draft.given.keys() & draft.declared.keys()
        for axis in draft.declared[name].tensor_type.shape.dim
    )
    stated = {
        x: types[x] for x in cut if x in types and (is_symbolic or protos.kind_of(types[x]) != "tensor")
    }
    hints = {name: type_of(values[name]) for name in outputs if name in values}
    rest = replace(
        draft,
        nodes=nodes,
        outputs=outputs,
        declared={**draft.declared, **stated},
        hints={**draft.hints, **hints},
    )
    fixed, own = _fixed_and_own(draft)
    tensors = {name for name in cut if type_of(known[name], stated.get(name)).HasField("tensor_type")}
    # A fusion may need a constant, and folding may hide a fault that an input shows.
    for constants in (fixed & tensors, set(), tensors) if len(dropped) == 1 else (fixed & tensors,):
        given = {
            name: Given(value, "constant" if name in constants else "input", name in own and name in values)
            for name, value in known.items()
        }
        yield replace(rest, given={**draft.given, **given}).pruned()


def _fixed_and_own(draft: Draft) -> tuple[set[str], set[str]]:
    """The values that a runtime can know before it runs, and those that tell something of the user's."""
    fixed = {name for name, each in draft.given.items() if each.role != "input"}
    own = {name for name, each in draft.given.items() if each.is_own}
    has_own_functions = any(embedded_in(draft, draft.header))
    for node in draft.nodes:
        read = names_read(node)
        if node.op_type in OF_SHAPES or (fixed.issuperset(read) and node.op_type not in RANDOM):
            fixed.update(node.output)
        reads_own = node.op_type not in OF_SHAPES and not own.isdisjoint(read)
        if reads_own or has_own_functions or any(embedded_in(draft, node)):
            own.update(node.output)
    return fixed, own


def _made_up(draft: Draft, name: str, types: Mapping[str, onnx.TypeProto]) -> Value:
    """For a value that nothing could compute. None if not even its rank is known."""
    for known in (types, draft.hints):
        kind = known.get(name, onnx.TypeProto()).tensor_type
        shape = [axis.dim_value if axis.dim_value > 0 else 1 for axis in kind.shape.dim]
        if kind.HasField("shape") and kind.elem_type in dtypes.BY_ONNX_TYPE:
            data = Data(dtypes.BY_ONNX_TYPE[kind.elem_type].name, 0, "")
            return from_numpy(data.uniform(shape, 0, 1)) if np.prod(shape) <= _MOST_MADE_UP else None
    return None


def bypass_nodes(search: Search) -> None:
    """Lets a node's readers read one of its inputs instead, which keeps them joined to the nodes before."""
    for node in reversed(search.draft.nodes):
        draft = search.draft
        result = next(filter(None, node.output), "")
        position = next((at for at, each in enumerate(draft.nodes) if result in each.output), None)
        if position is not None and result not in draft.outputs:
            inputs = filter(None, dict.fromkeys(draft.nodes[position].input))
            search.offer_any(
                replace(draft, nodes=renamed(draft.with_node(position).nodes, {result: name}))
                .loosened()
                .pruned()
                for name in inputs
            )


def renamed(nodes: Collection[onnx.NodeProto], names: Mapping[str, str]) -> tuple[onnx.NodeProto, ...]:
    copies = tuple(map(copy_of, nodes))
    for node in copies:
        for message in messages_in(node):
            if isinstance(message, onnx.NodeProto):
                message.input[:] = [names.get(name, name) for name in message.input]
                message.output[:] = [names.get(name, name) for name in message.output]
            elif isinstance(message, onnx.ValueInfoProto | onnx.TensorProto) and message.name in names:
                message.name = names[message.name]
    return copies


def hoist_constants(search: Search) -> None:
    """Makes initializers of Constant nodes, since the other passes can shrink those."""
    draft = search.draft
    if constants := _constants_of(draft):
        own = _fixed_and_own(draft)[1]
        given = {name: Given(value, "constant", name in own) for name, value in constants.items()}
        nodes = tuple(node for node in draft.nodes if given.keys().isdisjoint(node.output))
        search.offer(replace(draft, nodes=nodes, given={**draft.given, **given}))


def _constants_of(draft: Draft) -> dict[str, Value]:
    found = {node.output[0]: _value_of(node) for node in draft.nodes if node.op_type == "Constant"}
    return {name: value for name, value in found.items() if value is not None}


def _value_of(constant: onnx.NodeProto) -> Value:
    for attribute in constant.attribute:
        if attribute.name == "value":
            return protos.value_of(attribute.t)
        for kind, dtype in (("int", np.int64), ("float", np.float32), ("string", object)):
            if attribute.name.startswith(f"value_{kind}"):
                return from_numpy(np.array(onnx.helper.get_attribute_value(attribute), dtype))
    return None
