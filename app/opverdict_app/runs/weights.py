"""Which cases hold a user's weights, and so show their values only to those with a token."""

from collections.abc import Mapping, Sequence

from fastapi import Request
from sqlalchemy import select

from opverdict.core.case import CaseInfo
from opverdict.core.result import Result
from opverdict.suites.catalog import Catalog
from opverdict.suites.graph_summary import has_weights
from opverdict.suites.pack_cache import PackCache
from opverdict_app.access.callers import caller_of
from opverdict_app.base.service import Service
from opverdict_app.runs.pack_files import find_case
from opverdict_app.runs.rules.run import FUZZ_SUITE, MODEL_SUITES, SIGNATURES, Run, Verdict
from opverdict_app.runs.tables import runs

# An output may be a weight itself, and a compiler prints its constants.
_TELLING = ("answer", "log")


def _is_made_up(service: Service, suite: str) -> bool:
    if definition := service.config.suites.get(suite):
        return bool(definition.python)
    return suite in (FUZZ_SUITE, SIGNATURES) or Catalog(service.settings.home, {}).is_name(suite)


def has_own_suites(service: Service) -> bool:
    """Whether any stored run may hold weights."""
    with service.database.read() as connection:
        suites = connection.scalars(select(runs.c.suite).distinct()).all()
    return not all(_is_made_up(service, suite) for suite in suites)


def is_withheld(request: Request, service: Service, run: Run, infos: Sequence[CaseInfo], at: int) -> bool:
    if caller_of(request).token or _is_made_up(service, run.suite):
        return False
    if run.suite.startswith(MODEL_SUITES):  # whose inputs and intermediate values tell of the weights too
        return True
    case = find_case(PackCache(service.settings.home).folder / run.pack_digest, infos, at)
    return case is None or has_weights(case)


def without_values(result: Result) -> Result:
    evidence = result.evidence.updated(**dict.fromkeys(_TELLING))
    return result._replace(evidence=evidence)


def as_shown(
    request: Request, service: Service, run: Run, infos: Sequence[CaseInfo], verdicts: Mapping[int, Verdict]
) -> dict[int, Verdict]:
    """The verdicts, by position, as this caller may see them."""
    return {
        at: Verdict(case, without_values(result))
        if any(map(result.evidence.mentions, _TELLING)) and is_withheld(request, service, run, infos, at)
        else Verdict(case, result)
        for at, (case, result) in verdicts.items()
    }
