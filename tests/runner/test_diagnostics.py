"""A crash keeps its panic or assertion, and a compiler's error its first diagnostic."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from opverdict.core.diagnostics import excerpt, last_words, with_diagnostic_first
from support.faults import only

PANIC = """\
thread '<unnamed>' (15927) panicked at core/src/ops/array/gather_nd.rs:72:23:
assertion failed: index < dim
stack backtrace:
{}
thread '<unnamed>' (15927) panicked at /rustc/b94008/library/core/src/panicking.rs:225:5:
panic in a function that cannot unwind
Fatal Python error: Aborted
""".format("  34:     0x7f5323a50a40 - _PyEval_Vector\n" * 400)
PANIC_LINE = "panicked at core/src/ops/array/gather_nd.rs:72:23: assertion failed: index < dim"
IREE = """\
Error invoking IREE compiler tool iree-compile
Error code: 1
Diagnostics:
{}<stdin>:4:10: error: failed to legalize operation 'torch.operator'
    %0 = torch.operator "onnx.BitCast"(%arg0)
<stdin>:2:3: error: a later one

Invoked with:
 iree-compile {}
""".format("<stdin>:1:1: warning: unused\n" * 200, "--flag " * 900)
IREE_LINE = "error: failed to legalize operation 'torch.operator'"


@pytest.mark.parametrize(
    ("log", "expected"),
    [
        (PANIC, PANIC_LINE),
        (
            "thread 'a' panicked at /root/.cargo/registry/src/index-19/ndarray-0.17.2/src/lib.rs:18:13:\nno",
            "panicked at ndarray-0.17.2/src/lib.rs:18:13: no",
        ),
        (
            "/usr/include/c++/14/bits/random.h:21: param_type(T) [with T = float]: Assertion 'd > 0' failed.",
            "bits/random.h:21: Assertion 'd > 0' failed.",
        ),
        ("thread 'main' panicked at 'no', src/a.rs:1:2\nnote: run", "panicked at 'no', src/a.rs:1:2"),
        (
            "python3: /src/pad.cc:41: void Pad::run(int): Assertion `n > 0' failed.",
            "pad.cc:41: Assertion `n > 0' failed.",
        ),
        (
            "terminate called after throwing an instance of 'std::out_of_range'\n  what():  map::at",
            "terminate called after throwing an instance of 'std::out_of_range': map::at",
        ),
        ("F0102 10:11:12.131415  881 shape.cc:9] Check failed: n == 2", "shape.cc:9] Check failed: n == 2"),
        ("a warning\nLLVM ERROR: Cannot select\nfree(): invalid size", "LLVM ERROR: Cannot select"),
        ("free(): invalid pointer\nFatal Python error: Aborted", "free(): invalid pointer"),
        (
            "==71==ERROR: AddressSanitizer: heap-use-after-free on 0x6",
            "AddressSanitizer: heap-use-after-free",
        ),
        ("Fatal Python error: Segmentation fault\n  File 'a.py', line 3 in assertion", None),
    ],
    ids=range(11),
)
def test_the_first_of_a_process_s_last_words_are_kept(log, expected):
    assert last_words(log) == expected


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        (f"CompilerToolError: {IREE}", f"CompilerToolError: {IREE_LINE}"),
        ("no build\n<unknown>:0: error: bad type", "error: bad type"),
        ("no build\nm.c: In function 'f':\nm.c:1:2: fatal error: x.h: missing", "fatal error: x.h: missing"),
        ('no build\nloc("a b":1:2): error: bad type', "error: bad type"),
        ("no build\nk.cu(12): error: bad type", "error: bad type"),
        ("no build\nerror[E0308]: mismatched types", "error[E0308]: mismatched types"),
        (f"BuildError: cc {'-Ia ' * 600}m.c:1:2: error: bad type", "BuildError: error: bad type"),
        ("TVMError: Traceback (most recent call last):\n 1: f\nInternalError: no", "InternalError: no"),
        ("a.cpp:8: error: the first\nb.cpp:9: error: the second", "a.cpp:8: error: the first"),
        ("AssertionError: unequal\nMax absolute error: 3", "AssertionError: unequal"),
    ],
    ids=range(10),
)
def test_a_message_begins_with_its_first_diagnostic(message, expected):
    assert with_diagnostic_first(message, "x.c:1:1: error: of no concern").partition("\n")[0] == expected


@given(st.integers(0, 300), st.integers(0, 300), st.integers(300, 4000))
def test_an_excerpt_fits_and_keeps_the_panic_and_the_end(before, after, limit):
    panic = "".join(PANIC.splitlines(keepends=True)[:2])
    short = excerpt("a warning\n" * before + panic + "  at a frame\n" * after + "the end", limit)
    assert len(short) <= limit
    assert short.endswith("the end")
    assert last_words(short) == PANIC_LINE


RUNTIME = f"""
import os, subprocess, sys
from support import faulty_backend

def prepare(model, device):
    name = model.graph.name
    if name in ("test_abs", "test_neg"):
        os.write(2, {PANIC!r}.encode())
        os.abort()
    if name == "test_cos":
        raise RuntimeError({IREE!r})
    if name in ("test_exp", "test_log"):
        script = "import sys; sys.exit('m.c: In function f:' + chr(10) + 'm.c:3:1: err' + 'or: no such type')"
        subprocess.run([sys.executable, "-c", script], check=True, capture_output=name == "test_exp")
    return faulty_backend.prepare(model)
"""


@pytest.mark.slow
def test_results_and_the_summary_show_them_however_much_else_was_written(cli, request):
    (cli.cwd / "compiler.py").write_text(RUNTIME)
    path = f".:{request.config.rootpath / 'tests'}"
    cli.configure(f'[backends.c]\nadapter = "onnx-backend"\nmodule = "compiler"\nenv.PYTHONPATH = "{path}"')
    process, report = cli.run_json("-e", "c", "-j", 1, *only("abs", "neg", "cos", "exp", "log"))

    results = {result["case"]: result for result in report["runs"][0]["results"]}
    crash = f"while loading: the process was killed by SIGABRT (Aborted): {PANIC_LINE}"
    assert {case: result["message"].partition("\n")[0] for case, result in results.items()} == {
        **dict.fromkeys(["test_abs", "test_neg"], crash),
        "test_cos": f"while loading: RuntimeError: {IREE_LINE}",
        **dict.fromkeys(["test_exp", "test_log"], "while loading: CalledProcessError: error: no such type"),
    }
    assert "assertion failed: index < dim" in results["test_abs"]["details"]["log"]
    assert "onnx.BitCast" in results["test_cos"]["details"]["log"]
    shown = process.stdout + process.stderr
    assert all(words in shown for words in ("2 crash: Abs, Neg", "2 error: Exp, Log", PANIC_LINE, IREE_LINE))
