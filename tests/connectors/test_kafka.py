"""Reading a Kafka topic to its end, and the failures that the source and the sink share."""

import json
import os
import pickle
import random
import signal
import subprocess
import sys
import traceback
from datetime import date, datetime, timezone
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pydantic
import pytest
import tamis
from certificates import Authority
from confluent_kafka import Producer
from tamis import (
    CastError,
    FilterRows,
    IterSource,
    JSONSink,
    KafkaSink,
    KafkaSource,
    Limit,
    MapRows,
    ParseError,
    PlanError,
    SinkError,
    TamisError,
    col,
)
from tamis.cli import main
from test_docs import blocks
from topics import PARTITIONS, Kept, ids, rejects_in


@pytest.fixture(params=[None, {"id": int}], ids=["inferred", "declared"])
def schema(request):
    return request.param


class TestReading:
    def test_every_partition_in_its_own_order(self, topic, schema):
        for partition in (0, 1, 3):
            topic.send_ids(range(partition * 10_000, partition * 10_000 + 9000), partition)
        source = KafkaSource(topic.uri, schema=schema, partition_column="p", offset_column="o")
        rows = source.collect()
        assert len(rows) == 27_000
        for partition in (0, 1, 3):
            own = [
                (row["id"] - partition * 10_000, row["o"]) for row in rows if row["p"] == partition
            ]
            assert own == [(n, n) for n in range(9000)]

    def test_an_empty_topic_keeps_its_columns(self, topic):
        table = KafkaSource(topic.uri, schema={"id": int}).to_arrow()
        assert table == pa.table({"id": pa.array([], pa.int64())})
        assert KafkaSource(topic.uri).count() == 0

    def test_inference_covers_every_message(self, topic):
        topic.send([{"id": n, "size": 1, "name": "a"} for n in range(25_000)])
        topic.send([{"id": 25_000, "size": 0.5, "name": 7, "late": [True]}])
        rows = KafkaSource(topic.uri).collect()
        assert rows[0] == {"id": 0, "size": 1.0, "name": "a", "late": None}
        assert rows[-1] == {"id": 25_000, "size": 0.5, "name": "7", "late": [True]}

    def test_a_scale_and_a_zone_are_found(self, topic):
        topic.send([{"price": "1.5", "at": "2025-01-02T03:00:00+01:00", "other": 1}])
        topic.send([{"price": 2.125}])
        assert KafkaSource(topic.uri, schema={"price": Decimal, "at": datetime}).collect() == [
            {"price": Decimal("1.500"), "at": datetime(2025, 1, 2, 2, tzinfo=timezone.utc)},
            {"price": Decimal("2.125"), "at": None},
        ]

    def test_an_ambiguous_date_is_not_guessed(self, topic):
        topic.send([{"day": "03/04/2025"}], partition=2)
        with pytest.raises(CastError, match=r"(?s)partition 2, offset 0.*dayfirst"):
            KafkaSource(topic.uri, schema={"day": date}).collect()
        source = KafkaSource(topic.uri, schema={"day": date}, dayfirst=True)
        assert source.collect() == [{"day": date(2025, 4, 3)}]

    def test_keys(self, topic, tmp_path):
        for key in ("é", None, b"\xff"):
            topic.send([{"id": 1}], key=key)
        source = KafkaSource(topic.uri, key_column="key")
        rows = source.collect(rejects=JSONSink(tmp_path / "bad.jsonl"))
        assert [row["key"] for row in rows] == ["é", None]
        assert "key is not valid UTF-8" in rejects_in(tmp_path / "bad.jsonl")[0]["error"]
        with pytest.raises(PlanError, match="already the name of a column"):
            KafkaSource(topic.uri, key_column="id").collect()

    def test_what_comes_during_a_run_is_left_for_the_next(self, topic):
        topic.send_ids(range(30_000))
        topic.send_ids([-1], partition=1)
        sink = Kept(on_write=lambda: [topic.send_ids([-2], n) for n in PARTITIONS])
        topic.source(schema={"id": int}).write(sink)
        assert sorted(ids(sink.durable)) == list(range(-1, 30_000))
        assert topic.committed() == {0: 30_000, 1: 1}
        assert set(ids(topic.source())) == {-2}

    def test_transaction_markers_neither_hang_nor_count(self, topic):
        producer = Producer({**topic.settings, "transactional.id": topic.name})
        producer.init_transactions(30)
        for number in range(3):
            producer.begin_transaction()
            producer.produce(topic.name, json.dumps({"id": number}), partition=1)
            producer.commit_transaction(30)
        source = topic.source(schema={"id": int}, offset_column="offset", timeout=5)
        first, rest = Kept(), Kept()
        (source | Limit(2)).write(first)
        source.write(rest)
        assert first.durable == [{"id": 0, "offset": 0}, {"id": 1, "offset": 2}]
        assert rest.durable == [{"id": 2, "offset": 4}]
        assert topic.committed() == {1: 6}
        assert source.count() == 0

    def test_from_the_end(self, topic):
        topic.send_ids([1])
        source = topic.source(schema={"id": int}, config={"auto.offset.reset": "latest"})
        assert source.write(Kept()).rows_read == 0
        topic.send_ids([2])
        assert ids(source) == [2]

    def test_messages_that_wait_on_disk_go_on_sigterm(self, topic, tmp_path):
        topic.send_ids([1])
        code = """
import os, signal, sys, tamis
for _ in tamis.KafkaSource(sys.argv[1]).read(tamis.ScanPlan()):
    assert os.listdir(os.environ["TMPDIR"])
    signal.raise_signal(signal.SIGTERM)
"""
        settings = {**os.environ, "TMPDIR": str(tmp_path)}
        done = subprocess.run([sys.executable, "-c", code, topic.uri], env=settings)
        assert (done.returncode, list(tmp_path.iterdir())) == (-signal.SIGTERM, [])

    def test_an_absent_key_takes_its_default_in_a_model(self, topic):
        class User(pydantic.BaseModel):
            id: int
            role: str = "guest"

        topic.send([{"id": 1, "role": "admin"}, {"id": 2}])
        users = KafkaSource(topic.uri) | tamis.Validate(User)
        assert [user["role"] for user in users] == ["admin", "guest"]

    def test_frames_and_pickles(self, topic):
        topic.send_ids(range(10))
        source = pickle.loads(pickle.dumps(topic.source()))
        assert source.to_frame()["id"].sum() == 45
        assert topic.committed() == {}


