"""Every way out of a pipeline gives the same rows."""

import csv
import json
import random
import re
from datetime import date, datetime, time, timezone
from decimal import Decimal

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from generators import FORMATS, records, write_crystal
from tamis import (
    CastTypes,
    CrystalXMLSource,
    CSVSource,
    DropFields,
    FilterRows,
    Limit,
    MapBatches,
    MapRows,
    PlanError,
    RenameFields,
    SelectFields,
    col,
)

ROWS = records(random.Random(0), 300)
STAGES = (
    FilterRows(field="status", op="==", value="Active")
    | CastTypes({"id": int, "price": float})
    | SelectFields(["id", "note", "price"])
)
SCHEMA = pa.schema({"id": pa.int64(), "note": pa.string(), "price": pa.float64()})
EXPECTED = [
    {"id": int(row["id"]), "note": row["note"], "price": row["price"] and float(row["price"])}
    for row in ROWS
    if row["status"] == "Active"
]


@pytest.fixture(params=FORMATS)
def source(request, write, tuning):
    tuning(block_size=1024, run_size=4096)
    form = FORMATS[request.param]
    return form.source(write(f"in.{form.suffix}", form.write(random.Random(1), ROWS)))


@pytest.fixture(params=["native", "rows", "batches"])
def pipeline(request, source):
    last = {"native": Limit(1000), "rows": MapRows(dict), "batches": MapBatches(lambda b: b)}
    return source | STAGES | last[request.param]


@pytest.mark.parametrize("options", [{}, {"threads": 1}, {"optimize": False}], ids=str)
def test_terminals_agree(pipeline, options):
    table = pa.Table.from_pylist(EXPECTED, SCHEMA)
    assert pipeline.to_arrow(**options).equals(table)
    assert pipeline.to_batches(**options).read_all().equals(table)
    assert pipeline.head(7, **options).equals(table[:7])
    assert pipeline.head(0, **options).equals(table[:0])
    assert pipeline.collect(**options) == list(pipeline.iter_rows(**options)) == EXPECTED
    assert pipeline.count(**options) == len(EXPECTED)
    assert pipeline.schema(**options) == SCHEMA
    assert pipeline.to_polars(**options).to_dicts() == EXPECTED
    pd.testing.assert_frame_equal(pipeline.to_pandas(**options), table.to_pandas())


def test_other_libraries_take_the_stream(pipeline):
    assert pa.table(pipeline).to_pylist() == EXPECTED
    assert pl.DataFrame(pipeline).to_dicts() == EXPECTED
    assert pl.DataFrame(pipeline.to_batches()).to_dicts() == EXPECTED


def test_duckdb_takes_the_stream(source):
    tuples = [tuple(row.values()) for row in EXPECTED]
    with duckdb.connect(config={"threads": 1}) as database:
        for stream in (source | STAGES, (source | STAGES).to_batches()):
            database.register("stream", stream)
            assert database.sql("select * from stream").fetchall() == tuples


def test_files_hold_the_same_rows_and_the_report_counts_them(pipeline, tmp_path):
    reports = [
        pipeline.to_parquet(tmp_path / "out.parquet"),
        pipeline.to_json(tmp_path / "out.jsonl", format="lines"),
        pipeline.to_csv(tmp_path / "out.csv"),
    ]
    assert pq.read_table(tmp_path / "out.parquet").to_pylist() == EXPECTED
    assert list(map(json.loads, (tmp_path / "out.jsonl").read_bytes().splitlines())) == EXPECTED
    with open(tmp_path / "out.csv", newline="", encoding="utf-8") as file:
        notes = [(int(row["id"]), row["note"]) for row in csv.DictReader(file)]
    assert notes == [(row["id"], row["note"] or "") for row in EXPECTED]
    for report in reports:
        counts = (report.rows_read, report.rows_filtered, report.rows_written)
        assert counts == (len(ROWS), len(ROWS) - len(EXPECTED), len(EXPECTED))


@pytest.mark.parametrize("size", [1, 7, 10_000])
def test_batch_size_bounds_every_batch(source, size):
    batches = list((source | STAGES).to_batches(batch_size=size))
    assert all(0 < len(batch) <= size for batch in batches)
    assert pa.Table.from_batches(batches).to_pylist() == EXPECTED


def test_iterators_are_independent_and_may_be_abandoned(source):
    first, second = iter(source), iter(source)
    assert [next(first), next(first), next(second)] == [ROWS[0], ROWS[1], ROWS[0]]
    del first
    assert list(second) == ROWS[1:]


