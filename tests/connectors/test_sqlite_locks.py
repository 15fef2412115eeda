"""SQLite files that another process, or another library in this one, is using."""

import os
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress

import psutil
import pyarrow as pa
import pytest
from tamis import (
    CSVSource,
    DuckDBSource,
    IterSource,
    Pipe,
    ScanPlan,
    SinkError,
    SQLSink,
    SQLSource,
    TamisError,
    scan,
)

on_unix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX locks and fork")
either_journal = pytest.mark.parametrize("path", ["delete", "wal"], indirect=True)

HOLDER = """
import sqlite3, sys
client = sqlite3.connect(sys.argv[1], isolation_level=None, timeout=0)
client.executescript(sys.argv[2])
print("locked", flush=True)
sys.stdin.read()
"""
WRITING, READING = "BEGIN EXCLUSIVE", "BEGIN; SELECT * FROM d"


@pytest.fixture
def path(request, tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as client:
        client.execute(f"PRAGMA journal_mode = {getattr(request, 'param', 'delete')}")
        client.executescript("CREATE TABLE d (x INTEGER); INSERT INTO d VALUES (1)")
    return tmp_path / "shop.db"


@contextmanager
def locked(path, script):
    """Gives a function that lets go, or None if the other process could not take its lock."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", HOLDER, path, script], **pipes) as holder:
        yield holder.stdin.close if holder.stdout.readline() else None


def append(path):
    IterSource([{"x": 2}]).write(SQLSink(path, "d", "append"))


def test_a_read_waits_for_a_writer(path):
    with locked(path, WRITING) as release:
        threading.Timer(0.7, release).start()
        assert SQLSource(path).collect() == [{"x": 1}]


@pytest.mark.parametrize("script", [WRITING, READING])
def test_a_write_waits_its_turn(path, script):
    with locked(path, script) as release:
        threading.Timer(0.7, release).start()
        append(path)
    assert SQLSource(path).collect() == [{"x": 1}, {"x": 2}]


def test_a_lock_that_stays_fails_the_run_after_five_seconds(path):
    with locked(path, READING):
        began = time.monotonic()
        with pytest.raises(TamisError, match="database is locked"):
            append(path)
        assert time.monotonic() - began > 5
    assert SQLSource(path).collect() == [{"x": 1}]


@pytest.mark.parametrize(
    ("script", "work"),
    [(WRITING, "source.collect()"), (WRITING, "rows.write(sink)"), (READING, "rows.write(sink)")],
)
def test_ctrl_c_ends_the_wait(path, script, work):
    code = f"""
import signal, sys, tamis
signal.signal(signal.SIGINT, signal.default_int_handler)
source, sink = tamis.SQLSource(sys.argv[1]), tamis.SQLSink(sys.argv[1], "d", "append")
rows = tamis.IterSource([{{"x": 2}}])
try:
    print("ready", flush=True)
    {work}
except KeyboardInterrupt:
    print("interrupted", flush=True)
"""
    command = [sys.executable, "-c", code, path]
    with locked(path, script), subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        time.sleep(1)
        child.send_signal(signal.SIGINT)
        sent = time.monotonic()
        assert child.stdout.readline() == b"interrupted\n"
        assert time.monotonic() - sent < 2
    assert SQLSource(path).collect() == [{"x": 1}]


@pytest.mark.parametrize("way", ["read", "write"])
def test_shutdown_ends_the_wait(path, tmp_path, way):
    source = SQLSource(path) if way == "read" else IterSource([{"x": 2}])
    pipe = Pipe(source, SQLSink(tmp_path / "new.db" if way == "read" else path, "e"))
    with locked(path, WRITING):
        pipe.start()
        assert not pipe.wait(0.5)
        # Had it waited to the end, this would raise its failure.
        assert pipe.shutdown(timeout=30)
    assert SQLSource(path).collect() == [{"x": 1}]


@pytest.mark.parametrize("suffix", ["-journal", "-shm"])
def test_a_neighbour_does_not_make_a_file_a_database(write, suffix):
    sales, neighbour = write("sales", "a,b\n1,2\n"), write(f"sales{suffix}", "kept")
    assert scan(sales).collect() == [{"a": "1", "b": "2"}]
    assert neighbour.read_text() == "kept"


@on_unix
def test_nor_does_a_lock_that_is_not_sqlites(write):
    import fcntl

    sales = write("sales", "a,b\n1,2\n")
    with sales.open("r+") as file:
        fcntl.lockf(file, fcntl.LOCK_EX)
        assert scan(sales).collect() == [{"a": "1", "b": "2"}]


def connect(path, timeout=0):
    """In this process."""
    return closing(sqlite3.connect(path, timeout, isolation_level=None, check_same_thread=False))


def others_can(path, script):
    with locked(path, script) as release:
        return release is not None


def count_if_whole(path):
    with connect(path) as client:
        assert client.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return client.execute("SELECT count(*) FROM d").fetchone()[0]


def grow(path, rows):
    with connect(path) as client:
        client.execute(
            f"WITH n(x) AS (VALUES (2) UNION ALL SELECT x + 1 FROM n WHERE x < {rows})"
            " INSERT INTO d SELECT x FROM n"
        )


@contextmanager
def appending(path, rows):
    """Tamis is in the middle of its transaction."""
    batch = pa.record_batch({"x": range(rows)})
    writer = SQLSink(path, "d", "append").open(batch.schema)
    try:
        writer.write(batch)
        yield lambda: writer.write(batch)
        writer.commit()
    finally:
        writer.abort()


@either_journal
@pytest.mark.parametrize("rows", [10, 400_000])
def test_sqlite3_cannot_write_during_a_write(path, rows):
    with appending(path, rows):
        with connect(path) as client, pytest.raises(sqlite3.OperationalError, match="locked"):
            client.execute("INSERT INTO d VALUES (0)")
        path.read_bytes()
        assert not others_can(path, "BEGIN IMMEDIATE")
    assert count_if_whole(path) == 1 + rows


@either_journal
def test_a_write_waits_for_a_transaction_of_sqlite3(path):
    with connect(path) as client, ThreadPoolExecutor() as threads:
        client.executescript("BEGIN IMMEDIATE; INSERT INTO d VALUES (3)")
        appended = threads.submit(append, path)
        assert not others_can(path, "BEGIN IMMEDIATE")
        assert not appended.done()
        client.execute("PRAGMA busy_timeout = 5000")
        client.execute("COMMIT")
        appended.result()
        assert client.execute("SELECT x FROM d").fetchall() == [(1,), (3,), (2,)]


@either_journal
@pytest.mark.parametrize(
    "use",
    [
        lambda path: SQLSource(path).collect(),
        lambda path: scan(path).collect(),
        lambda path: scan(path.with_suffix(".d?")),
        lambda path: [CSVSource(each).count() for each in sorted(path.parent.glob("*-shm"))],
        lambda path: CSVSource(path).count(),
        lambda path: DuckDBSource(path).count(),
    ],
    ids=["source", "scan", "pattern", "index of the log", "as text", "as DuckDB"],
)
def test_the_locks_of_sqlite3_outlive_a_read(path, use):
    with connect(path) as client:
        client.executescript("BEGIN IMMEDIATE; INSERT INTO d VALUES (3)")
        with suppress(TamisError):
            use(path)
        assert not others_can(path, "BEGIN IMMEDIATE")
        client.execute("COMMIT")
    assert count_if_whole(path) == 2


def test_so_does_its_lock_on_a_database_that_is_still_empty(tmp_path):
    with connect(tmp_path / "new.db") as client:
        client.executescript("BEGIN IMMEDIATE; CREATE TABLE d (x)")
        with suppress(TamisError):
            scan(tmp_path / "new.db").collect()
        assert not others_can(tmp_path / "new.db", "BEGIN IMMEDIATE")


@pytest.mark.parametrize("path", ["wal"], indirect=True)
def test_a_log_is_shared_with_an_open_connection(path):
    with connect(path) as client:
        for turn in range(1, 4):
            client.execute("INSERT INTO d VALUES (3)")
            append(path)
            # The last connection to close deletes the log, so this one must see that it is not.
            assert others_can(path, READING)
            assert SQLSource(path).count() == 1 + 2 * turn
        assert client.execute("SELECT count(*) FROM d").fetchall() == [(7,)]
    assert count_if_whole(path) == 7


@either_journal
def test_a_read_sees_no_write_of_sqlite3(path):
    grow(path, 200_000)
    batches = SQLSource(path).read(ScanPlan())
    first = next(batches)
    with connect(path) as client, suppress(sqlite3.OperationalError):
        client.execute("UPDATE d SET x = 0")
    assert pa.Table.from_batches([first, *batches])["x"].to_pylist() == list(range(1, 200_001))


def test_a_writer_that_waits_does_not_stop_a_read_on_several_connections(path):
    grow(path, 50_000)
    source = SQLSource(path)
    with connect(path) as client, source._connected() as database:
        columns = database.describe(selection := source._selected(database), None)
        client.executescript("BEGIN; DELETE FROM d")
        with pytest.raises(sqlite3.OperationalError, match="locked"):
            client.execute("COMMIT")
        assert not others_can(path, READING)
        assert sum(map(len, database.scan(selection, columns, "1", None))) == 50_000


@either_journal
@pytest.mark.parametrize("schema", [None, {"x": int}])
def test_rows_may_come_from_a_cursor_on_the_same_file(path, schema):
    grow(path, 400_000)
    with connect(path) as client:
        rows = ({"x": x} for (x,) in client.execute("SELECT x FROM d"))
        IterSource(rows, schema=schema).write(SQLSink(path, "e"))
        assert client.execute("SELECT count(DISTINCT x) FROM e").fetchall() == [(400_000,)]


def test_a_reader_that_stays_fails_a_large_write_instead_of_filling_memory(path):
    with (
        connect(path) as client,
        pytest.raises(SinkError, match="database is locked"),
        appending(path, 50_000) as add_more,
    ):
        client.executescript(READING)
        for _ in range(100):
            add_more()
        pytest.fail("every row is in memory")
    assert count_if_whole(path) == 1


@either_journal
def test_both_libraries_at_once(path):
    def with_sqlite3():
        for _ in range(60):
            with connect(path, timeout=60) as client:
                client.execute("INSERT INTO d SELECT max(x) + 1 FROM d")

    def with_tamis():
        for _ in range(20):
            append(path)
            assert scan(path).count() > 1

    with ThreadPoolExecutor(4) as threads:
        for each in [threads.submit(work) for work in [with_sqlite3, with_tamis] * 2]:
            each.result()
    assert count_if_whole(path) == 1 + 2 * (60 + 20)


@on_unix
@either_journal
def test_descriptors_that_must_stay_open_do_not_pile_up(path):
    def held():
        return sum(each.path.startswith(str(path)) for each in psutil.Process().open_files())

    with connect(path) as client:
        client.executescript(READING)
        counts = [scan(path).count() and held() for _ in range(10)]
        assert counts[-1] == counts[1]
    assert scan(path).count() == 1
    assert held() == 0


@on_unix
@either_journal
def test_a_forked_child_keeps_no_lock_of_its_parent(path):
    code = """
import os, sys, pyarrow as pa, tamis
batch = pa.record_batch({"x": [2]})
writer = tamis.SQLSink(sys.argv[1], "d", "append").open(batch.schema)
writer.write(batch)
if os.fork() == 0:
    print("forked", flush=True)
    sys.stdin.read()
    os._exit(0)
writer.commit()
"""
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", code, path], **pipes) as parent:
        parent.stdout.readline()
        assert parent.wait() == 0
        assert others_can(path, WRITING)
    assert count_if_whole(path) == 2


def test_a_column_that_is_dropped_meanwhile_is_not_read_as_its_name(path):
    with connect(path) as client:
        client.execute("ALTER TABLE d ADD note TEXT")
        source = SQLSource(path)
        source.columns()
        client.execute("ALTER TABLE d DROP note")
    with pytest.raises(TamisError, match="no such column: note"):
        list(source.read(ScanPlan()))
