"""Builds the pack `graphs`."""

import itertools
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from opverdict.backends.host import available_cores
from opverdict.core.case import Case, CaseInfo
from opverdict.graph_suite.composing import compose, orders
from opverdict.graph_suite.registry import load
from opverdict.suites.installed import generator_versions
from opverdict.suites.pack import write_pack
from opverdict.suites.pack_cache import report_progress

COUNT = 5000
_PART = 50  # graphs
_MOST_PROCESSES = 4


def main(folder: str, seed: str, count: str = str(COUNT)) -> None:
    _prepare()
    write_pack(Path(folder), _cases(int(seed), int(count)), {**generator_versions(), "seed": seed})


def _prepare() -> None:
    warnings.simplefilter("ignore")  # a node that overflows or divides by zero is left out
    load()


def _cases(seed: int, count: int) -> Iterator[tuple[CaseInfo, Case]]:
    """A graph depends on its name alone, so the pack is the same however many processes make it."""
    with ProcessPoolExecutor(min(_MOST_PROCESSES, available_cores()), initializer=_prepare) as processes:
        for done, made in enumerate(
            processes.map(compose, itertools.islice(orders(seed), count), chunksize=_PART)
        ):
            if not done % _PART:
                report_progress(done, count)
            if made:
                yield made
    report_progress(count, count)
