"""Builds the pack `generated`."""

import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

from opverdict.core.case import Case, CaseInfo
from opverdict.core.errors import OpverdictError
from opverdict.generated.assembly import assemble
from opverdict.generated.drafts import Draft
from opverdict.generated.families import load_families
from opverdict.generated.numbers import Undefined
from opverdict.generated.samplers import COMPOSERS, sampled_drafts
from opverdict.generated.versions import operator_versions
from opverdict.suites.installed import generator_versions
from opverdict.suites.pack import write_pack


def main(folder: str, seed: str, *topics: str) -> None:
    """`topics` are operators, or what composers are registered under. Without any, all."""
    warnings.simplefilter("ignore")  # oracles overflow and divide by zero on purpose
    load_families()
    known = sorted({*operator_versions(), *COMPOSERS})
    if unknown := sorted({*topics} - {*known}):
        raise OpverdictError(f"the generated suite has no operator {unknown[0]!r}")
    write_pack(Path(folder), _cases(topics or known, int(seed)), {**generator_versions(), "seed": seed})


def _cases(topics: Sequence[str], seed: int) -> Iterator[tuple[CaseInfo, Case]]:
    for topic in topics:
        for draft in _drafts(topic, seed):
            try:
                yield assemble(draft)
            except Undefined:
                continue
            except Exception as error:
                error.add_note(f"while making {draft.name}")
                raise


def _drafts(topic: str, seed: int) -> Iterator[Draft]:
    if topic in operator_versions():
        yield from sampled_drafts(topic, seed)
    for composer in COMPOSERS.get(topic, ()):
        yield from composer(seed)
