"""nginx before a service, adding TLS and caching whatever it is allowed to."""

import socket
import subprocess
from contextlib import contextmanager

from support.certificates import self_signed
from support.faults import wait_until
from support.programs import require

_CONFIGURATION = """
daemon off; master_process off; pid nginx.pid;
events {}
http {
    access_log off;
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
    uwsgi_temp_path temp; scgi_temp_path temp;
    proxy_cache_path cache keys_zone=all:1m;
    server {
        listen 127.0.0.1:%(http)d;
        listen 127.0.0.1:%(https)d ssl;
        ssl_certificate %(certificate)s; ssl_certificate_key %(key)s;
        location / {
            proxy_pass %(service)s;
            proxy_set_header Host $http_host;
            proxy_set_header X-Forwarded-Proto $scheme;
            proxy_cache all; proxy_cache_valid any 1h;
        }
    }
}
"""


@contextmanager
def nginx(folder, service, host, http, https):
    """The last two are ports."""
    program = require("nginx", also_in=["/usr/sbin"])
    certificate, key = self_signed(folder, f"DNS:{host}")
    values = {"service": service, "http": http, "https": https, "certificate": certificate, "key": key}
    (folder / "nginx.conf").write_text(_CONFIGURATION % values)

    def is_listening():
        assert process.poll() is None, "nginx ended"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", https)) == 0

    with subprocess.Popen([program, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as process:
        try:
            wait_until(is_listening)
            yield
        finally:
            process.kill()
