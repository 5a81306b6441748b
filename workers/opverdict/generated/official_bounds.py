"""Gives each case of an official pack its `rounding`: what a sound implementation may lose on it.

ONNX holds nearly every case to one tolerance, whatever its arithmetic and dtype. The bound comes from the
allowance of the case's oracle instead.
"""

import math
import warnings
from pathlib import Path

import onnx

from opverdict.core.case import NO_ERROR, Case, ModelFile, Tolerance
from opverdict.core.compare import measure_outputs
from opverdict.core.values import dtypes_in, from_numpy, to_numpy
from opverdict.generated.accuracy import MOST_LOST
from opverdict.generated.evaluation import largest_float
from opverdict.generated.families import load_families
from opverdict.generated.oracle_graph import OracleGraph
from opverdict.suites.official import function_name
from opverdict.suites.pack import Pack, set_roundings

_MOST_NODES = 20  # allowances that are added up say little about a deeper graph
_FLOATS = {"bfloat16", "float16", "float32", "float64"}


def main(folder: str) -> None:
    warnings.simplefilter("ignore")  # oracles overflow and divide by zero on purpose
    load_families()
    pack = Pack(Path(folder))
    found: dict[str, Tolerance] = {}
    for info, case in zip(pack.infos, pack.read(range(len(pack.infos))), strict=True):
        # A function's body is one way to compute it, on the same data.
        found[info.name] = found[function_name(info.name)] if info.expanded else rounding_of(case)
    set_roundings(pack.folder, found.values())


def rounding_of(case: Case) -> Tolerance:
    """No error where no oracle can answer."""
    outputs = [value for data in case.data_sets for value in data.outputs.values()]
    if isinstance(case.model, ModelFile) or not _FLOATS & dtypes_in(outputs):
        return NO_ERROR
    try:
        graph = OracleGraph.of(onnx.load_from_string(bytes(case.model)))
        if len(graph.nodes) > _MOST_NODES:
            return NO_ERROR
        each = [_of_data_set(graph, case, number) for number in range(len(case.data_sets))]
    except Exception:  # a form that its oracle was not written for
        return NO_ERROR
    return Tolerance(max(one.rtol for one in each), max(one.atol for one in each))


def _of_data_set(graph: OracleGraph, case: Case, number: int) -> Tolerance:
    data = case.data_sets[number]
    feeds = {name: to_numpy(value) for name, value in data.inputs.items()}
    found = graph.evaluated(graph.nodes, graph.constants | feeds)
    own = found.allowance.tolerance(found.dtypes)
    if own.atol > MOST_LOST * largest_float(found.values.values()):
        return NO_ERROR
    exact = [from_numpy(found.values[name]) for name in graph.outputs]
    # The official values were computed in the tensors' own type, so they are off too, by this share of it.
    share = measure_outputs(graph.outputs, exact, data.outputs, own).share
    gain = 1 + min(1, math.floor(4 * (share or 0) + 1) / 4)  # in quarters, so that hosts agree
    return Tolerance(own.rtol * gain, own.atol * gain)
