import pytest

from opverdict_app.base.settings import sqlite_url
from support.records import case


def node(name, operator, version, dtype, **fields):
    return case(name, [operator], opset=version, dtypes=(dtype,), version=version, dtype=dtype, **fields)


@pytest.fixture
def database_url(request, tmp_path):
    """SQLite, unless a test asks for PostgreSQL."""
    if getattr(request, "param", None) == "postgresql":
        return request.getfixturevalue("postgres_url")
    return sqlite_url(tmp_path)


@pytest.fixture
def two_suites(history):
    """Runs 1 and 2 are cpu and gpu on `onnx`; run 3 is cpu on `generated`."""
    history.cases = [
        node("half", "Resize", 18, "float16"),
        node("single", "Resize", 19, "float32"),
        node("unclear", "Resize", 13, "int8", disputed="rounding is unspecified"),
        node("abs", "Abs", 13, "float32"),
        case("expansion", ["Resize"], opset=13, expanded=True),
    ]
    history.finished("cpu", unclear="wrong")
    history.finished("gpu", half="unsupported")
    history.cases = [
        node("half_cubic", "Resize", 18, "float16", attributes='{"mode":"cubic"}'),
        node("single_old", "Resize", 13, "float32"),
        node("single_new", "Resize", 19, "float32"),
        node("single_unclear", "Resize", 13, "float32", disputed="ties"),
        node("byte", "Resize", 18, "uint8"),
        case("chain", ["Resize", "Abs"], opset=18),
    ]
    outcomes = {"half_cubic": "wrong", "single_new": "unsupported", "single_unclear": "crash"}
    history.finished("cpu", "generated", byte="skipped", chain="crash", **outcomes)
    return history
