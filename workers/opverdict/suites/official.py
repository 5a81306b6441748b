"""Builds the packs `onnx` and `onnx-models` from the onnx package of the interpreter it runs in."""

from __future__ import annotations

import re
import sys
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import onnx

from opverdict.core.case import Case, CaseInfo, DataSet, Tolerance
from opverdict.core.errors import OpverdictError
from opverdict.core.values import Value, dtypes_in, from_numpy
from opverdict.suites import graphs, protos
from opverdict.suites.installed import generator_versions
from opverdict.suites.official_disputes import with_dispute
from opverdict.suites.pack import write_pack

_EXPANDED = re.compile(r"_expanded(_ver\d+)?$")


def main(folder: str, suite: str) -> None:
    warnings.simplefilter("ignore")  # the generators overflow and divide by zero on purpose
    kinds = ("node", "simple") if suite == "onnx" else ("real",)
    versions = {**generator_versions(), "onnx": onnx.__version__}  # a source tree may have no metadata
    write_pack(Path(folder), _cases(kinds), versions)


def _cases(kinds: Sequence[str]) -> Iterator[tuple[CaseInfo, Case]]:
    # Without Pillow, the ImageDecoder cases come from stored data rather than from this host's codecs.
    sys.modules["PIL"] = None  # type: ignore[assignment]
    # Some generators take their inputs from np.empty, which would differ from build to build.
    with mock.patch.object(np, "empty", np.zeros):
        from onnx.backend.test.loader import load_model_tests

        tests = [test for kind in kinds for test in load_model_tests(kind=kind)]
    operators: dict[str, tuple[str, ...]] = {}
    for test in sorted(tests, key=lambda test: test.name):  # a function sorts before its expansions
        model, data_sets = _read(test)
        outputs = tuple(output.name for output in model.graph.output)
        case = Case(model.SerializeToString(), outputs, data_sets, _tolerance(test, data_sets))
        info = graphs.describe(test.name, model, case)
        if function := operators.get(function_name(test.name)):
            info = info._replace(operators=function, supporting=(), expanded=True)
            info = info._replace(version=None, dtype=None, attributes=None)
        operators[test.name] = info.subjects
        yield with_dispute(info, model, case)


def function_name(case: str) -> str:
    """Of the case that an expanded one repeats."""
    return _EXPANDED.sub("", case)


def _tolerance(test: Any, data_sets: Sequence[DataSet]) -> Tolerance:
    """The usual rtol is finer than one step of bfloat16, so ONNX's own runner allows that type two."""
    is_bfloat16 = dtypes_in(list(data_sets[0].outputs.values())) == {"bfloat16"}
    return Tolerance(max(test.rtol, 2**-6) if is_bfloat16 else test.rtol, float(test.atol))


def _read(test: Any) -> tuple[onnx.ModelProto, tuple[DataSet, ...]]:
    if test.model is not None:
        data_sets = (_bind(test.model, *map(_values, sides)) for sides in test.data_sets)
        return test.model, tuple(data_sets)
    if test.model_dir is None:
        if test.url.startswith("http"):
            raise OpverdictError(f"onnx {onnx.__version__} has no light models; they came with 1.14")
        return _read_light_model(Path(onnx.__file__).parents[1] / test.url)
    folder = Path(test.model_dir)
    model = onnx.load(folder / "model.onnx")
    return model, tuple(
        _bind(
            model,
            _read_values(data / "input", graphs.fed_inputs(model)),
            _read_values(data / "output", model.graph.output),
        )
        for data in sorted(folder.glob("test_data_set*"))
    )


def _read_light_model(path: Path) -> tuple[onnx.ModelProto, tuple[DataSet, ...]]:
    """These ship expected outputs only. Each input is a ramp from 0 to 1."""
    model = onnx.load(path)
    inputs = []
    for declared in graphs.fed_inputs(model):
        shape = [axis.dim_value or 1 for axis in declared.type.tensor_type.shape.dim]
        size = int(np.prod(shape))
        inputs.append(from_numpy((np.arange(size).reshape(shape) / size).astype(np.float32)))
    outputs = _read_values(path.with_name(f"{path.stem}_output"), model.graph.output)
    return model, (_bind(model, inputs, outputs),)


def _values(items: Sequence[Any]) -> list[Value]:
    return [protos.value_of(item) for item in items]


def _read_values(prefix: Path, declared: Sequence[onnx.ValueInfoProto]) -> list[Value]:
    return [
        protos.parse_value(Path(f"{prefix}_{number}.pb").read_bytes(), value.type)[1]
        for number, value in enumerate(declared)
    ]


def _bind(model: onnx.ModelProto, inputs: Sequence[Value], outputs: Sequence[Value]) -> DataSet:
    return DataSet(
        {declared.name: value for declared, value in zip(graphs.fed_inputs(model), inputs)},
        {declared.name: value for declared, value in zip(model.graph.output, outputs)},
    )
