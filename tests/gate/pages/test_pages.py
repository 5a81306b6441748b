import re

import pytest
from sqlalchemy import event, update

from opverdict_app.alerts.announcing import report_of
from opverdict_app.alerts.rules.notices import summary_of
from opverdict_app.checks.rules.ancestry import Ancestry
from opverdict_app.checks.store import get_check
from opverdict_app.runs.tables import runs
from support.records import case

on_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


@on_sqlite
def test_a_check_tells_what_it_found(story):
    story.commit("c1")
    story.cases = [*story.cases[:3], case("cos", ["Cos"])]
    story.commit("c2", "c1", failing=["abs", "abs_int", "cos"], flaky=["add"])
    story.commit("c3", "c2", failing=["abs", "cos"])

    assert "No baseline: 0 failures recorded" in story.text("/checks/1")
    assert "No baseline" in story.text("/checks")
    page = story.text("/checks/2")
    for told in (
        "2 regressions on cpu, from 1 cause, and 1 new failure.",
        "Abs 2 cases on cpu",
        "off by <1>",
        "First bad commitc2 after c1",
        "Confirmed in 10 more attempts",
        "opverdict replay 2",
        "Now1 fixed at c3, 1 still open",
        "do not fail the check Cos 1 case",
        "raise no alert Add 1 case",
        "no longer does onnx3 cases on cpu gelu",
        "c1, the nearest tested ancestor",
    ):
        assert told in page
    for told in ("1 regression on cpu", "abs known already", "still open since check 2", "Recovered"):
        assert told in story.text("/checks/3")


@on_sqlite
def test_a_check_that_shares_no_case_with_its_baseline_is_not_called_free_of_regressions(story):
    story.commit("c1")
    story.cases = [case("cos", ["Cos"])]
    story.commit("c2", "c1")
    story.commit("c3", "c2")

    def told(check_id):
        with story.database.read() as connection:
            return summary_of(report_of(get_check(connection, check_id))).gist

    assert (told(2), told(3)) == ("nothing to compare: 0 failures recorded", "no regressions")
    assert "Nothing to compare: the baseline ran none of these cases" in story.text("/checks/2")
    assert "No regressions" not in story.text("/checks/2")
    assert re.search("No regressions.*Nothing to compare.*No baseline", story.text("/checks"))
    assert re.search("c3 clear.*c2 no baseline", story.text("/timeline"))


@on_sqlite
def test_a_job_with_other_options_does_not_clear_a_red_commit(house, story):
    story.commit("c1")
    story.commit("c2", "c1", failing=["abs"])
    run_id = story.finished("cpu")
    with story.database.write() as connection:
        connection.execute(update(runs).filter_by(id=run_id).values(options={"optimization": "none"}))
    story.settle(story.check(run_id, conclusion=None, commit="c2", parents=["c1"]))

    listed = house.client.get("/api/v1/checks?commit=c2").json()
    assert [each["conclusion"] for each in listed["checks"]] == ["success", "failure"]
    assert listed["conclusion"] == "failure"


@on_sqlite
def test_an_open_check_and_its_probe_say_what_they_wait_for(story):
    story.commit("c1")
    story.commit("c2", "c1", failing=["abs"], settle=False)
    story.commit("c3", "c2", settle=False)

    assert "Run 3 on cpu: tries 1 case again in fresh processes" in story.text("/checks/2")
    assert "A follow-up run of check 2. Tries 1 case again" in story.text("/runs/3")
    assert "once its baseline has, which may be check 2" in story.text("/checks/3")


def test_the_timeline_follows_ancestry_and_not_arrival(story):
    assert "No checks yet" in story.text("/timeline")
    story.commit("c1")
    story.commit("c2", "c1", failing=["abs"])
    story.commit("c4", "c3", history={"c3": ["c2"]})
    story.commit("c3", "c2", failing=["abs"])
    story.commit("p1", "c4", pull_request=7)
    story.commit("t1", "c4", branch="topic")
    story.commit("n1", branch=None)

    page = story.text("/timeline")
    assert re.search(
        "c4 clear Fixed 1 case: abs bad since c2.* c3 1 unfixed.*"
        " c2 1 regressed Broke 1 case: abs until c4.* c1 no baseline",
        page,
    )
    assert not re.search("p1|t1|n1", page)
    assert "t1 clear" in story.text("/timeline?project=ort&branch=topic")
    assert "n1 no baseline" in story.text("/timeline?project=ort&unnamed=true")
    assert story.house.client.get("/timeline?project=other").status_code == 404


def test_merges_and_cycles_are_put_in_order():
    ancestry = Ancestry({"merge": ["a", "b"], "a": ["root"], "b": ["root"], "x": ["y"], "y": ["x"]})
    assert ancestry.in_order(["merge", "x", "root", "b", "y", "b"]) == ["root", "b", "merge", "y", "x"]


def test_regressions_and_flaky_cases_are_listed_and_narrowed(story):
    both = ("cpu", "cuda")
    story.commit("c1", backends=both)
    story.commit("c2", "c1", backends=both, failing=["abs", "add"], flaky=["gelu"])
    story.commit("c3", "c2", backends=both, failing=["abs"])
    story.commit("p1", "c3", failing=["abs", "abs_int"], pull_request=7)

    def cases(**query):
        return [f"{each['case']} {each['backend']} {each['commit']}" for each in story.listed(**query)]

    assert cases() == ["abs cpu c2", "abs cuda c2"]
    assert cases(backend="cuda") == cases(limit=1, offset=1) == ["abs cuda c2"]
    assert cases(pull_request=7) == cases(pull_requests=True, q="S_") == ["abs_int cpu p1"]
    assert cases(state="fixed", backend="cpu") == ["add cpu c2"]
    assert cases(project="other") == cases(branch="other") == cases(q="%") == []
    assert story.text("/regressions?pull_request=").count("Began atc2") == 1
    assert "Fixed atc3" in story.text("/regressions?show=fixed")
    assert "gelu ort · onnx on cpu 1 of 3 checks" in story.text("/regressions?show=flaky")
    [flaky] = story.house.client.get("/api/v1/flaky?backend=cpu&pull_requests=true").json()["cases"]
    assert (flaky["flaky_checks"], flaky["checks"], flaky["last_check"]) == (1, 4, 2)


@on_sqlite
def test_pages_stay_short_and_make_a_fixed_number_of_queries(story):
    statements = []
    event.listen(story.database.engine, "before_cursor_execute", lambda *call: statements.append(call[2]))

    def queries(check_id):
        counts = []
        for path in (f"/checks/{check_id}", "/timeline", "/regressions", "/regressions?show=flaky"):
            statements.clear()
            assert story.text(path).count("many_") < 60
            counts.append(sum(statement.startswith("SELECT") for statement in statements))
        return counts

    names = [f"many_{number}" for number in range(70)]
    story.cases = [case(name) for name in names]
    story.commit("c1", backends=("cpu", "cuda"))
    few = queries(story.commit("c2", "c1", failing=names[:1]))
    assert queries(story.commit("c3", "c2", backends=("cpu", "cuda"), failing=names)) == few

    # What a page cuts short is still counted, and each count leads to its cases.
    for path in ("/checks/3", "/timeline", "/regressions", "/checks"):
        counts = re.findall(
            r'href="([^"]*/cases[^"]*)"[^>]* data-cases="(\d+)"', story.house.client.get(path).text
        )
        assert max(int(size) for _, size in counts) > 60
        for address, size in set(counts):
            assert f'data-listed="{size}"' in story.house.client.get(address).text, (path, address)
    assert story.house.client.get("/regressions/cases?ids=x").status_code == 422
