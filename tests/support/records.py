"""Short ways to write cases and verdicts."""

from hypothesis import strategies as st

from opverdict.core.case import CaseInfo
from opverdict.core.result import Outcome, Result
from opverdict_app.runs.rules.run import Verdict


def case(name="test_abs", operators=("Abs",), **fields):
    return CaseInfo(name, tuple(operators), **{"opset": 13, "dtypes": ("float32",), "digest": "d", **fields})


def verdict(name="test_abs", outcome="pass", message="", **fields):
    return Verdict(case(name, **fields), Result(Outcome(outcome), message))


def measured(outcome, share, steps=None, message=""):
    """A result with an error, of a case that allows 1e-3."""
    steps = share * 100 if steps is None else steps
    return Result(Outcome(outcome), message, max_error=share / 1000, error_share=share, error_steps=steps)


# Few names, so that two drawn runs share most of their cases.
verdict_lists = st.lists(
    st.builds(
        verdict,
        name=st.sampled_from("abcdefgh"),
        outcome=st.sampled_from(["pass", "pass", *Outcome]),
        message=st.sampled_from(["", "no kernel for 'x'", "no kernel for 'y'", "out of memory"]),
        operators=st.sets(st.sampled_from(["Abs", "Add", "If"]), min_size=1).map(sorted),
        digest=st.sampled_from("ddde"),
        expanded=st.booleans(),
        disputed=st.sampled_from([None, None, None, "random"]),
        has_readings=st.booleans(),
    ),
    unique_by=lambda drawn: drawn.case.name,
    max_size=8,
)
