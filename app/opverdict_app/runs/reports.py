"""A run together with all its verdicts, as the command line prints and writes it."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection

from opverdict.core.errors import OpverdictError
from opverdict_app.runs.results import totals_of, verdicts_of
from opverdict_app.runs.rules.run import Run, RunState, Verdict
from opverdict_app.runs.rules.scores import Tally
from opverdict_app.runs.store import get_run


@dataclass(frozen=True)
class Report:
    run: Run
    tally: Tally
    verdicts: list[Verdict]

    @property
    def is_finished(self) -> bool:
        return self.run.state is RunState.FINISHED

    def to_json(self) -> dict[str, Any]:
        results = [verdict.to_json() for verdict in self.verdicts]
        return {**self.run.to_json(), "counts": dict(self.tally.everything), "results": results}


def load_report(connection: Connection, run_id: int) -> Report:
    run = get_run(connection, run_id)
    if run is None:
        raise OpverdictError(f"there is no run {run_id}; `opverdict runs` lists them")
    return Report(run, totals_of(connection, [run])[run.id], verdicts_of(connection, run, with_details=True))
