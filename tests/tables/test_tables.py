"""`tables()`: names, keys, each way to run them, and what a failure leaves."""

import io
import json
import os
import random
import xml.etree.ElementTree as ET
from datetime import date
from decimal import Decimal
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from documents import json_document, json_outline, json_text, xml_document, xml_outline
from pydantic import BaseModel, Field
from tamis import (
    ArrowSource,
    CastError,
    CastTypes,
    CSVSink,
    CSVSource,
    DropFields,
    ExcelSink,
    FilterRows,
    IterSource,
    JSONSink,
    JSONSource,
    Limit,
    MapRows,
    ParquetSink,
    ParquetSource,
    ParseError,
    PlanError,
    RenameFields,
    SelectFields,
    SinkError,
    Validate,
    XMLSource,
    col,
)

INVOICES = b"""<Invoices day="2025-03-01">
<Invoice no="1"><To><Name>Ann</Name></To>
  <Line sku="a"><Qty>2</Qty><Tax>0.2</Tax><Tax>0.05</Tax></Line>
  <Line sku="b"><Qty>1</Qty></Line></Invoice>
<Invoice no="2"><To><Name>Bo</Name></To></Invoice>
<Invoice no="3"><Line sku="=c"><Qty>7</Qty><Tax>0.1</Tax></Line></Invoice>
</Invoices>"""
TABLES = {
    "Invoice": [("_id", "no", "To.Name"), (1, "1", "Ann"), (2, "2", "Bo"), (3, "3", None)],
    "Invoice_Line": [
        ("_id", "_parent_id", "_index", "sku", "Qty"),
        (1, 1, 0, "a", "2"),
        (2, 1, 1, "b", "1"),
        (3, 3, 0, "=c", "7"),
    ],
    "Invoice_Line_Tax": [
        ("_id", "_parent_id", "_index", "value"),
        (1, 1, 0, "0.2"),
        (2, 1, 1, "0.05"),
        (3, 3, 0, "0.1"),
    ],
}


@pytest.fixture(autouse=True)
def in_its_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def invoices(data=INVOICES, **options):
    return XMLSource(data, row_tag="Invoice", **options)


def grid(table):
    return [tuple(table.column_names), *zip(*(c.to_pylist() for c in table.columns), strict=True)]


def grids(tables, **options):
    return {name: grid(table) for name, table in tables.to_arrow(**options).items()}


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.usefixtures("every_tuning")
def test_each_list_is_a_table_with_keys():
    assert grids(invoices().tables()) == TABLES


@pytest.mark.usefixtures("every_tuning")
def test_without_a_row_tag_the_document_is_the_root_row():
    found = grids(XMLSource(INVOICES).tables())
    assert list(found) == ["Invoices", *(f"Invoices_{name}" for name in TABLES)]
    assert found["Invoices"] == [("_id", "day"), (1, "2025-03-01")]
    assert found["Invoices_Invoice"][1:3] == [(1, 1, 0, "1", "Ann"), (2, 1, 1, "2", "Bo")]
    assert found["Invoices_Invoice_Line"] == TABLES["Invoice_Line"]


def test_it_is_a_lazy_mapping(write):
    tables = XMLSource("later.xml", row_tag="Invoice").tables("bill")
    write("later.xml", INVOICES)
    assert list(tables) == ["bill", "bill_Line", "bill_Line_Tax"]
    assert (len(tables), "bill_Line" in tables, "Line" in tables) == (3, True, False)
    with pytest.raises(KeyError, match="bill_Line"):
        tables["bill_Lines"]


def test_names_in_json():
    record = {
        "_id": 7,
        "_index": 8,
        "a": {"b": 1, "list": [{"_parent_id": 2}]},
        "grid": [[1], [], [2, 3]],
        "by": {"ann": 4},
    }
    keys = ("_id", "_parent_id", "_index")
    assert grids(JSONSource(json.dumps(record).encode(), maps="by").tables()) == {
        "records": [("_id", "_id_", "_index_", "a.b"), (1, 7, 8, 1)],
        "records_a_list": [(*keys, "_parent_id_"), (1, 1, 0, 2)],
        "records_grid": [keys, (1, 1, 0), (2, 1, 1), (3, 1, 2)],
        "records_grid_value": [(*keys, "value"), (1, 1, 0, 1), (2, 3, 0, 2), (3, 3, 1, 3)],
        "records_by": [(*keys, "key", "value"), (1, 1, 0, "ann", 4)],
    }


