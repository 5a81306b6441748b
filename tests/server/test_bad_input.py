"""No input gives a 5xx. `--hypothesis-profile thorough` searches far longer."""

import json
from urllib.parse import quote

import pytest
import schemathesis
from fastapi.dependencies.utils import get_flat_params
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from sqlalchemy import select

from opverdict_app.checks.store import get_check
from opverdict_app.runs.lifecycle import create_run
from opverdict_app.runs.tables import packs
from support.history import History
from support.house import CHECK, address, open_house

pytestmark = pytest.mark.slow

NUMBERS = [-1, 2**31, 2**63, -(10**30), 10**400]
TEXTS = ["a\0b", "\ud800", "x" * 5000]
IN_ADDRESS = [*map(str, NUMBERS), "a%00b", "%ED%A0%80", "%FF", "x" * 5000]


@pytest.fixture
def house(database_url, tmp_path):
    """With two finished runs, and check 1, whose run 3 waits for a worker."""
    with open_house(tmp_path, database_url, max_queued_checks=10**6) as house:
        history = History(house.database)
        history.finished("cpu")
        history.finished("reference", abs="wrong")
        check_id = house.new_check()
        with house.database.write() as connection:
            pack_id, check = connection.scalar(select(packs.c.id)), get_check(connection, check_id)
            create_run(connection, "cpu", "onnx", pack_id, range(6), check=check, slots=6)
        house.client.headers.update(house.bearer("admin"))
        yield house


def test_schemathesis_finds_no_server_error(house):
    schema = schemathesis.openapi.from_dict(house.app.openapi())
    schema.app, schema.location = house.app, "/api/v1/openapi.json"
    examples = settings().max_examples // (
        12 if house.service.settings.database_url.startswith("sqlite") else 30
    )
    seen = set()
    for operation in (found.ok() for found in schema.get_all_operations()):
        for mode in schemathesis.GenerationMode:
            if mode.is_negative and not (operation.body or operation.query):
                continue

            @settings(max_examples=examples, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
            @given(operation.as_strategy(generation_mode=mode), st.sampled_from([1, 3, None]))
            def ask(case, known_id):
                for name in case.path_parameters if known_id else ():
                    if name.endswith("_id"):
                        case.path_parameters[name] = known_id
                status = case.call(headers=house.bearer("admin")).status_code
                seen.add(status)
                assert status < 500

            ask()

    assert {200, 404, 422} <= seen


def test_no_parameter_of_a_page_or_the_api_gives_a_server_error(house):
    faults, tried = [], 0
    for method, route in house.routes():
        dependant = getattr(route, "dependant", None)
        for name in {field.alias for field in get_flat_params(dependant)} if dependant else ():
            for value in IN_ADDRESS:
                others = {"base": 1, "head": 2} if route.path.endswith("/diff") else {}
                query = "&".join(f"{key}={item}" for key, item in (others | {name: value}).items())
                answer = house.client.request(method, f"{address(route, **{name: value})}?{query}")
                tried += 1
                if answer.status_code >= 500:
                    faults.append((method, route.path, name, value[:20]))
    for value in IN_ADDRESS:
        assert house.client.get(f"/static/{value}").status_code == 404

    assert tried > 300
    assert faults == []


def spoilt(value):
    """Copies of a document, each with one key or value that databases and encoders dislike."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from (value | {key: changed} for changed in spoilt(item))
        yield from (value | {text: "a"} for text in TEXTS)
    elif isinstance(value, list):
        for at, item in enumerate(value):
            yield from ([*value[:at], changed, *value[at + 1 :]] for changed in spoilt(item))
    else:
        yield from TEXTS if isinstance(value, str) else [*NUMBERS, 1e308, float("nan"), float("inf")]


def test_one_spoilt_value_in_a_good_body_gives_no_server_error(house):
    def send(method, path, body):
        headers = {"Content-Type": "application/json"}
        return house.client.request(method, f"/api/v1{path}", content=json.dumps(body), headers=headers)

    def fresh_run():
        with house.database.write() as connection:
            pack_id, check = connection.scalar(select(packs.c.id)), get_check(connection, 1)
            return create_run(connection, "cpu", "onnx", pack_id, [0], check=check, slots=1)

    claim = {"ticket": "t", "host": "h", "environment": {"runtime": "r"}}

    def fresh_shard():
        return send("POST", f"/worker/runs/{fresh_run()}/claim", claim).json()["shard_id"]

    served = {"name": "cpu", "slots": 1, "devices": ["d"], "environment": {"a": "b"}, "fault": "f"}
    commit = {"parents": ["p"], "branch": "b", "pull_request": 1, "merge_base": "m", "history": {"p": ["q"]}}
    row = [0, "wrong", "m", 1.0, 1.0, 1.0, 1.0, 1.0, False, {"log": "l", "n": 1}]
    requests = [
        ("POST", lambda: "/checks", CHECK | commit),
        ("PUT", lambda: "/worker/status", {"id": "i", "host": "h", "version": "1", "backends": [served]}),
        ("POST", lambda: f"/worker/runs/{fresh_run()}/claim", claim),
        ("POST", lambda: f"/worker/runs/{fresh_run()}/break", {"reason": "r"}),
        ("POST", lambda: f"/worker/shards/{fresh_shard()}/complete", {"attempt": 1, "results": [row]}),
    ]
    faults = []
    for method, path, good in requests:
        assert send(method, path(), good).is_success
        for body in spoilt(good):
            if (answer := send(method, path(), body)).status_code >= 500:
                faults.append((answer.url.path, ascii(body)[:300]))

    runs = house.client.get("/api/v1/runs").json()["runs"]
    stored = [f"{prefix}/runs/{run['id']}" for run in runs if run["done"] for prefix in ("", "/api/v1")]
    for path in [*stored, "/", "/runs", "/checks", "/checks/1", "/workers", "/metrics", "/api/v1/checks"]:
        if house.client.get(quote(path)).status_code >= 500:
            faults.append(path)
    assert faults == []
