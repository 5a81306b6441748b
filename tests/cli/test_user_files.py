"""A user's own suite and list, from the command line to the page."""

import json

import httpx2
import pytest


@pytest.mark.slow
def test_malformed_input_and_listed_cases_stay_visible(cli, serve):
    tensor = {"type": "float32", "dims": [], "data": [1]}
    cases = [{"name": name, "inputs": [tensor], "outputs": [tensor]} for name in ("a", "test_b")]
    (cli.cwd / "ops").mkdir()
    (cli.cwd / "ops/good.jsonc").write_text(json.dumps([{"name": "g", "operator": "Abs", "cases": cases}]))
    (cli.cwd / "ops/bad.jsonc").write_text("[{")
    (cli.cwd / "skips.toml").write_text('[[skip]]\nname = "abs"\nreason = "slow"')
    cli.configure('[backends.mine]\nadapter = "reference"\nlists = "skips.toml"')

    process, report = cli.run_json("ops", "onnx", "-e", "mine", "--op", "Abs")

    assert process.returncode == 2
    assert [[result["outcome"] for result in run["results"]] for run in report["runs"]] == [
        ["pass", "pass"],
        ["skipped"],
    ]
    page = httpx2.get(f"{serve(cli.home)}/runs/1").text
    assert "Part of this suite is malformed" in page
    assert "bad.jsonc" in page
