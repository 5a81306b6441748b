import re
import subprocess
import sys

import pytest
from sqlalchemy import event, update

from opverdict.core.evidence import Evidence
from opverdict.core.result import Outcome, Result
from opverdict_app.runs.tables import runs
from opverdict_app.web.rendering import environment

HUGE = 2**63


def test_bad_addresses_are_refused_in_the_reader_s_format(client, history):
    history.finished("cpu")
    refusals = {
        f"/runs/{HUGE}": 404,
        "/runs/-1": 404,
        "/runs/one": 422,
        f"/runs/{'9' * 5000}": 422,
        f"/diff?base=1&head={HUGE}": 404,
        "/diff?base=1&head=%00": 422,
        f"/runs?page={HUGE}&offset={HUGE}": 422,
        "/runs?page=0&limit=0": 422,
        f"/runs?suite={'x' * 1001}": 422,
        "/nowhere": 404,
    }
    columns = {
        f"run={HUGE}": 404,
        "run=1&" * 41: 422,
        "suite=%00": 404,
        "suite=%ED%A0%80": 404,
        "show=x": 422,
    }
    pages = refusals | {f"/?{query}": status for query, status in columns.items()}
    pages |= {"/operators/%00": 404, "/operators/Nothing": 404, "/runs/1?outcome=x": 422}
    api = refusals | {f"/matrix?{query}": status for query, status in columns.items()}

    for path, status in pages.items():
        response = client.get(path)
        assert (response.status_code, "<h1>" in response.text) == (status, True), path
    for path, status in api.items():
        response = client.get(f"/api/v1{path}")
        assert (response.status_code, list(response.json())) == (status, ["detail"]), path


def test_odd_text_is_only_a_filter_that_matches_nothing(client, history):
    history.finished("cpu")
    for text in ("%00", "%ED%A0%80", "%FF", "%27OR%271=1--"):
        assert "No such runs" in client.get(f"/runs?backend={text}&suite={text}").text
        assert "No operator matches" in client.get(f"/?q={text}").text
        assert "No result matches" in client.get(f"/runs/1?q={text}&operator={text}").text
        assert client.get(f"/api/v1/runs?backend={text}").json()["total"] == 0


@pytest.mark.parametrize("backends", [2, 6])
def test_pages_make_a_fixed_number_of_queries(client, history, database, backends):
    for number in range(backends):
        history.finished(f"backend{number}", add="wrong")
    statements = []
    event.listen(database.engine, "before_cursor_execute", lambda *call: statements.append(call[2]))

    def queries(path):
        statements.clear()
        assert client.get(path).status_code == 200
        return sum(
            statement.startswith("SELECT") and "FROM tokens" not in statement for statement in statements
        )

    expected = {
        "/": 9,
        "/operators/Add": 3 + 2 * backends,  # for each, outcomes the first time, and the listed messages
        "/runs": 3,
        "/runs/2": 6,
        "/diff?base=1&head=2": 8,
        "/api/v1/matrix": 3,
        "/api/v1/runs": 3,
        "/api/v1/runs/1/results": 2,
    }
    assert {path: queries(path) for path in expected} == expected


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
class TestWhatPagesSay:
    def test_empty_pages_say_what_to_run(self, client):
        for path in ("/", "/runs", "/diff"):
            assert "opverdict run onnx" in client.get(path).text

    def test_a_broken_backend_is_pointed_out_until_it_works(self, client, history):
        history.broken("cuda", "no CUDA driver")
        assert re.search("cuda is broken.*no CUDA driver", client.get("/").text)
        assert "no CUDA driver" in client.get("/runs/1").text
        assert "0%" not in client.get("/?run=1").text

        history.finished("cuda")
        assert "is broken" not in client.get("/").text

    def test_the_two_newest_releases_are_offered_for_a_diff(self, client, history):
        ids = {name: history.finished(name) for name in ("cpu", "cpu@1.10.0", "cpu@1.9.0", "reference")}
        history.finished("cpu", only=["abs"])

        for path in ("/", "/diff"):
            chosen = re.findall(r'<option value="(\d+)" selected', client.get(path).text)
            assert list(map(int, chosen)) == [ids["cpu@1.10.0"], ids["cpu"]]

    def test_a_crash_shows_its_log(self, client, history):
        history.finished("cpu", add=Result(Outcome.CRASH, "SIGSEGV", evidence=Evidence(log="last words")))

        assert "last words" in client.get("/runs/1?outcome=crash").text
        assert "last words" not in client.get("/runs/1?outcome=pass").text

    def test_runs_are_paged(self, client, history):
        for _ in range(51):
            history.broken("cuda", "no GPU")

        assert 'href="/runs?backend=cuda&amp;page=2"' in client.get("/runs?backend=cuda").text
        for page in (2, 999):
            assert re.findall(r'id="run-(\d+)"', client.get(f"/runs?page={page}").text) == ["1"]

    def test_nothing_may_come_from_elsewhere(self, client):
        for path in ("/", "/nowhere", "/api/v1/openapi.json", "/static/js/keys.js"):
            assert client.get(path).headers["content-security-policy"].startswith("default-src 'self';")
        assert "//" not in client.get("/docs").text
        assert client.get("/redoc").status_code == 404


def test_no_template_has_inline_code_or_unescaped_text():
    sources = {
        name: environment.loader.get_source(environment, name)[0] for name in environment.list_templates()
    }

    assert "web/base.html" in sources
    for name, source in sources.items():
        assert not re.search(
            r"<style|<script(?![^>]* src=)|\s(style|on(?!ly=)[a-z]+)=|\|\s*safe\b", source
        ), name


def test_the_web_application_imports_no_runtime():
    script = "import sys, opverdict_app.server.app; print(*sys.modules)"
    modules = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout

    assert {"fastapi", "onnx", "onnxruntime"} & set(modules.split()) == {"fastapi"}


def test_the_causes_that_fuzzing_found_have_no_tab_and_are_never_the_front_page(client, history):
    history.finished("cpu", suite="mine", add="pass")
    history.finished("cpu", suite="fuzz:causes", add="wrong")

    assert "fuzz:causes" not in client.get("/").text
    assert client.get("/?suite=fuzz:causes").status_code == 200


@pytest.mark.parametrize(("selection", "shown"), [({"seed": 7}, "7"), ({"model": "m" * 30}, "m" * 30)])
def test_a_run_may_be_narrowed_by_a_number_or_a_text(client, history, selection, shown):
    run_id = history.finished("cpu", add="pass")
    with history.database.write() as connection:
        connection.execute(update(runs).filter_by(id=run_id).values(selection=selection))

    assert (
        f"<dt>narrowed by {next(iter(selection))}</dt><dd>{shown}</dd>" in client.get(f"/runs/{run_id}").text
    )
