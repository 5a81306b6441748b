import re
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect
from sqlalchemy import update

from opverdict_app.access.tables import sessions
from support.faults import wait_until
from support.house import CHECK, open_house


def state_of(house, check):
    return house.client.get(f"/api/v1/checks/{check}", headers=house.bearer("read")).json()["state"]


def test_a_form_needs_its_own_session_s_field_and_origin(house):
    check, session = house.new_check(), house.session("trigger")
    own, other = house.csrf(session), house.csrf(house.session("trigger"))

    def cancel(csrf, **headers):
        path = f"/checks/{check}/cancel"
        return house.client.post(path, data={"csrf": csrf}, headers=session | headers).status_code

    assert [cancel(""), cancel("é"), cancel(other)] == [403] * 3
    assert cancel(own, Origin="http://localhost:9") == cancel(own, Origin="null") == 403
    assert cancel(own, **{"Sec-Fetch-Site": "same-site"}) == 403
    assert state_of(house, check) == "queued"
    assert cancel(own, Origin="http://localhost") == 303
    assert state_of(house, check) == "cancelled"


def test_a_reader_s_session_cannot_act(house):
    check, session = house.new_check(), house.session("read")

    answer = house.client.post(f"/checks/{check}/cancel", data={"csrf": house.csrf(session)}, headers=session)

    assert (answer.status_code, state_of(house, check)) == (403, "queued")


def test_a_worker_or_another_site_cannot_sign_in(house):
    for scope, headers in [("worker", {}), ("admin", {"Sec-Fetch-Site": "cross-site"})]:
        answer = house.client.post("/sign-in", data={"token": house.tokens[scope]}, headers=headers)

        assert answer.status_code == 403
        assert "set-cookie" not in answer.headers


@pytest.mark.parametrize("target", ["//other.test", "/\\other.test", "/\t/other.test", "http://other.test"])
def test_signing_in_leads_to_no_other_site(house, target):
    answer = house.client.post("/sign-in", data={"token": house.tokens["read"], "next": target})
    house.client.cookies.clear()

    assert answer.headers["location"] == "/"


def test_a_session_ends_on_signing_out_or_with_age(house):
    left, aged = house.session("read"), house.session("read")

    house.client.post("/sign-out", data={"csrf": house.csrf(left)}, headers=left)
    assert [house.client.get("/", headers=session).status_code for session in (left, aged)] == [401, 200]
    with house.database.write() as connection:
        connection.execute(update(sessions).values(expires_at=datetime.now(UTC)))
    assert house.client.get("/", headers=aged).status_code == 401


def test_a_link_signs_in_once_and_only_to_read(tmp_path, database_url):
    with open_house(tmp_path, database_url) as house:
        link, aged, check = house.link(), house.link(), house.new_check()
        secret = link.partition("#")[2]
        for headers in ({"Cookie": f"opverdict_session={secret}"}, house.bearer(secret)):
            assert house.client.get("/runs", headers=headers).status_code == 401
        assert "set-cookie" not in house.client.get(link).headers  # as a preview does

        session = house.session(link)

        assert house.client.get("/api/v1/runs", headers=session).status_code == 200
        form = {"csrf": house.csrf(session)}
        assert house.client.post(f"/checks/{check}/cancel", data=form, headers=session).status_code == 403
        with house.database.write() as connection:
            connection.execute(
                update(sessions).where(sessions.c.is_link).values(expires_at=datetime.now(UTC))
            )
        for spent in (link, aged, "#" + session["Cookie"].partition("=")[2]):
            answer = house.client.post("/sign-in", data={"token": spent})
            assert (answer.status_code, "has expired or has been used" in answer.text) == (401, True)


def test_a_token_s_life_from_the_command_line_to_a_browser(cli, page, browser_errors):
    # The url makes reading need a token, and a suite that cannot be built makes the check end at once.
    cli.configure('[service]\nurl = "http://verdicts.test"\n[suites.gone]\npath = "gone"\n')
    printed = cli("token", "create", "<b>ci</b>", "--scope", "trigger").stdout
    secret, url = printed.removesuffix("\n"), cli.listen()
    bearer = {"Authorization": f"Bearer {secret}"}
    made = page.request.post(f"{url}/api/v1/checks", data=CHECK | {"suites": ["gone"]}, headers=bearer)
    assert made.status == 202, made.text()

    wait_until(lambda: "another link" in cli.logs())
    [link] = re.findall(r"http://verdicts.test(/sign-in#\w+)", cli.logs())
    page.goto(url + link)
    expect(page).to_have_url(f"{url}/sign-in")
    page.get_by_role("button", name="Sign in").click()
    expect(page.locator(".account")).to_contain_text("sign-in link")
    assert cli("token", "link", "--revoke").returncode == 0

    page.goto(f"{url}/checks/1")
    page.get_by_label("Token").fill("opv_1")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_have_text("That token is unknown or has been revoked.")
    page.get_by_label("Token").fill(f" {secret} ")
    page.keyboard.press("Enter")
    expect(page).to_have_url(f"{url}/checks/1")
    expect(page.locator(".account")).to_contain_text("<b>ci</b>")
    assert page.evaluate("document.cookie") == ""
    page.get_by_role("button", name="Run again").click()
    expect(page).to_have_url(f"{url}/checks/2")

    page.goto(f"{url}/runs")

    page.locator("[name=csrf]").evaluate("field => field.value = 'stale'")
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_text("This form is out of date")).to_be_visible()

    listed = cli("token", "list").stdout
    assert "<b>ci</b>" in listed
    assert secret not in listed
    [cookie] = page.context.cookies()
    stored = b"".join(path.read_bytes() for path in cli.home.glob("opverdict.sqlite3*"))
    assert b"<b>ci</b>" in stored
    assert not any(text.encode() in stored for text in (secret[4:], cookie["value"]))

    assert cli("token", "revoke", "2").returncode == 2
    assert cli("token", "revoke", "<b>ci</b>").returncode == 0
    page.goto(f"{url}/runs")
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    assert page.request.get(f"{url}/api/v1/runs", headers=bearer).status == 401
    assert all("status of 40" in error for error in browser_errors), browser_errors
    browser_errors.clear()
