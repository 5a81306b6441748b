"""Several web processes on one port, and several services on one database."""

import multiprocessing
import re
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx2
import psutil
import psycopg
from fastapi.testclient import TestClient

from checks.things import CASES
from opverdict_app.access.rules import Scope
from opverdict_app.access.store import create_token
from opverdict_app.base.config import Config
from opverdict_app.base.database import Database
from opverdict_app.base.schema import open_database
from opverdict_app.base.service import Service
from opverdict_app.base.settings import Settings, sqlite_url
from opverdict_app.server.app import create_app
from opverdict_app.server.listening import listen
from opverdict_app.server.web import web_processes
from support.faults import faulty_section, processes_of, wait_until


def trigger(url, token, commit, backend="cpu", suite="onnx"):
    body = {"project": f"p{commit}", "commit": commit, "backends": [backend], "suites": [suite]}
    headers = {"Authorization": f"Bearer {token}"}
    return httpx2.post(f"{url}/api/v1/checks", json=body, headers=headers, timeout=120).raise_for_status()


def token_of(database):
    with database.write() as connection:
        return create_token(connection, "ci", Scope.TRIGGER)


def test_a_trigger_in_a_web_process_wakes_the_jobs_of_its_parent(tmp_path):
    settings = Settings(tmp_path, sqlite_url(tmp_path))
    with closing(open_database(settings.database_url)) as database, listen("127.0.0.1", 0) as listener:
        service = Service(settings, Config(), database)
        alarm = service.new_alarm()
        with web_processes(service, listener, 1, tuple):
            trigger(f"http://127.0.0.1:{listener.getsockname()[1]}", token_of(database), "A")
            assert alarm.wait(60)
        assert not multiprocessing.active_children()


def test_processes_and_services_share_the_work_and_leave_nothing_behind(cli, postgres_url):
    def web_pids():
        return [int(pid) for pid in re.findall(r"web process (\d+) started", cli.logs())]

    def query(statement):
        with psycopg.connect(postgres_url) as connection:
            return connection.execute(statement).fetchall()

    (cli.cwd / "tiny.py").write_text(CASES.partition('node_case("test_relu"')[0])
    cli.configure(f'[suites.tiny]\npath = "tiny.py"\n{faulty_section({}, cli.folder)}')
    cli.env["OPVERDICT_DATABASE_URL"] = postgres_url
    with closing(open_database(postgres_url)) as database:
        token = token_of(database)
    urls = [cli.listen("serve", "--processes", 2, may_fork=False), cli.listen(may_fork=False)]
    first, second = cli._started
    wait_until(lambda: len(web_pids()) == 2, 120)

    psutil.Process(web_pids()[0]).kill()
    with ThreadPoolExecutor(6) as threads:
        list(threads.map(lambda n: trigger(urls[n % 2], token, str(n), "faulty", "tiny"), range(6)))
    wait_until(lambda: query("SELECT count(conclusion) FROM checks") == [(6,)], 120, pause=0.1)

    assert query("SELECT DISTINCT conclusion FROM checks") == [("success",)]
    assert query("SELECT count(DISTINCT run_id), count(*) FROM results") == [(6, 6)]
    assert query("SELECT count(*) FROM runs") == [(6,)]
    wait_until(lambda: len(web_pids()) == 3 and cli.logs().count(" concluded: ") == 6, 120)
    assert cli.logs().count("was killed by SIGKILL") == 1
    assert query("SELECT count(*) FROM workers")[0][0] <= 2  # one for each service

    first.kill()
    second.terminate()
    assert second.wait(60) == 128 + signal.SIGTERM
    wait_until(lambda: not processes_of(cli))
    assert (len(web_pids()), "Traceback" in cli.logs()) == (3, False)


def test_a_web_process_that_has_no_connection_to_spare_answers_503(tmp_path, postgres_url):
    open_database(postgres_url).close()
    with closing(Database(postgres_url, connections=1)) as database:
        database.engine.pool._timeout = 0.01
        client = TestClient(create_app(Service(Settings(tmp_path, postgres_url), Config(), database)))
        with database.read():
            assert client.get("/api/v1/runs", headers={"Authorization": "Bearer any"}).status_code == 503
            assert client.get("/healthz").status_code == 503
