from hypothesis import given
from hypothesis import strategies as st

from opverdict.cutting.parting import Stop, first_parting, spread


def stops_of(parents):
    return [Stop(at, "", "", [], each) for at, each in enumerate(parents)]


def chain(length):
    return stops_of([[at - 1] if at else [] for at in range(length)])


@st.composite
def graphs(draw):
    size = draw(st.integers(1, 25))
    return stops_of([draw(st.lists(st.integers(0, at - 1), max_size=3)) if at else [] for at in range(size)])


@given(graphs(), st.data())
def test_it_names_the_one_faulty_node_of_any_graph(stops, data):
    spoilt = {faulty := data.draw(st.sampled_from(stops)).position}
    for stop in stops:
        if spoilt.intersection(stop.parents):
            spoilt.add(stop.position)

    found = first_parting(stops, {max(spoilt): True}, lambda stop: stop.position in spoilt)

    assert (found.stop.position, found.is_first) == (faulty, True)


@given(graphs(), st.sets(st.integers(0, 24)))
def test_where_errors_come_and_go_it_names_a_node_whose_inputs_agree(stops, spoilt):
    spoilt.add(len(stops) - 1)

    found = first_parting(stops, {len(stops) - 1: True}, lambda stop: stop.position in spoilt)

    assert found.stop.position in spoilt
    assert spoilt.isdisjoint(found.stop.parents)


def test_a_long_graph_takes_few_looks():
    looks = []

    found = first_parting(chain(4000), {3999: True}, lambda stop: looks.append(stop) or stop.position >= 777)

    assert (found.stop.position, len(looks) <= 13) == (777, True)


def test_it_says_so_if_the_node_before_cannot_be_looked_at():
    found = first_parting(chain(9), {8: True}, lambda stop: None if stop.position == 4 else stop.position > 4)

    assert (found.stop.position, found.is_first) == (5, False)


def test_nothing_is_sought_where_nothing_differs():
    assert first_parting(chain(3), {0: None, 2: False}, look=None) is None


@given(st.integers(0, 200))
def test_points_cover_the_graph_without_repeats(length):
    chosen = [stop.position for stop in spread(chain(length), 33)]
    gaps = [b - a for a, b in zip(sorted(chosen), sorted(chosen)[1:], strict=False)]

    assert len(set(chosen)) == len(chosen) == min(length, 33)
    assert max(gaps, default=0) <= length // 16 + 1
