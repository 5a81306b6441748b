"""Adapters from outside, starting with the manual's own example."""

import re
import shlex

import pytest

from support.faults import only


@pytest.fixture
def example(pytestconfig):
    manual = (pytestconfig.rootpath / "docs" / "adapters.md").read_text(encoding="utf-8")
    manual = manual.partition("## Writing an adapter")[2].partition("\n### ")[0]
    return dict(re.findall(r"(?s)```(\w+)\n(.*?)```", manual))


@pytest.mark.parametrize("adapter", ['"tiny.py"', '"tiny:TinyAdapter"\nenv = { PYTHONPATH = "." }'])
def test_the_example_in_the_manual_works(cli, example, adapter):
    (cli.cwd / "tiny.py").write_text(example["python"])
    cli.configure(example["toml"].replace('"tiny.py"', adapter))

    process, report = cli.run_json(*shlex.split(example["sh"])[2:])

    [run] = report["runs"]
    outcomes = {result["case"]: result["outcome"] for result in run["results"]}
    assert outcomes == {"test_abs": "pass", "test_add": "pass", "test_neg": "unsupported"}
    assert (process.returncode, run["environment"]["tiny"]) == (0, "1.0")


def test_an_adapter_that_cannot_be_found_breaks_its_run_with_the_cause(cli):
    (cli.cwd / "unnamed.py").write_text("")
    (cli.cwd / "mistyped.py").write_text("def (")
    causes = {
        "absent.py": "there is no adapter file",
        "unnamed.py": "add the line ADAPTER = ",
        "mistyped.py": "mistyped.py, line 1",
        "json:JSONDecoder": "does not give a subclass",
        "nowhere:Adapter": "No module named 'nowhere'",
    }
    cli.configure("".join(f'[backends.b{n}]\nadapter = "{name}"\n' for n, name in enumerate(causes)))

    process, report = cli.run_json(*(f"-eb{n}" for n in range(len(causes))), *only("test_abs"))

    assert process.returncode == 2
    for run, cause in zip(report["runs"], causes.values(), strict=True):
        assert run["state"] == "broken"
        assert cause in run["reason"]
