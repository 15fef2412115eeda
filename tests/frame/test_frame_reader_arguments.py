"""The everyday arguments of the readers, against pandas."""

import collections
import datetime
import gzip
import io

import openpyxl
import pandas
import pytest
import tamis.frame as pd
from parity import MIXED, assert_same

PLAIN = "id,name,ok,day\n1,Ann,yes,2024-01-31\n2,NA,no,2024-02-01\n3,,yes,\n4,Di,no,2024-03-05\n"
UNITS = 'a,b\nm,kg\n1,"x\ny"\n\n3,5" nail\n4,z\n'


def same(reader, given, **options):
    def source():
        return io.StringIO(given) if isinstance(given, str) else io.BytesIO(given)

    expected = getattr(pandas, reader)(source(), **options)
    assert_same(getattr(pd, reader)(source(), **options), expected)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (PLAIN, {"converters": {"name": str.lower, 0: lambda text: int(text) * 2}}),
        (PLAIN, {"converters": {"name": len}, "nrows": 3, "index_col": "name"}),
        (PLAIN, {"true_values": ["yes"], "false_values": ["no"]}),
        (PLAIN, {"true_values": ["yes"]}),
        (PLAIN, {"skiprows": lambda number: number % 2}),
        (PLAIN, {"skiprows": range(1, 3), "usecols": lambda name: len(name) == 2}),
        (PLAIN, {"names": range(4), "header": 0, "index_col": 0, "dtype": {1: "string"}}),
        (PLAIN, {"names": ["x", "y", "z"], "skiprows": 1}),
        (PLAIN, {"names": ["x", "y", "z"], "header": 0}),
        (PLAIN, {"dtype": "unicode", "nrows": 2.0, "index_col": -1}),
        (PLAIN, {"dtype": object}),
        (PLAIN, {"dtype": collections.defaultdict(lambda: "string", id="float32")}),
        (PLAIN, {"parse_dates": ["day"], "date_format": {"day": "%Y-%m-%d"}}),
        (PLAIN, {"parse_dates": ["day"], "date_format": "ISO8601"}),
        (PLAIN, {"parse_dates": True, "index_col": ["ok", "day"]}),
        (PLAIN, {"parse_dates": True, "index_col": 0}),
        (PLAIN, {"lineterminator": "\n", "low_memory": False, "dialect": "excel"}),
        (UNITS, {"skiprows": [1]}),
        (UNITS, {"skiprows": [1, 2, 4]}),
        (UNITS, {"skiprows": [1], "skip_blank_lines": False}),
        ("a\n1\n\n3\n", {"skip_blank_lines": False}),
        ("a,b\n1,2\n3,4,5\n6,7\n", {"on_bad_lines": "skip"}),
        ('a,b\n"1,2"\n', {"quoting": 3}),
        ("a  b\n1   2\n", {"sep": " ", "skipinitialspace": True}),
        ("    A    B\nx  1.5  2\ny  3  4\n", {"sep": r"\s+"}),
        ("a,b\nx,1,2\ny,3,4\n", {}),
        (
            "a;b\n1,5;01.02.2024\n",
            {"sep": ";", "decimal": ",", "parse_dates": [1], "dayfirst": True},
        ),
        (b"a\nx\xff\n", {"encoding_errors": "replace"}),
        (b"a\n\x92\xe9\n", {"encoding": "latin1"}),
        (b"a\n\xe9\n", {"encoding": "unicode_escape"}),
        (b"a\n\x82\n", {"encoding": "cp850"}),
        (gzip.compress(b"a\n1\n", mtime=0), {"compression": "gzip"}),
    ],
)
def test_read_csv(text, options):
    same("read_csv", text, **options)


def test_rows_are_skipped_throughout_a_long_file():
    text = "n,s\n" + "".join(f'{n},"a\nb"\n' for n in range(200_000))
    same("read_csv", text, skiprows=[1, 120_000])


def test_read_table():
    same("read_table", "a,b\tc\n1,2\t3\n")
    same("read_table", "1|x\n", sep="|", header=None)


def test_a_long_row_is_warned_of():
    with pytest.warns(pandas.errors.ParserWarning, match="line 3"):
        frame = pd.read_csv(b"a,b\n1,2\n3,4,5\n6\n", on_bad_lines="warn")
    assert frame.a.tolist() == [1, 6]


@pytest.mark.parametrize("options", [{}, {"index_col": "id"}, {"nrows": 0}])
@pytest.mark.parametrize("size", [1, 3, 4])
def test_chunks(size, options):
    def chunks(library):
        given = {"usecols": ["id", "ok"], "chunksize": size, **options}
        with library.read_csv(io.StringIO(PLAIN), **given) as reader:
            return [chunk for chunk in reader if len(chunk)]

    assert_same(chunks(pd), chunks(pandas))


def test_chunks_of_any_size():
    def taken(library):
        reader = library.read_csv(io.StringIO(PLAIN), usecols=[0], iterator=True)
        return [reader.get_chunk(1), reader.read(2), reader.get_chunk(), next(reader, "end")]

    assert_same(taken(pd), taken(pandas))


