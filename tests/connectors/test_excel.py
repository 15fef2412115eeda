"""Reading workbooks that other libraries wrote."""

import io
import random
import subprocess
import sys
import zipfile
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import openpyxl
import pandas
import pyarrow as pa
import pytest
import tamis
import tamis.frame as pd
import xlrd
import xlwt
from odf import opendocument, table, text
from openpyxl.utils.datetime import CALENDAR_MAC_1904
from tamis import (
    CastError,
    CastTypes,
    ExcelSource,
    FilterRows,
    JSONSink,
    JSONSource,
    Limit,
    ParseError,
    PlanError,
    SelectFields,
    TamisError,
    col,
)

TYPED = pa.table(
    {
        "whole": [1, None, -(10**15) + 1],
        "real": [2.0, 0.1, None],
        "flag": [None, True, False],
        "text": ["007", " a <&> é🙂 ", None],
        "day": [date(2024, 2, 29), None, date(1904, 1, 3)],
        "moment": [datetime(2024, 1, 2), datetime(1999, 12, 31, 23, 59, 59), None],
        "clock": [time(0, 0, 1), None, time(23, 59, 59)],
        "span": [timedelta(hours=30, seconds=1), timedelta(minutes=5), None],
    }
)
TYPED_ROWS = [TYPED.column_names, *(list(row.values()) for row in TYPED.to_pylist())]


def saved(book):
    book.save(file := io.BytesIO())
    return file.getvalue()


def xlsx(rows, mac=False, iso_dates=False):
    book = openpyxl.Workbook(iso_dates=iso_dates)
    if mac:
        book.epoch = CALENDAR_MAC_1904
    for row in rows:
        book.active.append(row)
    return saved(book)


def xls(rows, mac=False):
    book = xlwt.Workbook()
    book.dates_1904 = mac
    sheet = book.add_sheet("Sheet")
    formats = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd h:mm", time: "h:mm", timedelta: "[h]:mm"}
    styles = {kind: xlwt.easyxf(num_format_str=shown) for kind, shown in formats.items()}
    for y, row in enumerate(rows):
        for x, value in enumerate(row):
            style = styles.get(type(value), xlwt.Style.default_style)
            if value is not None:
                sheet.write(
                    y, x, value / timedelta(1) if type(value) is timedelta else value, style
                )
    return saved(book)


def ods_cell(value):
    if value is None:
        return table.TableCell()
    if isinstance(value, bool):
        return table.TableCell(valuetype="boolean", booleanvalue=str(value).lower())
    if isinstance(value, int | float):
        return table.TableCell(valuetype="float", value=value)
    if isinstance(value, date):
        return table.TableCell(valuetype="date", datevalue=value.isoformat())
    if isinstance(value, time):
        return table.TableCell(valuetype="time", timevalue=value.strftime("PT%HH%MM%SS"))
    if isinstance(value, timedelta):
        hours, seconds = divmod(int(value.total_seconds()), 3600)
        return table.TableCell(
            valuetype="time", timevalue=f"PT{hours}H{seconds // 60}M{seconds % 60}S"
        )
    cell = table.TableCell(valuetype="string")
    cell.addElement(text.P(text=value))
    return cell


def ods(rows):
    book, sheet = opendocument.OpenDocumentSpreadsheet(), table.Table(name="Sheet")
    for row in rows:
        sheet.addElement(line := table.TableRow())
        for value in row:
            line.addElement(ods_cell(value))
    book.spreadsheet.addElement(sheet)
    return saved(book)


def edited(workbook, old, new):
    """An xlsx with some XML of its first sheet replaced."""
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(workbook)) as before, zipfile.ZipFile(file, "w") as after:
        assert old in before.read("xl/worksheets/sheet1.xml")
        for name in before.namelist():
            part = before.read(name)
            after.writestr(name, part.replace(old, new) if name.endswith("sheet1.xml") else part)
    return file.getvalue()


def column(*values, **options):
    """The cells as they are read, beside a column that keeps every row from being empty."""
    book = xlsx([["n", "v"], *enumerate(values)])
    return ExcelSource(book, **options).to_arrow()["v"]


@pytest.fixture(params=[xlsx, xls, ods])
def book(request):
    return request.param


