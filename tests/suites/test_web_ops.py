"""The reader of operator files, on files written here."""

import json
import math
import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from opverdict.suites import jsonc
from opverdict.suites.web_ops import read_web_ops


def tensor(data=(1,), type="float32", dims=None):
    return {"data": list(data), "dims": [len(data)] if dims is None else dims, "type": type}


def case(*inputs, name="c", outputs=None):
    return {"name": name, "inputs": list(inputs or [tensor()]), "outputs": outputs or [tensor()]}


def group(*cases, **fields):
    return {"name": "g", "operator": "Abs", "cases": list(cases or [case()]), **fields}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    file = tmp_path_factory.mktemp("ops") / "f.jsonc"

    def read(content):
        text = content if isinstance(content, str | bytes) else json.dumps(content)
        file.write_bytes(text if isinstance(text, bytes) else text.encode())
        problems = []
        cases = list(read_web_ops(file, problems))
        assert all(problem.startswith(f"{file}: ") for problem in problems)
        return cases, [problem.removeprefix(f"{file}: ") for problem in problems]

    return read


def model_of(result):
    [(_, only)], [] = result
    return onnx.load_from_string(only.model)


def input_of(result):
    [(_, only)], [] = result
    return only.data_sets[0].inputs["input_0"].numpy()


@pytest.mark.parametrize(
    ("dtype", "written", "expected"),
    [
        ("int64", '9007199254740993, "-9223372036854775807", 1e3', [2**53 + 1, 1 - 2**63, 1000]),
        ("uint64", "18446744073709551615", [2**64 - 1]),
        ("uint8", "512, 257, -1", [0, 1, 255]),
        ("int32", "2147483648, -0", [-(2**31), 0]),
        ("int4", "-1, 2, -8, 8", [-1, 2, -8, -8]),
        ("uint4", "15, 16", [15, 0]),
        ("bool", "true, 0, 1, false", [True, False, True, False]),
        ("string", '"-0", "é // 1e999"', ["-0", "é // 1e999"]),
        ("float16", "15360, 0.1, 70000", [15360.0, 0.0999755859375, math.inf]),
        ("float32", 'true, "NaN", NaN, "-Infinity", 1e39', [1.0, math.nan, math.nan, -math.inf, math.inf]),
        ("Float64", "-0, -0e0, 1e999, -2e308, 1e100, 1e-0", [-0.0, -0.0, math.inf, -math.inf, 1e100, 1.0]),
        ("bfloat16", "1.5", [1.5]),
    ],
)
def test_values(read, dtype, written, expected):
    text = json.dumps([group(case(tensor(["@"], dtype, [len(expected)])))]).replace('"@"', written)
    array = input_of(read(text))
    assert array.dtype.name == dtype.lower().replace("string", "object")
    assert repr(array.tolist()) == repr(expected)


def test_a_null_slot_keeps_the_numbers_of_later_ones(read):
    null = {"data": None, "type": "float32"}
    model = model_of(read([group(case(tensor([5], dims=[]), null, tensor([]), outputs=[null, tensor()]))]))
    assert model.graph.node[0].input == ["input_0", "", "input_2"]
    assert model.graph.node[0].output == ["", "output_1"]
    assert [value.name for value in (*model.graph.input, *model.graph.output)] == [
        "input_0",
        "input_2",
        "output_1",
    ]


def test_opset_and_domain(read):
    cases, _ = read([group(), group(opset={"domain": "com.microsoft", "version": 1})])
    assert [(info.operators, info.opset) for info, _ in cases] == [
        (("Abs",), 21),
        (("com.microsoft.Abs",), 1),
    ]


def test_an_attribute_has_its_declared_type(read):
    given = {"float": 10, "int": 2**62 + 1, "string": "é", "floats": [1], "ints": [], "strings": ["a"]}
    attributes = [{"name": kind, "type": kind, "data": data} for kind, data in given.items()]
    node = model_of(read([group(attributes=attributes)])).graph.node[0]
    assert [onnx.AttributeProto.AttributeType.Name(each.type).lower() for each in node.attribute] == list(
        given
    )
    values = [onnx.helper.get_attribute_value(each) for each in node.attribute]
    assert values == [10.0, 2**62 + 1, "é".encode(), [1.0], [], [b"a"]]


