import csv
import html
import re
from contextlib import closing

from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import event

from explore.search.conftest import ODD
from opverdict.core.result import Outcome, Result
from opverdict_app.base.schema import open_database
from opverdict_app.explore.rules.search_grammar import parse
from opverdict_app.explore.searching import matcher_of
from opverdict_app.runs.results import replace_results, results_of
from opverdict_app.runs.store import get_run
from support.history import History


def get(client, path, **parameters):
    response = client.get(f"/api/v1{path}", params=parameters)
    assert response.status_code == 200, response.text
    if path.endswith(".csv"):
        return list(csv.DictReader(response.content.decode("utf-8-sig").splitlines()))
    return response.json()


def names(client, q, **parameters):
    return [each["case"] for each in get(client, "/search", q=q, **parameters)["cases"]]


def test_the_columns_that_a_search_names_come_first(client):
    for asked in ({"q": "cuda:crash cpu:wrong"}, {"only": "2:crash"}):
        page = client.get("/search", params={"run": [1, 3, 2], **asked}).text
        head, _, body = page.partition("<thead")[2].partition("<tbody")
        assert head.index("cuda") < head.index("cpu")
        assert re.findall(r"/case\?run=(\d)", body) == ["2", "1", "3"]
        assert "crash" in body.split("<td>")[1]


def test_terms_choose_cases_across_the_columns(client):
    half, single, gelu = "conv_half", "conv_single", "gelu_expanded"
    expected = {
        "op:Conv dtype:float16 cuda:wrong cpu:pass": [half],
        "CUDA:Fail cpu:FAIL": [single],
        "cpu:wrong": [single, "random"],
        "cpu@1.26.0:unsupported,crash": [gelu],
        "#2:crash": [single],
        "cuda: wrong cpu = passed OP=conv": [half],
        "is:crash": [single],
        "op:conv,G* -dtype:float": [half],
        "op:Relu": [],
        "opset:18": [half],
        "opset:>=21": [half, single],
        "opset:19-20": [half, gelu],
        "opset:<13": [half],
        "outcome:crash": [single],
        "is:different": [half, single, gelu],
        "is:failing": [half, single],
        "is:flaky": [single],
        "is:disputed,expanded": [gelu, "random"],
        '"out of memory"': [single],
        "normal": ["random"],
        "case:normal": [],
        "case:conv_* dtype:fp16": [half],
        "conv -message:by": [single],
        ODD: [ODD],
    }
    assert {q: names(client, q) for q in expected} == expected


def test_cases_of_two_packs_are_matched_by_name(client):
    expected = {
        "#1:pass #4:error": ["conv_half"],
        "is:different": ["conv_half", "conv_single"],
        "#1:absent": ["new"],
        "#4:absent": [ODD],
    }
    assert {q: names(client, q, run=[1, 4]) for q in expected} == expected
    cases = get(client, "/search", q="half,new", run=[1, 4])["cases"]
    assert [[each and each["outcome"] for each in case["results"]] for case in cases] == [
        ["pass", "error"],
        [None, "pass"],
    ]


def test_the_matrix_counts_the_chosen_cases(client):
    matrix = get(client, "/matrix", q="cuda:wrong cpu:pass", run=[1, 2])
    [row] = matrix["rows"]
    assert (matrix["cases"], row["operator"]) == (1, "Conv")
    assert [cell["direct"]["counts"] for cell in row["cells"]] == [{"pass": 1}, {"wrong": 1}]

    for narrowing in ({}, {"run": [1, 4]}):
        everything, plain = (get(client, "/matrix", q=q, **narrowing) for q in ("-nothing", ""))
        assert everything | {"cases": None} == plain
    assert get(client, "/matrix", q="is:failing", dtype="float16")["cases"] == 1
    assert [row["operator"] for row in get(client, "/matrix", q="gel conv")["rows"]] == ["Conv", "Gelu"]


def test_a_run_and_a_diff_take_the_same_search(client):
    results = get(client, "/runs/2/results", q="op:conv -is:flaky", outcome="failing")["results"]
    assert [each["case"] for each in results] == ["conv_half"]

    diff = get(client, "/diff", base=1, head=2, q="base:pass -is:expanded")
    assert ([each["case"] for each in diff["regressed"]], diff["changed"]) == (["conv_half"], [])
    assert diff["unchanged"] == 1
    assert "No regressions" not in client.get("/diff?base=1&head=2&q=op:Gelu").text


def test_a_fault_is_a_422_that_says_where_and_guesses(client):
    expected = {
        "is:flaky op:Covn": "At character 13: No operator is named Covn. Did you mean Conv?",
        "cdua:wrong": "Did you mean cuda?",
        "dtpye:bool": "Did you mean dtype?",
        "dtype:flaot16": "Did you mean float16?",
        "cuda:worng": "Did you mean wrong?",
        "is:flakey": "Did you mean flaky?",
        "op:Adagrad": "Did you mean ai.onnx.preview.training.Adagrad?",
        "op:ai.onnx.Conv": "Did you mean Conv?",
        "cuda:-pass": "put a minus before the whole term.",
        "cuda: worng": "Did you mean wrong?",
        "backend:cuda": "Did you mean cuda:fail?",
        "status:wrong": "Did you mean outcome?",
        "opset:20-13": "not an opset or a range",
        "kernel.cc:12": "quote it",
        "cpu:pass": "Name one by its run: #1 or #4.",
    }
    for q, words in expected.items():
        response = client.get("/api/v1/search", params={"q": q, "run": [1, 2, 4]})
        assert (response.status_code, words in response.json()["detail"][0]["msg"]) == (422, True), q


