"""What providers say. QNN's entries follow its simulator's; the others' follow their source."""

import random
import string
from types import SimpleNamespace

import pytest

from opverdict.core.errors import BrokenBackend
from opverdict.core.providers import CUDA
from opverdict.executor.adapter import Model
from opverdict.runtimes.onnxruntime import adapter, providers
from opverdict.runtimes.onnxruntime.declines import reasons_in

QNN = "Validation FAILED for 1 nodes in OrtNodeUnit (Conv) :\n\tOperator type: Conv Node name: @\n\tREASON : "
NO_KERNEL = "CUDA kernel not found in registries for Op type: {} node name: @"
NO_CUDNN = "[ONNXRuntimeError] : 9 : NOT_IMPLEMENTED : cuDNN is unavailable for CUDA Execution Provider: "


def log(entries, name):
    lines = (each.partition("|") for each in entries)
    header = "\x1b[0;93m2026-01-02 03:04:05.678 [V:onnxruntime:, file.cc:12 {}] {}\x1b[m\n"
    return "".join(header.format(function, text.replace("@", name)) for function, _, text in lines)


@pytest.mark.parametrize(
    ("entries", "reason"),
    [
        (["Apply|GraphTransformer ConstantFolding modified: 0"], ""),
        (["GetCapability|" + NO_KERNEL.format("Conv")] * 50, "no kernel for this version and type"),
        (
            ["GetCapability|" + NO_KERNEL.format("Function"), f"LogNodeSupport|{QNN}Cannot get shape."],
            "Cannot get shape",
        ),
        (
            [f"LogNodeSupport|{QNN}Operators of type `Conv` are unknown.Conv node `@` will not be assigned."],
            "Operators of type `Conv` are unknown",
        ),
        (
            [
                "CreateQnnNode|QNN.backendValidateOpConfig() failed for node `@` with error code 3110\n",
                f"LogNodeSupport|{QNN}Failed to add node.",
            ],
            "QNN's backend rejects the node's types or settings (error 3110)",
        ),
        (
            ["log|[2026-01-02   ERROR] [8] No importer registered for op: Conv"],
            "no importer for the operator",
        ),
        (
            [
                "IsInputSupported|Input [@] of [@] has not shape",
                "GetSupportedNodes|Operator type: [Conv] index: [0] name: [@] supported: [0]",
                "GetSupportedNodes|Operator type: [Conv] index: [1] name: [@] supported: [0]",
            ],
            "Input … of … has not shape",
        ),
    ],
)
def test_a_reason_is_the_same_whatever_the_node_is_called(entries, reason):
    chance = random.Random(0)
    names = ["", *("".join(chance.choices(string.ascii_letters + "/_. 09", k=12)) for _ in range(20))]

    assert {reasons_in(log(entries, name), {"Conv"}) for name in names} == {reason}


@pytest.fixture
def cuda_that_raises(monkeypatch):
    """A stand-in for a session on CUDA, whose calls give these errors in turn."""

    def start(*errors):
        messages = iter(errors)

        def run(*_):
            if message := next(messages):
                raise RuntimeError(message)

        session = SimpleNamespace(
            run=run, get_providers=lambda: [CUDA], get_outputs=list, disable_fallback=list
        )
        monkeypatch.setattr(providers.ort, "get_available_providers", lambda: [CUDA])
        monkeypatch.setattr(providers.ort, "preload_dlls", lambda: None)
        monkeypatch.setattr(providers.ort, "InferenceSession", lambda *_, **__: session)
        return adapter.OrtAdapter({"provider": "cuda"})

    return start


def test_a_host_without_cudnn_is_broken_before_any_case(cuda_that_raises):
    with pytest.raises(BrokenBackend, match=r"lacks a library: .*libcudnn\.so"):
        cuda_that_raises(NO_CUDNN + "dlopen failed for libcudnn.so: no such file")


def test_so_is_one_that_lacks_a_library_which_only_some_case_needs(cuda_that_raises):
    cuda = cuda_that_raises(None, "NOT_IMPLEMENTED : cuFFT is unavailable: dlopen failed for libcufft.so")

    with pytest.raises(BrokenBackend, match="libcufft"):
        cuda.load(Model(b"", ["y"])).run({})


def test_to_turn_cudnn_off_is_to_decline_what_needs_it(cuda_that_raises):
    disabled = NO_CUDNN + "cuDNN was disabled by CUDA provider option enable_cudnn=0"
    cuda = cuda_that_raises(disabled, disabled)

    with pytest.raises(RuntimeError) as raised:
        cuda.load(Model(b"", ["y"])).run({})

    assert cuda.is_refusal(raised.value)