def test_no_rows_keep_their_columns_in_every_terminal(source):
    empty = source | STAGES | FilterRows(col("id") < 0)
    assert (empty.collect(), list(empty), empty.count()) == ([], [], 0)
    assert empty.to_arrow().schema == empty.to_batches().schema == empty.head().schema == SCHEMA
    assert list(empty.to_pandas()) == empty.to_polars().columns == SCHEMA.names


def test_python_values_keep_their_types():
    row = {
        "flag": True,
        "money": Decimal("-0.50"),
        "day": date(1969, 12, 31),
        "local": datetime(1969, 12, 31, 1, 2, 3, 4),
        "instant": datetime(2024, 1, 1, tzinfo=timezone.utc),
        "clock": time(1, 2, 3),
    }
    data = f"{','.join(row)}\n{','.join(map(str, row.values()))}\n".encode()
    typed = CSVSource(data) | CastTypes({name: type(value) for name, value in row.items()})
    for each in (typed, typed | MapRows(dict)):
        assert each.collect() == list(each) == each.to_arrow().to_pylist() == [row]
        assert each.to_polars().to_dicts() == [row]


def test_pandas_does_not_round_large_integers_with_nulls():
    frame = (CSVSource(b"k,n\na,9007199254740993\nb,\n") | CastTypes({"n": int})).to_pandas()
    assert (frame["n"].dtype, frame["n"][0]) == ("Int64", 2**53 + 1)


def test_a_limit_stops_reading(write, tuning, tmp_path):
    tuning(block_size=1024, run_size=4096)
    path = write("long.csv", "a,b\n" + "1,2\n" * 200_000)
    report = (CSVSource(path) | Limit(3)).to_csv(tmp_path / "out.csv", threads=2)
    assert report.rows_written == 3
    assert report.bytes_read < 100_000


@pytest.fixture
def orders(write):
    rows = [
        {"Name": f"n{i}", "InternalId": "x", "Status": ["Active", "Old"][i % 2], "Amount": f"{i}.5"}
        for i in range(400)
    ]
    return (
        CrystalXMLSource(write("report.xml", write_crystal(random.Random(2), rows)), "Details")
        | RenameFields({"Name": "name"})
        | DropFields(["InternalId"])
        | FilterRows(field="Status", op="==", value="Active")
        | CastTypes({"Amount": float})
    )


def test_the_main_chain_is_one_fused_scan(orders):
    assert orders.to_arrow().to_pylist() == [
        {"name": f"n{i}", "Status": "Active", "Amount": i + 0.5} for i in range(0, 400, 2)
    ]
    written, scan = orders.explain().split("Fused scan\n")
    assert re.findall(r"\| (\w+)", written) == [
        "RenameFields",
        "DropFields",
        "FilterRows",
        "CastTypes",
    ]
    assert "Crystal" in scan
    assert "columns: 3 of 4 (Name, Status, Amount)" in scan
    assert scan.index('filter: Status == "Active"') < scan.index("cast: Amount to float64")
    assert scan.endswith("Outside the scan: nothing\n")


def test_analyze_adds_counts_and_the_fast_paths_share(orders, tuning):
    def share(text):
        return float(re.search(r"fast path: ([\d.]+)%", text)[1])

    tuning()
    text = orders.explain(analyze=True)
    assert text.startswith(orders.explain())
    assert "400 read, 0 skipped, 200 filtered, 0 rejected, 200 out" in text
    assert re.search(r"time: .*\n +bytes: \d+", text)
    assert 50 < share(text) <= 100
    tuning(plain=True)
    assert share(orders.explain(analyze=True)) == 0


def test_explain_says_what_is_left_outside_and_calls_no_user_code(orders):
    calls = []
    outside = (orders | MapRows(calls.append) | Limit(1)).explain().split("Outside the scan")[1]
    assert "MapRows(append): calls user code" in outside
    assert "Limit(1): runs natively" in outside
    assert calls == []


def test_explain_shows_the_detected_dialect():
    assert "delimiter ';', header on line 1" in CSVSource(b"a;b\n1;2\n").explain()


def test_bad_options_are_refused():
    source = CSVSource(b"a\n1\n")
    with pytest.raises(PlanError, match="threads"):
        source.collect(threads=0)
    with pytest.raises(PlanError, match="batch_size"):
        source.to_batches(batch_size=0)
    with pytest.raises(TypeError, match="thread"):
        source.collect(thread=2)
