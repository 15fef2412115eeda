"""`IterSink`: taking a run's rows while it goes on."""

import itertools
import re
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pipes import USERS, User, forever

import pytest
from tamis import (
    CSVSource,
    IterSink,
    IterSource,
    Pipe,
    PipeStatus,
    SinkError,
    TamisError,
    ValidationError,
)


def test_an_iter_sink_holds_the_run_back():
    sink = IterSink(queue_size=10)
    with Pipe(forever(), sink, schema_model=User) as pipe:
        assert [row["age"] for row in itertools.islice(sink, 25)] == list(range(25))
        time.sleep(0.2)
        assert next(iter(sink))["age"] == 25
        assert pipe.report.counts.rows_read < 100_000
    assert pipe.report.status is PipeStatus.ABORTED
    with pytest.raises(SinkError, match="stopped before its last row"):
        list(sink)


def test_shutdown_ends_the_iteration():
    sink = IterSink(queue_size=10)
    with Pipe(forever(), sink, schema_model=User) as pipe:
        assert 0 < len([pipe.shutdown() for _ in sink]) <= 20


def test_an_iter_sink_gives_every_row_and_then_the_report_is_final():
    sink = IterSink(queue_size=7)
    pipe = Pipe(IterSource({"n": n} for n in range(5000)), sink)
    pipe.start()
    assert [row["n"] for row in sink] == list(range(5000))
    assert (pipe.report.status, pipe.report.success_count) == (PipeStatus.COMPLETED, 5000)


def test_an_iter_sink_raises_the_runs_failure():
    sink = IterSink()
    Pipe(CSVSource(USERS), sink, schema_model=User).start()
    with pytest.raises(ValidationError, match="valid integer"):
        list(sink)


def test_an_iter_sink_takes_a_terminals_rows():
    sink = IterSink()
    CSVSource(USERS).write(sink)
    assert list(sink) == CSVSource(USERS).collect()
    with pytest.raises(TamisError):
        CSVSource(USERS + b"1,2,3\n").write(sink)
    with pytest.raises(SinkError):
        list(sink)


@pytest.mark.parametrize("idle_threads", [0, 2], ids=["script", "notebook"])
def test_an_iter_sink_that_nobody_iterates_is_an_error_not_a_hang(idle_threads):
    script = f"""if True:
        import threading, tamis, tamis.iter_sink
        from tamis.stream import Sink, Source
        tamis.iter_sink._PATIENCE_SECONDS = 0.2
        over = threading.Event()
        for is_daemon in range({idle_threads}):
            threading.Thread(target=over.wait, daemon=is_daemon).start()
        sink = tamis.IterSink(1)
        pipe = tamis.Pipe(tamis.IterSource([dict(n=1)] * 9), sink)
        stream = lambda: Source.range(9).run_with(Sink.write(sink)).wait()
        for stuck in lambda: list(sink), pipe.run, lambda: pipe.input.write(sink), stream:
            try:
                stuck()
            except tamis.TamisError as error:
                print(error.message)
        pipe.start()
        over.set()
    """
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=60
    )
    assert done.stdout.splitlines() == [
        "nothing writes to this IterSink",
        *["the IterSink is full, and nothing is iterating it"] * 3,
    ]
    assert (done.returncode, done.stderr) == (0, "")


def test_a_reader_that_comes_late_is_waited_for(monkeypatch):
    monkeypatch.setattr("tamis.iter_sink._PATIENCE_SECONDS", 0)
    given, sink, taken = [{"n": n} for n in range(9)], IterSink(1), []
    reader = threading.Timer(0.3, taken.extend, [sink])
    reader.start()
    Pipe(IterSource(given), sink).run()
    reader.join()
    assert taken == given


def test_threads_that_share_an_iterator_get_each_row_once():
    sink = IterSink(50)
    rows = iter(sink)
    with Pipe(IterSource([{"n": n} for n in range(20_000)]), sink), ThreadPoolExecutor(4) as pool:
        shares = list(pool.map(list, [rows] * 4))
    assert sorted(row["n"] for share in shares for row in share) == list(range(20_000))


def test_two_iter_sinks_on_one_thread_and_an_unawaited_failure_are_told(tmp_path):
    script = """if True:
        from tamis import *
        rows, rejects = IterSink(1), IterSink(1)
        try:
            with Pipe(CSVSource(b"a,b\\n" + b"1,2\\n3\\n" * 9), rows, rejects):
                list(rows)
        except PlanError as error:
            print(error.message)
        def failing(reason):
            return Pipe(IterSource([{"n": 1}]), JSONSink("out"), None, None, [lambda _: {}[reason]])
        try:
            failing("awaited").run()
        except TamisError:
            failing("forgotten").start()
    """
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=60, cwd=tmp_path
    )
    assert "other IterSink is full" in done.stdout
    assert re.fullmatch(r"tamis: a run failed, .*KeyError: 'forgotten'\n", done.stderr)


def test_an_iter_sink_forgets_the_rows_of_a_run_that_was_cut_short():
    given, rows = [{"n": n} for n in range(50)], IterSink(5)
    pipe = Pipe(IterSource(given), rows)
    with pipe:
        next(iter(rows))
    with pipe:
        assert list(rows) == given
