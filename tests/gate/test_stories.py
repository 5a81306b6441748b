"""A maintainer uses the gate, with a git repository, real wheels of a tiny runtime, and the commands."""

import json
import subprocess

import httpx2
import pytest

from checks.things import Repository
from gate.scripted import names
from support.command import clean_environment
from support.faults import faulty_section
from support.wheels import toy_wheel

pytestmark = pytest.mark.slow

CASES = """
import numpy as np
import onnx
from opverdict.cases import model_case

for name in "abcdefghij":
    graph = f'<ir_version: 8, opset_import: ["": 17]> {name} (float[1] x) => (float[1] y) {{ y = Abs(x) }}'
    model_case(name, onnx.parser.parse_model(graph), {"x": np.float32([-1])}, {"y": np.float32([1])})
"""
BUILDS = {
    "good": "",
    "broken": "FAULTS['a'] = 'add_fifty'",
    "racing": "FAULTS['a'] = 'race'",
    "lacking": "FAULTS['a'] = 'not_implemented'",
    "unimportable": "raise ImportError('no kernels')",
}
ENTRY = '[[expect]]\nbackend = "*"\nsuite = "*"\n{}\n'
LISTING_A = "version = 1\n" + ENTRY.format('case = "a"\noutcome = "wrong"')


@pytest.fixture(scope="module")
def server(new_cli):
    with new_cli() as cli:
        (cli.cwd / "tiny.py").write_text(CASES)
        notes = json.dumps(str(cli.folder))
        cli.configure(
            '[backends.toy]\nadapter = "onnx-backend"\nmodule = "toy_runtime"\nallow_builds = true\n'
            f"env.FAULTY_NOTES = {notes}\n"
        )
        token = cli("token", "create", "ci", "--scope", "trigger").stdout.strip()
        cli.env = {"OPVERDICT_URL": (url := cli.listen()), "OPVERDICT_TOKEN": token}
        assert cli("suite", "push", "tiny.py", "--as", "tiny").returncode == 0
        cli.wheels = {
            name: toy_wheel(cli.folder / "wheels", f"{number}.0", then=code)
            for number, (name, code) in enumerate(BUILDS.items(), 1)
        }
        with httpx2.Client(base_url=url, headers={"Authorization": f"Bearer {token}"}) as cli.api:
            yield cli
        assert "Traceback" not in cli.logs()


class Maintainer:
    def __init__(self, cli, server, project):
        self.cli, self.server, self.project = cli, server, project
        self.repository = Repository(cli.cwd)
        self.git = self.repository.git
        (cli.cwd / "tiny.py").write_text(CASES)

    def check(self, build, *options, **where):
        """The check of HEAD. The exit status agrees with it."""
        report = self.cli.folder / "check.json"
        arguments = ("tiny", "-e", "toy", "--project", self.project, "--wheel", self.server.wheels[build])
        process = self.cli("trigger", *arguments, "--wait", "--json", report, *options, **where, timeout=900)
        check = json.loads(report.read_text())
        assert process.returncode == ["success", "failure", "broken"].index(check["conclusion"]), (
            process.stderr
        )
        return check

    def push(self, build):
        self.repository.commit(build)
        return self.check(build)["conclusion"]

    def submit(self, faults, **settings):
        self.cli.configure(faulty_section(faults, self.cli.folder, "npu", **settings))
        self.repository.commit("a change")
        options = ("--submit", "--wait", "--project", self.project, "-j", 1)
        process, report = self.cli.run_json("tiny.py", "-e", "npu", *options, timeout=900)
        assert process.returncode == (report["check"]["conclusion"] == "failure"), process.stderr
        return report["check"]

    def expect(self, text):
        (self.cli.cwd / "opverdict-expectations.toml").write_text(text)


@pytest.fixture
def maintainer(cli, server, request):
    of_a_job = ("CI", "GITHUB_", "GITLAB_", "GIT_", "BUILDKITE", "JENKINS_", "TF_BUILD")
    cli.env |= {name: None for name in clean_environment() if name.startswith(of_a_job)} | server.env
    return Maintainer(cli, server, request.node.name[:100])


def test_a_break_fails_every_check_until_it_is_listed_and_again_once_its_entry_is_dropped(maintainer):
    assert [maintainer.push(each) for each in ("good", "broken", "broken")] == [
        "success",
        "failure",
        "failure",
    ]
    maintainer.expect(LISTING_A)
    assert maintainer.push("broken") == "success"
    maintainer.expect("version = 1\n")
    assert [maintainer.push("broken"), maintainer.push("good")] == ["failure", "success"]


