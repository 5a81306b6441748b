"""Earlier definitions excuse only older releases, and unspecified elements excuse only themselves."""

from dataclasses import replace

import numpy as np
import pytest

from opverdict.core.result import Outcome
from opverdict.core.values import from_numpy
from opverdict.generated.assembly import assemble
from opverdict.generated.drafts import Draft, node
from opverdict.generated.numbers import Undefined
from opverdict.generated.oracles import Answer
from opverdict.generated.redefinitions import is_before
from opverdict.runner.grading import Grader
from opverdict.suites.pack import Pack, write_pack


def shifting(call):
    if is_before("1.9.0", "it was invalid"):
        raise Undefined("invalid")
    step = 100 * is_before("1.20.0", "it added 100") + 10 * is_before("1.24.0", "it added 10")
    return Answer([call.input(0) + step])


def padded(call):
    return Answer([call.input(0)], unspecified={0: np.array([False, True])})


def packed(folder, oracle, nodes=1):
    chain = [node("Identity", [f"v{at}"], [f"v{at + 1}"]) for at in range(nodes)]
    draft = Draft("case", 16, chain, {"v0": np.float32([1, 2])}, [f"v{nodes}"], oracle=oracle)
    write_pack(folder, [assemble(draft)], {})
    pack = Pack(folder)
    assert not pack.infos[0].disputed
    return pack.case(0)


def graded(case, answer, release=None):
    return Grader(case, release=release).grade(0, [from_numpy(np.float32(answer))])


@pytest.mark.parametrize(
    ("release", "excused"),
    [(None, []), ("1.24.0.dev2025", []), ("1.32.0", []), ("1.23.2", [21]), ("1.19.2", [21, 221])],
)
def test_an_earlier_answer_of_a_graph_is_acceptable_only_before_the_change(tmp_path, release, excused):
    case = packed(tmp_path, shifting, nodes=2)
    assert graded(case, [1, 2], release).outcome is Outcome.PASS
    for first in (11, 21, 201, 221):
        grade = graded(case, [first, first + 1], release)
        assert grade.outcome is (Outcome.ACCEPTABLE if first in excused else Outcome.WRONG)
    if excused:
        assert "1.24.0; before it, it added 10" in graded(case, [21, 22], release).difference.message


def test_a_refusal_is_excused_only_while_the_form_was_invalid(tmp_path):
    grader = Grader(packed(tmp_path, shifting), release="1.8.1")
    assert "it was invalid" in grader.former_refusal()
    assert replace(grader, release="1.10.0").former_refusal() is None


def test_only_unspecified_elements_may_have_any_value(tmp_path):
    case = packed(tmp_path, padded)
    assert graded(case, [1, np.nan]).outcome is Outcome.PASS
    assert graded(case, [2, 2]).outcome is graded(case, [1]).outcome is Outcome.WRONG


def test_no_node_may_read_unspecified_elements(tmp_path):
    with pytest.raises(Undefined):
        packed(tmp_path, padded, nodes=2)
