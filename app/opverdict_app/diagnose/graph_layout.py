"""Lays a graph out in layers, from its inputs down."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from opverdict.core.text import shorten
from opverdict.suites.graph_summary import GraphSummary

HEIGHT = 38  # of a box, in pixels
_GAP, _STEP, _MARGIN, _CHARACTER = 14, 66, 6, 7.3
_LONGEST_LABEL = 26  # characters
_MAX_ENDS = 24  # boxes for inputs, constants and outputs


@dataclass(eq=False)
class Box:
    kind: str  # input, constant, node, nested, output, or bend: the room for an edge that skips a layer
    label: str = ""
    about: str = ""
    sources: list["Box"] = field(default_factory=list)
    layer: int = 0
    x: float = 0  # of its middle

    @property
    def lines(self) -> list[str]:
        return [shorten(text, _LONGEST_LABEL) for text in (self.label, self.about) if text]

    @property
    def width(self) -> int:
        return round(max(map(len, self.lines)) * _CHARACTER) + 24 if self.lines else 0

    @property
    def y(self) -> int:
        return _MARGIN + self.layer * _STEP


@dataclass(frozen=True)
class Drawing:
    boxes: list[Box]
    edges: list[tuple[str, bool]]  # an SVG path, and whether it ends at a box
    width: int
    height: int


def draw(
    graph: GraphSummary, inputs: Sequence[str], outputs: Sequence[str], types: Mapping[str, str]
) -> Drawing:
    boxes = _connect(graph, inputs, outputs, types)
    layers: defaultdict[int, list[Box]] = defaultdict(list)
    for box in boxes:
        for number, source in enumerate(box.sources):
            for layer in range(source.layer + 1, box.layer):
                box.sources[number] = Box("bend", sources=[box.sources[number]], layer=layer)
                layers[layer].append(box.sources[number])
        layers[box.layer].append(box)
    for _, members in sorted(layers.items()):
        members.sort(key=lambda box: fmean(each.x for each in box.sources) if box.sources else 1e9)
        left = -(sum(box.width + _GAP for box in members) - _GAP) / 2
        for box in members:
            box.x, left = left + box.width / 2, left + box.width + _GAP
    placed = [box for members in layers.values() for box in members]
    half = _MARGIN + max((box.x + box.width / 2 for box in placed), default=0)
    for box in placed:
        box.x = round(box.x + half)
    edges = [edge for box in placed for edge in _edges(box)]
    return Drawing(boxes, edges, round(2 * half), 2 * _MARGIN + max(layers, default=0) * _STEP + HEIGHT)


def _connect(
    graph: GraphSummary, inputs: Sequence[str], outputs: Sequence[str], types: Mapping[str, str]
) -> list[Box]:
    ends = {name: Box("constant", name, text.partition(" =")[0]) for name, text in graph.constants.items()}
    ends = {name: Box("input", name, types.get(name, "")) for name in inputs} | ends
    makers = dict(list(ends.items())[:_MAX_ENDS])
    boxes = list(makers.values())
    for node in graph.nodes:
        sources = list(dict.fromkeys(makers[name] for name in node.inputs if name in makers))
        layer = 1 + max((each.layer for each in sources), default=-1)
        box = Box(
            "nested" if node.subgraphs else "node", node.operator, ", ".join(node.subgraphs), sources, layer
        )
        makers |= {name: box for name in node.outputs if name}
        boxes.append(box)
    for name in outputs[:_MAX_ENDS]:
        if maker := makers.get(name):
            boxes.append(Box("output", name, types.get(name, ""), [maker], maker.layer + 1))
    for box in reversed(boxes):  # each sinks to just above its first reader
        box.layer = min((each.layer for each in boxes if box in each.sources), default=box.layer + 1) - 1
    return boxes


def _edges(box: Box) -> list[tuple[str, bool]]:
    edges = []
    for number, source in enumerate(sorted(box.sources, key=lambda each: each.x), 1):
        x = round(box.x + box.width * (number / (len(box.sources) + 1) - 0.5))
        top = source.y + HEIGHT
        curve = f"M{source.x} {top}C{source.x} {top + 14} {x} {box.y - 20} {x} {box.y - 5}"
        edges.append((f"{curve}V{box.y + HEIGHT * (box.kind == 'bend')}", box.kind != "bend"))
    return edges