@pytest.mark.parametrize(
    ("definition", "expected"),
    [
        (None, [None, None]),
        ("none", [None, None]),
        ("static", [[1, 2], []]),
        ("rankOnly", [["input_0_axis_0", "input_0_axis_1"], []]),
        ([["n", 2], None, None], [["n", 2], None]),
    ],
)
def test_input_shape_definitions(read, definition, expected):
    only = case(tensor([1, 2], dims=[1, 2]), {"data": None}, tensor(dims=[]))
    types = [
        each.type.tensor_type
        for each in model_of(read([group(only, inputShapeDefinitions=definition)])).graph.input
    ]
    shapes = [
        [axis.dim_param or axis.dim_value for axis in t.shape.dim] if t.HasField("shape") else None
        for t in types
    ]
    assert shapes == expected


def test_repeated_names_get_a_suffix(read):
    cases, _ = read([group(case(), case(name="c #2"), case()), group()])
    assert [info.name for info, _ in cases] == ["f/g/c", "f/g/c #2", "f/g/c #3", "f/g/c #4"]


@pytest.mark.parametrize(
    ("condition", "matches", "misses"),
    [
        ("^((?!iOS).)*$", "Linux ios", "Safari on iOS"),
        (r"(?<os>x)\k<os>(?<!a)", "xx", "xy"),
        (r"a[^]b|[]", "a-b", "ab"),
        (r"\Linu\x78[\A]{,2}", "LinuxA{,2}", "LinuxA"),
    ],
)
def test_platform_conditions_are_javascript(read, condition, matches, misses):
    [(_, only)], [] = read([group(platformCondition=condition)])
    assert re.search(only.platform_condition, matches)
    assert not re.search(only.platform_condition, misses)


@pytest.mark.parametrize(
    ("bad", "problem"),
    [
        (
            group(case(tensor(dims=[1 << 40, 1 << 40]))),
            "[0].cases[0].inputs[0]: dims [1099511627776, 1099511627776] promise",
        ),
        (group(case(tensor([], dims=[0, 1 << 62]))), "too large, even for an empty tensor"),
        (group(case(tensor(dims=[-1, -1]))), "inputs[0].dims[0]: expected an integer that is not negative"),
        (group(case(tensor([1, 1.5], "int32"))), "inputs[0].data[1]: expected an integer, but found 1.5"),
        (group(case(tensor([None]))), "data[0]: expected a number, but found null"),
        (group(case(tensor(type="real"))), "inputs[0].type: 'real' is not a type"),
        (group(case(outputs=[{"data": None}])), "outputs: the case has no expected output"),
        (group(cases=[]), "[0].cases: the group has no cases"),
        (group(operator=None), "[0].operator: expected a string, but it is missing"),
        (group(atributes=[]), "there is no field 'atributes'; is it 'attributes'?"),
        (
            group(attributes=[{"name": "a", "type": "ints", "data": 1}]),
            "attributes[0].data: expected an array",
        ),
        (group(platformCondition="("), "platformCondition: '(' is not a regular expression"),
        (group(inputShapeDefinitions=[]), "1 inputs, but inputShapeDefinitions has 0"),
    ],
)
def test_a_fault_is_named_and_the_rest_is_read(read, bad, problem):
    cases, problems = read([bad, group(name="sound")])
    assert [info.name for info, _ in cases] == ["f/sound/c"]
    assert len(problems) == 1
    assert problem in problems[0]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ('[\r\n// é\r\n{"a": 1\r\n"b": 2}]', "line 4: expected comma or '}', found '\"'"),
        ("[\n1.2.3]", "line 2: malformed number"),
        ("", "line 1: no JSON data found"),
        ("[" * 100_000, "line 1: nested deeper than the limit of 32 levels"),
        (b'[\n"\xe9"]', "line 2: not UTF-8 text; save it as UTF-8"),
        ("{}", "top level: expected an array of operator test groups, but found an object"),
    ],
    ids=range(6),
)
def test_a_file_that_cannot_be_parsed(read, text, problem):
    assert read(text) == ([], [problem])


def test_limits(read, tmp_path):
    assert read([1] * 60)[1][50:] == ["and 10 more faults"]
    with open(tmp_path / "big.jsonc", "wb") as big:
        big.truncate(65 << 20)
    problems = []
    assert not list(read_web_ops(tmp_path / "big.jsonc", problems))
    assert "larger than the limit of 64 MB" in problems[0]