GOOD = [b'{\r\n  "id": 1\r\n}\n', b'\xef\xbb\xbf{"id": 1}', b' {"id": 1}', b'{"id":\n1,"x":[\n{}]}']
BAD = [
    None,
    b"",
    b" \r\n",
    b"\x0c",
    b"\0",
    b'{"id": 1}{"id": 1}',
    b'{"id": 1}\n{"id": 1}',
    b'{"id": 1, "x": "a\nb"}',
    b'{"id": 1, "x": "\xff"}',
    b'{"id": 1, "x": "\\ud800"}',
    b'{"id": 1',
    b'{"id": "',
    b"[",
    b"}",
    b"\x1f\x8b\x08\0",
    b'{"id": nan}',
]
BAD_FOR_THE_SCHEMA = [
    b'[{"id": 1}, {"id": 1}]',
    b"1",
    b"null",
    b'{"id": "x"}',
    b'{"id": NaN}',
    b'{"a":' * 300,
]


class TestBadMessages:
    @pytest.mark.parametrize("seed", range(3))
    def test_each_message_is_one_record(self, topic, schema, seed, tmp_path):
        rng = random.Random(seed)
        sent = GOOD * 5 + BAD * 2 + (BAD_FOR_THE_SCHEMA * 2 if schema else [])
        rng.shuffle(sent)
        topic.send(sent, partition=2)
        sink, bad = Kept(), tmp_path / "bad.jsonl"
        source = topic.source(schema=schema, offset_column="at")
        report = source.write(sink, rejects=JSONSink(bad))
        assert [(row["at"], row["id"]) for row in sink.durable] == [
            (at, 1) for at, value in enumerate(sent) if value in GOOD
        ]
        assert [(each["source"], each["line"], each["raw"]) for each in rejects_in(bad)] == [
            (f"{topic.uri}#2", at, (value or b"").decode(errors="backslashreplace"))
            for at, value in enumerate(sent)
            if value not in GOOD
        ]
        assert report.rows_read == len(sent)
        assert topic.committed() == {2: len(sent)}

    def test_two_halves_do_not_make_a_whole(self, topic, schema, tmp_path):
        topic.send([b'{"id": 1, "x":', b'{"id": 2}', b"}", b'{"id": 3}\n{"id": 4}'])
        rows = KafkaSource(topic.uri, schema=schema).collect(rejects=JSONSink(tmp_path / "bad"))
        assert rows == [{"id": 2}]

    def test_an_array_is_one_row(self, topic):
        topic.send([b'[{"a": 1}, {"a": 2}]'])
        assert KafkaSource(topic.uri).collect() == [{"value": [{"a": 1}, {"a": 2}]}]

    def test_without_rejects_the_run_stops_and_commits_nothing(self, topic, schema, tmp_path):
        topic.send([{"id": 1}, b"{oops"], partition=3)
        with pytest.raises(ParseError, match="partition 3, offset 1") as caught:
            topic.source(schema=schema).to_parquet(tmp_path / "out.parquet")
        assert (caught.value.line, caught.value.text) == (1, "{oops")
        assert not list(tmp_path.iterdir())
        assert topic.committed() == {}

    def test_a_limit_passed_during_inference_names_the_message(self, topic):
        topic.send([{"id": 1}, b'{"a":' * 300])
        with pytest.raises(ParseError, match=r"partition 0, offset 1.*depth 200"):
            KafkaSource(topic.uri).collect()


