"""Builds the packs `generated`, `contrib` and `ml`."""

import functools
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from opverdict.core.case import Case, CaseInfo, operators_named
from opverdict.core.errors import OpverdictError
from opverdict.generated.assembly import assemble
from opverdict.generated.drafts import Draft
from opverdict.generated.families import load_families
from opverdict.generated.numbers import Undefined
from opverdict.generated.oracles import ORACLES
from opverdict.generated.reuse import gaps_of, reused_cases
from opverdict.generated.samplers import COMPOSERS, OTHER_VALUES, sampled_drafts
from opverdict.generated.versions import ML, operator_versions, versions_of
from opverdict.suites.catalog import recipe_for
from opverdict.suites.contrib_schemas import CONTRIB
from opverdict.suites.installed import generator_versions
from opverdict.suites.pack import Pack, write_pack
from opverdict.suites.pack_cache import PackCache, report_progress

_DOMAINS = {"contrib": CONTRIB, "ml": ML}


def main(folder: str, suite: str, seed: str, *topics: str) -> None:
    """`topics` are operators, or what composers are registered under. Without any, all."""
    warnings.simplefilter("ignore")  # oracles overflow and divide by zero on purpose
    sys.modules["PIL"] = None  # type: ignore[assignment]  # or the pack would depend on this host's codecs
    load_families()
    known = topics_of(suite)
    if unknown := sorted(name for name in topics if not operators_named(name, known)):
        raise OpverdictError(f"the suite {suite} has no operator {unknown[0]!r}")
    topics = tuple(dict.fromkeys(each for name in topics for each in operators_named(name, known)))
    official = functools.cache(lambda: PackCache.of_draft(Path(folder)).build(recipe_for("onnx")))

    def cases(chosen: Sequence[str]) -> Iterator[tuple[CaseInfo, Case]]:
        for done, topic in enumerate(chosen):
            report_progress(done, len(chosen))
            yield from cases_of(topic, int(seed), official)
        report_progress(len(chosen), len(chosen))

    write_pack(Path(folder), cases(topics or known), {**generator_versions(), "seed": seed})


def topics_of(suite: str) -> list[str]:
    if suite == "generated":
        foreign = {*operator_versions(CONTRIB), *operator_versions(ML)}
        return sorted({*operator_versions(), *COMPOSERS} - foreign)
    return sorted(operator_versions(_DOMAINS[suite]).keys() & ORACLES)


def cases_of(topic: str, seed: int, official: Callable[[], Pack]) -> Iterator[tuple[CaseInfo, Case]]:
    """The official pack takes seconds to build, so it is asked for only when the samplers leave a gap."""
    covered = set()
    for draft in _drafts(topic, seed):
        try:
            info, case = assemble(draft)
        except Undefined:
            continue
        except Exception as error:
            error.add_note(f"while making {draft.name}")
            raise
        if not info.name.endswith(OTHER_VALUES):  # which is too plain to stand for an official example
            covered.add((info.version, info.dtype))
        yield info, case
    if gaps := list(gaps_of(topic, covered)):
        yield from reused_cases(topic, gaps, official())


def _drafts(topic: str, seed: int) -> Iterator[Draft]:
    if versions_of(topic):
        yield from sampled_drafts(topic, seed)
    for composer in COMPOSERS.get(topic, ()):
        yield from composer(seed)
