"""A store with all that two projects can have, and with what has none. Each one's texts bear its mark."""

import json

from sqlalchemy import delete, select, update

from checks.things import WHEEL_NAME, wheel
from gate.pages.story import Story
from opverdict.core import kept_files
from opverdict.core.result import Outcome, Result
from opverdict.fleet.protocol import WorkerStatus
from opverdict.fleet.transfer import pack_to_tar
from opverdict_app.access.store import create_token
from opverdict_app.alerts import outbox
from opverdict_app.alerts.tables import alerts, deliveries
from opverdict_app.base.database import metadata
from opverdict_app.checks.ownership import record_upload
from opverdict_app.checks.rules.findings import Slowdown
from opverdict_app.checks.service import plan_checks
from opverdict_app.fleet.store import record_status
from opverdict_app.fleet.tables import workers
from opverdict_app.gate.store.records import insert_record
from opverdict_app.gate.tables import regressions
from opverdict_app.models.files import kept_file
from opverdict_app.models.tables import comparisons
from support.comparisons import stored
from support.records import case
from timing.clocked import Clocked

OURS, THEIRS, NOBODYS = "zzours", "zztheirs", "zznobodys"


def token_for(house, *projects, scope="trigger"):
    with house.database.write() as connection:
        return create_token(connection, "ci", scope, projects)


def fill_project(house, mark, pack):
    """Returns what a request may name of it, by the name of the parameter."""
    headers, project = house.bearer(token_for(house, mark)), {"project": mark}

    def send(method, path, **options):
        answer = house.client.request(method, f"/api/v1{path}", headers=headers, **options)
        assert answer.is_success, answer.text
        return answer.json()

    story, backends = Story(house), ("cpu", f"{mark}-npu")
    story.cases = [*story.cases, case(f"{mark}-broke", ["Abs"]), case(f"{mark}-flaky", [f"{mark}Op"])]
    story.environment = {"driver": f"{mark}-driver"}
    story.commit(f"{mark}-1", backends=backends, **project)
    faults = {"failing": [f"{mark}-broke"], "flaky": [f"{mark}-flaky"]}
    failed = story.commit(f"{mark}-2", f"{mark}-1", backends=backends, **faults, **project)
    story.commit(f"{mark}-3", f"{mark}-1", branch=f"{mark}-branch", **project)
    clocked = Clocked(house.database)
    timed = [clocked.timed(2, 20), clocked.timed(3, 20), clocked.timed(1, 9, backend=f"{mark}-npu")]
    for run in timed:
        clocked.check(run, commit=f"{mark}-timed-{run}", **project)

    content, wheel_digest = wheel(mark)
    send("PUT", f"/uploads/wheels/{wheel_digest}", params={"name": WHEEL_NAME}, content=content)
    send("PUT", f"/uploads/packs/{pack.digest}", content=b"".join(pack_to_tar(pack)))
    for name in (f"{mark}-suite", "alike"):
        send("POST", "/uploads/suites", json={"name": name, "pack": pack.digest})
    log = mark.encode()
    files = [{"name": "log.txt", "size": len(log), "sha256": kept_files.digest_of(log)}]
    result = {"outcome": "error", "message": f"{mark}-message", "details": {"files": files}}
    run = {"backend": "cpu", "suite": f"{mark}-suite", "pack": pack.digest, "state": "finished"}
    run |= {"positions": [0], "results": [result]}
    submission = {**project, "commit": f"{mark}-4", "branch": "main", "runs": [run]}
    submitted = send("POST", "/uploads/runs", json=submission | {"files": [kept_files.pack(log)]})["id"]
    request = {**project, "commit": f"{mark}-5", "backends": ["toy"], "suites": ["alike"]}
    request["wheels"] = [wheel_digest]
    waiting = send("POST", "/checks", json=request)["id"]
    plan_checks(house.service)

    with house.database.write() as connection:
        figures = {"ratio": 1.5, "low": 1.4, "high": 1.6, "base_ms": 2, "head_ms": 3, "level_ms": 2}
        place = {"backend": "cpu", "suite": "timing", "run": timed[1], "base_run": timed[0], "case": "small"}
        slower = Slowdown(operators=["MatMul"], confirmed_by="rerun", base_commit="a", **figures, **place)
        origin = {**project, "branch": "main", "check_id": failed, "commit": f"{mark}-2", "hardware": "Zen"}
        slowdown = insert_record(connection, slower, **origin)
        regression = connection.scalars(
            select(regressions.c.id).filter_by(**project, kind="regression")
        ).first()
        alert = connection.scalars(select(alerts.c.id).filter_by(check_id=failed)).one()
        outbox.enqueue(connection, failed, mark, f"{mark}-chat", {}, alert_id=alert)
        given_up = (
            update(deliveries).filter_by(check_id=failed).values(state="failed", error=f"{mark}-refusal")
        )
        delivery = connection.scalars(given_up.returning(deliveries.c.id)).one()
    head = send("GET", f"/checks/{failed}")["baselines"][0]
    return {
        **project,
        "branch": f"{mark}-branch",
        "commit": f"{mark}-2",
        "backend": f"{mark}-npu",
        "suite": f"{mark}-suite",
        "check_id": failed,
        "run_id": head["run"],
        "run": head["run"],
        "base": head["base_run"],
        "head": head["run"],
        "regression_id": regression,
        "slowdown_id": slowdown,
        "delivery_id": delivery,
        "name": pack.infos[0].name,
        "timed": timed[1],
        "submitted": send("GET", f"/checks/{submitted}")["runs"][0]["id"],
        "waiting": waiting,
        "wheel": wheel_digest,
        "pack": pack.digest,
        "request": request,
        "submission": submission,
    }


