"""Choosing sheets and cells of a workbook: `sheet=`, `range=` and `merged=`."""

import io
import json
import random
import shlex
from datetime import date

import openpyxl
import pandas
import pytest
import tamis.frame as pd
import xlwt
from odf import opendocument, table, text
from openpyxl.chart import BarChart, Reference
from tamis import (
    CastError,
    CastTypes,
    ExcelSource,
    FilterRows,
    JSONSink,
    JSONSource,
    ParseError,
    PlanError,
    SelectFields,
    col,
)
from tamis.cli import main


def saved(book):
    book.save(file := io.BytesIO())
    return file.getvalue()


def xlsx(sheets, merges=()):
    """Each merge is the first and last row and column of a range in every sheet, from 0."""
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        for top, bottom, left, right in merges:
            sheet.merge_cells(None, top + 1, left + 1, bottom + 1, right + 1)
    return saved(book)


def xls(sheets, merges=()):
    book = xlwt.Workbook()
    for name, rows in sheets.items():
        sheet = book.add_sheet(name, cell_overwrite_ok=True)
        for merge in merges:
            sheet.merge(*merge)
        for y, row in enumerate(rows):
            for x, value in enumerate(row):
                if value is not None:
                    sheet.write(y, x, value)
    return saved(book)


def ods(sheets, merges=()):
    spans = {
        (top, left): {
            "numberrowsspanned": bottom - top + 1,
            "numbercolumnsspanned": right - left + 1,
        }
        for top, bottom, left, right in merges
    }
    book = opendocument.OpenDocumentSpreadsheet()
    for name, rows in sheets.items():
        book.spreadsheet.addElement(sheet := table.Table(name=name))
        for y, row in enumerate(rows):
            sheet.addElement(line := table.TableRow())
            for x, value in enumerate(row or [None]):
                if value is None:
                    cell = table.CoveredTableCell() if merges else table.TableCell()
                elif isinstance(value, str):
                    cell = table.TableCell(valuetype="string", **spans.get((y, x), {}))
                    cell.addElement(text.P(text=value))
                else:
                    cell = table.TableCell(valuetype="float", value=value, **spans.get((y, x), {}))
                line.addElement(cell)
    return saved(book)


@pytest.fixture(params=[xlsx, xls, ods])
def book(request):
    return request.param


@pytest.fixture(params=[None, "64"])
def sizes(request, monkeypatch):
    if request.param:
        monkeypatch.setenv("TAMIS_BLOCK_SIZE", request.param)
        monkeypatch.setenv("TAMIS_RUN_SIZE", "128")


def values(source):
    return [list(row.values()) for row in source.collect()]


MONTHS = {
    "2023": [["id", "amount"], [1, 10], [2, 20]],
    "Empty": [],
    "Sales, May": [["Sales"], [], ["amount", "id", "note"], [0.5, 3, "x"], [], ["Source: till"]],
    "Header only": [["id", "amount"]],
}


