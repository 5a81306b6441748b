"""The order of work, on a simulated worker."""

import heapq
from collections import Counter
from dataclasses import dataclass, field
from types import SimpleNamespace

from hypothesis import given, settings
from hypothesis import strategies as st

from opverdict.fleet.turns import Turns, most_cases, slice_seconds

PRIORITIES = st.sampled_from(["high", "normal", "low"])
CORES = st.integers(1, 4)
SHARDS = st.sampled_from([0.5, 1, 3, 7])  # seconds
FOR_EVER = 10**5
few = settings(max_examples=15)


@dataclass
class Run:
    project: str
    shards: int
    shard_seconds: float = 1
    priority: str = "normal"
    arrives: float = 0
    is_probe: bool = False
    cases: int = 400  # in a shard
    worked: float = 0
    ends: float = field(default=0, init=False)

    def offer(self, number):
        return SimpleNamespace(
            run_id=number,
            check_id=number,
            suite=f"{self.cases} in {self.shard_seconds}",
            cases_left=self.shards * self.cases,
            **{name: getattr(self, name) for name in ("project", "priority", "is_probe")},
            backend="cpu",
        )


def simulate(runs, cores, until, start_seconds=0):
    """The seconds that went into starting executors. Each run has a build of its own."""
    turns, runs, lost = Turns(), sorted(runs, key=lambda run: run.arrives), 0
    free = [(0, core, None, None) for core in range(cores)]
    while (now := free[0][0]) < until:
        _, core, last, ending = heapq.heappop(free)
        if ending:
            turns.end(*ending)
        offers = [run.offer(at) for at, run in enumerate(runs, 1) if run.shards and run.arrives <= now]
        if not offers:
            heapq.heappush(free, (now + 1, core, last, None))
            continue
        turn = turns.begin(offers)
        run = runs[turn.offer.run_id - 1]
        start = 0 if run is last else start_seconds
        count = min(run.shards, int(slice_seconds(start) // run.shard_seconds) + 1)
        seconds = count * run.shard_seconds
        run.shards, run.worked, lost = run.shards - count, run.worked + seconds, lost + start
        if not run.shards:
            run.ends = now + start + seconds
        ending = turn, start + seconds, count * run.cases, seconds
        heapq.heappush(free, (now + start + seconds, core, run, ending))
    return lost


@few
@given(CORES, st.lists(st.tuples(st.integers(1, 4), SHARDS, PRIORITIES), min_size=2, max_size=4))
def test_projects_get_equal_time_whatever_they_queue(cores, projects):
    runs = [
        Run(str(name), FOR_EVER, seconds, priority)
        for name, (count, seconds, priority) in enumerate(projects)
        for _ in range(count)
    ]
    simulate(runs, cores, 200)
    shares = Counter()
    for run in runs:
        shares[run.project] += run.worked
    assert max(shares.values()) - min(shares.values()) <= 2 * 7 * cores


@few
@given(CORES, st.integers(20, 100))
def test_a_project_neither_saves_up_time_nor_pays_for_an_idle_worker(cores, arrives):
    early, late = Run("a", FOR_EVER), Run("b", FOR_EVER, arrives=arrives)
    simulate([early, late], cores, arrives + 60)
    assert abs(late.worked - 30 * cores) <= 6 * cores


@few
@given(CORES, SHARDS, st.integers(1, 5), st.sampled_from("ab"), st.sampled_from([1, 400]), st.booleans())
def test_a_short_check_or_a_probe_waits_for_a_few_shards_at_most(
    cores, seconds, count, project, cases, is_probe
):
    """A long check may have fewer cases than the short one."""
    nightly = [Run("a", 300, seconds, "high" if is_probe else "normal", cases=cases) for _ in range(count)]
    short = Run(project, 2, arrives=30.1, is_probe=is_probe)
    simulate([*nightly, short], cores, 60)
    assert 0 < short.ends - short.arrives <= 2 * (2 + seconds) + 2


@few
@given(CORES, PRIORITIES, st.booleans())
def test_the_oldest_check_goes_on_under_a_flood_of_urgent_ones(cores, priority, is_probe):
    nightly = Run("a", FOR_EVER, priority=priority)
    flood = [Run("a", 3, priority="high", arrives=at / cores, is_probe=is_probe) for at in range(40 * cores)]
    simulate([nightly, *flood], cores, 100)
    assert 0.1 <= nightly.worked / (100 * cores) <= 0.3


@few
@given(st.lists(PRIORITIES, min_size=2, max_size=6))
def test_checks_that_are_alike_go_by_priority_and_then_by_age(priorities):
    runs = [Run("a", 1, priority=priority) for priority in priorities]
    simulate(runs, 1, 10)
    wanted = sorted(range(len(runs)), key=lambda at: ["high", "normal", "low"].index(priorities[at]))
    assert sorted(range(len(runs)), key=lambda at: runs[at].ends) == wanted


@few
@given(st.floats(1e-9, 1))
def test_a_shard_takes_ten_seconds_at_most_and_a_quick_one_stays_whole(pace):
    assert most_cases(pace) * pace <= 10.001
    assert most_cases(pace) >= 400 or pace > 10 / 400


@few
@given(CORES, st.integers(1, 5), st.sampled_from([0.5, 3, 10]))
def test_little_time_goes_into_changing_over(cores, projects, start_seconds):
    runs = [Run(str(at % projects), FOR_EVER) for at in range(10)]
    lost = simulate(runs, cores, 200, start_seconds)
    assert lost <= sum(run.worked for run in runs) / 5
    assert sum(run.worked > 0 for run in runs) <= projects  # so the other builds are not yet installed
