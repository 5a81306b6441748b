"""The passes, in the order that makes candidates cheap soonest."""

from opverdict.reducing.passes import attributes, bodies, nodes, sizes, values

STRUCTURE = (
    nodes.drop_extras,
    nodes.hoist_constants,
    nodes.drop_outputs,
    nodes.drop_nodes,
    bodies.open_bodies,
    nodes.bypass_nodes,
    attributes.drop_operands,
)
PASSES = (
    *STRUCTURE,
    attributes.drop_attributes,
    sizes.shrink_sizes,
    attributes.lower_settings,
    values.replace_given,
    values.replace_embedded,
)
