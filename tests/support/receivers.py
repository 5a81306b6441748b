"""A web server on the loopback address that records what it is sent."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit


class Receiver:
    """It refuses connections until `start`. `answer(request)` gives a status and a JSON document."""

    def __init__(self, tls=None):
        self.requests, self.status, self.headers, receiver = [], 200, {}, self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers.get("content-length", 0)))
                request = SimpleNamespace(
                    method=self.command, path=self.path, headers=self.headers, body=body
                )
                request.json = json.loads(body or "null")
                receiver.requests.append(request)
                status, document = receiver.answer(request)
                self.send_response(status)
                for name, value in receiver.headers.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(document if isinstance(document, bytes) else json.dumps(document).encode())

            do_GET = do_PATCH = do_POST

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler, bind_and_activate=False)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self._server.server_bind()
        self._thread = threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True)
        self.port = self._server.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}"

    def answer(self, request):
        return self.status, b"ok"

    def start(self):
        self._server.server_activate()
        self._thread.start()
        return self

    def close(self):
        if self._thread.is_alive():
            self._server.shutdown()
        self._server.server_close()


class GitHub(Receiver):
    """The four routes that are used, with the limits that GitHub's REST API has on them."""

    TOKEN = "ghp_not-a-real-token"

    def __init__(self):
        super().__init__()
        self.statuses, self.comments = [], []

    def answer(self, request):
        url, sent = urlsplit(request.path), request.json
        route = f"{request.method} {url.path.removeprefix('/api/v3/repos/acme/rt')}"
        if request.headers["authorization"] != f"Bearer {self.TOKEN}" or not request.headers["user-agent"]:
            return 401, {}
        if self.status != 200:
            return self.status, {}
        if found := re.fullmatch(r"POST /statuses/([0-9a-f]{40})", route):
            if (
                sent["state"] not in ("error", "failure", "pending", "success")
                or len(sent["description"]) > 140
            ):
                return 422, {}
            self.statuses.append({**sent, "sha": found[1]})
            return 201, sent
        if route == "GET /issues/7/comments":
            query = {name: int(value) for name, [value] in parse_qs(url.query).items()}
            size = min(query.get("per_page", 30), 100)
            return 200, self.comments[(query.get("page", 1) - 1) * size :][:size]
        if len(sent["body"]) > 65_536:
            return 422, {}
        if route == "POST /issues/7/comments":
            self.comments.append({"id": len(self.comments) + 1, **sent})
            return 201, self.comments[-1]
        if found := re.fullmatch(r"PATCH /issues/comments/(\d+)", route):
            self.comments[int(found[1]) - 1].update(sent)
            return 200, sent
        return 404, {}
