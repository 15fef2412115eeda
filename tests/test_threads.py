"""A run keeps to its budget of threads, and never waits for ever for one of them."""

import json
import os
import sys

import pyarrow.parquet as pq
import pytest
from tamis import CastTypes, CSVSource

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="threads are listed in /proc")

# A sink that notes which of the process's threads are Tamis's, whenever it is written to.
WATCHED = """
    import collections, contextlib, io, json, pathlib

    def roles():
        names = []
        for task in pathlib.Path("/proc/self/task").iterdir():
            with contextlib.suppress(OSError):
                names.append((task / "comm").read_text().strip())
        return collections.Counter(name for name in names if name.startswith("tamis"))

    class Watched(io.BytesIO):
        most = collections.Counter()

        def write(self, data):
            self.most |= roles()
            return super().write(data)

    out = Watched()
"""


@on_linux
@pytest.mark.parametrize("threads", [2, 6])
def test_a_join_of_two_files_into_parquet_shares_its_workers(
    threads, printed, write, tuning, tmp_path
):
    keys = range(20_000)
    write("left.csv", "key,a,b,c\n" + "".join(f"{key},{key + 1},x,y\n" for key in keys))
    write("right.csv", "key,d,e,f\n" + "".join(f"{key},{key + 2},x,y\n" for key in keys))
    tuning(run_size=4096)
    most = printed(f"""{WATCHED}
    import threading
    import tamis.frame as pd

    def watch():
        while not done.wait(0.002):
            out.most |= roles()

    done = threading.Event()
    threading.Thread(target=watch, daemon=True).start()
    with pd.connect(threads={threads}) as session:
        joined = session.read_csv("left.csv").merge(session.read_csv("right.csv"), on="key")
        joined.to_parquet(out)
    done.set()
    pathlib.Path("joined.parquet").write_bytes(out.getvalue())
    print(json.dumps(out.most))
    """)
    print(most)
    assert 2 <= json.loads(most)["tamis-worker"] <= threads
    joined = pq.read_table(tmp_path / "joined.parquet")
    assert joined["a"].to_pylist() == [key + 1 for key in keys]
    assert joined["d"].to_pylist() == [key + 2 for key in keys]


@on_linux
def test_a_small_input_starts_no_thread(printed):
    script = f"""{WATCHED}
    rows = JSONSource(b'{{"n": [1, 2]}}') | Explode("n")
    print([dict(roles()) for _ in rows])
    """
    assert printed(script) == "[{}, {}]"


@pytest.mark.parametrize("threads", [2, 16])
def test_every_worker_may_wait_for_the_spelling_of_a_column(threads, tuning):
    tuning(run_size=1000)
    # Only the last value tells that the commas are decimal marks.
    data = b"n;s\n" + b"1;x\n" * 100 + b"1,234;x\n" * 5000 + b"1,5;x\n"
    table = (CSVSource(data) | CastTypes({"n": float})).to_arrow(threads=threads)
    assert table["n"].to_pylist() == [1] * 100 + [1.234] * 5000 + [1.5]


def test_a_sink_is_written_while_every_worker_waits_for_a_pipe(printed, tuning):
    tuning(block_size=4096, run_size=4096)
    script = """
    import io, os, threading
    source, feed = os.pipe()
    has_rows = threading.Event()

    class Sink(io.BytesIO):
        def write(self, data):
            if self.tell() > 60_000:
                has_rows.set()
            return super().write(data)

    def send():
        with open(feed, "wb") as pipe:
            pipe.write(b"n,s\\n" + b"1,x\\n" * 200_000)
            pipe.flush()
            has_rows.wait()
            pipe.write(b"2,y\\n")

    threading.Thread(target=send, daemon=True).start()
    print(CSVSource(f"/dev/fd/{source}").to_csv(Sink(), threads=2).rows_written)
    """
    assert printed(script) == "200001"


@pytest.mark.skipif(os.name != "posix", reason="needs fork")
def test_a_reader_that_was_planned_before_a_fork_is_read_in_the_child(printed, tuning):
    tuning(run_size=4096)
    script = """
    import os, signal
    reader = CSVSource(b"n\\n" + b"1\\n" * 50_000, infer_types=True).to_batches(threads=4)
    if os.fork() == 0:
        signal.alarm(60)
        print(sum(batch.num_rows for batch in reader), flush=True)
        os._exit(0)
    os.wait()
    """
    assert printed(script) == "50000"
