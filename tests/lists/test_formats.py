"""Each format of list, on files written here."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import assume, example, given
from hypothesis import strategies as st

from opverdict.core.case import WEB_TOLERANCE, CaseInfo, Tolerance
from opverdict.core.errors import OpverdictError


def info(name, operator="Abs", opset=13, dtype="float32"):
    return CaseInfo(name, (operator,), opset, (dtype,))


def running(lists, *cases):
    infos = [info(case) if isinstance(case, str) else case for case in cases]
    return [each.name for each in infos if lists.skip_reason(each) is None]


def unmatched(lists, *names):
    return [line.split(": ", 1)[1] for line in lists.unmatched([info(name) for name in names])]


TOML = """
[[include]]
pattern = "^test_"
[[include]]
name = "extra"
direction = "export"
[[skip]]
name = ["test_a", "test_gone",]
reason = "hangs"
[[Skip]]
operator = ["conv", "Gemm"]
dtype = "Float16"
opset = [7, "13-17"]
reason = "no kernel"
[[tolerance]]
dtype = "float16"
rtol = 0.5
atol = 0.25
[[tolerance]]
name = "test_b"
atol = 1
"""


@pytest.mark.parametrize("text", [TOML, "\ufeff" + TOML.replace("\n", "\r\n")], ids=["clean", "windows"])
def test_toml(load, text):
    lists = load({"my.TOML": text})
    assert lists.skip_reason(info("test_a")) == "hangs (my.TOML: skip 1)"
    assert lists.skip_reason(info("extra")) == "not included by my.TOML (import)"
    assert running(load({"my.toml": text}, direction="export"), "extra", "test_ab", "other") == [
        "extra",
        "test_ab",
    ]
    convs = [info(f"test_{opset}", "Conv", opset, "float16") for opset in (7, 12, 13, 17, 18)]
    assert running(lists, *convs, info("test_wide", "Conv")) == ["test_12", "test_18", "test_wide"]
    assert lists.tolerance(info("test_b", dtype="float16"), WEB_TOLERANCE) == Tolerance(0.5, 1)
    assert lists.tolerance(info("test_b"), Tolerance()) == Tolerance(atol=1)
    assert lists.tolerance(info("test_c"), Tolerance()) is None
    assert unmatched(lists, "test_a", "test_b")[0] == "skip 1: name test_gone matches no case"


FILTERS = """{
  // About the file.

  "current_failing_tests": [
    // Wrong on purpose,
    // says the spec.
    "^test_a_b*",
    "^test_below",
    // "^test_disabled",
    "^test_own_cuda", // no such kernel
    "^test_plain_cpu", /* slow */
    ["opset10", "^test_old"], // gone since
    "^test_div",
  ],
  "current_failing_tests_WEBGPU": ["^test_web_cpu"],
  "current_failing_tests_OPENVINO_GPU": ["^test_ovgpu"],
  "current_failing_tests_OPENVINO_CPU_FP16": ["^test_ovcpu"],
  "current_failing_tests_x86": ["^test_x86"],
  "failing_permanently_nodejs_binding": ["^test_node"],
}"""


def test_filters_give_their_comments_as_reasons(load):
    lists = load({"f.json": FILTERS})
    names = ("test_a_", "test_below", "plain", "test_old", "test_div", "test_cast_FLOAT16")
    assert [lists.skip_reason(info(name, opset=10)) for name in names] == [
        "Wrong on purpose, says the spec. (f.json: line 7)",
        'listed in current_failing_tests, below "Wrong on purpose, says the spec." (f.json: line 8)',
        "slow (f.json: line 11)",
        "gone since (f.json: line 12)",
        "listed in current_failing_tests (f.json: line 13)",
        "ONNX Runtime's script skips every name that holds FLOAT16 (f.json: built in)",
    ]


def test_filters_see_a_case_by_its_folder(load):
    kept = ["test_old", "test_disabled", "div/group/case", "opset11/test_old"]
    skipped = ["opset10/test_old", "node/opset7/test_div", "test_div/a.onnx"]
    assert running(load({"f.jsonc": FILTERS}), *kept, *skipped) == kept


@pytest.mark.parametrize(
    ("settings", "skipped"),
    [
        ({}, {"plain"}),
        ({"provider": "WebGpuExecutionProvider"}, {"plain", "web"}),
        ({"provider": "tensorrt"}, {"own"}),
        ({"provider": "openvino"}, {"plain", "ovcpu"}),
        ({"provider": "openvino", "provider_options": {"device_type": "GPU.1"}}, {"plain", "ovgpu"}),
        ({"provider": "webgpu", "sections": ["X86", "nodejs_binding"]}, {"plain", "x86", "node"}),
    ],
)
def test_filter_sections_and_devices(load, settings, skipped):
    names = {"plain", "own", "web", "ovgpu", "ovcpu", "x86", "node"}
    assert names - set(running(load({"f.jsonc": FILTERS}, **settings), *names)) == skipped


def test_overrides(load):
    lists = load({"o.jsonc": '{"atol_overrides": {"test_a": 5e-4, "test_gone": 1}, "atol_default": 1e-5}'})
    assert lists.tolerance(info("test_a"), Tolerance(0.5)) == Tolerance(0.5, 5e-4)
    assert lists.tolerance(info("test_ab"), Tolerance(0.5)) == Tolerance(0.5, 1e-5)
    assert lists.tolerance(info("abs/group/test_a"), WEB_TOLERANCE) is None
    assert unmatched(lists, "test_a") == ["atol_overrides: test_gone matches no case"]


SUITE = """{
  "cpu": {"onnx": [], "node": [], "ops": []},
  "wasm": {"node": ["test_wasm"]},
  "webgpu": {
    "onnx": ["resnet50"],
    "node": ["test_abs", "opset{7,8}/test_clip", "!(opset14)/test_conv", "test_max_*", "test_{sin,cos}",
             {"name": "test_apple", "platformCondition": "iOS"},
             {"name": "test_any", "platformCondition": "."}],
    "ops": ["abs.jsonc", "gone.jsonc"]
  }
}"""


def test_suite_test_list(load):
    lists = load({"s.jsonc": SUITE}, provider="webgpu")
    kept = ["test_abs", "opset8/test_clip", "test_conv", "test_max_1", "test_cos", "test_any", "abs/g/c"]
    skipped = [
        "test_abs2",
        "test_clip",
        info("test_conv", opset=14),
        "abs-int32/g/c",
        "test_apple",
        "test_wasm",
    ]
    assert running(lists, *kept, *skipped) == kept
    assert lists.skip_reason(info("test_clip")) == "not included by s.jsonc (webgpu)"
    assert lists.skip_reason(info("test_apple")).startswith("platformCondition iOS does not match")
    assert unmatched(lists, *kept, "test_apple") == ["line 9: gone.jsonc matches no case"]
    assert running(load({"s.jsonc": SUITE}, adapter="ort-web"), "test_wasm", "test_abs") == ["test_wasm"]


MXNET = """raise SystemExit("executed")
IMPLEMENTED_OPERATORS_TEST = {
    'both': ['test_sin', 'test_slice_cpu', 'test_add',
             'test_ceil'
             'test_floor'],
    'import': ['test_in'],
    'export': ['test_out'],
}
STANDARD_MODEL = ['test_vgg']
"""


@pytest.mark.parametrize(("direction", "own"), [("import", "test_in"), ("export", "test_out")])
def test_mxnet(load, direction, own):
    lists = load({"cases.py": MXNET}, direction=direction)
    both = ["test_sinh", "test_slice", "test_vgg19"]
    others = ["test_in", "test_out", "test_slice_neg", "test_add_bcast", "test_ceil"]
    assert running(lists, *both, *others) == [*both, own]
    assert unmatched(lists, *both, *others) == [
        "line 4: test_ceiltest_floor matches no case; is a comma missing?"
    ]


def test_any_allow_list_admits_and_any_skip_wins(load):
    lists = load(
        {"a.py": MXNET, "b.toml": '[[include]]\nname = "x"\n[[skip]]\nname = "test_sin"\nreason = "r"'}
    )
    assert running(lists, "x", "y", "test_sin", "test_sinh") == ["x", "test_sinh"]
    assert lists.skip_reason(info("y")) == "not included by a.py (import) or b.toml"


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.toml", "\n[[skip]\n", "line 2: "),
        ("a.toml", '[[skip]]\nname = "a"', "skip 1: needs a reason"),
        ("a.toml", '[[skip]]\nreason = "a"', "skip 1: needs one of name"),
        ("a.toml", '[[include]]\nnames = "a"', "include 1: there is no key 'names'"),
        ("a.toml", '[[include]]\npattern = "*"', "include 1: pattern: '*' is not a regular expression"),
        ("a.toml", '[[include]]\ndtype = "half"', "include 1: dtype: 'half' is not one of"),
        ("a.toml", '[[include]]\nopset = "9-7"', "include 1: opset: expected a number or a range"),
        ("a.toml", '[[tolerance]]\nname = "a"\natol = nan', "tolerance 1: atol: expected a finite number"),
        ("a.jsonc", '{"a": [\n"("]}', "line 2: '(' is not a regular expression"),
        ("a.jsonc", '{"a": [1]}', "a[0]: expected a regex"),
        ("a.jsonc", '{"atol_default": "1"}', "atol_default: expected a finite number"),
        ("a.jsonc", "[]", "top level: expected an object"),
        ("a.jsonc", SUITE, "cpu: lists no tests, so every case would be skipped; name one of cpu, wasm"),
        ("a.jsonc", json.dumps({"cpu": {"node": ["{a,b}" * 30]}}), "line 1: "),
        ("a.py", "\nSTANDARD_MODEL = [", "line 2: "),
        ("a.py", "x = 1", "top level: assigns none of"),
        ("a.py", "STANDARD_MODEL = names()", "line 1: expected a list of strings"),
        ("a.py", "STANDARD_MODEL = {}\nSTANDARD_MODEL['both'] += ['a']", "line 2: STANDARD_MODEL is changed"),
        ("a.txt", "", "a list is a .toml"),
        ("a.toml", " " * (3 << 20), "larger than the limit of 2 MB"),
    ],
    ids=lambda value: value[:20],
)
def test_a_malformed_list_is_named(load, name, text, message):
    with pytest.raises(OpverdictError, match=re.escape(f"{name}: {message}")):
        load({name: text})


def test_an_unknown_section_is_refused(load):
    with pytest.raises(OpverdictError, match="there is no section 'WEBGL'; the file has WEBGPU"):
        load({"f.jsonc": FILTERS}, sections=["WEBGL"])


def test_a_backend_without_lists_imports_no_parser():
    program = (
        "import sys; from opverdict.lists.loading import Backend, load_lists; load_lists(Backend('b', 'a'));"
        "print(sorted({'pyjson5', 'tomli', 'wcmatch', 'opverdict.lists.entries'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"


def test_a_run_shows_skips_and_reports_stale_entries(cli):
    (cli.cwd / "own.toml").write_text('[[skip]]\noperator = ["Mod", "Gone"]\nreason = "traps"')
    cli.configure('[backends.mine]\nadapter = "onnxruntime"\nlists = ["own.toml"]')
    process, report = cli.run_json(Path(__file__).parents[1] / "data" / "reported", "-e", "mine")
    skipped = [result for result in report["runs"][0]["results"] if result["outcome"] == "skipped"]
    assert [(result["operators"], result["message"]) for result in skipped] == [
        (["Mod"], "traps (own.toml: skip 1)")
    ]
    assert "skip 1: operator Gone matches no case" in " ".join((process.stdout + process.stderr).split())


WORDS = st.lists(st.sampled_from(["test_", "a", "b", "_", "aba"]), min_size=1, max_size=5).map("".join)
PIECES = ["test_", "test_aba", "a", "b", "^", "*", "?", "+", "|", "(", ")", "(a|b)", "[(]", r"\(", "{0}", "."]


@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=5).map("".join), st.lists(WORDS, max_size=8))
@example("^test_abab*", ["test_aba"])
@example("test_aba[(]|b", ["b"])
@example("test_aba", ["test_test_aba"])
def test_the_index_finds_what_a_plain_search_finds(load, pattern, names):
    try:
        compiled = re.compile(pattern)
    except re.error:
        assume(False)
    lists = load({"p.toml": f"[[include]]\npattern = '{pattern}'"})
    assert running(lists, *names) == [name for name in names if compiled.search(name)]


SAMPLES = {
    "a.toml": TOML,
    "b.jsonc": FILTERS,
    "c.jsonc": SUITE,
    "d.py": MXNET,
    "e.jsonc": '{"rtol_default": 1, "atol_overrides": {"test_a": 2}}',
}
JUNK = [
    "",
    "1",
    "-1",
    "1e999",
    "[]",
    "{}",
    '""',
    "[[]]",
    "null",
    "true",
    '"("',
    '"\\u0000"',
    "\0",
    "'",
    "//",
    "\n",
]


@pytest.mark.parametrize("name", SAMPLES)
@given(data=st.data())
def test_a_damaged_list_is_used_or_refused_by_name(load, name, data):
    tokens = re.findall(r"""\[[^][\n]*\]|"[^"\n]*"|'[^'\n]*'|[\w.]+|.""", SAMPLES[name], re.DOTALL)
    spot = data.draw(st.sampled_from([at for at, token in enumerate(tokens) if token.strip()]))
    tokens[spot] = data.draw(st.sampled_from(JUNK))
    try:
        lists = load({name: "".join(tokens)}, provider="webgpu")
    except OpverdictError as error:
        lines = [str(error)]
    else:
        lists.skip_reason(info("test_a"))
        lists.tolerance(info("test_a"), Tolerance())
        lines = lists.unmatched([info("test_a")])
    assert all(f"{name}: " in line for line in lines)
