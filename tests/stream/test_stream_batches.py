"""Streams of batches: their inputs, their checks, and several outputs from one parse."""

import csv
import itertools
import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import stream_model as model
import tamis.frame
from pyarrow import parquet
from stream_tools import Recorder, Wrapped, diamond, fan_in, fan_out, run
from tamis import (
    CastError,
    CastTypes,
    CSVSink,
    CSVSource,
    IterSource,
    JSONSink,
    JSONSource,
    MapRows,
    ParquetSink,
    ParseError,
    PlanError,
    XMLSource,
)
from tamis.stream import (
    Balance,
    BatchFlow,
    BatchSink,
    Broadcast,
    BuildError,
    Concat,
    Flow,
    Interleave,
    Merge,
    Partition,
    Sink,
    Source,
    StreamError,
    col,
)

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
ROWS = [{"n": n, "x": None if n % 4 == 0 else n / 2, "s": f"s{n % 3}"} for n in range(10)]
TABLE = pa.Table.from_pylist(ROWS)
ONLY_N = pa.schema({"n": pa.int64()})


def rows(source):
    return run(source, Sink.arrow_collect()).to_pylist()


@pytest.mark.parametrize(
    "data",
    [
        lambda: TABLE,
        lambda: TABLE.to_batches()[0],
        lambda: TABLE.to_batches(3),
        lambda: iter(TABLE.to_batches(3)),
        lambda: Wrapped(iter(TABLE.to_batches(3))),
        lambda: TABLE.to_reader(4),
        lambda: pl.DataFrame(TABLE),
        lambda: pd.DataFrame(ROWS),
        lambda: IterSource(ROWS) | MapRows(dict),
        lambda: tamis.frame.from_arrow(TABLE).sort_values("n").reset_index(drop=True),
    ],
)
def test_from_arrow_takes_any_rows_and_runs_again(data):
    source = Source.from_arrow(data()).filter(col("n") >= 0)
    assert rows(source) == rows(source) == ROWS
    assert source.schema().names == ["n", "x", "s"]


def test_an_endless_iterator_of_batches_ends_with_take():
    assert rows(Source.from_arrow(itertools.repeat(TABLE)).take(12)) == ROWS + ROWS[:2]


def in_a_database(write):
    with closing(sqlite3.connect(path := write("in.db", b""))) as database:
        database.executescript("CREATE TABLE t (n INTEGER, x INTEGER); INSERT INTO t VALUES (1, 2)")
    return tamis.SQLSource(f"sqlite:///{path}", table="t")


def late_in_a_file(write):
    return tamis.JSONSource(write("in.jsonl", '{"n": 1}\n' * 300_000 + '{"n": 1, "x": 2}'))


def from_python(write):
    return IterSource([{"n": 1}]) | MapRows(lambda row: dict(row, x=2))


@pytest.mark.parametrize("stored", [in_a_database, late_in_a_file, from_python])
@pytest.mark.parametrize("dropped", [None, 0], ids=["fused", "apart"])
def test_with_column_does_not_overwrite_a_column_that_only_the_run_finds(stored, dropped, write):
    source = Source.from_arrow(stored(write))
    source = source if dropped is None else source.drop(dropped)
    with pytest.raises(StreamError, match=r'already a column "x"[\s\S]*replace=True'):
        source.with_column("x", col("n") + 6).run_collect()
    assert source.with_column("x", col("n") + 6, replace=True).run_collect()["x"][-1].as_py() == 7


def test_no_rows_keep_their_columns():
    assert Source.from_arrow([], schema=ONLY_N).run_collect() == ONLY_N.empty_table()
    assert Source.from_arrow(TABLE).filter(col("n") < 0).run_collect() == TABLE[:0]
    assert Source.from_arrow(TABLE).take(0).run_collect() == TABLE[:0]
    with pytest.raises(BuildError, match="schema="):
        Source.from_arrow([])


def test_a_schema_fixes_columns_and_types():
    source = Source.from_arrow(IterSource([{"n": "1", "m": 2}]), schema={"n": int})
    assert rows(source) == [{"n": 1}]
    with pytest.raises(BuildError, match="m"):
        source.select("m")
    with pytest.raises(StreamError, match="a batch has"):
        rows(Source.from_arrow([TABLE.select(["n"]), TABLE]))


@pytest.mark.parametrize("backend", ["arrow_rust", "python", "auto"])
def test_expressions_follow_the_rules_of_pipelines(backend):
    flow = (
        BatchFlow.with_column("half", col("n") / 2, backend=backend)
        .then_filter((col("x") > 1) & (col("s") != "s0"), backend=backend)
        .with_column("s", col("s").str.upper(), replace=True)
        .select(["s", "half"], backend=backend)
    )
    kept = [row for row in ROWS if row["x"] is not None and row["x"] > 1 and row["s"] != "s0"]
    source = Source.from_arrow(TABLE).via(flow)
    assert rows(source) == [{"s": row["s"].upper(), "half": row["n"] / 2} for row in kept]
    assert source.schema() == pa.schema({"s": pa.string(), "half": pa.float64()})
    assert source.count_rows() == len(kept)


