"""Inexact answers, disputes and the sizes of errors, as pages and the API show them."""

import csv
import io
import re
from html import unescape

import pytest

from opverdict.core.result import Outcome, Result
from support.records import case, measured

pytestmark = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)

TIES = {"disputed": "ties may go either way", "has_readings": True}
CASES = [
    *(
        case(name, ["Exp"], version=13, dtype="float32")
        for name in ("exact", "near", "small", "large", "nan")
    ),
    case("half", ["Exp"], version=13, dtype="float16", dtypes=("float16",)),
    case("log", ["Log"], version=13, dtype="float32"),
    *(case(name, ["Round"], version=11, dtype="float32", **TIES) for name in ("other", "broken", "close")),
]
RESULTS = {
    "exact": measured("pass", 0),
    "near": measured("inexact", 2),
    "small": measured("wrong", 5, message="slightly off"),
    "large": measured("wrong", 7000, message="far off"),
    "nan": Result(Outcome.WRONG, "got nan", max_error=2.4e-7),
    "half": measured("pass", 0.25),
    "log": measured("inexact", 3),
    "other": measured("acceptable", 900),
    "broken": Result(Outcome.CRASH, "SIGSEGV"),
    "close": measured("inexact", 4),
}


@pytest.fixture
def history(history):
    """With run 1, of RESULTS on `npu`."""
    history.cases, history.environment = CASES, {"verdict_rules": "2"}
    history.finished("npu", **RESULTS)
    return history


@pytest.fixture
def get(client, history):
    return lambda address: client.get(address).raise_for_status()


def lines(response):
    return list(csv.DictReader(io.StringIO(response.content.decode("utf-8-sig"))))


def words(html):
    return " ".join(unescape(re.sub("<[^>]*>", " ", html)).split())


def listed(response):
    return re.findall(r'<tr id="case-(\w+)"', response.text)


def test_an_inexact_answer_is_no_pass_and_a_disputed_failure_counts_in_every_score(get):
    expected = {"passed": 2, "inexact": 2, "total": 8}
    [column] = get("/api/v1/matrix").json()["columns"]
    [point] = get("/api/v1/trends").json()["backends"][0]["points"]

    assert column["total"]["scored"].items() >= expected.items()
    assert (column["total"]["disputed"], column["total"]["acceptable"]) == (2, 1)
    assert point.items() >= {**expected, "failures": 4}.items()
    assert get("/api/v1/runs/1").json()["scored"] == {"pass": 2, "inexact": 2, "wrong": 3, "crash": 1}
    assert "25.0% pass, 2 inexact, 4 failing" in get("/badges/score.svg?backend=npu").text
    for page in ("/", "/runs", "/runs/1", "/trends"):
        assert "25.0%" in get(page).text, page


@pytest.mark.parametrize("view", ["matrix.csv?", "matrix.csv?dtype=float32", "matrix.csv?q=op:Log,Round"])
def test_a_cell_has_the_same_counts_however_it_is_reached(get, view):
    columns = ("status", "cases", "pass", "inexact", "crash", "disputed", "acceptable")
    cells = {line["operator"]: " ".join(map(line.get, columns)) for line in lines(get(f"/api/v1/{view}"))}

    assert (cells["Log"], cells["Round"]) == ("inexact 1 0 1 0 0 0", "failing 1 0 0 1 2 1")


def test_an_inexact_cell_has_its_own_sign_in_tables_and_badges(get):
    [cell] = lines(get("/api/v1/support.csv?operator=Log&dtype=float32&opset=13"))
    badge = get("/badges/operator.svg?backend=npu&operator=Log").text

    assert (cell["status"], cell["pass"], cell["inexact"]) == ("inexact", "0", "1")
    assert "0/1 pass, 1 inexact" in badge
    for page in ("/?q=log", "/operators/Log"):
        assert re.search(r'<td class="inexact[^>]*>(<div>)?<a[^>]*><i[^>]*>≈', get(page).text), page


@pytest.mark.parametrize(
    ("search", "names"),
    [
        ("outcome:inexact", {"near", "log", "close"}),
        ("npu:inexact is:scored", {"near", "log"}),
        ("npu:acceptable", {"other"}),
        ("is:failing", {"small", "large", "nan", "broken"}),
        ("npu:pass", {"exact", "half"}),
        ("-is:scored", {"other", "close"}),
    ],
)
def test_search_tells_the_outcomes_apart(get, search, names):
    assert {each["case"] for each in get(f"/api/v1/search?q={search}").json()["cases"]} == names


def test_a_run_lists_its_gravest_failures_first_each_with_its_error(get):
    page = get("/runs/1")
    causes = page.text.partition('id="causes"')[2].partition("</section>")[0]

    assert listed(page)[:6] == ["broken", "nan", "large", "small", "log", "near"]
    assert re.findall(r'class="case"[^>]*>(\w+)', causes)[:4] == ["broken", "nan", "large", "small"]
    assert re.findall(r'class="case"[^>]*>(\w+)', get("/operators/Exp").text)[:4] == [
        "nan",
        "large",
        "small",
        "near",
    ]
    assert "2.4e-7" not in page.text
    assert "off by 7 7,000× what is allowed" in words(page.text)
    assert "off by 0.00025 25% of what is allowed" in words(page.text)