def test_names_that_would_clash_stay_apart_in_any_letter_case():
    record = {"a_b": [1], "a": {"b": [2], "c": 5}, "A_B": [3], "a.c": 6, "_id": 7, "_id_": 8}
    found = grids(IterSource([record]).tables())
    (columns, row), *children = found.values()
    assert len({name.lower() for name in found}) == 4
    assert sorted(child[1][-1] for child in children) == [1, 2, 3]
    assert (len(set(columns)), sorted(row)) == (5, [1, 5, 6, 7, 8])


@pytest.mark.usefixtures("every_tuning")
def test_a_null_item_keeps_its_place():
    found = grids(JSONSource(b'{"a": [null, 1], "b": [null, {"c": 2}]}').tables())
    assert found["records_a"][1:] == [(1, 1, 0, None), (2, 1, 1, 1)]
    assert found["records_b"][1:] == [(1, 1, 0, None), (2, 1, 1, 2)]


def test_a_repeated_key_keeps_its_last_value():
    found = grids(JSONSource(b'{"a": [1, 2, 3], "n": 1, "b": [4, 5], "a": [6], "n": 2}').tables())
    assert (found["records"][1:], found["records_a"][1:]) == ([(1, 2)], [(1, 1, 0, 6)])


@pytest.mark.parametrize(
    ("first", "last", "expected"),
    [
        ("<a>1</a>", "<a>2</a>", {"d_a": [(1, 1, 0, "1"), (2, 1, 1, "2")]}),
        ("<x:a>1</x:a>", '<z:a xmlns:z="x">2</z:a>', {"d_x:a": [(1, 1, 0, "1"), (2, 1, 1, "2")]}),
        ('<a xmlns="one">1</a>', '<a xmlns="two">2</a>', {"d": [(1, "1", "2")]}),
    ],
)
def test_namesakes_that_are_far_apart_are_both_kept(first, last, expected, tuning):
    tuning(block_size=23, run_size=61)
    found = grids(
        XMLSource(f'<d xmlns:x="x">{first}{"<p>x</p>" * 2000}{last}</d>'.encode()).tables()
    )
    assert {name: found[name][1:] for name in expected} == expected


def random_tables(seed):
    rng = random.Random(seed)
    if seed % 2:
        members = xml_outline(rng)
        return XMLSource(b"".join(xml_document(rng, members) for _ in range(3))).tables()
    members = json_outline(rng)
    return JSONSource(json_text(rng, json_document(rng, members)), maps="by").tables()


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("block_size", [None, 16])
def test_every_way_to_run_them_gives_the_same_tables(seed, block_size, tuning, tmp_path):
    expected = random_tables(seed).to_arrow()
    tuning(block_size, block_size)
    tables = random_tables(seed)
    assert list(tables) == list(expected)
    for name, table in expected.items():
        # All of a pipeline's columns may hold nulls, its keys too.
        table = table.cast(pa.schema(field.with_nullable(True) for field in table.schema))
        assert tables[name].to_arrow().equals(table)
        assert tables[name].count() == table.num_rows
        last = SelectFields([table.column_names[-1]])
        staged = (tables[name] | FilterRows(col("_id") > 1) | last | Limit(2)).to_arrow()
        assert staged.equals(table.slice(1, 2).select([table.num_columns - 1]))
        assert tables[name].to_batches().read_all().equals(table)

    tables.to_parquet("out/")
    written = [pq.read_table(path) for path in (tmp_path / "out").glob("*.parquet")]
    assert sorted(map(str, map(grid, written))) == sorted(map(str, map(grid, expected.values())))

    tables.write(ExcelSink("out.xlsx"))
    for sheet, table in zip(openpyxl.load_workbook("out.xlsx"), expected.values(), strict=True):
        rows = [tuple(None if cell == "" else cell for cell in row) for row in grid(table)]
        assert [tuple(None if cell == "" else cell for cell in row) for row in sheet.values] == rows


