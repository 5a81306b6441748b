"""Tokens that are limited to projects."""

import io
import json
import re
import shutil
import zipfile

import onnx
import pytest
from fastapi import Request
from sqlalchemy import delete, func, insert, select, text, update

from access.tenants import (
    NOBODYS,
    OURS,
    THEIRS,
    delete_all_but_ours,
    fill_project,
    fill_the_rest,
    keep_model,
    rows_of,
    token_for,
)
from checks.things import WHEEL_NAME, wheel
from opverdict.backends.definition import Backend
from opverdict.fleet.transfer import pack_to_tar
from opverdict.suites.catalog import Catalog
from opverdict_app.base.projects import limited_to
from opverdict_app.base.service import Refused
from opverdict_app.checks.service import plan_checks
from opverdict_app.checks.store import name_pack
from opverdict_app.checks.tables import checks, commits
from opverdict_app.models.files import keep_inventory, kept_file
from opverdict_app.models.orders import fill_orders, place_order
from opverdict_app.runs.focus import Focus
from opverdict_app.runs.packs import store_pack
from opverdict_app.runs.tables import results, runs, shards
from opverdict_app.upkeep.retention import cutoff_of, removals
from support.checked import CheckedHistory
from support.house import address, open_house

MODEL = onnx.parser.parse_model(
    '<ir_version: 10, opset_import: ["": 13]> g (float[3] x) => (float[3] y) { y = Abs(x) }'
).SerializeToString()
CASE = """
import numpy as np
from opverdict.cases import node_case

node_case({!r}, "Abs", [np.float32([-1])], [np.float32([1])])
"""
OTHERS = re.compile(f"{THEIRS}|{NOBODYS}", re.IGNORECASE)
# Times, and the keys of forms.
PASSING = re.compile(
    r'(seen"?:? ?|_seconds\S* |_bytes\S* )[\d.e+-]+|name="key" value="\w*"|just now|\d+ \w+ ago'
)

# Parameters that take another value in the routes whose path has the word.
SPECIAL = {
    "/wheels/": {"digest": "wheel", "check_id": "waiting"},
    "/packs/": {"digest": "pack", "check_id": "waiting"},
    "/case": {"run": "submitted"},
    "/backend": {"name": "backend"},
    "/reproducer": {"run": "submitted"},
    "/timings": {"run": "timed"},
    "/cancel": {"check_id": "waiting"},
    "/rerun": {"check_id": "waiting"},
}
ANYONES = {"operator": "Abs", "dtype": "float32", "opset": 13, "case": "small", "file": "log.txt"}
ANYONES |= {"shard_id": 1, "comparison_id": 1}
FILTERS = ("project", "branch", "commit", "backend", "suite", "run", "base", "head")


@pytest.fixture(scope="module")
def packs(tmp_path_factory):
    folder, found = tmp_path_factory.mktemp("packs"), {}
    for mark in (OURS, THEIRS, NOBODYS):
        (folder / f"{mark}.py").write_text(CASE.format(f"{mark}-case"))
        found[mark] = Catalog(folder, {}).provide(str(folder / f"{mark}.py"), print)
    return found


@pytest.fixture(scope="module")
def inventory(tmp_path_factory):
    home = tmp_path_factory.mktemp("model")
    (home / "m.onnx").write_bytes(MODEL)
    return json.loads(kept_file(home, keep_inventory(home, home / "m.onnx", "m.onnx", {})).read_bytes())


@pytest.fixture
def house(tmp_path, database_url):
    with open_house(tmp_path, database_url) as house:
        house.service.config.backends["toy"] = Backend("toy", "onnx-backend", allow_builds=True)
        yield house


def values_for(route, world):
    values = ANYONES | world | ({"name": "Abs"} if route.path.startswith("/operators") else {})
    for word, names in SPECIAL.items():
        if word in route.path and "support" not in route.path:
            values |= {name: world[key] for name, key in names.items()}
    return values


