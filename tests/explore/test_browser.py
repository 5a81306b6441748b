"""In Chromium against the real server, with results that the test controls."""

import re

import pytest
from playwright.sync_api import expect

from opverdict.core.case import CaseInfo
from opverdict.core.evidence import Evidence
from opverdict.core.result import Outcome, Result

OPERATORS = "#operators th"


def test_the_matrix_fills_live_and_keeps_the_reader_s_place(page, site):
    url, history = site
    history.cases = [
        CaseInfo(f"case{n}", (f"Op{n:03}",), 13, ("float32",), digest=str(n)) for n in range(120)
    ]
    page.goto(url)
    expect(page.get_by_text("No runs yet")).to_be_visible()
    run = history.start("cpu")
    expect(page.locator("#op-Op070 td")).to_contain_text("not run yet")

    page.keyboard.press("/")
    page.keyboard.type("op0")
    expect(page.locator(OPERATORS)).to_have_count(100)
    history.record(run, 1)
    expect(page.locator("#op-Op000 td")).to_contain_text("1/1")
    expect(page.locator("#q")).to_be_focused()
    cell = page.locator("#op-Op070 td a").first
    cell.focus()
    scrolled = page.locator("#matrix").evaluate("frame => frame.scrollTop")
    history.record(run, case70="wrong")

    expect(page.locator("#op-Op070")).to_contain_text("1 wrong")
    expect(cell).to_be_focused()
    expect(page.locator("#q")).to_have_value("op0")
    expect(page.locator(OPERATORS)).to_have_count(100)
    assert page.locator("#matrix").evaluate("frame => frame.scrollTop") == scrolled > 0
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.wait_for_timeout(1300)  # longer than one period of polling
    assert requests == []


def test_hostile_text_stays_text(page, site):
    url, history = site
    hostile = "\"'><img src=x onerror=alert(1)>{{7*7}}/../?#"
    history.cases = [CaseInfo(hostile, (hostile,), 1, (hostile,), digest="a")]
    failure = Result(Outcome.CRASH, hostile, evidence=Evidence(log=hostile))
    history.finished("old", suite=hostile)
    history.finished(hostile, suite=hostile, **{hostile: failure})
    history.broken(f"{hostile}2", hostile, suite=hostile)

    for path in ("/runs", "/runs/2", "/runs/3", "/diff?base=1&head=2", "/diff", "/"):
        page.goto(url + path)
        expect(page.locator("main")).to_contain_text(hostile)
        expect(page.locator("main img")).to_have_count(0)
    page.locator("#operators td.failing a").first.click()
    expect(page.locator("h1")).to_have_text(hostile)
    expect(page.locator(".message")).to_have_text(hostile)


def test_filters_live_in_the_address_with_and_without_scripts(new_page, site):
    url, history = site
    history.finished("cpu", add="wrong", gelu="wrong")

    for scripts in (True, False):
        page = new_page(java_script_enabled=scripts)
        page.goto(url)
        page.get_by_label("Failing").check()
        page.get_by_label("Filter operators").fill("a")
        page.keyboard.press("Enter")
        expect(page.locator(OPERATORS)).to_have_text(["Add"])
        expect(page).to_have_url(re.compile(r"\?suite=onnx&q=a&show=failing&dtype=&opset=$"))
        page.reload()
        expect(page.locator(OPERATORS)).to_have_text(["Add"])

        page.goto(f"{url}/runs/1")
        page.get_by_label("Outcome").select_option("wrong")
        page.get_by_label("Filter names and messages").fill("gelu")
        page.keyboard.press("Enter")
        expect(page.locator("#results .case")).to_have_text(["gelu"])


@pytest.fixture
def stopping_server(page):
    yield
    assert page.is_closed(), "an open page would report the stopped server as an error"


def test_pages_close_before_a_fixture_that_was_set_up_later(page, stopping_server):
    assert not page.is_closed()
