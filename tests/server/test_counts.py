"""A number is a link to exactly the cases that it counts, and a download holds what its page shows."""

import re
from urllib.parse import parse_qs, urlsplit

import pytest
from fastapi.staticfiles import StaticFiles
from fastapi.testclient import TestClient
from playwright.sync_api import expect

from gate.pages.story import Story
from opverdict.core.result import Outcome, Result
from opverdict_app.explore.rules.search_index import PARTS
from opverdict_app.publish.static_copy.site import publish
from opverdict_app.runs import counts
from opverdict_app.runs.focus import Focus
from opverdict_app.runs.rules.run import RunState
from support.counting import Page, Reader, words
from support.house import open_house
from support.ledger import Ledger
from support.records import case, measured
from timing.clocked import Clocked

SEARCHES = ["add", "-dtype:int32"]
# The richest page of a route comes first, since its form is the one that is tried.
STARTS = ["/", "/runs/1", "/operators/Resize", "/diff?base=2&head=1", "/?run=1&run=5&q=is:different"]
STARTS += ["/diff?base=1&head=5", "/diff?base=22&head=23", "/runs/3", "/runs/6", "/runs/9", "/operators/Add"]


def node(name, operator, dtype="float32", **fields):
    return case(name, [operator], dtypes=(dtype,), version=13, dtype=dtype, **fields)


CASES = [
    node("abs", "Abs"),
    node("abs_int", "Abs", "int32"),
    node("add", "Add"),
    case("add_mul", ["Add", "Mul"]),
    case("loop", ["Loop", "Add"], supporting=("Add",)),
    node("resize_linear", "Resize"),
    node("resize_cubic", "Resize"),
    node("resize_int", "Resize", "int32"),
    node("resize_tie", "Resize", disputed="ties may go either way", has_readings=True),
    node("resize_edge", "Resize", disputed="the edge is not defined"),
    case("resize_expanded", ["Resize"], expanded=True),
    case("random", ["RandomNormal"], disputed="random by nature"),
]
TRACT = {
    "abs": Result(Outcome.CRASH, "SIGSEGV", flaky=True),
    "abs_int": "skipped",
    "add": measured("inexact", 2),
    "add_mul": measured("wrong", 90),
    "loop": "fallback",
    "resize_cubic": measured("wrong", 50),
    "resize_int": "unsupported",
    "resize_tie": "wrong",
    "resize_edge": "wrong",
    "resize_expanded": "error",
    "random": "unsupported",
}


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """Runs 1 to 3 are tract, cpu and npu on `onnx`, and 4 and 5 are cpu and tract on `generated`."""
    with open_house(tmp_path_factory.mktemp("counts"), public=True) as house:
        story = Story(house)
        story.cases, story.environment = CASES, {"tract": "0.21.7"}
        story.finished("tract", **TRACT)
        story.environment = {}
        story.finished("cpu", resize_tie="acceptable", random="wrong", add=measured("pass", 0.5))
        story.record(story.start("npu", for_workers=True), 7, abs="unsupported", resize_linear="timeout")
        story.cases = [node("resize_linear", "Resize"), node("resize_more", "Resize"), node("cos", "Cos")]
        story.finished("cpu", "generated", resize_more="wrong")
        story.finished("tract", "generated", cos="error")
        story.record(cancelled := story.start("cuda", "generated"), 1)
        story.end(cancelled, RunState.CANCELLED)
        story.broken("vulkan", "no driver", "generated")
        story.finished("cpu", "generated", cos="wrong")

        # More than a page of results, and more cases than a cause names.
        ledger, many = Ledger(house.database), [node(f"neg_{n}", "Neg") for n in range(103)]
        ledger.finish(
            ledger.create("cpu", "many", many),
            [Result(Outcome.ERROR, "no")] * 101 + [Result(Outcome.PASS)] * 2,
        )

        story.cases, source = CASES[:4], {"project": "fork", "branch": "next", "backends": ("cpu", "cuda")}
        story.commit("c1", **source)
        story.commit("c2", "c1", failing=["abs", "abs_int"], flaky=["add"], **source)
        story.commit("c3", "c2", failing=["abs"], **source)
        clocked = Clocked(house.database)
        clocked.timed(2, 20, 5)
        clocked.timed(1, 40, "wrong", backend="cuda")
        with TestClient(house.app, base_url="http://localhost") as client:  # which shows a page's exception
            yield client


@pytest.mark.slow
def test_every_count_on_every_page_opens_its_cases_and_every_download_holds_its_page(client):
    reader = Reader(client, SEARCHES).crawl(*STARTS)

    assert sorted(reader.faults) == []
    assert reader.followed.keys() >= {
        "/",
        "/search",
        "/runs",
        "/runs/X",
        "/operators/X",
        "/diff",
        "/checks/X",
        "/backend",
    }
    assert len(reader.downloads) >= 5


def faults_on(client, address):
    reader = Reader(client)
    reader.examine(reader.open(address))
    return "\n".join(reader.faults)


