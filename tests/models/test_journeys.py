import json
import shutil
import sqlite3
from contextlib import closing

import onnx
import pytest
from playwright.sync_api import expect
from sqlalchemy import event

from opverdict_app.models.api import upload_place
from opverdict_app.runs.tables import runs
from support.history import History
from support.house import open_house
from support.records import case

# onnxruntime 1.23 loads no model of opset 24.
MODEL = onnx.parser.parse_model("""
    <ir_version: 10, opset_import: ["": 24, "vendor": 1]>
    g (float[3] x) => (float[3] y) { a = Abs(x) b = Abs(a) c = Swish(b) y = vendor.Magic(c) }
""").SerializeToString()


def verdicts(report):
    return {
        each["backend"]: {node["operator"]: node["verdict"] for node in each["nodes"]}
        for each in report["backends"]
    }


def test_from_an_upload_to_the_evidence_and_to_what_a_release_changes(page, real_url, browser_errors):
    def upload(content):
        file = {"name": "<b>net.onnx", "mimeType": "application/octet-stream", "buffer": content}
        page.get_by_label("ONNX file").set_input_files(file)
        page.get_by_role("button", name="Check the model").click()

    page.goto(real_url)
    page.get_by_role("link", name="Model", exact=True).click()
    upload(b"")
    expect(page.get_by_role("alert")).to_contain_text("<b>net.onnx is empty")
    browser_errors.clear()  # the refusal's status

    upload(MODEL)
    expect(page.locator("h1")).to_have_text("<b>net.onnx", timeout=60_000)
    page.get_by_label("Base backend").select_option("cpu@1.23.2")
    page.get_by_label("Head backend").select_option("cpu")
    page.get_by_role("button", name="Compare").click()

    expect(page.locator("#changes tbody tr")).to_contain_text(["Swish"])
    expect(page.locator("#changes tbody tr")).to_contain_text(["fixed"])
    expect(page.locator(".standings .card").first).to_contain_text("opset is 24")
    rows = page.locator(".verdicts tbody tr")
    expect(rows.filter(has_text="vendor.Magic").locator(".badge")).to_contain_text(["untested"] * 2)
    rows.filter(has_text="Abs").get_by_role("link", name="pass").last.click()
    page.locator(":target").get_by_role("link", name="test_abs").click()
    expect(page.locator("h1")).to_contain_text("test_abs")


@pytest.mark.slow
def test_the_command_runs_what_is_missing_once_for_each_runtime(cli):
    def check():
        process = cli("model", "net.onnx", "-e", "cpu", "--json", "-")
        return process, json.loads(process.stdout)["backends"][0]

    text = """<ir_version: 8, opset_import: ["": 13]>
        g (int64[3] x) => (int64[1] y) { a = Neg(x) b = Neg(a) y = ReduceSum(b) }"""
    onnx.save(onnx.parser.parse_model(text), cli.cwd / "net.onnx")

    (first, found), (second, again) = check(), check()
    with closing(sqlite3.connect(cli.home / "opverdict.sqlite3")) as database, database:
        assert database.execute("select sum(total) from runs").fetchone()[0] < 150
        database.execute("update runs set environment = json_set(environment, '$.onnxruntime', '1.0')")
    _, upgraded = check()

    fields = ("operator", "opset", "dtypes", "count", "verdict")
    assert [[node[name] for name in fields] for node in found["nodes"]] == [
        ["Neg", 13, ["int64"], 2, "pass"],
        ["ReduceSum", 13, ["int64"], 1, "wrong"],  # on large integers
    ]
    assert (first.returncode, "Running" in first.stderr, found["warnings"]) == (1, True, [])
    assert (second.returncode, "Running" in second.stderr, again) == (1, False, found)
    assert min(upgraded["runs"]) > max(found["runs"])


@pytest.fixture(scope="module")
def house(real_home, tmp_path_factory):
    home = tmp_path_factory.mktemp("models")
    original, copy = (sqlite3.connect(each / "opverdict.sqlite3") for each in (real_home, home))
    with closing(original), closing(copy):
        original.backup(copy)
    with open_house(home, on_loopback=True, max_upload_mb=1) as house:
        yield house
    shutil.rmtree(home)


def test_the_api_answers_and_its_page_makes_three_queries_and_one_for_each_run(house):
    address = "/api/v1/models?name=net.onnx&backend=cpu@1.23.2&backend=cpu"
    report = house.client.post(address, content=MODEL, headers=house.bearer("read")).json()
    statements = []
    event.listen(house.database.engine, "before_cursor_execute", lambda *call: statements.append(call[2]))

    assert house.client.get(report["url"] + "?backend=cpu&backend=cpu@1.23.2").status_code == 200
    assert sum(statement.startswith("SELECT") for statement in statements) == 3 + 2
    assert verdicts(report) == {
        "cpu@1.23.2": {"Abs": "pass", "Swish": "unsupported", "vendor.Magic": "untested"},
        "cpu": {"Abs": "pass", "Swish": "pass", "vendor.Magic": "untested"},
    }
    assert [(each["operator"], each["kind"]) for each in report["changes"]] == [("Swish", "fixed")]
    for path in (f"/api/v1/models/{report['id']}?backend=%00", "/api/v1/models/%00", "/model/" + "0" * 32):
        assert house.client.get(path).status_code == 404


def test_it_says_which_results_a_change_of_environment_has_cost(tmp_path):
    with open_house(tmp_path, on_loopback=True) as house:
        history = History(house.database)
        history.cases = [case("abs", version=13, dtype="float32")]
        history.finished("cpu")
        history.cases = [case("swish", ["Swish"], opset=24, version=24, dtype="float32")]
        history.finished("cpu", only=["swish"])
        with house.database.write() as connection:
            for run, version in ((1, "1.0"), (2, "2.0")):
                environment = {"numpy": "2", "onnxruntime": version}
                connection.execute(runs.update().filter_by(id=run).values(environment=environment))
        report = house.client.post("/api/v1/models", content=MODEL, headers=house.bearer("read")).json()
        page = house.client.get(report["url"]).text

    reason = "Run 1 no longer counts, since the environment changed: onnxruntime 1.0 to 2.0."
    assert verdicts(report) == {"cpu": {"Abs": "untested", "Swish": "pass", "vendor.Magic": "untested"}}
    assert [node["reason"] == reason for node in report["backends"][0]["nodes"]] == [True, False, False]
    assert f'<p class="muted">{reason}</p>' in page
    assert "opverdict model FILE -e cpu" in page


def test_uploads_are_refused_from_elsewhere_past_the_size_and_while_others_are_read(house):
    def status(content=MODEL, **headers):
        return house.client.post("/model", files={"file": ("m.onnx", content)}, headers=headers).status_code

    assert status(**{"Sec-Fetch-Site": "cross-site"}) == 403
    assert status(**{"X-Forwarded-For": "somewhere"}) == 401
    assert status(**house.session("read")) == 403  # without the form's own field
    assert status(bytes(2 << 20)) == 413
    assert house.client.post("/model", content=iter([MODEL])).status_code == 411
    assert house.client.post("/model", data={"file": "text"}).status_code == 400
    with upload_place(), upload_place():
        assert status() == 429
