"""`read_excel` and `to_excel`, against pandas over openpyxl."""

import io
from datetime import datetime

import openpyxl
import pandas
import pytest
import tamis.frame as pd
from parity import MIXED, assert_same

ROWS = [
    ["id", "name", "amount", "count", "paid", "day", "written", "code"],
    [3, "Ada", 1.5, 7, True, datetime(2025, 1, 31), "2025-01-31", 12],
    [1, "Li", -999, None, False, None, "2024-12-01", 7],
    [2, None, 2000, -999, True, datetime(2024, 2, 29, 13, 5), None, 30],
]


@pytest.fixture(scope="module")
def book(tmp_path_factory):
    sheets = {
        "plain": ROWS,
        "titled": [["Report"], [], *ROWS],
        "bare": ROWS[1:],
        "indented": [[None, *row] for row in ROWS],
    }
    workbook = openpyxl.Workbook(write_only=True)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    path = tmp_path_factory.mktemp("books") / "book.xlsx"
    workbook.save(path)
    return path


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"sheet_name": "titled", "header": 2},
        {"sheet_name": 1, "skiprows": 2},
        {"sheet_name": 1, "skiprows": 1, "header": 1},
        {"sheet_name": "bare", "header": None},
        {"sheet_name": "bare", "header": None, "names": list("abcdefgh")},
        {"sheet_name": "indented", "usecols": "B,D:E"},
        {"sheet_name": "indented", "index_col": 1},
        {"sheet_name": "titled", "header": 0, "nrows": 0, "usecols": "A", "dtype": str},
        {"names": list("abcdefgh")},
        {"usecols": "A, C:D"},
        {"usecols": "B:C", "names": ["x", "y"]},
        {"usecols": ["name", "id"], "index_col": 0},
        {"usecols": lambda name: "a" in name},
        {"dtype": {"code": str, "count": "Int64", "id": float, "name": "category"}},
        {"nrows": 1},
        {"skipfooter": 1, "usecols": "A:C"},
        {"na_values": [-999, "Li"]},
        {"na_values": {"count": -999}},
        {"index_col": "name", "engine": "openpyxl"},
        {"parse_dates": ["written", "day"]},
    ],
    ids="+".join,
)
def test_read_excel_equals_pandas(book, options):
    assert_same(pd.read_excel(book, **options), pandas.read_excel(book, **options))


@pytest.mark.parametrize("sheets", [None, ["bare", 0]], ids=str)
def test_several_sheets_give_a_dict(book, sheets):
    found = pd.read_excel(io.BytesIO(book.read_bytes()), sheets, usecols="B")
    assert list(found) == list(pandas.read_excel(book, sheets))
    assert found["bare"].shape == (2, 1)


@pytest.mark.parametrize(
    "options",
    [{}, {"index": False, "sheet_name": "out"}, {"columns": ["k", "f"], "header": ["K", "F"]}],
    ids=str,
)
@pytest.mark.parametrize("index", [None, "id"])
def test_to_excel_writes_the_cells_of_pandas(tmp_path, options, index):
    def cells(table, name):
        table = table[table.g > 1].assign(s="=1+1" if name == "ours" else "text")
        (table.set_index(index) if index else table).to_excel(tmp_path / f"{name}.xlsx", **options)
        sheet = openpyxl.load_workbook(tmp_path / f"{name}.xlsx")[
            options.get("sheet_name", "Sheet1")
        ]
        assert all(cell.data_type != "f" for row in sheet for cell in row)
        return [[{"=1+1": "text", "": None}.get(v, v) for v in row] for row in sheet.values]

    assert cells(pd.from_pandas(MIXED), "ours") == cells(MIXED, "theirs")


def test_a_sheet_is_named_only_once(book):
    assert_same(pd.read_excel(book, sheet="bare"), pd.read_excel(book, "bare").collect())
    with pytest.raises(ValueError, match="not both"):
        pd.read_excel(book, ["plain", "bare"], sheet="titled")
