import csv
import io
import json
import re
from contextlib import closing

import pytest
from sqlalchemy import event

from opverdict_app.base.schema import open_database
from opverdict_app.base.settings import sqlite_url
from opverdict_app.web.charts import RatioAxis, round_levels
from support.counting import Reader
from support.records import case
from timing.clocked import ODD, Clocked, timing, words

on_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


@pytest.fixture
def clocked(database):
    return Clocked(database)


def history_of(client, run, case="small"):
    return client.get("/api/v1/timings", params={"run": run, "case": case}).json()


def runs_in(history):
    return [point["run"] for point in history["points"]]


def test_a_history_has_a_band_for_each_level_and_only_runs_that_are_alike(client, clocked):
    alike = [clocked.timed(ms) for ms in (2.0, 2.02, 1.98, 2.0, 3.0, 3.03, 2.97)]
    clocked.timed(9, cpu="Xeon")
    clocked.timed(9, backend="opencv")
    clocked.timed("wrong", 9)
    clocked.edit("small")
    clocked.timed(9)

    history = history_of(client, alike[2])
    page = client.get(f"/timings?run={alike[2]}&case=small").text

    assert runs_in(history) == alike
    assert [(each["first_run"], each["last_run"], each["ratio"]) for each in history["levels"]] == [
        (1, 4, None),
        (5, 7, 1.5),
    ]
    assert 1.5 < history["levels"][0]["low_ms"] < 1.98 < 2.02 < history["levels"][0]["high_ms"] < 2.5
    assert re.findall(r'class="point [a-z]*" href="/runs/(\d+)"', page) == list(map(str, alike))
    assert (page.count('class="band"'), page.count('class="break slower"')) == (2, 1)


@on_sqlite
def test_a_history_follows_ancestry_and_keeps_to_its_branch(client, clocked):
    def commit(name, parent, **fields):
        clocked.check(run := clocked.timed(2), commit=name, parents=parent and [parent], **fields)
        return run

    a, c, b = commit("a", None), commit("c", "b"), commit("b", "a")
    pull = commit("p", "b", pull_request=7)
    commit("a", None, project="other")
    by_hand = clocked.timed(2)

    assert runs_in(history_of(client, a)) == [a, b, c]
    assert runs_in(history_of(client, pull)) == [a, b, pull]
    assert runs_in(history_of(client, by_hand)) == [by_hand]


@on_sqlite
def test_a_diff_compares_equal_cases_and_calls_overlapping_ones_level(client, clocked):
    clocked.timed(2, timing(10, 0.3), 1)
    clocked.edit(ODD)
    clocked.timed(4, timing(12.5, 0.3), 50)

    speed = client.get("/api/v1/diff?base=1&head=2").json()["speed"]

    assert [(each["case"], each["ratio"], each["lean"]) for each in speed["cases"]] == [
        ("small", 2, "slower"),
        ("large", 1.25, "level"),
    ]
    assert (speed["ratio"], speed["edited"]) == (pytest.approx(2.5**0.5), [ODD])
    assert f"itself differs between the runs: {ODD}" in words(client.get("/diff?base=1&head=2"))
    assert client.get("/api/v1/diff?base=1&head=2&limit=1").json()["next_offset"] == 1
    clocked.timed(0.01), clocked.timed(0.02)
    assert client.get("/api/v1/diff?base=3&head=4").json()["speed"]["cases"][0]["lean"] == "level"


@on_sqlite
def test_a_diff_says_why_it_compares_no_times(client, clocked):
    clocked.timed(2), clocked.timed(4, cpu="Xeon"), clocked.timed(), clocked.timed()

    assert "run 1 had Zen, and run 2 had Xeon" in words(client.get("/diff?base=1&head=2"))
    assert client.get("/api/v1/diff?base=1&head=2").json()["speed"]["cases"] == []
    assert "Run 3 has no timings" in words(client.get("/diff?base=1&head=3"))
    assert client.get("/api/v1/diff?base=3&head=4").json()["speed"] is None


