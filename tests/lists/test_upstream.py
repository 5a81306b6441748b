"""ONNX Runtime's own lists, against the plainest reading of their rules."""

import csv
import re

import pytest

from opverdict.core.case import CaseInfo, Tolerance
from opverdict.suites import jsonc
from opverdict.suites.web_ops import read_web_ops

ALWAYS = (
    "current_failing_tests",
    "tests_with_pre_opset7_dependencies",
    "unsupported_usages",
    "failing_permanently",
    "test_with_types_disabled_due_to_binary_size_concerns",
)


def upstream(shared, name):
    return {name: (shared / "data" / "ort-lists" / name).read_text()}


@pytest.mark.parametrize(
    ("provider", "device", "sections"),
    [("cpu", "cpu", []), ("cuda", "cuda", []), ("webgpu", "cpu", ["WEBGPU"]), ("dml", "cpu", ["pure_DML"])],
)
def test_filters(load, shared, provider, device, sections):
    files = upstream(shared, "onnx_backend_test_series_filters.jsonc")
    [content] = (jsonc.parse(text, name) for name, text in files.items())
    keys = [*ALWAYS, *(f"current_failing_tests_{section}" for section in sections)]
    plain = re.compile("|".join(["FLOAT16", *(pattern for key in keys for pattern in content[key])]))
    with open(shared / "expected" / "onnx-on-onnxruntime-1.32.0.csv") as file:
        names = [row[0] for row in csv.reader(file)][1:]
    lists = load(files, provider=provider)
    skipped = [name for name in names if lists.skip_reason(CaseInfo(name, (), 13, ()))]
    assert skipped == [name for name in names if plain.search(f"{name}_{device}")]
    assert len(skipped) > 300


def test_overrides(load, shared):
    lists = load(upstream(shared, "onnx_backend_test_series_overrides.jsonc"))
    assert lists.tolerance(CaseInfo("test_stft", (), 17, ()), Tolerance()) == Tolerance(1e-3, 1e-4)
    assert lists.tolerance(CaseInfo("test_abs", (), 13, ()), Tolerance()) == Tolerance(1e-3, 1e-5)


@pytest.mark.parametrize(("section", "files"), [("webgpu", 83), ("webgl", 42)])
def test_suite_test_list(load, shared, section, files):
    lists = load(upstream(shared, "suite-test-list.jsonc"), sections=[section])
    firsts = [next(read_web_ops(file, []))[0] for file in (shared / "data" / "ort-web-ops").glob("*.jsonc")]
    assert sum(lists.skip_reason(info) is None for info in firsts) == files
