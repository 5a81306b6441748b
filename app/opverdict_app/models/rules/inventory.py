"""What a model needs of a backend."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from opverdict_app.runs.rules.outcome_index import PackIndex, VersionDtype


class Variant(NamedTuple):
    """Nodes that are alike in attributes and in the types of all their values."""

    attributes: str  # as in `CaseInfo`
    dtypes: tuple[str, ...]
    nodes: int


@dataclass(frozen=True)
class Usage:
    """The nodes of one operator, version and dtype."""

    operator: str
    opset: int | None  # the model's, for the operator's domain
    version: int | None  # None where ONNX does not define the operator
    dtype: str | None  # None where it could not be inferred
    defaults: str  # the schema's attribute values
    variants: tuple[Variant, ...]

    @property
    def count(self) -> int:
        return sum(variant.nodes for variant in self.variants)

    @property
    def dtypes(self) -> list[str]:
        """Its own first."""
        others = {dtype for variant in self.variants for dtype in variant.dtypes if dtype != self.dtype}
        return [self.dtype or "unknown", *sorted(others)]

    def positions(self, index: PackIndex) -> list[int]:
        """Of the undisputed cases that speak for it."""
        groups = index.groups.get(self.operator, {})
        if self.dtype is None:
            return []
        if self.version is not None:
            group = groups.get(VersionDtype(self.version, self.dtype))
            return group.direct if group else []
        # A vendor's operator has no schema to place it by, so its opset and dtypes stand in.
        cases = ((at, index.cases[at]) for at in (groups[None].direct if None in groups else ()))
        return [
            at
            for at, case in cases
            if (case.operators, case.opset) == ((self.operator,), self.opset)
            and any(set(case.dtypes) == set(variant.dtypes) for variant in self.variants)
        ]


@dataclass(frozen=True)
class Inventory:
    opset: int | None  # of the default domain
    ir_version: int
    ir_opset: int | None  # the first opset that needs this IR version; None if onnx does not know it
    usages: tuple[Usage, ...]
    fault: str | None = None  # of the first node that breaks its schema

    @property
    def count(self) -> int:
        return sum(usage.count for usage in self.usages)

    @classmethod
    def from_json(cls, document: Mapping[str, Any]) -> "Inventory":
        def variants(usage: Mapping[str, Any]) -> tuple[Variant, ...]:
            return tuple(Variant(v["attributes"], tuple(v["dtypes"]), v["count"]) for v in usage["variants"])

        usages = tuple(Usage(**{**usage, "variants": variants(usage)}) for usage in document["usages"])
        return cls(
            document["opset"], document["ir_version"], document["ir_opset"], usages, document.get("fault")
        )