class TestTypes:
    def test_cells_keep_their_types(self, book):
        assert ExcelSource(book(TYPED_ROWS)).to_arrow() == TYPED

    @pytest.mark.parametrize("book", [xlsx, xls])
    def test_the_1904_date_system(self, book):
        assert ExcelSource(book(TYPED_ROWS, mac=True)).to_arrow() == TYPED

    def test_dates_stored_as_iso_text(self):
        assert ExcelSource(xlsx(TYPED_ROWS, iso_dates=True)).to_arrow() == TYPED

    def test_dates_around_the_leap_day_that_excel_invents(self):
        days = [date(1900, 1, 1), date(1900, 2, 28), date(1900, 3, 1), date(9999, 12, 31)]
        assert column(*days).to_pylist() == days
        leap_day = edited(xlsx([["v"], [days[1]]]), b"<v>59</v>", b"<v>60</v>")
        with pytest.raises(ParseError, match="no date"):
            ExcelSource(leap_day).collect()

    @pytest.mark.parametrize(("mac", "last"), [(False, 2958465), (True, 2957003)])
    def test_a_day_after_the_year_9999_is_no_date(self, mac, last):
        book = xlsx([["v"], [date(9999, 12, 31)]], mac=mac)
        assert ExcelSource(book).collect() == [{"v": date(9999, 12, 31)}]
        for late in (last + 1, last + 1.5, 3_000_000):
            with pytest.raises(ParseError, match="no date") as caught:
                ExcelSource(edited(book, f">{last}<".encode(), f">{late}<".encode())).collect()
            assert caught.value.hint.startswith("correct the cell")

    @pytest.mark.parametrize(
        ("shown_as", "cells", "expected"),
        [
            ("00000", [2035, 90210, 0, 1234567], ["02035", "90210", "00000", "1234567"]),
            ("00000\\-0000", [20351234], ["02035-1234"]),
            ("000-00-0000;@", [12345678], ["012-34-5678"]),
            ('"No. "#000', [7, 1234], ["No. 007", "No. 1234"]),
            ("000", [7, 1.5, -2], ["007", "1.5", "-2"]),
            ("[<=99999]00000;00000\\-0000", [2134, 21341234], ["02134", "02134-1234"]),
            ("[>999]0000000;0000", [21, 1234], ["0021", "0001234"]),
            ("[$-409][Blue]000", [7], ["007"]),
            ("[<=9999999]###\\-####;###\\-###\\-####", [5551234], [5551234]),
            ("0", [7], [7]),
            ("#,##0", [7000], [7000]),
            ("0.00", [7], [7]),
            ("00%", [1], [1]),
        ],
    )
    def test_a_number_shown_with_leading_zeros_is_that_text(self, shown_as, cells, expected):
        book = openpyxl.Workbook()
        book.active.append(["n", "v"])
        for row, value in enumerate(cells, 2):
            book.active.append([row, value])
            book.active.cell(row, 2).number_format = shown_as
        assert ExcelSource(saved(book)).to_arrow().to_pydict() == {
            "n": list(range(2, len(cells) + 2)),
            "v": expected,
        }

    def test_milliseconds(self):
        rng = random.Random(1)
        moments = [
            datetime(1950, 1, 1) + timedelta(milliseconds=rng.randrange(4 * 10**12))
            for _ in range(300)
        ]
        assert column(*moments).to_pylist() == moments

    def test_xls_agrees_with_xlrd(self):
        rng = random.Random(2)
        rows = [[rng.uniform(-1e9, 1e9), rng.randrange(10**9), f"é{n}" * n] for n in range(1, 300)]
        data = xls(rows)
        sheet = xlrd.open_workbook(file_contents=data).sheet_by_index(0)
        found = [list(row.values()) for row in ExcelSource(data, header=False)]
        assert found == [sheet.row_values(y) for y in range(sheet.nrows)]

    def test_a_late_cell_widens_its_column(self):
        assert column(*range(5000), 0.5).to_pylist() == [*range(5000), 0.5]
        assert column(*range(5000), "x").to_pylist() == [*map(str, range(5000)), "x"]

    def test_a_column_of_mixed_types_is_text(self):
        mixed = column(1, 1.5, "a", True, date(2024, 1, 2), time(3, 4, 5), None)
        assert mixed.to_pylist() == ["1", "1.5", "a", "true", "2024-01-02", "03:04:05", None]

    def test_a_whole_number_past_int64_is_a_float(self):
        assert column(1, 1e300).to_pylist() == [1.0, 1e300]

    def test_a_long_integer_is_the_float_that_a_sheet_holds(self):
        book = edited(xlsx([["v"], [12345]]), b"12345", b"9007199254740993")
        assert ExcelSource(book).to_arrow() == pa.table({"v": [9007199254740993.0]})

    def test_text_stays_text_unless_types_are_inferred(self):
        assert column("1", "2").to_pylist() == ["1", "2"]
        assert column("1", 2, "NA", infer_types=True).to_pylist() == [1, 2, None]
        assert column("007", 2, infer_types=True).to_pylist() == ["007", "2"]

    def test_null_values(self):
        assert column(1, "-", 2, null_values="-").to_pylist() == [1, None, 2]

    def test_a_schema(self):
        book = xlsx(
            [["id", "price", "day", "x"], [7, 0.1, date(2024, 1, 2), 1], [8, "2.25", None, 1]]
        )
        schema = {"day": datetime, "id": str, "price": Decimal}
        assert ExcelSource(book, schema=schema).collect() == [
            {"day": datetime(2024, 1, 2), "id": "7", "price": Decimal("0.1")},
            {"day": None, "id": "8", "price": Decimal("2.25")},
        ]

    def test_number_cells_are_not_misread_under_a_decimal_comma(self):
        assert column(1.234, 2.5, schema={"v": float}, decimal=",").to_pylist() == [1.234, 2.5]
        with pytest.raises(CastError, match=r"1\.234"):
            column(1.234, "2,5", schema={"v": float}, decimal=",")

    def test_date_cells_beside_dates_that_were_typed_as_text(self):
        days = column(date(2024, 3, 4), "2024-03-25", schema={"v": date})
        assert days.to_pylist() == [date(2024, 3, 4), date(2024, 3, 25)]
        with pytest.raises(CastError, match="25/03/2024"):
            column(date(2024, 3, 4), "25/03/2024", schema={"v": date})

    def test_a_formula_gives_its_saved_value(self):
        book = edited(xlsx([["v"], [5]]), b"<v>5</v>", b"<f>2+3</f><v>5</v>")
        assert ExcelSource(book).collect() == [{"v": 5}]

    def test_a_formula_that_was_never_calculated_is_not_null(self):
        with pytest.raises(ParseError, match="formula"):
            column(1, "=2+3")


