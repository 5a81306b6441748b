import json
import shutil
from xml.etree import ElementTree

import pytest

from support.faults import faulty_section, only, run_faulty

FILE = "opverdict-expectations.toml"


def junit_kinds(path):
    return {
        case.get("name"): [(part.tag, part.get("type")) for part in case if part.get("type")]
        for case in ElementTree.parse(path).iter("testcase")
    }


@pytest.mark.slow
def test_known_failures_pass_until_they_change(cli):
    faults = {"test_abs": "add_fifty", "test_ceil": "add_fifty", "test_cos": "fail"}
    assert run_faulty(cli, faults)[0].returncode == 1
    written = cli("expect", "--reason", "off by 50", "--ticket", "BUG-1")
    assert "3 added, 0 changed, 0 dropped" in written.stdout, written.stderr

    process, results = run_faulty(cli, {"test_abs": "add_fifty"}, "--strict", "--junit", "a.xml")
    assert process.returncode == 0
    assert "1 expected failure, 0 unexpected" in process.stdout
    found = results["test_abs"]
    assert (found["outcome"], found["expectation"]["status"]) == ("wrong", "expected")
    assert junit_kinds(cli.cwd / "a.xml") == {"test_abs": [("skipped", "expected")]}

    with open(cli.cwd / FILE, "a") as file:
        file.write('\n[[expect]]\nbackend = "faulty"\nsuite = "onnx"\ncase = "gone"\noutcome = "wrong"\n')
    cli.configure(faulty_section({"test_abs": "fail"}, cli.folder))
    process, report = cli.run_json("-e", "faulty", *only("abs", "ceil"), "--strict", "--junit", "a.xml")
    standing = report["runs"][0]["expectations"]
    assert process.returncode == 1
    assert "test_abs: error, expected wrong. Listed as: off by 50 (BUG-1)" in process.stdout
    assert (standing["unexpected_failures"], standing["unexpected_passes"]) == (["test_abs"], ["test_ceil"])
    assert junit_kinds(cli.cwd / "a.xml") == {
        "test_abs": [("error", "error")],
        "test_ceil": [("failure", "unexpected_pass")],
        "expectation for gone": [("failure", "stale")],
    }
    assert "0 added, 1 changed, 1 dropped; 3 in all" in cli("expect").stdout


@pytest.mark.slow
def test_a_path_suite_matches_in_another_checkout(cli):
    def tensor(value):
        return [{"data": [value], "dims": [1], "type": "float32"}]

    cases = [{"name": "one", "inputs": tensor(-1), "outputs": tensor(5)}]
    (cli.cwd / "cases").mkdir()
    (cli.cwd / "cases/abs.jsonc").write_text(json.dumps([{"name": "g", "operator": "Abs", "cases": cases}]))
    cli.configure('expectations = "ci/known.toml"')
    assert cli("run", cli.cwd / "cases", "--no-expectations").returncode == 1
    assert cli("expect").returncode == 0
    assert 'suite = "../cases"' in (cli.cwd / "ci/known.toml").read_text()

    other = shutil.copytree(cli.cwd, cli.folder / "other")
    process, report = cli.run_json(".", "--expectations", "../ci/known.toml", "--strict", cwd=other / "cases")
    assert (process.returncode, report["runs"][0]["is_whole"]) == (0, True), process.stdout


@pytest.mark.slow
def test_selectors_list_a_deliberate_drop(cli):
    faults = {"test_abs": "not_implemented", "test_ceil": "not_implemented", "test_cos": "add_fifty"}
    assert run_faulty(cli, faults)[1]["test_abs"]["outcome"] == "unsupported"
    for args, cause in [
        (["-n", "abz"], "there is no case 'abz'"),
        (["--op", "Abs", "--outcome", "wrong"], "no case of run 1 is selected"),
        (["--outcome", "pass"], "--outcome takes inexact, fallback, wrong"),
    ]:
        process = cli("expect", *args)
        assert (process.returncode, cause in process.stderr) == (2, True), process.stderr
    assert "added test_abs: unsupported\nopverdict-" in cli("expect", "--op", "abs").stdout
    assert "1 added, 0 changed, 0 dropped; 2 in all" in cli("expect").stdout
    assert "added test_ceil: unsupported" in cli("expect", "--outcome", "unsupported").stdout

    path = cli.cwd / FILE
    path.write_text(path.read_text().replace('"test_abs"', '"test_abs"\nexpires = 2020-01-01'))
    process, results = run_faulty(cli, faults, "--junit", "a.xml")
    assert (process.returncode, results["test_ceil"]["expectation"]["status"]) == (1, "expected")
    assert junit_kinds(cli.cwd / "a.xml")["test_abs"] == [("failure", "expired")]


def test_what_cannot_be_done_exits_with_2(cli):
    for args, cause in [
        (["expect"], "there is no run yet"),
        (["run", "--expectations", FILE], f"cannot read {FILE}"),
    ]:
        process = cli(*args)
        assert (process.returncode, cause in process.stderr) == (2, True), process.stderr
    assert not (cli.cwd / FILE).exists()
