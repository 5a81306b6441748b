import pytest

from support.house import open_house


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    with open_house(tmp_path_factory.mktemp("local"), on_loopback=True, scopes=()) as house:
        yield house


@pytest.mark.parametrize("host", ["localhost:8000", "LOCALHOST", "127.0.0.1:1", "[::1]:8000", "a.localhost"])
def test_loopback_answers_to_its_own_names(local, host):
    assert local.client.get("/api/v1/runs", headers={"Host": host}).status_code == 200


@pytest.mark.parametrize("host", ["other.test", "localhost.other.test", "127.0.0.1.other.test", "[", ""])
def test_loopback_refuses_other_names(local, host):
    for path in ("/", "/api/v1/runs"):
        answer = local.client.get(path, headers={"Host": host})

        assert answer.status_code == 400
        assert "Unknown host" in answer.text


def test_a_proxy_ends_free_reading(local):
    assert local.client.get("/api/v1/runs", headers={"X-Forwarded-For": "192.0.2.1"}).status_code == 401


def test_a_wrong_token_is_reported_where_none_is_needed(local):
    answer = local.client.get("/api/v1/runs", headers=local.bearer("opv_1"))

    assert (answer.status_code, answer.json()["detail"]) == (401, "The token is unknown or has been revoked.")


def test_a_url_on_another_host_is_a_known_name_and_needs_tokens(tmp_path):
    with open_house(tmp_path, on_loopback=True, url="https://verdicts.test") as house:
        named = {"Host": "verdicts.test"}

        assert house.client.get("/", headers=named | house.bearer("read")).status_code == 200
        assert house.client.get("/", headers=named).status_code == 401
        assert house.client.get("/").status_code == 401
        signed_in = house.client.post("/sign-in", data={"token": house.tokens["read"]})
        assert "Secure" in signed_in.headers["set-cookie"]


def test_the_first_token_ends_free_reading_for_good_and_a_link_does_not(tmp_path, database_url):
    with open_house(tmp_path, database_url, on_loopback=True, scopes=()) as house:

        def statuses():
            asked = [("GET", "/"), ("GET", "/api/v1/runs"), ("GET", "/metrics"), ("POST", "/model")]
            return [house.client.request(*each).status_code for each in asked]

        house.session(house.link())
        assert statuses() == [200, 200, 200, 400]
        token = house.token("worker")
        assert statuses() == [401] * 4
        house.revoke(token)
        assert statuses() == [401] * 4
        assert "opverdict token link" in house.client.get("/").text


def test_a_public_service_takes_no_visitor_for_its_owner(tmp_path):
    with open_house(tmp_path, on_loopback=True, scopes=(), public=True) as house:
        assert [house.client.request(method, "/model").status_code for method in ("GET", "POST")] == [
            200,
            401,
        ]
