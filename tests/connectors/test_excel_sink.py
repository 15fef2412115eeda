"""Writing workbooks, checked by openpyxl."""

import io
import json
import random
import subprocess
import sys
import zipfile
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pytest
from openpyxl.utils.escape import unescape
from tamis import ArrowSource, ExcelSink, ExcelSource, IterSource, SinkError

HOSTILE = [
    "=1+1",
    '=HYPERLINK("x")',
    "+1",
    "-1",
    "@SUM(A1)",
    "{=A1}",
    "'quoted",
    "#N/A",
    "TRUE",
    "007",
    "mailto:ann",
    " <b>&amp;</b> ]]> ",
    "a\r\nb\tc\rd",
    "\0\1\x1f\ufffe",
    "_x0041_",
    "🙂\u202e",
    " ",
    "x" * 32_767,
]
PLAIN = pa.table(
    {
        "=id()": [1, 2, 3],
        ' a "b" <c>\n': ["é", "x", None],
        "int": [-(10**15) + 1, 10**15 - 1, None],
        "small": pa.array([0, 255, None], pa.uint8()),
        "float": [0.1, -1.5e300, None],
        "bool": [True, False, None],
        "moment": [datetime(1900, 3, 1, 0, 0, 1), datetime(2024, 2, 29, 23, 59, 59, 999_000), None],
        "clock": [time(0, 0, 1), time(23, 59, 59, 999_000), None],
        "span": [timedelta(days=400, seconds=1), timedelta(minutes=1), None],
    }
)
OTHERS = pa.table(
    {
        "id": [1, 2, 3],
        "day": [date(1900, 3, 1), date(9999, 12, 31), None],
        "decimal": pa.array([Decimal("1.10"), Decimal("-1234567890123.45"), None]),
        "category": pa.array(["a", "=b", None]).dictionary_encode(),
        "zoned": [datetime(2024, 1, 2, 3, tzinfo=timezone.utc)] * 2 + [None],
        "list": [[1, None], [], None],
        "struct": [{"a": "=x", "b": [0.5]}, {"a": None, "b": None}, None],
    }
)


def written(table, **options):
    ArrowSource(table).write(ExcelSink(file := io.BytesIO(), **options))
    return file.getvalue()


def cells(workbook):
    return list(openpyxl.load_workbook(io.BytesIO(workbook)).active.iter_rows(values_only=True))


def test_plain_types_are_cells_of_their_type():
    workbook = written(PLAIN)
    rows = [tuple(row.values()) for row in PLAIN.to_pylist()]
    assert cells(workbook) == [tuple(PLAIN.column_names), *rows]
    assert ExcelSource(workbook).collect() == PLAIN.to_pylist()


def test_other_types():
    _, first, second, nulls = cells(written(OTHERS))
    assert first[1:4] == (datetime(1900, 3, 1), 1.1, "a")
    assert second[1:4] == (datetime(9999, 12, 31), -1234567890123.45, "=b")
    assert first[4].startswith("2024-01-02T03:00:00")
    assert [json.loads(text) for text in first[5:]] == [[1, None], {"a": "=x", "b": [0.5]}]
    assert set(nulls[1:]) == {None}


@pytest.mark.parametrize("table", [PLAIN, OTHERS], ids=["plain", "others"])
def test_the_source_reads_back_what_the_sink_wrote(table):
    back = ExcelSource(written(table), schema=table.schema).to_arrow()
    assert (back.schema, back.to_pylist()) == (table.schema, table.to_pylist())


def test_text_stays_text():
    workbook = written(pa.table({"=name()": HOSTILE}))
    sheet = openpyxl.load_workbook(io.BytesIO(workbook)).active
    assert {cell.data_type for cell in sheet["A"]} == {"s"}
    assert [unescape(cell.value) for cell in sheet["A"]] == ["=name()", *HOSTILE]
    xml = zipfile.ZipFile(io.BytesIO(workbook)).read("xl/worksheets/sheet1.xml")
    assert b"<f" not in xml
    assert b"<hyperlink" not in xml
    assert ExcelSource(workbook).to_arrow()["=name()"].to_pylist() == HOSTILE


def test_empty_text_is_an_empty_cell():
    table = pa.table({"text": ["a", "", None], "n": [1, 2, 3]})
    assert cells(written(table))[1:] == [("a", 1), (None, 2), (None, 3)]


def test_a_row_of_nulls_is_an_empty_row():
    source = ExcelSource(written(pa.table({"n": [1, None, 3]})))
    report = source.write(ExcelSink(io.BytesIO()))
    assert (report.rows_written, report.rows_skipped) == (2, 1)


