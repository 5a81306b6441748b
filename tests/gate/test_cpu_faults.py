"""A provider leaves a case to the CPU, whose kernel a commit breaks."""

from types import SimpleNamespace

from gate.scripted import names, news
from opverdict.backends.definition import Backend
from opverdict.core.result import CPU_FAULTS, Outcome, Result
from opverdict_app.diagnose import bisection
from opverdict_app.runs.planning import RunPlan
from support.records import case

BROKEN = Result(*CPU_FAULTS[Outcome.WRONG])


def test_a_right_fallback_that_becomes_wrong_is_red_until_it_is_right_again(project):
    good = project.check("c1", "", {"a": "fallback", "b": BROKEN})
    bad = project.check("c2", "c1", {"a": BROKEN, "b": BROKEN})
    still = project.check("c3", "c2", {"a": BROKEN, "b": BROKEN})
    project.use_cases(a=1, b=2, c=3, d=4)
    project.gone.add("c3")
    mended = project.check("c4", "c3", {"a": "fallback", "b": BROKEN, "d": BROKEN})

    assert [(each["case"], each["base"], each["head"]) for each in bad["regressions"]] == [
        ("a", "fallback", "wrong")
    ]
    assert (bad["conclusion"], still["conclusion"], news(still)) == ("failure", "failure", {})
    assert (mended["conclusion"], news(mended), mended["new_failures"]) == (
        "success",
        {"recovered": ["a"]},
        [],
    )
    base, head = (each["baselines"][0]["run"] for each in (good, bad))
    diff = project.api.get("/diff", params={"base": base, "head": head}).json()
    assert (names(diff["regressed"]), diff["unchanged"]) == (["a"], 2)


def test_bisect_follows_it(monkeypatch):
    def pool(backend, *_, **__):
        result = BROKEN if backend.name >= "3" else Result(Outcome.FALLBACK)
        return SimpleNamespace(run_cases=lambda *_: {0: result}, close=lambda: None)

    monkeypatch.setattr(bisection, "Pool", pool)
    builds = SimpleNamespace(good="1", bad="4", between=lambda: ["2", "3"], noun="release", title=str)
    builds.backend, builds.environments = lambda build: Backend(build, "onnxruntime"), None
    work = RunPlan("tiny", SimpleNamespace(infos=[case("a")]), [0], {})

    [found] = bisection.Bisection(builds, work, 1, print).run()

    assert (found.culprit.first_bad, found.result.outcome) == ("3", "wrong")
