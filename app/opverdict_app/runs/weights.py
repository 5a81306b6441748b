"""Which cases hold a user's weights, and so show their values only to those with a token."""

import math
from collections.abc import Mapping, Sequence

from fastapi import Request
from sqlalchemy import select

from opverdict.core.case import Case, CaseInfo
from opverdict.core.kept_answer import tensors_in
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
_SMALL_INPUT = 64  # elements; nothing tells a larger input from a weight that is fed as one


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
    is_made_up = _is_made_up(service, run.suite)
    if caller_of(request).token or (is_made_up and run.check_id is None):
        return False
    if run.suite.startswith(MODEL_SUITES):  # whose inputs and intermediate values tell of the weights too
        return not is_made_up
    case = find_case(PackCache(service.settings.home).folder / run.pack_digest, infos, at)
    # A check's sender may call its own suite by a built-in name. Only built-in cases have a rounding.
    if is_made_up and (case is None or case.rounding):
        return False
    return service.config.service.public or case is None or has_weights(case) or _has_large_input(case)


def _has_large_input(case: Case) -> bool:
    inputs = (value for data in case.data_sets for value in data.inputs.values())
    return any(math.prod(each.shape) > _SMALL_INPUT for value in inputs for _, each in tensors_in("", value))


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
