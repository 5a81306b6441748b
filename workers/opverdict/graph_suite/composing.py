"""One random graph for each name: grown freely, or around a pattern."""

import contextlib
import functools
import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from opverdict.core.case import Case, CaseInfo, operator_name
from opverdict.generated.numbers import Undefined
from opverdict.generated.samplers import FORMS
from opverdict.graph_suite.borrowing import borrowed, can_borrow, standard_operators
from opverdict.graph_suite.finishing import MOST_NODES, finished
from opverdict.graph_suite.graph import MISFITS, Graph
from opverdict.graph_suite.growth import STEPS, grow_from, grow_to
from opverdict.graph_suite.misses import PatternGraph
from opverdict.graph_suite.registry import FLOAT32, NUMBERS, OPSETS, PATTERNS, Pattern
from opverdict.graph_suite.steps.bodies import branching

FREE = "free"
_TRIES = 12
_PROBES = 3
_NEWEST_OPSET = 24  # for an operator that the usual ones lack


@dataclass(frozen=True)
class Order:
    """What decides a graph."""

    title: str  # FREE, or a pattern's
    seed: int
    number: int
    operator: str | None = None  # that it must have

    @property
    def name(self) -> str:
        return f"graphs/{self.title}/{self.seed}-{self.number}"


def orders(seed: int, operator: str | None = None) -> Iterator[Order]:
    """Without end. Free graphs and patterns take turns, and a pattern's graphs depend on no other pattern."""
    patterns = [
        each for _, each in sorted(PATTERNS.items()) if not operator or operator in _probe(each.title)[1]
    ]
    rounds = range(max((each.weight for each in patterns), default=0))
    titles = [each.title for turn in rounds for each in patterns if each.weight > turn]
    can_grow = not operator or can_borrow(operator) or any(each.operator == operator for each in STEPS)
    numbers = Counter[str]()
    for title in itertools.cycle(titles or [FREE] * can_grow):
        for each in dict.fromkeys([*[FREE] * can_grow, title]):
            yield Order(each, seed, numbers[each], operator)
            numbers[each] += 1


def known_operators() -> set[str]:
    """Those that an order may ask for."""
    in_patterns = (operator for title in PATTERNS for operator in _probe(title)[1])
    return {*filter(can_borrow, FORMS), *(each.operator for each in STEPS), *in_patterns}


def compose(order: Order) -> tuple[CaseInfo, Case] | None:
    """None if no try gave a graph that can be judged."""
    for turn in range(_TRIES):
        # Among millions, some try meets a corner that its step did not foresee. That must not end a run.
        with contextlib.suppress(Undefined, NotImplementedError, *MISFITS):
            info, case = tried(order, turn)
            if not order.operator or order.operator in info.operators:
                return info, case
    return None


def tried(order: Order, turn: int) -> tuple[CaseInfo, Case]:
    """Raises Undefined."""
    key = f"{order.name}/{turn}"
    g = _free(order, key) if order.title == FREE else _around(PATTERNS[order.title], order, key)
    return finished(g, order.name)


def _free(order: Order, key: str) -> Graph:
    g, operator = Graph(0, "", order.seed, key), order.operator
    g.opset, g.dtype = g.pick(*OPSETS), g.pick(*FLOAT32 * 6, *NUMBERS)
    has_step = any(each.operator == operator for each in STEPS)
    if g.chance(0.15) if operator is None else can_borrow(operator) and (not has_step or g.chance(0.3)):
        g.opset = g.pick(g.opset, 21, _NEWEST_OPSET if operator else 21)
        tips = borrowed(g, operator or g.pick(*standard_operators()))
    else:
        shape = g.sizes(g.pick(0, 1, 2, 2, 2, 3, 3, 3, 4, 4, 4, 4, 5))
        if shape and g.chance(0.03):
            shape[g.axis(len(shape))] = 0
        tips = [g.input(*shape)]
        if operator:
            tips = [grow_from(g, grow_from(g, tips[0]) if g.chance(0.7) else tips[0], operator)]
    # Most are short, since one operator that a runtime lacks costs the whole graph.
    grow_to(g, max(len(g.nodes) + 1, round(2 * (MOST_NODES / 2) ** (g.random.random_sample() ** 1.5))), tips)
    return g


def _around(pattern: Pattern, order: Order, key: str) -> Graph:
    """A pattern's first graph is the plain one that its optimiser expects."""
    g, is_plain = _graph_for(pattern, order.seed, key, is_plain=not order.number), not order.number
    points, g.is_plain = _probe(pattern.title)[0], is_plain
    if not is_plain:
        g.is_embedded = g.chance(0.5)
        weighted = [at for at, is_own in enumerate(points) for _ in range(2 if is_own else 1)]
        g.deviations = {g.pick(*weighted) for _ in range(g.pick(0, 1, 1, 1, 1, 2, 2, 3))}
    try:
        tips = (
            branching(g, lambda: _built(pattern, g))
            if not is_plain and g.chance(0.06)
            else _built(pattern, g)
        )
    except MISFITS as error:
        if not g.deviations:
            raise
        raise Undefined("the rest of the pattern does not fit the change") from error
    # Many rewrites leave the graph's outputs alone.
    if is_plain:
        for tip in tips[: MOST_NODES - len(g.nodes)]:
            with contextlib.suppress(Undefined):
                g.op("Neg", tip) if g.type(tip) == g.dtype else g.op("Flatten", tip, axis=0)
    else:
        grow_to(g, min(MOST_NODES, len(g.nodes) + g.pick(0, 0, 1, 1, 1, 2, 3)), tips)
    return g


def _graph_for(pattern: Pattern, seed: int, key: str, is_plain: bool) -> PatternGraph:
    g = PatternGraph(0, "", seed, key)
    g.opset, g.dtype = g.pick(*pattern.opsets), pattern.dtypes[0] if is_plain else g.pick(*pattern.dtypes)
    return g


def _built(pattern: Pattern, g: PatternGraph) -> list[str]:
    g.is_open = True
    made = pattern.build(g)
    g.is_open = False
    return [made] if isinstance(made, str) else [*made]


@functools.cache
def _probe(title: str) -> tuple[Sequence[bool], set[str]]:
    """The points of the pattern's longest form among a few, and the operators of all those forms."""
    pattern, graphs = PATTERNS[title], list[PatternGraph]()
    for turn in range(_PROBES * _TRIES):
        with contextlib.suppress(Undefined):
            _built(pattern, g := _graph_for(pattern, 0, f"{title}/{turn}", is_plain=True))
            graphs.append(g)
        if len(graphs) == _PROBES:
            break
    operators = {operator_name(each.domain, each.op_type) for g in graphs for each in g.nodes}
    return max((g.points for g in graphs), key=len, default=[]), operators
