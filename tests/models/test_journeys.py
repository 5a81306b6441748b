import json
import re
import sqlite3
from contextlib import closing

import onnx
import pytest
from playwright.sync_api import expect

from opverdict.core.result import Outcome, Result
from opverdict_app.models.api import checked, upload_place
from opverdict_app.models.orders import fill_orders
from opverdict_app.runs.focus import Focus
from opverdict_app.runs.lifecycle import claim_shard, complete_shard, start_run
from opverdict_app.runs.store import list_runs
from support.history import History
from support.house import open_house
from support.records import case
from support.text_models import parse

MODEL = parse("g (float[n, 3] x) => (y) { a = Abs(x) b = Abs(a) y = Neg(b) }").SerializeToString()
CYCLE = parse("g (float[3] x) => (float[3] y) { a = Add(x, y) y = Neg(a) }").SerializeToString()
# It negates wrongly on seven rows, cannot return a shape, fails to fuse Exp and Relu, and ends at opset 18.
PICKY = """
from opverdict.executor.adapter import Unsupported
from opverdict.runtimes.reference.adapter import ReferenceAdapter, ReferenceSession


class Careless(ReferenceSession):
    def run(self, inputs):
        return [y + (len(y) == 7) for y in super().run(inputs)]


class Picky(ReferenceAdapter):
    def load(self, model):
        proto = model.proto()
        last = proto.graph.node[-1].op_type
        if last == "Shape" or proto.opset_import[0].version > 18:
            raise Unsupported("not here")
        if [node.op_type for node in proto.graph.node] == ["Exp", "Relu"]:
            raise RuntimeError("cannot fuse")
        return Careless(model) if last == "Neg" else ReferenceSession(model)


ADAPTER = Picky
"""
CONFIGURATION = '[backends.picky]\nadapter = "picky.py"\n'


def verdicts(report):
    return {
        each["backend"]: {node["operator"]: node["verdict"] for node in each["nodes"] if node["count"]}
        for each in report["backends"]
    }


@pytest.fixture
def picky(cli):
    (cli.cwd / "picky.py").write_text(PICKY)
    cli.configure(CONFIGURATION)
    (cli.cwd / "net.onnx").write_bytes(MODEL)
    return cli


def check(cli, *options):
    process = cli("model", *options, "--json", "-")
    return process, json.loads(process.stdout)


@pytest.mark.slow
def test_the_verdict_is_about_the_model_s_own_sizes_and_names_its_nodes(picky):
    usual, _ = check(picky, "net.onnx", "-e", "picky")
    seven, report = check(picky, "net.onnx", "-e", "cpu", "-e", "picky", "--dim", "n=7")

    assert (usual.returncode, seven.returncode) == (0, 1)
    assert "Only --run sees fusions and the real weights" in usual.stderr
    assert "wrong: Neg-13 float32, node 'y'\n    float32[7, 3]\n" in seven.stderr
    assert verdicts(report) == {
        "cpu": {"Abs": "pass", "Neg": "pass"},
        "picky": {"Abs": "pass", "Neg": "wrong"},
    }
    assert [each["names"] for each in report["backends"][0]["nodes"][0]["signatures"]] == [["a", "b"]]
    assert [(each["kind"], each["names"]) for each in report["changes"]] == [("regressed", ["y"])]


@pytest.mark.slow
def test_results_serve_other_models_until_the_environment_changes(picky):
    onnx.save(
        parse("g (float[1, 3] u) => (w) { s = Shape(u) v = Reshape(u, s) w = Abs(v) }"), picky.cwd / "b.onnx"
    )

    ran = [check(picky, name)[0] for name in ("net.onnx", "net.onnx", "b.onnx")]
    with closing(sqlite3.connect(picky.home / "opverdict.sqlite3")) as database, database:
        totals = database.execute("select suite, total from runs order by id").fetchall()
        database.execute("update runs set environment = json_set(environment, '$.onnxruntime', '1.0')")
    upgraded, _ = check(picky, "net.onnx")
    again, report = check(picky, "net.onnx", "--again")
    picky.configure('[backends.cpu]\nenv = {KERNELS = "secret"}\n')
    redefined, _ = check(picky, "net.onnx")

    assert [each.returncode for each in ran] == [0, 0, 0]
    assert [re.findall(r"(\d+) results? from earlier", each.stderr) for each in ran] == [[], ["3"], ["1"]]
    assert totals == [("model:signatures", 3)] * 2  # Abs and Neg, and then Shape and Reshape; and each graph
    assert all("Running 3 cases on cpu" in each.stderr for each in (upgraded, again, redefined))
    assert (report["backends"][0]["reused"], report["backends"][0]["runs"]) == (0, [4])


