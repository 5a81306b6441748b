"""Which dtypes and versions of the default domain's operators a suite tests on their own."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Generic, TypeVar

import onnx

from opverdict.core.case import CaseInfo
from opverdict.generated.versions import COMMON_DTYPES, operator_versions
from opverdict.suites.schemas import Place, element_types, main_place, schema_of

Detail = TypeVar("Detail")


@dataclass(frozen=True)
class Coverage(Generic[Detail]):
    due: list[tuple[str, Detail]]  # each with its operator
    tested: set[tuple[str, Detail]]

    @property
    def left(self) -> list[tuple[str, Detail]]:
        return [each for each in self.due if each not in self.tested]

    @property
    def count(self) -> int:
        return len(self.due) - len(self.left)


def dtype_coverage(infos: Iterable[CaseInfo]) -> Coverage[str]:
    """Of the common dtypes that the first input of an operator's newest version takes as a tensor."""
    due = []
    for operator in operator_versions():
        schema = onnx.defs.get_schema(operator)
        if schema.inputs and not schema.deprecated:
            tensors = [text for text in schema.inputs[0].types if text.startswith("tensor(")]
            due += [(operator, dtype) for dtype in COMMON_DTYPES if _spelt(dtype) in tensors]
    return Coverage(due, {(info.subjects[0], _first_dtype(info)) for info in _of_one_node(infos)})


def version_coverage(infos: Iterable[CaseInfo]) -> Coverage[int]:
    due = [(name, each.since_version) for name, schemas in operator_versions().items() for each in schemas]
    return Coverage(due, {(info.subjects[0], info.version or 0) for info in _of_one_node(infos)})


def _of_one_node(infos: Iterable[CaseInfo]) -> list[CaseInfo]:
    return [info for info in infos if info.version and not info.disputed]


def _first_dtype(info: CaseInfo) -> str:
    schema = schema_of(info.subjects[0], info.version)
    if schema is None or not schema.inputs:
        return ""
    if main_place(schema) == Place(True, 0):
        return info.dtype or ""
    return element_types(schema.inputs[0])[0]  # it has no other, as with Where's condition


def _spelt(dtype: str) -> str:
    return f"tensor({ {'float32': 'float', 'float64': 'double'}.get(dtype, dtype) })"
