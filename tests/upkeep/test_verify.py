"""`opverdict verify`, and the queries behind it."""

import sqlite3
from contextlib import closing

from sqlalchemy import delete, update

from opverdict.suites.catalog import Catalog
from opverdict_app.base.schema import open_database
from opverdict_app.base.settings import sqlite_url
from opverdict_app.runs.store import get_run
from opverdict_app.runs.tables import cases, results, summaries, texts
from opverdict_app.upkeep.verifying import Verifier
from support.damage import kept_wheel, weighted_pack, zero
from support.wheels import toy_wheel


def test_lost_rows_are_found_and_a_run_without_its_results_stops_counting(database, history, tmp_path):
    def faults():
        return list(Verifier(Catalog(tmp_path, {}), database).faults())

    short, bare, whole = (history.finished("cpu") for _ in range(3))
    assert faults() == []
    with database.write() as connection:
        connection.execute(delete(results).filter_by(run_id=short, position=0))
        connection.execute(delete(summaries).filter_by(run_id=bare))
    found = faults()
    assert [each.what.split(" ")[:3] for each in found] == [
        ["run", str(short), "is"],
        ["run", str(bare), "has"],
    ]

    for each in found:
        each.repair()

    assert faults() == []
    with database.write() as connection:
        assert [get_run(connection, each).state for each in (short, bare)] == ["broken", "finished"]
        connection.execute(update(results).filter_by(run_id=whole, position=0).values(message_id=7))
        connection.execute(texts.insert().values(id=8, text="not what was stored"))
        connection.execute(delete(cases).filter_by(position=1))
    beyond_repair = faults()
    assert not any(each.repair for each in beyond_repair)
    for words, fault in zip(("message_id", "list the cases", "1 stored message"), beyond_repair, strict=True):
        assert words in fault.what


def test_a_mistyped_folder_is_named_and_not_made(cli, tmp_path):
    process = cli("verify", env={"OPVERDICT_HOME": (typo := tmp_path / "typo")})
    assert (process.returncode, f"{typo} holds nothing" in process.stderr, typo.exists()) == (2, True, False)


def test_a_workers_host_is_verified_and_repaired_and_then_a_broken_database(cli, tmp_path):
    cli.unshare()
    pack, wheel = weighted_pack(cli.home), kept_wheel(cli.home, toy_wheel(tmp_path, "1.0"))
    for file in (*pack.folder.rglob("weights.bin"), wheel):
        zero(file)

    found, repaired = cli("verify"), cli("verify", "--repair")

    assert (found.returncode, found.stdout.count("Damaged: ")) == (1, 2), found.stderr
    assert (repaired.returncode, repaired.stdout.count("Repaired: ")) == (0, 2), repaired.stderr
    assert f"Repaired: the wheel {wheel} is damaged" in repaired.stdout
    assert not any((pack.folder.exists(), wheel.exists(), *cli.home.glob("*.sqlite3")))

    open_database(sqlite_url(cli.home)).close()
    [file] = cli.home.glob("*.sqlite3")
    with closing(sqlite3.connect(file)) as connection:
        [[page, size]] = connection.execute(
            "select rootpage, page_size from sqlite_master, pragma_page_size where name = 'ix_runs_state'"
        )
    with file.open("r+b") as opened:
        opened.seek((page - 1) * size)
        opened.write(b"\xff" * size)
    broken = cli("verify", "--repair")
    assert (broken.returncode, "restore the database" in broken.stdout) == (1, True), broken.stderr
