"""A result's evidence, to and from its JSON."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from opverdict.core.evidence import Evidence, Optimization
from opverdict.core.timing import Ratio, Timing

FIELDS = {
    "stage": "run",
    "placement": [("n0", "Add", "CPUExecutionProvider")],
    "log": "last words",
    "answer": {"data_set": 0, "outputs": []},
    "attempts": 3,
    "optimization": Optimization(2, ["ConvAddFusion"]),
    "timing": Timing(1.0, 0.9, 1.1, 0.01, 2.0, 3.0, 5, None),
    "ratio": Ratio("slower", 1.5, 1.4, 1.6, 1.0, 1.5, 5),
}
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(Ratio._fields), inner),
    max_leaves=8,
)


@pytest.mark.parametrize("name", FIELDS)
def test_a_field_is_read_back_from_its_json(name):
    details = json.loads(json.dumps(Evidence(**{name: FIELDS[name]}).to_json()))

    assert list(details) == [name]
    assert getattr(Evidence.from_json(details), name) == FIELDS[name]


@given(st.dictionaries(st.sampled_from([*FIELDS, "unknown", "received"]), ANY_JSON, min_size=1))
def test_any_details_are_written_back_as_they_came(details):
    assert json.dumps(Evidence.from_json(details).to_json()) == json.dumps(details)


def test_an_odd_field_reads_as_absent_and_spares_the_others():
    evidence = Evidence.from_json({"timing": {"steady_ms": "fast"}, "log": "words"})

    assert (evidence.timing, evidence.log) == (None, "words")


def test_an_update_replaces_what_was_received_for_that_field_only():
    evidence = Evidence.from_json({"attempts": "many", "unknown": 1}).updated(attempts=2)

    assert evidence.to_json() == {"unknown": 1, "attempts": 2}


def test_no_evidence_is_null():
    assert Evidence().to_json() is None
    assert Evidence.from_json({}).to_json() is None
