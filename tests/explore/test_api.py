import pytest

from opverdict.core.evidence import Evidence
from opverdict.core.result import Outcome, Result
from opverdict_app.runs.results import verdicts_of
from opverdict_app.runs.rules.run import RunState
from opverdict_app.runs.store import get_run


def get(client, path, **parameters):
    response = client.get(f"/api/v1{path}", params=parameters)
    assert response.status_code == 200, response.text
    return response.json()


def statuses(matrix):
    return {row["operator"]: [cell["status"] for cell in row["cells"]] for row in matrix["rows"]}


def test_a_run_counts_disputed_cases_apart(client, history):
    run = get(client, f"/runs/{history.finished('cpu', abs_int='crash', random='wrong')}")

    assert (run["backend"], run["suite"], run["state"]) == ("cpu", "onnx", "finished")
    assert run["environment"] == {"runtime": "cpu"}
    assert run["counts"] == {"pass": 4, "crash": 1, "wrong": 1}
    assert run["scored"] == {"pass": 4, "crash": 1}


def test_runs_are_paged_newest_first_and_filtered(client, history):
    first, second, third = (history.finished(backend) for backend in ("cpu", "reference", "cpu"))

    page = get(client, "/runs", limit=2)
    rest = get(client, "/runs", limit=2, offset=page["next_offset"])

    assert [run["id"] for run in page["runs"] + rest["runs"]] == [third, second, first]
    assert (rest["total"], rest["next_offset"]) == (3, None)
    assert [run["id"] for run in get(client, "/runs", backend="cpu")["runs"]] == [third, first]


def test_results_have_the_fields_of_the_command_line_and_can_be_filtered(client, history):
    wrong = Result(Outcome.WRONG, "Off by One", 1.5, 0.25, 1.0, 30.0, 400.0, flaky=True)
    path = f"/runs/{history.finished('cpu', abs_int=wrong, add='unsupported', random='wrong')}/results"

    def names(**parameters):
        return [result["case"] for result in get(client, path, **parameters)["results"]]

    [result] = get(client, path, outcome="failing")["results"]
    expected = {"case": "abs_int", "operators": ["Abs"], "opset": 13, "dtypes": ["int32"], "outcome": "wrong"}
    expected |= {"message": "Off by One", "disputed": None, "flaky": True, "load_ms": 1.5, "run_ms": 0.25}
    expected |= {"max_error": 1, "error_share": 30, "error_steps": 400, "scored": True}
    assert result.items() >= expected.items()
    assert names(outcome="wrong") == ["abs_int", "random"]
    assert names(outcome="disputed") == ["random"]
    assert names(operator="abs") == ["abs", "abs_int"]
    assert names(q="BY one") == ["abs_int"]
    assert names(q="%") == []
    assert names(outcome="", limit=2, offset=1) == ["abs_int", "add"]


def test_the_api_leaves_out_no_field_that_the_command_line_writes(client, history, database):
    run_id = history.finished(
        "cpu", add=Result(Outcome.CRASH, "SIGSEGV", evidence=Evidence(log="last words"))
    )
    with database.read() as connection:
        run = get_run(connection, run_id)
        written = [verdict.to_json() for verdict in verdicts_of(connection, run, with_details=True)]

    assert get(client, f"/runs/{run_id}").keys() >= run.to_json().keys()
    assert get(client, f"/runs/{run_id}/results")["results"] == written


def test_a_diff_pages_each_list(client, history):
    base = history.finished("old", gelu="unsupported")
    head = history.finished("new", abs="wrong", add="crash", random="wrong")

    diff = get(client, "/diff", base=base, head=head, limit=1)
    rest = get(client, "/diff", base=base, head=head, offset=diff["next_offset"])

    assert [(c["case"], c["base"], c["head"]) for c in diff["regressed"] + rest["regressed"]] == [
        ("abs", "pass", "wrong"),
        ("add", "pass", "crash"),
    ]
    assert diff["counts"] == {"regressed": 2, "fixed": 1, "changed": 1} | dict.fromkeys(
        ("less_accurate", "added", "removed", "edited"), 0
    )
    assert diff["environment"] == [{"name": "runtime", "base": "old", "head": "new"}]


