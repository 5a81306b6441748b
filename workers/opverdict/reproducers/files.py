"""What the child that writes a case's files tells its parent, which imports neither onnx nor NumPy."""

from dataclasses import dataclass
from typing import Any, Self

from opverdict.core.case import Tolerance


@dataclass(frozen=True)
class CaseFiles:
    model: str  # its path in the reproducer
    model_base64: str  # empty unless it is small, and one file
    graph: str  # in ONNX's text syntax; empty unless it is short
    outputs: list[str]
    tolerance: Tolerance  # the one in force for the backend
    data_sets: list[list[dict[str, str]]]  # inputs and expected outputs, as Python source
    allowances: list[dict[str, dict[str, str]]]  # for each of those and each output, the script's arrays
    narrow: dict[str, str]  # each type that NumPy lacks, and the source of the values of its bit patterns
    array_count: int  # files that this source loads
    has_strings: bool
    has_containers: bool  # sequences, maps or empty optionals
    has_narrow_outputs: bool
    answered: int | None  # the data set whose actual outputs were written
    threads: int | None  # that the case asks for
    sizes: dict[str, list[int]]  # of inputs, for a runtime that is told them as it loads the model
    subjects: list[str]
    is_expanded: bool
    stays_a_file: bool  # an adapter is given its path, and not its bytes

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        return cls(**{**data, "tolerance": Tolerance(**data["tolerance"])})
