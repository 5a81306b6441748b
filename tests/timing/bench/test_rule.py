"""The rule of `opverdict bench`, on recorded rounds and on simulated ones."""

import json
import math
import random
from collections import Counter
from pathlib import Path

import pytest

from opverdict.core.ratios import MOST_ROUNDS, Round, compare, critical_t, round_of

DATA = Path(__file__).with_name("data")


def play(cases, draw):
    """As a duel does: `draw(case, number)` gives a round, or None, for as long as the case is undecided."""
    series, ratios, undecided = {case: [] for case in cases}, {}, list(cases)
    for number in range(MOST_ROUNDS):
        for case in undecided:
            series[case] += filter(None, [draw(case, number)])
        found = compare(series)
        ratios |= {case: found[case] for case in undecided if case in found}
        undecided = [case for case in undecided if case not in found or found[case].verdict == "inconclusive"]
        if not undecided:
            break
    return ratios


def named(ratios, verdict):
    return {case for case, ratio in ratios.items() if ratio.verdict == verdict}


def simulate(seed, factors, noise, base_ms=1.0):
    """Cases differ in their noise, and one process in twenty is unlucky by up to a half."""
    dice = random.Random(seed)
    spreads = [noise * dice.lognormvariate(0, 0.5) for _ in factors]

    def luck():
        return dice.uniform(0, 0.4) if dice.random() < 0.05 else 0

    def draw(case, _):
        return Round(dice.gauss(math.log(factors[case]), spreads[case]) + luck() - luck(), base_ms)

    return play(range(len(factors)), draw)


@pytest.mark.parametrize(
    ("risk", "freedom", "tabulated"),
    [(0.05, 1, 12.706), (0.05, 2, 4.303), (0.01, 5, 4.032), (0.001, 6, 5.959), (0.05, 30, 2.042)],
)
def test_critical_values_are_those_of_the_tables(risk, freedom, tabulated):
    assert critical_t(risk, freedom) == pytest.approx(tabulated, abs=1e-3)


def test_a_round_ignores_interruptions_and_a_host_that_changes_speed():
    base = [[1, 9], [1, 1], [2, 2], [2, 30], [2, 2]]
    head = [[1.3, 1.3], [2.6, 2.6], [2.6, 8], [2.6, 2.6], [40, 41]]
    assert math.exp(round_of(base, head).log_ratio) == pytest.approx(1.3)


def test_a_clock_that_reads_zero_does_no_harm():
    assert compare({"a": [round_of([[0.0]], [[0.0]])] * 3})["a"].verdict == "same"


@pytest.mark.parametrize(
    ("factor", "base_ms", "verdict"),
    [(1.3, 1, "slower"), (1 / 1.3, 1, "faster"), (1.05, 1, "same"), (2, 0.01, "same"), (50, 0.01, "slower")],
)
def test_a_certain_change_must_also_pass_both_floors(factor, base_ms, verdict):
    assert play(["a"], lambda *_: Round(math.log(factor), base_ms))["a"].verdict == verdict


def test_a_few_unlucky_processes_are_no_slowdown():
    ratios = play(range(20), lambda case, number: Round(0.3 if case == 0 and number < 3 else 0, 1))
    assert not named(ratios, "slower")


def test_five_noisy_rounds_whose_middle_agrees_are_no_slowdown():
    """Recorded from a build against itself on an overloaded host."""
    noisy = [Round(math.log(ratio), 11) for ratio in (1.3421, 1.1867, 1.2235, 1.2158, 0.9956)]
    others = {case: [Round(0, 1)] * 3 for case in range(19)}
    assert compare({"noisy": noisy, **others})["noisy"].verdict == "inconclusive"


@pytest.mark.parametrize("noise", [0.03, 0.15])
def test_false_alarms_stay_within_the_stated_risk(noise):
    """At a risk of 2%, more than 5 in 100 would happen once in 65 tries."""
    outcomes = [simulate(seed, [1] * 20, noise) for seed in range(100)]
    assert sum(bool(named(ratios, "slower") | named(ratios, "faster")) for ratios in outcomes) <= 5


def test_slowdowns_are_found_among_many_cases_and_the_rest_cost_few_rounds():
    factors, verdicts, rounds = [1.3] * 20 + [1] * 80, Counter(), 0
    for seed in range(10):
        for case, ratio in simulate(seed, factors, 0.03).items():
            verdicts[factors[case], ratio.verdict] += 1
            rounds += ratio.rounds if factors[case] == 1 else 0
    assert verdicts[1.3, "slower"] >= 180
    assert verdicts[1.3, "same"] == verdicts[1, "slower"] == 0
    assert rounds / 800 < MOST_ROUNDS / 2


def test_a_host_too_noisy_to_tell_is_inconclusive():
    ratios = simulate(0, [1.3] * 20, 0.6)
    assert len(named(ratios, "inconclusive")) >= 18
    assert not named(ratios, "same")


def replay(name):
    """Each file holds, by case, the base's milliseconds and the ratio of each round that `bench` took."""
    recorded = json.loads((DATA / f"{name}.json").read_text())

    def draw(case, number):
        base_ms, *ratios = recorded[case]
        return Round(math.log(ratios[number]), base_ms) if number < len(ratios) else None

    return play(recorded, draw)


@pytest.mark.parametrize("name", ["quiet", "loaded"])
def test_a_recorded_build_is_no_slower_than_itself(name):
    ratios = replay(name)
    assert not named(ratios, "slower") | named(ratios, "faster")
    assert len(named(ratios, "same")) >= 0.8 * len(ratios)


def test_recorded_slowdowns_are_found_on_the_slowed_operators_alone():
    """Every other operator, in alphabetical order, took 30% longer."""
    ratios = replay("slowed")
    operators = sorted({case.partition("/")[0] for case in ratios})[::2]
    slowed = {case for case in ratios if case.partition("/")[0] in operators}
    assert named(ratios, "slower") <= slowed
    assert len(named(ratios, "slower")) >= 0.9 * len(slowed)
