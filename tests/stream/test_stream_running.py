"""Runtimes, completions, back-pressure and the ways in which a run stops."""

import os
import sys
import threading
import time

import pytest
from stream_tools import Endless, Recorder, eventually, fan_out, finish, in_new_process, run
from tamis.stream import (
    Balance,
    Broadcast,
    BuildError,
    Flow,
    Materializer,
    Runtime,
    Sink,
    Source,
    StreamError,
)

FOREVER = Source.range(2**62)
posix_only = pytest.mark.skipif(os.name != "posix", reason="signals and fork")


def test_run_returns_at_once_and_a_timeout_leaves_the_stream_running():
    gate = threading.Event()
    with Runtime() as runtime:
        completion = Source.single(1).map(lambda _: gate.wait()).run_with(Sink.collect(), runtime)
        for timeout in (0, 0.02):
            with pytest.raises(TimeoutError):
                completion.wait(timeout=timeout)
        assert (completion.done(), runtime.active_streams()) == (False, 1)
        gate.set()
        assert completion.wait() == [True]
        assert (completion.done(), runtime.active_streams()) == (True, 0)
        with pytest.raises(BuildError, match="once"):
            completion.wait()


def test_cancel_stops_every_branch_and_aborts_every_output():
    recorders = [Recorder(), Recorder()]
    completion = FOREVER.run_with(fan_out(Balance(2), *map(Sink.write, recorders)))
    eventually(lambda: all(recorder.rows for recorder in recorders))
    completion.cancel()
    with pytest.raises(StreamError, match="cancelled"):
        finish(completion)
    assert [recorder.ending for recorder in recorders] == ["abort", "abort"]


@pytest.mark.parametrize(
    "source",
    [
        FOREVER,
        FOREVER.filter_less_than(0),
        FOREVER.map(lambda n: time.sleep(0.01) or n),
        Source.from_iter(time.sleep(0.01) or n for n in Endless()),
        Source.single(0).flat_map(lambda _: Endless()),
    ],
    ids=repr,
)
def test_cancel_is_prompt(source):
    completion = source.run_with(Sink.for_each_count())
    time.sleep(0.05)
    completion.cancel()
    with pytest.raises(StreamError, match="cancelled"):
        completion.wait(timeout=5)


def test_a_stream_that_has_ended_keeps_its_result():
    with Runtime() as runtime:
        completion = Source.range(4).run_with(Sink.fold(), runtime)
        eventually(completion.done)
        completion.cancel()
    assert completion.wait() == 6


def test_an_error_stops_the_other_branches():
    error = LookupError("branch")

    def fail(value):
        raise error

    sinks = Sink.for_each_count(), Flow.drop(200_000).map(fail).to(Sink.ignore())
    with pytest.raises(StreamError) as caught:
        run(FOREVER, fan_out(Broadcast(2), *sinks))
    assert caught.value.__cause__ is error


def test_shutdown_cancels_what_is_running_and_refuses_more():
    with Materializer(threads=1) as runtime:
        completion = FOREVER.run_with(Sink.ignore(), runtime)
    assert runtime.is_shutdown() and completion.done() and not runtime.active_streams()
    with pytest.raises(StreamError, match="shut down"):
        completion.wait()
    with pytest.raises(StreamError, match="shut down"):
        Source.range(3).run_with(Sink.ignore(), runtime)
    runtime.close()


def test_a_blocked_sink_holds_the_source_back():
    endless, gate = Endless(), threading.Event()
    sinks = Sink.ignore(), Sink.write(Recorder(lambda batch: gate.wait()))
    completion = Source.from_iter(endless).run_with(fan_out(Broadcast(2), *sinks))
    try:
        eventually(lambda: endless.given)
        before = -1
        while before != endless.given < 2_000_000:
            before = endless.given
            time.sleep(0.3)
        assert endless.given < 2_000_000
    finally:
        completion.cancel()
        gate.set()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    "graph", ["source, fan_out(Broadcast(2), slow, count)", "source.via(twice), count"]
)
def test_memory_stays_flat_behind_a_slow_sink_or_a_concat(graph):
    done = in_new_process(f"""
        import sys, time
        sys.path.insert(0, {os.path.dirname(__file__)!r})
        from stream_tools import *
        import pyarrow

        def peak():
            return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) // 1024

        slow = Sink.write(Recorder(lambda batch: time.sleep(batch.num_rows / 4e7)))
        source, count = Source.range(40_000_000).map_add(1), Sink.for_each_count()
        twice, before = diamond(Broadcast(2), Concat(2)), peak()
        run({graph})
        print(peak() - before)
    """)
    assert not done.stderr
    assert int(done.stdout) < 150  # of 320 MB


@posix_only
def test_ctrl_c_stops_the_wait_and_the_stream():
    done = in_new_process("""
        import os, signal, threading
        completion = Source.range(2**62).map(abs).run_with(Sink.ignore())
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            completion.wait()
        except KeyboardInterrupt:
            try:
                completion.wait(5)
            except StreamError as error:
                print(error)
    """)
    assert (done.stdout, done.stderr) == ("the stream was interrupted\n", "")


@posix_only
def test_a_forked_child_runs_its_own_streams():
    done = in_new_process("""
        import os, sys
        inherited = Source.range(2**62).run_with(Sink.ignore())
        if not (child := os.fork()):
            try:
                inherited.wait()
            except StreamError:
                sys.exit(Source.range(5).run_with(Sink.fold()).wait())
        inherited.cancel()
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    """)
    assert done.stdout == "10\n", done.stderr
