"""`opverdict replay` on a machine that has only the service's address and a `read` token."""

import hashlib
import json
import shlex

import pytest

from support.wheels import publish, toy_wheel

pytestmark = pytest.mark.slow

CASES = """
import numpy as np
import onnx
from opverdict.cases import model_case

for name in "abcdefg":
    graph = f'<ir_version: 8, opset_import: ["": 17]> {name} (float[1] x) => (float[1] y) {{ y = Abs(x) }}'
    model_case(name, onnx.parser.parse_model(graph), {"x": np.float32([-1])}, {"y": np.float32([1])})
"""
BACKEND = '[backends.{}]\nadapter = "onnx-backend"\nmodule = "toy_runtime"\n'
FAULTS = "FAULTS.update(dict.fromkeys('abcde', 'add_fifty'), f='not_implemented')"


@pytest.fixture(scope="module")
def service(new_cli):
    """Check 1 is green, and check 2 has six regressions."""
    with new_cli() as cli:
        cli.unshare("packs")
        (cli.cwd / "tiny.py").write_text(CASES)
        cli.configure(BACKEND.format("build") + 'allow_builds = true\nenv.LICENCE = "s3cret"\n')
        ci, reader = (cli("token", "create", s, "--scope", s).stdout.strip() for s in ("trigger", "read"))
        cli.env = {"OPVERDICT_URL": cli.listen(), "OPVERDICT_TOKEN": ci}
        cli.for_developers = {**cli.env, "OPVERDICT_TOKEN": reader}
        cli.good, cli.bad = toy_wheel(cli.cwd, "1.0"), toy_wheel(cli.cwd, "2.0", then=FAULTS)
        assert cli("suite", "push", "tiny.py", "--as", "pushed").returncode == 0
        trigger = ("trigger", "pushed", "-e", "build", "--project", "rt", "--branch", "main", "--wait")
        assert cli(*trigger, "--commit", "A", "--wheel", cli.good).returncode == 0, cli.logs()
        cli.red = cli(*trigger, "--commit", "B", "--parent", "A", "--wheel", cli.bad)
        assert cli.red.returncode == 1, cli.red.stdout + cli.red.stderr
        yield cli
        assert "Traceback" not in cli.logs()


@pytest.fixture
def developer(cli, service):
    cli.unshare("packs")
    cli.env |= service.for_developers
    return cli


def replay(developer, *args, **options):
    process = developer("replay", *args, "--json", "-", **options)
    assert "Traceback" not in process.stderr, process.stderr
    report = json.loads(process.stdout or "{}")
    return process, {each["case"]: each["outcome"] for each in report.get("reproduced", ())}


def test_the_printed_command_runs_all_that_failed(service, developer):
    [command] = {line.split(": ")[1] for line in service.red.stdout.splitlines() if "Reproduce: " in line}

    process, reproduced = replay(developer, *shlex.split(command)[2:])

    assert (command, process.returncode) == ("opverdict replay 2", 1), process.stderr
    assert reproduced == {**dict.fromkeys("abcde", "wrong"), "f": "unsupported"}
    digest = hashlib.sha256(service.bad.read_bytes()).hexdigest()
    assert f"Installs: {service.bad.name} (sha256 {digest})" in process.stderr
    assert "Left out, which may change the result: env.LICENCE" in process.stderr
    assert "Reproduced 6 of 6 cases" in process.stderr
    assert "s3cret" not in process.stdout + process.stderr


def test_a_fix_is_tried_as_a_wheel_or_as_a_backend_of_ones_own(service, developer):
    process, _ = replay(developer, 2, "--wheel", service.good)
    assert (process.returncode, "Reproduced 0 of 6 cases" in process.stderr) == (0, True), process.stderr

    process, _ = replay(developer, 2, "-e", "cpu", "--no-build")
    assert (process.returncode, "on cpu, as it is defined here" in process.stderr) == (0, True)
    assert "Differs from the check: toy_runtime is absent, not 2.0" in process.stderr


def test_any_case_of_the_check_can_be_named(developer):
    process, reproduced = replay(developer, 2, "-n", "f", "-n", "g")
    assert (process.returncode, reproduced) == (1, {"f": "unsupported"})
    assert "Reproduced 1 of 2 cases" in process.stderr