def path_of(route, values):
    unknown = set(re.findall(r"{(\w+)", route.path)) - values.keys()
    assert not unknown, f"the sweep needs a value of {unknown} for {route.path}"
    return address(route, **{name: str(value) for name, value in values.items()})


def queries_of(dependant):
    yield from dependant.query_params
    for each in dependant.dependencies:
        yield from queries_of(each)


def reads_of(route, world):
    """With what it needs alone, and then with each filter set to another's value."""
    values = values_for(route, world)
    fields = {each.alias: each.field_info.is_required() for each in queries_of(route.dependant)}
    needed = {name: values[name] for name, is_required in fields.items() if is_required}
    filters = [{name: values[name]} for name in FILTERS if name in fields.keys() - needed.keys() - {"base"}]
    for extra in ({}, *filters) if world["project"] != OURS and not route.path.endswith(".csv") else [{}]:
        extra |= {"base": values["base"]} if "head" in extra else {}
        yield path_of(route, values), tuple((needed | extra).items())


def writes_of(world):
    """What each route is sent, in an order in which all can succeed."""
    build = {"project": world["project"], "commit": "c", "wheels": [world["wheel"]]}
    named = {"project": world["project"]}
    note, form = {"json": {"note": "known"}}, {"data": {"note": "known"}}
    return {
        "POST /api/v1/checks": {"json": world["request"]},
        "POST /api/v1/builds": {"json": build},
        "POST /api/v1/uploads/runs": {"json": world["submission"]},
        "POST /api/v1/uploads/suites": {"json": {"name": "alike", "pack": world["pack"], **named}},
        "PUT /api/v1/uploads/wheels/{digest}": {
            "params": {"name": WHEEL_NAME, **named},
            "content": world["wheel_bytes"],
        },
        "PUT /api/v1/uploads/packs/{digest}": {"params": named, "content": world["pack_bytes"]},
        "POST /api/v1/models": {"params": named, "content": MODEL},
        "POST /model": {"params": named, "files": {"file": ("m.onnx", MODEL)}},
        "PUT /api/v1/regressions/{regression_id}/acknowledgement": note,
        "PUT /api/v1/slowdowns/{slowdown_id}/acceptance": note,
        "POST /regressions/{regression_id}/accept": form,
        "POST /regressions/{regression_id}/withdraw": {},
        "DELETE /api/v1/regressions/{regression_id}/acknowledgement": {},
        "DELETE /api/v1/slowdowns/{slowdown_id}/acceptance": {},
        **{
            f"POST {prefix}{path}": {}
            for path in (
                "/deliveries/{delivery_id}/retry",
                "/checks/{check_id}/rerun",
                "/checks/{check_id}/cancel",
            )
            for prefix in ("/api/v1", "")
        },
        "POST /api/v1/models/{model_id}/runs": {"params": {"backend": "cpu"}},
        "POST /model/{model_id}/runs": {},
    }


def text_of(answer):
    if answer.headers.get("content-type") == "application/zip":
        with zipfile.ZipFile(io.BytesIO(answer.content)) as archive:
            return repr({name: archive.read(name) for name in sorted(archive.namelist())})
    return PASSING.sub("", answer.content.decode("latin-1"))


