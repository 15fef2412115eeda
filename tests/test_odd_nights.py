"""Loads into a dataset whose input is not like that of the loads before."""

import io
import json
import zipfile
from pathlib import Path

import pyarrow.dataset as ds
import pytest
from tamis import (
    ArrowSource,
    CastError,
    CastTypes,
    CSVSource,
    IterSource,
    JSONSink,
    JSONSource,
    Limit,
    MapRows,
    ParquetSink,
    ParseError,
    PlanError,
    SinkError,
    XMLSource,
)


@pytest.fixture(autouse=True)
def inbox(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()


def arrive(name, text):
    Path("in", name).write_text(text)


def sink(**options):
    return ParquetSink("out/", mode="append", skip_loaded=True, **options)


def column(name, folder="out"):
    return ds.dataset(folder).to_table()[name].to_pylist()


def rejected_files():
    return [json.loads(line)["source"] for line in Path("bad.jsonl").read_text().splitlines()]


def load(as_tables=False, path="in", **options):
    rows = XMLSource(path, row_tag="i") | CastTypes({"id": int})
    return (rows.tables() if as_tables else rows).write(sink(), **options)


def test_bytes_have_no_place_in_a_ledger():
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("a.csv", "id\n1\n")
    for data in (b"id\n1\n", packed.getvalue()):
        with pytest.raises(PlanError, match="needs files"):
            CSVSource(data).write(sink())


def test_rows_that_are_not_all_of_the_files_have_none_either():
    arrive("a.csv", "id\n1\n2\n")
    with pytest.raises(PlanError, match="rows of another"):
        ArrowSource(CSVSource("in").to_batches()).write(sink())
    with pytest.raises(PlanError, match="limit"):
        (CSVSource("in") | Limit(1)).tables()["records"].write(sink())


@pytest.mark.parametrize("as_tables", [False, True])
@pytest.mark.parametrize(
    ("empty", "damaged"),
    [
        (["<r/>"], []),
        (["<r/>", "<r></r>"], []),
        ([], ["<r><i id="]),
        ([], [""]),
        ([], ['<r><i id="7"/><i id=', "<r><"]),
        (["<r/>"], ["<r><i id="]),
    ],
)
def test_a_night_of_empty_or_damaged_files_is_a_success(empty, damaged, as_tables):
    arrive("a.xml", '<r><i id="1"/></r>')
    load(as_tables)
    for at, text in enumerate(damaged + empty):
        arrive(f"b{at}.xml", text)
    report = load(as_tables, rejects=JSONSink("bad.jsonl"))
    assert (report.rows_written, report.rows_rejected) == (0, len(damaged))
    assert report.files_already_loaded == 1
    assert rejected_files() == [f"in/b{at}.xml" for at in range(len(damaged))]

    arrive("c.xml", '<r><i id="2"/></r>')
    load(as_tables, rejects=JSONSink("bad.jsonl"))
    assert sorted(column("id", "out/i" if as_tables else "out")) == [1, 2]


def test_a_damaged_file_beside_an_empty_one_needs_no_stage_to_be_a_reject():
    arrive("a.xml", '<r><i id="1"/></r>')
    XMLSource("in", row_tag="i").write(sink())
    arrive("b.xml", "<r/>")
    arrive("c.xml", "<r><i id=")
    XMLSource("in", row_tag="i").write(sink(), rejects=JSONSink("bad.jsonl"))
    assert rejected_files() == ["in/c.xml"]


def test_other_bad_nights_still_fail():
    arrive("a.xml", '<r><i id="1"/></r>')
    load()
    arrive("b.xml", "<r><i id=")
    with pytest.raises(ParseError, match="truncated"):
        load()
    for most in (0, 0.5):
        with pytest.raises(ParseError, match="rejected"):
            load(rejects=JSONSink("bad.jsonl"), max_errors=most)
    arrive("b.xml", '<r><i id="x"/></r>')
    with pytest.raises(CastError, match="every row was rejected"):
        load(rejects=JSONSink("bad.jsonl"))
    arrive("b.xml", '<r><i number="2"/></r>')
    with pytest.raises(PlanError, match='no column named "id"'):
        load(rejects=JSONSink("bad.jsonl"))


@pytest.mark.parametrize(("path", "as_tables"), [("in", False), ("in", True), ("in/*.xml", False)])
def test_an_empty_inbox_is_a_success(path, as_tables):
    arrive("a.xml", '<r><i id="1"/></r>')
    load(as_tables, path)
    Path("in/_done").mkdir()
    Path("in/a.xml").rename("in/_done/a.xml")
    assert load(as_tables, path).rows_read == 0


def test_an_inbox_that_is_missing_or_beside_a_full_one_is_not_taken_for_empty():
    arrive("a.xml", '<r><i id="1"/></r>')
    load()
    for path in ("gone", "gone/*.xml", ""):
        with pytest.raises(FileNotFoundError):
            load(path=path)
    arrive("b.xml", '<r><i id="2"/></r>')
    Path("idle").mkdir()
    with pytest.raises(PlanError, match="holds no files"):
        load(path=["idle", "in"])


def test_a_column_without_values_fits_any_type():
    source = CSVSource("in", infer_types=True)
    arrive("a.csv", "id,n,day\n1,5,2024-01-02\n")
    source.write(sink())
    arrive("b.csv", "id,n,day\n2,,\n")
    source.write(sink())
    arrive("c.csv", "id,n,day\n3,,\n4,five,\n")
    with pytest.raises(SinkError, match="int64 in the dataset, and string in the rows"):
        source.write(sink())
    assert dict(zip(column("id"), column("n"), strict=True)) == {1: 5, 2: None}


@pytest.mark.parametrize("single", ['<l s="a"/>', "<l>a</l>", "<l><m>1</m><m>2</m></l>"])
def test_what_was_part_of_its_parent_cannot_become_a_table(single):
    arrive("a.xml", f'<r id="1">{single}</r>')
    XMLSource("in").tables().write(sink())
    arrive("b.xml", f'<r id="2">{single}{single}</r>')
    with pytest.raises(SinkError, match="lists="):
        XMLSource("in").tables().write(sink(new_columns="add"))
    assert column("id", "out/r") == ["1"]


def test_what_was_only_null_can_become_a_table():
    for name, value in (("a.json", "null"), ("b.json", "[1, 2]")):
        arrive(name, f'{{"id": 1, "l": {value}}}')
        JSONSource("in").tables().write(sink())
    assert column("value", "out/records_l") == [1, 2]


def test_an_append_makes_a_folder_of_every_table():
    JSONSource(b'{"id": 1, "l": [1]}').tables().to_parquet("out/")
    JSONSource(b'{"id": 2}').tables().write(ParquetSink("out/", mode="append"))
    assert sorted(path.name for path in Path("out").glob("[!_]*")) == ["records", "records_l"]
    assert column("value", "out/records_l") == [1]


def test_replacing_spares_files_in_folders_that_are_no_partitions():
    Path("in/sub").mkdir()
    IterSource([{"z": 1}]).to_parquet("in/sub/other.parquet")
    before = sorted(Path("in").rglob("*"))
    with pytest.raises(SinkError, match=r"sub/other\.parquet"):
        IterSource([{"a": 1}]).write(ParquetSink("in/", mode="replace"))
    assert sorted(Path("in").rglob("*")) == before


@pytest.mark.parametrize(
    ("output", "rejects"),
    [("out/", "out/bad.parquet"), ("out/", "./out/bad/"), ("in/rows.parquet", "in/")],
)
def test_neither_the_output_nor_the_rejects_go_into_the_other(output, rejects):
    with pytest.raises(PlanError, match="a part of the dataset"):
        IterSource([{"a": 1}]).write(ParquetSink(output), rejects=ParquetSink(rejects))


def test_rejects_may_go_where_readers_of_the_dataset_do_not_look():
    Path("out").mkdir()
    rows = IterSource([{"a": "1"}, {"a": "x"}]) | CastTypes({"a": int})
    report = rows.write(ParquetSink("out/"), rejects=ParquetSink("out/_bad.parquet"))
    assert (column("a"), report.rows_rejected, report.files) == ([1], 1, [])


def test_the_counts_by_file_outlast_a_restart():
    arrive("a.csv", "id\n" + "".join(f"{at}\n" for at in range(300_000)))
    rows = CSVSource("in") | MapRows(lambda row: {"id": 0.5 if row["id"] == "299999" else 1})
    [counts] = rows.to_json("out.jsonl").to_dict()["files"]
    assert counts["rows_read"] == 300_000
