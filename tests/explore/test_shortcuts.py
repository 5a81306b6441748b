"""Pages read less than every result, and must say what reading them all would."""

import re
from itertools import product

from opverdict_app.explore.lookups import diff_of
from opverdict_app.explore.rules.diff import diff_verdicts
from opverdict_app.runs.results import replace_results, results_of, verdicts_of
from opverdict_app.runs.rules.run import RunState
from opverdict_app.runs.store import get_runs
from opverdict_app.upkeep.store import delete_run
from support.records import case, measured


def test_a_diff_of_what_differs_is_the_diff_of_everything(history, database):
    ids = [history.finished("cpu"), history.finished("cuda", abs="wrong", add="crash", random="error")]
    ids.append(history.finished("cpu", only=["abs", "gelu"], gelu="unsupported"))
    for steps in (2, 30, 200, 4000):
        ids.append(
            history.finished("cpu", add=measured("pass", 0.5, steps), gelu=measured("inexact", 2, steps))
        )
    first, _removed, *rest = history.cases
    history.cases = [case("new"), *reversed(rest), first._replace(digest="edited")]
    ids.append(history.finished("cpu", add="crash", gelu="skipped"))
    ids.append(history.finished("cpu", new=measured("pass", 0.5, 900), gelu=measured("inexact", 2, 900)))

    with database.read() as connection:
        for base, head in product(get_runs(connection, ids).values(), repeat=2):
            whole = diff_verdicts(verdicts_of(connection, base), verdicts_of(connection, head))
            assert diff_of(connection, base, head) == whole, (base.id, head.id)


def test_a_diff_that_was_seen_follows_flaky_marks_and_deletion(client, history, database):
    address = f"/diff?base={history.finished('cpu')}&head={(head := history.finished('cpu', abs='wrong'))}"
    assert "attempts disagreed" not in client.get(address).text

    with database.write() as connection:
        replace_results(connection, head, {0: results_of(connection, head)[0]._replace(flaky=True)})
    assert "attempts disagreed" in client.get(address).text

    with database.write() as connection:
        delete_run(connection, head)
    assert client.get(address).status_code == 404


def test_cells_with_the_same_counts_keep_their_own_link_and_state(client, history):
    cancelled, running = history.start("cpu"), history.start("cuda")
    history.end(cancelled, RunState.CANCELLED)

    page = client.get(f"/?run={cancelled}&run={running}").text

    cells = re.findall(r'href="/operators/(Add|Gelu)\?run=(\d+)&[^>]*><i[^>]*>.</i>(\w[\w ]+)', page)
    states = [(str(cancelled), "not run"), (str(running), "not run yet")]
    assert cells == [(name, *state) for name in ("Add", "Gelu") for state in states]
