import onnx.parser
import pytest

from opverdict.core.case import CaseInfo
from opverdict.generated.validity import fault_of
from opverdict_app.runs.rules.selection import Selection

BOTH = '"" : 17, "com.microsoft" : 1'


def model(node, imports=BOTH):
    inputs = "float[2] x, float16[2] half, uint8[2] bytes"
    text = f"<ir_version: 8, opset_import: [{imports}]> g ({inputs}) => (float[2] y) {{ y = {node} }}"
    return onnx.parser.parse_model(text).SerializeToString()


@pytest.mark.parametrize(
    ("node", "fault"),
    [
        ("SimplifiedLayerNormalization(x, x, x)", "too many"),
        ("com.microsoft.FusedMatMul<beta = 1.0>(x, x)", "no attribute beta"),
        ("com.microsoft.FusedMatMul<alpha = 1>(x, x)", "no attribute alpha of that type"),
        ("com.microsoft.FusedMatMul(x)", "lacks B"),
        ("com.microsoft.FusedMatMul(x, half)", "B of FusedMatMul cannot be a tensor(float16)"),
        ("com.microsoft.Gelu(bytes)", "cannot be a tensor(uint8)"),
        ("com.microsoft.NhwcMaxPool(bytes)", "lacks the attribute kernel_shape"),
        ("com.microsoft.Nothing(x)", "no operator Nothing"),
        ("com.microsoft.Gelu(absent)", "absent"),
        ("Relu(half)", "type"),
    ],
)
def test_an_invalid_node_is_named(node, fault):
    assert fault in fault_of(model(node))


def test_only_an_operator_in_the_default_domain_needs_no_import():
    assert fault_of(model("SimplifiedLayerNormalization(x, x)", '"" : 17')) is None
    assert fault_of(model("com.microsoft.Gelu(x)")) is None
    assert "does not import" in fault_of(model("com.microsoft.Gelu(x)", '"" : 17'))


@pytest.mark.parametrize(
    ("asked", "positions"), [("Gelu", [0]), ("com.microsoft.gelu", [1]), ("qgemm", [2]), ("Gemm", [])]
)
def test_a_bare_name_selects_another_domains_operator_only_if_it_means_nothing_else(asked, positions):
    infos = [
        CaseInfo(name, operators=(name,), opset=1, dtypes=())
        for name in ("Gelu", "com.microsoft.Gelu", "com.microsoft.QGemm")
    ]

    assert Selection(operators=(asked,)).positions(infos) == positions
