"""Sinks read back by outside readers and by their own sources, and outputs that stay whole."""

import bz2
import csv
import gzip
import io
import json
import lzma
import os
import signal
import subprocess
import sys
from datetime import date, datetime, time, timezone
from decimal import Decimal

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tamis
from tamis import (
    ArrowSink,
    ArrowSource,
    CastTypes,
    CSVSink,
    CSVSource,
    FilterRows,
    IterSource,
    JSONSink,
    Limit,
    ParquetSink,
    ParquetSource,
    SelectFields,
    SinkError,
    col,
    scan,
)

SINKS = {"csv": CSVSink, "jsonl": JSONSink, "parquet": ParquetSink, "arrow": ArrowSink}
TEXT = ["plain", "", None, 'a,"b"\r\nc', " é😀 ", "NA", "\x00\x1b\\", "=1+1"]
COLUMNS = {
    "text": pa.array(TEXT),
    "int": pa.array([-(2**63), 2**63 - 1, None]),
    "small": pa.array([-128, None], pa.int8()),
    "unsigned": pa.array([2**64 - 1], pa.uint64()),
    "float": pa.array([0.1, 1e300, 5e-324, 1.234, None]),
    "thousandths": pa.array([1.234, 12.345]),
    "float32": pa.array([0.1], pa.float32()),
    "bool": pa.array([True, False, None]),
    "decimal": pa.array([Decimal("-12345678901234567890.125"), None]),
    "date": pa.array([date(1, 1, 1), date(2025, 3, 4), None]),
    "time": pa.array([time(1, 2, 3, 4), None]),
    "datetime": pa.array([datetime(1969, 3, 4, 5, 6, 7, 8), None]),
    "nanoseconds": pa.array([1_700_000_000_123_456_789], pa.timestamp("ns")),
    "zoned": pa.array(
        [datetime(2025, 7, 1, tzinfo=timezone.utc)], pa.timestamp("us", "Europe/Paris")
    ),
    "duration": pa.array([1_500_000, -1], pa.duration("us")),
    "list": pa.array([[1, None], [], None]),
    "struct": pa.array([{"a": 'x"', "b": [date(2025, 1, 2)]}, {"a": None, "b": None}, None]),
}
NUMBERS = pa.table({"n": range(3000), "s": [f"row {n}" for n in range(3000)]})


@pytest.mark.parametrize("format", SINKS)
@pytest.mark.parametrize("kind", COLUMNS)
def test_a_source_reads_back_what_its_sink_wrote(tmp_path, format, kind):
    table = pa.table({"n": range(len(COLUMNS[kind])), "v": COLUMNS[kind]})
    ArrowSource(table).write(SINKS[format](path := tmp_path / f"t.{format}"))
    assert scan(path, schema=table.schema).to_arrow() == table


@pytest.mark.parametrize(
    "columns",
    [
        {"a": ["x", None, "", "y"]},
        {"a": ["x", None], "b": ["y", None]},
        {"a;b": ["1;2", "3;4"]},
        {"a|b": ["1|2"], "c|d": ["3|4"]},
        {"a": ["x", " "], "b": ["y", None]},
        {"\ufeffa": ["x"]},
    ],
    ids=["one column", "null row", "semicolons", "bars", "space", "mark"],
)
def test_csv_reads_back_awkward_tables(tmp_path, columns):
    table = pa.table(columns)
    ArrowSource(table).to_csv(path := tmp_path / "t.csv")
    # A source would skip a row with no values, so a row of null text gets an empty one.
    rows = [row | {"a": ""} if set(row.values()) == {None} else row for row in table.to_pylist()]
    assert CSVSource(path, schema=table.schema).collect() == rows


@pytest.mark.parametrize("delimiter", ",;\t")
def test_python_reads_the_csv(tmp_path, delimiter):
    rows = [{"n": n, "the, text": text, "list": [n]} for n, text in enumerate(TEXT[:6])]
    IterSource(rows).to_csv(path := tmp_path / "t.csv", delimiter)
    with path.open(newline="", encoding="utf-8") as file:
        assert list(csv.DictReader(file, delimiter=delimiter)) == [
            {"n": str(n), "the, text": text or "", "list": f"[{n}]"}
            for n, text in enumerate(TEXT[:6])
        ]


def test_csv_without_a_header_and_with_tabs(tmp_path):
    IterSource([{"a": 1, "b": "", "c": None}]).to_csv(path := tmp_path / "t.tsv", header=False)
    assert path.read_bytes() == b'1\t""\t\n'


@pytest.mark.parametrize("count", [0, 1, 3000])
def test_python_reads_the_json(tmp_path, count):
    rows = [{"n": 2**62 + n, 't"': TEXT[n % 8], "s": {"l": [0.1]}} for n in range(3000)]
    batches = pa.Table.from_batches(pa.Table.from_pylist(rows).to_batches(700))
    pipeline = ArrowSource(batches) | Limit(count)
    pipeline.to_json(lines := tmp_path / "t.jsonl")
    pipeline.to_json(array := tmp_path / "t.json", "array")
    assert list(map(json.loads, lines.read_bytes().splitlines())) == rows[:count]
    assert json.loads(array.read_bytes()) == rows[:count]