def test_the_speed_matrix_averages_the_cases_that_both_passed(client, clocked):
    clocked.timed(7, 7, 7)
    clocked.timed(1, 10, 5)
    clocked.timed(2, 80, "wrong", backend="opencv", cpu="Xeon")
    clocked.timed(backend="opencv")  # later, and not timed

    def cells(query=""):
        rows = client.get(f"/api/v1/speed?{query}").json()["rows"]
        return {
            row["operator"]: [c and (round(c["ratio"], 6), c["cases"]) for c in row["cells"]] for row in rows
        }

    assert cells() == {"Conv": [(1, 1), None], "MatMul": [(1, 2), (4, 2)]}
    assert cells("relative_to=opencv&q=mat") == {"MatMul": [(0.25, 2), (1, 2)]}
    assert cells("run=1&run=2&relative_to=2&q=conv") == {"Conv": [(1.4, 1), (1, 1)]}
    assert client.get("/api/v1/speed?q=conv").json()["columns"][1]["mean"] is None
    assert client.get("/api/v1/speed?q=MatMlu").json()["hint"].endswith("Did you mean MatMul?")
    page = words(client.get("/speed"))
    assert "▲▲▲ 4.00× slower" in page
    assert "cpu ran on Zen; opencv on Xeon" in page


@on_sqlite
def test_odd_requests_and_odd_times_get_an_answer(client, clocked):
    assert "opverdict run timing" in words(client.get("/speed"))
    clocked.timed(timing(1e-6)._replace(low_ms=0, high_ms=0, peak_mb=None))
    clocked.timed(4e8, 1)  # the extremes that are stored
    clocked.start("cpu", "timing")
    statuses = {
        "/timings?run=1&case=small": 200,
        "/diff?base=1&head=2&operator=%00": 200,
        "/speed?run=1&run=2&run=3": 200,
        "/speed?run=3": 200,
        "/timings?run=1&case=large": 404,
        "/timings?run=1&case=%00": 404,
        f"/timings?run={2**70}&case=small": 404,
        "/timings?run=3&case=small": 409,
        "/timings?run=1": 422,
        "/speed?suite=nothing": 404,
        "/speed?relative_to=nothing": 404,
    }
    for prefix in ("", "/api/v1"):
        assert {path: client.get(prefix + path).status_code for path in statuses} == statuses
    assert "too few to find a change point" in words(client.get("/timings?run=1&case=small"))
    untimed = client.get("/speed?suite=onnx").text
    assert "<h2>The suite onnx has no timed runs</h2>" in untimed
    assert "run onnx <span>--time</span>" in untimed


@on_sqlite
def test_queries_do_not_grow_with_runs_or_backends(client, clocked, database):
    statements = []
    event.listen(database.engine, "before_cursor_execute", lambda *call: statements.append(call[2]))

    def queries(path):
        statements.clear()
        assert client.get(path).status_code == 200
        return sum(
            statement.startswith("SELECT") and "FROM tokens" not in statement for statement in statements
        )

    for round_, of_diff in enumerate([11, 9, 9]):  # the first diff also reads its two runs into a cache
        expected = {"/speed": 3, "/timings?run=1&case=small": 4, "/diff?base=2&head=1": of_diff}
        clocked.check(clocked.timed(1, 2, 3), commit=f"c{round_}")
        clocked.timed(1, 2, 3, backend=f"other{round_}")
        assert {path: queries(path) for path in expected} == expected


def test_axes_hold_their_values():
    assert round_levels(0.43) == pytest.approx([0, 0.1, 0.2, 0.3, 0.4, 0.5])
    assert round_levels(1100) == [0, 500, 1000, 1500]
    axis = RatioAxis.holding([0.3, 1.1])
    assert [axis.x(ratio) for ratio in (0.01, 0.25, 0.5, 1, 2, 4)] == [3, 3, 26.5, 50, 73.5, 97]


@pytest.fixture
def slowed(tmp_path):
    """A home where the gate confirmed one of run 3's two longer times, against run 2."""
    with closing(open_database(sqlite_url(tmp_path))) as database:
        clocked = Clocked(database)
        clocked.timed(1, 10, 8, backend="opencv")
        clocked.confirm(clocked.timed(2, 10, 4), clocked.timed(3, 20, 1))
    return tmp_path


