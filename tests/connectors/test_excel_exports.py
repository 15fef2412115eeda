"""Untidy sheets give the cells that openpyxl sees, once the advice of their errors is followed."""

import ast
import io
import re
from datetime import date, datetime, time, timedelta

import openpyxl
import pytest
from openpyxl.utils.datetime import from_excel
from tamis import ExcelSource, ParseError, scan

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:openpyxl")


def advice(path, option, **options):
    """The first value that the error suggests for an option."""
    with pytest.raises(ParseError) as caught:
        ExcelSource(path, **options).collect()
    value = re.search(rf'{option}=(\[.*?\]|".*?"|\w+)', caught.value.hint)[1]
    return {**options, option: ast.literal_eval(value)}


def is_same(found, cell):
    """In a column of mixed types, a cell is found as text."""
    if isinstance(found, str) and isinstance(cell, timedelta):
        hours, minutes, seconds = map(float, found.split(":"))
        found = timedelta(hours=hours, minutes=minutes, seconds=seconds)
    elif isinstance(found, str) and isinstance(cell, datetime | float | int):
        found = datetime.fromisoformat(found) if isinstance(cell, datetime) else float(found)
    elif type(found) is date:
        # Where it cannot read the styles, openpyxl gives the number of a day.
        cell = from_excel(cell) if type(cell) is int else cell
        found = datetime.combine(found, time())
    elif isinstance(cell, str):
        # openpyxl keeps padding that the file does not mark as part of the text.
        return (found or "").strip() == cell.strip()
    return found == cell or (found, cell) == ("", None)


def check(source, sheet, cells):
    expected = [[cell.value for cell in row] for row in sheet[cells]]
    for row, values in zip(source.collect(), expected, strict=True):
        assert len(row) == len(values)
        assert all(map(is_same, row.values(), values)), (row, values)


def load(path, **options):
    return openpyxl.load_workbook(path, data_only=True, **options)


def test_cash_flows(exports):
    path = exports / "xlsx/cashflows.xlsx"
    with pytest.raises(ParseError, match="skip_footer=0"):
        ExcelSource(path).collect()
    for source in (ExcelSource(path, skip_footer=0), ExcelSource(path, range="A4:AA46")):
        assert source.schema().names[2:7:2] == ["April", "May", "June"]
        check(source, load(path).active, "A5:AA46")


def test_crime_under_a_merged_header(exports):
    path = exports / "xlsx/us-crime-2.xlsx"
    options = advice(path, "skip_footer", **advice(path, "header"))
    sheet, source = load(path).active, ExcelSource(path, **options)
    assert source.schema().names[:4] == ["Area", "Year", "Population2", "Violent crime3"]
    assert source.schema().names[4].split() == ["Violent", "crime3", "Rate", "per", "100,000"]
    check(source, sheet, "A6:W203")
    for merge in list(sheet.merged_cells.ranges):
        sheet.unmerge_cells(str(merge))
        for place in merge.cells:
            sheet.cell(*place).value = sheet.cell(merge.min_row, merge.min_col).value
    filled = ExcelSource(path, merged="fill", **options)
    assert filled.schema().names == source.schema().names
    check(filled, sheet, "A6:W203")


@pytest.mark.parametrize("option", ["skip_rows", "range"])
@pytest.mark.parametrize("sheet", ["arts", "other"])
def test_deaths_between_notes(exports, sheet, option):
    path = exports / "xlsx/readxl-deaths.xlsx"
    source = ExcelSource(path, **advice(path, "skip_footer", **advice(path, option, sheet=sheet)))
    assert source.schema().names == [cell.value for cell in load(path)[sheet][5]]
    check(source, load(path)[sheet], "A6:F15")
    both = ExcelSource(path, "*", range="A5:F15").collect()
    assert both[slice(10) if sheet == "arts" else slice(10, None)] == source.collect()


@pytest.mark.parametrize(
    ("name", "option", "cells"),
    [
        ("calamine-date-1904", "header", "A1:B3"),
        ("readxl-la-arrests", None, "A4:AJ196"),
        ("us-1033-transfers", None, "A2:N1037"),
        ("vaccinations", "skip_rows", "A4:IS56"),
        ("vaccinations", "header", "A4:IS56"),
    ],
)
def test_other_exports(exports, name, option, cells):
    path = exports / "xlsx" / f"{name}.xlsx"
    source = ExcelSource(path, **advice(path, option) if option else {})
    check(source, load(path, read_only=True).worksheets[0], cells)


def test_a_sheet_of_one_long_note(exports):
    path = exports / "xlsx/vaccinations.xlsx"
    assert ExcelSource(path, **advice(path, "skip_footer", sheet=1)).collect() == []
    (row,) = ExcelSource(path, 1, skip_footer=0)
    assert row["ElementType"] == load(path).worksheets[1]["A2"].value


def xlsx(rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def test_a_title_over_one_column():
    assert ExcelSource(xlsx([["Readings in May"], [], ["v"], [1]])).collect() == [{"v": 1}]
    assert ExcelSource(xlsx([["v"], [], ["a"], ["b"]])).collect() == [{"v": "a"}, {"v": "b"}]
    doubtful = xlsx([["Readings"], [], ["v"], [1]])
    assert ExcelSource(doubtful, **advice(doubtful, "skip_rows")).collect() == [{"v": 1}]


@pytest.mark.parametrize(
    ("rows", "names"),
    [
        ([["Ann", date(2024, 1, 2)], ["Bob", date(2024, 3, 4)]], None),
        ([[1, 0.5], [2, 3]], None),
        ([["Ann", 31], ["Bob", 45]], ["name", "age"]),
    ],
)
def test_a_first_row_of_data_is_not_taken_for_the_header(rows, names):
    data = xlsx(rows)
    source = ExcelSource(data, **advice(data, "header", names=names))
    assert [list(row.values()) for row in source] == rows
    assert ExcelSource(data, **advice(data, "skip_rows", names=names)).count() == 1


@pytest.mark.parametrize("header", [[2023, 2024], [0, 1], [date(2024, 1, 1), date(2024, 2, 1)]])
def test_numbers_and_dates_may_name_columns(header):
    assert ExcelSource(xlsx([header, [5, 0.5]])).schema().names == [*map(str, header)]


def test_scan_knows_a_workbook_whose_parts_have_unusual_names(exports):
    assert isinstance(scan(exports / "xlsx/readxl-la-arrests.xlsx"), ExcelSource)