def test_a_file_as_windows_saves_it(read):
    clean = json.dumps([group()], indent=1)
    saved = "\ufeff/* a */" + re.sub(r'([\]}"\d])\n', r"\1, // b\r\n", clean)
    assert read(saved) == read(clean)
    assert len(read(clean)[0]) == 1


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)


@given(JSON)
def test_json_reads_back_exactly(value):
    assert repr(jsonc.parse(json.dumps(value), Path("f"))) == repr(value)


@given(st.data(), st.sampled_from(["int8", "uint16", "int32", "int64", "uint64"]))
def test_integers_read_back_exactly(read, data, dtype):
    values = data.draw(st.lists(st.integers(np.iinfo(dtype).min, np.iinfo(dtype).max), max_size=5))
    assert input_of(read([group(case(tensor(values, dtype)))])).tolist() == values


def slots(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(item, dict | list):
            yield from slots(item)


@given(JSON)
@example(None)
@example(1 << 70)
@example(math.nan)
@settings(max_examples=15)  # each tries every field
def test_any_value_in_any_field_gives_a_case_or_a_problem(read, value):
    attributes = [{"name": "a", "type": kind, "data": data} for kind, data in (("float", 1), ("ints", [1]))]
    content = [
        group(
            case(tensor(type="int32")),
            attributes=attributes,
            opset={"domain": "", "version": 13},
            inputShapeDefinitions=[[1]],
            platformCondition="x",
        )
    ]
    for holder, key in list(slots(content)):
        original, holder[key] = holder[key], value
        cases, problems = read(content)
        assert cases or problems
        holder[key] = original


@given(st.text(alphabet="[]{}\"',:/*\\\n-+0e9.aNu\0é", max_size=20))
def test_any_text_is_refused_with_a_place(read, text):
    cases, problems = read(text)
    assert not cases
    assert re.match(r"line \d+: |top level: |\[\d+\]", problems[0])


def within(domain):
    return {"opset": {"domain": domain, "version": 1}}


@pytest.mark.parametrize(
    ("fields", "place", "meant"),
    [
        ({"operator": "softplus"}, "operator", "'Softplus'"),
        ({"operator": " Softplus\u00a0", **within("ai.onnx")}, "operator", "'Softplus'"),
        ({"operator": "\ufeffSoft\u00adplus \u200b"}, "operator", "'Softplus'"),
        ({"operator": "Quickgelu", **within("com.microsoft")}, "operator", "'QuickGelu'"),
        ({"operator": "quickgelu"}, "operator", "'QuickGelu' of the domain 'com.microsoft'"),
        ({"operator": "SvmRegressor", **within("ai.onnx.ml")}, "operator", "'SVMRegressor'"),
        ({"operator": "conv", **within("com.ms.internal.nhwc")}, "operator", "'Conv'"),
        (within("com.Microsoft "), "opset.domain", "'com.microsoft'"),
        (within(" "), "opset.domain", "''"),
        ({"opset": {"Domain": "com.microsoft", "version": 1}}, "opset", "'domain'"),
        (
            {"operator": "Gemm", "attributes": [{"name": "transa", "type": "int", "data": 1}]},
            "attributes[0].name",
            "'transA'",
        ),
    ],
)
def test_a_misspelt_name_is_malformed_and_the_right_one_is_offered(read, fields, place, meant):
    cases, [problem] = read([group(**fields), group()])
    assert (len(cases), problem.startswith(f"[0].{place}: "), problem.endswith(f" {meant}?")) == (
        1,
        True,
        True,
    )


@pytest.mark.parametrize(
    ("operator", "domain"), [("Softpluss", ""), ("softplus", "com.acme"), ("QuickGelu", "")]
)
def test_other_unknown_operators_are_left_to_the_runtime(read, operator, domain):
    [node] = model_of(read([group(operator=operator, **within(domain))])).graph.node
    assert (node.op_type, node.domain) == (operator, domain)


@given(
    st.sampled_from(sorted({each.name for each in onnx.defs.get_all_schemas() if not each.domain})), st.data()
)
def test_only_an_operators_own_spelling_is_read(read, operator, data):
    written = "".join(data.draw(st.sampled_from([letter, letter.swapcase()])) for letter in operator)
    _, problems = read([group(operator=written)])
    assert [each.rpartition(" ")[2] for each in problems] == [f"{operator!r}?"] * (written != operator)
