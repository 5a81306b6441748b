import sys
from types import SimpleNamespace

from opverdict.backends.definition import Backend, ListFile
from opverdict.fleet.compute_units import CachedSlot
from opverdict.runner.slot import Slot
from support.records import case


def test_a_warm_slot_keeps_its_judge_but_reads_its_lists_again(tmp_path):
    path, info = tmp_path / "skips.toml", case("abs", ["Abs"])
    backend = Backend("listed", "onnxruntime", lists=(ListFile(str(path)),))
    cached = CachedSlot(backend, Slot(backend, sys.executable), is_own=True)
    path.write_text('[[skip]]\noperator = "Abs"\nreason = "for now"')
    first = cached.judge_of("digest", lambda _: SimpleNamespace())
    assert "for now" in first.policy.lists.skip_reason(info)

    path.write_text('[[skip]]\noperator = "Neg"\nreason = "for now"')

    assert cached.judge_of("digest", lambda _: SimpleNamespace()) is first
    assert first.policy.lists.skip_reason(info) is None
