"""Made-up results, concluded by the real gate."""

import html
import re

from opverdict.core.evidence import Evidence
from opverdict.core.result import Outcome, Result
from opverdict_app.gate.conclusion import conclude_checks
from opverdict_app.runs.lifecycle import claim_shard, complete_shard
from opverdict_app.runs.store import probes_of
from support.checked import CheckedHistory


class Story(CheckedHistory):
    def __init__(self, house):
        super().__init__(house.database)
        self.house = house

    def commit(self, name, parent=None, *, backends=("cpu",), failing=(), flaky=(), settle=True, **fields):
        outcomes = dict.fromkeys([*failing, *flaky], Result(Outcome.WRONG, "off by <1>"))
        runs = [self.finished(backend, **outcomes) for backend in backends]
        parents = parent and [parent]
        check_id = self.check(
            *runs, conclusion=None, commit=name, parents=parents, backends=backends, **fields
        )
        conclude_checks(self.house.service)
        if settle:
            self._answer_probes(check_id, flaky)
            conclude_checks(self.house.service)
        return check_id

    def _answer_probes(self, check_id, flaky):
        with self.database.write() as connection:
            for probe in probes_of(connection, check_id).values():
                while claim := claim_shard(connection, probe.id, "host"):
                    outcomes = {
                        at: "pass" if self.cases[at].name in flaky else "wrong" for at in claim.positions
                    }
                    results = {
                        at: Result(Outcome(o), evidence=Evidence(attempts=10)) for at, o in outcomes.items()
                    }
                    complete_shard(connection, claim, results)

    def text(self, path):
        """What a reader sees."""
        answer = self.house.client.get(path)
        assert answer.status_code == 200
        main = re.sub(r"<i .*?</i>", "", answer.text.partition("<main")[2])
        return " ".join(html.unescape(re.sub(r"<[^>]*>", "", main)).split())

    def listed(self, **query):
        return self.house.client.get("/api/v1/regressions", params=query).json()["regressions"]