class TestSeveralSheets:
    def test_each_has_its_own_titles_and_footer_and_columns_line_up(self, book, sizes):
        source = ExcelSource(book(MONTHS), "*", sheet_column="sheet", infer_types=True)
        assert source.collect() == [
            {"id": 1, "amount": 10, "note": None, "sheet": "2023"},
            {"id": 2, "amount": 20, "note": None, "sheet": "2023"},
            {"id": 3, "amount": 0.5, "note": "x", "sheet": "Sales, May"},
        ]
        assert (source | FilterRows(col("sheet") == "2023")).count() == 2

    def test_a_list_gives_them_in_its_order(self, book):
        source = ExcelSource(book(MONTHS), ("Empty", "sales, may", 0), schema={"id": int})
        assert values(source) == [[3], [1], [2]]

    def test_names_that_differ_in_case_or_padding_are_one_column(self):
        data = xlsx({"a": [["Id", "Net"], [1, 2]], "b": [["net ", "ID"], [4, 3]]})
        assert ExcelSource(data, "*").collect() == [{"Id": 1, "Net": 2}, {"Id": 3, "Net": 4}]

    @pytest.mark.parametrize("options", [{}, {"schema": {"Id": int, "Net": int}}], ids=str)
    def test_so_are_those_of_several_workbooks(self, write, tmp_path, options):
        write("00.xlsx", xlsx({"s": [["Id", "Net"], [0, 0]]}))
        for n in range(1, 20):
            write(f"{n:02}.xlsx", xlsx({"s": [["net ", "ID"], [-n, n]]}))
        source = ExcelSource(tmp_path / "*.xlsx", **options)
        expected = [{"Id": n, "Net": -n} for n in range(20)]
        assert source.collect(threads=2) == expected
        assert values(source | SelectFields(["Net"])) == [[-n] for n in range(20)]

    def test_explain_counts_them(self):
        assert "sheets: 2" in ExcelSource(xlsx({"a": [["n"], [1]], "b": []}), "*").explain()

    def test_added_columns(self, write, tmp_path):
        paths = [str(write("a.xlsx", xlsx(MONTHS))), str(write("b.xls", xls(MONTHS)))]
        added = {"source_column": "file", "sheet_column": "sheet", "row_number_column": "n"}
        assert values(ExcelSource(tmp_path / "*", "*", schema={"id": int}, **added)) == [
            [number, path, sheet, row]
            for path in paths
            for number, sheet, row in [(1, "2023", 1), (2, "2023", 2), (3, "Sales, May", 1)]
        ]
        assert values(ExcelSource(paths[0], sheet_column="s"))[0] == [1, 10, "2023"]
        with pytest.raises(PlanError, match="sheet_column="):
            ExcelSource(paths[0], "*", sheet_column="note").collect()

    def test_each_has_its_workbooks_folders(self, write, tmp_path):
        write("books/shop=a/1.xlsx", xlsx(MONTHS))
        write("books/shop=b/1.xls", xls({"s": [["id"], [9]]}))
        source = ExcelSource(tmp_path / "books", "*") | SelectFields(["id", "shop"])
        assert values(source) == [[1, "a"], [2, "a"], [3, "a"], [9, "b"]]

    def test_they_may_be_named_after_a_mark(self, write):
        path = write("a.xlsx", xlsx(MONTHS))
        assert ExcelSource(f"{path}#*").collect() == ExcelSource(path, "*").collect()
        both = ExcelSource([f"{path}#Sales, May", f"{path}#2023"], schema={"id": int})
        assert values(both) == [[3], [1], [2]]

    def test_large_ones_are_shared_among_threads(self):
        rng = random.Random(0)
        sheets = {name: [[rng.random(), name] for _ in range(2000)] for name in "abcde"}
        source = ExcelSource(xlsx(sheets), "*", header=False)
        found = source.to_arrow(threads=3)
        assert found["1"].to_pylist() == [name for name in sheets for _ in range(2000)]
        assert found["0"][-1].as_py() == pytest.approx(sheets["e"][-1][0])

    def test_all_has_hidden_sheets_and_no_charts(self):
        book = openpyxl.load_workbook(io.BytesIO(xlsx({"a": [["n"], [1]], "b": [["n"], [2]]})))
        book["b"].sheet_state = "hidden"
        chart = BarChart()
        chart.add_data(Reference(book["a"], 1, 1, 1, 2))
        book.create_chartsheet("chart", 0).add_chart(chart)
        assert values(ExcelSource(saved(book), "*")) == [[1], [2]]
        assert list(pd.read_excel(saved(book), None)) == ["a", "b"]

    def test_an_error_names_its_sheet(self, write):
        path = write("in.xlsx", xlsx({"a": [["n"], [1]], "b": [["n"], [2], ["many"]]}))
        with pytest.raises(CastError, match=r"in\.xlsx#b, line 3"):
            (ExcelSource(path, "*") | CastTypes({"n": int})).collect()

    def test_a_wrong_choice(self):
        with pytest.raises(PlanError, match="Empty"):
            ExcelSource(xlsx(MONTHS), ["2023", "Emtpy"]).collect()
        for wrong in ([], [1.5], -1):
            with pytest.raises(PlanError, match="sheet"):
                ExcelSource(xlsx(MONTHS), wrong)

    def test_a_damaged_workbook_is_one_reject(self, write, tmp_path):
        write("a.xlsx", xlsx(MONTHS)[:-300])
        write("b.xlsx", xlsx(MONTHS))
        source, bad = ExcelSource(tmp_path / "*.xlsx", "*"), tmp_path / "bad.jsonl"
        with pytest.raises(ParseError, match=r"a\.xlsx"):
            source.collect()
        assert source.to_arrow(rejects=JSONSink(bad))["id"].to_pylist() == [1, 2, 3]
        assert JSONSource(bad).count() == 1

    def test_a_changed_workbook_is_read_anew(self, write):
        source = ExcelSource(write("in.xlsx", xlsx({"a": [["n"], [1]]})), "*")
        assert values(source) == [[1]]
        write("in.xlsx", xlsx({"a": [["n"], [5]], "b": [["n"], ["x"]]}))
        assert values(source) == [["5"], ["x"]]

    @pytest.mark.parametrize("sheet_name", [None, ["b", 0]])
    def test_frames_agree_with_pandas(self, write, sheet_name):
        sheets = {"a": [["n", "x"], [1, "p"]], "b": [["m"], [0.5]], "empty": []}
        path = write("in.xlsx", xlsx(sheets))
        found, expected = pd.read_excel(path, sheet_name), pandas.read_excel(path, sheet_name)
        assert list(found) == list(expected)
        for name, frame in expected.items():
            assert found[name].to_pandas().to_dict("list") == frame.to_dict("list")

    def test_one_frame_of_them_all(self):
        frame = pd.read_excel(xlsx(MONTHS), sheet="*", sheet_column="sheet")
        sums = frame.groupby("sheet")["amount"].sum().to_pandas()
        assert sums.to_dict() == {"2023": 30, "Sales, May": 0.5}