def fill_the_rest(house, pack):
    """Hand-made runs, a comparison, a worker, and what a token without projects has sent."""
    story, headers = Story(house), house.bearer("trigger")
    story.cases = [*story.cases, case(f"{NOBODYS}-case", [f"{NOBODYS}Op"])]
    wrong = {"abs": Result(Outcome.WRONG, f"{NOBODYS}-message")}
    base, head = story.finished("cpu"), story.finished("cpu", **wrong)
    story.finished(f"{NOBODYS}-npu", f"{NOBODYS}-suite")
    active = story.start(f"{NOBODYS}-npu", for_workers=True)
    content, digest = wheel(NOBODYS)
    put = house.client.put
    put(f"/api/v1/uploads/wheels/{digest}", params={"name": WHEEL_NAME}, content=content, headers=headers)
    put(f"/api/v1/uploads/packs/{pack.digest}", content=b"".join(pack_to_tar(pack)), headers=headers)
    for name in (f"{NOBODYS}-suite", "alike"):
        suite = {"name": name, "pack": pack.digest}
        house.client.post("/api/v1/uploads/suites", json=suite, headers=headers).raise_for_status()
    with house.database.write() as connection:
        served = [
            {"name": "cpu", "slots": 2, "preparing": [active]},
            {"name": "cuda", "slots": 0, "fault": f"{NOBODYS}-build-log"},
        ]
        record_status(connection, WorkerStatus(id="one", host="one", version="1", backends=served))
        # It stays live, however slow the test is.
        connection.execute(update(workers).values(last_seen=workers.c.last_seen + 3600))
    return {
        **dict.fromkeys(("run", "run_id", "head", "submitted"), head),
        "base": base,
        "name": "abs",
        "backend": f"{NOBODYS}-npu",
        "suite": f"{NOBODYS}-suite",
        "timed": Clocked(house.database).timed(4, 30),
        "comparison_id": stored(house.database, model=f"{NOBODYS}.onnx"),
        "wheel": digest,
        "pack": pack.digest,
    }


def keep_model(house, inventory, mark):
    """As an upload would, without its child process."""
    model_id = mark.ljust(32, "0")
    file = kept_file(house.service.settings.home, model_id)
    file.parent.mkdir(exist_ok=True)
    file.write_text(json.dumps({**inventory, "name": f"{mark}.onnx"}))
    record_upload(house.database, model_id, None if mark == NOBODYS else mark)
    return model_id


def rows_of(house):
    with house.database.read() as connection:
        return {name: connection.execute(select(table)).all() for name, table in metadata.tables.items()}


def delete_all_but_ours(house):
    with house.database.write() as connection:
        connection.execute(delete(comparisons))
        for table in reversed(metadata.sorted_tables):
            if "project" in table.c:
                connection.execute(delete(table).where(table.c.project.is_distinct_from(OURS)))
