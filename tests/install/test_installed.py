"""The product as a user installs it: outside the checkout, with no extras."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import httpx2
import pytest
from packaging.version import Version
from uv import find_uv_bin

from gate.pages.story import text_of
from opverdict_app.base.settings import MIGRATIONS, TEMPLATES, sqlite_url
from support.faults import wait_until
from support.programs import require
from support.receivers import Receiver

pytestmark = pytest.mark.slow

FILL_SECONDS = 600  # includes downloading releases of onnxruntime
LAST_WORDS = "until you press Ctrl-C"


def check(*command, cwd):
    variables = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    process = subprocess.run(command, cwd=cwd, env=variables, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def copy_of_working_tree(checkout, source):
    """What a commit of everything would hold, so that changes are tested before they are committed."""
    git = require("git")
    if not (checkout / ".git").exists():
        pytest.skip("the source is not a git checkout")
    listed = check(git, "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=checkout)
    for name in listed.split("\0"):
        if (checkout / name).is_file():
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(checkout / name, source / name)
    return source


def wheel(source):
    check(find_uv_bin(), "build", "--python", sys.executable, "--out-dir", "../dist", cwd=source)
    (built,) = (source.parent / "dist").glob("*.whl")
    return built


def git_url(source):
    author = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for step in (["init"], ["add", "."], [*author, "commit", "--no-verify", "--message=Snapshot"]):
        check("git", *step, cwd=source)
    return f"git+{source.as_uri()}"


def install(package, checkout, folder):
    source = copy_of_working_tree(checkout, folder / "source")
    check(find_uv_bin(), "venv", "--python", sys.executable, "venv", cwd=folder)
    pins = ["--constraints", checkout / "constraints.txt"]
    check(find_uv_bin(), "pip", "install", "--python", "venv/bin/python", *pins, package(source), cwd=folder)
    shutil.rmtree(source)
    return folder / "venv/bin/opverdict"


def path_without_uv():
    return os.pathsep.join(folder for folder in os.get_exec_path() if not Path(folder, "uv").exists())


def filled(cli):
    """What quickstart has printed, once it has added all that it will."""
    wait_until(lambda: LAST_WORDS in cli.logs() or "Traceback" in cli.logs(), FILL_SECONDS, pause=0.2)
    assert "Traceback" not in cli.logs(), cli.logs()
    return cli.logs()


def assert_the_demo_tells_its_story(web, said):
    def api(path, **query):
        return web.get(f"/api/v1{path}", params=query).raise_for_status().json()

    checks = [api(f"/checks/{number}") for number in (1, 2, 3, 4)]
    assert [(each["commit"], each["conclusion"]) for each in checks] == [
        ("1.25.1", "success"),
        ("1.26.0", "failure"),
        ("1.27.0", "failure"),
        ("1.28.0", "success"),
    ], said
    for each in checks:
        assert api(f"/runs/{each['runs'][0]['id']}")["environment"]["onnxruntime"] == each["commit"]
    found = checks[1]["regressions"]
    assert all("binary_forest" in each["case"] and each["attempts"] for each in found)
    assert {(each["head"], each["blame"], each["first_bad"]) for each in found} == {
        ("wrong", "commit", "1.26.0")
    }
    assert {each["case"] for each in checks[3]["recovered"]} == {each["case"] for each in found}
    assert f"1.26.0: failure, {len(found)} regressions" in said
    assert f"The red check: {web.base_url}/checks/2" in said

    assert api("/case", run=2, name=found[0]["case"])["last_change"] == [1, 2]
    assert 'href="/checks/2"' in web.get("/").text
    assert "opverdict delete --demo" in web.get("/checks/2").text
    assert all(each["commit"] in web.get("/timeline").text for each in checks)
    alerts = text_of(web.get("/alerts"))
    assert f"{len(found)} regressions: onnxruntime (demo) at 1.26.0" in alerts
    assert f"{len(found)} recovered cases: onnxruntime (demo) at 1.28.0" in alerts
    assert "alerts.webhooks.0" not in alerts  # no delivery was even queued


def files_beside(program):
    [site] = program.parents[1].glob("lib/*/site-packages")
    found = (path for name in ("opverdict", "opverdict_app") for path in (site / name).rglob("*"))
    return {path.relative_to(site): path.read_bytes() for path in found if path.is_file()}


def test_a_wheel_and_a_git_url_install_the_same_and_quickstart_fills_the_dashboard(
    pytestconfig, tmp_path, new_cli
):
    program, from_git = (
        install(each, pytestconfig.rootpath, tmp_path / each.__name__) for each in (wheel, git_url)
    )
    assert files_beside(program) == files_beside(from_git) != {}

    with new_cli(program=program) as cli, closing(Receiver()) as receiver:
        cli.unshare()
        cli.configure(f'[alerts]\nwebhooks = ["{receiver.url}"]\n')
        url = cli.listen("quickstart", env={"PATH": path_without_uv(), "PYTHONPATH": None})
        with httpx2.Client(base_url=url, trust_env=False, timeout=60) as web:
            said = filled(cli)
            assert "sign in" not in said.lower()
            assert_the_demo_tells_its_story(web, said)
            runs = [web.get(f"/api/v1/runs/{run_id}").json() for run_id in (5, 6, 7)]
            cpu, previous, reference = sorted(runs, key=lambda run: run["backend"])
            assert [run["state"] for run in runs] == ["finished"] * 3, cli.logs()
            assert all(run["counts"]["pass"] > 1000 for run in runs)
            assert (cpu["backend"], reference["backend"]) == ("cpu", "reference")
            older, newer = (Version(run["environment"]["onnxruntime"]) for run in (previous, cpu))
            assert previous["backend"] == f"cpu@{older}"
            assert older < newer

            matrix = web.get("/").raise_for_status().text
            assert all(word in matrix for word in ("Softmax", "reference", previous["backend"]))
            assert "suite=ml" not in matrix
            assets = re.findall(r'(?:href|src)="([^"]+\.(?:css|js)\b[^"]*)"', matrix + web.get("/docs").text)
            assert assets
            assert all(web.get(asset).raise_for_status().content for asset in assets)
            diff = web.get("/diff", params={"base": previous["id"], "head": cpu["id"]})
            assert all(str(version) in diff.raise_for_status().text for version in (older, newer))

            assert cli("delete", "--demo").stdout == "Deleted the demo's 4 checks.\n"
            assert not any(
                "(demo)" in web.get(path).text for path in ("/checks", "/alerts", "/regressions", "/runs")
            )
            assert 'id="demo"' not in web.get("/").text
            assert web.get("/api/v1/runs").json()["total"] == 3


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_without_an_index_quickstart_says_why_it_has_no_demo_and_goes_on_serving(cli, history, tmp_path):
    cli.env["OPVERDICT_DATABASE_URL"] = sqlite_url(tmp_path)
    history.finished("cpu")
    cli.unshare("environments")
    url = cli.listen("quickstart", "--demo", env={"UV_OFFLINE": 1, "UV_CACHE_DIR": tmp_path / "empty"})
    assert "Leaving out the demo of a regression: could not install onnxruntime==1.25.1" in filled(cli)
    totals = (
        httpx2.get(f"{url}/api/v1/{each}", trust_env=False).json()["total"] for each in ("checks", "runs")
    )
    assert list(totals) == [0, 1]


def test_a_checkout_uses_its_own_templates_and_not_the_copy_that_installing_it_made(pytestconfig):
    assert pytestconfig.rootpath / "templates" == TEMPLATES
    assert pytestconfig.rootpath / "migrations" == MIGRATIONS
