"""A case: what it exercises (CaseInfo) and what is run (Case)."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from opverdict.core.values import Buffer, Tensor, Value


@dataclass(frozen=True)
class Tolerance:
    """A float passes within `atol + rtol * |expected|`. The defaults are the official suite's."""

    rtol: float = 1e-3
    atol: float = 1e-7
    # Where the numbers come from, which decides what may replace them; see `runner.policy`.
    #   case     the case's own
    #   config   a data root's config.txt, which nothing overrides
    #   runner   onnx_test_runner's default, which depends on the provider
    #   web      ONNX Runtime Web's rule: within `atol`, or a ratio below 1 + `rtol` either way
    basis: Literal["case", "config", "runner", "web"] = "case"
    clamp: bool = False  # actual floats are first clamped to 0..255, as config.txt's post_processing asks


RUNNER_TOLERANCE = Tolerance(1e-3, 1e-3, "runner")
NO_ERROR = Tolerance(0.0, 0.0)
WEB_TOLERANCE = Tolerance(1e-6, 1e-4, "web")
STANDARD = ("", "ai.onnx")  # both name the default domain
MOST_THREADS = 1024  # that a case from outside may ask for


@dataclass(frozen=True)
class Reading:
    """One way to read the spec, as the answers that it allows. Outputs are in the order of a data set's."""

    # Whole answers of the same shapes. Each element may come from any of them, but outputs of one shape,
    # such as Dropout's values and its mask, must take it from the same.
    choices: tuple[tuple[Value, ...], ...]
    open: Mapping[int, Tensor] = field(default_factory=dict)  # by output: where any value is allowed
    bounds: Mapping[int, tuple[Tensor, Tensor]] = field(default_factory=dict)  # any value between these is


@dataclass(frozen=True)
class Readings:
    """What a case allows beside its expected answer. An answer must fit one reading throughout."""

    each: tuple[Reading, ...] = ()
    may_refuse: bool = False  # with an exception
    allows_any: bool = False  # values and shapes, where the readings are not known; the dtypes must be right
    unknown: tuple[int, ...] = ()  # the same, for only the outputs at these positions
    # These three need no dispute.
    unspecified: Mapping[int, Tensor] = field(default_factory=dict)  # by output: where any value passes
    formers: tuple[Former, ...] = ()
    # By output: the share of the absolute tolerance that each row gets, as float32 with a last size of 1.
    row_shares: Mapping[int, Tensor] = field(default_factory=dict)


@dataclass(frozen=True)
class Former:
    """What onnxruntime defined before a release. Only its older releases may answer so."""

    before: str
    change: str  # how it was, in words
    readings: Readings  # empty if these inputs do not show the change, though others would


@dataclass(frozen=True)
class DataSet:
    """Values by name. Inputs are in the graph's order; outputs that are left out are not compared."""

    inputs: dict[str, Value]
    outputs: dict[str, Value]
    readings: Readings | None = None  # a disputed case without any allows whatever has the right dtypes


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
    platform_condition: str | None = None  # a regex; the case is skipped unless the platform matches it
    # Only of a built-in case: what a sound implementation may lose. It is no part of the case's digest.
    rounding: Tolerance | None = None
    threads: int | None = None  # the fewest that it asks for, if it is meant to show a race between them
    # Of inputs whose sizes a user's model leaves open. Some runtimes are told them as they load it.
    sizes: Mapping[str, Sequence[int]] | None = None


class CaseInfo(NamedTuple):
    name: str
    operators: tuple[str, ...]
    opset: int | None
    dtypes: tuple[str, ...]
    expanded: bool = False  # the body of the function in `operators`, run in the function's place
    disputed: str | None = None  # why the spec allows more than one answer
    digest: str = ""  # of the Case; set when it is packed
    supporting: tuple[str, ...] = ()  # those of `operators` that only serve another, as in a Loop's body
    # Of a case that tests one node, which is all that can speak for one version and dtype of an operator:
    version: int | None = None  # the opset that introduced the operator's version
    dtype: str | None = None  # see `suites.signatures.main_place`
    attributes: str | None = None  # those that it sets, as JSON, without tensors and graphs
    origin: str | None = None  # of computed expected values: `spec`, `reference` or `onnxruntime`
    has_readings: bool = False  # of a disputed case: an answer that the dispute allows is `acceptable`

    @property
    def subjects(self) -> tuple[str, ...]:
        """The operators under test, which the case's outcome counts for."""
        if not self.supporting:
            return self.operators
        return tuple(operator for operator in self.operators if operator not in self.supporting)

    @property
    def is_graph(self) -> bool:
        """It tests its operators together, and so counts for none of them."""
        return bool(self.supporting) and not self.subjects

    @property
    def implicated(self) -> tuple[str, ...]:
        """The operators by which it is selected, and which its failure names."""
        return self.subjects or self.operators

    @classmethod
    def from_row(cls, row: Sequence[Any]) -> CaseInfo:
        """From the fields in order, as JSON gives them back."""
        name, operators, opset, dtypes, expanded, disputed, digest, supporting, *rest = row
        return cls(
            name, tuple(operators), opset, tuple(dtypes), expanded, disputed, digest, tuple(supporting), *rest
        )


def infos_from_rows(rows: Iterable[Sequence[Any]]) -> list[CaseInfo]:
    """Most cases repeat another's operators, dtypes and attributes, so each is held once."""
    seen: dict[object, Any] = {}
    infos = []
    for name, *rest in map(CaseInfo.from_row, rows):
        shared = [seen.setdefault(each, each) if isinstance(each, (str, tuple)) else each for each in rest]
        infos.append(CaseInfo._make([name, *shared]))
    return infos


def operator_name(domain: str, op_type: str) -> str:
    return op_type if domain in STANDARD else f"{domain}.{op_type}"


def operators_named(name: str, known: Collection[str]) -> list[str]:
    """In any letter case. The domain may be left out where the bare name means nothing else."""
    exact = [each for each in known if each.lower() == name.lower()]
    return exact or [each for each in known if each.rpartition(".")[2].lower() == name.lower()]