def test_a_run_s_csv_has_each_error_and_says_what_is_scored(get):
    found = {
        line["case"]: (line["max_error"], line["error_share"], line["scored"])
        for line in lines(get("/api/v1/runs/1/results.csv"))
    }

    assert found["half"] == ("0.00025", "0.25", "1")
    assert (found["broken"], found["close"]) == (("", "", "1"), ("0.004", "4.0", "0"))


def test_an_operator_s_errors_are_plotted_by_dtype_and_backend(get, history):
    history.cases = [*CASES, case("chain", ["Exp", "Log"])]  # whose error is not one operator's
    history.finished("cpu", **dict.fromkeys(("exact", "half", "chain"), measured("pass", 0.01)), nan="crash")

    groups = get("/api/v1/support/errors?operator=Exp").json()["groups"]
    plot = get("/operators/Exp").text.partition('id="errors"')[2].partition("</section>")[0]

    shares = {(g["dtype"], g["backend"]): [each["error_share"] for each in g["errors"]] for g in groups}
    assert shares == {
        ("float16", "cpu"): [0.01],
        ("float16", "npu"): [0.25],
        ("float32", "cpu"): [0.01],
        ("float32", "npu"): [None, 7000, 5, 2, 0],
    }
    assert plot.count('class="share-marks"') == 4
    assert [plot.count(f'class="{kind}"') for kind in ("pass", "inexact", "failing")] == [4, 1, 3]
    assert len(get("/api/v1/support/errors?operator=Exp&dtype=float16").json()["groups"]) == 2


def test_a_result_from_before_errors_were_kept_is_not_plotted_as_the_gravest(get, history):
    history.environment = {}
    old = history.finished("old", small=Result(Outcome.WRONG, max_error=1e-4))

    assert get(f"/api/v1/support/errors?operator=Exp&run={old}").json()["groups"] == []
    assert "no distance" not in get(f"/case?run={old}&name=small").text
    assert "no distance" in get("/case?run=1&name=nan").text


def test_the_case_page_says_whether_a_disputed_result_counts(get):
    assert "so it counts" in get("/case?run=1&name=broken").text
    assert "not scored" in get("/case?run=1&name=other").text


def test_a_diff_tells_regressions_from_lost_accuracy(get, history):
    changes = {"near": "fallback", "log": "unsupported", "other": "crash"}
    changes |= {"exact": measured("inexact", 3), "half": measured("pass", 0.9, steps=250)}
    head = history.finished("npu", **RESULTS | changes)

    diff = get(f"/api/v1/diff?base=1&head={head}").json()
    page = get(f"/diff?base=1&head={head}&kind=less_accurate").text

    assert [each["case"] for each in diff["regressed"]] == ["log", "near", "other"]
    assert [each["case"] for each in diff["less_accurate"]] == ["exact", "half"]
    assert re.search("25% of what is allowed.*90% of what is allowed", words(page))


def test_older_rules_make_no_recovery_in_a_diff_or_a_trend(get, history):
    history.environment = {}
    old = history.finished("cpu", near=Result(Outcome.WRONG, max_error=2e-3))
    history.environment = {"verdict_rules": "2"}
    new = history.finished("cpu", near=measured("inexact", 2))

    for base, head in ((old, new), (new, old)):
        diff = get(f"/api/v1/diff?base={base}&head={head}").json()
        assert {kind for kind, count in diff["counts"].items() if count} == {"changed"}
        assert diff["differing_rules"] == ["verdict_rules"]
    trends = words(get("/trends?backend=cpu").text)
    assert "judged by other rules" in trends
    assert "fewer failing" not in trends


def test_a_run_suggests_a_precision_while_most_wrong_answers_fit_it_and_none_is_declared(get, history):
    fitting = dict.fromkeys(
        ("near", "small", "large"), RESULTS["small"].with_evidence(fits_precision="float16")
    )
    most = history.finished("npu", **RESULTS | fitting)
    few = history.finished("npu", **RESULTS | {name: fitting[name] for name in ("small", "large")})
    coarser = RESULTS["large"].with_evidence(fits_precision="bfloat16")
    mixed = history.finished("npu", **RESULTS | fitting | {"large": coarser})
    history.environment |= {"precision": "tf32"}
    declared = history.finished("npu", **RESULTS | fitting)

    assert re.search('3 of 4 wrong answers.*precision = "float16"', words(get(f"/runs/{most}?q=log").text))
    assert re.search('3 of 4 wrong answers.*precision = "bfloat16"', words(get(f"/runs/{mixed}").text))
    for run in (few, declared):
        assert "precision =" not in get(f"/runs/{run}").text


def test_a_column_shows_its_precision_and_constants(get, history):
    history.environment |= {"precision": "bfloat16", "constants": "true"}
    run = history.finished("tpu")

    for page in ("/", "/search?q=log", "/operators/Exp", "/runs", f"/runs/{run}"):
        tags = re.findall(r'<span class="tag"[^>]*>(\w+)', get(page).text)
        assert {"constants", "bfloat16"} <= set(tags), page
    assert "npu → tpu (constants, bfloat16)" in words(get(f"/diff?base=1&head={run}").text)
