"""A window's earlier definition, through the commands."""

import httpx2
import numpy as np
import onnx
import pytest

from opverdict.core.evidence import Evidence
from opverdict.core.result import Outcome, Result, redefinition
from opverdict.core.values import from_numpy, to_numpy
from opverdict.cutting.manifest import WHOLE
from opverdict.generated.assembly import assemble
from opverdict.generated.drafts import Trial
from opverdict.generated.families import load_families
from opverdict.runner.grading import Grader
from opverdict.runtimes.onnxruntime.messages import unknown_form
from opverdict.suites.root_writer import write_case
from opverdict_app.models.node_runs import ModelRun
from opverdict_app.runs.rules.run import Verdict
from support import old_release
from support.whole_models import Judged

load_families()

CHANGE = "the definition changed in onnxruntime 1.24.0"
BACKENDS = {"old": ("1.23.2", 1), "stale": ("1.24.1", 1), "broken": ("1.23.2", 2), "current": ("1.24.1", 0)}


def windowed(size, spread=1):
    qkv = np.float32(1 + spread * np.random.RandomState(0).uniform(-2, 0, (1, 6, 24)))
    inputs = [qkv, None, None, None, None, np.int32([5]), np.array(6, np.int32)]
    trial = Trial("", inputs, {"num_heads": 1, "kv_num_heads": 1, "local_window_size": size}, 3, (5, 6))
    return assemble(trial.draft("com.microsoft.GroupQueryAttention", 17, "window"))


@pytest.fixture
def releases(cli):
    cli.configure(
        "".join(
            f"[backends.{name}]\nadapter = '{old_release.__file__}'\noptions.provider = 'cpu'\n"
            f"env.RELEASE = '{release}'\nenv.EXTRA = '{extra}'\n"
            for name, (release, extra) in BACKENDS.items()
        )
    )
    return cli


@pytest.mark.slow
def test_only_an_old_release_may_give_the_old_answer(releases):
    (releases.cwd / "root").mkdir()
    write_case(releases.cwd / "root" / "window", *windowed(3))
    _, report = releases.run_json("./root", *(part for name in BACKENDS for part in ("-e", name)))
    results = [run["results"][0] for run in report["runs"]]

    assert [each["outcome"] for each in results] == ["acceptable", "wrong", "wrong", "pass"]
    assert results[0]["message"].startswith(CHANGE)
    assert results[0]["details"]["redefinition"].startswith(CHANGE)
    url = releases.listen()
    base, head = (run["id"] for run in report["runs"][:2])
    diff = httpx2.get(f"{url}/api/v1/diff", params={"base": base, "head": head}).json()
    assert [each["case"] for each in diff["regressed"]] == ["window"]


@pytest.mark.slow
@pytest.mark.parametrize(("size", "options"), [(3, ["--run"]), (4096, [])])
def test_a_model_with_a_window_is_not_vouched_for_on_an_old_release(releases, size, options):
    """Its tokens are so alike that one more in the window stays within the tolerance."""
    (releases.cwd / "model.onnx").write_bytes(windowed(size, spread=1e-6)[1].model)
    old, current = (releases("model", "model.onnx", "-e", name, *options) for name in ("old", "current"))

    assert old.returncode != 0
    assert CHANGE in " ".join(old.stdout.split())
    assert current.returncode == 0, current.stdout


@pytest.mark.parametrize("size", [3, 4096])
@pytest.mark.parametrize(("release", "standing"), [("1.23.2", "unvouched"), ("1.24.1", "right")])
def test_nor_is_it_if_the_node_gives_no_answer_alone(tmp_path, size, release, standing):
    case = windowed(size)[1]
    inputs = {name: to_numpy(each) for name, each in case.data_sets[0].inputs.items()}
    found = Judged(tmp_path / "model.onnx", onnx.load_from_string(case.model), inputs)
    grade = Grader(found.case, release=release).grade(0, from_numpy(found.expected))
    whole = Result(grade.outcome, evidence=Evidence(redefinition=grade.redefinition))
    [(node, _)] = found.nodes
    verdicts = {node.name: Verdict(node, Result(Outcome.UNSUPPORTED)), WHOLE: Verdict(found.info, whole)}

    assert ModelRun(None, found.manifest, verdicts).standing == standing


def test_an_old_answer_within_the_tolerance_passes_but_is_marked():
    case = windowed(3, spread=1e-6)[1]
    [former] = case.data_sets[0].readings.formers
    grade = Grader(case, release="1.23.2").grade(0, former.readings.each[0].choices[0])

    assert (grade.outcome, grade.redefinition.startswith(CHANGE)) == (Outcome.PASS, True)


def test_a_message_excuses_nothing():
    assert redefinition(Result(Outcome.FALLBACK, f"node {CHANGE!r} fell back")) is None


def test_a_node_beyond_the_releases_schema_is_named():
    refusal = (
        'In Node, ("", GroupQueryAttention, "com.microsoft", -1) : has input size 11 not in range [min=7'
    )

    assert unknown_form(Exception(refusal)) == {"GroupQueryAttention"}
    assert not unknown_form(Exception('In Node, ("", Attention, "com.microsoft", -1) : Missing Input: x'))
