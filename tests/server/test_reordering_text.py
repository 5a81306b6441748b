"""A name that would reorder its line is shown with an escape everywhere, and stored as it is."""

import logging

from opverdict_app.base.markdown import code
from opverdict_app.cli.logs import LineFormatter
from support.house import open_house

NAME, SHOWN = "\u05e9_\u202essap", "\u05e9_\\u202essap"
CASES = f"""
import numpy as np
from opverdict.cases import node_case
node_case({NAME!a}, "Abs", [np.float32([1])], [np.float32([2])])
"""


def test_from_a_case_s_name_to_every_reader(cli):
    (cli.cwd / "cases.py").write_text(CASES)

    process, report = cli.run_json(
        "cases.py", "-e", "cpu", "-j", 1, "-v", "-n", SHOWN, "--junit", "junit.xml"
    )

    with open_house(cli.home, public=True) as house:
        paths = ("/runs/1", "/api/v1/runs/1/results.csv", f"/case?run=1&name={NAME}")
        pages = [house.client.get(path).raise_for_status().text for path in paths]
        assert f'value="{NAME}"' in house.client.get("/runs/1", params={"q": NAME}).text
    logged = LineFormatter().format(logging.makeLogRecord({"msg": NAME, "levelname": "INFO"}))
    junit = (cli.cwd / "junit.xml").read_text("utf-8")
    for text in (process.stdout + process.stderr, junit, *pages, logged, code(NAME)):
        assert (SHOWN in text, "\u202e" in text) == (True, False), text
    assert report["runs"][0]["results"][0]["case"] == NAME
