import pytest
from playwright.sync_api import expect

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
def test_a_signed_in_user_accepts_and_withdraws_on_a_phone(house, story, serve, tmp_path, new_page):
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

    answer("abs_int on cpu", "Only leave the note")
    expect(cause).to_contain_text("trigger left a note on abs_int")
    assert not any(each["acknowledged_by"] for each in story.listed())

    answer("The whole cause", "Accept")
    expect(page).to_have_url(f"{url}/regressions?project=ort&show=accepted#regression-1")
    expect(cause).to_contain_text("trigger accepted this")
    expect(cause.get_by_role("link", name="https://tickets.example/7")).to_be_visible()
    assert [each["acknowledged_by"] for each in story.listed()] == ["trigger", "trigger", None]

    cause.get_by_role("button", name="Withdraw").click()
    expect(page).to_have_url(f"{url}/regressions?project=ort#regression-1")
    expect(cause).not_to_contain_text("A fix is in review")
    assert not any(each["note"] for each in story.listed())