@pytest.mark.slow
def test_every_route_shows_and_changes_a_token_s_own_projects_and_no_more(house, packs, inventory):
    home, secret = house.service.settings.home, token_for(house, OURS)
    bearer, session = house.bearer(secret), house.session(secret)
    # Theirs comes first, so it is the project that the matrix follows.
    theirs, ours = (fill_project(house, mark, packs[mark]) for mark in (THEIRS, OURS))
    nobodys = theirs | fill_the_rest(house, packs[NOBODYS])
    for mark, world in {OURS: ours, THEIRS: theirs, NOBODYS: nobodys}.items():
        world["model_id"] = keep_model(house, inventory, mark)
        world["pack_bytes"] = b"".join(pack_to_tar(packs[mark]))
        world["wheel_bytes"] = next(home.glob(f"wheels/{world['wheel']}/*.whl")).read_bytes()

    routes = [each for each in house.routes() if not each[1].path.startswith(("/static", "/sign-"))]
    for method, route in routes:
        if route.path.startswith("/api/v1/worker/"):
            path = path_of(route, values_for(route, ours))
            assert house.client.request(method, path, headers=bearer).status_code == 403
    routes = [each for each in routes if not each[1].path.startswith("/api/v1/worker/")]
    reading = [route for method, route in routes if method == "GET" and hasattr(route, "dependant")]
    writing = {f"{method} {route.path}": route for method, route in routes if method not in ("GET", "HEAD")}
    assert writing.keys() == writes_of(ours).keys(), "the sweep must know each route that writes"

    def read(path, query, headers=None):
        answer = house.client.get(
            path, params=query, headers=headers or (bearer if "/api/" in path else session)
        )
        assert answer.status_code < 500, (path, query)
        return answer.status_code, text_of(answer)

    def write(name, world):
        path = path_of(writing[name], values_for(writing[name], world))
        return house.client.request(name.split()[0], path, headers=bearer, **writes_of(world)[name])

    # A token without limits goes first, so that the caches hold what the other must not get.
    quick = [route for route in reading if "/reproducer" not in route.path]  # those take a child process
    whole = {route.path: read(*next(reads_of(route, theirs)), house.bearer("admin")) for route in quick}
    asked = dict.fromkeys(e for r in reading for world in (ours, theirs, nobodys) for e in reads_of(r, world))
    seen = {each: read(*each) for each in asked}
    own = {route.path: seen[next(reads_of(route, ours))] for route in reading}

    assert {path: answer for path, answer in whole.items() if answer[0] != 200} == {}
    assert [path for path, (status, _) in own.items() if status != 200] == [
        "/comparisons/{comparison_id}",
        "/api/v1/comparisons/{comparison_id}",
    ]
    assert '"preparing":[]' in own["/api/v1/workers"][1].partition('"cuda"')[0]
    everyones = read("/regressions/cases", {"ids": "1-99"})[1]
    assert (OURS in everyones, THEIRS in everyones) == (True, False)
    marked = [path for path, (_, body) in whole.items() if THEIRS in body]
    assert len(marked) > 40
    assert [path for path in marked if OURS not in own[path][1]] == []
    for (path, query), (_, body) in seen.items():
        for _, value in query:  # a page may repeat what it was asked
            body = body.replace(value, "") if isinstance(value, str) else body
        assert not OTHERS.search(re.sub(r"zz[a-z]+0{9,}", "", body)), (path, query)

    before = rows_of(house)
    assert {name: write(name, theirs).status_code for name in writing} == dict.fromkeys(writing, 403)
    assert rows_of(house) == before

    def misuses():
        """In requests for its own project."""
        for world in (theirs, nobodys):
            run = ours["submission"]["runs"][0] | {"pack": world["pack"]}
            for path, body in [
                ("checks", ours["request"] | {"wheels": [world["wheel"]]}),
                ("checks", ours["request"] | {"suites": [world["suite"]]}),
                ("builds", {"project": OURS, "commit": "c", "wheels": [world["wheel"]]}),
                ("uploads/suites", {"name": "taken", "pack": world["pack"]}),
                ("uploads/runs", ours["submission"] | {"runs": [run]}),
            ]:
                answer = house.client.post(f"/api/v1/{path}", json=body, headers=bearer)
                assert answer.status_code == 422, answer.text
                yield answer.text
        yield from (write(name, theirs).text for name in writing if " /api/" in name)

    # No count, status or choice gives the others away either: every answer is the same without them.
    refusals = list(misuses())
    delete_all_but_ours(house)
    for world in (theirs, nobodys):
        shutil.rmtree(home / "wheels" / world["wheel"])
        shutil.rmtree(home / "packs" / world["pack"])
        kept_file(home, world["model_id"]).unlink()
    assert list(misuses()) == refusals
    for each, answer in seen.items():
        if "/reproducer" not in each[0] or answer[0] != 200:
            assert read(*each) == answer, each

    done = {name: write(name, ours) for name in writes_of(ours)}
    assert {name: answer.text for name, answer in done.items() if answer.is_error} == {}


