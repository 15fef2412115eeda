"""What a run says of itself: its report as a dict, and its lines in the log."""

import json
import logging
import pickle
import re
import subprocess
import sys
import time
from datetime import datetime, timezone
from textwrap import dedent

import pytest
from tamis import (
    CastError,
    CastTypes,
    CSVSink,
    CSVSource,
    JSONSink,
    MapRows,
    Pipe,
    PipeManager,
    Report,
    Sink,
    SinkError,
    stream,
)

TEXT = "n\n1\nmany\n3\n"
COUNTS = {
    "rows_read": 3,
    "rows_skipped": 0,
    "rows_filtered": 0,
    "rows_rejected": 1,
    "rows_written": 2,
    "rows_added": 0,
    "bytes_read": len(TEXT),
    "files_skipped": 0,
}


@pytest.fixture
def numbers(write, monkeypatch, tmp_path):
    """One of its three rows is bad."""
    monkeypatch.chdir(tmp_path)
    write("in.csv", TEXT)
    return CSVSource("in.csv") | CastTypes({"n": int})


@pytest.fixture
def log(caplog):
    """``log(level)`` gives the lines so far of that level or above, without their seconds."""
    caplog.set_level(logging.DEBUG, "tamis")
    return lambda level=logging.INFO: [
        f"{record.levelname} {re.sub(r' after [0-9.]+ s', '', record.getMessage())}"
        for record in caplog.records
        if record.name == "tamis" and record.levelno >= level
    ]


def slowly(row):
    time.sleep(0.05)
    return row


@pytest.mark.parametrize("how", ["write", "pipe"])
def test_a_report_as_a_dict(numbers, how):
    rows, output, rejects = numbers | MapRows(slowly), CSVSink("out.csv"), JSONSink("bad.jsonl")
    before = datetime.now(timezone.utc)
    if how == "write":
        report, more = rows.write(output, rejects=rejects), {}
    else:
        report, more = Pipe(rows, output, rejects).run(), {"status": "completed", "error": None}
    after = datetime.now(timezone.utc)

    said = json.loads(json.dumps(report.to_dict()))
    assert pickle.loads(pickle.dumps(report)).to_dict() == said
    start, end = (datetime.fromisoformat(said.pop(name)) for name in ("start_time", "end_time"))
    duration = said.pop("duration")
    files = [{"name": "in.csv", "rows_read": 3, "rows_rejected": 1, "bytes": len(TEXT)}]
    assert said == {**COUNTS, **more, "files": files, "files_already_loaded": 0}
    assert before <= start < end <= after
    assert 0.1 <= duration == pytest.approx((end - start).total_seconds(), abs=1e-5)


def test_a_report_is_still_the_tuple_of_its_counts(numbers):
    report = numbers.to_csv("out.csv", rejects=JSONSink("bad.jsonl"))
    assert report == Report(**COUNTS) == tuple(COUNTS.values())
    assert Report(**COUNTS).to_dict()["duration"] is None


def test_a_pipes_report_before_during_and_after_a_failure(numbers):
    during = []
    pipe = Pipe(numbers, CSVSink("out.csv"))
    assert pipe.report.to_dict().items() >= {"status": "pending", "start_time": None}.items()
    with pytest.raises(CastError):
        pipe.run()
    assert pipe.report.to_dict()["status"] == "failed"
    assert re.match('CastError: in.csv, line 3.*"many"', pipe.report.to_dict()["error"])

    rows = CSVSource("in.csv") | MapRows(lambda row: during.append(pipe.report.to_dict()) or row)
    pipe = Pipe(rows, CSVSink("out.csv"))
    pipe.run()
    assert (during[0]["status"], during[0]["end_time"]) == ("running", None)
    assert during[0]["start_time"] == pipe.report.to_dict()["start_time"]


RUNS = {
    "write": lambda rows, output, rejects: rows.write(output, rejects=rejects),
    "pipe": lambda *ends: Pipe(*ends).run(),
    "workers": lambda *ends: PipeManager.parallelize_pipe(Pipe(*ends), workers=2).run(),
}


@pytest.mark.parametrize("how", RUNS)
def test_a_run_logs_its_start_and_its_end(numbers, log, how):
    output, subject = CSVSink("out.csv"), "CSVSource('in.csv') to CSVSink('out.csv')"
    RUNS[how](CSVSource("in.csv"), output, None)
    RUNS[how](numbers, output, JSONSink("bad.jsonl"))
    with pytest.raises(CastError):
        RUNS[how](numbers, output, None)
    assert log()[::2] == [f"INFO started: {subject}"] * 3
    clean, with_rejects, failed = log()[1::2]
    assert clean == f"INFO finished: {subject}: bytes_read=11 rows_read=3 rows_written=3"
    assert with_rejects.startswith("WARNING finished")
    assert with_rejects.endswith("rows_read=3 rows_rejected=1 rows_written=2")
    assert failed.startswith(f"ERROR failed: {subject}: CastError: in.csv, line 3")


def test_a_stream_logs(log):
    assert stream.Source.from_iter([1, 2]).run_with(stream.Sink.collect()).wait() == [1, 2]
    started, finished = log()
    assert started == "INFO started: a stream"
    assert finished.startswith("INFO finished: a stream") and "rows_read=2" in finished


def test_an_interrupted_run_logs_that_it_stopped(numbers, log):
    def interrupt(row):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        (CSVSource("in.csv") | MapRows(interrupt)).to_csv("out.csv")
    assert log()[-1] == "WARNING stopped: CSVSource('in.csv') to CSVSink('out.csv')"


@pytest.mark.parametrize("terminal", ["to_arrow", "collect", "count", "to_batches", "iter_rows"])
def test_a_run_that_only_reads_is_logged_for_debugging(numbers, log, terminal):
    result = getattr(CSVSource("in.csv"), terminal)()
    if terminal in ("to_batches", "iter_rows"):
        list(result)
    assert log() == []
    started, finished = log(logging.DEBUG)
    assert started == "DEBUG started: CSVSource('in.csv')"
    assert "rows_read=3" in finished


def test_no_secret_reaches_the_log_or_a_report(numbers, caplog, log):
    uri = "postgresql://me:hunter2@127.0.0.1/shop"

    class Careless(Sink):
        def __repr__(self):
            return f"Careless({uri!r})"

        def open(self, schema):
            raise ValueError(f"cannot reach {uri}")

    pipe = Pipe(CSVSource("in.csv"), Careless())
    for run in (pipe.run, lambda: CSVSource("in.csv").write(Careless())):
        with pytest.raises(SinkError):
            run()
    said = [*log(), pipe.report.to_dict()["error"]]
    assert len(said) == 5 and all("127.0.0.1" in line for line in said)
    assert "hunter2" not in f"{said}{[vars(record) for record in caplog.records]}"


def test_a_program_that_asks_for_no_log_gets_none_and_imports_none(numbers):
    script = """
        import sys
        from tamis import CastTypes, CSVSource, JSONSink
        def run():
            rows = CSVSource("in.csv") | CastTypes({"n": int})
            rows.to_csv("out.csv", rejects=JSONSink("bad.jsonl"))
        run()
        assert "logging" not in sys.modules
        import logging
        run()
        logging.basicConfig(stream=sys.stdout)
        run()
    """
    done = subprocess.run([sys.executable, "-c", dedent(script)], capture_output=True, text=True)
    assert done.stderr == ""
    assert re.fullmatch("WARNING:tamis:finished .* rows_rejected=1 .*\n", done.stdout)