def test_a_folder_of_parquet_and_a_workbook():
    for write in (
        invoices().tables().to_parquet,
        lambda to: invoices().tables().write(ParquetSink(to)),
    ):
        folder = f"out{len(os.listdir())}/"
        write(folder)
        assert sorted(os.listdir(folder)) == [f"{name}.parquet" for name in TABLES]
        assert {name: grid(pq.read_table(f"{folder}{name}.parquet")) for name in TABLES} == TABLES
    invoices().tables().write(ExcelSink("out.xlsx"))
    book = openpyxl.load_workbook("out.xlsx")
    assert {sheet.title: list(sheet.values) for sheet in book} == TABLES
    assert book["Invoice_Line"]["D4"].data_type == "s"


def test_a_tables_name_never_leads_out_of_its_folder_or_breaks_a_workbook(tmp_path):
    names = ["../../up", "a/b", "a\\b", "[x]:*?'", "long" * 90 + "1", "long" * 90 + "2", "nul\0"]
    tables = IterSource([{name: [n] for n, name in enumerate(names)}]).tables("..")
    tables.to_parquet("deep/er/out/")
    paths = list(files_in(tmp_path))
    assert {path.parent for path in paths} == {tmp_path / "deep/er/out"}
    assert sorted(grid(pq.read_table(path))[1][-1] for path in paths) == [0, 1, 1, 2, 3, 4, 5, 6]
    tables.write(ExcelSink("out.xlsx"))
    sheets = openpyxl.load_workbook("out.xlsx").worksheets
    assert [sheet["D2"].value for sheet in sheets[1:]] == list(range(7))
    assert max(len(sheet.title) for sheet in sheets) <= 31


def test_an_append_continues_the_ids_and_a_lone_element_keeps_its_table():
    invoices().tables().to_parquet("out/")
    later = invoices(b'<Invoices><Invoice no="4"><Line sku="d"/></Invoice></Invoices>').tables()
    with pytest.raises(SinkError, match='mode="append"'):
        later.to_parquet("out/")
    later.to_parquet("out/", mode="append")
    assert {path.stem: grid(pq.read_table(path)) for path in Path("out").iterdir()} == {
        "Invoice": [*TABLES["Invoice"], (4, "4", None)],
        "Invoice_Line": [*TABLES["Invoice_Line"], (4, 4, 0, "d", None)],
        "Invoice_Line_Tax": TABLES["Invoice_Line_Tax"],
    }


def test_a_replacement_removes_the_tables_of_its_own_root_alone():
    for name in ("bill", "bill_old"):
        invoices().tables(name).to_parquet("out/")
    (invoices() | DropFields(["Line"])).tables("bill").to_parquet("out/", mode="replace")
    left = [name.removesuffix(".parquet") for name in sorted(os.listdir("out"))]
    assert left == ["bill", "bill_old", "bill_old_Line", "bill_old_Line_Tax"]


def test_a_sink_of_one_table_is_refused():
    with pytest.raises(PlanError, match="a workbook"):
        invoices().tables().write(CSVSink("out.csv"))
    assert os.listdir() == []


@pytest.mark.parametrize("row_tag", ["Invoice", None])
def test_stages_come_before_the_split(row_tag):
    rows = XMLSource(INVOICES, row_tag) | CastTypes({"no": int}) | FilterRows(col("no") > 1)
    found = grids((rows | RenameFields({"Line": "Item"}) | DropFields(["To"])).tables())
    assert {name: rows[1:] for name, rows in found.items()} == {
        "Invoice": [(1, 2), (2, 3)],
        "Invoice_Item": [(1, 2, 0, "=c", "7")],
        "Invoice_Item_Tax": [(1, 1, 0, "0.1")],
    }


@pytest.mark.usefixtures("every_tuning")
def test_types_are_inferred_inside_lists():
    found = XMLSource(INVOICES, infer_types=True).tables("d").to_arrow()
    assert found["d"]["day"].to_pylist() == [date(2025, 3, 1)]
    assert found["d_Invoice_Line"]["Qty"].to_pylist() == [2, 1, 7]
    assert found["d_Invoice_Line_Tax"]["value"].to_pylist() == [0.2, 0.05, 0.1]


class Line(BaseModel):
    Qty: int = Field(lt=5)
    Tax: list[Decimal] | None = None