def test_sparse_rows_are_not_taken_for_titles():
    table = pa.table({name: [None, None, 1] for name in "bcde"}).add_column(0, "a", [[1, 2, 3]])
    assert ExcelSource(written(table)).to_arrow() == table


def test_floats_are_exact():
    rng = random.Random(4)
    floats = [rng.uniform(-1, 1) * 10.0 ** rng.randrange(-300, 300) for _ in range(500)]
    workbook = written(pa.table({"v": floats}))
    assert [float(value) for (value,) in cells(workbook)[1:]] == floats
    assert ExcelSource(workbook).to_arrow()["v"].to_pylist() == floats


@pytest.mark.parametrize(
    "value",
    [
        2**53 + 1,
        -(2**63) + 1,
        Decimal("0.12345678901234567891"),
        float("nan"),
        float("inf"),
        "x" * 32_768,
        "🙂" * 16_384,
        ["x" * 32_767],
    ],
    ids=lambda value: ascii(value)[:24],
)
def test_what_a_cell_cannot_hold_is_refused(value, write):
    path = write("out.xlsx", b"before")
    with pytest.raises(SinkError) as caught:
        ArrowSource(pa.table({"id": [1, 2], "v": [None, value]})).write(ExcelSink(path))
    assert caught.value.column == "v"
    assert [each.read_bytes() for each in path.parent.iterdir()] == [b"before"]


@pytest.mark.parametrize(
    "moment", [date(1899, 12, 30), date(1900, 2, 1), datetime(2024, 1, 2, 3, 4, 5, 123_456)]
)
def test_a_moment_that_a_sheet_has_no_number_for_is_iso_text(moment):
    table = pa.table({"v": [moment, moment.replace(year=2000)]})
    workbook = written(table)
    assert cells(workbook)[1] == (moment.isoformat(),)
    assert ExcelSource(workbook, schema=table.schema).to_arrow() == table


def test_the_size_of_a_sheet():
    with pytest.raises(SinkError, match=r"1,?048,?57[56]"):
        written(pa.table({"v": pa.repeat(True, 1 << 20)}))
    wide = pa.table({str(number): [1] for number in range(16_385)})
    with pytest.raises(SinkError, match=r"16,?384"):
        written(wide)
    assert ExcelSource(written(wide.drop_columns("0"))).to_arrow().shape == (1, 16_384)


def test_options():
    table = pa.table({"a": [1]})
    workbook = written(table, sheet="Été & co", header=False)
    assert openpyxl.load_workbook(io.BytesIO(workbook)).sheetnames == ["Été & co"]
    assert cells(workbook) == [(1,)]
    assert cells(written(table[:0])) == [("a",)]
    for name in ("", "a/b", "x" * 32):
        with pytest.raises(SinkError, match="name"):
            written(table, sheet=name)


@pytest.mark.parametrize("name", ["out.xls", "out.ods"])
def test_only_xlsx_is_written(name, tmp_path):
    with pytest.raises(SinkError, match="xlsx"):
        ArrowSource(PLAIN).write(ExcelSink(tmp_path / name))


def test_a_workbook_may_replace_its_input(write):
    path = write("both.xlsx", written(PLAIN))
    ExcelSource(path).write(ExcelSink(path, sheet="New", mode="replace"))
    assert ExcelSource(path, sheet="New").collect() == PLAIN.to_pylist()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_does_not_grow_with_the_rows(tmp_path):
    code = """
import re, sys, tamis
class Texts(tamis.Source):
    def columns(self):
        return {"text": str}
    def read(self, plan):
        return ({"text": f"{n:01000}"} for n in range(int(sys.argv[1])))
Texts().write(tamis.ExcelSink("out.xlsx"))
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""
    few, many = (
        int(subprocess.check_output([sys.executable, "-c", code, rows], cwd=tmp_path))
        for rows in ("20000", "120000")
    )
    assert many - few < 50_000


def test_a_long_integer_that_ends_in_zeros_is_not_changed(tmp_path):
    with pytest.raises(SinkError, match="round"):
        IterSource([{"id": 1234567890123450000}]).write(ExcelSink(tmp_path / "a.xlsx"))


def test_a_chinese_character_takes_the_width_of_two_letters(tmp_path):
    row = {"a": "x" * 12, "b": "漢" * 12, "字" * 15: "x"}
    IterSource([row]).write(ExcelSink(tmp_path / "out.xlsx"))
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    # Each column has a margin of two, and a header two more for the button of its filter.
    assert [int(sheet.column_dimensions[letter].width) for letter in "ABC"] == [14, 26, 34]
