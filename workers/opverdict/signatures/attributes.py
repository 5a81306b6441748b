"""Tells a node's settings from the data in its attributes, which no upload may keep."""

import re

import numpy as np
import onnx
from onnx import AttributeProto, helper

from opverdict.core.values import numpy_dtype
from opverdict.generated.numbers import kind_of
from opverdict.generated.sites import Data
from opverdict.inspection.known import Known
from opverdict.inspection.nodes import TypedNode, domain_of

LONGEST_SETTING = 64  # elements, or bytes of text
LONGEST_NODE = 1 << 16  # bytes
# Keys, labels and vocabularies. Any distinct entries can take their place.
_TABLE = re.compile(r"^(keys|values|cats|pool|classlabels|classes|imputed_value)_|vocabulary$|^stopwords$")
_OF_TEXT = ("default_string", "default_tensor")


def holds_data(typed: TypedNode, attribute: AttributeProto) -> bool:
    """Of any node but a Constant."""
    if attribute.HasField("sparse_tensor") or attribute.sparse_tensors or attribute.tensors:
        return True
    name, is_learnt = attribute.name, domain_of(typed.node) == "ai.onnx.ml"
    if attribute.HasField("t"):
        stored = Known.stored(attribute.t)
        return is_learnt or stored.value is None or stored.dtype == "string" or stored.size > 1
    is_list = bool(attribute.ints or attribute.floats or attribute.strings)
    if is_list and (_TABLE.search(name) or _is_tree(typed) or name == "ngram_indexes"):
        return True
    if attribute.floats:
        is_weighted = is_learnt or typed.operator == "TfIdfVectorizer"
        return is_weighted or len(attribute.floats) > LONGEST_SETTING
    if typed.schema is None:  # nothing but its length tells a vendor's mode from its vocabulary
        text = len(attribute.s) + sum(map(len, attribute.strings))
        return max(text, len(attribute.ints)) > LONGEST_SETTING
    return name in _OF_TEXT


def _is_tree(typed: TypedNode) -> bool:
    return typed.node.op_type.startswith("TreeEnsemble")


def unlearnt(typed: TypedNode, attribute: AttributeProto) -> AttributeProto | None:
    """With made-up data in place of the model's own. None if no other data could be known to be valid."""
    if typed.operator == "Constant":
        return _small_constant(attribute, typed.outputs[0])
    made = AttributeProto()
    made.CopyFrom(attribute)
    made.ClearField("doc_string")
    if not holds_data(typed, attribute):
        if made.HasField("t"):  # without its name
            made.t.CopyFrom(onnx.numpy_helper.from_array(Known.stored(made.t).value))
        return made
    data, stored = Data("float32", 0, attribute.name), Known.stored(made.t)
    if _is_tree(typed) or stored.size > LONGEST_NODE:
        return None
    if made.floats:
        made.floats[:] = data.uniform([len(made.floats)], 0.25, 1).tolist()
    elif stored.dtype and kind_of(stored.dtype) == "float" and not _TABLE.search(made.name):
        made.t.CopyFrom(onnx.numpy_helper.from_array(data.uniform(stored.sizes, 0.25, 1, stored.dtype)))
    elif typed.schema is None:
        return None
    elif stored.dtype:
        is_text = stored.dtype == "string"
        entries = np.array(_words(stored.size), object) if is_text else np.arange(stored.size)
        entries = entries if is_text else entries.astype(numpy_dtype(stored.dtype))
        made.t.CopyFrom(onnx.numpy_helper.from_array(entries.reshape(stored.sizes)))
    elif made.name == "ngram_indexes":  # the greatest is the size of the output
        made.ints[:] = [*range(len(made.ints) - 1), max(made.ints)]
    elif made.ints:
        made.ints[:] = range(len(made.ints))
    elif made.strings:
        made.strings[:] = _words(len(made.strings))
    elif made.type == AttributeProto.STRING:
        made.s = b"default"
    else:
        return None
    return made


def _words(count: int) -> list[bytes]:
    return [b"w%d" % at for at in range(count)]


def _small_constant(attribute: AttributeProto, output: Known) -> AttributeProto:
    """Only the way in which it is stored matters, since the nodes that read it have its sizes."""
    value = Data(output.dtype or "float32", 0, "Constant").uniform([2] if output.shape else [], 1, 4)
    tensor = onnx.numpy_helper.from_array(value.reshape(-1))
    forms = {
        "value": onnx.numpy_helper.from_array(value),
        "sparse_value": helper.make_sparse_tensor(
            tensor, onnx.numpy_helper.from_array(np.arange(value.size, dtype=np.int64)), [4]
        ),
    }
    return helper.make_attribute(attribute.name, forms.get(attribute.name, value.tolist()))