@pytest.mark.slow
def test_earlier_results_never_vouch_for_an_adapter_that_has_changed_or_is_broken_or_gone(picky):
    onnx.save(
        parse("g (float[3] u) => (w) { s = Shape(u) v = Reshape(u, s) w = Neg(v) }"), picky.cwd / "b.onnx"
    )
    (picky.cwd / "picky.py").write_text(PICKY.replace("len(y) == 7", "open('kernels').read() == 'bad'"))

    (picky.cwd / "kernels").write_text("good")  # stands for a library that no digest covers
    good, _ = check(picky, "b.onnx", "-e", "picky")
    (picky.cwd / "kernels").write_text("bad")
    rebuilt, _ = check(picky, "b.onnx", "-e", "picky")
    (picky.cwd / "picky.py").write_text("raise ImportError('no such library')")
    broken = picky("model", "b.onnx", "-e", "picky")
    picky.configure("")
    gone = picky("model", "b.onnx", "-e", "picky")

    # The first passes though it cannot return Shape's result.
    assert [each.returncode for each in (good, rebuilt, broken, gone)] == [0, 1, 2, 2]
    assert "so no earlier result counts" in rebuilt.stderr
    assert ("no such library" in broken.stderr, "there is no backend" in gone.stderr) == (True, True)


@pytest.mark.slow
def test_another_model_s_run_gives_no_caution(picky):
    assert picky("model", "net.onnx", "--run", "-e", "picky", "--dim", "n=7").returncode == 1

    process, report = check(picky, "net.onnx", "-e", "picky")

    assert (process.returncode, [x for x in report["backends"][0]["nodes"] if x["cautions"]]) == (0, [])


@pytest.mark.slow
def test_a_graph_that_is_only_loaded_says_why_and_its_failure_is_not_flaky(picky):
    onnx.save(parse("g (float[n] x) => (y) { a = Exp(x) y = Relu(a) }"), picky.cwd / "long.onnx")

    process, report = check(picky, "long.onnx", "-e", "picky", "--dim", "n=999999999")
    with closing(sqlite3.connect(picky.home / "opverdict.sqlite3")) as database:
        flaky = database.execute("select count(*) from results where flaky").fetchone()

    assert (process.returncode, report["backends"][0]["verdict"], flaky) == (1, "error", (0,))
    assert "The whole graph is only loaded, since its values are too large" in process.stderr


@pytest.mark.slow
def test_what_is_declined_or_cannot_be_vouched_for_exits_with_1(picky):
    model = parse(
        "g (float[4, 4] x) => (y) <float[4, 4] a> { a = com.microsoft.Inverse(x) y = Abs(a) }",
        19,
        "com.microsoft",
    )
    onnx.save(model, picky.cwd / "new.onnx")

    process, report = check(picky, "new.onnx", "-e", "cpu", "-e", "picky")

    assert (process.returncode, report["fault"]) == (1, None)
    assert verdicts(report) == {
        "cpu": {"Abs": "pass", "com.microsoft.Inverse": "untested"},
        "picky": {"Abs": "unsupported", "com.microsoft.Inverse": "unsupported"},
    }


@pytest.mark.slow
def test_nodes_that_only_fail_together_exit_with_1(picky):
    onnx.save(parse("g (float[3] x) => (float[3] y) { a = Exp(x) y = Relu(a) }"), picky.cwd / "fused.onnx")

    process, report = check(picky, "fused.onnx", "-e", "cpu", "-e", "picky")

    assert (process.returncode, [each["verdict"] for each in report["backends"]]) == (1, ["pass", "error"])
    assert "picky: 2 pass, but the whole graph: error" in process.stderr
    assert "regressed: whole graph: pass -> error" in process.stderr


def test_an_invalid_model_exits_with_2(cli):
    (cli.cwd / "loop.onnx").write_bytes(CYCLE)

    process, report = check(cli, "loop.onnx")

    assert (process.returncode, [each["verdict"] for each in report["backends"]]) == (2, ["invalid"])
    assert "loop.onnx is not valid ONNX: Add 'a': it reads 'y'" in process.stderr


def test_from_an_upload_through_the_workers_to_a_node_s_case(picky, page, browser_errors):
    def upload(content, sizes=""):
        file = {"name": "<b>net.onnx", "mimeType": "application/octet-stream", "buffer": content}
        page.goto(f"{url}/model")
        page.get_by_label("ONNX file").set_input_files(file)
        page.get_by_label("Symbolic sizes").fill(sizes)
        page.get_by_role("button", name="Check the model").click(timeout=60_000)

    assert check(picky, "net.onnx", "-e", "cpu", "-e", "picky")[0].returncode == 0
    url = picky.listen()
    upload(b"")
    expect(page.get_by_role("alert")).to_contain_text("<b>net.onnx is empty")
    browser_errors.clear()  # the refusal's status
    upload(CYCLE)
    expect(page.locator("#fault")).to_contain_text("has a cycle")
    expect(page.locator(".badge")).to_have_count(0)
    upload(MODEL)
    expect(page.locator(".standings .badge")).to_contain_text(["pass", "pass"])
    first = page.url

    upload(MODEL, "n=7")
    expect(page.locator("h1")).to_have_text("<b>net.onnx")
    expect(page.locator(".standings .badge")).to_contain_text(["untested", "untested"])
    page.locator("#lacking").get_by_role("link", name="Sign in").click()
    page.get_by_label("Token").fill(picky("token", "create", "ci", "--scope", "trigger").stdout)
    page.get_by_role("button", name="Sign in").click()
    page.get_by_role("button", name="Run the missing cases").click()

    expect(page.locator(".standings h2 .badge")).to_contain_text(["pass", "wrong"], timeout=120_000)
    expect(page.locator("#changes tbody tr")).to_contain_text(["regressed"])
    page.locator(".verdicts").get_by_role("link", name="wrong").click()
    page.locator(".ground", has_text="wrong").get_by_role("link", name="Neg_").click()
    expect(page.locator("h1")).to_contain_text("Neg_")
    page.goto(first)  # the command's results count beside the workers'
    expect(page.locator(".standings .badge")).to_contain_text(["pass", "pass"])