def test_only_finished_runs_are_compared(client, history):
    finished, running, broken = (
        history.finished("cpu"),
        history.start("cpu"),
        history.broken("cuda", "no GPU"),
    )

    for head, said in [(running, "is running"), (broken, "is broken (no GPU)")]:
        for path in ("/api/v1/diff", "/diff"):
            response = client.get(path, params={"base": finished, "head": head})
            assert response.status_code == 409
            assert said in response.text


def test_the_matrix_keeps_its_denominators_honest(client, history):
    history.finished("a", abs_int="unsupported", add="unsupported", gelu_expanded="wrong", random="wrong")
    history.finished("b", abs="error", add="fallback", gelu="skipped")

    matrix = get(client, "/matrix")

    assert statuses(matrix) == {
        "Abs": ["partial", "failing"],
        "Add": ["unsupported", "fallback"],
        "Gelu": ["pass", "skipped"],
        "RandomNormal": ["disputed", "disputed"],
    }
    total = matrix["columns"][0]["total"]
    assert (total["scored"]["passed"], total["scored"]["total"], total["disputed"]) == (2, 5, 1)
    assert matrix["rows"][2]["cells"][0]["expanded"] == {
        "passed": 0,
        "inexact": 0,
        "total": 1,
        "counts": {"wrong": 1},
    }


def test_untested_differs_from_not_run_yet(client, history):
    narrowed, running = history.finished("a", only=["add"]), history.start("b")
    both = history.start("c", only=["abs", "gelu"])
    history.record(running, 1)
    history.record(both, 1)

    matrix = get(client, "/matrix", run=[narrowed, running, both])

    assert statuses(matrix)["Abs"] == ["untested", "pending", "pass"]
    assert statuses(matrix)["Add"] == ["pass", "pending", "untested"]
    assert statuses(matrix)["Gelu"] == ["untested", "pending", "pending"]
    assert matrix["columns"][1]["total"]["scored"] == {
        "passed": 1,
        "inexact": 0,
        "total": 5,
        "counts": {"pass": 1},
    }
    assert get(client, "/matrix", run=[narrowed, running, both], show="differing")["rows"] == []


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_the_matrix_is_filtered(client, history):
    history.finished("a", add="wrong", gelu_expanded="wrong", random="wrong")
    history.finished("b", add="wrong", abs="unsupported")

    def operators(**parameters):
        return list(statuses(get(client, "/matrix", **parameters)))

    assert operators(show="failing") == ["Add", "Gelu"]
    assert operators(show="differing") == ["Abs", "Gelu"]
    assert operators(q="GEL, abs") == ["Abs", "Gelu"]
    assert operators(q="a", show="failing") == ["Add"]


def test_a_cancelled_run_is_scored_out_of_all_that_it_was_to_run(client, history):
    whole, narrowed = history.start("a"), history.start("b", only=["abs", "add", "gelu"])
    for run in (whole, narrowed):
        history.record(run, 1)
        history.end(run, RunState.CANCELLED)

    matrix = get(client, "/matrix", run=[whole, narrowed])

    assert [column["total"]["scored"]["total"] for column in matrix["columns"]] == [5, 3]
    assert statuses(matrix)["Add"][0] == "pending"


def test_default_columns_are_whole_runs_of_the_official_suite(client, history):
    assert get(client, "/matrix")["columns"] == []
    whole = history.finished("cpu")
    history.finished("cpu", only=["abs"])
    history.broken("cpu", "gone")
    other = history.finished("cpu", suite="mine")

    assert [column["run"]["id"] for column in get(client, "/matrix")["columns"]] == [whole]
    assert [column["run"]["id"] for column in get(client, "/matrix", suite="mine")["columns"]] == [other]


def test_health_follows_the_database(client, database):
    assert client.get("/healthz").json() == {"status": "ok"}
    with database.write() as connection:
        connection.exec_driver_sql("ALTER TABLE runs RENAME TO elsewhere")

    response = client.get("/healthz")

    assert response.status_code == 503
    assert "database" in response.json()["detail"]
