"""SQLite files that another process, or another library in this one, is using."""

import signal
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager

import pytest
from tamis import IterSource, SQLSink, SQLSource, TamisError, scan

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells what is locked")

HOLDER = """
import sqlite3, sys
client = sqlite3.connect(sys.argv[1], isolation_level=None, timeout=0)
client.executescript(sys.argv[2])
print("locked", flush=True)
sys.stdin.read()
"""
WRITING, READING = "BEGIN EXCLUSIVE", "BEGIN; SELECT * FROM d"


@pytest.fixture
def path(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as client:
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


@on_linux
def test_scan_leaves_the_lock_of_a_reader_alone(path):
    with closing(sqlite3.connect(path, isolation_level=None)) as client:
        client.executescript(READING)
        scan(path)
        with locked(path, WRITING) as release:
            assert release is None


@pytest.mark.parametrize("suffix", ["-journal", "-shm"])
def test_a_neighbour_does_not_make_a_file_a_database(write, suffix):
    sales, neighbour = write("sales", "a,b\n1,2\n"), write(f"sales{suffix}", "kept")
    assert scan(sales).collect() == [{"a": "1", "b": "2"}]
    assert neighbour.read_text() == "kept"


@on_linux
def test_nor_does_a_lock_that_is_not_sqlites(write):
    import fcntl

    sales = write("sales", "a,b\n1,2\n")
    with sales.open("r+") as file:
        fcntl.lockf(file, fcntl.LOCK_EX)
        assert scan(sales).collect() == [{"a": "1", "b": "2"}]
