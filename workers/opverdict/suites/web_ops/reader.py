"""Turns one operator file into cases. A fault costs only the case or the group that holds it."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnx

from opverdict.core.case import WEB_TOLERANCE, Case, CaseInfo, DataSet
from opverdict.core.errors import OpverdictError
from opverdict.core.values import Tensor, Value
from opverdict.suites import graphs, jsonc
from opverdict.suites.constants import with_initializers
from opverdict.suites.jsonc import FieldError, expect
from opverdict.suites.web_ops.groups import Group, Slots, read_group, read_name, refuse_misspellings
from opverdict.suites.web_ops.tensors import convert, read_tensor, to_bool

LARGEST_FILE_MB = 64
MOST_FAULTS_NAMED = 50  # in one file


def read_web_ops(file: Path, problems: list[str]) -> Iterator[tuple[CaseInfo, Case]]:
    """The file's sound cases. Each fault is added to `problems` as "file: line or field: cause"."""
    try:
        groups = jsonc.parse(jsonc.read_text(file, LARGEST_FILE_MB), file)
    except OpverdictError as error:
        problems.append(str(error))
        return
    faults = 0
    for item in _read_groups(file.stem, groups):
        if not isinstance(item, FieldError):
            yield item
        elif (faults := faults + 1) <= MOST_FAULTS_NAMED:
            problems.append(f"{file}: {item}")
    if faults > MOST_FAULTS_NAMED:
        problems.append(f"{file}: and {faults - MOST_FAULTS_NAMED} more faults")


def _read_groups(stem: str, groups: Any) -> Iterator[tuple[CaseInfo, Case] | FieldError]:
    if not isinstance(groups, list) or not groups:
        found = "it is empty" if groups == [] else f"found {jsonc.show(groups)}"
        yield FieldError("top level", f"expected an array of operator test groups, but {found}")
        return
    uses: dict[str, int] = {}
    for index, value in enumerate(groups):
        try:
            group = read_group(value, f"[{index}]")
        except FieldError as error:
            yield error
            continue
        for number, case in enumerate(group.cases):
            field = f"[{index}].cases[{number}]"
            try:
                name = _unique(f"{stem}/{group.name}/{read_name(case, field)}", uses)
                yield _read_case(name, group, case, field)
            except FieldError as error:
                yield error


def _unique(name: str, uses: dict[str, int]) -> str:
    unique = name
    while unique in uses:
        uses[name] += 1
        unique = f"{name} #{uses[name]}"
    uses[unique] = 1
    return unique


def _read_case(name: str, group: Group, value: dict[str, Any], field: str) -> tuple[CaseInfo, Case]:
    inputs, outputs = (_read_slots(value, side, field) for side in ("input", "output"))
    constants = _read_constants(value, inputs, field)
    fed: dict[str, Value] = {key: each for key, each in inputs if each and key not in constants}
    data = DataSet(fed, {key: each for key, each in outputs if each})
    if not data.outputs:
        raise FieldError(f"{field}.outputs", "the case has no expected output")
    model = group.model(inputs, outputs, field)
    if constants:
        model = onnx.load_from_string(with_initializers(model.SerializeToString(), constants))
    case = Case(
        model.SerializeToString(), tuple(data.outputs), (data,), WEB_TOLERANCE, group.platform_condition
    )
    return graphs.describe(name, model, case), case


def _read_slots(case: dict[str, Any], side: str, field: str) -> Slots:
    values = expect(case.get(f"{side}s"), list, f"{field}.{side}s")
    tensors = (read_tensor(value, f"{field}.{side}s[{slot}]") for slot, value in enumerate(values))
    return [(f"{side}_{slot}" if tensor else "", tensor) for slot, tensor in enumerate(tensors)]


def _read_constants(case: dict[str, Any], inputs: Slots, field: str) -> dict[str, Tensor]:
    for slot, value in enumerate(case["outputs"]):
        if _is_constant(value, f"{field}.outputs[{slot}]"):
            raise FieldError(f"{field}.outputs[{slot}].constant", "only an input can be a constant")
    marks = [_is_constant(value, f"{field}.inputs[{slot}]") for slot, value in enumerate(case["inputs"])]
    return {name: tensor for (name, tensor), is_marked in zip(inputs, marks) if tensor and is_marked}


def _is_constant(tensor: dict[str, Any] | None, field: str) -> bool:
    if tensor is None:
        return False
    refuse_misspellings(tensor, ("constant",), field, closeness=0.75)  # `const` and `isConstant` too
    mark = tensor.get("constant")
    return mark is not None and convert(mark, to_bool, f"{field}.constant")