def test_an_expression_can_be_given_as_expr():
    source = Source.from_arrow(TABLE).with_column(name="m", expr=col("n") + 1)
    flow = BatchFlow.filter(expr=col("m") < 2).select("m")
    assert rows(source.filter(expr=col("m") < 3).via(flow)) == [{"m": 1}]


def test_counts_and_slices():
    source = Source.from_arrow(TABLE.to_batches(4))
    assert run(source, Sink.arrow_count_rows()) == run(source, Sink.for_each_count()) == 10
    assert run(source, Sink.arrow_count_batches()) == source.count_batches() == 3
    assert rows(source.drop(3).via(Flow.take(4)).via(BatchFlow.drop(1))) == ROWS[4:7]


def test_batches_and_elements_convert():
    source = Source.from_arrow(TABLE)
    assert run(source.elements("n", int).map_add(1), Sink.fold()) == 55
    assert run(source.via(BatchFlow.elements("n", str).map(len)), Sink.fold()) == 10
    assert rows(Source.range(2).to_column("n").with_column("m", -col("n"))) == [
        {"n": 0, "m": 0},
        {"n": 1, "m": -1},
    ]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda source: source.filter(col("nn") > 1), "nn"),
        (lambda source: source.filter(col("n") + 1), "true|bool"),
        (lambda source: source.with_column("n", col("x")), "replace=True"),
        (lambda source: source.select("n").select("x"), "x"),
        (lambda source: source.select("n", backend="gpu"), "backend"),
        (lambda source: source.via(BatchFlow.select("y")), "y"),
        (lambda source: source.via(BatchFlow.select(ONLY_N, "n")), "declared for"),
        (lambda source: source.via(Flow.map_add(1)), r"elements\(name"),
        (lambda source: source.to_mat(Sink.collect()), "takes elements"),
        (lambda source: source.map_batches(abs, output_schema=ONLY_N).select("x"), "x"),
        (lambda source: source.via(diamond(Broadcast(2), Merge(2), BatchFlow.select("n"))), "n"),
        (lambda source: source.via(diamond(Partition(2), Merge(2))), "takes elements"),
        (lambda source: source.via(diamond(Partition(2, col("y") > 1), Merge(2))), "y"),
        (lambda source: BatchFlow.filter(ONLY_N, col("x") > 1), "x"),
        (lambda source: BatchFlow.with_column(ONLY_N, "m", 1).then_with_column("m", 2), "already"),
        (lambda source: BatchFlow.select("n").schema(), "input_schema"),
    ],
)
@pytest.mark.parametrize("from_file", [False, True])
def test_columns_are_checked_when_the_blueprint_is_built(build, message, from_file, write):
    path = write("rows.jsonl", "\n".join(map(json.dumps, ROWS)))
    source = Source.from_arrow(JSONSource(path) if from_file else TABLE)
    with pytest.raises(BuildError, match=message):
        build(source)


def test_a_column_that_starts_late_in_a_file_is_not_refused(write):
    path = write("late.jsonl", '{"a": 1}\n' * 200_000 + '{"a": 2, "late": 5}\n')
    assert rows(Source.from_arrow(JSONSource(path)).filter(col("late") > 1)) == [
        {"a": 2, "late": 5}
    ]
    assert Source.from_arrow(JSONSource(path)).schema().names == ["a", "late"]


def test_a_run_reads_the_file_as_it_is_then(write):
    source = Source.from_arrow(JSONSource(write("a.jsonl", '{"a": 1}'))).filter(col("a") > 0)
    write("a.jsonl", '{"a": 1.5, "b": true}')
    assert rows(source) == [{"a": 1.5, "b": True}]


def test_building_calls_no_python_and_leaves_what_it_cannot_know_to_the_run():
    calls = []
    source = Source.from_arrow(IterSource(ROWS) | MapRows(lambda row: calls.append(1) or row))
    source = source.select("nope")
    assert not calls
    with pytest.raises(StreamError, match="nope") as caught:
        rows(source)
    assert isinstance(caught.value.__cause__, PlanError | BuildError)


