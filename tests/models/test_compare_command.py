"""`opverdict compare`, on a runtime whose faults are known."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from markdown_it import MarkdownIt

from support.pad_classifier import pad_classifier
from support.text_models import parse

HOSTILE = "<b>x</b> | `y` [z](/z)\x1b[2J"
# `Neg` feeds a `Sin` twice, but only the second can be fused: `b` has another reader.
NET = """net (float[batch, 3] x) => (float[batch, 3] y, float[batch, 3] side) {
    a = Abs(x)\n b = Neg(a)\n c = Sin(b)\n d = Add(c, b)\n e = Neg(d)\n f = Sin(e)\n g = Exp(f)
    y = Abs(g)\n side = Exp(a)
}"""
PLAIN = "plain (float[2] x) => (float[2] y) { a = Mul(x, w)\n y = Exp(a) }"
VENDOR = "vendor (float[4] x) => (float[4] y) { a = Abs(x)\n b = local.Secret(a)\n y = Exp(b) }"
ONLY_VENDOR = "vendor (float[4] x) => (float[4] y) { a = local.Secret(x)\n y = local.Secret(a) }"
MIXED = "mixed (float[4] x) => (float[4] y, float[4] z) { a = Neg(x)\n y = Sin(a)\n z = local.Secret(x) }"
BACKENDS = {
    "sound": {},
    "fusing": {"fuses": ["Neg", "Sin"], "hands_on": "Exp"},
    "dying": {"dies_on": ["Neg", "Sin"]},
    "tiring": {"tires": True},
    "secretive": {"wrong": "Secret"},
    "lacking": {"declines": "Secret"},
    "slow": {"sleep": 0.02, "hands_on": "Secret"},
}


def prepare(cli):
    adapter = json.dumps(str(Path(__file__).with_name("tiny_adapter.py")))
    sections = [
        f"[backends.{name}]\nadapter = {adapter}\n"
        + "".join(f"options.{key} = {json.dumps(value)}\n" for key, value in options.items())
        for name, options in BACKENDS.items()
    ]
    cli.configure(
        "".join(sections) + '[backends.absent]\nadapter = "onnx-backend"\nmodule = "not_installed"\n'
    )
    net = parse(NET)
    plain = parse(PLAIN)
    plain.graph.initializer.append(onnx.numpy_helper.from_array(np.float32(0.5), "w"))
    net.graph.node[5].name = HOSTILE
    (cli.cwd / "models/deeper").mkdir(parents=True)
    onnx.save(net, cli.cwd / "models/net.onnx")
    onnx.save(plain, cli.cwd / "models/deeper/plain.onnx", save_as_external_data=True, size_threshold=0)
    onnx.save(parse(MIXED), cli.cwd / "mixed.onnx")
    onnx.save(parse(VENDOR), cli.cwd / "vendor.onnx")
    onnx.save(parse(ONLY_VENDOR), cli.cwd / "only_vendor.onnx")
    (cli.cwd / "models/cut short.onnx").write_bytes(net.SerializeToString()[:60])
    (cli.cwd / "models/.hidden.onnx").touch()
    return cli


@pytest.fixture(scope="module")
def cli(new_cli):
    with new_cli() as cli:
        yield prepare(cli)


def compare(cli, model, base, head, *options):
    process = cli("compare", model, "-e", base, "-e", head, *options, "--json", "-", timeout=300)
    assert "Traceback" not in process.stderr
    return process, json.loads(process.stdout)


def compare_one(cli, *arguments):
    process, document = compare(cli, *arguments)
    [comparison] = document["comparisons"]
    assert process.returncode == (0 if comparison["approved"] else 1)
    return comparison


@pytest.fixture(scope="module")
def folder(cli):
    process, document = compare(cli, "models", "sound", "fusing", "--dim", "batch=5", "--markdown", "out.md")
    return process, document, {Path(each["model"]).stem: each for each in document["comparisons"]}


@pytest.mark.slow
def test_a_bad_file_loses_no_other_result(folder):
    process, document, found = folder

    assert process.returncode == 2
    assert not document["approved"]
    assert [each["model"] for each in document["errors"]] == ["models/cut short.onnx"]
    assert {name: each["approved"] for name, each in found.items()} == {"plain": True, "net": False}
    assert [found[name]["inputs"]["x"] for name in ("net", "plain")] == ["float32[5, 3]", "float32[2]"]
    assert [point["position"] for point in found["plain"]["points"]] == [0, 1]  # with its external weight
    assert "1 of 3 models approved" in process.stderr


@pytest.mark.slow
def test_it_names_the_node_of_a_fusion_and_times_the_wrong_answer(folder):
    process, _, found = folder
    net = found["net"]
    y, side = net["outputs"]

    assert (net["base"]["standing"], net["head"]["standing"]) == ("right", "faulty")
    assert (y["agrees"], y["nearer"], side["agrees"], side["max_difference"]) == (False, "base", True, 0)
    assert y["head_error"]["max_difference"] == pytest.approx(y["max_difference"], rel=1e-4)
    assert (net["parting"]["position"], net["parting"]["passes_alone"]) == (5, True)
    assert [point["position"] for point in net["points"] if point["differs"]] == [5, 6, 7]
    assert [node["position"] for node in net["new_fallbacks"]] == [6, 8]
    assert net["speed"]["low"] <= net["speed"]["ratio"] <= net["speed"]["high"]
    assert min(net[side]["times"]["load_ms"] for side in ("base", "head")) > 0
    assert net["head"]["times"]["peak_mb"] is not None
    assert "They first part at node 5, Sin" in process.stderr
    assert "Newly falling back: 2 Exp" in process.stderr
    assert "\x1b" not in process.stderr


@pytest.mark.slow
def test_a_runtime_that_is_right_only_in_its_first_call_is_faulty(cli):
    plain = compare_one(cli, "models/deeper/plain.onnx", "sound", "tiring")

    assert (plain["approved"], plain["head"]["standing"]) == (False, "faulty")
    assert cli("model", "models/deeper/plain.onnx", "--run", "-e", "tiring", timeout=300).returncode == 1


@pytest.mark.slow
def test_an_output_without_an_oracle_excuses_no_fault_in_another(cli):
    mixed = compare_one(cli, "mixed.onnx", "fusing", "fusing")
    y, z = mixed["outputs"]

    assert mixed["reason"] == "The head is faulty. The base is faulty too."
    assert (y["head_error"]["max_difference"], z["head_error"]) == (pytest.approx(1, rel=1e-4), None)


@pytest.mark.slow
def test_names_stay_text_in_markdown(cli, folder):
    html = MarkdownIt().enable("table").render((cli.cwd / "out.md").read_text())

    assert "1 of 3 models approved" in html
    assert "<code>&lt;b&gt;x&lt;/b&gt; | `y` [z](/z)" in html
    assert "<b>" not in html
    assert "<a " not in html


def test_the_dashboard_shows_it(cli, folder, page):
    net, url = folder[2]["net"], cli.listen()
    page.goto(f"{url}/model")
    page.get_by_role("link", name="Stored comparisons").click()
    page.locator(f'a[href="/comparisons/{net["id"]}"]').click()

    assert "Not approved" in page.inner_text("#verdict")
    assert "They first part at node 5, Sin <b>x</b>" in page.inner_text("#graph")
    heights = [mark.bounding_box()["y"] for mark in page.locator(".chart .between circle").all()]
    threshold = page.locator(".chart .threshold").bounding_box()["y"]
    assert [at for at, y in enumerate(heights) if y < threshold] == [5, 6, 7]
    assert page.locator("#fallbacks tr").count() == 2
    stored = page.request.get(f"{url}/api/v1/comparisons/{net['id']}").json()
    assert stored == {**net, "created_at": stored["created_at"]}
    page.locator("#graph .found a").click()
    assert net["parting"]["case"] in page.inner_text("h1")


@pytest.mark.slow
def test_a_head_that_is_as_wrong_as_its_base_is_not_approved(cli):
    np.savez(cli.cwd / "given.npz", x=np.ones((2, 3), np.float32))
    found = compare_one(cli, "models/net.onnx", "fusing", "fusing", "--inputs", "given.npz")

    assert not found["approved"]
    assert [output["agrees"] for output in found["outputs"]] == [True, True]
    assert (found["parting"], found["new_fallbacks"], found["inputs"]) == (None, [], {"x": "float32[2, 3]"})


@pytest.mark.slow
def test_it_finds_where_one_side_dies_and_times_the_other(cli):
    found = compare_one(cli, "models/net.onnx", "sound", "dying")

    assert not found["approved"]
    assert (found["head"]["outcome"], found["head"]["times"], found["speed"]) == ("crash", None, None)
    assert found["base"]["times"]["steady_ms"] > 0
    assert found["parting"]["position"] == 5
    assert found["parting"]["failure"].startswith("crash on the head")


@pytest.mark.slow
@pytest.mark.parametrize(("base", "head"), [("sound", "secretive"), ("lacking", "sound")])
def test_without_an_oracle_the_head_must_agree_with_the_base(cli, base, head):
    found = compare_one(cli, "vendor.onnx", base, head)

    assert (found["approved"], found["head"]["standing"]) == (False, "unvouched")
    assert found["no_oracle"]
    assert not any(output["nearer"] for output in found["outputs"])
    assert found["parting"]["operator"] == "local.Secret"


@pytest.mark.slow
@pytest.mark.parametrize(("options", "is_approved"), [((), True), (("--max-slowdown", "50%"), False)])
def test_a_head_that_agrees_is_approved_unless_it_is_too_slow(cli, options, is_approved):
    found = compare_one(cli, "only_vendor.onnx", "sound", "slow", *options)

    assert (found["head"]["standing"], found["head"]["outcome"]) == ("unvouched", "fallback")
    assert (found["approved"], found["speed"]["verdict"]) == (is_approved, "slower")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("vendor.onnx -e sound", "name two backends"),
        ("vendor.onnx -e sound -e absent", "absent is broken"),
        ("missing.onnx -e sound -e sound", "missing.onnx: there is no such file"),
        ("models/net.onnx vendor.onnx -e sound -e sound --dim bach=2", "'bach'; choose from batch"),
        ("vendor.onnx -e sound -e sound --max-slowdown 0.5x", "20% or 1.2x"),
        ("vendor.onnx -e sound -e sound --json - --markdown -", "cannot both"),
    ],
)
def test_what_cannot_be_done_exits_with_2(cli, arguments, message):
    process = cli("compare", *arguments.split())

    assert (process.returncode, message in process.stderr) == (2, True), process.stderr


@pytest.mark.slow
def test_the_release_whose_pad_fusion_changes_the_labels_is_not_approved(cli):
    onnx.save(pad_classifier(), cli.cwd / "classifier.onnx")
    old = compare_one(cli, "classifier.onnx", "cpu@1.32.0", "cpu@1.26.0")
    new = compare_one(cli, "classifier.onnx", "cpu@1.26.0", "cpu@1.32.0")

    assert (old["approved"], old["head"]["standing"], new["approved"]) == (False, "faulty", True)
    assert old["parting"]["operator"] == new["parting"]["operator"] == "MaxPool"
    assert (old["outputs"][0]["nearer"], new["outputs"][0]["nearer"]) == ("base", "head")
    assert old["outputs"][0]["top1"] < 1