class TestOffsets:
    def test_a_run_goes_on_where_the_last_ended(self, topic, schema, tmp_path):
        for numbers in (range(5), range(5, 8)):
            out = tmp_path / f"from-{numbers[0]}.parquet"
            topic.send_ids(numbers)
            topic.source(schema=schema).to_parquet(out)
            assert pq.read_table(out)["id"].to_pylist() == list(numbers)
        assert topic.committed() == {0: 8}

    @pytest.mark.parametrize("name", ["out.parquet", "out.csv", "out.jsonl.gz", "out.xlsx"])
    def test_a_second_run_does_not_replace_the_rows_of_the_first(self, topic, tmp_path, name):
        kinds = {"parquet": tamis.ParquetSink, "csv": tamis.CSVSink, "xlsx": tamis.ExcelSink}
        out = tmp_path / name
        sink = kinds.get(out.suffix[1:], JSONSink)(out)
        topic.send_ids([1])
        topic.source().write(sink)
        first = out.read_bytes()
        topic.send_ids([2])
        with pytest.raises(SinkError, match="new name for each run"):
            (topic.source() | MapRows(dict)).write(sink)
        assert (out.read_bytes(), topic.committed()) == (first, {0: 1})
        assert KafkaSource(topic.uri).write(sink).rows_written == 2

    def test_a_dataset_takes_run_after_run(self, topic, tmp_path, capsys):
        convert = ["convert", topic.uri, "--group-id", topic.group]
        for number in (1, 2):
            topic.send_ids([number])
            assert main([*convert, f"{tmp_path}/out/", "--mode", "append"]) == 0
        assert pq.read_table(tmp_path / "out")["id"].to_pylist() == [1, 2]
        assert topic.committed() == {0: 2}

        topic.send_ids([3])
        (tmp_path / "out.csv").write_text("old")
        assert main([*convert, f"{tmp_path}/out.csv"]) == 1
        assert "a dataset, as with folder/ --mode append" in capsys.readouterr().err
        with pytest.raises(SinkError, match="replaces no file"):
            topic.source().write(tamis.ParquetSink(tmp_path / "out", mode="replace"))

    def test_nor_its_rejects(self, topic, tmp_path):
        bad = tmp_path / "bad.jsonl"
        topic.send([{"id": 1}, b"first"])
        topic.source(schema={"id": int}).write(Kept(), rejects=JSONSink(bad))
        with pytest.raises(SinkError, match="new name for each run"):
            topic.source(schema={"id": int}).write(Kept(), rejects=JSONSink(bad))
        assert [reject["raw"] for reject in rejects_in(bad)] == ["first"]

    def test_terminals_without_a_sink_commit_nothing(self, topic, schema):
        topic.send_ids(range(7))
        source = topic.source(schema=schema)
        assert source.to_arrow().num_rows == source.count() == len(list(source)) == 7
        assert source.head(2).num_rows == 2
        assert source.describe()["count"].to_pylist() == [7]
        assert source.to_batches().read_all().num_rows == 7
        assert source.schema().names == ["id"]
        assert topic.uri in source.explain(analyze=True)
        assert topic.committed() == {}

    def test_nothing_is_committed_before_the_sink_is(self, topic):
        class Watched(Kept):
            def commit(self):
                seen.append(topic.committed())
                super().commit()

        seen = []
        topic.send_ids(range(5))
        topic.source(schema={"id": int}).write(Watched(checkpoints=False))
        assert (seen, topic.committed()) == ([{}], {0: 5})

    def test_a_failed_sink_loses_nothing(self, topic, schema):
        class Broken(Kept):
            def commit(self):
                raise OSError("disk full")

        topic.send_ids(range(5))
        with pytest.raises(SinkError, match="disk full"):
            topic.source(schema=schema).write(Broken())
        assert ids(topic.source()) == list(range(5))

    def test_a_limit_commits_only_what_it_took(self, topic, schema, tmp_path):
        for partition in (0, 1):
            for number in range(partition * 10, partition * 10 + 10):
                topic.send([{"id": number}, b"bad"][: 1 + (number % 4 == 1)], partition)
        evens = topic.source(schema=schema) | FilterRows(col("id") % 2 == 0) | Limit(4)
        sink, rejected = Kept(), 0
        for run in range(3):
            rejected += evens.write(sink, rejects=JSONSink(tmp_path / f"bad{run}")).rows_rejected
        assert sorted(ids(sink.durable)) == list(range(0, 20, 2))
        assert rejected == 5

    def test_a_limit_after_python_commits_only_what_it_took(self, topic, schema):
        topic.send_ids(range(10))
        (topic.source(schema=schema) | MapRows(dict) | Limit(3)).write(Kept())
        assert topic.committed() == {0: 3}

    def test_messages_deleted_before_they_were_read_are_an_error(self, doomed):
        doomed.send_ids([0])
        doomed.source().write(Kept())
        # The mock keeps about 5 MB of a partition.
        for number in range(1, 15):
            doomed.send([{"id": number, "filler": "x" * 500_000}])
        with pytest.raises(TamisError, match=r"(?s)partition 0 is gone.*earliest"):
            doomed.source(schema={"id": int}).count()
        left = ids(doomed.source(schema={"id": int}, config={"auto.offset.reset": "earliest"}))
        assert left == list(range(left[0], 15))
        assert left[0] > 1


