"""The worker's consumer and the broker's address, against real Redis servers."""

import socket
import socketserver
import threading
from contextlib import closing, contextmanager, suppress

import pytest

from opverdict.core.errors import OpverdictError
from opverdict.fleet import consumer
from opverdict.fleet.broker import WORK_TASK, make_celery, queue_of, try_broker
from support.certificates import self_signed
from support.faults import wait_until
from support.ports import free_port
from support.redis import Redis


@contextmanager
def cutting_acknowledgements(port):
    """The URL of a relay to Redis, which hangs up on the command that kombu acknowledges with."""

    def forward(source, target):
        with suppress(OSError):
            while (data := source.recv(1 << 16)) and b"\r\nZREM\r\n" not in data:
                target.sendall(data)
        with suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", port)) as upstream:
                threading.Thread(target=forward, args=(upstream, self.request), daemon=True).start()
                forward(self.request, upstream)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"redis://127.0.0.1:{server.server_address[1]}/0"
        finally:
            server.shutdown()


def send(celery, backend, word):
    with celery.connection_for_write() as connection:
        celery.send_task(WORK_TASK, [word], queue=queue_of(backend), connection=connection)


def test_the_consumer_outlives_a_cut_acknowledgement_and_is_replaced_if_it_hangs_or_dies(redis, caplog):
    heard, unstuck, sender = [], threading.Event(), make_celery(redis.url)

    def on_work(word):
        heard.append(word)
        if word == "hang" and heard.count(word) == 1:
            unstuck.wait()

    def is_heard(word, tend=lambda: None):
        wait_until(lambda: word in heard or send(sender, "relayed", word) or tend(), 30, pause=0.1)

    with (
        cutting_acknowledgements(redis.port) as url,
        closing(consumer.Listener(make_celery(url), "test", on_work)) as listener,
    ):
        listener.tend({"relayed"})
        for word in ("one", "two", "three", "hang"):
            is_heard(word)
        is_heard("after the hang", lambda: listener.tend({"relayed"}))
        assert "has stopped listening" in caplog.text
        unstuck.set()

        redis.client.set(queue_of("relayed"), "no list")  # Celery gives up on an error from Redis
        wait_until(lambda: listener.tend({"relayed"}) or "has ended" in caplog.text, 30, pause=0.1)
        redis.client.delete(queue_of("relayed"))
        is_heard("after the death", lambda: listener.tend({"relayed"}))


@pytest.mark.slow
def test_rediss_verifies_the_certificate_and_the_host_name(tmp_path, monkeypatch):
    (certificate, key), port = self_signed(tmp_path, "DNS:localhost"), free_port()
    tls = ["--tls-cert-file", certificate, "--tls-key-file", key, "--tls-auth-clients", "no"]
    trusting = f"{port}/0?ssl_ca_certs={certificate}"
    with closing(Redis("--tls-port", str(port), *tls)) as server:
        server.start()
        monkeypatch.setenv("CELERY_BROKER_URL", server.url)  # another program's, without TLS
        for address, cause in ((f"localhost:{port}/0", "self.signed"), (f"127.0.0.1:{trusting}", "mismatch")):
            celery = make_celery(f"rediss://{address}")
            with pytest.raises(OpverdictError, match=f"not trusted.*{cause}"):
                try_broker(celery)
            with pytest.raises(Exception, match="certificate verify failed"):  # as the service connects
                celery.connection_for_write().ensure_connection(max_retries=0)

        celery, heard = make_celery(f"rediss://localhost:{trusting}"), []
        send(celery, "cpu", "cpu")
        with closing(consumer.Listener(celery, "test", heard.append)) as listener:
            listener.tend({"cpu"})
            wait_until(lambda: heard == ["cpu"], 30)


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("127.0.0.1", "must start with redis://"),
        ("redis://:hunter2/x@127.0.0.1:1/0", "percent-encoded"),
        ("rediss://127.0.0.1:1/0?ssl_cert_reqs=maybe", "must look like"),
        ("rediss://127.0.0.1:1/0?ssl_ca_cert=ca.pem", "must look like"),
        ("rediss://127.0.0.1:1/0?ssl_ca_certs=absent.pem", "no certificate can be read from absent.pem"),
    ],
)
def test_an_address_that_cannot_work_is_refused(url, message):
    with pytest.raises(OpverdictError, match=message) as refusal:
        make_celery(url)
    assert "hunter2" not in str(refusal.value)


def test_the_service_refuses_sentinel_at_the_start(cli):
    ended = cli("serve", "--port", 0, env={"OPVERDICT_BROKER_URL": "sentinel://127.0.0.1:1/0"}, timeout=60)
    assert ended.returncode == 2
    assert "Sentinel is not supported" in ended.stderr
