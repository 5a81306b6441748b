"""Prints the peak resident memory of each process, for large cases and models, as a multiple of their size.

`bare` is a process that only loads the same model in onnxruntime and calls it. The executor is allowed that
much more than the others. Linux only; it needs free disk of up to ten times the size.
"""

import argparse
import contextlib
import functools
import math
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
import psutil
from measuring import OPVERDICT, scratch_environment
from onnx import helper, numpy_helper

MOST = 1.5  # times the size
_WIDTH = 4096  # of a row of floats
_LAYERS = 64
_CALLS = 2
_ROLES = {
    "opverdict.suites.paths": "builder",
    "opverdict.cutting.build": "builder",
    "opverdict.generated.precision_process": "oracles",
    "opverdict.executor.main": "executor",
}
_COLUMNS = ("builder", "command", "oracles", "executor", "bare")
_BARE = """
import sys, numpy, onnxruntime
session = onnxruntime.InferenceSession(sys.argv[1], providers=["CPUExecutionProvider"])
feeds = {"x": numpy.load(sys.argv[2])}
for _ in range(int(sys.argv[3])):
    session.run(None, feeds)
"""


class Trial(NamedTuple):
    arguments: list[str]  # of the command
    status: int  # that it must exit with
    calls: int = 1


def _floats(*shape: int) -> Any:
    values = np.random.default_rng(math.prod(shape)).random(shape, np.float32)
    values += 1
    return values


def _save_model(
    folder: Path,
    nodes: Sequence[Any],
    x: Any,
    y_rank: int,
    weights: Mapping[str, Any],
    is_external: bool = False,
) -> None:
    given = helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
    made = helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, [None] * y_rank)
    graph = helper.make_graph(nodes, "large", [given], [made])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    model.graph.initializer.extend(numpy_helper.from_array(each, name) for name, each in weights.items())
    onnx.save(model, folder / "model.onnx", save_as_external_data=is_external, location="weights.bin")
    np.save(folder / "x.npy", x)