@pytest.mark.parametrize("cover", [[], [["Exported from the till"], [], ["As of 4 March"]]])
def test_a_cover_is_not_read_in_place_of_the_table(book, cover):
    data = book({"Cover": cover, "Empty": [], "Data": MONTHS["2023"]})
    with pytest.raises(ParseError, match=r'pass sheet="Data", or sheet="Cover"'):
        ExcelSource(data).collect()
    assert ExcelSource(data, "Data").count() == 2
    alone = book({"Cover": cover, "Empty": []})
    assert ExcelSource(data, "Cover").collect() == ExcelSource(alone).collect()


GRID = [[f"{letter}{row}" for letter in "ABCDE"] for row in range(1, 7)]


class TestRange:
    @pytest.mark.parametrize(
        ("typed", "meant"),
        [
            ("B2:D5", "B2:D5"),
            (" $b$2 : $d$5 ", "B2:D5"),
            ("D5:B2", "B2:D5"),
            ("B2:D", "B2:D6"),
            ("B2:", "B2:E6"),
            ("B2", "B2:E6"),
            ("B2:5", "B2:E5"),
            ("B:D", "B1:D6"),
            ("2:5", "A2:E5"),
            (":C3", "A1:C3"),
            ("C3:C3", "C3:C3"),
            ("D4:Z999", "D4:E6"),
        ],
    )
    def test_as_people_type_it(self, typed, meant):
        data = xlsx({"s": GRID})
        cells = openpyxl.load_workbook(io.BytesIO(data)).active[meant]
        names, *rows = ([cell.value for cell in row] for row in cells)
        source = ExcelSource(data, range=typed)
        assert (source.schema().names, values(source)) == (names, rows)
        assert values(ExcelSource(data, range=typed, header=False)) == [names, *rows]

    def test_what_is_outside_it_changes_nothing(self, book, sizes):
        rows = [
            ["x", 1, 2, 3],
            ["x", "id", "n", "x"],
            ["x", "a", 1],
            [None, "Total", 1],
            [1, 2, "x"],
        ]
        source = ExcelSource(book({"s": rows}), range="B2:C4")
        assert source.collect() == [{"id": "a", "n": 1}, {"id": "Total", "n": 1}]
        assert source.write(JSONSink(io.BytesIO())).rows_skipped == 0

    def test_other_options_count_within_it(self):
        data = xlsx({"s": GRID})
        inner = ExcelSource(data, range="B2:C6", skip_rows=1, skip_footer=2)
        assert inner.collect() == [{"B3": "B4", "C3": "C4"}]
        joined = ExcelSource(data, range="B2:C4", header=[0, 1])
        assert joined.collect() == [{"B2 B3": "B4", "C2 C3": "C4"}]
        named = ExcelSource(data, range="E5:F6", names=["p", "q"])
        assert named.collect() == [{"p": "E6", "q": None}]

    def test_an_error_has_the_sheets_row(self):
        data = xlsx({"s": [[], ["#REF!", "n"], ["#REF!", 1], [None, "#N/A"]]})
        with pytest.raises(ParseError, match=r"line 4.*#N/A"):
            ExcelSource(data, range="B2:B9").collect()

    def test_a_frame_agrees_with_pandas(self, write):
        path = write("in.xlsx", xlsx({"s": GRID}))
        expected = pandas.read_excel(path, usecols="B:D", skiprows=1, nrows=3)
        pandas.testing.assert_frame_equal(pd.read_excel(path, range="B2:D5").to_pandas(), expected)

    @pytest.mark.parametrize("typed", ["", ":", "B", "B0:C1", "4B:F9", "A1:B2:C3", "ZZZZ1", "é1"])
    def test_what_is_no_range(self, typed):
        with pytest.raises(PlanError, match="B4:F90"):
            ExcelSource(b"", range=typed)

    def test_a_sheets_name_goes_in_its_own_option(self):
        with pytest.raises(PlanError, match='sheet="My data" and range="A1:B2"'):
            ExcelSource(b"", range="'My data'!A1:B2")


