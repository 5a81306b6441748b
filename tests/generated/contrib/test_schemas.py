import json
from pathlib import Path

import onnxruntime
import pytest

from opverdict.generated.schema_table import schema_table
from opverdict.suites.contrib_schemas import contrib_schema, contrib_table
from opverdict.suites.schemas import element_types


def test_the_schemas_are_those_of_the_pinned_release():
    if (
        f"onnxruntime=={onnxruntime.__version__}\n"
        not in (Path(__file__).parents[3] / "constraints.txt").read_text()
    ):
        pytest.skip("another release of onnxruntime is installed")

    assert contrib_table() == json.loads(json.dumps(schema_table())), "run `make schemas`"


def test_each_is_read_with_its_types_and_defaults():
    schemas = {operator: contrib_schema(operator) for operator in contrib_table()}
    product = schemas["com.microsoft.MatMulNBits"]

    assert all(element_types(each.outputs[0]) for each in schemas.values() if each.outputs)
    assert element_types(product.inputs[1]) == ["uint8"]
    assert (product.attributes["bits"].default_value.i, product.attributes["K"].required) == (4, True)
