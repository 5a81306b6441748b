"""All that is known of one result, for the page and the API alike."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated

from fastapi import Depends, HTTPException, Query, Request

from opverdict.core.case import CaseInfo
from opverdict.core.result import Result
from opverdict.core.text import printable
from opverdict_app.diagnose.evidence import CaseEvidence, evidence_of
from opverdict_app.diagnose.store import Sighting, position_of, runs_around, sightings_of
from opverdict_app.runs.api import require_runs
from opverdict_app.runs.focus import Focus
from opverdict_app.runs.kept_files import StoredFile, files_of
from opverdict_app.runs.packs import cases_of
from opverdict_app.runs.results import results_of
from opverdict_app.runs.rules.run import Run, column_order
from opverdict_app.runs.store import default_columns, runs_of_checks
from opverdict_app.runs.weights import is_withheld, without_values
from opverdict_app.web.parameters import TheService

_LONGEST_NAME = 4000
_ONNX_PAGES = {
    "": "onnx__",
    "ai.onnx.ml": "onnx_aionnxml_",
    "ai.onnx.preview.training": "onnx_aionnxpreviewtraining_",
}
_CONTRIBUTED = "https://github.com/microsoft/onnxruntime/blob/main/docs/ContribOperators.md"
_UNDOCUMENTED = ("SimplifiedLayerNormalization",)  # onnxruntime's own, in the default domain


@dataclass(frozen=True)
class CaseView:
    run: Run
    case: CaseInfo
    result: Result
    evidence: CaseEvidence
    elsewhere: list[Sighting]  # on the other backends: in the same check, or else their latest whole run
    history: list[Sighting]  # the oldest first
    files: list[StoredFile]
    is_withheld: bool  # it holds weights, and the caller has no token

    @property
    def last_change(self) -> tuple[Sighting, Sighting] | None:
        """The runs before and after the latest change of outcome, up to this run."""
        pairs = pairwise(each for each in self.history if each.run <= self.run.id)
        return next(((old, new) for old, new in reversed([*pairs]) if old.outcome is not new.outcome), None)

    @property
    def specifications(self) -> dict[str, str]:
        addresses = {name: _specification_address(name, self.case.version) for name in self.case.implicated}
        return {name: address for name, address in addresses.items() if address}


def _specification_address(operator: str, version: int | None) -> str | None:
    domain, _, name = operator.rpartition(".")
    if not (name.isascii() and name.isalnum()) or operator in _UNDOCUMENTED:
        return None
    if domain in _ONNX_PAGES:
        anchor = f"#{name}-{version}-{domain}".lower().replace(".", "-").rstrip("-") if version else ""
        return f"https://onnx.ai/onnx/operators/{_ONNX_PAGES[domain]}{name}.html{anchor}"
    return f"{_CONTRIBUTED}#{operator}" if domain == "com.microsoft" else None


def find_case_view(
    request: Request, service: TheService, run: int, name: Annotated[str, Query(max_length=_LONGEST_NAME)]
) -> CaseView:
    name = printable(name)
    with service.database.read() as connection:
        [chosen] = require_runs(connection, [run])
        if (position := position_of(connection, chosen, name)) is None:
            raise HTTPException(404, f"The suite of run {run} has no case named {name}.")
        if not (result := results_of(connection, run, [position], with_details=True).get(position)):
            raise HTTPException(404, f"Run {run} has no result for {name}{' yet' * chosen.is_active}.")
        files = files_of(connection, run, result)
        infos = cases_of(connection, chosen.pack_digest)
        focus = Focus(service.config.projects, favoured=chosen.project)
        candidates = default_columns(connection, focus, chosen.suite)
        if chosen.check_id:
            candidates += runs_of_checks(connection, [chosen.check_id])[chosen.check_id]
        others = {each.backend: each for each in candidates if each.suite == chosen.suite}
        others.pop(chosen.backend, None)
        columns = [each.id for each in sorted(others.values(), key=column_order)]
        line = sorted(runs_around(connection, focus, chosen))
        seen = {each.run: each for each in sightings_of(connection, name, [*columns, *line])}
    if withheld := is_withheld(request, service, chosen, infos, position):
        result, files = without_values(result), []
    evidence = evidence_of(service.settings.home, chosen.pack_digest, infos, position, result, withheld)
    elsewhere, history = ([seen[each] for each in ids if each in seen] for ids in (columns, line))
    return CaseView(chosen, infos[position], result, evidence, elsewhere, history, files, withheld)


AskedCase = Annotated[CaseView, Depends(find_case_view)]
