import json

import pytest
from fastapi import APIRouter
from hypothesis import given
from hypothesis import strategies as st

from opverdict_app.access.callers import needs
from opverdict_app.access.limits import MAX_BODY, MAX_NESTING, is_too_deep
from support.house import CHECK, address, open_house

JSON = {"Content-Type": "application/json"}


@pytest.mark.parametrize("is_chunked", [False, True])
@pytest.mark.parametrize(("size", "status"), [(MAX_BODY, 201), (MAX_BODY + 1, 413)])
def test_a_body_may_reach_its_limit(house, size, status, is_chunked):
    body = json.dumps({"project": "p", "commit": "c", "packages": ["toy==1"]}).ljust(size).encode()

    answer = house.client.post(
        "/api/v1/builds", content=iter([body]) if is_chunked else body, headers=JSON | house.bearer("trigger")
    )

    assert answer.status_code == status


def test_every_route_with_a_body_refuses_a_huge_one_unread(house):
    paths = house.app.openapi()["paths"]
    taking = [
        (method, route)
        for method, route in house.routes()
        if method not in ("GET", "HEAD")
        and (route.path not in paths or "requestBody" in paths[route.path][method.lower()])
    ]
    headers = house.bearer("admin") | {"Content-Length": str(2**40)}
    name = {"name": "a-1-py3-none-any.whl"}

    answers = {
        route.path: house.client.request(method, address(route), headers=headers, params=name).status_code
        for method, route in taking
    }

    assert "/sign-in" in answers
    assert answers == dict.fromkeys(answers, 413)


def test_a_route_may_raise_its_own_limit(tmp_path):
    router = APIRouter(dependencies=[needs("trigger")])

    @router.post("/api/v1/large", max_body_size=2 * MAX_BODY)
    def large(body: dict):
        return body

    with open_house(tmp_path) as house:
        house.app.include_router(router)
        headers = JSON | house.bearer("trigger")
        answers = [
            house.client.post("/api/v1/large", content="{}".ljust(2 * MAX_BODY + more), headers=headers)
            for more in (0, 1)
        ]

    assert [answer.status_code for answer in answers] == [200, 413]


def test_deep_json_is_refused(house):
    answer = house.client.post("/api/v1/checks", content="[" * 100_000, headers=JSON | house.bearer("admin"))

    assert (answer.status_code, answer.json()["detail"]) == (
        422,
        "The JSON is nested more than 32 levels deep.",
    )


@given(st.lists(st.text('[]{}"\\a'), min_size=MAX_NESTING - 2, max_size=MAX_NESTING + 2))
def test_brackets_in_text_are_no_nesting(texts):
    document = None
    for level, text in enumerate(texts):
        document = {text: document} if level % 2 else [text, document]

    assert is_too_deep(json.dumps(document).encode()) == (len(texts) > MAX_NESTING)


def test_the_queue_of_checks_is_bounded(tmp_path):
    with open_house(tmp_path, max_queued_checks=1) as house:
        house.new_check()

        assert (
            house.client.post("/api/v1/checks", json=CHECK, headers=house.bearer("admin")).status_code == 429
        )
