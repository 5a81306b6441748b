"""What all pages share, in Chromium, on one service behind nginx."""

import re
from contextlib import closing
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from opverdict_app.access.rules import Scope
from opverdict_app.access.store import create_token
from opverdict_app.base.schema import open_database
from opverdict_app.base.settings import sqlite_url
from opverdict_app.runs.rules.run import RunState
from support.checked import CheckedHistory
from support.ports import free_port
from support.proxy import nginx
from support.records import case

HOST = "verdicts.test"
ROWS = "#operators tr:visible"


@pytest.fixture(scope="module")
def served(new_cli, tmp_path_factory):
    http, https = free_port(), free_port()
    with new_cli() as cli, closing(open_database(sqlite_url(cli.home))) as database:
        cli.configure(f'[service]\npublic = true\nurl = "https://{HOST}:{https}"\n')
        history = CheckedHistory(database)
        history.cases = [case(f"case{n:02}", [f"Op{n:02}"]) for n in range(30)]
        for failing in range(3):
            history.finished("cpu", **{f"case{n:02}": "wrong" for n in range(failing)})
        with nginx(tmp_path_factory.mktemp("nginx"), cli.listen(), HOST, http, https):
            yield SimpleNamespace(
                url=f"http://{HOST}:{http}", secure=f"https://{HOST}:{https}", history=history
            )


@pytest.fixture
def failures_expected(browser_errors):
    yield
    browser_errors[:] = [error for error in browser_errors if error.startswith("uncaught")]


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
    return page.locator(":focus")


def test_a_filter_that_fails_shows_no_rows_until_it_is_answered(page, served, failures_expected):
    page.goto(served.url)
    trouble, asked = page.locator("#trouble"), re.compile(r"q=op")
    faults = {
        "cannot be reached": lambda route: route.abort(),
        "status 500": lambda route: route.fulfill(status=500, body="Internal Server Error"),
        "too many requests": lambda route: route.fulfill(status=429),
        "was not this page": lambda route: route.fulfill(body="<h1>Join this network</h1>"),
        "There is no run 99": lambda route: route.continue_(url=f"{served.url}/?run=99"),
    }
    for number, (words, fault) in enumerate(faults.items()):
        page.route(asked, fault)
        page.locator("#q").fill(f"op0{number}")
        expect(trouble).to_contain_text(re.compile(f"The filter was not applied.*{words}", re.I))
        expect(page.locator(f"{ROWS}, #csv:visible")).to_have_count(0)

        page.unroute(asked)
        page.get_by_role("button", name="Try again").click()
        expect(page.locator(ROWS)).to_contain_text([f"Op0{number}"])
        expect(trouble).to_be_hidden()


def test_a_live_page_says_since_when_it_is_stale_and_recovers(page, served, failures_expected):
    history = served.history
    run = history.start("board")
    page.clock.install()
    page.goto(f"{served.url}/?run={run}")
    mark, trouble, own = page.locator(".live"), page.locator("#trouble"), re.compile(r"\?run=")
    expect(mark).to_have_text("Live")

    page.context.set_offline(True)
    expect(trouble).to_contain_text(re.compile(r"Stale since .*\d:\d\d:\d\d.*You are offline"))
    expect(mark).to_have_text("Stale")
    expect(page.locator(ROWS)).to_have_count(30)
    page.context.set_offline(False)
    expect(mark).to_have_text("Live")

    # The refresh brings what the filter asked for, and not the rows from before.
    page.route(own, lambda route: route.abort())
    page.locator("#q").fill("op07")
    expect(trouble).to_contain_text("The filter was not applied")
    page.unroute(own)
    expect(page.locator(ROWS)).to_have_count(1)
    expect(page).to_have_url(re.compile("q=op07"))

    page.route(own, lambda route: None)  # never answered
    page.clock.run_for(7000)
    expect(trouble).to_contain_text("has not answered yet")
    expect(mark).to_have_text("Stale")
    history.end(run, RunState.CANCELLED)