def test_every_page_shows_a_fault_beside_its_box(client):
    for path in ("/?", "/search?", "/runs/1?", "/diff?base=1&head=2&", "/operators/Conv?"):
        response = client.get(f"{path}q=<i> op:Covn")
        assert response.status_code == 422
        assert "<code>&lt;i&gt; op:<mark>Covn</mark></code>" in response.text
        mended = re.search(r'Did you mean <a href="([^"]*)"', response.text)[1]
        assert client.get(html.unescape(mended)).status_code == 200


def test_a_search_that_finds_nothing_says_what_to_type(client):
    expected = {
        "Covn": "Conv",
        "cdua: wrong": "cuda:wrong",
        "cdua=wrong is:scored": "cuda:wrong is:scored",
        "cuda wrong": "cuda:wrong",
        "op Conv": "op:Conv",
        "name=half": "name:half",
        "worng": "outcome:wrong",
        "flaot16": "dtype:float16",
        "cuda": "cuda:fail",
        "'out of memory'": '"out of memory"',
        "zzz op:Conv": "op:Conv",
        "op:Conv -is:failing": "op:Conv",
    }
    hints = {q: get(client, "/search", q=q, run=[1, 2])["hint"] for q in expected}
    assert {q: hint.partition("Try: ")[2] for q, hint in hints.items()} == expected
    assert all(names(client, q, run=[1, 2]) for q in expected.values())
    assert get(client, "/search", q="Conv")["hint"] is None
    assert "Did you mean Conv?" in get(client, "/runs/1/results", operator="Covn")["hint"]
    assert "other parameters" in get(client, "/search", q="Gelu", operator="Conv")["hint"]

    for path in ("/matrix?", "/runs/1/results?", "/diff?base=1&head=2&"):
        assert client.get(f"/api/v1{path}q=Covn").json()["hint"].endswith("Try: Conv")
    for path in ("/?", "/search?", "/runs/1?", "/diff?base=1&head=2&", "/operators/Conv?"):
        assert re.search(r'Did you mean <a href="[^"]*q=Conv\b', client.get(f"{path}q=Covn").text), path
    assert "Did you mean Conv?" in client.get("/operators/Covn").text


@given(
    st.lists(
        st.sampled_from([*":=-!,' \"(", " ", "op", "cuda", "cdua", "wrong", "Covn", " or ", "is"]), max_size=6
    )
)
def test_no_search_is_silently_empty(client, pieces):
    response = client.get("/api/v1/search", params={"q": "".join(pieces)})
    answer = response.json()
    assert answer["detail"][0]["msg"] if response.status_code == 422 else answer["total"] or answer["hint"]


def test_csv_is_filtered_and_inert(client):
    [line] = get(client, "/runs/2/results.csv", q="memory")
    assert (line["case"], line["outcome"], line["message"]) == ("conv_single", "crash", "'@Out of Memory")

    [line] = get(client, "/diff.csv", base=1, head=4, q="-op:Conv", kind="removed")
    assert (line["change"], line["case"], line["base"], line["head"]) == ("removed", f"'{ODD}", "pass", "")

    lines = get(client, "/search.csv", q="half,attributes", run=[2, 4])
    assert [(line["case"], line["cuda #2"], line["cpu #4"]) for line in lines] == [
        ("conv_half", "wrong", "error"),
        (f"'{ODD}", "pass", ""),
    ]
    for address, name in (("/search.csv", "cuda #2"), ("/operator.csv", "cuda")):
        [line] = get(client, address, q="memory", run=2, operator="Conv")
        assert [value for key, value in line.items() if key.startswith(name)] == ["crash", "'@Out of Memory"]


def test_searches_make_a_fixed_number_of_queries(client, history):
    statements = []

    def note(*call):
        statements.append(call[2])

    def queries(path):
        client.get(path)  # outcomes and messages are read once
        statements.clear()
        assert client.get(path).status_code == 200
        return sum(
            statement.startswith("SELECT") and "FROM tokens" not in statement for statement in statements
        )

    expected = {"/?q=memory+cpu:fail": 7, "/?q=is:flaky": 8, "/search?q=memory": 6, "/columns?run=1": 5}
    event.listen(history.database.engine, "before_cursor_execute", note)
    assert {path: queries(path) for path in expected} == expected
    event.remove(history.database.engine, "before_cursor_execute", note)


def test_later_messages_and_flaky_marks_are_found(database_url):
    with closing(open_database(database_url)) as database:
        history = History(database)

        def found(search):
            with database.read() as connection:
                return matcher_of(connection, [get_run(connection, run_id)]).select(parse(search)).sum()

        run_id = history.start("cpu")
        history.record(run_id, 1)
        assert found("boom") == 0
        history.record(run_id, add=Result(Outcome.ERROR, "Boom"))
        assert (found("boom"), found("is:flaky")) == (1, 0)
        with database.write() as connection:
            replace_results(connection, run_id, {0: results_of(connection, run_id)[0]._replace(flaky=True)})
        assert found("is:flaky") == 1
