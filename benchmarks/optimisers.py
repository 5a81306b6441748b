"""Counts the optimisers of onnxruntime's CPU provider that change at least one case of `graphs`.

It gives the share of all the transformers and rewrite rules that a default session registers, and of
those that can act in it. The log says which transformers changed a graph. A rule did if the optimised graph
differs without it.
With titles of patterns, such as 'Conv-*', it makes their first graphs and lists what changes each.
"""

import argparse
import contextlib
import fnmatch
import os
import re
import sys
import tempfile
import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from pathlib import Path

import onnx
import onnxruntime as ort

from opverdict.core.case import ModelFile
from opverdict.graph_suite.composing import Order, compose
from opverdict.graph_suite.registry import PATTERNS, load
from opverdict.runtimes.onnxruntime.options import learn_optimisers, log_of
from opverdict.suites.catalog import Catalog
from opverdict.suites.graphs import nodes_of

TARGET = 0.9
_NOT_REGISTERED = {"CastChainElimination"}  # unless a setting asks for it
_CANNOT_ACT = {
    **dict.fromkeys(
        ("BiasDropoutFusion", "BiasSoftmaxFusion", "MatMulActivationFusion", "SwiGluFusion"),
        "the operator that it makes has no kernel for the CPU",
    ),
    **dict.fromkeys(
        ("GroupQueryAttentionFusion", "GroupQueryAttentionPreNormFusion"), "it takes only a GPU's nodes"
    ),
    "MemcpyTransformer": "it copies between devices",
    "FreeDimensionOverrideTransformer": "it applies a setting that a default session lacks",
}
_CHANGED = re.compile(r"GraphTransformer (\S+) modified: 1")
_TRIVIAL = '<ir_version: 8, opset_import: ["": 17]> g (float[2] x) => (float[2] y) { y = Relu(x) }'
_LOG_INFO = 1


def _create(model: bytes, without: Collection[str] = (), path: str = "") -> None:
    settings = ort.SessionOptions()
    settings.intra_op_num_threads, settings.log_severity_level = 1, _LOG_INFO
    settings.optimized_model_filepath = path
    with contextlib.suppress(Exception):  # what ran until then is in the log
        ort.InferenceSession(
            model, settings, ["CPUExecutionProvider"], disabled_optimizers=set(without), enable_fallback=0
        )


def _optimised(model: bytes, *without: str) -> list[tuple[str, ...]] | None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        log_of(lambda: _create(model, without, str(path)))
        if not path.exists():
            return None
        return sorted((node.op_type, *node.input, *node.output) for node in nodes_of(onnx.load(path)))


def _fired(model: bytes, holders: set[str], rules: set[str]) -> set[str]:
    changed = set(_CHANGED.findall(log_of(lambda: _create(model))))
    if rules and changed & holders:
        usual = _optimised(model)
        changed |= {rule for rule in rules if _optimised(model, rule) != usual}
    return changed - holders


def measure(models: Iterable[tuple[str, bytes]], is_listing: bool) -> tuple[set[str], set[str]]:
    """All the optimisers, and those that fire."""
    known = learn_optimisers(lambda: _create(onnx.parser.parse_model(_TRIVIAL).SerializeToString()))
    holders = {name for name, held in known.items() if held}
    rules = {rule for held in known.values() for rule in held} - _NOT_REGISTERED
    counts, child = Counter[str](), ProcessPoolExecutor(1)
    for name, model in models:
        try:
            fired = child.submit(_fired, model, holders, rules if is_listing else rules - {*counts}).result()
        except BrokenProcessPool:
            print(f"{name} crashes onnxruntime, and is not counted")
            child = ProcessPoolExecutor(1)
            continue
        counts.update(fired)
        if is_listing:
            print(f"{name}: {', '.join(sorted(fired))}")
    child.shutdown()
    return known.keys() - holders | rules | {*counts}, {*counts}


def _of_pack(suite: str) -> Iterator[tuple[str, bytes]]:
    with tempfile.TemporaryDirectory() as scratch:
        pack = Catalog(Path(os.environ.get("OPVERDICT_HOME", scratch)), {}).provide(suite, print)
        for info, case in zip(pack.infos, pack.read(range(len(pack.infos))), strict=True):
            assert not isinstance(case.model, ModelFile)
            yield info.name, bytes(case.model)


def _of_titles(titles: list[str], seed: int, count: int) -> Iterator[tuple[str, bytes]]:
    warnings.simplefilter("ignore")
    load()
    for title in sorted({title for each in titles for title in fnmatch.filter(PATTERNS, each)}):
        for order in (Order(title, seed, number) for number in range(count)):
            if (made := compose(order)) and isinstance(model := made[1].model, bytes):
                yield order.name, model
            else:
                print(f"{order.name} cannot be made")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("titles", nargs="*")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=1, help="of each title's graphs")
    asked = parser.parse_args()
    models = (
        _of_titles(asked.titles, asked.seed, asked.count)
        if asked.titles
        else _of_pack(f"graphs@{asked.seed}")
    )
    known, fired = measure(models, is_listing=bool(asked.titles))
    if asked.titles:
        return 0
    able = known - _CANNOT_ACT.keys() | fired
    share = len(fired) / len(able)
    print(f"{len(fired)} of all {len(known)} fire on {ort.__version__}: {len(fired) / len(known):.0%}")
    print(f"of the {len(able)} that can act on the CPU: {share:.0%} (target at least {TARGET:.0%})")
    for name in sorted(known - fired):
        print(f"  {name}: {_CANNOT_ACT.get(name, 'no case reaches it')}")
    return int(share < TARGET)


if __name__ == "__main__":
    sys.exit(main())