def test_nothing_outlives_a_sign_in(page, serve, tmp_path, failures_expected):
    with closing(open_database(sqlite_url(tmp_path))) as database:
        CheckedHistory(database).finished("secret-backend")
        with database.write() as connection:
            token = create_token(connection, "reader", Scope.READ)
    url = serve(tmp_path)
    page.goto(url)
    page.get_by_label("Token").fill(token)
    with page.expect_event("load"):  # the box is there before its script is
        press(page, "Enter")
    page.locator("#q").fill("abs")
    expect(page).to_have_url(re.compile("q=abs"))
    other, kept = page.context.new_page(), page.context.new_page()
    for each in (other, kept):
        assert "no-store" in each.goto(url).headers["cache-control"]
    assert "no-store" in page.request.get(f"{url}/api/v1/matrix.csv").headers["cache-control"]
    page.goto(f"{url}/runs")

    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    for _ in range(2):
        page.go_back()
        assert "secret-backend" not in page.content()
    assert "q=abs" in page.url
    assert page.evaluate("localStorage.length + sessionStorage.length") == 0

    # Playwright turns the back-forward cache off, so this is only the event that it would send.
    kept.evaluate("setTimeout(() => dispatchEvent(new PageTransitionEvent('pageshow', {persisted: true})))")
    expect(kept.get_by_role("heading", name="Sign in")).to_be_visible()

    other.locator("#q").fill("add")
    expect(other.locator("#trouble")).to_contain_text("You are not signed in any more")
    expect(other.locator("main")).to_be_hidden()
    other.get_by_role("link", name="Sign in").click()
    other.get_by_label("Token").fill(token)
    press(other, "Enter")
    expect(other.locator(ROWS)).to_contain_text(["Add"])


def test_the_help_and_the_menus_close(page, served):
    for address, button, popup in [
        ("/?branch=main", "#focus summary", "#focus nav"),
        ("/runs/3", "[popovertarget]", "#search-help"),
    ]:
        page.goto(served.url + address)
        for close in (lambda: press(page, "Escape"), page.locator("h1").click, page.locator(button).click):
            page.locator(button).click()
            expect(page.locator(popup)).to_be_visible()
            close()
            expect(page.locator(popup)).to_be_hidden()


def test_results_are_two_tab_stops_away_and_a_table_or_a_chart_is_one(page, served):
    for address, first in [("/", "Op00"), ("/runs/3", "case00"), ("/operators/Op05", "case05")]:
        page.goto(served.url + address)
        expect(press(page, "Tab", "Tab", "Enter")).to_have_text(first)

    page.goto(f"{served.url}/runs/3")
    expect(press(page, "/", "ArrowDown", "PageDown", "ArrowUp", "ArrowRight")).to_have_text("Op14")
    expect(page.locator("#arrows")).to_be_visible()
    press(page, "Shift+Tab")
    expect(page.locator("table :focus")).to_have_count(0)

    page.goto(f"{served.url}/trends")
    expect(press(page, "Tab", "Tab", "Enter")).to_have_accessible_name(re.compile("#3.*2 failing"))
    expect(press(page, "ArrowLeft")).to_have_accessible_name(re.compile("#2.*1 failing"))
    expect(page.locator(".score .chart")).to_have_attribute("data-readout", re.compile("#2.*96.6% pass"))
    press(page, "Home", "Tab")
    expect(page.locator(".failures .point:focus")).to_have_count(1)
    press(page, "Enter")
    expect(page).to_have_url(f"{served.url}/diff?base=2&head=3")


def test_on_a_phone_the_navigation_fits_and_headers_stay_in_sight(new_page, served):
    page = new_page(viewport={"width": 320, "height": 500})
    page.goto(f"{served.url}/search?run=1&run=3")
    for tab in page.locator(".top nav a").all():
        expect(tab).to_be_in_viewport(ratio=1)

    for whole in (False, True):
        page.locator("#found").evaluate("(frame, whole) => frame.classList.toggle('whole', whole)", whole)
        page.locator("#case-case29").scroll_into_view_if_needed()
        page.evaluate("scrollTo(0, 1e6)")
        expect(page.locator("#case-case00")).not_to_be_in_viewport()
        expect(page.locator("#column-1")).to_be_in_viewport(ratio=0.95)


def test_a_badge_is_copied_on_plain_http_and_is_current_behind_a_caching_proxy(
    new_page, served, failures_expected
):
    page = new_page(ignore_https_errors=True)
    history = served.history
    history.finished("a (b)", "mine")
    page.goto(f"{served.url}/badges?suite=mine")
    assert page.evaluate("navigator.clipboard") is None

    page.get_by_role("button", name="Copy").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    page.get_by_label("Operator").focus()
    pasted = press(page, "ControlOrMeta+V").input_value()

    image, target = re.fullmatch(r"\[!\[opverdict\]\(([^() ]+)\)\]\(([^() ]+)\)", pasted).groups()
    assert image.startswith(served.secure)
    assert "100% pass" in page.goto(image).text()
    history.finished("a (b)", "mine", case00="wrong")
    again = page.goto(image)
    assert ("1 failing" in again.text(), again.headers["cache-control"]) == (True, "no-cache, no-store")
    page.goto(target)
    expect(page.locator(".trend h2")).to_have_text("a (b)")