@pytest.mark.slow
def test_a_name_or_a_file_that_projects_share_gives_each_its_own(house, packs):
    database = house.database
    ours, both = (house.bearer(token_for(house, *each)) for each in ([OURS], [OURS, THEIRS]))
    anyone = house.bearer("trigger")

    def call(headers, method, path, **options):
        return house.client.request(method, f"/api/v1{path}", headers=headers, **options)

    def push(headers, mark, **named):
        content = b"".join(pack_to_tar(packs[mark]))
        call(headers, "PUT", f"/uploads/packs/{packs[mark].digest}", params=named, content=content)
        suite = {"name": "ops", "pack": packs[mark].digest, **named}
        return call(headers, "POST", "/uploads/suites", json=suite).status_code

    def trigger(headers, project, key, **fields):
        request = {"project": project, "commit": "c", "backends": ["toy"], "suites": ["ops"], **fields}
        return call(headers | {"Idempotency-Key": key}, "POST", "/checks", json=request)

    def pack_tested(headers, project, key="same"):
        number = trigger(headers, project, key).raise_for_status().json()["id"]
        plan_checks(house.service)
        return call(headers, "GET", f"/checks/{number}").json()["runs"][0]["pack_digest"]

    assert push(anyone, NOBODYS) == 200
    assert trigger(ours, OURS, "early").status_code == 422
    assert (push(both, THEIRS), push(both, THEIRS, project=THEIRS), push(ours, OURS)) == (422, 200, 200)
    tested = [pack_tested(both, THEIRS), pack_tested(ours, OURS), pack_tested(anyone, "third")]
    assert tested == [packs[mark].digest for mark in (THEIRS, OURS, NOBODYS)]
    assert trigger(ours, THEIRS, "same").status_code == 403
    assert [call(each, "GET", "/checks").json()["total"] for each in (ours, both, anyone)] == [1, 2, 3]
    assert push(anyone, NOBODYS, project=OURS) == 200
    assert pack_tested(ours, OURS, "later") == packs[NOBODYS].digest

    with database.write() as connection:  # pushed before a release built one in under that name
        name_pack(connection, "ml", store_pack(connection, packs[THEIRS]))
    assert trigger(ours, OURS, "ml", suites=["ml"]).status_code == 422

    # A wheel becomes a project's when another token tests it there, or when the project sends it whole.
    for source, is_sent in (("first", False), ("second", True)):
        content, digest = wheel(source)
        place, name = f"/uploads/wheels/{digest}", {"name": WHEEL_NAME}
        call(anyone, "PUT", place, params=name, content=content).raise_for_status()
        assert call(ours, "PUT", place, params=name, content=content[:-1]).status_code == 422
        trigger(ours, OURS, f"named {source}", packages=[digest]).raise_for_status()
        assert call(ours, "GET", place).json() == {"is_stored": False}
        if is_sent:
            call(ours, "PUT", place, params=name, content=content).raise_for_status()
        else:
            trigger(anyone, OURS, "for them", wheels=[digest]).raise_for_status()
        assert trigger(ours, OURS, source, wheels=[digest]).status_code == 202

    # A model's cases are run for its project, and not on the build of the one that the matrix follows.
    history = CheckedHistory(database)
    for mark in (THEIRS, OURS):
        history.check(run := history.finished("toy"), project=mark)
        with database.write() as connection:
            connection.execute(update(runs).filter_by(id=run).values(build={"packages": [mark]}))
    model = call(ours, "POST", "/models", content=MODEL).json()["id"]
    # Others have ordered the same model first. That neither stands in for our order, nor takes it down.
    with limited_to([THEIRS]):
        place_order(house.service, Focus(), model, ["toy"])
    assert not call(ours, "GET", f"/models/{model}").json()["is_running"]
    call(ours, "POST", f"/models/{model}/runs", params={"backend": "toy"}).raise_for_status()
    fill_orders(house.service)
    newest = call(ours, "GET", "/runs").json()["runs"][0]
    assert (newest["selection"], newest["build"]) == ({"model": "model.onnx"}, {"packages": [OURS]})
    assert call(ours, "GET", f"/models/{model}").json()["is_running"]

    # Once the records of uploads are pruned, a project keeps what its checks name.
    for removal in removals(house.service.settings.home, database, cutoff_of(-1)):
        if removal.kind == "upload record":
            removal.remove()
    assert call(ours, "GET", place).json() == {"is_stored": True}
    assert call(ours, "GET", f"/models/{model}").status_code == 404


