"""The product as a user installs it: outside the checkout, with no extras."""

import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import httpx2
import pytest
from packaging.version import Version
from uv import find_uv_bin

from opverdict_app.base.settings import MIGRATIONS, TEMPLATES
from support.programs import require

pytestmark = pytest.mark.slow

FILL_SECONDS = 600  # includes downloading a release of onnxruntime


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


def ended_runs(web, cli):
    deadline = time.monotonic() + FILL_SECONDS
    while True:
        replies = [web.get(f"/api/v1/runs/{run_id}") for run_id in (1, 2, 3)]
        runs = [reply.json() for reply in replies if reply.status_code == 200]
        if len(runs) == 3 and not any(run["state"] in ("queued", "running") for run in runs):
            return runs
        assert time.monotonic() < deadline, f"{runs}\n{cli.logs()}"
        assert "Traceback" not in cli.logs(), cli.logs()
        time.sleep(1)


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

    with new_cli(program=program) as cli:
        cli.unshare()
        url = cli.listen("quickstart", env={"PATH": path_without_uv(), "PYTHONPATH": None})
        with httpx2.Client(base_url=url, trust_env=False, timeout=60) as web:
            runs = ended_runs(web, cli)
            cpu, previous, reference = sorted(runs, key=lambda run: run["backend"])
            assert [run["state"] for run in runs] == ["finished"] * 3, cli.logs()
            assert all(run["counts"]["pass"] > 1000 for run in runs)
            assert (cpu["backend"], reference["backend"]) == ("cpu", "reference")
            older, newer = (Version(run["environment"]["onnxruntime"]) for run in (previous, cpu))
            assert previous["backend"] == f"cpu@{older}"
            assert older < newer

            matrix = web.get("/").raise_for_status().text
            assert all(word in matrix for word in ("Softmax", "reference", previous["backend"]))
            assets = re.findall(r'(?:href|src)="([^"]+\.(?:css|js)\b[^"]*)"', matrix + web.get("/docs").text)
            assert assets
            assert all(web.get(asset).raise_for_status().content for asset in assets)
            diff = web.get("/diff", params={"base": previous["id"], "head": cpu["id"]})
            assert all(str(version) in diff.raise_for_status().text for version in (older, newer))


def test_a_checkout_uses_its_own_templates_and_not_the_copy_that_installing_it_made(pytestconfig):
    assert pytestconfig.rootpath / "templates" == TEMPLATES
    assert pytestconfig.rootpath / "migrations" == MIGRATIONS