class TestLayout:
    def test_titles_margins_and_empty_rows(self, book):
        rows = [
            ["Stock report"],
            [],
            [None, "a", "b", "c"],
            [None, 1, 2, 3],
            [],
            [None, 4, None, 6],
        ]
        source = ExcelSource(book([row or [None] for row in rows]))
        kept = source | SelectFields(["a", "b", "c"])
        assert kept.collect() == [{"a": 1, "b": 2, "c": 3}, {"a": 4, "b": None, "c": 6}]
        assert source.write(JSONSink(io.BytesIO())).rows_skipped == 3
        assert "header in row 3" in source.explain()

    def test_header_options(self, book):
        data = book([["x", "y"], ["a", "b"], [1, 2]])
        assert ExcelSource(data, skip_rows=1).collect() == [{"a": 1, "b": 2}]
        assert ExcelSource(data, skip_rows=1, names=["p", "q"]).collect() == [{"p": 1, "q": 2}]
        assert ExcelSource(data, skip_rows=2, header=False).collect() == [{"0": 1, "1": 2}]
        with pytest.raises(TamisError, match="names"):
            ExcelSource(data, names=["p"]).collect()

    def test_odd_headers(self):
        source = ExcelSource(xlsx([["a", None, "a", 2024, " Net Total "], [1, 2, 3, 4, 5]]))
        assert source.schema().names == ["a", "Unnamed: 1", "a.1", "2024", " Net Total "]
        assert (source | FilterRows(col("net total") == 5)).count() == 1

    def test_a_cell_beyond_the_header_is_kept(self, book):
        rows = ExcelSource(book([["a", "b"], *[[1, 2]] * 300, [3, 4, "note"]])).collect()
        assert rows[-1] == {"a": 3, "b": 4, "Unnamed: 2": "note"}

    def test_no_rows(self):
        assert ExcelSource(xlsx([["a", "b"]])).to_arrow().shape == (0, 2)
        assert ExcelSource(xlsx([])).collect() == []

    @pytest.mark.parametrize("size", [b'ref="A1"', b'ref="A0:B3"', b'ref=""'])
    def test_a_wrong_dimension_hides_no_row(self, size):
        book = edited(xlsx([["a", "b"], [1, 2], [3, 4]]), b'ref="A1:B3"', size)
        assert ExcelSource(book).collect() == [{"a": 1, "b": 2}, {"a": 3, "b": 4}]

    def test_a_far_cell_does_not_fill_the_space_between(self):
        book = openpyxl.Workbook()
        book.active["A1"], book.active["A2"], book.active["A1048576"] = "a", 1, 2
        book.active["XFD1048575"].number_format = "0.00"
        assert ExcelSource(saved(book)).collect() == [{"a": 1}, {"a": 2}]

    @pytest.mark.parametrize("count", [1, 5, 90, 300])
    @pytest.mark.parametrize("place", ["A400", "F400", "B999", "XFD10000", "H30000", "K1"])
    def test_a_stray_cell_does_not_hide_the_table(self, count, place):
        book, rows = openpyxl.Workbook(), [[n, f"n{n}", n * 1.5] for n in range(count)]
        for row in [["Stock"], [], ["id", "name", "amount"], *rows]:
            book.active.append([None, *row])
        book.active[place] = "checked by Ann"
        found = ExcelSource(saved(book)).collect()
        assert found == [dict(zip(["id", "name", "amount"], row, strict=True)) for row in rows]

    @pytest.mark.parametrize("place", ["F3", "F4", "XFD3"])
    def test_a_cell_beside_the_table_is_kept(self, place):
        book = openpyxl.Workbook()
        for row in [["id", "name"], [1, "a"], [2, "b"]]:
            book.active.append(row)
        book.active[place] = "note"
        table = ExcelSource(saved(book)).to_arrow()
        assert table["id"].drop_null().to_pylist() == [1, 2]
        assert table[f"Unnamed: {book.active[place].column - 1}"].to_pylist()[-1] == "note"

    @pytest.mark.skipif(sys.platform != "linux", reason="it measures memory as Linux does")
    def test_many_workbooks_and_far_cells_stay_within_limits(self, write, tmp_path):
        for number in range(100):
            write(f"{number:03}.xlsx", xlsx([["n", "v"], [number, "x" * number]]))
        book = openpyxl.Workbook()
        book.active["A1"], book.active["A2"], book.active["CV1048576"] = "n", 100, "a note"
        write("far.xlsx", saved(book))
        script = """if True:
            import pathlib, resource, tamis
            resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
            assert [row["n"] for row in tamis.ExcelSource("*.xlsx")] == list(range(101))
            status = pathlib.Path("/proc/self/status").read_text()
            assert int(status.split("VmHWM:")[1].split()[0]) < 500_000
        """
        subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)

    def test_sheets(self):
        book = openpyxl.Workbook()
        book.active.sheet_state = "hidden"
        for sheet in (book.active, book.create_sheet("Été & co"), book.create_sheet("Last")):
            sheet["A1"], sheet["A2"] = "name", sheet.title
        book.active = 2
        data = saved(book)
        for sheet, name in {None: "Été & co", 0: "Sheet", "Sheet": "Sheet", 2: "Last"}.items():
            assert ExcelSource(data, sheet=sheet).collect() == [{"name": name}]
        assert "Été & co" in ExcelSource(data).explain()
        for absent in ("Lost", 3):
            with pytest.raises(PlanError, match="Last"):
                ExcelSource(data, sheet=absent).collect()

    def test_several_files(self, write, tmp_path):
        write("1.xlsx", xlsx([["id", "v"], [1, 2]]))
        write("2.xls", xls([["v", "id", "new"], [0.5, 2, "x"]]))
        write("3.ods", ods([["id"], [3]]))
        rows = ExcelSource(tmp_path / "*", source_column="file", row_number_column="n").collect()
        assert [(row["id"], row["v"], row["new"], row["n"]) for row in rows] == [
            (1, 2.0, None, 1),
            (2, 0.5, "x", 1),
            (3, None, None, 1),
        ]
        assert rows[1]["file"] == str(tmp_path / "2.xls")

    def test_scan_and_file_objects(self, book, write):
        data = book([["a"], [1]])
        for given in (
            write(f"book.{book.__name__}", data),
            write("unnamed", data),
            io.BytesIO(data),
        ):
            assert tamis.scan(given).collect() == [{"a": 1}]