@pytest.fixture
def house(tmp_path):
    with open_house(tmp_path, max_upload_mb=1) as house:
        yield house


def upload(house, content=MODEL, query=""):
    return house.client.post(f"/api/v1/models{query}", content=content, headers=house.bearer("read"))


@pytest.mark.slow
def test_the_api_queues_what_is_missing_once_and_heeds_the_environment(database_url, tmp_path):
    with open_house(tmp_path, database_url, public=True) as house:
        address = f"/api/v1/models/{upload(house).json()['id']}"
        for _ in range(2):
            asked = house.client.post(f"{address}/runs?backend=cpu", headers=house.bearer("trigger"))
            assert (asked.status_code, asked.json()["is_running"]) == (202, True)
            fill_orders(house.service)
        with house.database.write() as connection:
            [run] = list_runs(connection)
            start_run(connection, run.id, {"runtime": "cpu", "v": "1"})
            while claim := claim_shard(connection, run.id, "host"):
                complete_shard(connection, claim, dict.fromkeys(claim.positions, Result(Outcome.PASS)))
        history = History(house.database)
        done = house.client.get(address).json()
        history.cases, history.environment = [case("abs", version=13, dtype="float32")], {"v": "1"}
        history.finished("cpu", abs="wrong")
        cautioned = house.client.get(address).json()
        history.environment = {"v": "2"}
        history.finished("cpu")
        [outdated] = house.client.get(address).json()["backends"]

    assert (run.total, done["is_running"], done["backends"][0]["verdict"]) == (3, False, "pass")
    assert verdicts(cautioned) == {"cpu": {"Abs": "pass", "Neg": "pass"}}
    assert cautioned["backends"][0]["nodes"][0]["cautions"] == [
        "wrong with other sizes or values, as in abs."
    ]
    assert (outdated["verdict"], outdated["missing"]) == ("untested", 3)
    assert outdated["warnings"] == ["Run 1 no longer counts, since the environment changed: v 1 to 2."]


@pytest.mark.slow
def test_what_cannot_be_run_is_refused(house):
    def run(model_id, query=""):
        return house.client.post(f"/api/v1/models/{model_id}/runs{query}", headers=house.bearer("trigger"))

    History(house.database).finished("elsewhere")
    valid, invalid = upload(house).json(), upload(house, CYCLE).json()

    assert [each["verdict"] for each in invalid["backends"]] == ["invalid"]
    assert run(invalid["id"]).status_code == 422
    assert run(valid["id"], "?backend=elsewhere").json() == {
        "detail": "No worker serves the backend elsewhere."
    }
    assert [run(valid["id"], "?backend=%00").status_code, run("0" * 32).status_code] == [404, 404]
    assert [upload(house, query=query).status_code for query in ("?dim=n", "?dim=m=2")] == [400, 400]


def test_the_api_answers_with_all_that_the_command_writes(house):
    model = parse("g (float[1, 2] x) => (y) { y = ai.onnx.ml.Scaler<scale = [2.0]>(x) }", domain="ai.onnx.ml")

    answer = upload(house, model.SerializeToString()).json()
    written = checked(house.service, Focus({}), answer["id"], ()).check.to_json()

    assert "stand in attributes" in answer["unloaded"]
    assert {name: answer[name] for name in written} == written


def test_an_inventory_of_another_format_must_be_uploaded_again(house):
    (folder := house.service.settings.home / "models").mkdir()
    (folder / f"{'a' * 32}.json").write_text('{"name": "m.onnx", "usages": []}')

    for path in ("/model/", "/api/v1/models/"):
        answer = house.client.get(path + "a" * 32, headers=house.bearer("read"))
        assert (answer.status_code, "Upload it again." in answer.text) == (410, True)


def test_uploads_are_refused_from_elsewhere_past_the_size_and_while_others_are_read(house):
    house.client.headers.update(house.bearer("read"))

    def status(content=MODEL, **headers):
        return house.client.post("/model", files={"file": ("m.onnx", content)}, headers=headers).status_code

    assert status(**{"Sec-Fetch-Site": "cross-site"}) == 403
    assert status(Authorization="") == 401
    assert status(Authorization="", **house.session("read")) == 403  # without the form's own field
    assert status(bytes(2 << 20)) == 413
    assert house.client.post("/model", content=iter([MODEL])).status_code == 411
    assert house.client.post("/model", data={"file": "text"}).status_code == 400
    with upload_place(), upload_place():
        assert status() == 429
