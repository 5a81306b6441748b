"""Builds the pack `graphs`."""

import itertools
import warnings
from collections.abc import Iterator
from pathlib import Path

from opverdict.core.case import Case, CaseInfo
from opverdict.graph_suite.composing import compose, orders
from opverdict.graph_suite.registry import load
from opverdict.suites.installed import generator_versions
from opverdict.suites.pack import write_pack
from opverdict.suites.pack_cache import report_progress

COUNT = 5000
_PART = 50  # graphs


def main(folder: str, seed: str, count: str = str(COUNT)) -> None:
    warnings.simplefilter("ignore")  # a node that overflows or divides by zero is left out
    load()
    write_pack(Path(folder), _cases(int(seed), int(count)), {**generator_versions(), "seed": seed})


def _cases(seed: int, count: int) -> Iterator[tuple[CaseInfo, Case]]:
    for done, order in enumerate(itertools.islice(orders(seed), count)):
        if not done % _PART:
            report_progress(done, count)
        if made := compose(order):
            yield made
    report_progress(count, count)