class TestFailures:
    def test_no_broker(self, doomed):
        doomed.stop_broker()
        with pytest.raises(TamisError, match=r"no answer in 0\.5 s.*refused"):
            KafkaSource(doomed.uri, timeout=0.5).collect()
        with pytest.raises(SinkError, match=r"no answer in 0\.5 s.*refused"):
            IterSource([], schema={"id": int}).write(KafkaSink(doomed.uri, timeout=0.5))

    @pytest.mark.parametrize("until", ["end", None])
    def test_a_missing_topic(self, topic, until):
        with pytest.raises(TamisError, match=r"-not: cannot find the topic: .*Unknown topic"):
            KafkaSource(f"{topic.uri}-not", "group", {"id": int}, until).collect()

    @pytest.mark.parametrize("until", ["end", None])
    def test_a_broker_that_stops_during_a_read(self, doomed, until):
        for _ in range(200):
            doomed.send([{"id": 1, "filler": "x" * 5000}])
        trickle = {"queued.min.messages": 1, "max.partition.fetch.bytes": 1}
        trickle["fetch.queue.backoff.ms"] = 200
        source = KafkaSource(doomed.uri, None, {"id": int}, until, config=trickle, timeout=1.5)
        sink = Kept(lambda: sink.pending and doomed.stop_broker(), checkpoints=False)
        with pytest.raises(TamisError, match="no answer"):
            source.write(sink)
        assert sink.durable == []

    def test_a_broker_that_stops_before_the_offsets_are_committed(self, doomed):
        class Last(Kept):
            def commit(self):
                doomed.stop_broker()

        doomed.send_ids([1])
        with pytest.raises(TamisError, match=r"cannot commit the offsets.*rows were written"):
            doomed.source(timeout=3).write(Last())

    def test_no_password_is_shown(self, doomed, capfd):
        secret = "pa/ss@w0rd"
        uri = doomed.uri.replace("//", f"//ann:{secret}@")
        settings = {"security.protocol": "SASL_PLAINTEXT"}
        source = KafkaSource(uri, schema={"id": int}, config=settings, timeout=0.5)
        sink = KafkaSink(uri, config=settings, timeout=0.5)
        shown = [repr(source), source.explain(), repr(sink)]
        for attempt in (
            source.collect,
            lambda: IterSource([{"id": 1}]).write(sink),
            lambda: KafkaSource(f"{uri}/?"),
            lambda: KafkaSource(uri, config={"security.protocol": secret}).collect(),
        ):
            with pytest.raises(TamisError) as caught:
                attempt()
            shown += traceback.format_exception(caught.value)
        assert "w0rd" not in "".join([*shown, *capfd.readouterr()])

    def test_a_ca_never_leaves_the_connection_in_the_clear(self, doomed, tmp_path):
        authority = str(Authority(tmp_path, "authority").certificate)
        for config in (
            {"ssl.ca.location": authority},
            {"enable.ssl.certificate.verification": True},
        ):
            with pytest.raises(SinkError, match="cannot reach a broker"):
                IterSource([{"id": 1}]).write(KafkaSink(doomed.uri, config=config, timeout=1))
            with pytest.raises(PlanError, match="not encrypted"):
                KafkaSource(doomed.uri, config={**config, "security.protocol": "sasl_plaintext"})
        assert doomed.messages() == []

    def test_bad_arguments(self, topic):
        for attempt, message in {
            lambda: KafkaSource(topic.uri.rpartition("/")[0]): "kafka://host:9092/topic",
            lambda: KafkaSource(topic.uri, until="start"): "until must be",
            lambda: KafkaSource(topic.uri, group_id=""): "group_id must be",
            lambda: KafkaSource(topic.uri, timeout=0): "timeout must be",
            lambda: KafkaSource(topic.uri, config={"enable.auto.commit": True}): "cannot set",
            lambda: KafkaSource(topic.uri, config={"no.such": 1}).count(): "no.such",
            lambda: KafkaSink(topic.uri, config={"acks": 0}): "unnoticed",
        }.items():
            with pytest.raises(PlanError, match=message):
                attempt()

    def test_without_the_client(self, topic, monkeypatch):
        monkeypatch.setitem(sys.modules, "confluent_kafka", None)
        with pytest.raises(ImportError, match=r"tamis\[kafka\]"):
            KafkaSource(topic.uri).count()


def test_the_manual(doomed, tmp_path, monkeypatch):
    page, namespace = Path(__file__).parents[2] / "docs/kafka.md", {}
    monkeypatch.chdir(tmp_path)
    first, *others = (code for language, code, _ in blocks(page) if language == "py")
    for code in (first, first, *others):
        exec(code.replace("kafka://localhost:9092/orders", doomed.uri), namespace)
    assert tamis.ParquetSource("orders-*.parquet").collect() == [{"id": 1, "total": 9.5}] * 2
    assert Path("next.csv").read_text() == "id,total\n1,9.5\n"
    assert namespace["first"] == {"id": 1, "total": 9.5}
