"""However the parent ends, no process stays behind and no run looks finished."""

import json
import os
import signal

import psutil
import pytest

from support.faults import faulty_section, only, processes_of, wait_until

pytestmark = pytest.mark.slow

SIGNALS = pytest.mark.parametrize(
    "sent", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda sent: sent.name
)


def interrupt(cli, process, sent):
    assert len(processes_of(cli)) >= 2  # a keeper and a worker; only root can see into the parent
    (os.killpg if sent == signal.SIGINT else os.kill)(process.pid, sent)  # a terminal signals the group
    _, stderr = process.communicate(timeout=30)
    assert process.returncode == (-sent if sent == signal.SIGKILL else 128 + sent)
    assert "Traceback" not in stderr
    wait_until(lambda: not processes_of(cli), 10 if sent == signal.SIGKILL else 0)


def states(cli):
    return [run["state"] for run in json.loads(cli("runs", "--json", "-").stdout)["runs"]]


@SIGNALS
def test_in_the_middle_of_a_case(cli, sent):
    cli.configure(faulty_section({"test_ceil": "daemonise_and_hang"}, cli.folder))
    process = cli.start(
        "run", "-e", "faulty", "-e", "cpu", "-j", 1, *only("test_abs", "test_ceil", "test_cos")
    )
    wait_until((cli.folder / "hanging").exists)

    interrupt(cli, process, sent)

    assert states(cli) == ["cancelled", "cancelled"]


@SIGNALS
def test_while_the_runtime_is_imported(cli, sent):
    cli.configure(faulty_section({"import": "daemonise_and_hang"}, cli.folder))
    process = cli.start("run", "-e", "faulty", *only("test_abs"))
    wait_until((cli.folder / "hanging").exists)

    interrupt(cli, process, sent)

    assert states(cli) in ([], ["cancelled"])  # the import starts before the run is stored


@SIGNALS
def test_while_a_pack_is_built(cli, sent):
    cli.unshare("packs")
    process = cli.start("run", "onnx")
    wait_until(lambda: len(psutil.Process(process.pid).children(recursive=True)) >= 2)

    interrupt(cli, process, sent)

    assert [path.name for path in (cli.home / "packs").iterdir()] == ["recipes"]
    assert {path.suffix for path in (cli.home / "packs" / "recipes").iterdir()} == {".lock"}
