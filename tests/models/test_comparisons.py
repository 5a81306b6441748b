"""When a comparison approves the head, and how comparisons are kept and served."""

import pytest
from sqlalchemy import update

from opverdict_app.models.rules.comparison import GraphPoint, allowed_share, decide
from opverdict_app.models.tables import comparisons
from opverdict_app.upkeep.retention import cutoff_of, removals
from support.checked import LONG_AGO
from support.comparisons import outputs, side, speed, stored

SAME, OTHER = outputs([1, 2], [1, 2.0001]), outputs([1, 2], [1, 2.1])
RIGHT, WRONG, UNVOUCHED = side(), side("faulty", "wrong"), side("unvouched", "acceptable")


@pytest.mark.parametrize(
    ("base", "head", "found", "is_approved"),
    [
        (RIGHT, RIGHT, SAME, True),
        (WRONG, RIGHT, OTHER, True),
        (side("faulty", "crash"), RIGHT, [], True),
        (RIGHT, WRONG, SAME, False),
        (WRONG, WRONG, SAME, False),
        (UNVOUCHED, UNVOUCHED, SAME, True),
        (UNVOUCHED, UNVOUCHED, SAME + OTHER, False),
        (WRONG, UNVOUCHED, SAME, False),
        (side("faulty", "unsupported"), UNVOUCHED, [], False),
        (side("unvouched", "error"), side("unvouched", "error"), [], False),
    ],
)
def test_the_head_must_be_right_or_agree_where_nothing_vouches(base, head, found, is_approved):
    assert decide(base, head, found, speed(9, 8, 10), None)[0] == is_approved


@pytest.mark.parametrize(
    ("measured", "is_approved", "said"),
    [
        (speed(1.5, 1.3, 1.7), False, "50% slower"),
        (speed(1.1, 1.05, 1.15), True, "keeps within the 20%"),
        (speed(1.5, 0.9, 2.5), True, "too noisy"),
        (speed(1.1, 1.01, 1.3), True, "too noisy"),
        (speed(1.5, 1.3, 1.7).model_copy(update={"base_ms": 0.01}), True, "under 0.02 ms more"),
        (None, True, "unchecked"),
    ],
)
def test_a_slowdown_fails_once_it_is_shown_and_doubt_is_said(measured, is_approved, said):
    approved, reason = decide(RIGHT, RIGHT, SAME, measured, 1.2)

    assert (approved, said in reason) == (is_approved, True)


def test_the_coarsest_arithmetic_sets_what_counts_as_agreement():
    shares = [allowed_share(1e-3, {None, each}) for each in (None, "float16", "bfloat16")]

    assert shares == [1e-3, 2e-2, 1e-1]
    assert allowed_share(1e-1, {"float16"}) == 1e-1


def test_they_are_listed_newest_first_and_outlive_their_runs(database, client):
    assert "No comparisons yet" in client.get("/comparisons").text
    ids = [stored(database, name) for name in ("a.onnx", "<i>b</i>.onnx", "c.onnx")]

    listed = client.get("/api/v1/comparisons?limit=2").json()
    page = client.get(f"/comparisons/{ids[1]}").text

    assert ([each["id"] for each in listed["comparisons"]], listed["next_offset"]) == (ids[:0:-1], 2)
    assert "&lt;i&gt;b" in page
    assert "Run 2 is no longer kept" in page
    assert "/case?" not in page
    for path in ("/comparisons/99", "/api/v1/comparisons/99", f"/api/v1/comparisons/{2**70}"):
        assert client.get(path).status_code == 404


def test_old_ones_are_pruned(database, client, tmp_path):
    old, recent = stored(database), stored(database)
    with database.write() as connection:
        connection.execute(update(comparisons).filter_by(id=old).values(created_at=LONG_AGO))

    for removal in removals(tmp_path, database, cutoff_of(90)):
        removal.remove()

    assert [each["id"] for each in client.get("/api/v1/comparisons").json()["comparisons"]] == [recent]


def test_outputs_that_agree_do_not_approve_an_unvouched_head_that_parts_on_the_way():
    [gap] = OTHER
    node = {"position": 5, "name": "scores", "operator": "Sigmoid", "case": None, "failure": None}
    parting = GraphPoint(**node, differs=True, gap=gap, base_error=None, head_error=None)

    assert not decide(UNVOUCHED, UNVOUCHED, SAME, None, None, parting)[0]
    assert decide(WRONG, RIGHT, SAME, None, None, parting)[0]
