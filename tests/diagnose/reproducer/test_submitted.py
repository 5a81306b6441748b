"""What a run's options may change in the backend that a reproducer, or `reduce`, uses."""

import pytest
from sqlalchemy import update

from opverdict.backends.definition import Backend
from opverdict_app.base.service import Refused
from opverdict_app.diagnose.reproducer.subject import find_subject
from opverdict_app.runs.packs import cases_of
from opverdict_app.runs.store import get_run
from opverdict_app.runs.tables import runs
from support.checked import CheckedHistory
from support.house import open_house

BOARD = Backend("board", "command", {"command": ["./run", "{outputs}"], "cwd": "/project"})


@pytest.fixture
def subject_of(tmp_path):
    with open_house(tmp_path) as house:
        history = CheckedHistory(house.database)

        def subject_of(options, in_check=True):
            run_id = history.finished("board")
            if in_check:
                history.check(run_id)
            with house.database.write() as connection:
                connection.execute(update(runs).where(runs.c.id == run_id).values(options=options))
                first = cases_of(connection, get_run(connection, run_id).pack_digest)[0]
                return find_subject(connection, {"board": BOARD}, run_id, first.name)

        yield subject_of


def test_only_a_run_of_this_machine_may_name_code_or_files(subject_of):
    sent = subject_of({"command": 5, "cwd": "/", "python": "/bin/other", "timeout": 7})
    assert (sent.backend.options, sent.backend.python, sent.backend.timeout) == (BOARD.options, None, 7)
    assert sent.ignored == ["command", "cwd", "python"]

    own = subject_of({"session_config": {"key": "1"}}, in_check=False)
    assert (own.backend.options["session_config"], own.ignored) == ({"key": "1"}, [])

    with pytest.raises(Refused, match="threads: Input should be a valid integer"):
        subject_of({"threads": "many"})