class TestBadInput:
    def test_an_error_cell_is_a_bad_record(self, write, tmp_path):
        rows = [["Title"], ["id", "ratio", "x"], [1, 0.5, 0], [], [2, "#DIV/0!", 0], [3, 1, 0]]
        source = ExcelSource(write("in.xlsx", xlsx(rows)))
        with pytest.raises(ParseError, match="#DIV/0!") as caught:
            source.collect()
        assert (caught.value.line, caught.value.column) == (5, "ratio")
        bad = tmp_path / "bad.jsonl"
        assert source.to_arrow(rejects=JSONSink(bad))["ratio"].to_pylist() == [0.5, 1.0]
        (reject,) = JSONSource(bad)
        assert (reject["line"], reject["column"]) == (5, "ratio")
        assert "#DIV/0!" in reject["raw"]
        assert (source | SelectFields(["id"])).count() == 3
        assert (source | Limit(1)).count() == 1

    def test_an_error_can_be_declared_null(self):
        assert column(1, "#N/A", null_values="#N/A").to_pylist() == [1, None]

    def test_a_cast_names_the_sheets_row(self, book):
        source = ExcelSource(book([["a", "b"], [1, 1], [None], [2, "many"]]))
        with pytest.raises(CastError, match="many") as caught:
            (source | CastTypes({"b": int})).collect()
        assert caught.value.line == 4

    def test_what_is_no_workbook(self, write, tmp_path):
        with pytest.raises(FileNotFoundError):
            ExcelSource(tmp_path / "absent.xlsx").collect()
        for content in (b"", b"a,b\n1,2\n", xlsx([["a"]])[:-200], xls([["a"]])[:700]):
            with pytest.raises(ParseError, match=r"in\.xlsx"):
                ExcelSource(write("in.xlsx", content)).collect()
        with pytest.raises(ParseError, match="workbook"):
            tamis.scan(write("in.xlsx", b"")).collect()

    def test_a_sheet_that_ends_early(self):
        whole = xlsx([["a"], [1], [2]])
        sheet = zipfile.ZipFile(io.BytesIO(whole)).read("xl/worksheets/sheet1.xml")
        with pytest.raises(ParseError):
            ExcelSource(edited(whole, sheet[sheet.index(b'<row r="3"') :], b"")).collect()

    def test_styles_that_are_lost_do_not_make_numbers_of_dates(self):
        before, _, after = xlsx(TYPED_ROWS).rpartition(b"xl/styles.xml")
        with pytest.raises(ParseError, match="damaged"):
            ExcelSource(before + b"xl/stxles.xml" + after).collect()

    def test_damage_is_refused_or_changes_no_value(self, book):
        rng, whole, refused = random.Random(3), book(TYPED_ROWS), 0
        for _ in range(150):
            damaged = bytearray(whole)
            for _ in range(3):
                damaged[rng.randrange(len(whole))] = rng.randrange(256)
            try:
                found = ExcelSource(damaged).to_arrow()
            except TamisError as error:
                assert type(error) is not TamisError, error
                refused += 1
                continue
            # An xls file has no checksum that could show a changed value.
            assert book is xls or found == TYPED
        assert 0 < refused < 150


