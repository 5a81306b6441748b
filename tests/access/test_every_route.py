"""The routes come from the app, and what each should need from its address, not from its declaration."""

import pytest

from opverdict_app.access.callers import needs
from support.house import CHECK, SCOPES, address, open_house

OPEN = {"/healthz", "/static", "/sign-in", "/sign-out"}
READING = ("GET", "HEAD")
QUESTIONS = {("POST", "/model"), ("POST", "/api/v1/models")}  # they change no result


def guarded(house):
    found = [(method, address(route)) for method, route in house.routes() if route.path not in OPEN]
    assert {("GET", "/"), ("POST", "/api/v1/checks"), ("PUT", "/api/v1/worker/status")} < set(found)
    return found


def may_use(method, path):
    """The scopes that may, at most."""
    if path.startswith("/api/v1/worker/"):
        return {"worker", "admin"}
    if (method not in READING and (method, path) not in QUESTIONS) or path.startswith("/api/v1/uploads/"):
        return {"trigger", "admin"}
    return {"read", "trigger", "admin"}


def statuses(house, headers, routes):
    return {route: house.client.request(*route, headers=headers).status_code for route in routes}


def test_every_route_refuses_a_missing_unknown_or_revoked_token(house):
    revoked = house.token("admin")
    session = house.session(revoked)
    for headers in (house.bearer(revoked), session):
        assert house.client.get("/runs", headers=headers).status_code == 200
    house.revoke(revoked)

    for headers in ({}, house.bearer(""), house.bearer("opv_1"), house.bearer(revoked), session):
        assert statuses(house, headers, guarded(house)) == dict.fromkeys(guarded(house), 401)


@pytest.mark.parametrize("scope", SCOPES)
@pytest.mark.slow
def test_every_route_refuses_the_wrong_scope(house, scope):
    wrong = [route for route in guarded(house) if scope not in may_use(*route)]
    right = [route for route in guarded(house) if scope in may_use(*route)]

    assert statuses(house, house.bearer(scope), wrong) == dict.fromkeys(wrong, 403)
    let_in = statuses(house, house.bearer(scope), right)
    assert {route: status for route, status in let_in.items() if status in (401, 403, 500)} == {}


@pytest.mark.parametrize("options", [{"on_loopback": True, "scopes": ()}, {"public": True}])
def test_free_reading_opens_nothing_else(tmp_path, options):
    with open_house(tmp_path, **options) as house:
        answers = statuses(house, {}, guarded(house))

    refused = {route for route, status in answers.items() if status in (401, 403)}
    closed = QUESTIONS - {("POST", "/model")} if "on_loopback" in options else QUESTIONS
    assert refused == {route for route in answers if "read" not in may_use(*route)} | closed


def test_a_cookie_alone_writes_nowhere(house):
    writing = [route for route in guarded(house) if route[0] not in READING]

    answers = statuses(house, house.session("admin"), writing)

    assert answers == {route: 401 if route[1].startswith("/api/") else 403 for route in writing}


def test_a_stolen_cookie_cannot_write_to_the_api_with_what_its_pages_hold(house):
    writing = [route for route in guarded(house) if route[0] not in READING and "/api/" in route[1]]
    session = house.session("admin")
    stolen = session | {"X-CSRF-Token": house.csrf(session), "Sec-Fetch-Site": "same-origin"}

    assert set(statuses(house, stolen, writing).values()) == {401}
    assert "Authorize" in house.client.post("/api/v1/checks", json=CHECK, headers=stolen).json()["detail"]


def test_a_new_route_is_closed_until_it_declares_a_scope(tmp_path):
    with open_house(tmp_path) as house:
        house.app.post("/api/v1/forgotten")(lambda: "done")
        house.app.post("/api/v1/declared", dependencies=[needs("admin")])(lambda: "done")
        post, admin = house.client.post, house.bearer("admin")

        assert post("/api/v1/forgotten", headers=admin).status_code == 403
        assert post("/api/v1/declared", headers=house.bearer("trigger")).status_code == 403
        assert post("/api/v1/declared", headers=admin).json() == "done"


def test_every_answer_carries_a_strict_policy(house):
    for route in [*guarded(house), ("GET", "/static/css/base.css"), ("GET", "/nowhere")]:
        policy = house.client.request(*route, headers=house.bearer("read")).headers["content-security-policy"]

        assert policy.startswith("default-src 'self';")
        assert "unsafe" not in policy
        assert ("data:" in policy) == (route == ("GET", "/docs"))


def test_the_openapi_document_names_each_route_s_scope(house):
    paths = house.client.get("/api/v1/openapi.json", headers=house.bearer("read")).json()["paths"]

    assert paths["/api/v1/checks"]["post"]["security"] == [{"bearer": ["trigger"]}]
    assert paths["/api/v1/checks"]["get"]["security"] == [{"bearer": ["read"]}]
    assert "security" not in paths["/healthz"]["get"]
