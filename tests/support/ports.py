"""Ports for servers that cannot choose their own, or that must come back on the same one."""

import random
import socket
from contextlib import suppress

# Below those that the system hands out, so that no connection takes one while its server is down.
_PORTS = range(10_000, 32_768)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def free_port():
    while True:
        port = random.SystemRandom().choice(_PORTS)
        with suppress(OSError), socket.socket() as probe:
            probe.bind(("127.0.0.1", port))
            return port