def is_same(found, cell):
    """In a column of mixed types, a cell is found as text."""
    if isinstance(found, str) and not isinstance(cell, str):
        parsers = {bool: {"true": True, "false": False}.get, datetime: datetime.fromisoformat}
        found = parsers.get(type(cell), float)(found)
    if type(found) is date:
        found = datetime.combine(found, time())
    return found == cell


@pytest.mark.parametrize(
    "name",
    ["calamine-header-row", "calamine-issues", "calamine-richtext-namespaced", "messytables-large"],
)
def test_real_workbooks_agree_with_openpyxl(corpus, name):
    def filled(rows):
        rows = ([value for value in row if value not in (None, "")] for row in rows)
        return [row for row in rows if row]

    path = corpus / "xlsx" / f"{name}.xlsx"
    for sheet in openpyxl.load_workbook(path, data_only=True, read_only=True):
        expected = filled(sheet.iter_rows(values_only=True))
        source = ExcelSource(path, sheet=sheet.title, header=False, skip_rows=0)
        for found, cells in zip(filled(row.values() for row in source), expected, strict=True):
            assert len(found) == len(cells)
            assert all(map(is_same, found, cells)), (found, cells)


def test_a_real_header_below_a_note(corpus):
    assert ExcelSource(corpus / "xlsx/calamine-header-row.xlsx").collect() == [
        {"Columns": "put data here", "Column A": 1, "Column B": 2, "Column C": 3}
    ]


