"""`opverdict bisect`, over wheels in a local index and over the commits of a small repository."""

import json
import os
import subprocess
import zipfile
from pathlib import Path

import pytest

from support.wheels import publish

pytestmark = pytest.mark.slow

SOURCE = Path(__file__).with_name("toy_runtime.py").read_text()
CONFIG = """
[backends.toy]
adapter = "toy_runtime:Toy"
packages = ["toy-runtime"]
runtime_package = "toy-runtime"
env.TOY_CALLS = {calls}
"""
THREE_CASES = ("onnx", "-n", "abs", "-n", "ceil", "-n", "floor", "-e", "toy", "--attempts", 3)


def wheel(folder, version, faults, tag="py3-none-any"):
    info = f"toy_runtime-{version}.dist-info"
    path = folder / f"toy_runtime-{version}-{tag}.whl"
    with zipfile.ZipFile(path, "w") as file:
        file.writestr("toy_runtime.py", f"{SOURCE}\nFAULTS = {faults!r}\n")
        file.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: toy-runtime\nVersion: {version}\n")
        file.writestr(f"{info}/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n")
        file.writestr(f"{info}/RECORD", "")
    return path


@pytest.fixture(scope="module")
def toy(new_cli):
    with new_cli() as cli:
        cli.unshare("environments")
        cli.configure(CONFIG.format(calls=json.dumps(str(cli.folder / "calls"))))
        for version, faults, *tag in [
            ("1.0", {"Floor": "flaky"}),
            ("1.2", {"Floor": "flaky"}),
            ("1.3rc1", {}),
            ("1.9", {"Abs": "wrong", "Floor": "flaky"}),
            ("1.10", {}, "cp27-cp27m-win32"),
            ("2.0", {"Abs": "wrong", "Ceil": "wrong", "Floor": "flaky"}),
        ]:
            cli.env = publish(cli.folder / "index", wheel(cli.folder, version, faults, *tag))
        yield cli


def test_each_case_gets_its_first_bad_release(toy):
    (toy.folder / "calls").write_text("")  # so that Floor is wrong when the bad end is first tried
    process = toy("bisect", *THREE_CASES, "--good", "1.0", "--bad", "2.0", "--json", "-")

    assert process.returncode == 0, process.stderr
    report = json.loads(process.stdout)
    assert (report["last_good"], report["first_bad"]) == ("1.2", "1.9")
    assert report["builds"] == ["1.0", "1.2", "1.9", "1.10", "2.0"]
    assert [
        (each["case"], each["last_good"], each["first_bad"], each["untestable"]) for each in report["cases"]
    ] == [
        ("test_abs", "1.2", "1.9", []),
        ("test_ceil", "1.9", "2.0", ["1.10"]),
    ]
    assert report["not_followed"] == {"test_floor": "flaky on 2.0"}
    assert "Stepped over 1.10: could not install" in process.stderr
    assert "First bad release: 1.9; last good: 1.2" in process.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--good 1.0 --bad 1.2", "--bad 1.2 is not bad"),
        ("--good 1.9 --bad 2.0", "--good 1.9 is not good: test_abs is already wrong"),
        ("--good 1.0 --bad 3.0", "--bad 3.0 cannot be tested: could not install"),
        ("--good 2.0 --bad 1.0", "--good must be older than --bad"),
        ("--good main --bad 1.0", "'main' is not a version"),
        ("--good a --bad b --build true", "not a git repository"),
    ],
)
def test_ends_that_are_not_what_they_are_called_are_refused(toy, arguments, message):
    process = toy("bisect", "onnx", "-n", "abs", "-e", "toy", "--attempts", 1, *arguments.split())
    assert process.returncode == 2
    assert message in process.stderr
    assert "Traceback" not in process.stderr


def test_the_first_bad_commit_is_found_without_touching_the_checkout(toy, tmp_path):
    repository = tmp_path / "my runtime"
    repository.mkdir()

    def git(*arguments):
        command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org", *arguments]
        variables = {"PATH": os.environ["PATH"], "GIT_OPTIONAL_LOCKS": "0"}
        return subprocess.check_output(command, cwd=repository, env=variables, text=True).strip()

    def commit(subject, faults):
        (repository / "built.zip").unlink(missing_ok=True)
        if faults is not None:
            wheel(tmp_path, "1.0", faults).rename(repository / "built.zip")
        git("add", "--all")
        git("commit", "--quiet", "--allow-empty", "--message", subject)
        return git("rev-parse", "HEAD")

    def snapshot():
        return {path: path.read_bytes() for path in repository.rglob("*") if path.is_file()}

    git("init", "--quiet")
    commit("Start", {})
    last_good = commit("Tidy", {})
    unbuildable = commit("Break the build", None)
    first_bad = commit("Speed up Abs", {"Abs": "wrong"})
    commit("Tidy again", {"Abs": "wrong"})
    (repository / "built.zip").write_text("work in progress")
    before = snapshot()

    build = "mkdir -p dist && cp built.zip dist/toy_runtime-1.0-py3-none-any.whl"
    arguments = ("--good", "HEAD~4", "--bad", "HEAD", "--repo", repository, "--build", build)
    process = toy(
        "bisect", "onnx", "-n", "abs", "-e", "toy", "--attempts", 1, *arguments, "--json", tmp_path / "out"
    )

    assert process.returncode == 0, process.stderr
    report = json.loads((tmp_path / "out").read_text())
    assert (report["last_good"], report["first_bad"]) == (last_good, first_bad)
    assert report["untestable"] == [unbuildable]
    assert "(Break the build): the build command exited with status 1" in process.stdout
    assert f"First bad commit: {first_bad[:7]} (Speed up Abs)" in process.stdout
    assert snapshot() == before


def test_a_release_that_only_rounds_more_is_bad_only_if_strict(cli):
    case = ("onnx", "-n", "test_attention_4d_causal_fp16_expanded", "-e", "cpu", "--attempts", 1)
    arguments = ("bisect", *case, "--good", "1.28.0", "--bad", "1.29.0")

    plain, strict = cli(*arguments), cli(*arguments, "--strict")

    assert (plain.returncode, "--bad 1.29.0 is not bad" in plain.stderr) == (2, True), plain.stderr
    assert "First bad release: 1.29.0" in strict.stdout, strict.stderr
