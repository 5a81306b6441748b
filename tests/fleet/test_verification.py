"""Whatever a pack can hold must pass the check that a worker, a replay and an upload make of it."""

import hashlib
import json

import pytest

from opverdict.core.case import Case, CaseInfo, DataSet, Reading, Readings, Tolerance
from opverdict.fleet.verification import verify_pack
from opverdict.suites.pack import write_pack
from support.tensors import tensor


def verify(folder, edit=lambda index: None, threads=None):
    readings = Readings((Reading(((tensor([2]),),), {}, {}),), True)
    data = DataSet({"x": tensor([1])}, {"y": tensor([1])}, readings)
    case = Case(b"model", ("y",), (data,), Tolerance(), rounding=Tolerance(1e-6, 1e-7), threads=threads)
    write_pack(folder, [(CaseInfo("a", ("Abs",), 13, ("float32",), disputed="unclear"), case)], {})
    index = json.loads((folder / "index.json").read_bytes())
    edit(index)
    (folder / "index.json").write_bytes(text := json.dumps(index).encode())
    verify_pack(folder, hashlib.sha256(text).hexdigest())


def test_a_pack_with_roundings_and_readings_is_accepted(tmp_path):
    verify(tmp_path, lambda index: index["roundings"][0])


def test_a_pack_from_before_them_is_accepted(tmp_path):
    verify(tmp_path, lambda index: (index.pop("roundings"), index["cases"][0].pop()))


def test_a_rounding_too_many_is_refused(tmp_path):
    with pytest.raises(ValueError, match="either each case has a rounding"):
        verify(tmp_path, lambda index: index["roundings"].append([0.0, 0.0]))


def test_a_case_meant_for_threads_is_accepted(tmp_path):
    verify(tmp_path, threads=4)


@pytest.mark.parametrize("threads", ["4", -1, 10**6])
def test_an_impossible_number_of_threads_is_refused(tmp_path, threads):
    with pytest.raises(ValueError, match="threads"):
        verify(tmp_path, threads=threads)
