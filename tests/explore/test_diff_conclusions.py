import html
import re

import pytest

from support.records import case

pytestmark = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


def test_a_diff_is_green_only_if_it_compared_every_case(client, history, cli, tmp_path):
    a, b, c = map(case, "abc")

    def run(*cases, suite="onnx", **outcomes):
        history.cases = list(cases)
        return history.finished("cpu", suite, **outcomes)

    base, other = run(a, b), run(c, suite="generated")
    expected = {
        run(a, b): ("no_regression", "2 cases compared"),
        run(a, c): (
            "partly_compared",
            "1 case compared. Not compared: 1 only in the base, 1 only in the head",
        ),
        run(a, b, b="skipped"): ("partly_compared", "1 skipped in one run"),
        run(a, c, a="wrong"): ("regressed", "1 case compared"),
        other: ("nothing_to_compare", "since they are of the suites onnx and generated"),
        run(a._replace(digest="new"), b, b="skipped"): ("nothing_to_compare", "1 edited in between"),
    }
    for head, (conclusion, why) in expected.items():
        answer = client.get(f"/api/v1/diff?base={base}&head={head}").json()
        page = client.get(f"/diff?base={base}&head={head}").text
        assert (answer["conclusion"], why in answer["coverage"]) == (conclusion, True)
        assert ("notice pass" in page) == (conclusion == "no_regression")
        assert ("Nothing to compare" in page) == (conclusion == "nothing_to_compare")
        for address, size in re.findall(r'href="(/diff[^"]*)" data-cases="(\d+)"', page):
            assert client.get(html.unescape(address)).text.count('class="case"') == int(size), address

    assert client.get(f"/api/v1/diff.csv?base={base}&head=4&kind=unchanged").text.count('"unchanged"') == 1

    env = {"OPVERDICT_HOME": tmp_path}
    _, lacking, skipping, *_ = expected
    pairs = [(base, lacking), (base, skipping), (skipping, base), (skipping, lacking)]
    assert [client.get(f"/api/v1/diff?base={x}&head={y}").json()["lost"] for x, y in pairs] == [1, 1, 0, 0]
    lossy = cli("diff", base, lacking, env=env)
    assert (lossy.returncode, "did not run 1 case that the base ran" in lossy.stdout) == (2, True)
    assert cli("diff", base, lacking, "--allow-lost", env=env).returncode == 0

    done = cli("diff", base, other, env=env)
    assert (done.returncode, "Nothing to compare" in done.stdout, "no regression" in done.stdout) == (
        2,
        True,
        False,
    )
