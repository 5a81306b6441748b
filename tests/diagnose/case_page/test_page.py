from datetime import UTC, datetime

import pytest
from sqlalchemy import event, insert, update

from opverdict.core.case import Case, DataSet, Tolerance
from opverdict.core.evidence import Evidence
from opverdict.core.result import Outcome, Result
from opverdict.core.values import Tensor
from opverdict.suites.pack import write_pack
from opverdict_app.checks.tables import checks
from opverdict_app.diagnose import store as case_history
from opverdict_app.runs.tables import runs
from support.records import case

ONE = {"dtype": "int8", "shape": [1], "base64": "Bw=="}
WINDOW = {"dtype": "<b>", "shape": [], "columns": [], "rows": [], "is_whole": False}
sqlite_only = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


def test_history_follows_a_name_through_packs_in_a_fixed_number_of_queries(
    client, history, database, monkeypatch
):
    monkeypatch.setattr(case_history, "EARLIER_RUNS", 2)
    history.cases = [case("add")]
    history.finished("cpu", add="error")
    history.finished("cpu")
    history.cases = [case("abs"), case("add", digest="edited")]
    history.finished("cpu", add="wrong")
    history.finished("cpu", only=["add"])
    chosen = history.finished("cpu", add="wrong")
    history.finished("cpu")
    history.finished("tract", add="unsupported")
    statements = []
    event.listen(database.engine, "before_cursor_execute", lambda *call: statements.append(call[2]))

    text = client.get(f"/case?run={chosen}&name=add").text

    assert (
        sum(statement.startswith("SELECT") and "FROM tokens" not in statement for statement in statements)
        == 6
    )
    assert 'href="/diff?base=2&amp;head=3"' in text
    assert "the case itself was edited" in text
    report = client.get(f"/api/v1/case?run={chosen}&name=add").json()
    outcomes = [(each["run"], each["outcome"]) for each in report["history"]]
    assert outcomes == [(2, "pass"), (3, "wrong"), (5, "wrong"), (6, "pass")]
    assert report["last_change"] == [2, 3]
    assert [(each["backend"], each["outcome"]) for each in report["elsewhere"]] == [("tract", "unsupported")]
    for query in ("run=99&name=add", "run=1&name=%00", "run=4&name=abs"):
        assert client.get(f"/case?{query}").status_code == 404


def test_the_history_of_a_check_keeps_to_its_project_and_branch(client, history, database):
    lines = [("p", "main", "pass"), ("q", "main", "wrong"), ("p", "side", "wrong"), ("p", "main", "error")]
    blank = {
        "backends": [],
        "suites": [],
        "build": {},
        "findings": {},
        "is_planned": True,
        "state": "finished",
    }
    for project, branch, outcome in lines:
        run = history.finished("cpu", add=outcome)
        commit = {"id": run, "project": project, "branch": branch, "commit": f"commit{run}"}
        with database.write() as connection:
            connection.execute(insert(checks), {**blank, **commit, "created_at": datetime.now(UTC)})
            connection.execute(
                update(runs).filter_by(id=run).values(check_id=run, project=project, branch=branch)
            )

    report = client.get("/api/v1/case?run=4&name=add").json()

    assert [each["commit"] for each in report["history"]] == ["commit1", "commit4"]
    assert 'title="commit4"' in client.get("/case?run=4&name=add").text


@sqlite_only
def test_a_crash_shows_its_signal_stack_diagnosis_and_placement(client, history):
    log = "<last words>\nFatal Python error: Segmentation fault\n  File x"
    details = {"log": log, "placement": [["n0", "Add", "OtherProvider"]], "optimization": {}}
    message = "the process was killed by SIGSEGV\npasses with optimisation off"
    history.finished("cpu", add=Result(Outcome.CRASH, message, evidence=Evidence.from_json(details)))

    text = client.get("/case?run=1&name=add").text

    for part in (
        "Crashed with SIGSEGV",
        ">&lt;last words&gt;<",
        ">Fatal Python",
        "it passes with",
        "OtherProvider",
    ):
        assert part in text


@sqlite_only
def test_any_details_give_a_page_with_the_pack_or_without(client, history, tmp_path):
    answers = [
        {"data_set": 0, "outputs": [ONE]},
        7,
        {"data_set": 9, "outputs": [ONE]},
        {"data_set": 0, "outputs": [ONE, [], {"map": [[[], None]]}]},
        {"data_set": 0, "outputs": [{**ONE, "shape": [2]}]},
        {"data_set": 0, "outputs": [{**ONE, "shape": [0, 2**62, 4], "base64": ""}]},
        {"data_set": 0, "outputs": [{**ONE, "dtype": "string", "base64": "W1sxXV0="}]},
        {"data_set": -1, "tolerance": {"rtol": "nan"}, "excerpts": [{"place": 1}]},
        {"excerpts": [{"place": "<b>", "expected": WINDOW, "actual": None, "heat": ["", '"><b>']}]},
    ]
    history.cases = [case(f"c{number}") for number in range(len(answers))]
    results = {
        info.name: Result(
            Outcome.WRONG, evidence=Evidence.from_json({"answer": answer, "placement": [[1]], "log": {}})
        )
        for info, answer in zip(history.cases, answers, strict=True)
    }
    history.finished("cpu", **results)

    def pages():
        for name in results:
            assert client.get(f"/api/v1/case?run=1&name={name}").status_code == 200
        texts = [client.get(f"/case?run=1&name={name}").raise_for_status().text for name in results]
        assert "<b><b>" not in texts[-1]
        assert "&lt;b&gt;" in texts[-1]
        return texts[0]

    pruned = pages()
    assert "its pack was pruned" in pruned
    assert "<td>7</td>" in pruned
    assert "/reproducer" not in pruned

    folder = tmp_path / "packs" / client.get("/api/v1/runs/1").json()["pack_digest"]
    content = Case(b"", ("y",), (DataSet({}, {"y": Tensor("int8", (1,), b"\x08")}),), Tolerance())
    write_pack(folder, [(info, content) for info in history.cases], {})
    whole = pages()
    assert "<mark>8</mark>" in whole
    assert "<mark>7</mark>" in whole
