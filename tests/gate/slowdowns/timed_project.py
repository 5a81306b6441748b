"""The scripted worker, with builds whose speeds the test dictates."""

from gate.scripted import Project, names
from opverdict.core.evidence import Evidence
from opverdict.core.result import Outcome, Result
from opverdict.core.timing import BASE_BUILD, Ratio, Timing
from opverdict_app.runs.packs import cases_of

USUAL_MS = {"a": 10.0, "b": 10.0, "c": 0.01}


def speed_news(check):
    kinds = ("slowdowns", "recovered_speed")
    found = {kind: names(each for each in check[kind] if each["is_new"]) for kind in kinds}
    return {kind: cases for kind, cases in found.items() if cases}


class TimedProject(Project):
    def __init__(self, *args):
        super().__init__(*args)
        self.noise = 1  # stretches the times of a check's own run, and not those of its probes
        self.tip = ""

    def land(self, commit, **factors):
        """Checks a commit on top of the last one."""
        parent, self.tip = self.tip, commit
        return self.check(commit, parent, factors)

    def land_unbuilt(self, commit, **factors):
        """The check names no build: the backend's own runtime has become the commit's."""
        parent, self.tip = self.tip, commit
        return self.check(commit, parent, factors, packages=[])

    def alerts(self):
        return [each for each in self.api.get("/alerts").json()["alerts"] if self.name in str(each)]

    def tracked(self, state="open"):
        return self.api.get("/slowdowns", params={"project": self.name, "state": state}).json()["slowdowns"]

    def _take(self, offer):
        [package] = offer.build.packages or self.build(self.tip)
        if package not in self._behaviours or (commit := self._behaviours[package][0]) in self.held:
            return False
        base = offer.options.get(BASE_BUILD, {}).get("packages", [None])[0]
        if base and self._behaviours[base][0] in self.gone:
            self.coordinator.break_run(offer.run_id, "the build to compare with does not work")
            return True
        with self.service.database.read() as connection:
            infos = cases_of(connection, offer.pack)
        is_probe = offer.is_timed  # the suite is not configured as timed, so only the gate asks for that
        environment, has_worked = {**self.host, "toy": package.partition("==")[2]}, False
        while claim := self.coordinator.claim(offer.run_id, environment, "host"):
            answers = {at: self._measure(infos[at].name, package, base, is_probe) for at in claim.positions}
            has_worked = self.coordinator.deliver(claim, answers).accepted
        if has_worked and is_probe:
            self.probed.append((commit, base and self._behaviours[base][0]))
        return has_worked

    def _measure(self, case, package, base, is_probe):
        ms = USUAL_MS[case] * self._behaviours[package][1].get(case, 1) * (1 if is_probe else self.noise)
        if not base:
            details = {"timing": Timing(ms, ms * 0.98, ms * 1.02, 0.01, ms, 1, 5, None)._asdict()}
        else:
            ratio = ms / (base_ms := USUAL_MS[case] * self._behaviours[base][1].get(case, 1))
            verdict = "slower" if ratio >= 1.1 else "faster" if ratio <= 1 / 1.1 else "same"
            details = {"ratio": Ratio(verdict, ratio, ratio * 0.97, ratio * 1.03, base_ms, ms, 5)._asdict()}
        return Result(Outcome.PASS, evidence=Evidence.from_json(details))
