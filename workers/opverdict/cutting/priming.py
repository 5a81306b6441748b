"""Fills a decoder's cache with what the decoder itself makes of a prompt.

A trained model has never seen a random cache, and on one a rounding to bytes can change its whole answer.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from opverdict.core.values import Value, from_numpy, to_numpy
from opverdict.cutting.answers import Unanswerable, expected_of
from opverdict.cutting.inputs import inputs_for, labels_of, token_inputs
from opverdict.cutting.manifest import CutRequest
from opverdict.cutting.pieces import Piece
from opverdict.cutting.source import Source, names_read
from opverdict.generated.families import load_families
from opverdict.generated.oracles import ORACLES

_LONGEST_PROMPT = 32  # tokens. A longer cache repeats all but the first, on which attention rests


def primed_inputs(source: Source, request: CutRequest) -> dict[str, Value]:
    """Those of `inputs_for`, if they are given or the model is no such decoder."""
    inputs, graph = inputs_for(source.model, request), source.model.graph
    labels = {each.name: labels_of(each.name, each.type) for each in graph.input if each.name in inputs}
    presents = {
        past: present
        for node in graph.node
        if node.op_type == "GroupQueryAttention"
        for past, present in zip(node.input[3:5], node.output[1:3], strict=False)
        if present and len(labels.get(past, ())) == 4 and labels[past][2]
    }
    fresh = [label for name in token_inputs(graph, labels) if (label := labels[name][1])]
    if request.inputs or not presents or not fresh:
        return inputs
    caches = {name: to_numpy(inputs[name]) for name in presents}
    if not (length := min(_LONGEST_PROMPT, *(each.shape[2] for each in caches.values()))):
        return inputs
    masks = {own[-1] for name, own in labels.items() if "mask" in name.lower() and own}
    dims = {label: size for label, size in request.dims.items() if label not in masks}
    dims |= {str(labels[name][2]): 0 for name in presents} | dict.fromkeys(fresh, length)
    prompt = inputs_for(source.model, replace(request, dims=dims, seed=request.seed ^ 1))
    found = _computed(source, prompt, presents.values())
    for name, cache in caches.items():
        rows = np.r_[0, np.resize(np.arange(min(1, length - 1), length), cache.shape[2] - 1)]
        made = found.get(presents[name])
        if made is not None and made.shape == (*cache.shape[:2], length, cache.shape[3]):
            inputs[name] = from_numpy(np.ascontiguousarray(made[:, :, rows]))
    return inputs


def _computed(source: Source, inputs: Mapping[str, Value], wanted: Collection[str]) -> dict[str, Any]:
    """As many of them as can be. The cut will say what stands in the way of the others."""
    load_families()
    values, nodes = {name: to_numpy(value) for name, value in inputs.items()}, source.model.graph.node
    last_reader = {name: at for at, node in enumerate(nodes) for name in names_read(node)}
    for at, node in enumerate(nodes):
        read = names_read(node)
        if values.keys() >= {*wanted} or not all(name in values or name in source.weights for name in read):
            break
        given = {name: values[name] if name in values else source.weight(name) for name in read}
        piece = Piece(source, node, given, (), [*filter(None, node.output)])
        if piece.operator not in ORACLES:
            break
        try:
            values |= expected_of(piece, is_sample=True).values
        except Unanswerable:
            break
        values = {name: x for name, x in values.items() if name in wanted or last_reader.get(name, 0) > at}
    return values
