"""Small files with the quirks of real exports give the recorded rows, or are refused."""

import json
from datetime import date, datetime, timezone
from pathlib import Path

import pytest
import tamis.frame as pd
from tamis import (
    CastError,
    CastTypes,
    CSVSource,
    ExcelSource,
    JSONSource,
    ParseError,
    SelectFields,
    XMLSource,
)

FOLDER = Path(__file__).resolve().parents[2] / "shared/faults"
pytestmark = pytest.mark.skipif(not FOLDER.is_dir(), reason=f"{FOLDER} is absent")

READERS = {
    "exponent-codes.csv": lambda path: CSVSource(path, infer_types=True),
    "mysql-outfile-null.csv": lambda path: CSVSource(path, escapechar="\\"),
    "xsi-nil.xml": lambda path: XMLSource(path, "row"),
    "json-orient-columns.json": pd.read_json,
    "json-keyed-by-id.json": lambda path: JSONSource(path, records="*", key_column="id"),
    "xlsx-dimension-a0.xlsx": ExcelSource,
    "xlsx-zero-format.xlsx": ExcelSource,
    "xml-concatenated.xml": lambda path: XMLSource(path, "grant"),
    "xml-control-char.xml": lambda path: XMLSource(path, "i", strict=False),
    "xml-mixed-content.xml": lambda path: (
        XMLSource(path, "study") | SelectFields(["s.site.code", "s.day"])
    ),
    "xml-prefix-varies.xml": lambda path: XMLSource(path, "P", namespaces="strip"),
    "currency-nbsp.csv": lambda path: (
        CSVSource(path)
        | CastTypes(dict.fromkeys("abc", float))
        | CastTypes({"d": float}, percent=True)
    ),
    "sqlcmd.csv": pd.read_csv,
    "totals-row.csv": lambda path: CSVSource(path, skip_rows=1, skip_footer=2),
}


def path_of(name):
    return FOLDER / "inputs" / name


def recorded(name):
    cases = json.loads((FOLDER / "inputs.json").read_text(encoding="utf-8"))
    return next(case["rows"] for case in cases if case["file"] == name)


@pytest.mark.parametrize("name", READERS)
def test_a_file_gives_its_recorded_rows(name):
    expected = recorded(name)
    table = READERS[name](path_of(name)).to_arrow()
    assert table.select(list(expected[0])).to_pylist() == expected


def test_nan_and_infinity_are_floats():
    expected = [repr(float(row["x"])) for row in recorded("json-nan-lines.jsonl")]
    assert [repr(row["x"]) for row in JSONSource(path_of("json-nan-lines.jsonl"))] == expected


def test_a_web_page_named_as_a_workbook():
    rows = ExcelSource(path_of("xls-is-html.xls"), infer_types=True)
    assert [{**row, "day": str(row["day"])} for row in rows] == recorded("xls-is-html.xls")


def test_a_named_zone_outranks_the_option():
    cast = CastTypes({"at": datetime}, time_zone="Asia/Tokyo", date_format="%Y-%m-%d %H:%M:%S %Z")
    rows = CSVSource(path_of("zone-name-utc.csv")) | cast
    found = [{"at": row["at"].astimezone(timezone.utc).isoformat()} for row in rows]
    assert found == recorded("zone-name-utc.csv")


def test_a_century_is_asked_about_and_the_answer_works():
    source = CSVSource(path_of("oracle-dates.csv"))
    with pytest.raises(CastError, match="first_year=1950"):
        (source | CastTypes({"BORN": date})).collect()
    rows = source | CastTypes({"BORN": date}, first_year=1950)
    assert [row["BORN"] for row in rows] == [date(1955, 10, 31), date(1970, 1, 1)]


def test_a_repeated_hour_is_asked_about():
    cast = CastTypes({"at": datetime}, time_zone="America/Denver")
    with pytest.raises(CastError, match="ambiguous="):
        (CSVSource(path_of("dst-repeated-hour.csv")) | cast).collect()


@pytest.mark.parametrize(
    ("name", "read", "said"),
    [
        ("xlsx-two-row-header-wide.xlsx", ExcelSource, "header="),
        ("xml-control-char.xml", lambda path: XMLSource(path, "i"), "&#x1F;"),
    ],
)
def test_what_cannot_be_read_whole_is_refused(name, read, said):
    with pytest.raises(ParseError, match=said):
        read(path_of(name)).collect()
