"""Holds a shrunk graph to the rules by which graphs are grown.

Otherwise shrinking could turn a fault into an invalid model, or into a loss that a runtime takes on purpose.
"""

from opverdict.core.values import to_numpy
from opverdict.graph_suite.graph import Graph
from opverdict.reducing.draft import Draft


def is_admitted(draft: Draft) -> bool:
    opsets = {each.domain: each.version for each in draft.header.opset_import}
    g = Graph(opsets[""], "float32", 0, "")
    g.imports = opsets
    g.given = {name: to_numpy(each.value) for name, each in draft.given.items()}
    g.tensors = dict(g.given)
    g.constants = [name for name, each in draft.given.items() if each.role != "input"]
    try:
        for node in draft.nodes:
            g.append(node)
    except Exception:  # a candidate may be malformed in any way
        return False
    return True
