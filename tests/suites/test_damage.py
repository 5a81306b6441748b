"""Damage to a cached pack is found, and its key follows the code that builds it."""

import shutil
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import opverdict
from opverdict.core.errors import Damaged
from opverdict.core.result import Outcome, Result
from opverdict.process.stamps import record_of
from opverdict.runner.integrity import vouched
from opverdict.suites import pack as pack_module
from opverdict.suites import pack_cache
from opverdict.suites.catalog import recipe_for
from opverdict.suites.pack_cache import CODE_OF_BUILDERS, PackCache
from support.damage import as_if_rotten, overwrite, weighted_pack, zero
from support.faults import wait_until

SOURCE = Path(opverdict.__file__).parent


@pytest.fixture(scope="module")
def pack(tmp_path_factory):
    return weighted_pack(tmp_path_factory.mktemp("home"))


@given(st.integers(0, 3), st.integers(0, 10_000), st.integers(1, 255))
def test_any_changed_byte_is_found(pack, number, place, change):
    cache, file = (
        PackCache(pack.folder.parents[1]),
        sorted(filter(Path.is_file, pack.folder.rglob("*")))[number],
    )
    assert cache.get(pack.digest)
    content = file.read_bytes()
    spoilt = bytearray(content)
    spoilt[place % len(spoilt)] ^= change
    overwrite(file, spoilt)
    try:
        with pytest.raises(Damaged):
            cache.get(pack.digest)
    finally:
        overwrite(file, content)


def test_a_pack_is_hashed_once_but_rot_is_found_before_a_failure_counts(tmp_path, monkeypatch):
    cache, digest, hashed = PackCache(tmp_path), weighted_pack(tmp_path).digest, []
    real = pack_module.digest_of_files
    monkeypatch.setattr(pack_module, "digest_of_files", lambda *a, **k: hashed.append(1) or real(*a, **k))
    wait_until(lambda: hashed.clear() or (cache.get(digest) and not hashed))  # once its stamps have settled
    [weights] = cache.folder.rglob("weights.bin")
    zero(weights)
    as_if_rotten(weights, cache.folder / digest, record_of(cache.folder / digest))
    pack = cache.get(digest)
    pack.case(0)

    vouched({0: Result(Outcome.PASS)}, pack, [])
    assert not hashed
    for outcome, since in ((Outcome.WRONG, None), (Outcome.UNSUPPORTED, None), (Outcome.PASS, time.time())):
        with pytest.raises(Damaged, match="do not match their digest"):
            vouched({0: Result(outcome)}, pack, [], since)
    assert cache.intact(digest) is None

    assert weighted_pack(tmp_path).digest == digest
    assert cache.get(digest, time.time())
    with pytest.raises(Damaged, match="changed while it was in use"):  # what it gave came from the old copy
        vouched({0: Result(Outcome.WRONG)}, pack, [])


def test_a_change_to_core_gives_another_key(tmp_path, monkeypatch):
    before = recipe_for("onnx").key()
    for package in ("core", "suites", "generated"):
        shutil.copytree(SOURCE / package, tmp_path / package, ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(pack_cache, "__file__", str(tmp_path / "suites" / "pack_cache.py"))
    monkeypatch.setattr(pack_cache, "_code_of", pack_cache._code_of.__wrapped__)
    assert recipe_for("onnx").key() == before
    (tmp_path / "core" / "wire.py").write_text("")
    assert recipe_for("onnx").key() != before


def test_a_key_covers_every_package_that_its_builder_imports():
    undeciding = {
        "backends",
        "executor",
        "process",
        "cases",
    }  # the last is for programs, which are not cached
    for builder, covered in CODE_OF_BUILDERS.items():
        lines = (
            line.strip()
            for file in (SOURCE / builder).rglob("*.py")
            for line in file.read_text().splitlines()
        )
        imported = {line.split()[1].split(".")[1] for line in lines if line.startswith("from opverdict.")}
        further = {each for package in covered for each in CODE_OF_BUILDERS.get(package, ())}
        assert imported | further <= {"core", "suites", *covered, *undeciding}, builder
