"""Opens a format's data and reads the API's answers, in the same way for the release and for today's code."""

import csv
import hashlib
import io
import json
import queue
import re
import shutil
import sqlite3
import threading
import zipfile
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
import psycopg


def unpack(folder, cli, postgres_url=None):
    """Gives `cli` the project's files, the data folder and the database."""
    cli.unshare()
    shutil.copytree(folder / "project", cli.cwd, dirs_exist_ok=True)
    shutil.copytree(folder / "home", cli.home, dirs_exist_ok=True)
    if postgres_url:
        with psycopg.connect(postgres_url) as connection:
            connection.execute((folder / "postgresql.sql").read_text(encoding="utf-8"))
        cli.env["OPVERDICT_DATABASE_URL"] = postgres_url
    else:
        with closing(sqlite3.connect(cli.home / "opverdict.sqlite3")) as connection:
            connection.executescript((folder / "sqlite.sql").read_text(encoding="utf-8"))


@contextmanager
def serving(cli, token):
    """A client of a new server, and a queue of the webhooks that it sends."""
    received = queue.Queue()

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            notice = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            received.put(notice)
            self.send_response(400 if notice["pull_request"] else 204)  # so that one delivery is given up
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Hook) as hook:
        threading.Thread(target=hook.serve_forever, daemon=True).start()
        try:
            url = cli.listen(env={"HOOK_URL": f"http://127.0.0.1:{hook.server_port}/"})
            cli.env |= {"OPVERDICT_URL": url, "OPVERDICT_TOKEN": token}
            with httpx2.Client(base_url=url, headers=bearer(token), timeout=120) as client:
                yield client, received
        finally:
            hook.shutdown()


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def content_of(response):
    """As JSON values, in which a new field, column, file or line of text is a new key."""
    kind = response.raise_for_status().headers["Content-Type"].partition(";")[0]
    if kind == "application/json":
        return response.json()
    if kind == "text/csv":
        return list(csv.DictReader(io.StringIO(response.content.decode("utf-8-sig"))))
    if kind == "application/zip":
        with zipfile.ZipFile(io.BytesIO(response.content)) as archive:
            return {name: _member(name, archive.read(name)) for name in archive.namelist()}
    if kind.startswith("text/"):
        return _lines(re.sub(r"(?ms)^```python$.*?^```$", "", response.text))
    return hashlib.sha256(response.content).hexdigest()


def _member(name, content):
    if name.endswith((".py", ".md")):  # these come from templates, which may be reworded
        return bool(content)
    return _lines(content.decode()) if name.endswith(".txt") else hashlib.sha256(content).hexdigest()


def _lines(text):
    return dict.fromkeys(filter(None, text.splitlines()), True)
