"""Which of the user's values a draft still holds."""

import math
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import onnx
from onnx import AttributeProto

from opverdict.core.case import operator_name
from opverdict.core.values import Tensor, Value
from opverdict.reducing.draft import Draft, messages_in
from opverdict.reducing.roles import schema_for, settings_of
from opverdict.reducing.stripping import is_public

_LONGEST_SETTING = 16  # integers of an attribute
_SCALARS = (AttributeProto.INT, AttributeProto.FLOAT)
_TEXTS = (AttributeProto.STRING, AttributeProto.STRINGS)
_CHOICES = {b"Sigmoid", b"Tanh", b"Relu", b"Affine", b"LeakyRelu", b"ThresholdedRelu", b"ScaledTanh"}
_CHOICES |= {b"HardSigmoid", b"Elu", b"Softsign", b"Softplus", b"NOTSET", b"SAME_UPPER", b"SAME_LOWER"}
_DATA = re.compile(r"^(value|keys|cats|pool|classlabels|default|imputed|replaced|stopwords)|vocabulary")


class Embedded(NamedTuple):
    """Data within a node or a function."""

    message: Any  # a tensor, or an attribute of numbers or text
    place: str  # in words

    @property
    def content(self) -> bytes:
        """The same under any name."""
        if isinstance(self.message, onnx.TensorProto):
            fields = [each for each in self.message.ListFields() if each[0].name.endswith("_data")]
        else:
            fields = [each for each in self.message.ListFields() if each[0].name not in ("name", "type")]
        return repr([content for _, content in fields]).encode()


def embedded_in(draft: Draft, holder: onnx.NodeProto | onnx.ModelProto) -> Iterator[Embedded]:
    """The user's, in a node or in the functions of a header. Each may be edited when it is given."""
    for message in messages_in(holder):
        found: list[Embedded] = []
        if isinstance(message, onnx.TensorProto):
            found = [Embedded(message, "a tensor in an attribute, a subgraph or a function")]
        elif isinstance(message, onnx.FunctionProto):
            defaults = (each for each in message.attribute_proto if _has_plain_value(each))
            found = [Embedded(each, "an attribute of a function") for each in defaults]
        elif isinstance(message, onnx.NodeProto):
            schema = schema_for(draft, message)
            public = schema.attributes if schema else {}
            found = [
                Embedded(
                    each,
                    f"{message.op_type}'s attribute {each.name}" if each.name in public else "an attribute",
                )
                for each in message.attribute
                if _has_plain_value(each) and not _is_setting(message, each, schema)
            ]
        yield from (each for each in found if each.content not in draft.made_up)


def _has_plain_value(attribute: AttributeProto) -> bool:
    is_plain = attribute.type in (*_SCALARS, *_TEXTS) or bool(attribute.ints or attribute.floats)
    return is_plain and not attribute.ref_attr_name


def _is_setting(node: onnx.NodeProto, attribute: AttributeProto, schema: onnx.defs.OpSchema | None) -> bool:
    """Such as an axis, an epsilon or a mode, without which no operator can be described."""
    if _DATA.search(attribute.name) or not is_public(node.domain):
        return False
    if attribute.type in _TEXTS:
        known = schema.attributes.get(attribute.name) if schema else None
        words = {*re.findall(rb"\w+", known.description.encode()), known.default_value.s} if known else set()
        texts = {attribute.s} if attribute.type == AttributeProto.STRING else set(attribute.strings)
        return attribute.name == "equation" or texts <= words | _CHOICES
    is_short = 0 < len(attribute.ints) <= _LONGEST_SETTING and node.domain != "ai.onnx.ml"
    return attribute.type in _SCALARS or is_short


def own_data(draft: Draft) -> list[str]:
    """The names of the given values that are the user's, but for settings."""
    settings = settings_of(draft)
    own = (name for name, each in draft.given.items() if each.is_own and name not in settings)
    return [name for name in own if _count(draft.given[name].value)]


def remains_of(draft: Draft, names: Mapping[str, str]) -> list[str]:
    """Each in words, under its name in the stripped model."""
    found = []
    for name in own_data(draft):
        value, role, _ = draft.given[name]
        form = f" {value.dtype}{list(value.shape)}" if isinstance(value, Tensor) else ""
        found.append(f"the {'input' if role == 'input' else 'constant'} {names[name]}{form}")
    holders: list[onnx.NodeProto | onnx.ModelProto] = [*draft.nodes, draft.header]
    found += [each.place for holder in holders for each in embedded_in(draft, holder)]
    local = {(each.domain, each.name) for each in draft.header.functions}
    custom = {(each.domain, each.op_type) for each in draft.every_node() if not is_public(each.domain)}
    found += [f"the name of the operator {operator_name(*each)}" for each in sorted(custom - local)]
    return list(dict.fromkeys(found))


def _count(value: Value) -> int:
    return math.prod(value.shape) if isinstance(value, Tensor) else len(value or ())
