"""What a model needs of a backend."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from opverdict.core.errors import OpverdictError
from opverdict.core.text import shorten
from opverdict_app.runs.rules.outcome_index import PackIndex, VersionDtype

WHOLE_GRAPH = "whole graph"  # in the place of an operator


class Signature(NamedTuple):
    """Nodes that are alike in all but their weights and the values that pass through them."""

    names: Sequence[str]  # of the nodes, in the graph's order; none if it stands for the whole graph
    description: str = ""  # of their inputs and attributes
    attributes: str = "{}"  # as in `CaseInfo`
    dtypes: Sequence[str] = ()
    shapes: Sequence[Sequence[int]] = ()  # of their inputs
    is_folded: bool = False  # they follow from constants and sizes alone
    case: str | None = None  # its name, which is the same in every model
    recipe: Mapping[str, Any] | None = None  # what a child makes the case from
    shrunk_to: str | None = None  # the case's inputs, if the nodes' own are too large
    obstacle: str | None = None  # why it has no case


@dataclass(frozen=True)
class Usage:
    """The nodes of one operator, version and dtype."""

    operator: str
    opset: int | None  # the model's, for the operator's domain
    version: int | None  # None where ONNX does not define the operator
    dtype: str | None  # None where it could not be inferred
    defaults: str  # the schema's attribute values
    signatures: Sequence[Signature]

    @property
    def count(self) -> int:
        return sum(len(each.names) for each in self.signatures)

    @property
    def dtypes(self) -> list[str]:
        """Its own first."""
        others = {dtype for each in self.signatures for dtype in each.dtypes if dtype != self.dtype}
        return [self.dtype or "unknown", *sorted(others)] if self.count else []

    def positions(self, index: PackIndex) -> list[int]:
        """Of a suite's single-node cases of this operator, version and dtype, whose failures count."""
        if self.version is None or self.dtype is None:
            return []
        group = index.groups.get(self.operator, {}).get(VersionDtype(self.version, self.dtype))
        return [*group.direct, *group.direct_if_failing] if group else []


@dataclass(frozen=True)
class Inventory:
    opset: int | None  # of the default domain
    ir_version: int
    usages: Sequence[Usage]  # none if the model is not valid
    inputs: Mapping[str, str]  # the dtype and sizes that each was given
    fault: str | None = None  # the first thing that makes it invalid
    graph: Signature | None = None  # all the nodes together

    @property
    def count(self) -> int:
        return sum(usage.count for usage in self.usages)

    @property
    def signatures(self) -> list[Signature]:
        return [each for usage in self.usages for each in usage.signatures]

    @property
    def rows(self) -> list[Usage]:
        """All that gets a verdict."""
        whole = (
            [Usage(WHOLE_GRAPH, None, None, None, "{}", [self.graph])]
            if self.graph and self.graph.case
            else []
        )
        return [*self.usages, *whole]

    @property
    def graph_caveat(self) -> str | None:
        """Why the whole graph is not run, where its nodes do not show that."""
        if self.graph is None or self.graph.recipe is None:
            return self.graph.obstacle if self.graph else None
        return None if self.graph.recipe["is_run"] else f"{self.graph.description}."

    @classmethod
    def from_json(cls, document: Mapping[str, Any]) -> "Inventory":
        usages = [
            Usage(**{**usage, "signatures": [Signature(**each) for each in usage["signatures"]]})
            for usage in document["usages"]
        ]
        graph = Signature(**document["graph"]) if "graph" in document else None
        return cls(
            document["opset"], document["ir_version"], usages, document["inputs"], document["fault"], graph
        )


def sizes_in(texts: Iterable[str]) -> dict[str, int]:
    """Of symbolic dimensions, each written as `batch_size=2`."""
    found = {}
    for text in texts:
        name, _, size = (part.strip() for part in text.rpartition("="))
        if not name or not size.isdecimal() or len(size) > 9:
            raise OpverdictError(f"{shorten(text, 100)!r} is not of the form batch_size=2")
        found[name] = int(size)
    return found
