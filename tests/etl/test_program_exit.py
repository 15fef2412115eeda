"""Streams, pipes and managers end alike when their program does."""

import signal
import subprocess
import sys
import textwrap

import pytest

#: `begin(step)` starts a run that writes `step(n)` to out.csv for each n below `count`.
PRELUDE = """
import atexit, gc, sys, time
import tamis
from tamis import stream

def of_stream(step, count=5):
    rows = stream.Source.range(count).map(step)
    return rows.run_with(stream.Sink.write(tamis.CSVSink("out.csv")))

def pipe_of(step, count, output=None, error_output=None):
    def hook(entries):
        return [{"raw_data": {"value": step(entry["position"])}} for entry in entries]

    rows, output = tamis.CSVSource(b"n" + b"\\n1" * count), output or tamis.CSVSink("out.csv")
    return tamis.Pipe(rows, output, error_output, None, [hook], batch_size=1)

def of_pipe(step, count=5):
    (pipe := pipe_of(step, count)).start()
    return pipe

def of_manager(step, count=5):
    (manager := tamis.PipeManager([pipe_of(step, count)])).start()
    return manager

def slowly(n):
    time.sleep(0.05)
    return n

def failing(n):
    return 1 // (2 - slowly(n))
"""
every_kind = pytest.mark.parametrize("begin", ["of_stream", "of_pipe", "of_manager"])


@pytest.fixture
def ending(tmp_path):
    """``ending(code)`` runs a script, and gives its exit status, its errors and its files."""

    def ending(code):
        command = [sys.executable, "-c", PRELUDE + textwrap.dedent(code)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=100)
        files = {path.name: path.read_text() for path in tmp_path.iterdir()}
        return done.returncode, done.stderr, files

    return ending


@every_kind
def test_python_waits_for_a_run_that_is_the_last_line(begin, ending):
    assert ending(f"{begin}(slowly)") == (0, "", {"out.csv": "value\n0\n1\n2\n3\n4\n"})


@every_kind
@pytest.mark.parametrize("handle", ["", "kept = "], ids=["dropped", "kept"])
def test_a_failure_that_nobody_collects_fails_the_program(begin, handle, ending):
    status, errors, files = ending(f"""
        log = open("log", "w")
        log.write("unflushed")
        atexit.register(log.write, ", and handled")
        {handle}{begin}(failing)
    """)
    assert (status, files) == (1, {"log": "unflushed, and handled"})
    assert errors.count("nothing waited for it") == errors.count("ZeroDivisionError") == 1


@every_kind
def test_a_failure_that_is_collected_is_the_users_to_handle(begin, ending):
    assert ending(f"""
        try:
            {begin}(failing).wait()
        except tamis.TamisError:
            pass
        else:
            sys.exit(2)
    """) == (0, "", {})


@pytest.mark.parametrize("begin", ["of_pipe", "of_manager"])
def test_reading_the_reports_exception_collects_it(begin, ending):
    assert ending(f"""
        report = {begin}(failing).report
        while not report.is_finished:
            time.sleep(0.01)
        gc.collect()
        assert isinstance(report.exception.__cause__, ZeroDivisionError)
    """) == (0, "", {})


def test_a_failure_is_printed_as_soon_as_nothing_can_collect_it(ending):
    status, errors, _ = ending("""
        completion = of_stream(failing)
        while not completion.done():
            time.sleep(0.01)
        del completion
        time.sleep(0.2)
        gc.collect()
        print("later", file=sys.stderr)
    """)
    assert (status, errors.splitlines()[1:]) == (1, ["later"])


@pytest.mark.parametrize(
    "stop", ["of_stream(slowly, 900).cancel()", "of_pipe(slowly, 900).shutdown()"]
)
def test_stopping_a_run_on_purpose_is_no_failure(stop, ending):
    assert ending(stop) == (0, "", {})


@pytest.mark.parametrize(
    "code",
    [
        """
        with stream.Runtime() as runtime:
            output = stream.Sink.write(tamis.CSVSink("out.csv"))
            stream.Source.range(2**62).run_with(output, runtime)
        """,
        """
        rows = tamis.CSVSource(b"a,b\\n" + b"1,2\\n1,2,3\\n" * 9)
        tamis.Pipe(rows, tamis.CSVSink("out.csv"), tamis.IterSink(1)).start()
        """,
    ],
    ids=["runtime", "full IterSink"],
)
def test_an_output_that_is_given_up_unasked_fails_the_program(code, ending):
    status, errors, files = ending(code)
    assert (status, files) == (1, {})
    assert "its output was discarded" in errors


def test_a_failure_that_no_iteration_reaches_fails_the_program(ending):
    status, errors, _ = ending("pipe_of(failing, 5, tamis.IterSink()).start()")
    assert (status, "ZeroDivisionError" in errors) == (1, True)


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@every_kind
@pytest.mark.parametrize("then", ["time.sleep(60)", "pass"], ids=["before the end", "at exit"])
def test_ctrl_c_stops_a_run_that_nothing_waits_for(begin, then, ending):
    status, _, files = ending(f"""
        import os, signal, threading
        signal.signal(signal.SIGINT, signal.default_int_handler)
        {begin}(slowly, 9000)
        (timer := threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT))).daemon = True
        timer.start()
        {then}
    """)
    assert status in (1, -signal.SIGINT)
    assert files == {}