def test_real_error_cells(corpus, tmp_path):
    path, bad = corpus / "xlsx/calamine-errors.xlsx", tmp_path / "bad.jsonl"
    with pytest.raises(ParseError, match="every row was rejected"):
        ExcelSource(path, header=False).collect(rejects=JSONSink(bad))
    cells = [
        cell for cell in openpyxl.load_workbook(path, data_only=True).active["A"] if cell.value
    ]
    for reject, cell in zip(JSONSource(bad), cells, strict=True):
        assert reject["line"] == cell.row
        assert cell.value in reject["error"]


def test_frames_agree_with_pandas(write):
    rows = [["id", "gap", "real", "name", "day"], [1, 5, 0.5, "a", date(2024, 1, 2)]]
    path = write("in.xlsx", xlsx([*rows, [2, None, 1, None, date(2024, 3, 4)]]))
    pandas.testing.assert_frame_equal(pd.read_excel(path).to_pandas(), pandas.read_excel(path))


@pytest.fixture(scope="module")
def large_book():
    """Its second sheet is large enough to be read in parts, and has gaps between its rows."""
    book = openpyxl.Workbook(write_only=True)
    book.create_sheet("notes").append(["first"])
    sheet = book.create_sheet("large")
    sheet.append(["n", "day", "text", "sparse"])
    for n in range(16_000):
        row = [n, date(2020, 1, 1) + timedelta(n % 999), f"t{n % 7}", n / 8 if n % 5 else None]
        sheet.append(row if n % 3 else [])
    return saved(book)


def with_large_sheet(data, change):
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(out := io.BytesIO(), "w") as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if "sheet2.xml" in name else old.read(name))
    return out.getvalue()


@pytest.mark.parametrize("threads", [1, 2, 4])
@pytest.mark.parametrize("in_comments", [False, True])
def test_a_large_sheet_agrees_with_openpyxl(large_book, threads, in_comments):
    names, *rows = openpyxl.load_workbook(io.BytesIO(large_book))["large"].values
    expected = [(n, day.date(), *rest) for n, day, *rest in rows if n is not None]
    decoy = b'</row><!-- <row r="2"><c r="A2"><v>0</v></c></row> -->' if in_comments else b"</row>"
    data = with_large_sheet(large_book, lambda xml: xml.replace(b"</row>", decoy))
    source = ExcelSource(data, sheet="large")
    assert source.collect(threads=threads) == [dict(zip(names, r, strict=True)) for r in expected]
    assert ExcelSource(data).schema(threads=threads).names == ["first"]


def test_a_late_error_in_a_large_sheet_has_its_row(large_book):
    def spoil(xml):
        return xml.replace(b'<c r="A15003" t="n"><v>15001</v>', b'<c r="A15003" t="e"><v>#N/A</v>')

    with pytest.raises(ParseError, match="#N/A") as caught:
        ExcelSource(with_large_sheet(large_book, spoil), sheet="large").collect(threads=4)
    assert caught.value.line == 15_003


@pytest.mark.parametrize(("written", "changed"), [(b">3.25<", b">9.25<"), (b">bolt<", b">belt<")])
def test_a_damaged_workbook_is_refused(written, changed):
    data = with_large_sheet(xlsx([["item", "price"], ["bolt", 3.25]]), None)
    assert ExcelSource(data).collect() == [{"item": "bolt", "price": 3.25}]
    with pytest.raises(ParseError, match="checksum"):
        ExcelSource(data.replace(written, changed)).collect()
