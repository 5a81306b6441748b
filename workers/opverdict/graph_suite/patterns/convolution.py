"""What is folded into convolutions and pools."""

from opverdict.graph_suite.misses import PatternGraph
from opverdict.graph_suite.registry import pattern


@pattern("Conv-BatchNormalization")
def conv_batch_norm(g: PatternGraph) -> str:
    channels, group = g.pick(2, 4), g.pick(1, 1, 2)
    x = g.input(g.pick(1, 2), channels, *[5] * g.pick(1, 2, 2))
    w = g.weights([4, channels // group, *[2] * (g.rank(x) - 2)], 8)
    y = g.op(g.usually("Conv", "ConvTranspose"), x, w, g.pick(None, g.data([4])), group=group)
    return g.op("BatchNormalization", y, g.factors([4]), g.data([4]), g.data([4]), g.data([4], 0.5, 2))
