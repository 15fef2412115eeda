"""Folders named `key=value`, against what pyarrow writes and reads."""

import json
import os
import shutil
from datetime import date
from pathlib import Path

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
import tamis.frame as pd
from tamis import (
    CSVSource,
    FilterRows,
    JSONSource,
    ParquetSource,
    PlanError,
    SelectFields,
    XMLSource,
    col,
    scan,
)
from tamis.cli import main

TABLE = pa.table(
    {
        "n": ["a", "b", "c", "d"],
        "year": [2024, 2024, 2025, None],
        "at": ["10:00 a/b", "né", "01", "x"],
    }
)


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def dataset(format):
    """The table, in the folders that pyarrow names."""
    keys = {"partitioning": ["year", "at"], "partitioning_flavor": "hive"}
    ds.write_dataset(TABLE, "t", format=format if format in ("csv", "arrow") else "parquet", **keys)
    for path in [] if format == "parquet" else list(Path("t").rglob("*.parquet")):
        (row,) = pq.ParquetFile(path).read().to_pylist()
        if format == "xlsx":
            pa.Table.from_pylist([row]).to_pandas().to_excel(path.with_suffix(".xlsx"), index=False)
        else:
            text = json.dumps(row) if format == "jsonl" else f"<d><r><n>{row['n']}</n></r></d>"
            path.with_suffix(f".{format}").write_text(text)
        path.unlink()
    return {"row_tag": "r"} if format == "xml" else {}


@pytest.mark.parametrize("format", ["csv", "jsonl", "xml", "xlsx", "parquet", "arrow"])
def test_every_source_makes_columns_of_them(format):
    options = dataset(format)
    for kind in ("zip", "gztar"):
        shutil.make_archive("t", kind, "t")
    for path in ("t", "t/", f"t/**/*.{format}", "t/year=*", "t.zip", "t.zip#*/*/*", "t.tar.gz"):
        assert scan(path, **options).to_arrow().equals(TABLE)
    chosen = scan("t", **options) | FilterRows(col("year") > 2024) | SelectFields(["at", "n"])
    assert chosen.collect() == [{"at": "01", "n": "c"}]


def test_which_folders_count():
    dataset("parquet")
    shutil.make_archive("t", "zip", "t")
    for path in ("t/year=2025", "t/year=2025/*/*", "t.zip#year=2025", "t.zip#year=2025/*/*"):
        assert ParquetSource(path).collect() == [{"n": "c", "at": "01"}]
        assert ParquetSource(path, hive_partitioning=False).collect() == [{"n": "c"}]
        assert ParquetSource(path, hive_partitioning=True).collect() == TABLE[2:3].to_pylist()
    main(["convert", "t/year=2025", "out.jsonl", "--no-hive-partitioning"])
    assert json.loads(Path("out.jsonl").read_text()) == {"n": "c"}


def test_folders_around_and_inside_an_archive(write):
    write("inner/day=2/a.csv", "n\n1\n")
    shutil.make_archive("t/month=3/docs", "zip", "inner")
    write("t/loose.csv.zip", Path("t/month=3/docs.zip").read_bytes())
    assert CSVSource("t/**/*.zip").collect() == [
        {"n": "1", "day": 2, "month": None},
        {"n": "1", "day": 2, "month": 3},
    ]


def test_a_filter_passes_over_parquet_files():
    dataset("parquet")
    chosen = ParquetSource("t") | FilterRows(col("at") == "né")
    assert "row groups: 1 of 4" in str(chosen.explain())
    assert chosen.collect() == TABLE[1:2].to_pylist()


def test_many_small_documents_keep_their_own_folders(write, tuning):
    expected = [{"n": f"{n}", "k": n // 3} for n in range(300, 600) for _ in range(n % 3)]
    for n in range(300, 600):
        write(f"t/k={n // 3}/{n}.xml", f"<d>{f'<r><n>{n}</n></r>' * (n % 3)}</d>")
    assert XMLSource("t", "r").collect() == expected
    tuning(block_size=64, run_size=256)
    assert XMLSource("t", "r").collect() == expected


def test_a_column_that_agrees_is_kept_and_its_gaps_are_filled(write):
    write("t/month=01/a.csv", "month,n\n1,a\n01,b\n,c\n")
    write("t/month=02/a.csv", "n\nd\n")
    write("t/z.csv", "n,month\ne,May\n")
    assert [row["month"] for row in CSVSource("t")] == ["1", "01", "01", "02", "May"]
    os.makedirs("p/day=2024-01-31")
    days = [date(2024, 1, 31), None]
    pq.write_table(pa.table({"day": days}), "p/day=2024-01-31/a.parquet")
    assert ParquetSource("p").to_arrow()["day"].to_pylist() == [days[0]] * 2
    write("j/year=2024/a.jsonl", '{"year":2024}\n{"n":1}\n')
    assert pd.read_json("j").to_pandas()["year"].dtype == "int64"


@pytest.mark.parametrize("others", [0, 40])
@pytest.mark.parametrize(
    ("source", "name", "text"),
    [
        (CSVSource, "csv", "year,n\n2024,1\n2023,2\n"),
        (JSONSource, "json", '{"n":1}\n' * 300_000 + '{"n":2,"year":2023}\n'),
        (XMLSource, "xml", "<d><r><year>2024</year></r><r><year>2023</year></r></d>"),
    ],
    ids=["csv", "json", "xml"],
)
def test_a_column_that_contradicts_its_folder(write, source, name, text, others):
    write(f"t/year=2024/z.{name}", text)
    for other in range(others):
        write(f"t/year=2024/{other}.{name}", text.replace("2023", "2024").replace('{"n":1}\n', ""))
    with pytest.raises(PlanError, match=rf"(?s)z\.{name}.*2024.*2023.*hive_partitioning=False"):
        source("t").to_arrow()
    assert str(source("t", hive_partitioning=False).to_arrow()["year"][-1]) == "2023"


def test_a_filter_does_not_hide_a_contradiction_in_parquet():
    os.makedirs("t/year=2024")
    pq.write_table(pa.table({"year": [2023]}), "t/year=2024/a.parquet")
    for year in (2023, 2024):
        with pytest.raises(PlanError, match="2023"):
            (ParquetSource("t") | FilterRows(col("year") == year)).count()


def test_a_key_cannot_have_two_meanings(write):
    write("t/k=1/a.csv", "n\n1\n")
    with pytest.raises(PlanError, match='already has a column named "k"'):
        CSVSource("t", source_column="k").count()
    write("t/k=1/k=2/a.csv", "n\n1\n")
    with pytest.raises(PlanError, match="two values"):
        CSVSource("t").count()
