import re

import pytest
from alembic import command
from alembic.config import Config
from playwright.sync_api import expect

from gate.pages.story import text_of
from opverdict_app.base.settings import MIGRATIONS
from opverdict_app.gate.tables import acknowledgements
from opverdict_app.upkeep.store import delete_check

on_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


@pytest.fixture(autouse=True)
def regressions(story):
    """1 and 2 share a cause."""
    story.commit("c1")
    story.commit("c2", "c1", failing=["abs", "abs_int", "add"])


def put(house, number, **body):
    path = f"/api/v1/regressions/{number}/acknowledgement"
    return house.client.put(path, json=body, headers=house.bearer("trigger"))


def test_the_api_acknowledges_one_or_a_cause_and_withdraws(house, story):
    def notes():
        return [each["note"] for each in story.listed()]

    [given] = put(house, 2, note=" a\0b ", ticket="ORT-1").json()["regressions"]
    assert (given["ticket"], given["acknowledged_by"]) == ("ORT-1", "trigger")
    assert notes() == [None, "a\\x00b", None]
    put(house, 2, note="both", whole_cause=True)
    assert notes() == ["both", "both", None]
    house.client.delete("/api/v1/regressions/1/acknowledgement", headers=house.bearer("trigger"))
    assert notes() == [None, "both", None]

    story.commit("c3", "c2", failing=["abs", "abs_int"])
    refusals = [(1, " "), (9, "x"), (2**63, "x"), (3, "x"), (1, "x" * 1001)]
    assert [put(house, at, note=note).status_code for at, note in refusals] == [400, 404, 404, 409, 422]


def said(record):
    return [(each["action"], each["by"], each["note"]) for each in record["history"]]


def test_the_history_keeps_every_answer_and_a_stale_one_is_refused(house, story):
    def press(button, seen, who="trigger", **fields):
        form = {"seen": seen, **fields}
        return house.client.post(f"/regressions/1/{button}?check=2", data=form, headers=house.bearer(who))

    def look():
        page = house.client.get("/checks/2", headers=house.bearer("trigger")).text
        return re.search(r'name="seen" value="(\d+)"', page)[1]

    before = look()
    for _ in range(2):  # a double click
        assert press("accept", before, note="first").headers["location"] == "/checks/2#regression-1"
    late = press("accept", before, "admin", note="second")
    assert late.status_code == 409
    for told in ("trigger has accepted this since you looked", "first", "You wrote:second"):
        assert told in text_of(late)

    stale = look()
    assert put(house, 1, note="newer", seen=0).status_code == 409
    for _ in range(2):
        put(house, 1, note="newer", whole_cause=True).raise_for_status()
    assert press("withdraw", stale).status_code == 409
    path = f"/api/v1/regressions/1/acknowledgement?seen={stale}"
    assert house.client.delete(path, headers=house.bearer("admin")).status_code == 409
    assert story.listed()[0]["note"] == "newer"
    assert press("withdraw", look(), "admin").status_code == 303
    odd = house.client.post("/regressions/1/withdraw?path=x", headers=house.bearer("admin"))
    assert odd.status_code == 303

    history = [
        ("accepted", "trigger", "first"),
        ("accepted", "trigger", "newer"),
        ("withdrawn", "admin", None),
    ]
    assert [said(each) for each in story.listed()] == [history, history, []]
    assert re.search("History admin withdrew.*newer.*first", story.text("/regressions"))
    reader = house.client.get("/checks/2", headers=house.session("read"))
    assert "signed in for reading only. Sign in with a trigger token to accept it" in text_of(reader)

    # A release branch takes the history over, and keeps it when the first check is pruned.
    put(house, 1, note="for good")
    story.commit("r1", "c2", branch="release/1", failing=["abs"])
    with house.database.write() as connection:
        delete_check(connection, 2)
    [carried] = story.listed()
    assert said(carried) == [*history, ("accepted", "trigger", "for good")]
    assert story.stored(acknowledgements.c.record_id) == {carried["id"]}


def test_the_migration_begins_each_history_with_what_stands(house, story):
    put(house, 1, note="known")
    put(house, 2, note="overwritten")
    put(house, 2, note="later", accept=False)
    with house.database.write() as connection:
        acknowledgements.drop(connection)
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(MIGRATIONS))
        command.stamp(config, "0012")
        command.upgrade(config, "0013")

    first, second, third = story.listed()
    assert (said(first), said(third)) == ([("accepted", "trigger", "known")], [])
    assert first["history"][0]["at"] == first["acknowledged_at"]
    assert said(second) == [("accepted", "trigger", None), ("noted", "trigger", "later")]