class Invoice(BaseModel):
    no: int
    lines: list[Line] | None = Field(None, validation_alias="Line")


def test_a_record_that_fails_its_model_leaves_no_row_in_any_table():
    tables = (invoices() | Validate(Invoice)).tables()
    found = grids(tables, rejects=JSONSink("bad.jsonl"))
    assert {name: rows[1:] for name, rows in found.items()} == {
        "Invoice": [(1, 1), (2, 2)],
        "Invoice_lines": [(1, 1, 0, 2), (2, 1, 1, 1)],
        "Invoice_lines_Tax": [(1, 1, 0, Decimal("0.2")), (2, 1, 1, Decimal("0.05"))],
    }
    assert [reject["line"] for reject in JSONSource("bad.jsonl")] == [6]


def test_a_model_of_the_detected_rows_makes_them_the_root():
    class Numbered(BaseModel):
        no: int | None = None

    class Export(BaseModel):
        day: str

    rows = (XMLSource(INVOICES) | Validate(Numbered)).tables()["Invoice"].collect()
    assert [row["no"] for row in rows] == [1, 2, 3]
    whole = (XMLSource(INVOICES) | Validate(Export)).tables()["Invoices"].collect()
    assert whole == [{"_id": 1, "day": "2025-03-01"}]


@pytest.mark.parametrize("terminal", ["to_arrow", "to_parquet", "workbook"])
def test_a_function_sees_each_record_once(terminal):
    seen = []

    def with_letters(row):
        seen.append(row["no"])
        return {**row, "letters": list((row["To"] or {}).get("Name", ""))}

    tables = (invoices() | MapRows(with_letters)).tables()
    if terminal == "to_arrow":
        letters = grid(tables.to_arrow()["Invoice_letters"])
    elif terminal == "to_parquet":
        tables.to_parquet("out/")
        letters = grid(pq.read_table("out/Invoice_letters.parquet"))
    else:
        tables.write(ExcelSink("out.xlsx"))
        letters = list(openpyxl.load_workbook("out.xlsx")["Invoice_letters"].values)
    assert [row[1:] for row in letters[3:]] == [(1, 2, "n"), (2, 0, "B"), (2, 1, "o")]
    assert seen == ["1", "2", "3"]


def test_other_sources():
    assert grids(CSVSource(b"a,_id\nx,y\n").tables("t")) == {
        "t": [("_id", "a", "_id_"), (1, "x", "y")]
    }
    records = invoices().collect()
    assert grids(IterSource(iter(records)).tables("Invoice")) == TABLES
    pq.write_table(pa.Table.from_pylist(records), "nested.parquet", row_group_size=1)
    assert grids(ParquetSource("nested.parquet").tables("Invoice")) == TABLES
    assert grids(XMLSource(io.BytesIO(INVOICES), "Invoice").tables()) == TABLES


def test_arrows_other_lists_and_slices_of_them():
    items = [[1, 2], None, [3, 4], [5, 6]]
    kinds = {"large": pa.large_list(pa.int64()), "fixed": pa.list_(pa.int64(), 2)}
    table = pa.table({name: pa.array(items, kind) for name, kind in kinds.items()})
    found = grids(ArrowSource(table.slice(1, 2)).tables("t"))
    assert found["t_large"][1:] == found["t_fixed"][1:] == [(1, 2, 0, 3), (2, 2, 1, 4)]


def bytes_read_by_this_process():
    with open("/proc/self/io") as counters:
        return int(counters.readline().split()[1])


@pytest.mark.skipif(not os.path.exists("/proc/self/io"), reason="it counts Linux's reads")
def test_all_tables_come_from_one_parse(write):
    head, rest = INVOICES.split(b"\n", 1)
    path = write("in.xml", head + rest.removesuffix(b"</Invoices>") * 60_000 + b"</Invoices>")
    invoices().tables().to_arrow()
    before = bytes_read_by_this_process()
    assert invoices(path).tables().to_arrow()["Invoice_Line_Tax"].num_rows == 180_000
    assert 1 <= (bytes_read_by_this_process() - before) / path.stat().st_size < 1.7


