"""Trends and badges."""

import re
from html import unescape
from xml.etree import ElementTree

import pytest
from sqlalchemy import event, insert, update

from opverdict_app.checks.tables import checks
from opverdict_app.runs.store import get_run
from opverdict_app.runs.tables import runs
from support.history import History
from support.house import open_house


def badge(client, kind, **parameters):
    response = client.get(f"/badges/{kind}.svg", params=parameters)
    assert response.headers["content-type"] == "image/svg+xml"
    return ElementTree.fromstring(response.text).findtext("{*}title")


def add_check(database, run_id, commit, conclusion, **fields):
    with database.write() as connection:
        row = {
            "project": "p",
            "commit": commit,
            "branch": "main",
            "state": "finished",
            "conclusion": conclusion,
        }
        row |= {
            "backends": ["cpu"],
            "suites": ["onnx"],
            "build": {},
            "findings": {},
            "is_planned": True,
            **fields,
        }
        row["created_at"] = get_run(connection, run_id).created_at
        [check_id] = connection.execute(insert(checks), row).inserted_primary_key
        source = {name: row.get(name) for name in ("project", "branch", "pull_request")}
        connection.execute(update(runs).filter_by(id=run_id).values(check_id=check_id, **source))


def test_trends_follow_the_last_finished_whole_runs_in_a_fixed_number_of_queries(client, history, database):
    history.finished("cpu")
    add_check(database, history.finished("cpu", add="wrong", random="wrong"), "abcdef123", "failure")
    history.finished("cpu", only=["abs"])
    history.finished("cpu", add="crash", abs="error", gelu="unsupported")
    history.start("cpu")
    history.finished("other")

    def points(query):
        cpu = client.get(f"/api/v1/trends?{query}").json()["backends"][0]
        return [(each["run"], each["commit"], each["passed"], each["failures"]) for each in cpu["points"]]

    assert points("last=2") == [(2, "abcdef123", 4, 1), (4, None, 2, 2)]
    assert points("project=p&branch=main") == [(2, "abcdef123", 4, 1)]
    assert client.get("/api/v1/trends?last=201").status_code == 422
    statements = []
    event.listen(database.engine, "before_cursor_execute", lambda *call: statements.append(call[2]))
    page = client.get("/trends").text
    assert (
        sum(
            statement.startswith(("SELECT", "WITH")) and "FROM tokens" not in statement
            for statement in statements
        )
        == 3
    )
    assert "passes fell from 5 to 2, failures rose from 0 to 2" in re.sub("<[^>]*>", "", page)
    counts = re.findall(r'href="([^"]*)" data-cases="(\d+)"', page)
    assert len(counts) == 6
    for address, size in counts:
        listing = client.get(unescape(address)).text.partition('id="results"')[2]
        assert listing.count('class="case"') == int(size), address
    assert re.findall(r'href="/diff\?base=2&amp;head=4".*?cy="([\d.]+)%"', page, re.S) == ["100.0", "50.0"]


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_badges_say_what_was_measured_and_nothing_else(client, history, database):
    odd = '<a href="x">]) &'
    add_check(database, history.finished(odd), "a", "success")
    add_check(database, history.finished(odd, abs="wrong", add="unsupported"), "b", "failure")
    add_check(database, history.finished(odd, only=["add"]), "c", "success", pull_request=7)

    assert badge(client, "score", backend=odd) == f"onnx on {odd}: 60.0% pass, 1 failing"
    assert badge(client, "score", backend="cuda\0") == "onnx on cuda\\x00: untested"
    assert badge(client, "branch", project="p", branch="main") == "p main: failure"
    assert badge(client, "branch", project="p", branch="new") == "p new: unchecked"
    expected = {
        "abs": "1/2 pass, 1 failing",
        "Add": "unsupported",
        "RandomNormal": "disputed",
        "If": "untested",
    }
    for operator, words in expected.items():
        assert badge(client, "operator", backend=odd, operator=operator).endswith(f": {words}")
    offered = re.findall(
        r"<pre>\[!\[opverdict\]\(([^() ]+)\)\]\(([^() ]+)\)<", client.get("/badges?operator=Abs").text
    )
    assert len(offered) == 3
    for address in (address.replace("&amp;", "&") for pair in offered for address in pair):
        assert client.get(address).status_code == 200, address


def test_without_a_url_a_badge_has_the_address_that_the_proxy_was_asked_for(tmp_path):
    with open_house(tmp_path, public=True) as house:
        History(house.database).finished("cpu")
        page = house.client.get("/badges", headers={"Host": "verdicts.test", "X-Forwarded-Proto": "https"})

    assert "(https://verdicts.test/badges/score.svg?backend=cpu" in page.text
