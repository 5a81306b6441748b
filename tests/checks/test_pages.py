import re
from contextlib import closing

from playwright.sync_api import expect

from opverdict_app.access.rules import Scope
from opverdict_app.access.store import create_token
from opverdict_app.base.schema import open_database
from opverdict_app.base.settings import sqlite_url
from opverdict_app.checks.store import update_open_check
from support.checked import CheckedHistory

REGRESSION = {"case": "<abs>", "backend": "cpu", "suite": "onnx", "operators": ["Abs"], "message": "off by 1"}


def test_each_ending_is_explained(client, history):
    findings = {"regressions": [{**REGRESSION, "run": 2, "base_run": 1, "base": "pass", "head": "wrong"}]}
    endings = {
        "No regressions": history.check(history.finished("cpu")),
        "&lt;abs&gt;": history.check(
            history.finished("cpu", abs="wrong"), conclusion="failure", findings=findings
        ),
        "no &lt;wheel&gt;": history.check(
            history.broken("cpu", "x"), conclusion="broken", reason="no <wheel>"
        ),
    }
    for text, check_id in endings.items():
        assert [other for other in endings if other in client.get(f"/checks/{check_id}").text] == [text]
    assert "1 regression<" in client.get("/checks").text
    assert 'href="/checks/2"' in client.get("/runs/2").text
    assert {client.get(f"/checks/{number}").status_code for number in (0, 4, 2**63)} == {404}


def test_the_list_leaves_a_traceback_to_the_page_of_its_check(client, history):
    history.check(conclusion="broken", reason="no driver\nTraceback (most recent call last):")
    assert ">no driver<" in client.get("/checks").text
    assert "Traceback" in client.get("/checks/1").text


def test_the_workers_page_names_checks_that_have_no_run_in_a_queue(client, history, database):
    history.check()
    concluding, unplanned = history.check(conclusion=None), history.check(conclusion=None)
    with database.write() as connection:
        update_open_check(connection, unplanned, is_planned=False)
    listed = re.findall(r"Check (\d+)<.*?waits for ([^<]+)", client.get("/workers").text, re.S)
    assert listed == [(str(concluding), "its conclusion"), (str(unplanned), "its suites")]


def test_the_list_is_narrowed_by_branch(client, history):
    history.check()
    history.check(branch="a&<b>")
    page = client.get("/checks", params={"branch": "a&<b>"}).text
    assert 'id="check-2"' in page
    assert 'id="check-1"' not in page
    assert "a&<b>" not in page


def test_a_check_is_followed_cancelled_and_run_again_on_a_phone(serve, tmp_path, new_page, redis):
    # With a broker and no worker, only this test moves the run on.
    url = serve(tmp_path, {"OPVERDICT_BROKER_URL": redis.url})
    page = new_page(viewport={"width": 375, "height": 700})
    with closing(open_database(sqlite_url(tmp_path))) as database:
        history = CheckedHistory(database)
        history.check(run_id := history.start("cpu", for_workers=True), conclusion=None, branch="long" * 30)
        for path in ("/workers", "/checks", "/checks/1"):
            page.goto(url + path)
            assert page.evaluate("document.documentElement.scrollWidth") == 375, path
        expect(page.get_by_role("navigation", name="Main").get_by_role("link").last).to_be_in_viewport()
        history.record(run_id, 3)
    expect(page.locator("#runs")).to_contain_text("running 50%")
    expect(page.get_by_role("button", name="Cancel")).to_have_count(0)

    page.get_by_role("link", name="Sign in").click()
    with closing(open_database(sqlite_url(tmp_path))) as database, database.write() as connection:
        token = create_token(connection, "ci", Scope.TRIGGER)
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("#conclusion")).to_contain_text("No verdict")
    page.get_by_role("button", name="Run again").click()
    expect(page).to_have_url(f"{url}/checks/2")
