"""Apache TVM, through Relax's ONNX frontend and virtual machine. Options: `target`, `pass_context`."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
import tvm  # type: ignore[import-not-found]
import tvm_ffi  # type: ignore[import-not-found]
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx  # type: ignore[import-not-found]

from opverdict.core.errors import BrokenBackend
from opverdict.core.values import Tensor, Value
from opverdict.executor.adapter import Adapter, Model, Session, Unsupported, reads_as_refusal
from opverdict.runtimes.parameters import Parameters

_REFUSAL = re.compile(
    # Shapes, axes and the like that it must know as it compiles.
    r"must be a constant|statically (known|typed)|new shape to be Shape|cannot handle ShapeExpr inputs"
    r"|\b(Only|Currently only) .* supported|are supported only|must be 1 for Relax|is deprecated in ONNX"
    # Types that it lacks; `object` is a string.
    r"|unknown dtype `object`|datatype should be one of|indices to have int64 dtype|only applies to float"
)
_UNCOPIED = re.compile(r"dtype\.bits % 8 == 0|TensorCopy(From|To)Bytes: size mismatch")


class TvmSession(Session):
    def __init__(self, main: Any, device: Any, parameters: Parameters, output_count: int) -> None:
        self._main = main
        self._device = device
        self._parameters = parameters
        self._output_count = output_count

    def feed(self, value: Value) -> Any:
        if not isinstance(value, Tensor):
            raise Unsupported("TVM takes only tensors, not empty optionals")
        return tvm.runtime.tensor(value.numpy(), self._device)

    def snapshot(self, fed: Any) -> object:
        return super().snapshot(fed.numpy())

    def run(self, inputs: dict[str, Any]) -> Sequence[Any]:
        result = _read(self.repeater(inputs)())
        return [result] if self._output_count == 1 else result

    def repeater(self, inputs: dict[str, Any]) -> Callable[[], Any]:
        arguments = self._parameters.in_order(inputs)

        def call() -> Any:
            result = self._main(*arguments)
            self._device.sync()
            return result

        return call


def _read(result: Any) -> Any:
    if isinstance(result, tvm_ffi.Shape):  # TVM's own form of a vector of int64
        return np.array(result, np.int64)
    if isinstance(result, tvm_ffi.Array):
        return [_read(item) for item in result]
    return result.numpy() if isinstance(result, tvm.runtime.Tensor) else result


class TvmAdapter(Adapter):
    can_run_concurrently = False  # its virtual machine has one stack
    can_fork = True

    def __init__(self, options: Mapping[str, Any]) -> None:
        super().__init__(options)
        try:
            self._target = tvm.target.Target(options.get("target", "llvm"))
            self._passes = tvm.transform.PassContext(**options.get("pass_context", {}))
        except Exception as error:
            raise BrokenBackend(f"TVM rejects options.target or options.pass_context: {error}") from None
        self._device = tvm.device(self._target.get_target_device_type())
        if not self._device.exist:
            raise BrokenBackend(f"TVM finds no device for the target {self._target.kind.name}")
        self.can_fork = self._device == tvm.cpu()

    def describe(self) -> dict[str, str]:
        return {"tvm": tvm.__version__, "onnx": onnx.__version__}

    def load(self, model: Model) -> Session:
        proto = model.proto()
        parameters = Parameters("TVM", proto.graph)
        module = from_onnx(proto, {name: list(sizes) for name, sizes in (model.sizes or {}).items()})
        model.keep("relax.py", module.script())
        with self._passes:
            # That pass would make a BatchNormalization in training mode compute as in inference.
            if not any(
                a.name == "training_mode" and a.i for node in proto.graph.node for a in node.attribute
            ):
                module = relax.transform.DecomposeOpsForInference()(module)
            executable = tvm.compile(module, self._target)
        main = relax.VirtualMachine(executable, self._device)["main"]
        return TvmSession(main, self._device, parameters, len(proto.graph.output))

    def is_refusal(self, error: BaseException) -> bool:
        is_said = any(pattern.search(str(error)) for pattern in (_REFUSAL, _UNCOPIED))
        return is_said or super().is_refusal(error) or reads_as_refusal(error)

    def explain(self, error: BaseException) -> str:
        if _UNCOPIED.search(str(error)):
            return f"TVM cannot copy integers narrower than a byte to or from NumPy\n{error}"
        return super().explain(error)


ADAPTER = TvmAdapter