def test_a_dry_run_installs_nothing(developer):
    developer.unshare("environments")
    process, _ = replay(developer, 2, "--dry-run")
    assert (process.returncode, "Installs: toy_runtime-2.0" in process.stderr) == (0, True)
    assert not (developer.home / "environments").exists()


def test_a_check_with_constants_is_run_and_replayed_with_them(new_cli, developer):
    folding = (
        "def prepare(model, device):\n    assert not model.graph.initializer\n    return Prepared(model)"
    )
    cases = "import numpy as np\nfrom opverdict.cases import node_case\nx = np.float32([1])\n"
    with new_cli() as cli:
        (cli.cwd / "tiny.py").write_text(cases + "node_case('add', 'Add', [x, x], [2 * x])")
        backend = BACKEND.format("build") + "allow_builds = true\nconstants = true"
        cli.configure('[suites.tiny]\npath = "tiny.py"\n' + backend)
        token = cli("token", "create", "ci", "--scope", "trigger").stdout.strip()
        cli.env = {"OPVERDICT_URL": cli.listen(), "OPVERDICT_TOKEN": token}
        wheel = toy_wheel(cli.cwd, "5.0", then=folding)
        cli("trigger", "tiny", "-e", "build", "--project", "rt", "--commit", "A", "--wheel", wheel, "--wait")

        process, reproduced = replay(developer, 1, "-n", "add", env=cli.env)

    assert reproduced == {"add": "error"}, process.stderr
    assert "Differs from the check: constants" not in process.stderr


def test_a_build_of_packages_is_replayed_at_the_release_that_was_checked(new_cli, developer):
    with new_cli() as cli:
        index = publish(cli.folder / "index", toy_wheel(cli.cwd, "3.0", then=FAULTS))
        (cli.cwd / "tiny.py").write_text(CASES)
        cli.configure('[suites.tiny]\npath = "tiny.py"\n' + BACKEND.format("build") + "allow_builds = true")
        token = cli("token", "create", "ci", "--scope", "trigger").stdout.strip()
        cli.env = {"OPVERDICT_URL": cli.listen(env=index), "OPVERDICT_TOKEN": token, **index}
        commit = ("--project", "rt", "--commit", "A", "--package", "toy-runtime>=3", "--wait")
        assert cli("trigger", "tiny", "-e", "build", *commit).returncode == 0, cli.logs()
        publish(cli.folder / "index", toy_wheel(cli.cwd, "4.0"))

        process, reproduced = replay(developer, 1, "-n", "a", env=cli.env)

    assert (reproduced, "Installs: toy-runtime==3.0" in process.stderr) == ({"a": "wrong"}, True), (
        process.stderr
    )


def test_a_submitted_check_needs_its_backend_and_brings_its_cases(service, new_cli, developer):
    with new_cli() as device:
        (device.cwd / "own.py").write_text(CASES.replace("abcdefg", "xy"))
        for commit, faults in (("C", ""), ("D", "FAULTS['x'] = 'add_fifty'")):
            wheel = toy_wheel(device.folder / commit, "1.0", then=faults)
            config = BACKEND.format("npu") + f"env.PYTHONPATH = {json.dumps(str(wheel))}"
            device.configure(config)
            where = ("--project", "npu", "--branch", "main", "--commit", commit, "--submit", "--wait")
            submitted, report = device.run_json("own.py", "-e", "npu", *where, env=service.env)
        assert submitted.returncode == 1, submitted.stdout + submitted.stderr

        process, _ = replay(developer, report["check"]["id"])
        assert (process.returncode, "name a backend of yours with -e" in process.stderr) == (2, True)

        developer.configure(config)
        process, reproduced = replay(developer, report["check"]["id"])
        assert (process.returncode, reproduced) == (1, {"x": "wrong"}), process.stderr


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ([99], "There is no check 99"),
        ([1], "check 1 has no failing case"),
        ([2, "-n", "z"], "there is no case 'z'"),
        ([2, "--findings", "flaky"], "check 2 has no flaky; choose cases with --findings regressions"),
        ([2, "--only", "cpu"], "check 2 has no run on 'cpu'; it has build"),
        ([2, "--no-build"], "the runtime of build is installed only where the check ran"),
        ([2, "--package", "a @ b"], "packages.0"),
    ],
)
def test_what_cannot_be_replayed_says_why(developer, args, message):
    process, _ = replay(developer, *args)
    assert (process.returncode, message in process.stderr) == (2, True), process.stderr
