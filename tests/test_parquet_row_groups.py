"""A large row group is decoded in pieces, and only where a selective filter passes."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
import tamis.frame as pd
from tamis import (
    CastError,
    CastTypes,
    FilterRows,
    Limit,
    ParquetSource,
    ParseError,
    SelectFields,
    col,
)

ROWS = 300_000
BAD_ROW = 250_000
LAYOUTS = {
    "small pages": {"data_page_size": 16 << 10, "dictionary_pagesize_limit": 16 << 10},
    "version 2": {"data_page_size": 16 << 10, "data_page_version": "2.0", "use_dictionary": False},
    "several groups": {"row_group_size": 70_000},
}
# Each is written once, for Tamis's columns and for pyarrow's.
FILTERS = {
    "scattered": lambda column: column("draw") == 7,
    "two columns": lambda column: (column("draw") < 3) & (column("kind") == "kind 2"),
    "most": lambda column: column("draw") > 10,
    "a stretch": lambda column: (column("n") > 100_000) & (column("n") < 140_000),
    "many, but late": lambda column: (column("n") > 5000) & (column("draw") < 500),
    "both ends": lambda column: (column("n") == 0) | (column("n") == ROWS - 1),
    "none": lambda column: column("kind") == "kind 2.5",
}


@pytest.fixture(scope="module")
def table():
    n, random = np.arange(ROWS), np.random.default_rng(0)
    digits = [str(number) for number in range(ROWS)]
    digits[BAD_ROW] = "bad"
    draws = random.integers(0, 1000, ROWS)
    draws[BAD_ROW] = 7
    return pa.table(
        {
            "n": n,
            "draw": draws,
            "kind": pa.array([None, "kind 1", "kind 2", "kind 3"]).take(n % 4),
            "amount": pa.array(random.random(ROWS), mask=n % 11 == 0),
            "digits": digits,
        }
    )


@pytest.fixture(scope="module", params=LAYOUTS)
def path(request, table, tmp_path_factory):
    path = tmp_path_factory.mktemp("groups") / "a.parquet"
    pq.write_table(table, path, **LAYOUTS[request.param])
    return path


def numbered(table):
    return table.append_column("row", pa.array(np.arange(len(table)) + 1))


@pytest.mark.parametrize("threads", [1, 2, 8])
def test_every_row_comes_once_and_in_order(table, path, threads):
    source = ParquetSource(path, row_number_column="row")
    assert source.to_arrow(threads=threads) == numbered(table)
    assert source.to_batches(threads=threads).read_all() == numbered(table)


@pytest.mark.parametrize("threads", [1, 4])
@pytest.mark.parametrize("name", FILTERS)
def test_filtered_rows_keep_their_numbers_and_are_counted(table, path, name, threads, tmp_path):
    expected = numbered(table).filter(FILTERS[name](pc.field))
    pipeline = ParquetSource(path, row_number_column="row") | FilterRows(FILTERS[name](col))
    assert pipeline.to_arrow(threads=threads) == expected
    report = pipeline.to_parquet(tmp_path / "out.parquet", threads=threads)
    assert (report.rows_read, report.rows_filtered) == (ROWS, ROWS - len(expected))
    assert [file["rows_read"] for file in report.to_dict()["files"]] == [ROWS]


@pytest.mark.parametrize("before", [SelectFields(["n", "digits"]), FilterRows(col("draw") == 7)])
def test_an_error_names_its_row(path, before):
    with pytest.raises(CastError) as caught:
        (ParquetSource(path) | before | CastTypes({"digits": int})).to_arrow(threads=4)
    assert caught.value.line == BAD_ROW + 1


def test_a_cast_before_a_filter_still_checks_every_row(path):
    pipeline = ParquetSource(path) | CastTypes({"digits": int}) | FilterRows(col("draw") == 8)
    with pytest.raises(CastError):
        pipeline.to_arrow()


def test_a_limit_after_a_filter(table, path):
    pipeline = ParquetSource(path) | FilterRows(col("draw") == 7) | Limit(50)
    assert pipeline.to_arrow() == table.filter(pc.field("draw") == 7)[:50]


def test_a_filtered_groupby(table, path):
    def totals(frame):
        return frame[frame["draw"] < 4].groupby("kind")["n"].sum().to_dict()

    assert totals(pd.read_parquet(path)) == totals(table.to_pandas())


@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_nested_columns_behind_a_filter(tmp_path, version):
    rows = [
        {"k": n % 997, "list": [n] * (n % 3) if n % 7 else None, "struct": {"a": n, "b": str(n)}}
        for n in range(40_000)
    ]
    options = {"data_page_size": 4096, "data_page_version": version}
    pq.write_table(pa.Table.from_pylist(rows), path := tmp_path / "a.parquet", **options)
    found = (ParquetSource(path) | FilterRows(col("k") == 5)).collect()
    assert found == [row for row in rows if row["k"] == 5]


def test_a_page_without_passing_rows_is_not_decoded(tmp_path):
    table = pa.table({"n": range(50_000), "text": [f"<{n}>" for n in range(50_000)]})
    options = {"compression": None, "use_dictionary": False, "write_page_checksum": True}
    pq.write_table(table, path := tmp_path / "a.parquet", data_page_size=4096, **options)
    path.write_bytes(path.read_bytes().replace(b"<20500>", b"<20501>"))
    source = ParquetSource(path)
    assert (source | FilterRows(col("n") == 40_000)).collect() == [{"n": 40_000, "text": "<40000>"}]
    with pytest.raises(ParseError, match="checksum"):
        (source | FilterRows(col("n") == 20_500)).collect()
