"""Which operators of a shrunk graph its failure needs.

Many rewrites act only between other nodes, so a shrunk graph keeps neighbours that could be any operator.
"""

from collections.abc import Iterator
from dataclasses import replace

from opverdict.core.case import operator_name
from opverdict.core.values import Tensor, from_numpy
from opverdict.cutting.source import nested
from opverdict.generated.drafts import node
from opverdict.reducing.draft import Draft, Given
from opverdict.reducing.passes.every import STRUCTURE
from opverdict.reducing.search import Search
from opverdict.reducing.trials import Finding

_STAND_INS = {"Neg": 1, "Max": 2, "Min": 2, "And": 2, "Or": 2}  # with the number of their operands
_PLUMBING = ("Identity", "Constant")  # of a subgraph


def essential_operators(search: Search) -> set[str]:
    """Shrinks the graph's structure, and puts a plain node in the place of each that could be any."""
    incidental = set()
    for name in [each.output[0] for each in search.run(STRUCTURE).draft.nodes]:
        if len(search.draft.nodes) > 1 and search.offer_any(_with_stand_ins(search.best, name)):
            incidental.add(name)
    nodes = search.run(STRUCTURE).draft.nodes
    return {
        operator_name(each.domain, each.op_type)
        for outer in nodes
        if outer.output[0] not in incidental or len(nodes) == 1
        for each in nested(outer)
        if each is outer or each.op_type not in _PLUMBING
    }


def with_plain_ends(best: Finding) -> Iterator[Draft]:
    """A wrong shape or value may make a later node fail. With a plain node in its place, it shows itself."""
    nodes = best.draft.nodes
    computed = {name for each in nodes for name in each.output}
    for last in nodes if len(nodes) > 1 else ():
        if last.output[0] in best.draft.outputs:
            drafts = _with_stand_ins(best, last.output[0])
            yield from (
                each
                for each in drafts
                if each.nodes[-1].op_type == "Neg" and each.nodes[-1].input[0] in computed
            )


def _with_stand_ins(best: Finding, name: str) -> Iterator[Draft]:
    """As a reader of each of its inputs, and as the maker of its output."""
    draft = best.draft.loosened()
    position = next((at for at, each in enumerate(draft.nodes) if each.output[0] == name), None)
    if position is None or not name:
        return
    old, value, fed = draft.nodes[position], best.values.get(name), f"for {name}"
    draft = replace(
        draft, outputs=tuple(dict.fromkeys(name if x in old.output else x for x in draft.outputs))
    )
    for operator, count in _STAND_INS.items():
        if operator == old.op_type:
            continue
        for source in dict.fromkeys(filter(None, old.input)):
            yield draft.with_node(position, node(operator, [source] * count, [name])).pruned()
        if isinstance(value, Tensor) and (operator != "Neg" or value.numpy().dtype.kind in "if"):
            given = Given(from_numpy(-value.numpy()) if operator == "Neg" else value, "input", False)
            made = draft.with_node(position, node(operator, [fed] * count, [name]))
            yield replace(made, given={**draft.given, fed: given}).pruned()