class TestMerged:
    ROWS = (
        ["Sales by region"],
        ["region", "city", "amount"],
        ["North", "Oslo", 1],
        [None, "Bergen", 2],
        ["Abroad", None, 3],
        ["South", None, 4],
        [],
        [None, None, "Figures are in thousands"],
    )
    MERGES = ((0, 0, 0, 2), (2, 3, 0, 0), (4, 4, 0, 1), (7, 7, 2, 3))

    def test_only_merged_cells_are_filled_and_titles_stay_titles(self, book, sizes):
        data = book({"s": self.ROWS}, self.MERGES)
        assert values(ExcelSource(data, merged="fill")) == [
            ["North", "Oslo", 1],
            ["North", "Bergen", 2],
            ["Abroad", "Abroad", 3],
            ["South", None, 4],
        ]
        assert values(ExcelSource(data))[1:3] == [[None, "Bergen", 2], ["Abroad", None, 3]]

    def test_a_value_from_outside_the_range(self, book):
        data = book({"s": self.ROWS, "t": self.ROWS}, self.MERGES)
        source = ExcelSource(data, "*", header=False, range="A4:B4", merged="fill")
        assert values(source) == [["North", "Bergen"]] * 2

    def test_a_header_of_merged_cells(self, book):
        rows = [["Region", "Plan", None], [None, "Q1", "Q2"], ["North", 1, 2]]
        data = book({"s": rows}, [(0, 1, 0, 0), (0, 0, 1, 2)])
        source = ExcelSource(data, header=[0, 1], merged="fill")
        assert source.collect() == [{"Region": "North", "Plan Q1": 1, "Plan Q2": 2}]
        lower = ExcelSource(data, skip_rows=1, merged="fill")
        assert lower.collect() == [{"Region": "North", "Q1": 1, "Q2": 2}]
        tall = book({"s": [["a", "b"], [], [1, 2]]}, [(0, 1, 0, 0), (0, 1, 1, 1)])
        assert ExcelSource(tall, merged="fill").collect() == [{"a": 1, "b": 2}]

    def test_values_keep_their_types(self):
        day = date(2024, 3, 4)
        data = xlsx(
            {"s": [["day", "note", "n"], [day, "a\tb", 1], [None, None, 2]]},
            [(1, 2, 0, 0), (1, 2, 1, 1)],
        )
        assert values(ExcelSource(data, merged="fill")) == [[day, "a\tb", 1], [day, "a\tb", 2]]

    @pytest.mark.parametrize("seed", range(4))
    def test_random_ranges(self, book, seed):
        rng, merges = random.Random(seed), []
        filled = [[10 * y + x for x in range(9)] for y in range(12)]
        rows = [list(row) for row in filled]
        for top in range(0, 12, 3):
            for left in range(0, 9, 3):
                bottom, right = top + rng.randrange(3), left + rng.randrange(1, 3)
                merges.append((top, bottom, left, right))
                for y in range(top, bottom + 1):
                    for x in range(left, right + 1):
                        rows[y][x], filled[y][x] = None, filled[top][left]
                rows[top][left] = filled[top][left]
        assert values(ExcelSource(book({"s": rows}, merges), header=False, merged="fill")) == filled

    def test_a_merge_of_the_whole_sheet_is_refused(self):
        book = openpyxl.Workbook()
        book.active["A1"] = "x"
        book.active.merged_cells.add("A1:XFD1048576")
        with pytest.raises(ParseError, match="limit"):
            ExcelSource(saved(book), merged="fill").collect()
        assert ExcelSource(saved(book), merged="fill", range="A1:B3", header=False).count() == 3

    def test_a_wrong_word(self):
        with pytest.raises(PlanError, match='"fill"'):
            ExcelSource(b"", merged="yes")