@on_sqlite
def test_a_refused_rerun_is_explained_on_the_page_of_its_check(house):
    with house.database.write() as connection:
        connection.exec_driver_sql("UPDATE checks SET is_submitted = true")
    answer = house.client.post("/checks/2/rerun", headers=house.bearer("trigger"))
    assert answer.status_code == 409
    assert re.search("not run again: check 2 was submitted.*3 regressions", text_of(answer))


@on_sqlite
def test_only_a_web_address_becomes_a_link(house):
    for ticket, is_link in {
        "HTTPS://t.example/1": True,
        "javascript:alert(1)": False,
        "//t.example": False,
    }.items():
        put(house, 1, note="<b>mine</b>", ticket=ticket)
        for path in ("/regressions?show=accepted", "/checks/2"):
            page = house.client.get(path).text
            assert ticket in page
            assert (f'href="{ticket}"' in page) == is_link
            assert "<b>mine" not in page


@on_sqlite
def test_a_signed_in_user_accepts_and_withdraws_on_a_phone(
    house, story, serve, tmp_path, new_page, browser_errors
):
    (tmp_path / "public.toml").write_text("[service]\npublic = true\n")
    url = serve(tmp_path, {"OPVERDICT_CONFIG": tmp_path / "public.toml"})
    page = new_page(viewport={"width": 375, "height": 700})
    for path in ("/checks/2", "/timeline", "/regressions?project=ort"):
        page.goto(url + path)
        assert page.evaluate("document.documentElement.scrollWidth") == 375, path
    cause = page.locator("#regression-1")
    cause.get_by_role("link", name="Sign in").click()
    page.get_by_label("Token").fill(house.tokens["trigger"])
    page.keyboard.press("Enter")

    def answer(applies_to, button):
        cause.get_by_text("Accept…").click()
        cause.get_by_label("Note").fill("A fix is in review")
        cause.get_by_label("Ticket").fill("https://tickets.example/7")
        cause.get_by_label("Applies to").select_option(label=applies_to)
        cause.get_by_role("button", name=button, exact=True).click()

    cause.get_by_text("Accept…").click()
    cause.get_by_role("button", name="Accept", exact=True).click()
    expect(page.locator(".heading + [role=alert]")).to_contain_text("Give a note or a ticket")
    cause.get_by_label("Note").fill("Für später & <b>")
    page.context.clear_cookies()
    cause.get_by_role("button", name="Only leave the note").click()
    page.get_by_label("Token").fill(house.tokens["read"])
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_have_text("Your form needs a trigger token.")
    page.get_by_label("Token").fill(house.tokens["trigger"])
    page.keyboard.press("Enter")
    expect(page.get_by_label("Note")).to_have_value("Für später & <b>")
    expect(page.locator("#effect")).to_contain_text("will leave a note on regression 1 and the others")
    expect(page.locator("#effect a")).to_have_attribute("href", re.compile("^/regressions/cases"))
    page.get_by_role("button", name="Send it now").click()
    expect(page).to_have_url(f"{url}/regressions?project=ort#regression-1")
    expect(cause).to_contain_text("Für später & <b>")
    assert [re.search(r"status of (\d+)", each)[1] for each in browser_errors] == ["400", "401", "403"]
    browser_errors.clear()

    answer("abs_int on cpu", "Only leave the note")
    expect(cause).to_contain_text("trigger left a note on abs_int")
    assert not any(each["acknowledged_by"] for each in story.listed())

    answer("The whole cause", "Accept")
    expect(page).to_have_url(f"{url}/regressions?project=ort&show=accepted#regression-1")
    expect(cause).to_contain_text("trigger accepted this")
    expect(cause.get_by_role("link", name="https://tickets.example/7").first).to_be_visible()
    assert [each["acknowledged_by"] for each in story.listed()] == ["trigger", "trigger", None]

    cause.get_by_role("button", name="Withdraw").click()
    expect(page).to_have_url(f"{url}/regressions?project=ort#regression-1")
    expect(cause.locator(".acknowledged")).to_have_count(0)
    expect(cause.locator(".history")).to_contain_text("A fix is in review")
    assert not any(each["note"] for each in story.listed())
