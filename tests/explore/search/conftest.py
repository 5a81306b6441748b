from contextlib import closing

import pytest

from opverdict.core.result import Outcome, Result
from opverdict_app.base.schema import open_database
from opverdict_app.base.settings import sqlite_url
from support.apps import visitor
from support.history import History
from support.records import case

ODD = '=abs: "no" attributes, -x/T[0]'


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """Runs 1 to 3 are cpu, cuda and cpu@1.26.0. Run 4 is cpu again, on a pack in another order."""
    home = tmp_path_factory.mktemp("search")
    with closing(open_database(sqlite_url(home))) as database:
        history = History(database)
        history.home = home
        history.cases = [
            case("conv_half", ["Conv"], dtypes=("float16",), opset=11, version=11, dtype="float16"),
            case("conv_single", ["Conv"], opset=22, version=22, dtype="float32"),
            case("gelu_expanded", ["Gelu"], opset=20, expanded=True),
            case("random", ["RandomNormal"], disputed="random by nature"),
            case(ODD),
        ]
        history.finished("cpu", conv_single="wrong", random="wrong")
        history.finished(
            "cuda",
            conv_half=Result(Outcome.WRONG, "off by <b>one</b>"),
            conv_single=Result(Outcome.CRASH, "@Out of Memory", flaky=True),
            random="wrong",
        )
        history.finished("cpu@1.26.0", gelu_expanded="unsupported", random="wrong")
        history.cases = [case("new", ["Add"]), *history.cases[3::-1]]
        history.finished("cpu", only=[each.name for each in history.cases], conv_half="error", random="wrong")
        yield history


@pytest.fixture(scope="module")
def client(history):
    with visitor(history.home, sqlite_url(history.home), history.database) as client:
        yield client