class TestTheReaderFinds:
    def test_a_list_that_has_more_than_was_counted(self, client, monkeypatch):
        assert faults_on(client, "/runs/1") == ""
        monkeypatch.setitem(PARTS, "scored", PARTS["wrong"])

        assert re.search(r"3 wrong” counts 3, but \S+ lists 4", faults_on(client, "/runs/1"))

    def test_a_count_that_has_lost_its_link(self, client, monkeypatch):
        monkeypatch.setattr(counts, "_extended", lambda *_, **__: None)

        assert "3 wrong” counts 3, and is not a link" in faults_on(client, "/runs/1")

    def test_a_download_that_drops_the_filter(self, client):
        reader, address = Reader(client), "/runs/1?outcome=crash"
        reader.examine(Page(address, client.get(address).text.replace("csv?outcome=crash", "csv")))

        assert ["holds 12 entries" in fault for fault in reader.faults] == [True]

    @pytest.mark.parametrize(
        "html",
        [
            "<p>It broke 1,012 cases.</p>",
            "<div><span><b>1,012</b> regressed</span></div>",
            "<p>3 of 1,012 pass</p>",
            "<table><thead><tr><th>Run</th><th>Failing</th></tr></thead><tr><td>4</td><td>1,012</td></tr></table>",
        ],
    )
    def test_a_count_that_no_macro_drew(self, client, html):
        reader = Reader(client)
        reader.examine(Page("/", f"<html><main>{html}</main></html>"))

        assert [fault.partition("” ")[2] for fault in reader.faults] == ["counts 1012, and is not a link"]


def link_in(page, place, text):
    return next(page.target(each) for each in page.ids[place].iter("a") if text in words(each))


def test_the_header_scores_the_rows_shown_and_each_of_their_cases_once(client):
    def score(query):
        [column] = client.get(f"/api/v1/matrix?run=1&{query}").json()["columns"]
        scored = column["total"]["scored"]
        assert f"{scored['passed']} of {scored['total']}" in words(
            Reader(client).open(f"/?run=1&{query}").ids["column-1"]
        )
        return scored["passed"], scored["total"]

    assert score("") == (1, 10)
    assert score("q=Resize") == (1, 5)
    assert score("q=add+mul") == (0, 2)
    assert score("show=failing") == (1, 9)
    assert score("q=Resize&dtype=int32") == (0, 1)


def test_a_cell_and_a_run_s_count_open_those_very_cases(client):
    reader = Reader(client)
    matrix, run = reader.open("/"), reader.open("/runs/1")

    direct = {"resize_linear", "resize_cubic", "resize_int", "resize_tie"}
    assert set(reader.cases(link_in(matrix, "op-Resize", "1/4"))) == direct
    assert set(reader.cases(link_in(run, "overview", "3 wrong"))) == {"add_mul", "resize_cubic", "resize_tie"}
    assert reader.cases(link_in(matrix, "op-Resize", "1 timeout")) == ["resize_linear"]


def test_the_static_copy_s_cells_open_their_cases(client, tmp_path):
    publish(client.app.state.service, Focus(), tmp_path, "", [1, 2], 0)
    reader = Reader(TestClient(StaticFiles(directory=tmp_path)))
    matrix = reader.open("/index.html")

    cells = matrix.ids["operators"].findall(".//a[@data-cases]")
    assert [len(reader.cases(matrix.target(each))) for each in cells] == [
        int(each.get("data-cases")) for each in cells
    ]
    wrong = link_in(matrix, "op-Resize", "2 wrong")
    assert set(reader.cases(wrong)) == {"resize_cubic", "resize_tie"}
    assert len(reader.cases(link_in(reader.open(wrong), "cases", "Show all 6 cases"))) == 6


def test_an_operator_s_download_ignores_a_column_that_its_page_has_lost(client):
    assert faults_on(client, "/operators/Abs?run=2&only=1:crash") == ""


def test_another_suite_and_other_columns_keep_the_filters(client):
    reader, filters = (
        Reader(client),
        {"q": ["resize"], "show": ["failing"], "dtype": ["float32"], "opset": ["13"]},
    )
    page = reader.open("/?q=resize&show=failing&dtype=float32&opset=13")
    chosen = reader.open("/?run=1&q=resize&show=failing&dtype=float32&opset=13")

    for address in (link_in(page, "heading", "generated"), link_in(chosen, "heading", "Show the latest")):
        assert parse_qs(urlsplit(address).query).items() >= filters.items()
    for start, kept in [
        (page, filters),
        (reader.open("/search?operator=Abs&only=1:crash"), {"operator": ["Abs"], "only": ["1:crash"]}),
    ]:
        form = reader.open(start.target(start.ids["columns"])).ids["chooser"]
        hidden = {each.get("name"): [each.get("value")] for each in form.iterfind("input")}
        assert (form.get("action"), hidden.items() >= kept.items()) == (urlsplit(start.address).path, True)
    assert reader.cases("/search?run=2&operator=Abs&only=1:crash") == ["abs", "abs_int"]
    assert client.get("/api/v1/search?run=2&only=1:crash").status_code == 404


def test_columns_stand_best_first_whatever_the_filter_unless_they_are_named(client):
    def columns(address):
        return [int(name[7:]) for name in Reader(client).open(address).ids if name.startswith("column-")]

    # The run in progress has no rank yet.
    assert columns("/") == columns("/?q=loop") == columns("/search") == [2, 1, 3]
    assert columns("/?run=3&run=1&run=2") == [3, 1, 2]
    assert "tract 0.21.7" in words(Reader(client).open("/").ids["column-1"])


def test_on_a_phone_no_scrolling_hides_the_headers_or_the_operators(new_page, real_url):
    page = new_page(viewport={"width": 360, "height": 640})
    page.goto(real_url)
    page.locator("#matrix").evaluate("frame => { scrollTo(0, 1e6); frame.scrollTo(1e6, 1e6) }")

    expect(page.locator("#matrix .backend").last).to_be_in_viewport(ratio=0.98)
    expect(page.locator("#operators th").last).to_be_in_viewport(ratio=0.98)
