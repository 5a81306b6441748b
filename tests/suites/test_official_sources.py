"""The official suite as an export, from another release, and from another interpreter."""

import json
import sys

import onnx
import pytest

from opverdict.suites.catalog import Catalog, SuiteDefinition

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def exported(new_cli):
    with new_cli() as cli:
        process = cli("suite", "export", "onnx", "root")
        assert process.returncode == 0, process.stderr
        yield cli


def test_the_export_runs_as_the_suite_does(exported):
    fields = ("outcome", "disputed", "operators", "opset", "dtypes")
    original, copy = (
        {result["case"]: [result[field] for field in fields] for result in run["results"]}
        for run in exported.run_json("onnx", "root")[1]["runs"]
    )
    assert len(original) > 2000
    for row in original.values():  # the tolerance of a user's own case is final
        row[0] = "wrong" if row[0] == "inexact" else row[0]
    assert copy == original


def test_the_export_holds_the_very_same_cases(exported):
    catalog = Catalog(exported.home, {})
    original, copy = (catalog.provide(suite, print) for suite in ("onnx", str(exported.cwd / "root")))
    assert sorted(copy.infos) == sorted(original.infos)  # digests and expansions included


def test_the_export_is_in_onnx_test_runners_layout(exported):
    case = exported.cwd / "root/test_add"
    data = case / "test_data_set_0"
    x, y, total = (onnx.load_tensor(data / f"{name}.pb") for name in ("input_0", "input_1", "output_0"))
    assert [x.name, y.name] == [value.name for value in onnx.load(case / "model.onnx").graph.input]
    x, y, total = map(onnx.numpy_helper.to_array, (x, y, total))
    assert (x + y == total).all()
    assert (
        case / "config.txt"
    ).read_text() == "per_sample_tolerance: 1e-07\nrelative_per_sample_tolerance: 0.001\n"


def test_an_export_never_overwrites(cli):
    (cli.cwd / "mine").write_text("kept")
    for target in (".", "mine"):
        process = cli("suite", "export", "onnx", target)
        assert (process.returncode, "not an empty folder" in process.stderr) == (2, True)
    assert [path.read_text() for path in cli.cwd.iterdir()] == ["kept"]


def test_a_release_and_its_interpreter_give_that_releases_cases(cli):
    process, report = cli.run_json("onnx@1.16.2", "-n", "abs", "-n", "identity_sequence", timeout=600)
    assert [result["outcome"] for result in report["runs"][0]["results"]] == ["pass"] * 2, process.stderr
    release = Catalog(cli.home, {}).find("onnx@1.16.2")
    assert (release.built_with["onnx"], release.built_with["numpy"][:2]) == ("1.16.2", "1.")

    environment = next(
        (cli.home / "environments").glob("*/lib/*/site-packages/onnx-1.16.2.dist-info")
    ).parents[3]
    python = str(environment / "bin/python")
    assert (
        Catalog(cli.home, {"own": SuiteDefinition(python=python)}).provide("own", print).digest
        == release.digest
    )
    cli.configure(f'[suites.own]\npython = "{python}"\n[suites.other]\npython = "{sys.executable}"')
    listed = {
        suite["name"]: suite["digest"] for suite in json.loads(cli("suites", "--json", "-").stdout)["suites"]
    }
    assert (listed["own"], listed["other"]) == (release.digest, None)
