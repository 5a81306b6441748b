"""What counts as damage to an environment, and what does not."""

import os
import shutil
import time

import pytest

from opverdict.backends.seals import Seal
from opverdict.core.errors import Damaged
from support.damage import overwrite
from support.wheels import record_line

MODULE, SCRIPT, CACHED = "lib/python3/site-packages/toy.py", "node_modules/toy/index.js", "bytecode/toy.pyc"
HEADER = bytes(range(16))


def write(folder, name, content):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(content)


@pytest.fixture
def released(tmp_path):
    """As a release left it that made no seals."""
    folder = tmp_path / "toy"
    write(folder, MODULE, b"whole")
    write(folder, SCRIPT, b"whole")
    write(folder, CACHED, HEADER + b"whole")
    write(
        folder, "lib/python3/site-packages/toy-1.dist-info/RECORD", record_line("toy.py", b"whole").encode()
    )
    return folder


def test_an_environment_without_a_seal_is_held_to_what_its_wheels_list(released):
    overwrite(released / MODULE, b"spoil")
    with pytest.raises(Damaged, match="not as its wheel lists it"):
        Seal(released).verify()


@pytest.mark.parametrize(
    "damage",
    [
        lambda folder: overwrite(folder / MODULE, b"spoil"),
        lambda folder: overwrite(folder / SCRIPT, b"spoil"),
        lambda folder: overwrite(folder / CACHED, HEADER + b"spoil"),
        lambda folder: (folder / SCRIPT).unlink(),
        lambda folder: (folder / SCRIPT).chmod(0o755),
        lambda folder: write(folder, "seal.hashes", b"\0"),
        lambda folder: shutil.rmtree(folder),
    ],
)
def test_damage_is_found(released, damage):
    Seal(released).verify()
    seal = Seal(released)
    damage(released)
    with pytest.raises(Damaged):
        seal.confirm(time.time())


def test_links_new_bytecode_and_a_copy_are_no_damage_but_a_rewrite_spoils_what_ran_meanwhile(
    released, tmp_path
):
    Seal(released).verify()
    seal = Seal(released)
    os.link(released / MODULE, tmp_path / "as uv links it")
    write(released, "bytecode/other.pyc", HEADER)
    write(released, CACHED, HEADER[::-1] + b"of a newer source")
    seal.confirm()
    write(released, "seal.stamps", b"\xff")
    seal.confirm()
    Seal(shutil.copytree(released, tmp_path / "restored")).verify()

    os.utime(released / MODULE, (1, 1))

    with pytest.raises(Damaged, match="while it was in use"):
        seal.confirm()
    Seal(released).confirm()