FIXED = "name   n   when\nZoë    1.5 2024\n\nAl Bo      2025\n"


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"widths": [7, 4]},
        {"colspecs": [(0, 2), (11, None)], "skiprows": 1, "names": ["a", "b"]},
    ],
)
def test_read_fwf(options):
    same("read_fwf", FIXED.replace("\n\n", "\n"), **options)


TYPES = """[
{"n":"1","f":"1.5","whole":1.0,"date":"2024-01-31","seen_at":1700000000000,"t":1700000000},
{"n":"-2","f":null,"whole":2.0,"date":null,"seen_at":1700000001000,"t":1700000001}]"""


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (TYPES, {}),
        (TYPES, {"dtype": False, "convert_dates": False}),
        (TYPES, {"convert_dates": ["t"], "keep_default_dates": False}),
        (TYPES, {"dtype": {"n": str}}),
        ('[{"date":"soon","run_time":5}]', {}),
        ('{"a":{"1700000000000":1,"1700000001000":2}}', {}),
        ('{"x":1,"y":2}', {"typ": "series"}),
        ('{"x":1,"y":"a"}', {"typ": "series"}),
        ('{"x":1,"y":"a"}', {"orient": "index"}),
        ('{"page":1,"tags":["a",2]}', {}),
        ('{"data":[{"a":1},{"a":2}]}', {}),
        ('[{"1":1,"2":2}]', {}),
        ("[1.5,null]", {"typ": "series"}),
        ('{"name":"n","index":[3],"data":["x"]}', {"typ": "series", "orient": "split"}),
    ],
)
def test_read_json(text, options):
    same("read_json", text, **options)


def test_json_is_not_converted_where_that_would_lose_something():
    rows = b'{"code":"007","late":"1"}\n' * 200 + b'{"code":"8","late":"x"}\n'
    last = pd.read_json(rows, lines=True).tail(201).iloc[[0, -1]]
    assert last.to_dict("list") == {"code": ["007", "8"], "late": ["1", "x"]}


def test_chunks_of_json():
    text = '{"a":1}\n{"a":2}\n{"a":3}\n'
    found = [
        list(one.read_json(io.StringIO(text), lines=True, chunksize=2)) for one in (pd, pandas)
    ]
    assert_same(*found)


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


YEARS = [["k", "j", 2023, "2024"], ["a", "x", 1, 2.5], [None, "y", 3, None], ["b", "x", 5, 1.0]]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"index_col": [0, 1]},
        {"skiprows": [1, 2], "usecols": "A:C"},
        {"converters": {"j": str.upper, 2023: str}},
        {"true_values": ["x"], "false_values": ["y"], "dtype": {2023: float}},
    ],
)
def test_read_excel(options):
    same("read_excel", workbook(years=YEARS), **options)


@pytest.mark.parametrize("options", [{}, {"header": None}, {"nrows": 2}, {"dtype": {"x": str}}])
def test_cells_of_several_types(options):
    mixed = [1, "a", 2.5, "NA", None, True, datetime.datetime(2024, 1, 31), datetime.time(9), "7"]
    rows = [["x", "y"], *([cell, "text"] for cell in mixed[: 5 if "dtype" in options else None])]
    same("read_excel", workbook(mixed=rows), **options)


def test_an_excel_file():
    days = [["k", datetime.datetime(2024, 1, 31)], ["a", 1]]
    data = workbook(years=YEARS, days=days)
    with pd.ExcelFile(io.BytesIO(data)) as book:
        assert book.sheet_names == ["years", "days"]
        assert_same(book.parse("days"), pandas.read_excel(io.BytesIO(data), "days"))
        assert_same(pd.read_excel(book, nrows=1).k, pandas.Series(["a"], name="k"))


@pytest.mark.parametrize(
    "options",
    [
        {"filters": [("i", ">", 0), ("k", "!=", "a")], "columns": ["f"]},
        {"filters": [[("k", "in", ["a", "c"])], [("g", "=", 3)]]},
        {"filters": [("k", "not in", ["a"])]},
    ],
)
def test_read_parquet(options):
    same("read_parquet", MIXED.to_parquet(), **options)


@pytest.mark.parametrize("table", [MIXED, MIXED.set_index("k"), MIXED[:0]])
def test_feather(table, tmp_path):
    table.to_feather(tmp_path / "theirs")
    assert_same(pd.read_feather(tmp_path / "theirs"), table)
    assert_same(pd.read_feather(tmp_path / "theirs", columns=["f"]), table[["f"]])
    pd.from_pandas(table).to_feather(tmp_path / "ours")
    assert_same(pandas.read_feather(tmp_path / "ours"), table)


@pytest.mark.parametrize("name", ["a.pkl", "a.pkl.gz", "a.zip"])
def test_pickles(name, tmp_path):
    pd.from_pandas(MIXED).f.to_pickle(tmp_path / name)
    assert_same(pandas.read_pickle(tmp_path / name), MIXED.f)
    assert_same(pd.read_pickle(tmp_path / name).collect(), MIXED.f)
