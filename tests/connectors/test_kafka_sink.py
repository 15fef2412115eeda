"""Writing to Kafka."""

import json
import time
from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
import tamis
from tamis import (
    ArrowSource,
    IterSource,
    KafkaSink,
    KafkaSource,
    PlanError,
    SinkError,
)
from topics import REAL_BROKER, ids

EVERY_TYPE = pa.table(
    {
        "id": [0, 1, 2],
        'a "b".c\n': ['"}\n{"id": 9}', "\0\r\u2028\x85 🙂\\", None],
        "": ["", " ", None],
        "int": [-(2**63), 2**63 - 1, None],
        "unsigned": pa.array([0, 2**64 - 1, None], pa.uint64()),
        "float": [0.1, -1.7976931348623157e308, None],
        "bool": [True, False, None],
        "decimal": pa.array([Decimal("1.50"), Decimal("9" * 30), None], pa.decimal128(38, 2)),
        "date": [date(1, 1, 1), date(9999, 12, 31), None],
        "time": pa.array([0, 86_399_999_999, None], pa.time64("us")),
        "naive": pa.array([0, 1_700_000_000_123_456, None], pa.timestamp("us")),
        "zoned": pa.array([0, 1_700_000_000_123_456, None], pa.timestamp("us", "UTC")),
        "list": [[1, None], [], None],
        "struct": [{"a": "x", "b": [0.5]}, {"a": None, "b": None}, None],
    }
)


def test_every_type_there_and_back(topic):
    assert ArrowSource(EVERY_TYPE).write(KafkaSink(topic.uri)).rows_written == 3
    seen = sorted(topic.values(), key=lambda row: row["id"])
    decoders = {"decimal": Decimal, "date": date.fromisoformat}
    decoders["naive"] = datetime.fromisoformat
    decoders["zoned"] = lambda text: datetime.fromisoformat(text.replace("Z", "+00:00"))
    decoders["time"] = lambda text: datetime.fromisoformat(f"2000-01-01T{text}").time()
    for row in seen[:2]:
        row.update({name: decode(row[name]) for name, decode in decoders.items()})
    assert seen == EVERY_TYPE.to_pylist()
    back = KafkaSource(topic.uri, schema=EVERY_TYPE.schema).to_arrow()
    assert back.sort_by("id") == EVERY_TYPE


def test_a_key_keeps_its_rows_together_and_in_order(topic):
    rows = [{"id": n, "user": n % 7 or None} for n in range(5000)]
    small_queue = {"queue.buffering.max.messages": 500}
    IterSource(rows).write(KafkaSink(topic.uri, key="user", config=small_queue))
    messages = topic.messages()
    assert len(messages) == 5000
    for user in range(1, 7):
        own = [message for message in messages if message.key() == str(user).encode()]
        assert len({message.partition() for message in own}) == 1
        assert [json.loads(message.value()) for message in own] == rows[user::7]
    with pytest.raises(PlanError, match="key='usr' is no column"):
        IterSource(rows).write(KafkaSink(topic.uri, key="usr"))


@pytest.mark.parametrize(
    ("timeout", "config"),
    [(30, {}), (120, {}), (86_400, {}), (30, {"transaction.timeout.ms": "20000"})],
)
def test_in_a_transaction(topic, timeout, config):
    sink = KafkaSink(topic.uri, config={"transactional.id": topic.name, **config}, timeout=timeout)
    IterSource([{"id": 1}, {"id": 2}]).write(sink)
    assert sorted(ids(KafkaSource(topic.uri))) == [1, 2]


@pytest.mark.skipif(not REAL_BROKER, reason="the mock shows aborted messages to every reader")
def test_an_aborted_transaction_is_not_read(topic):
    sink = KafkaSink(topic.uri, config={"transactional.id": topic.name})
    writer = sink.open(EVERY_TYPE.schema)
    writer.write(EVERY_TYPE.to_batches()[0])
    time.sleep(1)
    writer.abort()
    assert KafkaSource(topic.uri).count() == 0


def test_as_the_sink_of_rejects(topic):
    assert tamis.JSONSource(b'{"id": 1}\nbad\n').count(rejects=KafkaSink(topic.uri)) == 1
    assert [reject["raw"] for reject in topic.values()] == ["bad"]


def test_what_cannot_be_sent_fails_the_run(topic):
    with pytest.raises(SinkError, match=r"(?s)too large.*message\.max\.bytes"):
        IterSource([{"text": "x" * 2_000_000}]).write(KafkaSink(topic.uri))
    with pytest.raises(SinkError, match="column 'ratio'"):
        IterSource([{"ratio": float("nan")}]).write(KafkaSink(topic.uri))
    assert topic.messages() == []


def test_a_broker_that_stops_during_a_write_loses_no_message(topic, doomed):
    class Stopping(KafkaSink):
        def open(self, schema):
            writer = super().open(schema)
            doomed.stop_broker()
            return writer

    topic.send_ids(range(5))
    with pytest.raises(SinkError, match="cannot deliver"):
        topic.source().write(Stopping(doomed.uri, timeout=3))
    assert ids(topic.source()) == list(range(5))
