"""Builds the pack `timing`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from opverdict.core.case import Case, CaseInfo
from opverdict.core.errors import OpverdictError
from opverdict.generated.assembly import assemble
from opverdict.generated.families import load_families
from opverdict.suites.installed import generator_versions
from opverdict.suites.pack import write_pack
from opverdict.suites.pack_cache import report_progress
from opverdict.timing_suite.decoders import decoders
from opverdict.timing_suite.layers import layers
from opverdict.timing_suite.products import products
from opverdict.timing_suite.workloads import Workload


def all_workloads() -> list[Workload]:
    return [*products(), *layers(), *decoders()]


def main(folder: str, *names: str) -> None:
    """Without names, all cases."""
    known = {workload.name: workload for workload in all_workloads()}
    if unknown := [name for name in names if name not in known]:
        raise OpverdictError(f"the timing suite has no case {unknown[0]!r}")
    load_families()
    write_pack(Path(folder), _cases([known[name] for name in names or known]), generator_versions())


def _cases(chosen: Sequence[Workload]) -> Iterator[tuple[CaseInfo, Case]]:
    for done, workload in enumerate(chosen):
        report_progress(done, len(chosen))
        yield assemble(workload.draft())
    report_progress(len(chosen), len(chosen))
