"""`opverdict fuzz`, on a backend with planted faults. However short the time, a few graphs are run."""

import json

import onnx
import pytest

from support.planted import planting

pytestmark = pytest.mark.slow
BRIEF = ("fuzz", "-e", "planted", "--minutes", "0.001", "-j", "1")


@pytest.fixture
def plant(cli):
    return planting(cli)


def fuzz(cli, *arguments):
    process = cli(*BRIEF, *arguments, "--json", "-", timeout=600)
    return process, json.loads(process.stdout)


def test_a_cause_is_saved_small_and_once_listed_is_known_under_another_seed(cli, plant):
    plant({"Softsign": "negate"})

    process, found = fuzz(cli, "--op", "softsign", "--seed", "1", "--save", "saved")
    [cause], [model] = found["causes"], (cli.cwd / "saved").glob("*/model.onnx")
    assert (process.returncode, cause["signature"]) == (1, "wrong/Softsign/values differ")
    assert [node.op_type for node in onnx.load(model).graph.node] == ["Softsign"]
    assert cli("run", "saved", "-e", "planted").returncode == 1
    assert cli("run", "saved", "-e", "cpu").returncode == 0

    assert cli("expect", str(found["run"])).returncode == 0
    process, found = fuzz(cli, "--op", "Softsign", "--seed", "2")
    assert (process.returncode, [each["is_listed"] for each in found["causes"]]) == (0, [True])

    plant({"Erf": "error"})
    process, found = fuzz(cli, "--op", "Erf", "--seed", "2")
    assert process.returncode == 1
    assert [each["signature"] for each in found["causes"]] == [
        "error/Erf/RuntimeError the planner has no slot for after nodes"
    ]
    assert cli("expect").returncode == 0
    assert "wrong/Softsign/" in (cli.cwd / "opverdict-expectations.toml").read_text()


def test_a_sound_backend_passes_and_nothing_is_saved(cli, plant):
    plant({})

    process, found = fuzz(cli, "--op", "Softsign", "--seed", "1", "--save", "saved")

    assert (process.returncode, found["causes"], (cli.cwd / "saved").exists()) == (0, [], False)
    assert found["outcomes"]["pass"] > 0


def test_a_backend_that_declines_every_graph_is_not_green(cli, plant):
    plant({"Softsign": "decline"})

    process = cli(*BRIEF, "--op", "Softsign", timeout=600)

    assert process.returncode == 2
    assert "nothing was tested" in process.stderr


def test_an_unknown_operator_is_named(cli):
    process = cli("fuzz", "--op", "Resze", "-j", "1", timeout=600)

    assert process.returncode == 2
    assert "did you mean Resize?" in process.stderr
