"""Kafka runs with until=None: checkpoints, groups and stopping."""

import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from datetime import datetime
from decimal import Decimal

import pytest
import tamis
from confluent_kafka import libversion
from tamis import (
    JSONSink,
    KafkaSink,
    KafkaSource,
    Limit,
    MapRows,
    PlanError,
    TamisError,
    stream,
)
from topics import REAL_BROKER, Kept, Topic, ids, rejects_in, wait_for

#: Joining a group takes the mock several seconds by the classic protocol. The newer one is
#: complete from librdkafka 2.12.
HAS_NEW_PROTOCOL = libversion()[1] >= 0x020C0000
QUICK_JOIN = {"group.protocol": "consumer"} if HAS_NEW_PROTOCOL and not REAL_BROKER else {}


@contextmanager
def in_background(source, sink, pipeline=None, **options):
    """An endless run, which is ended in good order on the way out."""
    outcome = []

    def run():
        try:
            outcome.append((source if pipeline is None else pipeline).write(sink, **options))
        except Exception as error:
            outcome.append(error)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    try:
        yield outcome
    finally:
        wait_for(lambda: source._stop() or not thread.is_alive())


def endless(topic, **options):
    return topic.source(**{"schema": {"id": int}, "until": None, "config": QUICK_JOIN, **options})


def test_rows_are_committed_as_they_become_durable(topic):
    sink = Kept()
    with in_background(endless(topic), sink) as outcome:
        for count in (1, 2):
            topic.send_ids([count], partition=1)
            wait_for(lambda count=count: topic.committed() == {1: count})
            assert len(sink.durable) == count
    assert outcome[0].rows_written == 2


def test_a_sink_without_checkpoints_is_committed_at_the_stop(topic):
    sink = Kept(checkpoints=False)
    topic.send_ids(range(3))
    with in_background(endless(topic), sink):
        wait_for(lambda: len(sink.pending) == 3)
        time.sleep(0.3)
        assert topic.committed() == {}
    assert (ids(sink.durable), topic.committed()) == ([0, 1, 2], {0: 3})


def test_a_reject_is_not_committed_before_it_is_durable(topic, tmp_path):
    sink, bad = Kept(), tmp_path / "bad.jsonl"
    topic.send([{"id": 1}, b"bad", {"id": 2}])
    with in_background(endless(topic), sink, rejects=JSONSink(bad)):
        wait_for(lambda: len(sink.pending + sink.durable) == 2)
        time.sleep(0.3)
        assert topic.committed().get(0, 0) <= 1 or bad.exists()
    assert (len(rejects_in(bad)), topic.committed()) == (1, {0: 3})


def test_members_of_a_group_share_the_partitions(topic):
    sinks, rounds = [Kept(), Kept()], iter(range(10_000))

    def both_have_rows():
        number = next(rounds)
        topic.send_ids([number], partition=number % 4)
        return all(sink.durable for sink in sinks)

    with in_background(endless(topic), sinks[0]) as first:
        wait_for(lambda: both_have_rows() or sinks[0].durable)
        with in_background(endless(topic), sinks[1]) as second:
            wait_for(both_have_rows)
            sent = set(range(next(rounds)))
            wait_for(lambda: {*ids(sinks[0].durable + sinks[1].durable)} == sent)
    assert first[0].rows_written + second[0].rows_written < 2 * len(sent)


def test_the_classic_group_protocol(topic):
    topic.send_ids(range(3))
    sink = Kept()
    (endless(topic, config=None) | Limit(3)).write(sink)
    assert (ids(sink.durable), topic.committed()) == ([0, 1, 2], {0: 3})


def test_iteration_holds_no_row_back(topic):
    topic.send_ids([1])
    rows = iter(KafkaSource(topic.uri, schema={"id": int}, until=None))
    assert next(rows) == {"id": 1}
    topic.send_ids([2], partition=3)
    assert next(rows) == {"id": 2}


def test_a_stop_does_not_reach_later_runs(topic):
    source = KafkaSource(topic.uri, schema={"id": int}, until=None)
    source._stop()
    topic.send_ids([1])
    assert ids(source | Limit(1)) == [1]


def test_topic_to_topic_in_a_pipe(topic, broker):
    target = Topic(broker)
    pipe = tamis.Pipe(endless(topic), KafkaSink(target.uri))
    pipe.start()
    topic.send_ids(range(5))
    wait_for(lambda: topic.committed() == {0: 5})
    assert sorted(ids(target.values())) == list(range(5))
    pipe.shutdown()
    assert pipe.report.success_count == 5


def test_a_file_appears_when_the_run_ends(topic, tmp_path):
    path, seen = tmp_path / "out.jsonl", []
    topic.send_ids(range(3))
    source = endless(topic)
    noted = source | MapRows(lambda row: seen.append(row) or row)
    with in_background(source, JSONSink(path), noted):
        wait_for(lambda: len(seen) == 3)
        assert (path.exists(), topic.committed()) == (False, {})
    assert (ids(rejects_in(path)), topic.committed()) == ([0, 1, 2], {0: 3})


def test_a_stream_and_a_frame_commit_nothing(topic):
    topic.send_ids(range(3))
    rows, taken, cancelled = stream.Source.from_arrow(endless(topic)), Kept(), Kept()
    rows.take(2).run_with(stream.Sink.write(taken)).wait()
    assert ids(taken.durable) == [0, 1]
    running = rows.run_with(stream.Sink.write(cancelled))
    wait_for(lambda: len(cancelled.pending) == 3)
    running.cancel()
    with pytest.raises(TamisError, match="cancelled"):
        running.wait()
    assert cancelled.durable == []
    assert list((endless(topic) | Limit(3)).to_frame().collect()["id"]) == [0, 1, 2]
    assert topic.committed() == {}


@pytest.mark.parametrize("reachable", [True, False])
def test_ctrl_c(doomed, reachable):
    if not reachable:
        doomed.stop_broker()
    code = f"""
import confluent_kafka, pyarrow, tamis
source = tamis.KafkaSource({doomed.uri!r}, schema={{"id": int}}, until=None)
try:
    print("ready", flush=True)
    source.count()
except KeyboardInterrupt:
    print("interrupted", flush=True)
"""
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        time.sleep(0.7)
        child.send_signal(signal.SIGINT)
        assert child.communicate(timeout=25)[0] == b"interrupted\n"
    assert child.returncode == 0


@pytest.mark.parametrize("given", [None, {"price": Decimal}, {"at": datetime}])
def test_types_must_be_known(topic, given):
    with pytest.raises(PlanError, match="cannot infer types"):
        KafkaSource(topic.uri, schema=given, until=None)
