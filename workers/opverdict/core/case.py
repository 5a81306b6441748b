"""A case: what it exercises (CaseInfo) and what is run (Case)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from opverdict.core.values import Buffer, Value


@dataclass(frozen=True)
class Tolerance:
    """A float passes within `atol + rtol * |expected|`. The defaults are the official suite's."""

    rtol: float = 1e-3
    atol: float = 1e-7


@dataclass(frozen=True)
class DataSet:
    """Values by name. Inputs are in the graph's order; outputs that are left out are not compared."""

    inputs: dict[str, Value]
    outputs: dict[str, Value]


@dataclass(frozen=True)
class ModelFile:
    """A model that stays on disk, with its external data as paths relative to its folder."""

    path: Path
    external_data: tuple[str, ...] = ()


@dataclass(frozen=True)
class Case:
    model: Buffer | ModelFile
    output_names: tuple[str, ...]
    data_sets: tuple[DataSet, ...]
    tolerance: Tolerance


class CaseInfo(NamedTuple):
    name: str
    operators: tuple[str, ...]
    opset: int | None
    dtypes: tuple[str, ...]
    expanded: bool = False  # the body of the function in `operators`, run in the function's place
    disputed: str | None = None  # why no answer can be called wrong
    digest: str = ""  # of the Case; set when it is packed
    supporting: tuple[str, ...] = ()  # those of `operators` that only serve another, as in a Loop's body

    @property
    def subjects(self) -> tuple[str, ...]:
        """The operators under test, which the case's outcome counts for."""
        if not self.supporting:
            return self.operators
        return tuple(operator for operator in self.operators if operator not in self.supporting)

    @classmethod
    def from_row(cls, row: Sequence[Any]) -> CaseInfo:
        """From the fields in order, as JSON gives them back."""
        name, operators, opset, dtypes, *rest, supporting = row
        return cls(name, tuple(operators), opset, tuple(dtypes), *rest)._replace(supporting=tuple(supporting))


def operator_name(domain: str, op_type: str) -> str:
    return op_type if domain in ("", "ai.onnx") else f"{domain}.{op_type}"
