"""When a case fails more often than it did."""

import itertools
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from opverdict_app.gate.rules.rates import STAGES, chance_of_excess, passes_needed, weigh

samples = st.lists(st.sampled_from([0, 0.2, 0.6, 1]), min_size=1, max_size=6)


@given(samples, samples)
def test_the_chance_is_that_of_every_way_to_share_out_the_attempts(head, base):
    sums = [sum(chosen) for chosen in itertools.combinations([*head, *base], len(head))]
    assert chance_of_excess(head, base) == pytest.approx(
        sum(each > sum(head) - 0.01 for each in sums) / len(sums)
    )


def called_worse(draw, base_rate, head_rate):
    for count in STAGES:
        head, base = ([float(draw.random() < rate) for _ in range(count)] for rate in (head_rate, base_rate))
        if weight := weigh(head, base, is_paired=True, is_last=count == STAGES[-1]):
            return weight == "worse"
    raise AssertionError("the last stage decides")


@pytest.mark.parametrize("rate", [0.02, 0.1, 0.33, 0.5, 0.9])
def test_an_unchanged_rate_is_not_called_worse(rate):
    draw = random.Random(0)
    assert not any(called_worse(draw, rate, rate) for _ in range(300))


@pytest.mark.parametrize(("base_rate", "head_rate"), [(0, 0.33), (0, 0.15), (0.05, 0.6), (0.5, 1)])
def test_a_rate_that_has_grown_is(base_rate, head_rate):
    draw = random.Random(0)
    assert sum(called_worse(draw, base_rate, head_rate) for _ in range(200)) >= 196


@given(st.integers(11, 200))
def test_a_fault_that_is_still_there_seldom_passes_enough_attempts(failures):
    assert (1 - failures / 200) ** passes_needed([1] * failures + [0] * (200 - failures)) < 1e-3
