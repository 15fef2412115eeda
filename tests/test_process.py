"""Living in a Python process: progress, notebooks, signals, threads, fork, pickling and exit."""

import copy
import pickle
import signal
import subprocess
import sys
import textwrap
import threading
import time
import types
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest
import tamis
from tamis import CastTypes, CSVSource, FilterRows, MapRows, WithFields, col

DATA = b"n,s\n" + b"".join(b"%d,x\n" % n for n in range(20_000))
TO_INT = CastTypes({"n": int})
PRELUDE = """
import io, itertools, os, signal, sys, threading, time, tamis
signal.signal(signal.SIGINT, signal.default_int_handler)
DATA = b"n,s\\n" + b"1,x\\n" * 200_000
"""


def python(script):
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(script)]
    pipe = subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True)


def outcome(process):
    """Its status and output, with its standard input left open so that a reader of it stalls."""
    with process:
        try:
            return process.wait(timeout=10), process.stdout.read(), process.stderr.read()
        finally:
            process.kill()


class Slow(tamis.Source):
    def __init__(self, seconds):
        self.seconds = seconds

    def columns(self):
        return {"n": int}

    def read(self, plan):
        for n in range(round(self.seconds / 0.05)):
            time.sleep(0.05)
            yield pa.table({"n": [n]})


def unchanged(row):
    return row


def test_progress_calls_a_function():
    calls = []
    assert Slow(0.5).count(progress=lambda *counts: calls.append(counts)) == 10
    rows = [rows for _, _, rows in calls]
    assert rows == sorted(rows)
    assert 0 < rows[-1] <= 10


def test_a_bar_appears_after_a_second_and_is_wiped(capsys):
    CSVSource(DATA).count(progress=True)
    assert capsys.readouterr() == ("", "")
    Slow(1.5).count(progress=True)
    out, err = capsys.readouterr()
    assert (out, "rows" in err, err.split("\r")[-2].strip()) == ("", True, "")


def test_no_bar_without_a_terminal(capsys):
    Slow(1.3).count()
    assert capsys.readouterr() == ("", "")


def test_a_notebook_gets_one_bar_that_is_updated(monkeypatch):
    shown, updates = [], []

    def display(bundle, **options):
        shown.append(bundle["text/plain"])
        return types.SimpleNamespace(update=lambda new, raw: updates.append(new["text/plain"]))

    shell = types.SimpleNamespace(kernel=None)
    monkeypatch.setitem(sys.modules, "IPython", types.SimpleNamespace(get_ipython=lambda: shell))
    monkeypatch.setitem(sys.modules, "IPython.display", types.SimpleNamespace(display=display))
    Slow(1.5).count()
    assert (len(shown), "rows" in shown[0], updates[-1]) == (1, True, "")


def test_the_notebook_view_reads_nothing_and_holds_no_markup():
    pipeline = CSVSource("<img src=x>.csv") | FilterRows(col("<script>") > 1) | MapRows(unchanged)
    html = pipeline._repr_html_()
    assert "<script>" not in html
    assert "<img" not in html
    assert all(part in html for part in ("&lt;script&gt;", "fused scan", "calls Python"))


@pytest.mark.parametrize(
    "work",
    [
        "tamis.CSVSource([DATA] * 20_000).count()",
        "tamis.CSVSource([DATA] * 20_000, infer_types=True).schema()",
        "sum(1 for _ in tamis.CSVSource([DATA] * 20_000).to_batches())",
        "(tamis.CSVSource(DATA) | tamis.MapRows(lambda row: time.sleep(0.05))).count()",
        "tamis.IterSource({'n': time.sleep(0.05)} for _ in itertools.count()).count()",
        "tamis.CSVSource(sys.stdin.buffer).count()",
        "tamis.CSVSource('/dev/stdin').count()",
    ],
    ids=[
        "scan",
        "survey",
        "stream",
        "slow function",
        "slow source",
        "stalled file",
        "stalled pipe",
    ],
)
def test_ctrl_c_stops_a_run(work):
    process = python(f"""
        try:
            print(flush=True)
            {work}
        except KeyboardInterrupt:
            print("stopped, then", tamis.CSVSource(DATA).count())
    """)
    process.stdout.readline()
    time.sleep(0.2)
    process.send_signal(signal.SIGINT)
    assert outcome(process) == (0, "stopped, then 200000\n", "")


def test_other_threads_run_while_native_code_waits():
    process = python("""
        source, sink = os.pipe()
        def feed():
            time.sleep(0.1)
            with open(sink, "wb") as file:
                file.write(DATA)
        threading.Thread(target=feed).start()
        print(tamis.CSVSource(f"/dev/fd/{source}").count())
    """)
    assert outcome(process) == (0, "200000\n", "")