class TestErrorCells:
    @pytest.fixture
    def data(self):
        rows = [[n, "#DIV/0!" if n % 7 == 3 else n / 2, n] for n in range(60)]
        rows[52][2] = "only here"
        return xlsx(
            {"a": [["id", "ratio", "x"], *rows[:30]], "b": [["id", "ratio", "x"], *rows[30:]]}
        )

    def test_a_column_that_is_not_read_fails_no_row(self, data, sizes):
        source = ExcelSource(data, "*")
        assert values(source | SelectFields(["id"])) == [[n] for n in range(60)]
        assert ExcelSource(data, "*", schema={"id": int}).count() == 60
        assert sum(map(len, (source | SelectFields(["x"])).to_batches())) == 60
        assert pd.read_excel(data, usecols=["id"])["id"].sum() == sum(range(30))
        with pytest.raises(ParseError, match="#DIV/0!"):
            (source | FilterRows(col("ratio") > 1) | SelectFields(["id"])).collect()

    def test_rejects_have_their_places_and_change_no_type(self, data, sizes, tmp_path):
        source, bad = ExcelSource(data, "*", row_number_column="n"), tmp_path / "bad.jsonl"
        found = [list(row.values()) for row in source.collect(rejects=JSONSink(bad))]
        assert found == [[n, n / 2, str(n), n % 30 + 1] for n in range(60) if n % 7 != 3]
        assert [row["line"] for row in JSONSource(bad)] == [n % 30 + 2 for n in range(3, 60, 7)]


class TestCommandLine:
    @pytest.fixture
    def cli(self, capsys, write):
        def cli(command, flags="", sheets=MONTHS, merges=(), status=0):
            path = write("in.xlsx", xlsx(sheets, merges))
            target = ["-", "--to", "jsonl", "-q"] if command == "convert" else []
            assert main([command, str(path), *target, *shlex.split(flags)]) == status
            out = capsys.readouterr().out
            return [*map(json.loads, out.splitlines())] if target else out

        return cli

    @pytest.mark.parametrize(
        ("flags", "ids"),
        [
            ("--sheet '*'", [1, 2, 3]),
            ("--sheet 'Sales, May'", [3]),
            ("--sheet 'Sales, May' --sheet 2023", [3, 1, 2]),
            ("--sheet Empty,2023", [1, 2]),
            ("--range A1:A2", [1]),
        ],
    )
    def test_choices(self, cli, flags, ids):
        assert [row["id"] for row in cli("convert", flags)] == ids

    def test_merged_and_sheet_column(self, cli):
        sheets = {"s": [["a", "b"], ["x", 1], [None, 2]]}
        found = cli("convert", "--merged fill --sheet-column tab", sheets, [(1, 2, 0, 0)])
        assert found[1] == {"a": "x", "b": 2, "tab": "s"}

    def test_peek_lists_the_sheets_even_if_the_first_fails(self, cli):
        assert 'sheets: "2023", "Empty", "Sales, May", "Header only"\n' in cli("peek")
        assert '"bad", "b"' in cli("peek", sheets={"bad": [["a"], ["#REF!"]], "b": []}, status=1)
