"""Which dtypes and versions of a domain's operators a suite tests on their own."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import onnx

from opverdict.core.case import CaseInfo
from opverdict.generated.versions import COMMON_DTYPES, ML, operator_versions
from opverdict.suites.contrib_schemas import CONTRIB, any_schema_of
from opverdict.suites.schemas import Place, element_types, main_place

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


def dtype_coverage(infos: Sequence[CaseInfo]) -> Coverage[str]:
    """Of the common dtypes that the first input of an operator's newest version takes as a tensor."""
    due = []
    for operator, schemas in operator_versions(_domain_of(infos)).items():
        if schemas and (schema := schemas[-1]).inputs and not _is_deprecated(schema):
            tensors = [text for text in schema.inputs[0].types if text.startswith("tensor(")]
            due += [(operator, dtype) for dtype in COMMON_DTYPES if _spelt(dtype) in tensors]
    return Coverage(due, {(info.subjects[0], _first_dtype(info)) for info in _of_one_node(infos)})


def version_coverage(infos: Sequence[CaseInfo]) -> Coverage[int]:
    known = operator_versions(_domain_of(infos))
    due = [(name, each.since_version) for name, schemas in known.items() for each in schemas]
    return Coverage(due, {(info.subjects[0], info.version or 0) for info in _of_one_node(infos)})


def _domain_of(infos: Sequence[CaseInfo]) -> str:
    """The one that most single-node cases are of."""
    subjects = [info.subjects[0] for info in _of_one_node(infos)]
    return max(("", CONTRIB, ML), key=lambda each: sum(map(operator_versions(each).__contains__, subjects)))


def _is_deprecated(schema: onnx.defs.OpSchema) -> bool:
    return (
        onnx.defs.has(schema.name, schema.domain)
        and onnx.defs.get_schema(schema.name, schema.domain).deprecated
    )


def _of_one_node(infos: Sequence[CaseInfo]) -> list[CaseInfo]:
    return [info for info in infos if info.version and not info.disputed]


def _first_dtype(info: CaseInfo) -> str:
    domain, _, op_type = info.subjects[0].rpartition(".")
    schema = any_schema_of(op_type, info.version or 0, domain)
    if schema is None or not schema.inputs:
        return ""
    if main_place(schema) == Place(True, 0):
        return info.dtype or ""
    return next(iter(element_types(schema.inputs[0])), "")  # it has no other, as with Where's condition


def _spelt(dtype: str) -> str:
    return f"tensor({ {'float32': 'float', 'float64': 'double'}.get(dtype, dtype) })"