@pytest.mark.parametrize("once", [False, True])
def test_threads_share_a_pipeline(write, tuning, once):
    tuning(block_size=4096)
    path, start = write("t.csv", DATA), threading.Barrier(4)
    with path.open("rb") as file:
        pipeline = CSVSource(file if once else path, infer_types=True)

        def numbers(threads):
            start.wait(timeout=30)
            return pipeline.to_arrow(threads=threads)["n"].to_pylist()

        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(numbers, range(1, 5))) == [list(range(20_000))] * 4


def test_a_function_may_run_another_pipeline():
    inner = CSVSource(b"a\n1\n2\n")
    pipeline = CSVSource(b"n\n1\n") | MapRows(lambda row: {"inner": inner.count(threads=1)})
    assert pipeline.collect(threads=1) == [{"inner": 2}]


def test_a_forked_child_can_work_while_its_parent_is_reading(tuning):
    tuning(block_size=4096, run_size=4096)
    process = python("""
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        source = tamis.CSVSource(DATA, infer_types=True)
        rows = iter(source)
        next(rows)
        if os.fork() == 0:
            signal.alarm(8)
            print(source.count(), flush=True)
            sys.exit()
        print(os.wait()[1], sum(1 for _ in rows))
    """)
    assert outcome(process) == (0, "200000\n0 199999\n", "")


@pytest.mark.parametrize(
    "source",
    [
        CSVSource(b"n;s\n1;a\n2;b\n", delimiter=";", schema={"n": pa.int8()}),
        tamis.scan(b'{"n":1}\n{"n":2}\n'),
        tamis.XMLSource(b'<t><r n="1"/><r n="2"/></t>', "r"),
        tamis.IterSource([{"n": 1}, {"n": 2}]),
        tamis.ArrowSource(pa.table({"n": [1, 2]})),
    ],
    ids=repr,
)
def test_pipelines_pickle_before_and_after_a_run(source):
    stages = TO_INT | FilterRows(col("n") > 1) | WithFields(m=col("n") * 2) | MapRows(unchanged)
    pipeline = source | stages | tamis.SelectFields("m")
    for _ in range(2):
        for twin in (pickle.loads(pickle.dumps(pipeline)), copy.deepcopy(pipeline), pipeline):
            assert twin.collect() == [{"m": 4}]


def test_sinks_reports_and_errors_pickle(tmp_path):
    sink = pickle.loads(pickle.dumps(tamis.CSVSink(tmp_path / "t.csv", ";")))
    report = CSVSource(b"a,b\n1,2\n").write(sink)
    assert (tmp_path / "t.csv").read_text() == "a;b\n1;2\n"
    assert pickle.loads(pickle.dumps(report)) == report
    with pytest.raises(tamis.CastError) as caught:
        (CSVSource(b"n\nx\n") | TO_INT).count()
    error = pickle.loads(pickle.dumps(caught.value))
    assert (str(error), error.line, error.text) == (str(caught.value), 2, "x")


@pytest.mark.parametrize(
    "reader",
    [
        "iter(tamis.CSVSource(DATA))",
        "tamis.CSVSource(DATA).to_batches(10)",
        "iter(tamis.CSVSource(io.BytesIO(DATA)))",
        "iter(tamis.CSVSource(DATA) | tamis.MapRows(dict))",
        "(tamis.CSVSource(DATA) | tamis.FilterRows(bool)).to_batches(10)",
        "iter(tamis.IterSource(({'n': n} for n in itertools.count()), schema={'n': int}))",
    ],
)
def test_exit_is_clean_with_a_reader_half_consumed(tuning, reader):
    tuning(block_size=4096, run_size=4096)
    script = f"dropped = {reader}; next(dropped); del dropped; kept = {reader}; next(kept)"
    assert outcome(python(script)) == (0, "", "")


def test_exit_is_clean_while_a_daemon_thread_is_running():
    process = python("""
        pipeline = tamis.CSVSource([DATA] * 1000) | tamis.FilterRows(bool)
        threading.Thread(target=pipeline.count, daemon=True).start()
        time.sleep(0.2)
    """)
    assert outcome(process) == (0, "", "")


def test_exit_is_clean_after_ctrl_c_in_a_stalled_read():
    process = python("""
        try:
            tamis.CSVSource(sys.stdin.buffer).count()
        except KeyboardInterrupt:
            print("stopped")
    """)
    process.stdin.write("a,b\n" + "1,2\n" * 500_000)
    process.stdin.flush()
    time.sleep(0.2)
    process.send_signal(signal.SIGINT)
    assert outcome(process) == (0, "stopped\n", "")