@pytest.mark.usefixtures("every_tuning")
def test_the_report_counts_root_rows(write):
    write("in/a.xml", INVOICES)
    write("in/b.xml", INVOICES.replace(b'no="2"', b'no="two"'))
    rows = invoices("in") | CastTypes({"no": int}) | FilterRows(col("no") != 3)
    report = rows.tables().to_parquet("out/", rejects=JSONSink("bad.jsonl"))
    assert (report.rows_read, report.rows_filtered, report.rows_rejected) == (6, 2, 1)
    assert report.rows_written == pq.read_table("out/Invoice.parquet").num_rows == 3
    assert report.to_dict()["files"] == [
        {"name": "in/a.xml", "rows_read": 3, "rows_rejected": 0, "bytes": len(INVOICES)},
        {"name": "in/b.xml", "rows_read": 3, "rows_rejected": 1, "bytes": len(INVOICES) + 2},
    ]
    report = XMLSource("in").tables().to_parquet("documents/")
    assert (report.rows_read, report.rows_written) == (2, 2)
    assert [file["rows_read"] for file in report.to_dict()["files"]] == [1, 1]


@pytest.mark.parametrize("is_new", [True, False])
@pytest.mark.parametrize("target", ["out/", "out.xlsx"])
def test_a_failure_leaves_what_was_there(target, is_new, tuning, tmp_path):
    def sink():
        return (ParquetSink if target == "out/" else ExcelSink)(target, mode="replace")

    if not is_new:
        invoices().tables().write(sink())
    before = files_in(tmp_path), sorted(tmp_path.rglob("*"))
    tuning(block_size=23, run_size=61)
    rows = invoices(INVOICES.replace(b'no="3"', b'no="three"')) | CastTypes({"no": int})
    with pytest.raises(CastError, match="line 6"):
        rows.tables().write(sink())
    with pytest.raises(ParseError):
        XMLSource(INVOICES[:-5]).tables().write(sink())
    assert (files_in(tmp_path), sorted(tmp_path.rglob("*"))) == before


def test_a_value_that_one_sheet_cannot_hold_leaves_no_workbook():
    with pytest.raises(SinkError):
        IterSource([{"a": 1, "b": ["x" * 40_000]}]).tables().write(ExcelSink("out.xlsx"))
    assert os.listdir() == []


def test_explain_lists_tables_keys_and_columns():
    text = invoices().tables().explain()
    for name, (columns, *_) in TABLES.items():
        assert name in text
        assert all(column in text for column in columns)


def test_rival_row_tags_name_tables(exports):
    with pytest.raises(ParseError, match=r"tables\(\)") as caught:
        XMLSource(exports / "xml/camt053-v8.xml").count()
    assert "tables" in [remedy.option for remedy in caught.value.remedies]


def drawn(tables):
    """The caption, the texts of each box, and the number of links."""
    page = ET.fromstring(tables._repr_html_())
    boxes = [[text.text for text in box.findall("{*}text")] for box in page.findall(".//{*}g")]
    return page[0].text, boxes, len(page.findall(".//{*}path"))


def test_a_notebook_draws_the_tables():
    caption, boxes, links = drawn(invoices().tables())
    assert (caption, links) == ("3 tables", 2)
    assert {box[0]: tuple(box[1::2]) for box in boxes} == {n: t[0] for n, t in TABLES.items()}


def test_names_in_a_diagram_stay_text():
    name = "</text><script>&\"'"
    _, boxes, _ = drawn(IterSource([{name: 1, "bell\a": 2, name * 9: 3}]).tables(name))
    assert [boxes[0][at] for at in (0, 3, 5)] == [name, name, "bell\\x07"]


def test_a_large_diagram_says_what_it_leaves_out():
    record = {f"c{n}": n for n in range(1000)} | {f"list{n}": [n] for n in range(70)}
    caption, boxes, links = drawn(IterSource([record]).tables())
    assert caption.startswith("71 tables, of which the first 60 are drawn")
    assert (len(boxes), links, boxes[0][-1]) == (60, 59, "… 994 more columns")


def test_a_workbook_with_a_sheet_name_gives_it_to_the_root():
    invoices().tables().write(ExcelSink("books.xlsx", sheet="Bill"))
    assert openpyxl.load_workbook("books.xlsx").sheetnames == ["Bill", "Bill_Line", "Bill_Line_Tax"]
