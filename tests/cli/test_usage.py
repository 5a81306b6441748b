"""Listings, and what the commands say to bad input."""

import json

import pytest


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("run -e cuad", "did you mean 'cuda'?"),
        ("run -e cpu@latest", "'latest' is not a version"),
        ("run nothing", "there is no suite 'nothing'"),
        ("run -n test_abs -n test_abss", "there is no case 'test_abss'"),
        ("run --timeout nan", "must be above 0"),
        ("run -j 0", "-j"),
        ("run --json .", "cannot write"),
        (f"diff 1 {2**70}", "there is no run 1"),
        ("serve --host 256.0.0.1", "cannot listen"),
    ],
)
def test_bad_usage_exits_with_2_and_says_why(cli, arguments, words):
    process = cli(*arguments.split())
    assert process.returncode == 2
    assert words in process.stderr
    assert "Traceback" not in process.stderr


def test_a_database_that_cannot_be_opened_is_named(cli):
    (cli.home / "opverdict.sqlite3").write_text("not a database, but long enough to be looked at" * 9)
    process = cli("runs")
    assert (process.returncode, "cannot open the database" in process.stderr) == (2, True)


def test_a_broken_run_cannot_be_compared(cli):
    cli.configure('[backends.gone]\nadapter = "reference"\npython = "/nowhere/python"')
    assert cli("run", "-n", "test_abs", "-e", "cpu", "-e", "gone").returncode == 2
    process = cli("diff", 1, 2)
    assert (process.returncode, "run 2 is broken" in process.stderr) == (2, True)


def test_help_imports_nothing_heavy(cli):
    imports = cli("--help", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "typer" in imports
    assert not [name for name in ("sqlalchemy", "numpy", "pydantic", "fastapi", "onnx") if name in imports]


def test_listings(real_cli):
    real_cli.configure('[backends.mine]\nadapter = "onnx-backend"\nmodule = "my_backend"')
    assert "my_backend" in real_cli("backends").stdout
    suites = {
        suite["name"]: suite for suite in json.loads(real_cli("suites", "--json", "-").stdout)["suites"]
    }
    assert suites["onnx"]["cases"] == 2251
    assert {"onnx", "numpy", "ml_dtypes"} <= suites["onnx"]["built_with"].keys()
    header, *rows = real_cli("runs", "-e", "reference").stdout.splitlines()
    assert header.startswith("id")
    assert len(rows) == 1
    assert "2,189 of 2,217" in rows[0]


def test_narrowed_and_overridden_runs_are_not_whole(cli, database_url):
    cli.env["OPVERDICT_DATABASE_URL"] = database_url
    _, report = cli.run_json("-n", "test_abs", "--timeout", "5")
    [run] = report["runs"]
    assert (run["selection"], run["options"]) == ({"names": ["test_abs"]}, {"timeout": 5})
    assert (run["state"], run["is_whole"]) == ("finished", False)
