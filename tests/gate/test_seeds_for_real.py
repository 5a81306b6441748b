"""Fresh graphs on a server, with real graphs, installs and processes."""

import httpx2
import pytest

from gate.scripted import base_of, names, news
from gate.test_for_real import concluded
from opverdict.graph_suite.composing import FREE, Order, compose
from opverdict.graph_suite.registry import load
from support.graph_packs import plant_graphs
from support.wheels import toy_wheel, upload

pytestmark = pytest.mark.slow

CONFIG = """
[backends.toy]
adapter = "toy_runtime:Toy"
allow_builds = true
"""
# It knows the answers by heart, so that only the planted faults show, whatever the graphs are.
RUNTIME = """
import numpy as np

from opverdict.executor.adapter import Adapter, Session


class Recital(Session):
    def __init__(self, operators, outputs):
        error = np.float32(500 * bool(WRONG.intersection(operators)))
        self.outputs = [np.frombuffer(data, np.float32).reshape(shape) + error for shape, data in outputs]

    def run(self, inputs):
        return [np.array(each) for each in self.outputs]


class Toy(Adapter):
    def describe(self):
        return {"toy": __version__}

    def load(self, model):
        if (known := ANSWERS.get(bytes(model.source))) is None:
            raise NotImplementedError("no kernel")
        return Recital(*known)

    def is_refusal(self, error):
        return isinstance(error, NotImplementedError)
"""


def graph_with(operator, without, seed, numbers):
    for info, case in filter(None, (compose(Order(FREE, seed, number, operator)) for number in numbers)):
        outputs = case.data_sets[0].outputs.values()
        is_plain = all(getattr(each, "dtype", "") == "float32" and all(each.shape) for each in outputs)
        if is_plain and without not in info.operators and all(abs(x.numpy()).max() < 100 for x in outputs):
            return info, case
    raise AssertionError(f"no graph has {operator}")


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_only_what_the_commit_broke_is_red_and_it_is_followed_until_it_is_fixed(cli, tmp_path):
    load()
    new = graph_with("Neg", "Abs", 1, range(100, 200))
    graphs = {seed: [graph_with("Abs", "Neg", seed, range(100)), *[new] * (seed == 1)] for seed in range(3)}
    answers = {
        case.model: (info.operators, [(x.shape, bytes(x.data)) for x in case.data_sets[0].outputs.values()])
        for cases in graphs.values()
        for info, case in cases
    }
    (cli.home / "packs").unlink()  # other tests share that cache
    for seed, cases in graphs.items():
        plant_graphs(cli.home, seed, cases)
    cli.configure(CONFIG)
    token = cli("token", "create", "ci", "--scope", "trigger").stdout.strip()
    (source := tmp_path / "runtime.py").write_text(f"{RUNTIME}\nANSWERS = {answers}")
    url = cli.listen()
    with httpx2.Client(base_url=f"{url}/api/v1", headers={"Authorization": f"Bearer {token}"}) as cli.api:
        good, bad = (
            upload(cli.api, toy_wheel(tmp_path, version, source=source, then=f"WRONG = {wrong}"))
            for version, wrong in (("1.0", {"Abs"}), ("2.0", {"Abs", "Neg"}))
        )

        def check(suite, commit, parents, wheel):
            body = {"project": "nightly", "commit": commit, "parents": parents, "branch": "main"}
            body |= {"backends": ["toy"], "suites": [suite], "wheels": [wheel]}
            return concluded(cli, cli.api.post("/checks", json=body).raise_for_status().json()["id"])

        check("graphs", "A", [], good)
        found, still = check("graphs@1", "B", ["A"], bad), check("graphs@2", "C", ["B"], bad)
        mended = check("graphs", "D", ["C"], good)

    broken = new[0]
    assert (base_of(found), found["baselines"][0]["failures"]) == (("A", "ancestor"), 2)
    assert (news(found), found["new_failures"]) == ({"regressions": [broken.name]}, [])
    assert [found["regressions"][0][key] for key in ("operators", "attempts")] == [[*broken.operators], 10]
    assert (still["conclusion"], names(still["regressions"]), news(still)) == ("failure", [broken.name], {})
    assert (mended["conclusion"], news(mended)) == ("success", {"recovered": [broken.name]})
    assert "Traceback" not in cli.logs()