def test_code_that_forgets_the_projects_is_limited_all_the_same(house):
    history, odd = CheckedHistory(house.database), "o'%(x)s ?:y"
    made = {project: history.finished("cpu") for project in (odd, THEIRS, None)}
    for project in (odd, THEIRS):
        history.check(made[project], project=project)

    @house.app.get("/api/v1/careless")
    def careless(request: Request):
        with request.app.state.database.read() as connection:
            columns = (results.c.run_id, runs.alias().c.id, checks.c.project)
            return [sorted(set(connection.scalars(select(each)))) for each in columns]

    # In turns, since each caller's statements are compiled once and kept.
    for projects, expected in 2 * [([odd], [1]), ([], [1, 2, 3]), ([THEIRS], [2])]:
        answer = house.client.get("/api/v1/careless", headers=house.bearer(token_for(house, *projects)))
        assert answer.json() == [expected, expected, projects or [odd, THEIRS]]

    with limited_to([odd]), house.database.write() as connection:
        assert connection.execute(update(runs).values(reason="changed")).rowcount == 1
        assert connection.execute(delete(shards)).rowcount == 6
        assert connection.scalars(select(checks.c.id).with_for_update()).all() == [1]
        with pytest.raises(Refused, match=f"cannot be used for {THEIRS}"):
            connection.execute(
                insert(commits), [{"project": e, "sha": "a", "parents": []} for e in (odd, THEIRS)]
            )
        with pytest.raises(RuntimeError, match="runs"):
            connection.execute(text("SELECT id FROM runs"))
    with house.database.read() as connection:
        assert connection.scalar(select(func.count()).select_from(shards)) == 12


def test_projects_joined_by_a_comma_make_no_token(cli):
    refused = cli("token", "create", "ci", "--scope", "read", "--project", "a,b")
    assert (refused.returncode, refused.stdout, "repeat it" in refused.stderr) == (2, "", True)


@pytest.mark.slow
def test_a_ci_job_does_its_work_with_a_limited_token(cli, new_cli):
    (cli.cwd / "ops.py").write_text(CASE.format("abs"))
    (cli.cwd / WHEEL_NAME).write_bytes(wheel()[0])
    with new_cli() as service:
        service.unshare("packs")
        create = ("token", "create", "ci", "--project", "b", "--project", "a", "--scope")
        refused = service(*create, "worker")
        assert (refused.returncode, "cannot be limited to projects" in refused.stderr) == (2, True)
        secret = service(*create, "trigger").stdout.strip()
        assert service("token", "list").stdout.rstrip().endswith("a, b")
        cli.env |= {"OPVERDICT_URL": service.listen(), "OPVERDICT_TOKEN": secret}
        submit = ("run", "ops.py", "-e", "cpu", "--submit", "--wait", "--commit", "1", "--project")

        refused = cli(*submit, "c")
        assert (refused.returncode, refused.stdout) == (2, "")  # before any case has run
        assert "limited to the projects a, b, so it cannot be used for c" in refused.stderr
        for arguments in [
            ("suite", "push", "ops.py", "--project", "a"),
            ("trigger", "ops", "--project", "a", "--commit", "1", "--wait"),
            ("register-build", "--project", "b", "--commit", "0", "--wheel", WHEEL_NAME),
            (*submit, "b"),
        ]:
            done = cli(*arguments)
            assert done.returncode == 0, done.stderr