def test_map_batches_must_return_what_it_declared():
    source = Source.from_arrow(TABLE)
    flow = Flow.map_batches(lambda batch: batch.select(["n"]), output_schema=ONLY_N)
    assert flow.schema() == ONLY_N
    assert rows(source.via(flow.filter(col("n") < 1))) == [{"n": 0}]
    with pytest.raises(StreamError, match="output_schema"):
        rows(source.map_batches(lambda batch: batch, output_schema=ONLY_N))
    with pytest.raises(StreamError) as caught:
        rows(source.map_batches(lambda batch: batch["y"], output_schema=ONLY_N))
    assert isinstance(caught.value.__cause__, KeyError)


def test_junctions_treat_rows_as_they_do_elements():
    source = Source.from_arrow(TABLE.to_batches(3))
    assert rows(source.via_graph(diamond(Balance(3), Merge(3)))) == ROWS
    assert rows(source.via_graph(diamond(Broadcast(2), Interleave(2, 4)))) == model.interleave(
        [ROWS, ROWS], 4
    )
    by_x = diamond(Partition(2, col("x").is_null()), Concat(2))
    assert rows(source.via_graph(by_x)) == sorted(ROWS, key=lambda row: row["x"] is None)
    assert rows(fan_in(Concat(2), source, source.take(1))) == ROWS + ROWS[:1]


def test_a_fault_of_the_input_keeps_its_place_and_is_the_cause(write, tmp_path):
    bad_cast = CSVSource(write("a.csv", "n\n1\nx\n")) | CastTypes({"n": int})
    with pytest.raises(StreamError) as caught:
        run(Source.from_arrow(bad_cast), fan_out(Broadcast(2), *[BatchSink.collect()] * 2))
    assert isinstance(caught.value.__cause__, CastError)
    assert (caught.value.line, caught.value.column, caught.value.text) == (3, "n", "x")
    for pipeline, cause in [
        (XMLSource(write("a.xml", "<a><r n='1'/><r n="), "r"), ParseError),
        (CSVSource(tmp_path / "absent.csv"), FileNotFoundError),
    ]:
        source = Source.from_arrow(pipeline).select("n")
        with pytest.raises(StreamError) as caught:
            rows(source)
        assert isinstance(caught.value.__cause__, cause)


def test_one_read_feeds_several_files(tmp_path):
    reads = []

    class Counted(tamis.Source):
        def columns(self):
            return TABLE.schema

        def read(self, plan):
            reads.append(plan)
            return TABLE.to_batches(2)

    outputs = fan_out(
        Broadcast(3),
        BatchFlow.filter(col("n") > 6).to(Sink.write(ParquetSink(tmp_path / "a.parquet"))),
        BatchFlow.filter(col("n") < 0).to(Sink.write(CSVSink(tmp_path / "b.csv"))),
        BatchFlow.elements("n", int).to(Sink.write(JSONSink(tmp_path / "c.json"))),
    )
    assert run(Source.from_arrow(Counted()), outputs) == (3, 0, 10)
    assert len(reads) == 1
    assert parquet.read_table(tmp_path / "a.parquet").to_pylist() == ROWS[7:]
    assert (tmp_path / "b.csv").read_text() == "n,x,s\n"
    assert json.loads((tmp_path / "c.json").read_text()) == [{"value": n} for n in range(10)]


def test_a_late_failure_in_one_branch_leaves_no_output_in_any(write, tmp_path):
    old, recorder = write("old.csv", "as before"), Recorder()
    outputs = fan_out(
        Broadcast(3),
        Flow.take(1).to(Sink.write(CSVSink(old))),
        Sink.write(recorder),
        Flow.map(lambda n: 1 // (n - 299_999)).to(Sink.ignore()),
    )
    with pytest.raises(StreamError):
        run(Source.range(300_000), outputs)
    assert recorder.ending == "abort"
    assert list(tmp_path.iterdir()) == [old]
    assert old.read_text() == "as before"


def test_two_sinks_cannot_write_one_file(tmp_path):
    sinks = Sink.write(CSVSink(tmp_path / "a")), Sink.write(JSONSink(tmp_path / "." / "a"))
    with pytest.raises(BuildError, match="same place"):
        fan_out(Broadcast(2), *sinks)


def test_the_fan_out_example(tmp_path):
    report = EXAMPLES / "report.xml"
    orders = [
        {field.get("Name"): field.findtext("{*}Value") for field in row.iterfind(".//{*}Field")}
        for row in ElementTree.parse(report).iterfind(".//{*}Details")
    ]
    active = [order["Name"] for order in orders if order["Status"] == "Active"]
    command = [sys.executable, EXAMPLES / "fan_out.py", report, tmp_path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert f"{len(orders)} orders: {len(active)} in" in done.stdout, done.stderr
    assert parquet.read_table(tmp_path / "active.parquet")["Name"].to_pylist() == active
    with (tmp_path / "names.csv").open(encoding="utf-8") as file:
        assert list(csv.reader(file))[1:] == [[o["InternalId"], o["Name"]] for o in orders]
