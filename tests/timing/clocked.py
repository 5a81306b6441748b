"""Stores made-up timings."""

import html
import re

from sqlalchemy import update

from opverdict.core.evidence import Evidence
from opverdict.core.result import Outcome, Result
from opverdict.core.timing import Timing
from opverdict_app.checks.rules.findings import Findings, Slowdown
from opverdict_app.runs.tables import runs
from support.checked import CheckedHistory
from support.records import case

ODD = "conv <b>&/?#"
CASES = [case("small", ["MatMul"]), case("large", ["MatMul"]), case(ODD, ["Conv"])]


def timing(ms, spread=0.02):
    return Timing(ms, ms * (1 - spread), ms * (1 + spread), spread, 3 * ms, 5 * ms, 5, 12.5)


def words(response):
    assert response.status_code == 200
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", response.text)).split())


class Clocked(CheckedHistory):
    def __init__(self, database):
        super().__init__(database)
        self.cases = CASES

    def timed(self, *times, backend="cpu", cpu="Zen"):
        """For each case in turn: milliseconds, a Timing, or the outcome of one that did not pass."""
        outcomes = {}
        for info, given in zip(self.cases, times, strict=False):
            if not isinstance(given, str):
                fields = (given if isinstance(given, Timing) else timing(given))._asdict()
                given = Result(Outcome.PASS, evidence=Evidence.from_json({"timing": fields}))
            outcomes[info.name] = given
        run_id = self.finished(backend, "timing", **outcomes)
        with self.database.write() as connection:
            connection.execute(update(runs).filter_by(id=run_id).values(environment={"cpu": cpu}))
        return run_id

    def edit(self, name):
        self.cases = [info._replace(digest="other") if info.name == name else info for info in self.cases]

    def confirm(self, base, head, name="small"):
        """As the gate records a slowdown."""
        figures = {"ratio": 1.5, "low": 1.4, "high": 1.6, "base_ms": 2, "head_ms": 3, "level_ms": 2}
        place = {"backend": "cpu", "suite": "timing", "run": head, "base_run": base, "base_commit": "a"}
        found = Slowdown(case=name, operators=["MatMul"], confirmed_by="interleaved", **figures, **place)
        findings = Findings(slowdowns=[found, found.model_copy(update={"run": head + 1, "case": "large"})])
        self.check(head, conclusion="failure", findings=findings.model_dump(mode="json"))