@pytest.mark.parametrize("value", [float("nan"), float("inf")])
def test_json_refuses_what_it_cannot_hold(tmp_path, value):
    with pytest.raises(SinkError) as caught:
        IterSource([{"v": value}]).to_json(tmp_path / "t.jsonl")
    assert caught.value.column == "v"
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("compression", ["zstd", "snappy", "gzip", "brotli", "lz4", None])
def test_others_read_the_parquet(tmp_path, compression):
    ArrowSource(NUMBERS).to_parquet(path := tmp_path / "t.parquet", compression)
    assert pq.read_table(path) == NUMBERS
    assert pl.read_parquet(path).to_dicts() == NUMBERS.to_pylist()
    assert duckdb.read_parquet(str(path)).sum("n").fetchall() == [(sum(range(3000)),)]
    codec = pq.read_metadata(path).row_group(0).column(0).compression
    assert codec.lower().startswith(compression or "uncompressed")


@pytest.mark.parametrize("compression", ["zstd", "lz4", None])
def test_pyarrow_reads_the_arrow_file(tmp_path, compression):
    ArrowSource(NUMBERS).write(ArrowSink(path := tmp_path / "t.arrow", compression))
    assert pa.ipc.open_file(path).read_all() == ArrowSource(path).to_arrow() == NUMBERS


DECOMPRESSORS = {
    "gz": gzip.decompress,
    "bz2": bz2.decompress,
    "xz": lzma.decompress,
    "zst": lambda data: pa.CompressedInputStream(pa.BufferReader(data), "zstd").read(),
}


@pytest.mark.parametrize("format", ["csv", "jsonl"])
@pytest.mark.parametrize("compression", DECOMPRESSORS)
def test_compression_by_extension(tmp_path, format, compression):
    source = ArrowSource(pa.Table.from_batches(NUMBERS.to_batches(500)))
    source.write(SINKS[format](plain := io.BytesIO()))
    source.write(SINKS[format](path := tmp_path / f"t.{format}.{compression}"))
    assert DECOMPRESSORS[compression](path.read_bytes()) == plain.getvalue()


def test_a_zip_is_refused(tmp_path):
    with pytest.raises(tamis.SinkError, match="cannot write a zip"):
        ArrowSource(NUMBERS).to_csv(tmp_path / "t.csv.zip")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("format", ["csv", "parquet", "arrow"])
def test_no_rows_keep_their_columns(tmp_path, format):
    path = tmp_path / f"t.{format}"
    (ArrowSource(NUMBERS) | FilterRows(col("n") < 0)).write(SINKS[format](path))
    assert scan(path).to_arrow().to_pydict() == {"n": [], "s": []}


@pytest.mark.parametrize("format", SINKS)
def test_a_late_type_or_key_reaches_the_output(tmp_path, tuning, format):
    tuning(block_size=256, run_size=256)
    source = scan(b'{"n":1}\n' * 3000 + b'{"n":7.25,"late":"x"}\n')
    report = source.write(SINKS[format](path := tmp_path / f"t.{format}"))
    expected = [{"n": 1, "late": None}] * 3000 + [{"n": 7.25, "late": "x"}]
    assert scan(path, schema={"n": float, "late": str}).collect() == expected
    assert report.rows_read == report.rows_written == 3001


@pytest.mark.parametrize("format", SINKS)
def test_a_sink_may_replace_its_own_input(tmp_path, format):
    sink = SINKS[format](path := tmp_path / f"t.{format}")
    ArrowSource(NUMBERS).write(sink)
    path.chmod(0o640)
    (scan(path) | FilterRows(col("n") >= 10)).write(sink)
    assert scan(path, schema=NUMBERS.schema).to_arrow() == NUMBERS.slice(10)
    assert path.stat().st_mode & 0o777 == 0o640
    assert list(tmp_path.iterdir()) == [path]


def test_a_missing_folder_is_named_without_the_temporary_file(tmp_path):
    with pytest.raises(SinkError, match=r"absent/t\.csv") as caught:
        ArrowSource(NUMBERS).to_csv(tmp_path / "absent/t.csv")
    assert ".partial" not in str(caught.value)


