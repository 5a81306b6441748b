"""The forms of the outputs of onnxruntime's common operators, whose schemas infer none."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from opverdict.generated.families.contrib.composition import contrib
from opverdict.inspection.known import Known


@dataclass(frozen=True)
class _Node:
    inputs: Mapping[int, Known]  # those that are given, all concrete
    attribute: Callable[..., Any]

    def __getitem__(self, position: int) -> tuple[int, ...]:
        return self.inputs[position].sizes

    def typed_as(self, position: int, *shape: int) -> Known:
        return Known(self.inputs[position].dtype, shape)


_Rule = Callable[[_Node], Sequence[Known]]
_RULES: dict[str, _Rule] = {}


def contrib_forms(
    operator: str, inputs: Sequence[Known | None], attribute: Callable[..., Any]
) -> list[Known]:
    """Of its first outputs, or of none. Those of other nodes are declared by the model, or computed."""
    given = {at: each for at, each in enumerate(inputs) if each}
    if operator not in _RULES or not all(each.is_concrete for each in given.values()):
        return []
    try:
        return list(_RULES[operator](_Node(given, attribute)))
    except (LookupError, ValueError, TypeError, ZeroDivisionError):  # not the form that the rule is for
        return []


def _rule(*names: str) -> Callable[[_Rule], _Rule]:
    def register(rule: _Rule) -> _Rule:
        _RULES.update(dict.fromkeys(contrib(*names), rule))
        return rule

    return register


@_rule("Gelu", "FastGelu", "BiasGelu", "QuickGelu", "RotaryEmbedding", "MoE", "QMoE")
@_rule("QLinearSigmoid", "QLinearLeakyRelu", "QLinearSoftmax")
def _like_input(node: _Node) -> list[Known]:
    return [node.typed_as(0, *node[0])]


@_rule("SimplifiedLayerNormalization")
def _normalised(node: _Node) -> list[Known]:
    return [node.typed_as(1, *node[0])]


@_rule("SkipLayerNormalization", "SkipSimplifiedLayerNormalization")
def _normalised_sum(node: _Node) -> list[Known]:
    y, statistic = node.typed_as(0, *node[0]), Known("float32", (*node[0][:-1], 1))
    return [y, statistic, statistic, y]


@_rule("EmbedLayerNormalization")
def _embedded(node: _Node) -> list[Known]:
    y = node.typed_as(2, *node[0], node[2][1])
    return [y, node.typed_as(0, node[0][0]), y]


@_rule("MatMulNBits")
def _block_product(node: _Node) -> list[Known]:
    return [node.typed_as(0, *node[0][:-1], int(node.attribute("N")))]


@_rule("DynamicQuantizeMatMul", "MatMulIntegerToFloat")
def _scaled_product(node: _Node) -> list[Known]:
    _, columns = node[1]
    return [node.typed_as(2, *node[0][:-1], columns)]


@_rule("GatherBlockQuantized")
def _gathered(node: _Node) -> list[Known]:
    table, axis = list(node[0]), node.attribute("gather_axis", 0) % len(node[0])
    if node.inputs[0].dtype == "uint8":
        table[-1] *= 8 // node.attribute("bits", 4)
    return [node.typed_as(2, *table[:axis], *node[1], *table[axis + 1 :])]


@_rule("Attention")
def _attended(node: _Node) -> list[Known]:
    *_, width = node.attribute("qkv_hidden_sizes") or [node[1][1] // 3]
    return [node.typed_as(0, *node[0][:2], width)]


@_rule("GroupQueryAttention")
def _attended_in_groups(node: _Node) -> list[Known]:
    (batch, length, width), heads = node[0], node.attribute("num_heads")
    shared = node.attribute("kv_num_heads")
    size = width // (heads if 1 in node.inputs else heads + 2 * shared)
    y, total = node.typed_as(0, batch, length, heads * size), node.inputs[6].value
    if total is None or node.attribute("sliding_window_cache"):
        return [y]
    if 3 not in node.inputs:
        return [y, *[node.typed_as(0, batch, shared, total.item(), size)] * 2]
    return [
        y,
        *(node.typed_as(at, batch, shared, max(node[at][2], total.item()), node[at][3]) for at in (3, 4)),
    ]
