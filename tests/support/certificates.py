"""A certificate for a server that a test starts."""

import subprocess

from support.programs import require


def self_signed(folder, name):
    """The files of the certificate and its key. The name is like `DNS:localhost` or `IP:127.0.0.1`."""
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    request = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=test"
    files = ["-addext", f"subjectAltName={name}", "-out", certificate, "-keyout", key]
    subprocess.run([require("openssl"), *request.split(), *files], check=True, capture_output=True)
    return certificate, key