def test_parquet_reads_only_the_row_groups_and_columns_needed(tmp_path):
    pq.write_table(NUMBERS, path := tmp_path / "t.parquet", row_group_size=1000)
    metadata, data = pq.read_metadata(path), bytearray(path.read_bytes())
    for group, column in [(0, 0), (0, 1), (1, 0), (1, 1), (2, 1)]:
        chunk = metadata.row_group(group).column(column)
        start, size = chunk.dictionary_page_offset, chunk.total_compressed_size
        data[start : start + size] = b"\xff" * size
    path.write_bytes(data)
    pipeline = ParquetSource(path) | FilterRows(col("n") >= 2998) | SelectFields("n")
    assert pipeline.collect() == [{"n": 2998}, {"n": 2999}]
    assert "row groups: 1 of 3" in pipeline.explain()
    with pytest.raises(tamis.ParseError):
        ParquetSource(path).collect()


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        (col("x") != 1, [1, 2, 3, 4, 5]),
        (~(col("x") <= 1), [1, 2, 3, 4, 5]),
        (col("x") >= 2.5, [5]),
        (col("x").is_null(), [1, 2, 3]),
        (col("text") > 9, [0, 1, 4, 5]),
        (col("big") > 5, [4, 5]),
        (col("n") < 0.5, [0]),
    ],
    ids=repr,
)
def test_pushdown_keeps_the_meaning(tmp_path, condition, expected):
    table = pa.table(
        {
            "n": range(6),
            "x": [1, None, None, None, float("nan"), 3],
            "text": ["10", "11", "8", "9", "100", "20"],
            "big": pa.array([0, 1, 2, 3, 2**63, 2**64 - 1], pa.uint64()),
        }
    )
    pq.write_table(table, path := tmp_path / "t.parquet", row_group_size=2)
    for source in (ParquetSource(path), ArrowSource(table)):
        assert [row["n"] for row in source | FilterRows(condition) | SelectFields("n")] == expected


def test_arrow_objects_and_streams(write):
    with pa.ipc.new_stream(stream := io.BytesIO(), NUMBERS.schema) as writer:
        writer.write_table(NUMBERS, 700)
    path = write("t.arrow", stream.getvalue())
    for data in (NUMBERS, NUMBERS.to_reader(700), pl.DataFrame(NUMBERS), path):
        source = ArrowSource(data)
        assert (source | SelectFields("s") | Limit(1, 800)).collect() == [{"s": "row 800"}]
        assert source.to_arrow() == NUMBERS


def test_a_stream_of_slices_keeps_only_their_rows(monkeypatch, tmp_path):
    texts = [f"text that is too long to lie in its view, {n}" for n in range(10_000)]
    views = pa.array(texts, pa.string_view())
    table = pa.table(
        {
            "plain": texts,
            "view": views,
            "list": pa.ListArray.from_arrays(range(len(texts) + 1), views),
            "struct": pa.StructArray.from_arrays([views], ["member"]),
        }
    )
    # The rows fit in memory. The whole table once for each slice would need a spill file.
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "missing"))
    source = ArrowSource(table.to_reader(100))
    assert source.collect() == source.collect() == table.to_pylist()


def test_iter_source_finds_late_keys_and_keeps_a_generator():
    rows = [{"a": n} for n in range(5000)] + [{"b": "x", "a": 0.5}]
    source = IterSource(row for row in rows)
    assert source.collect() == source.collect() == [{"b": None, **row} for row in rows]


def test_iter_source_with_a_schema():
    source = IterSource([{"a": "1", "b": 2}], schema={"a": int})
    assert source.collect() == [{"a": 1}]


@pytest.mark.parametrize("format", SINKS)
def test_a_bad_record_leaves_the_old_output(write, tuning, format):
    tuning(block_size=256, run_size=256)
    path = write(f"t.{format}", "old")
    pipeline = CSVSource(b"n\n" + b"1\n" * 5000 + b"x\n") | CastTypes({"n": int})
    with pytest.raises(tamis.CastError):
        pipeline.write(SINKS[format](path))
    assert path.read_text() == "old"
    assert list(path.parent.iterdir()) == [path]


WRITER = """
import os, resource, signal, sys, tamis

path, sink, how = sys.argv[1:]
signal.signal(signal.SIGINT, signal.default_int_handler)
if how == "full":
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

class Endless(tamis.Source):
    def columns(self):
        return {"text": str}

    def read(self, plan):
        for n in range(100_000 if how == "full" else 20_000_000):
            if n == 50_000 and how != "full":
                print("writing", flush=True)
            yield {"text": os.urandom(8).hex()}

try:
    Endless().write(getattr(tamis, sink)(path))
except BaseException as error:
    print(type(error).__name__, error)
"""


@pytest.mark.parametrize("format", ["csv.gz", "jsonl", "parquet", "arrow"])
@pytest.mark.parametrize("how", ["full", "SIGINT", "SIGKILL"])
def test_a_write_that_is_cut_short_leaves_the_old_output(write, format, how):
    path = write(f"t.{format}", "old")
    command = [sys.executable, "-c", WRITER, path, SINKS[format.split(".")[0]].__name__, how]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            if how != "full":
                assert process.stdout.readline() == "writing\n"
                process.send_signal(getattr(signal, how))
            said = process.communicate(timeout=60)[0]
        finally:
            process.kill()
    assert path.read_text() == "old"
    if how != "SIGKILL":
        assert said.startswith("SinkError" if how == "full" else "KeyboardInterrupt")
        assert os.listdir(path.parent) == [path.name]
