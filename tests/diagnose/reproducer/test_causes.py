"""Each distinct cause of failure in a real run has a reproducer that fails in the same way.

Whole runs of the other runtimes take minutes. The tests in `runtimes` check the causes in their samples, and
`--sweep SUITE:BACKEND` has this one check all of them.
"""

import pytest

from support.reproducing import assert_every_cause_repeats

pytestmark = pytest.mark.slow

IN_CI = ["onnx:tract@0.23.9", "onnx:opencv@5.1.0.95"]


def pytest_generate_tests(metafunc):
    if "sweep" in metafunc.fixturenames:
        metafunc.parametrize("sweep", metafunc.config.getoption("sweep") or IN_CI)


@pytest.mark.parametrize("run", [1, 2, 3], ids=["cpu", "reference", "cpu@1.23.2"])
def test_the_shared_runs(real_cli, run):
    assert_every_cause_repeats(real_cli, run, "onnx")


def test_a_whole_run(cli, sweep):
    suite, _, backend = sweep.rpartition(":")

    _, report = cli.run_json(suite, "-e", backend, timeout=None)

    assert report["runs"][0]["state"] == "finished"
    assert_every_cause_repeats(cli, 1, suite)
