"""From a grown graph to a case."""

from dataclasses import replace

from opverdict.core.case import Case, CaseInfo
from opverdict.generated.assembly import assemble
from opverdict.generated.drafts import Draft
from opverdict.generated.evaluation import Evaluation
from opverdict.generated.numbers import Undefined
from opverdict.graph_suite.functions import with_functions
from opverdict.graph_suite.graph import Graph
from opverdict.graph_suite.scopes import with_repeated_names
from opverdict.graph_suite.shadows import tolerance_of
from opverdict.graph_suite.validity import check_model
from opverdict.suites.graphs import speaking_for_none, walk

MOST_NODES = 30  # those of subgraphs included


def finished(g: Graph, name: str) -> tuple[CaseInfo, Case]:
    """Raises Undefined."""
    nodes = [*walk(g.nodes)]
    if not 2 <= len(nodes) <= MOST_NODES:
        raise Undefined("it has too few nodes or too many")
    read = {each for node in nodes for each in node.input}
    values = {each: value for each, value in g.given.items() if each in read}
    if not values.keys() - g.constants:
        raise Undefined("it has no input")
    twist = (
        None
        if g.is_plain
        else g.pick(*[None] * 10, "exposed", "exposed", "dynamic", "named", "named", "twice")
    )
    computed = [each for node in g.nodes for each in node.output if each]
    exposed = {*g.outputs, *[g.pick(*computed)] * (twist == "exposed")}
    outputs = [each for each in computed if each in exposed or each not in read]
    sizes = sorted({size for each in values.keys() - g.constants for size in values[each].shape} - {0})
    draft = Draft(
        name,
        g.opset,
        g.nodes,
        values,
        outputs,
        g.constants,
        has_dynamic_shapes=twist == "dynamic",
        imports=g.imports,
        defaults={name: value for name, value in g.defaults.items() if name in values},
        named_sizes={*g.named_sizes, *g.shuffled(sizes)[: 2 * (twist == "named")]},
        reruns=[values] * (twist == "twice"),  # a runtime may plan its memory in the first run
        tolerance=tolerance_of({each: g.tensors[each] for each in outputs}, g.movements),
    )
    info, case = assemble(draft, [Evaluation(g.tensors)] * (1 + len(draft.reruns)))
    assert isinstance(case.model, bytes)
    check_model(model := case.model, g.tensors)
    if g.in_functions:
        check_model(model := with_functions(model, g.in_functions), g.tensors)
    elif len(nodes) > len(g.nodes) and g.chance(0.5):
        model = with_repeated_names(model)
    case = replace(case, model=model)
    if draft.has_dynamic_shapes or draft.named_sizes:  # for runtimes that must be told them
        case = replace(case, sizes={name: [*values[name].shape] for name in case.data_sets[0].inputs})
    return speaking_for_none(info), case