def test_a_commit_may_list_its_own_break(maintainer):
    maintainer.push("good")
    maintainer.expect(LISTING_A)
    assert maintainer.push("broken") == "success"


def test_a_red_branch_stays_red_and_turns_main_red(maintainer, server):
    maintainer.push("good")
    maintainer.git("switch", "--create", "topic")
    assert [maintainer.push("broken"), maintainer.push("broken")] == ["failure"] * 2
    maintainer.git("switch", "main")
    maintainer.git("merge", "--ff-only", "topic")

    assert maintainer.check("broken")["conclusion"] == "failure"
    assert "1 regressed" in server.api.get("/timeline", params={"project": maintainer.project}).text


def test_a_cancelled_or_broken_check_hides_no_break(maintainer, server):
    maintainer.push("good")
    maintainer.repository.commit("the break")
    wheel = server.wheels["broken"]
    started = maintainer.cli(
        "trigger", "tiny", "-e", "toy", "--project", maintainer.project, "--wheel", wheel, "--json", "-"
    )
    server.api.post(f"/api/v1/checks/{json.loads(started.stdout)['id']}/cancel").raise_for_status()

    assert [maintainer.push("unimportable"), maintainer.push("broken")] == ["broken", "failure"]


@pytest.mark.parametrize("can_fetch", [True, False])
def test_a_shallow_clone_is_compared_with_main(maintainer, can_fetch):
    maintainer.push("good")
    maintainer.git("switch", "--create", "topic")
    for message in ("one", "two", "three"):
        maintainer.repository.commit(message)
    clone = maintainer.cli.folder / "clone"
    maintainer.git("clone", "--depth", "1", "--branch", "topic", maintainer.cli.cwd.as_uri(), str(clone))
    if not can_fetch:
        subprocess.run(["git", "remote", "set-url", "origin", str(clone / "gone")], cwd=clone, check=True)

    check = maintainer.check("broken", cwd=clone)

    assert check["conclusion"] == "failure"
    assert check["baselines"][0]["relation"] == ("ancestor" if can_fetch else "main branch")


def test_a_case_that_is_now_wrong_in_one_call_of_three_fails(maintainer):
    maintainer.push("good")
    maintainer.repository.commit("a race")
    [found] = maintainer.check("racing")["regressions"]
    assert found["rate"] == pytest.approx(1 / 3, abs=0.1)
    assert maintainer.push("good") == "success"


def test_an_operator_that_is_added_and_wrong_fails(maintainer):
    assert [maintainer.push("lacking"), maintainer.push("broken")] == ["success", "failure"]


def test_a_skip_list_fails_a_submitted_check_which_cannot_be_run_again(maintainer):
    (maintainer.cli.cwd / "skips.toml").write_text('[[skip]]\npattern = "^[b-j]$"\n')
    maintainer.submit({})

    check = maintainer.submit({}, lists=["skips.toml"])

    assert (check["conclusion"], names(check["regressions"])) == ("failure", [*"bcdefghij"])
    refused = maintainer.cli("rerun", check["id"])
    assert (refused.returncode, "repeat `opverdict run --submit` there" in refused.stderr) == (2, True)
    maintainer.expect(
        'version = 1\n[[expect]]\nbackend = "npu"\nsuite = "./tiny.py"\npattern = "."\noutcome = "skipped"'
    )
    assert maintainer.submit({}, lists=["skips.toml"])["conclusion"] == "success"


def test_submitted_attempts_show_a_race_and_a_fault_of_order_and_their_end(maintainer):
    maintainer.submit({})

    check = maintainer.submit({"a": "race", "c": "set_trap", "e": "spring_trap"})

    racing, trapped = check["regressions"]
    assert (racing["rate"], trapped["case"], trapped["ran_after"]) == (
        pytest.approx(1 / 3, abs=0.1),
        "e",
        [[0, 4]],
    )
    assert names(maintainer.submit({})["recovered"]) == ["a", "e"]


def test_a_worker_replays_a_fault_of_order(maintainer, server):
    code = "\n".join(
        [
            "seen = set()",
            "def prepare(model, device='CPU'):",
            "    seen.add(model.graph.name)",
            "    FAULTS['j'] = 'add_fifty' if seen & set('abcdefghi') else None",
            "    return Prepared(model)",
        ]
    )
    server.wheels["leaking"] = toy_wheel(maintainer.cli.folder, "9.0", then=code)
    maintainer.push("good")
    maintainer.repository.commit("a leak")

    [found] = maintainer.check("leaking")["regressions"]

    assert (found["case"], bool(found["ran_after"])) == ("j", True)
