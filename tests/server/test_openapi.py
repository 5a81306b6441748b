"""The OpenAPI document says what the API does, and its viewer can call the API."""

import json
import re

import pytest
import schemathesis
from jsonschema import Draft202012Validator
from playwright.sync_api import expect

from gate.pages.story import Story
from opverdict_app.server.listening import listen
from opverdict_app.server.openapi_texts import OWN_ERRORS
from opverdict_app.server.web import web_thread
from support.house import open_house
from support.records import case
from timing.clocked import Clocked


@pytest.fixture(scope="module")
def house(tmp_path_factory):
    """With what the examples name."""
    with open_house(tmp_path_factory.mktemp("api")) as house:
        story = Story(house)
        story.cases = [*story.cases, case("test_abs", ["Abs"]), case("test_resize", ["Resize"])]
        story.commit("c1", project="acme/rt")
        story.commit("c2", "c1", project="acme/rt", failing=["test_abs"])
        Clocked(house.database).timed(2, 20)
        yield house


@pytest.fixture(scope="module")
def document(house):
    return house.client.get("/api/v1/openapi.json", headers=house.bearer("read")).json()


def operations(document):
    return [
        (method, path, each) for path, found in document["paths"].items() for method, each in found.items()
    ]


def model_of(document, content):
    name = re.search(r"schemas/(\w+)", json.dumps(content))
    return name and document["components"]["schemas"][name[1]]


def test_the_document_is_valid_and_so_is_each_example(house, document):
    schemathesis.openapi.from_dict(document).validate()

    parameters = [
        each["schema"] for *_, found in operations(document) for each in found.get("parameters", ())
    ]
    for schema in [*parameters, *document["components"]["schemas"].values()]:
        for example in schema.get("examples", ()):
            Draft202012Validator(schema | {"components": document["components"]}).validate(example)
            assert "properties" not in schema or example.keys() <= schema["properties"].keys()
    assert not re.search(r"</?[a-z]+>|&\w+;", json.dumps(document))
    used = {tag for *_, each in operations(document) for tag in each["tags"]}
    assert used == {tag["name"] for tag in document["tags"]}
    assert OWN_ERRORS.keys() <= {route.name for _, route in house.routes()}


def test_each_route_takes_its_examples_and_requires_just_what_it_says(house, document):
    statuses = {}
    for method, path, operation in operations(document):
        parameters = operation.get("parameters", ())
        content = operation.get("requestBody", {}).get("content")
        model = model_of(document, content)
        if content and not model:
            continue  # an upload

        def send(query, body=model and model["examples"][0], where=(method, path, operation)):
            method, path, operation = where
            values = {each["name"]: each.get("example", "0" * 64) for each in operation.get("parameters", ())}
            answer = house.client.request(
                method, path.format(**values), params=query, json=body, headers=house.bearer("admin")
            )
            described = operation["responses"][str(answer.status_code)]
            assert not answer.content or answer.headers["content-type"].split(";")[0] in described["content"]
            return answer.status_code

        asked = {each["name"]: each for each in parameters if each["in"] == "query"}
        needed = {name: each["example"] for name, each in asked.items() if each["required"]}
        statuses[method, path] = send(needed)
        for name in needed:
            assert send({key: needed[key] for key in needed.keys() - {name}}) == 422, (path, name)
        examples = {name: each["schema"].get("examples") for name, each in asked.items()}
        if method == "get" and asked:
            assert send({name: each[0] for name, each in examples.items() if each}) != 422, path

    # That one names a pack that nobody has uploaded.
    assert [route for route, status in statuses.items() if status in (400, 422)] == [
        ("post", "/api/v1/uploads/suites")
    ]
    assert statuses["post", "/api/v1/checks"] == 202
    assert statuses["put", "/api/v1/regressions/{regression_id}/acknowledgement"] == 200
    assert statuses["get", "/api/v1/support/cases"] == 200


def try_out(page, operation):
    block = page.locator(f".opblock[id*='-{operation}_']")
    if block.locator(".execute").count() == 0:
        block.locator(".opblock-summary-control").click()
        block.locator(".try-out__btn").click()
    with page.expect_response("**/api/v1/checks*") as sent:
        block.locator(".execute").click()
    status = sent.value.status
    block.locator(".live-responses-table .response-col_status", has_text=str(status)).wait_for()
    return status


@pytest.fixture
def served(tmp_path):
    """Without the background jobs, which would run the checks."""
    with (
        open_house(tmp_path, scopes=()) as house,
        listen("127.0.0.1", 0) as listener,
        web_thread(house.service, listener),
    ):
        yield house, f"http://127.0.0.1:{listener.getsockname()[1]}"


def test_the_viewer_calls_the_api_openly_with_a_token_and_signed_in(served, page, browser_errors):
    (house, url), requested = served, []
    page.set_default_timeout(120_000)
    page.on("request", lambda request: requested.append(request.url))
    page.goto(f"{url}/docs?url={url}/other.json&configUrl={url}/other.json")

    assert try_out(page, "find_checks") == 200
    assert try_out(page, "create_check") == 401
    assert ["401" in error for error in browser_errors] == [True]
    browser_errors.clear()

    secret = house.token("trigger")
    page.locator("button.authorize").click()
    page.locator(".modal-ux input").fill(secret)
    page.keyboard.press("Enter")
    page.locator(".modal-ux .btn-done").click()
    assert (try_out(page, "create_check"), try_out(page, "find_checks")) == (202, 200)

    page.goto(f"{url}/sign-in?next=/docs")
    page.get_by_label("Token").fill(secret)
    page.keyboard.press("Enter")
    page.wait_for_url(f"{url}/docs")
    assert (try_out(page, "find_checks"), try_out(page, "create_check")) == (200, 401)
    expect(page.locator(".live-responses-table").filter(has_text="A sign-in only reads")).to_be_visible()
    assert ["401" in error for error in browser_errors] == [True]
    browser_errors.clear()

    page.locator("#theme").click()
    expect(page.locator("html")).to_contain_class("dark-mode")
    assert [each for each in requested if not each.startswith(url) or each == f"{url}/other.json"] == []
