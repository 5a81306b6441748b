"""The service without its jobs, and a worker whose answers the test dictates, in the order it dictates."""

import functools
import itertools
from datetime import UTC, datetime, timedelta

from sqlalchemy import update

from opverdict.core.evidence import Evidence
from opverdict.core.result import Outcome, Result, attempt_of
from opverdict.core.timing import BASE_BUILD
from opverdict.runner.rates import AFTER, ATTEMPTS
from opverdict.suites.catalog import Catalog
from opverdict_app.checks.service import plan_checks
from opverdict_app.checks.store import name_pack
from opverdict_app.fleet.coordinator import DatabaseCoordinator
from opverdict_app.gate.conclusion import conclude_checks
from opverdict_app.runs.packs import cases_of, store_pack
from opverdict_app.runs.store import probes_of
from opverdict_app.runs.tables import runs

_releases = itertools.count(1)


@functools.cache
def _pack_of(home, **values):
    """Cases by name. Another value makes another case of that name."""
    lines = ["import numpy as np", "from opverdict.cases import node_case"]
    for name, value in values.items():
        lines.append(f"node_case({name!r}, 'Abs', [np.float32([{-value}])], [np.float32([{value}])])")
    (path := home / "tiny.py").write_text("\n".join(lines))
    return Catalog(home, {}).provide(str(path), print)


def names(findings):
    return [each["case"] for each in findings]


def news(check):
    """What a check announces."""
    kinds = ("regressions", "environmental", "recovered")
    found = {kind: names(each for each in check[kind] if each["is_new"]) for kind in kinds}
    return {kind: cases for kind, cases in found.items() if cases}


def base_of(check):
    [comparison] = check["baselines"]
    return comparison["base_commit"], comparison["relation"]


class Project:
    def __init__(self, name, service, api):
        self.name, self.service, self.api = name, service, api
        self.coordinator = DatabaseCoordinator(service)
        self.host = {"cpu": "one", "driver": "1"}
        self.held = set()  # commits whose builds the worker leaves alone
        self.gone = set()  # commits whose builds no longer install
        self.probed = []  # the commit of each probe's build
        self._builds, self._behaviours = {}, {}

    def use_cases(self, **values):
        self._pack = pack = _pack_of(self.service.settings.home, **values)
        with self.service.database.write() as connection:
            name_pack(connection, "tiny", store_pack(connection, pack))

    def build(self, commit, outcomes=None):
        """`outcomes`: by case, an outcome or a function of how it is run; or why it won't install.

        The function is given None in a check's own run, and "fresh" or "replay" in an attempt.
        """
        if commit not in self._builds or outcomes is not None:
            self._builds[commit] = f"toy=={next(_releases)}"
            self._behaviours[self._builds[commit]] = commit, outcomes or {}
        return [self._builds[commit]]

    def push(self, commit, parents="", outcomes=None, **fields):
        """The check's id."""
        body = {"project": self.name, "commit": commit, "parents": parents.split(), "branch": "main"}
        body |= {"backends": ["toy"], "suites": ["tiny"], "packages": self.build(commit, outcomes), **fields}
        return self.api.post("/checks", json=body).raise_for_status().json()["id"]

    def check(self, *args, **fields):
        return self.read(self.push(*args, **fields))

    def submit(self, commit, outcomes, options, environment=None, changes=None, **fields):
        run = {"backend": "toy", "suite": "tiny", "pack": self._pack.digest, "state": "finished"}
        run |= {
            "options": options,
            "environment": environment or {},
            "positions": [0, 1, 2],
            "results": [each if isinstance(each, dict) else {"outcome": each} for each in outcomes],
        }
        run |= changes or {}
        body = {"project": self.name, "commit": commit, "branch": "main", "runs": [run], **fields}
        return self.read(self.api.post("/uploads/runs", json=body).raise_for_status().json()["id"])

    def rerun(self, check):
        return self.read(self.api.post(f"/checks/{check['id']}/rerun").raise_for_status().json()["id"])

    def register(self, commit, parents, outcomes):
        body = {"project": self.name, "commit": commit, "parents": parents.split()}
        self.api.post("/builds", json={**body, "packages": self.build(commit, outcomes)}).raise_for_status()

    def read(self, check_id):
        """Once all that can be done is done."""
        plan_checks(self.service)
        conclude_checks(self.service)
        while self.work():
            conclude_checks(self.service)
        return self.api.get(f"/checks/{check_id}").json()

    def work(self):
        return sum(self._take(offer) for offer in self.coordinator.offers("toy"))

    def probes(self, check_id):
        with self.service.database.read() as connection:
            return list(probes_of(connection, check_id).values())

    def run_out_of_patience(self, check_id):
        with self.service.database.write() as connection:
            long_ago = datetime.now(UTC) - timedelta(hours=1)
            connection.execute(
                update(runs).filter_by(check_id=check_id).values(finished_at=long_ago, created_at=long_ago)
            )

    def accept(self, finding, **fields):
        path = f"/regressions/{finding['tracked_as']}/acknowledgement"
        return self.api.put(path, json={"note": "known", **fields}).raise_for_status().json()["regressions"]

    def listed(self, **query):
        return self.api.get("/regressions", params={"project": self.name, **query}).json()["regressions"]

    def _behaviour(self, build):
        return self._behaviours.get(next(iter(build.get("packages", ())), None), (None, None))

    def _take(self, offer):
        commit, outcomes = self._behaviour(offer.build.model_dump())
        if commit is None or commit in self.held:
            return False
        base, base_outcomes = self._behaviour(offer.options.get(BASE_BUILD, {}))
        if isinstance(outcomes, str) or base in self.gone:
            self.coordinator.break_run(offer.run_id, outcomes if isinstance(outcomes, str) else "it is gone")
            return True
        with self.service.database.read() as connection:
            infos = cases_of(connection, offer.pack)
        environment, has_worked = {**self.host, "toy": offer.build.packages[0].partition("==")[2]}, False
        while claim := self.coordinator.claim(offer.run_id, environment, "host"):
            answers = {
                at: _answer(infos[at].name, outcomes, base_outcomes, offer.options) for at in claim.positions
            }
            has_worked = self.coordinator.deliver(claim, answers).accepted
        if has_worked and offer.options:
            self.probed.append(commit)
        return has_worked


def racing(share):
    """Wrong in that share of the calls of every process."""
    return Result(Outcome.WRONG, "off", flaky=True, evidence=Evidence(failing_share=share, calls=20))


def _result(behaviour, setting):
    outcome = behaviour(setting) if callable(behaviour) else behaviour
    return outcome if isinstance(outcome, Result) else Result(Outcome(outcome))


def _answer(case, outcomes, base_outcomes, options):
    if ATTEMPTS not in options:
        return _result(outcomes.get(case, "pass"), None)

    def log(of):
        setting = "replay" if AFTER in options else "fresh"
        return [attempt_of(_result(of.get(case, "pass"), setting)) for _ in range(options[ATTEMPTS])]

    head, base = log(outcomes), None if base_outcomes is None else log(base_outcomes)
    return Result(Outcome(head[0].outcome), evidence=Evidence(attempt_log=head, base_attempt_log=base))


def gist_of(project, check):
    """Its status line."""
    return project.api.get(f"/checks/{check['id']}/summary").json()["gist"]
