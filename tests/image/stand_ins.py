"""Stand-ins for the official images, from this machine's Debian mirror, Node, certificates and index."""

import shutil
import ssl
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support.programs import require

PYTHON, NODE, POSTGRES, REDIS = OFFICIAL = (
    "python:3.11-slim-bookworm",
    "node:22-bookworm-slim",
    "postgres:15",
    "redis:7",
)


def build_on_stand_ins(engine, folder, trees):
    """Leaves the stand-ins in the engine, and the layers of each tree's image in its cache."""
    context = folder / "context"
    _copy_settings(engine, context / "etc")
    shutil.copy(Path(__file__).with_name("stand-ins.Dockerfile"), context / "Dockerfile")
    build = "docker build --network host"
    with ThreadPoolExecutor() as beside:
        node = beside.submit(_import_node, engine)
        _import_debian(engine)
        servers = beside.submit(engine.sh, f"{build} --target servers -t {POSTGRES} -t {REDIS} .", context)
        engine.sh(f"{build} --target python -t {PYTHON} .", context)
        node.result()
        for tree in trees:
            engine.sh(f"{build} .", tree)
        servers.result()


def _import_debian(engine):
    mirrors = engine.sh("apt-get indextargets --no-release-info --format '$(REPO_URI)' 'Release: bookworm'")
    assert mirrors, "apt has no source of Debian 12 (bookworm)"
    engine.sh(
        f"unshare --mount {require('mmdebstrap')} --variant=apt --dpkgopt=force-unsafe-io"
        " --include=python3-venv,python-is-python3,tzdata"
        f" bookworm - {mirrors.split()[0]} | docker import - stand-in-base"
    )


def _import_node(engine):
    prefix = require("node").resolve().parents[1]
    engine.sh(
        f"tar --create --transform 's,^,usr/local/,S' bin/node lib/node_modules/npm | docker import - {NODE}",
        prefix,
    )


def _copy_settings(engine, etc):
    (etc / "uv").mkdir(parents=True)
    shutil.copy(ssl.get_default_verify_paths().cafile, etc / "trusted.crt")
    index = engine.env.get("PIP_INDEX_URL") or engine.sh("pip config get global.index-url || true").strip()
    if index:
        (etc / "pip.conf").write_text(f"[global]\nindex-url = {index}\n")
        (etc / "uv/uv.toml").write_text(f'index-url = "{index}"\n')