def test_the_command_fails_only_for_a_slowdown_confirmed_against_its_base(cli, slowed):
    env = {"OPVERDICT_HOME": slowed}

    done = cli("diff", "2", "3", "--json", "-", env=env)

    assert done.returncode == 1
    assert "1 confirmed slowdown\n  small: 1.50× (1.40× to 1.60×) against run 2" in done.stderr
    assert "1 slower, unconfirmed\n  large: 2.00×" in done.stderr
    assert [each["case"] for each in json.loads(done.stdout)["slowdowns"]] == ["small"]
    assert [each["confirmed_ratio"] for each in json.loads(done.stdout)["speed"]["cases"]] == [
        None,
        1.5,
        None,
    ]
    assert cli("diff", "1", "3", env=env).returncode == 0


@on_sqlite
def test_a_stored_ratio_is_never_shown_as_the_confirmed_one(client, clocked):
    clocked.confirm(clocked.timed(2), clocked.timed(8))

    page = words(client.get("/diff?base=1&head=2"))

    assert re.search(r"Confirmed ratio.*1\.50×.*Stored ratio.*small measured again: 1\.50×.*4\.00×", page)
    assert client.get("/api/v1/diff?base=1&head=2").json()["conclusion"] == "regressed"


@on_sqlite
def test_a_diff_s_download_holds_the_times_of_its_page(client, clocked):
    clocked.confirm(clocked.timed(2, 10, 5), clocked.timed(8, "wrong", 10))

    def download(query):
        page = Reader(client).open(f"/diff?base=1&head=2{query}")
        text = client.get(page.ids["csv"].get("href")).content.decode("utf-8-sig")
        return [
            (row["change"], row["case"], row["head"], row["ratio"])
            for row in csv.DictReader(io.StringIO(text))
        ]

    changed, slowed = ("regressed", "large", "wrong", ""), ("slowed", "small", "pass", "1.5")
    assert download("") == [changed, slowed, ("timed", "small", "pass", "4.0"), ("timed", ODD, "pass", "2.0")]
    assert download("&operator=conv") == [changed, slowed, ("timed", ODD, "pass", "2.0")]
    assert download("&kind=regressed") == [changed]


@on_sqlite
def test_a_filtered_mean_opens_its_cases_however_many_operators_match(client, clocked):
    clocked.cases = [case("abs", ["Abs"]), *(case(f"c{n}", [f"ReduceLogSumExp{n}"]) for n in range(70))]
    for backend, cpu in [("cpu", "Zen"), ("opencv", "Zen"), ("tract", "Xeon")]:
        clocked.timed(*[2] * 71, backend=backend, cpu=cpu)
    reader = Reader(client)

    page = reader.open("/speed?q=reduce+nothing")

    links = [page.ids[f"column-{run}"].find(".//a[@data-cases='70']") for run in (2, 3)]
    assert [len(reader.cases(page.target(each))) for each in links] == [70, 70]


def test_a_reader_goes_from_the_matrix_to_a_run_on_a_phone(serve, slowed, new_page):
    url = serve(slowed)
    page = new_page(viewport={"width": 390, "height": 800})

    def fits():
        return page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    page.goto(f"{url}/speed")
    page.select_option("#relative-to", "opencv")
    page.wait_for_url("**relative_to=opencv*")
    assert fits()
    page.click("#op-Conv td.faster a")
    page.wait_for_url("**/diff?*")
    assert page.locator("#speed a.case").all_inner_texts() == [ODD]
    assert page.locator("#slowdowns a.case").all_inner_texts() == ["small"]
    assert "against run 2" in page.inner_text("#slowdowns")
    assert fits()
    page.click("#speed a.case")
    page.wait_for_url("**/timings?*")
    assert page.inner_text("h1") == f"{ODD} on cpu"
    assert fits()
    page.click(".point.chosen")
    page.wait_for_url("**/runs/3")
    assert page.locator("td.steady a").all_inner_texts() == ["3.00 ms", "20.0 ms", "1.00 ms"]