def data_root(folder: Path, size: int, side: str, is_wrong: bool) -> Trial:
    rows, weights = size // 4 // _WIDTH, {}
    if side == "both":
        x, node = _floats(rows // 2, _WIDTH), helper.make_node("Neg", ["x"], ["y"])
        y = -x
    elif side == "input":
        x, node = _floats(rows, _WIDTH), helper.make_node("ReduceMax", ["x"], ["y"])
        y = x.max(keepdims=True)
    else:
        x, node = _floats(1, _WIDTH), helper.make_node("Expand", ["x", "shape"], ["y"])
        y, weights = np.repeat(x, rows, axis=0), {"shape": np.array([rows, _WIDTH])}
    if is_wrong:
        y *= 1.004  # as if by float16, which is the kind of error that is looked into most
    _save_model(folder, [node], x, 2, weights)
    (data := folder / "test_data_set_0").mkdir()
    for name, array in (("input", x), ("output", y)):
        (data / f"{name}_0.pb").write_bytes(numpy_helper.from_array(array).SerializeToString())
    return Trial(["run", str(folder), "--repeats", str(_CALLS)], int(is_wrong), _CALLS)


def model(folder: Path, size: int, form: str, is_external: bool) -> Trial:
    side = math.isqrt(size // 4 // (_LAYERS if form == "layers" else 1))
    x, weights = _floats(4, side), {"w": _floats(side, side) / side}
    nodes = [helper.make_node(form, ["x", "w"], ["y"], **({"transB": 1} if form == "Gemm" else {}))]
    if form == "Gather":
        x, nodes = np.arange(0, side, side // 64), [helper.make_node(form, ["w", "x"], ["y"])]
    elif form == "tied":  # as a language model's last layer is to its table of tokens, here in a Constant
        table = helper.make_node("Constant", [], ["w"], value=numpy_helper.from_array(weights.pop("w")))
        nodes = [
            table,
            helper.make_node("Transpose", ["w"], ["t"]),
            helper.make_node("MatMul", ["x", "t"], ["y"]),
        ]
    elif form == "Mul":
        x = x[0]
    elif form == "layers":
        weights = {f"w{at}": np.roll(weights["w"], at) / 1.5 for at in range(_LAYERS)}
        names = ["x", *(f"h{at}" for at in range(1, _LAYERS)), "y"]
        nodes = [helper.make_node("MatMul", [names[at], f"w{at}"], [names[at + 1]]) for at in range(_LAYERS)]
    _save_model(folder, nodes, x, 2, weights, is_external)
    np.savez(folder / "x.npz", x=x)
    return Trial(["model", str(folder / "model.onnx"), "--run", "--inputs", str(folder / "x.npz")], 0)


TRIALS: dict[str, Callable[[Path, int], Trial]] = {
    **{
        f"{side}-{'wrong' if is_wrong else 'right'}": functools.partial(
            data_root, side=side, is_wrong=is_wrong
        )
        for side in ("both", "input", "output")
        for is_wrong in (False, True)
    },
    **{
        f"{form.lower()}-{'external' if is_external else 'inline'}": functools.partial(
            model, form=form, is_external=is_external
        )
        for form in ("Gather", "MatMul", "Gemm", "layers")
        for is_external in (False, True)
    },
    **{
        f"{form.lower()}-inline": functools.partial(model, form=form, is_external=False)
        for form in ("tied", "Mul")
    },
}


def peaks_of(command: Sequence[str], environment: Mapping[str, str], status: int) -> dict[str, int]:
    """Bytes by role; of several processes in one role, the largest."""
    peaks: dict[str, int] = {}
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
        root = psutil.Process(process.pid)
        while process.poll() is None:
            with contextlib.suppress(psutil.Error, OSError):  # one has just ended
                for each in (root, *root.children(recursive=True)):
                    role = next((_ROLES[word] for word in each.cmdline() if word in _ROLES), "command")
                    if found := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{each.pid}/status").read_text()):
                        peaks[role] = max(peaks.get(role, 0), int(found[1]) << 10)
            time.sleep(0.02)
        if process.returncode != status:
            log.seek(0)
            sys.exit(f"{' '.join(command)} exited with {process.returncode}:\n{log.read()}")
    return peaks


def measure(name: str, size: int) -> tuple[dict[str, int], float]:
    """The peaks, and the command's seconds."""
    with scratch_environment() as environment:
        (folder := Path(environment["OPVERDICT_HOME"], "large")).mkdir()
        trial = TRIALS[name](folder, size)
        started = time.perf_counter()
        peaks = peaks_of([OPVERDICT, *trial.arguments, "-e", "cpu"], environment, trial.status)
        seconds = time.perf_counter() - started
        bare = [
            sys.executable,
            "-c",
            _BARE,
            str(folder / "model.onnx"),
            str(folder / "x.npy"),
            str(trial.calls),
        ]
        return {**peaks, "bare": peaks_of(bare, environment, 0)["command"]}, seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trials", nargs="*", metavar="TRIAL", help=f"any of {', '.join(TRIALS)}")
    parser.add_argument("--mb", type=int, default=1024, help="the size of each case or model")
    arguments = parser.parse_args()
    if unknown := set(arguments.trials) - set(TRIALS):
        parser.error(f"there is no trial {min(unknown)!r}")
    size, missed = arguments.mb << 20, []
    print(f"{'':16}", *(f"{column:>8}" for column in (*_COLUMNS, "seconds")))
    for name in arguments.trials or TRIALS:
        peaks, seconds = measure(name, size)
        ratios = (f"{peaks[role] / size:7.2f}×" if role in peaks else f"{'-':>8}" for role in _COLUMNS)
        print(f"{name:16}", *ratios, f"{seconds:8.1f}", flush=True)
        peaks["executor"] -= peaks.pop("bare")
        missed += [f"{name} ({role})" for role, peak in peaks.items() if peak > MOST * size]
    print(f"over {MOST}×: {', '.join(missed) or 'none'}")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
