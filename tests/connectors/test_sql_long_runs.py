"""A long run against a database can be stopped, and stays in flat memory."""

import subprocess
import sys
import time

import pytest
import tamis
from each_database import MYSQL, SQL, numbers, only
from tamis import JSONSink

INTERRUPTED = """
import os, signal, sys, threading, time, tamis
source = getattr(tamis, sys.argv[1])(*sys.argv[2:])
type(source)(sys.argv[2], table="t").collect()
sent = []
threading.Timer(1, lambda: (sent.append(time.time()), os.kill(os.getpid(), signal.SIGINT))).start()
try:
    source.collect()
except KeyboardInterrupt:
    print(time.time() - sent[0])
"""


def test_ctrl_c_stops_a_slow_query(db):
    numbers(1000).write(db.sink())
    endless = "SELECT max(a.n + b.n + c.n + d.n) AS n FROM t AS a, t AS b, t AS c, t AS d"
    query = {
        "postgres": "SELECT pg_sleep(20)::text",
        **dict.fromkeys(MYSQL, "SELECT sleep(20) AS n"),
    }
    arguments = [type(db.source()).__name__, db.uri, query.get(db.kind, endless)]
    done = subprocess.run(
        [sys.executable, "-c", INTERRUPTED, *arguments], capture_output=True, timeout=25
    )
    assert (done.returncode, done.stderr) == (0, b"")
    assert float(done.stdout) < 2


def test_shutdown_stops_a_slow_query(db, tmp_path):
    numbers(1000).write(db.sink())
    endless = "SELECT max(a.n + b.n + c.n + d.n) AS n FROM t AS a, t AS b, t AS c, t AS d"
    pipe = tamis.Pipe(db.source(query=endless), JSONSink(tmp_path / "out.jsonl"))
    pipe.start()
    assert not pipe.wait(1)
    assert pipe.shutdown(timeout=30)
    if db.kind in MYSQL:
        # The server would go on for days, and hold the table's lock.
        running = "SELECT id FROM information_schema.processlist WHERE info LIKE 'SELECT%max(a.n%'"
        running += " AND id != connection_id()"
        for _ in range(100):
            if not (left := db.run(running)):
                break
            time.sleep(0.1)
        db.run("SELECT 1", *(f"KILL {session}" for (session,) in left))
        assert not left


STREAMED = """
import sys, pyarrow as pa, tamis
peak = lambda: int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) >> 10
batch = pa.table({"n": range(100), "s": ["x" * 20_000] * 100})
class Rows(tamis.Source):
    def __init__(self, batches): self.batches = batches
    def columns(self): return batch.schema
    def read(self, plan): return [batch] * self.batches
def both_ways(batches):
    Rows(batches).write(tamis.SQLSink(sys.argv[1], "t", "replace"))
    kept = tamis.SQLSource(sys.argv[1], table="t") | tamis.FilterRows(tamis.col("n") >= 0)
    assert sum(map(len, kept.to_batches())) == batches * 100
    return peak()
print(-both_ways(15) + both_ways(65))
"""


@only(*SQL)
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_does_not_grow_with_the_table(db):
    command = [sys.executable, "-c", STREAMED, db.uri]
    assert int(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout) < 50
