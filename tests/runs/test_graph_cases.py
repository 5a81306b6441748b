"""A graph has operators, but no subject."""

from opverdict.core.case import Case, CaseInfo, Tolerance
from opverdict.core.result import Outcome, Result
from opverdict.suites.case_settings import apply_settings, write_settings
from opverdict_app.runs.rules.causes import group_by_cause
from opverdict_app.runs.rules.run import Verdict
from opverdict_app.runs.rules.selection import Selection
from support.graph_packs import graph_info

OFF = "output 'y': 1 of 2 values differ; worst at [{}]: got 1.0, expected 2.0"
BLAME = "\npasses with optimisation off; fails from level 1 (basic), but not there with {} disabled"


def test_any_of_its_operators_selects_it_unlike_one_that_only_serves():
    loop = CaseInfo("loop", ("Add", "Loop"), 17, (), supporting=("Add",))
    infos = [graph_info("a", "Add", "Neg"), graph_info("b", "Neg", "Sin"), loop]

    assert Selection(operators=("add",)).positions(infos) == [0]


def test_graphs_share_a_cause_by_their_optimiser_and_not_by_their_operators():
    failures = [
        (graph_info("a", "Add", "Reshape"), OFF.format(0) + BLAME.format("ReshapeFusion")),
        (
            graph_info("b", "Reshape"),
            "output 'y': got shape [1], expected [2]" + BLAME.format("ReshapeFusion"),
        ),
        (graph_info("c", "Add", "Reshape"), OFF.format(0) + BLAME.format("Other")),
        (graph_info("d", "Add", "Reshape"), OFF.format(0)),
        (graph_info("e", "Add", "Reshape"), OFF.format(1)),
        (graph_info("f", "Neg", "Sin"), OFF.format(1)),
    ]

    causes = group_by_cause(Verdict(info, Result(Outcome.WRONG, message)) for info, message in failures)

    assert ["".join(each.case.name for each in cause.verdicts) for cause in causes] == ["ab", *"cdef"]
    assert (causes[0].optimiser, causes[0].operators) == ("ReshapeFusion", ["Reshape", "Add"])


def test_an_exported_graph_still_counts_for_no_operator(tmp_path):
    info, case = graph_info("graphs/free/0-1", "Add", "Neg"), Case(b"", (), (), Tolerance())
    write_settings(tmp_path, info, case)

    assert apply_settings(tmp_path, info._replace(name="x", supporting=()), case)[0] == info
