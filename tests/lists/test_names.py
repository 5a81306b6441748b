"""Plain lists of names."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from opverdict.backends.definition import Backend, ListFile
from opverdict.core.case import CaseInfo
from opverdict.core.errors import OpverdictError
from opverdict.lists.loading import load_lists

CASES = [
    "test_abs",
    "test_abs_2",
    "opset9/test_add",
    "test_on_cpu",
    "f/g h/c",
    "f/g h/c #2",
    "Abs/13/int8/plain",
]
INFOS = [CaseInfo(name, (), 13, ()) for name in CASES]


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("names") / "names.txt"


def included(file, text, infos=INFOS):
    file.write_bytes(text.encode())
    lists = load_lists(Backend("b", "onnxruntime", lists=(ListFile(str(file), action="include"),)))
    return [info.name for info in infos if lists.skip_reason(info) is None]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("\ufeff# test_add\r\n\r\n  test_abs_cpu\t# slow\r\n", ["test_abs"]),
        ('"abs",\rtest_add#12', ["test_abs", "opset9/test_add"]),
        ("test_abs #12", ["test_abs"]),
        ("test_abs   input:x not-nnef since:10", ["test_abs"]),
        ("test_abs.*", ["test_abs", "test_abs_2"]),
        ("Abs/*/plain", ["Abs/13/int8/plain"]),
        ("opset8/test_add\ntest_on\ntest_ab", []),
        ("test_on_cpu", ["test_on_cpu"]),
        ("test_on_cpu_cuda", ["test_on_cpu"]),
        ("f/g h/c # 2", ["f/g h/c"]),
        ("f/g h/c #2 # the second", ["f/g h/c #2"]),
    ],
)
def test_what_a_line_names(file, text, names):
    assert included(file, text) == names


@given(st.lists(st.text("ab_/.[", min_size=1, max_size=6), min_size=1, unique=True))
def test_a_list_of_names_includes_each(file, names):
    assert included(file, "\n".join(names), [CaseInfo(name, (), 13, ()) for name in names]) == names


@pytest.mark.parametrize(
    ("text", "message"),
    [("# none", "names no case"), ("\ntest_a, test_b", "line 2: holds several"), ("t\0e\0", "not UTF-8")],
)
def test_malformed(file, text, message):
    with pytest.raises(OpverdictError, match=message):
        included(file, text)


def test_on_the_command_line_and_in_the_configuration(cli):
    (cli.cwd / "cases.py").write_text(
        "import numpy as np\nfrom opverdict.cases import node_case\n"
        "for name in 'abcd': node_case(f'test_{name}', 'Abs', [np.float32([1])], [np.float32([1])])"
    )
    files = {
        "only": "test_a_cpu\ntest_b\ntest_c\ntest_gone",
        "not.txt": "c",
        "skips.txt": "test_b # hangs\nz",
    }
    for name, text in files.items():
        (cli.cwd / name).write_text(text)
    cli.configure('[backends.cpu]\nlists = ["skips.txt"]')
    process = cli("run", "cases.py")
    assert (process.returncode, '{ path = "skips.txt", action = "skip" }' in process.stderr) == (2, True)

    cli.configure('[backends.cpu]\nlists = [{ path = "skips.txt", action = "skip" }]')
    process, report = cli.run_json("cases.py", "--include-list", "only", "--skip-list", "not.txt", "-j", 1)
    passed, skipped, *others = report["runs"][0]["results"]
    assert (process.returncode, passed["case"], passed["outcome"]) == (0, "test_a", "pass")
    assert (skipped["outcome"], skipped["message"]) == ("skipped", "hangs (skips.txt: line 1)")
    assert [each["outcome"] for each in others] == ["skipped", "skipped"]
    assert "only: line 4: test_gone matches no case" in report["unmatched"]["cpu"]
    assert "skips.txt: line 2: z matches no case" in process.stderr
    refused = cli("run", "cases.py", "--include-list", "not.txt", "--skip-list", "not.txt")
    assert (refused.returncode, "no case is selected" in refused.stderr) == (2, True)

    # The gate takes a baseline only if its selection is empty, or the same.
    assert report["runs"][0]["selection"] == {}
    (cli.cwd / "not.txt").write_text("a")
    edited = cli("run", "cases.py", "--skip-list", "not.txt", "--baseline", report["runs"][0]["id"], "-j", 1)
    assert (edited.returncode, "pass → skipped: test_a" in edited.stdout) == (1, True)
