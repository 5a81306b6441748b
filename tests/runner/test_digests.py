"""Whatever changes what is tested changes a digest, and nothing else does."""

import sys
from contextlib import closing
from dataclasses import replace

import pytest

from opverdict.backends.catalog import BUILT_IN
from opverdict.backends.definition import DIGESTS, Backend, ListFile
from opverdict.backends.gpus import on_device
from opverdict.backends.identity import digest_of_definition, unseen_code
from opverdict.runner.slot import Slot

CPU = BUILT_IN["cpu"]
ADAPTER = """
import kernels
from opverdict.executor.adapter import Adapter, Unsupported


class ADAPTER(Adapter):
    def describe(self):
        return {"mine": "1.0"}

    def load(self, model):
        raise Unsupported("none")
"""


def test_each_part_of_a_definition_counts(monkeypatch):
    changes = [{}, {"env": {"A": "1"}}, {"env": {"A": "2"}}, {"python": "/opt/python"}, {"timeout": 5}]
    changes += [{"provider_options": {"cache": "/a"}}, {"provider_options": {"cache": "/b"}}]
    changes += [{"packages": ("onnxruntime",)}, {"lists": (ListFile("/a"),)}, {"adapter": "mine:Adapter"}]

    digests = [digest_of_definition(CPU.overridden(each)) for each in changes]
    monkeypatch.setenv("ORT_TENSORRT_FP16_ENABLE", "1")

    assert len({*digests, digest_of_definition(CPU)}) == len(changes) + 1


@pytest.mark.parametrize(
    "naming",
    [
        lambda path: {"plugin": path},
        lambda path: {"custom_ops": [path]},
        lambda path: {"lists": (ListFile(path),)},
        lambda path: {"provider_options": {"backend_path": path}},
    ],
)
def test_a_file_counts_by_its_content_wherever_it_lies(tmp_path, naming):
    def digest(name, content):
        (tmp_path / name).write_text(content)
        return digest_of_definition(CPU.overridden(naming(str(tmp_path / name))))

    assert digest("a.so", "one") == digest("b.so", "one") != digest("b.so", "two")


def test_the_devices_of_one_backend_agree():
    for backend in (replace(BUILT_IN[name], devices=(0, 1)) for name in ("cuda", "webgpu")):
        assert digest_of_definition(on_device(backend, 0)) == digest_of_definition(on_device(backend, 1))


def test_the_code_counts_only_where_digests_are_asked_for(tmp_path):
    def digests(kernels, adapter=ADAPTER, has_digests=True):
        (tmp_path / "kernels.py").write_text(kernels)
        (tmp_path / "mine.py").write_text(adapter)
        backend = Backend("mine", str(tmp_path / "mine.py"), has_digests=has_digests)
        with closing(Slot(backend, sys.executable)) as slot:
            slot.ready()
            return tuple(slot.environment.get(name) for name in DIGESTS)

    first = digests("A = 1")

    assert digests("A = 1") == first
    assert len({first, digests("A = 2"), digests("A = 1", f"{ADAPTER}B = 1")}) == 3
    assert digests("A = 1", has_digests=False) == (None, None)


def test_only_a_runtime_that_opverdict_provides_is_seen_whole(monkeypatch):
    for name in ("PYTHONPATH", "LD_LIBRARY_PATH", "LD_PRELOAD", "DYLD_LIBRARY_PATH"):
        monkeypatch.delenv(name, raising=False)
    own = [{"adapter": "/mine.py"}, {"adapter": "onnx-backend"}, {"python": "/opt/python"}, {"plugin": "ep"}]
    own += [{"custom_ops": ["/ops.so"]}, {"env": {"PYTHONPATH": "/build"}}]

    assert [name for name, each in BUILT_IN.items() if unseen_code(each)] == []
    assert [each for each in own if not unseen_code(CPU.overridden(each))] == []
