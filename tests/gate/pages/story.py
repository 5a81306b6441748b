"""Made-up results, concluded by the real gate."""

import html
import re

from opverdict.core.evidence import CaseAttempt, Evidence
from opverdict.core.result import Outcome, Result
from opverdict_app.gate.conclusion import conclude_checks
from opverdict_app.runs.lifecycle import claim_shard, complete_shard
from opverdict_app.runs.store import probes_of
from support.checked import CheckedHistory


def text_of(answer):
    main = re.sub(r"<i .*?</i>", "", answer.text.partition("<main")[2])
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", main)).split())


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
        self.settle(check_id, failing, answers=settle)
        return check_id

    def settle(self, check_id, failing=(), *, answers=True):
        conclude_checks(self.house.service)
        while answers and self._answer_probes(check_id, failing):
            conclude_checks(self.house.service)

    def _answer_probes(self, check_id, failing):
        with self.database.write() as connection:
            waiting = [each for each in probes_of(connection, check_id).values() if each.is_active]
            for probe in waiting:
                while claim := claim_shard(connection, probe.id, "host"):
                    results = {}
                    for at in claim.positions:
                        outcome = Outcome.WRONG if self.cases[at].name in failing else Outcome.PASS
                        log = [CaseAttempt(outcome.value)] * probe.options["attempts"]
                        results[at] = Result(outcome, evidence=Evidence(attempt_log=log))
                    complete_shard(connection, claim, results)
        return bool(waiting)

    def text(self, path):
        """What a reader sees."""
        answer = self.house.client.get(path)
        assert answer.status_code == 200
        return text_of(answer)

    def listed(self, **query):
        return self.house.client.get("/api/v1/regressions", params=query).json()["regressions"]
