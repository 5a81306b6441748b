"""What the terminal, a reproducer and a static copy say of errors, on a backend that really makes them."""

import json
import re
import sqlite3
from contextlib import closing

import pytest

from support.faults import faulty_section, only, run_faulty

ROUNDED = dict.fromkeys(("test_exp", "test_abs", "test_relu"), "cut_to_bfloat16")


@pytest.mark.slow
def test_the_report_suggests_a_precision_that_leaves_only_the_real_fault_wrong(cli):
    faults = {**ROUNDED, "test_sin": "add_fifty"}
    undeclared, _ = run_faulty(cli, faults)

    assert "3 of 4 wrong answers fit rounding in bfloat16" in undeclared.stdout
    assert re.search(r"\d wrong: (\w+)", undeclared.stdout)[1] == "Sin"  # the largest error
    [setting] = re.findall(r"\[backends.faulty]\n +(.+)", undeclared.stdout)
    cli.configure(f"{faulty_section(faults, cli.folder)}{setting}\n")

    declared = cli("run", "onnx", "-e", "faulty", *only(*faults)).stdout

    assert "Run 2: onnx on faulty (bfloat16)" in declared
    assert "0 of 4 pass, 3 inexact, 1 wrong" in declared
    assert "precision =" not in declared
    assert re.search(r"faulty \(bfloat16\) +finished +0 of 4 +3 +1 ", cli("runs").stdout)
    backwards = cli("diff", 2, 1)
    assert (backwards.returncode, "3 changed" in backwards.stdout) == (0, True)

    assert "answer is off by rounding" in cli("reproduce", 2, "test_exp", "--markdown").stdout
    assert cli("report", "site", "--run", 2).returncode == 0
    assert (cli.cwd / "site/index.html").read_text().count('<td class="inexact"><div><a href="cell') == 3


def test_a_diff_lists_a_pass_that_drifted_and_does_not_fail(cli):
    run_faulty(cli, {"test_exp": None, "test_sin": None})
    run_faulty(cli, {"test_exp": "drift", "test_sin": None})

    process = cli("diff", 1, 2, "--json", "-")

    [change] = json.loads(process.stdout)["less_accurate"]
    assert (process.returncode, change["case"], change["head"]) == (0, "test_exp", "pass")
    assert re.search(r"1 less accurate\n.*\n.* → off by [\d.]+ \(50% of what is allowed\)", process.stderr)


@pytest.mark.slow
def test_a_fault_of_state_is_no_regression_from_rules_that_did_not_look_for_it(cli):
    run_faulty(cli, dict.fromkeys(("test_abs", "test_ceil", "test_exp")))
    run_faulty(cli, {"test_abs": "overwrite_input", "test_ceil": "set_trap", "test_exp": "wrong_after_trap"})
    assert "2 regressed" in cli("diff", 1, 2).stdout

    with closing(sqlite3.connect(cli.home / "opverdict.sqlite3")) as connection, connection:
        connection.execute(
            "UPDATE runs SET environment = json_remove(environment, '$.verdict_rules') WHERE id = 1"
        )
    process = cli("diff", 1, 2)

    assert (process.returncode, "2 changed" in process.stdout) == (0, True)
