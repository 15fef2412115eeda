"""The readers of frames and their sessions, against pandas."""

import gzip
import io
from datetime import date

import pandas
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tamis
import tamis.frame as pd
from pandas.testing import assert_frame_equal

CSV = """\
id,name,amount,count,paid,day,empty
3,Ada,1.5,7,True,2025-01-31,
1,"Li, Bo",-999,NA,False,NA,
2,,2e3,-999,True,2024-02-29,
"""
BODY = CSV.partition("\n")[2]
NAMES = list("abcdefg")
LINES = '{"id":1,"name":"a","n":1,"on":"2025-01-31"}\n{"id":2,"name":null,"on":"2025-02-01"}\n'
XML = "<r><o id='1'><n>2.5</n><s>a</s><k>4</k></o><o id='2'><n>3</n><s>b</s></o></r>"


def same(frame, expected):
    assert_frame_equal(frame.to_pandas(), expected)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (CSV, {}),
        (CSV.replace(",", ";"), {"sep": ";"}),
        (CSV.replace(",", "\t"), {"sep": "\t"}),
        (CSV.replace(",", "|"), {"delimiter": "|"}),
        (CSV, {"header": 0}),
        ("@id,id\n1,2\n", {"dtype": {"id": str}}),
        (f"title\nsubtitle\n{CSV}", {"skiprows": (1, 0), "usecols": (0, 2)}),
        (CSV, {"header": 0, "names": NAMES}),
        (BODY, {"names": NAMES}),
        (BODY, {"header": None}),
        (BODY, {"header": None, "usecols": [2, 0], "index_col": 0, "dtype": {2: "float32"}}),
        (f"title\n\nsubtitle\n{CSV}", {"header": 2}),
        (f"title\n\nsubtitle\n{CSV}", {"skiprows": 3}),
        (f"title\n\nsubtitle\n{CSV}", {"skiprows": 1, "header": 1}),
        (CSV, {"usecols": ["amount", "id"]}),
        (CSV, {"usecols": [3, 1]}),
        (CSV, {"usecols": lambda name: "a" in name and name != "day"}),
        (CSV, {"dtype": {"id": str, "amount": "float32", "count": float, "absent": int}}),
        (CSV, {"dtype": {"id": "int8", "count": "Int64", "paid": "boolean", "name": "category"}}),
        (CSV, {"dtype": {"name": "string", "empty": str}}),
        ("a,b\n007,1.50\n,2\n", {"dtype": str}),
        ("a,b\n007,1\n8,0\n", {"dtype": {"a": int, "b": bool}}),
        ("a,b\n1,2\n", {"dtype": float}),
        (CSV, {"parse_dates": ["day"]}),
        (CSV, {"parse_dates": [5]}),
        (CSV, {"parse_dates": True, "index_col": "day"}),
        ("a,b\n20250131,1\n", {"parse_dates": ["a"], "date_format": "%Y%m%d"}),
        ("a,b\n03/04/2025,1\n", {"parse_dates": ["a"], "dayfirst": True}),
        (CSV, {"na_values": -999}),
        (CSV, {"na_values": ["Ada", "-999.0"]}),
        (CSV, {"na_values": {"count": -999, "name": ["Ada"]}}),
        ("a,b\n1,*\n*,x\nNA,y\n", {"na_values": {"a": "*", "absent": 1}}),
        ("a,b\nx,1\ny,2\n", {"dtype": {"a": pandas.CategoricalDtype(["y", "x", "z"], True)}}),
        (BODY, {"usecols": [0, 2], "names": ["n", "x"], "dtype": {"n": float}, "index_col": "x"}),
        (f"title\n\n{CSV}", {"skiprows": range(2), "low_memory": False, "engine": "c"}),
        ("#a\ntitle\na,b\n1,2\n", {"comment": "#", "header": 1}),
        ("a,b\n10,x\n*,*\n9,y\n", {"dtype": "category", "na_values": {"a": "*", "b": "*"}}),
        (",a\nx,1\n", {"index_col": 0}),
        (CSV, {"nrows": 1}),
        ("a,b\n1,2\nx,3\n", {"nrows": 1}),
        ("a;b\n1,5;x\n2;y\n", {"sep": ";", "decimal": ","}),
        ('a,b,c,d\n"1,234","1,000.5","x,y",1\n5,NA,z,2\n', {"thousands": ","}),
        ("a;b\n1.234;1.000,5\n5;2,5\n", {"sep": ";", "thousands": ".", "decimal": ","}),
        (CSV, {"index_col": 0}),
        (CSV, {"index_col": ["id", "name"]}),
        (CSV, {"index_col": False}),
        (CSV, {"index_col": 0, "usecols": ["name", "amount"]}),
        ("a,a,\n1,2,3\n", {}),
        ("a,b\n1,2\n3,4\nTotal,6\n", {"skipfooter": 1, "engine": "python"}),
        ("a,b\n1,2\n3,4\nTotal,6\n", {"skipfooter": 0}),
        ("a,b\n#note\n1,'x,y'\n", {"comment": "#", "quotechar": "'"}),
    ],
)
def test_csv_equals_pandas(write, text, options):
    path = write("in.csv", text)
    same(pd.read_csv(path, **options), pandas.read_csv(path, **options))


@pytest.mark.parametrize(
    "text",
    [
        "a,b\n1,2 # two, or so\n3,4\n",
        'a,b# "names\r\n"x # y",v# it\'s "open\r\n2,5" nail#z\r\n3,w#',
        "a,b\n1#,2\n3,#4\n5,6\n",
        "a\n1\n2\n\n3 # the last of them\n",
        "a,b\n" + '1,"x\n#y"\n#z\n2,w # "\n3,plain\n' * 2000,
    ],
    ids=["numbers", "quotes", "short rows", "last row", "many blocks"],
)
def test_a_comment_ends_its_line(write, tuning, text):
    tuning(run_size=4096)
    path = write("in.csv", text.encode())
    same(pd.read_csv(path, comment="#"), pandas.read_csv(path, comment="#"))


@pytest.mark.parametrize("name", ["whole", "fraction", "flag", "mixed", "day"])
def test_categories_have_the_type_that_pandas_gives_them(write, name):
    rows = "10,10.5,True,x,2024-01-02\n9,,False,1,2024-01-01\n,2.5,,2,\n10,2.5,True,x,\n"
    path = write("in.csv", f"whole,fraction,flag,mixed,day\n{rows}")
    ours, theirs = pd.read_csv(path, dtype="category"), pandas.read_csv(path, dtype="category")
    assert ours[name].cat.categories.tolist() == theirs[name].cat.categories.tolist()
    same(ours[[name]].sort_values(name), theirs[[name]].sort_values(name, kind="stable"))


def test_kinds_of_input(write):
    text = "a,b\n1,é\n"
    expected = pandas.read_csv(io.StringIO(text))
    same(pd.read_csv(io.StringIO(text)), expected)
    same(pd.read_csv(io.BytesIO(text.encode()), usecols=[0, 1]), expected)
    same(pd.read_csv(io.BytesIO(f"x\n{text}".encode()), header=1), expected)
    same(pd.read_csv(write("in.csv.gz", gzip.compress(text.encode()))), expected)
    same(pd.read_csv(write("old.csv", text.encode("cp1252")), encoding="cp1252"), expected)


def test_a_late_value_decides_the_type(write, tuning):
    tuning(block_size=1024, run_size=2048)
    path = write("in.csv", "a,b,c\n" + "1,2,3\n" * 5000 + "1.5,,x\n")
    same(pd.read_csv(path), pandas.read_csv(path, low_memory=False))


def test_reading_runs_nothing(write):
    frame = pd.read_csv(write("in.csv", "a,b\n" + "1,2\n" * 500_000 + "1,2,3\n"), usecols=["a"])
    assert list(frame.columns) == ["a"]
    with pytest.raises(tamis.ParseError, match="line 500002"):
        frame.collect()


def test_a_bad_date_is_located(write):
    frame = pd.read_csv(write("in.csv", "a,b\n2025-01-31,1\nsoon,2\n"), parse_dates=["a"])
    with pytest.raises(tamis.CastError, match=r"line 3.*soon"):
        frame.collect()


@pytest.mark.parametrize(
    "options",
    [
        {"dtype_backend": "pyarrow"},
        {"dtype": complex},
        {"row_tag": "a"},
    ],
    ids=str,
)
def test_unsupported_arguments(options):
    with pytest.raises(pd.UnsupportedOperationError):
        pd.read_csv(CSV.encode(), **options)


@pytest.mark.parametrize(
    "options",
    [{"usecols": ["nope"]}, {"index_col": 9}, {"sep": ",", "delimiter": ","}, {"header": 9}],
    ids=str,
)
def test_bad_arguments(options):
    with pytest.raises(ValueError):
        pd.read_csv(CSV.encode(), **options)


def test_a_missing_file(tmp_path):
    for reader in (pd.read_csv, pd.read_json, pd.read_xml, pd.read_parquet):
        with pytest.raises(FileNotFoundError):
            reader(tmp_path / "absent")


@pytest.mark.parametrize("options", [{}, {"nrows": 1}, {"dtype": {"id": "float64"}}], ids=str)
def test_json_lines(write, options):
    path = write("in.jsonl", LINES)
    same(pd.read_json(path, lines=True, **options), pandas.read_json(path, lines=True, **options))


def test_json_records_and_dates():
    frame = pd.read_json(
        b'{"data":[{"a":"7","d":"2025-01-31"}]}', records="data", dtype=False, parse_dates=["d"]
    )
    same(frame, pandas.DataFrame({"a": ["7"], "d": pandas.to_datetime(["2025-01-31"])}))


@pytest.mark.parametrize("options", [{}, {"dtype": {"id": str}}, {"names": list("wxyz")}], ids=str)
def test_xml(write, options):
    path = write("in.xml", XML)
    expected = pandas.read_xml(path, parser="etree", dtype=options.get("dtype"))
    expected.columns = options.get("names", expected.columns)
    same(pd.read_xml(path, row_tag="o", **options), expected)


def test_a_crystal_report_is_recognised():
    field = '<Field Name="N" FieldName="{T.Number}"><Value>7</Value></Field>'
    report = f"<CrystalReport><Details><Section>{field}</Section></Details></CrystalReport>"
    same(pd.read_xml(report.encode()), pandas.DataFrame({"N": [7]}))
    same(pd.read_xml(io.StringIO(report), names="field"), pandas.DataFrame({"T.Number": [7]}))


def test_parquet_files_globs_and_folders(tmp_path, write):
    table = pandas.DataFrame({"a": [1, 2, 3, 4], "b": ["w", None, "y", "z"]})
    table[:2].to_parquet(tmp_path / "0.parquet", index=False)
    table[2:].to_parquet(tmp_path / "1.parquet", index=False)
    write("_SUCCESS", "")
    same(pd.read_parquet(tmp_path / "0.parquet"), table[:2])
    same(pd.read_parquet(tmp_path / "*.parquet", columns=["b", "a"]), table[["b", "a"]])
    same(pd.read_parquet(tmp_path, index="a"), table.set_index("a"))


def test_hive_partitions(tmp_path):
    rows = {"n": [1, 2, 3, 4], "year": [2024, 2024, 2025, 2025], "city": ["a/b c", None, "é", "x"]}
    root = tmp_path / "run=1"
    pq.write_to_dataset(pa.table(rows), root, partition_cols=["year", "city"])
    expected = pandas.DataFrame(rows)
    same(pd.read_parquet(root, order_by="n"), expected)
    same(pd.read_parquet(root, order_by="n", hive_partitioning=False), expected[["n"]])
    found = pd.read_parquet(root / "*/*/*.parquet", hive_partitioning=True, source_column="file")
    assert list(found.columns) == ["n", "file", "run", "year", "city"]
    assert found[found["year"] == 2025]["n"].sum() == 7


def test_a_partitioned_folder_of_text(write):
    write("logs/day=01/a.csv", "a,b\n1,2\n")
    folder = write("logs/day=02/a.csv", "b,a\n4,3\n").parents[1]
    same(pd.read_csv(folder), pandas.DataFrame({"a": [1, 3], "b": [2, 4], "day": ["01", "02"]}))


def test_from_pandas_keeps_labels_and_dtypes():
    table = pandas.DataFrame(
        {
            "f": [1.5, float("nan")],
            7: pandas.array([2**60 + 1, None], "Int64"),
            "b": pandas.array([None, True], "boolean"),
            "c": pandas.Categorical(["y", "x"], categories=["x", "y", "z"]),
            "s": ["a", None],
            "t": pandas.to_datetime(["2025-01-31", None], utc=True),
        },
        index=["p", "q"],
    )
    frame, expected = pd.from_pandas(table), table.copy()
    table.loc["p", "f"] = 0.0
    same(frame, expected)
    assert frame.to_arrow()["f"].null_count == 1
    assert pd.from_pandas(table[[]]).shape == (2, 0)


def test_from_arrow_reads_a_stream_more_than_once():
    table = pa.table({"a": [2, 1], "b": ["x", "y"]})
    frame = pd.from_arrow(table.to_reader(), order_by="a", index="b")
    for _ in range(2):
        same(frame, table.to_pandas().sort_values("a").set_index("b"))
    with pytest.raises(TypeError):
        pd.from_arrow("in.arrow")


def test_a_pipeline_keeps_its_types():
    pipeline = tamis.CSVSource(b"a,b\n1,2025-01-31\n") | tamis.CastTypes({"b": date})
    assert pipeline.to_frame().to_arrow().equals(pipeline.to_arrow())


@pytest.mark.parametrize(
    ("limit", "size"), [("500MB", 500_000_000), ("1.5 gib", 3 << 29), (1 << 30, 1 << 30)]
)
def test_memory_limits(limit, size):
    assert pd.connect(memory_limit=limit)._settings["memory_limit"] == size


def test_bad_settings():
    for options in ({"memory_limit": "lots"}, {"memory_limit": 0}, {"threads": 0}):
        with pytest.raises(tamis.PlanError):
            pd.connect(**options)
    with pytest.raises(ValueError, match="fallback"):
        pd.connect(fallback="polars")


def test_a_closed_session(tmp_path):
    with pd.connect(memory_limit="100MB", threads=1, temp_directory=tmp_path / "spill") as session:
        frame = session.read_csv(CSV.encode(), order_by="id")
        assert list(frame.collect()["id"]) == [1, 2, 3]
    for action in (
        frame.collect,
        lambda: session.read_csv(b"a\n"),
        lambda: session.sql("SELECT 1"),
    ):
        with pytest.raises(pd.SessionClosedError):
            action()


PEOPLE = pandas.DataFrame(
    {"a": [1, 2, 3, 4], "b": [2.0, None, 1.0, 4.0], "the name": ["x&y", "@b", None, "z"]},
).assign(s=["p", "q", "r", "p"], key=[40, 30, 20, 10])


@pytest.mark.parametrize(
    "text",
    [
        "a > 1 and b < 4",
        "a > 3 | b < 2 & a != 1",
        "not a > 2",
        "~(a == b)",
        "1 < a <= 3",
        "-a + b * 2 >= a ** 2 % 3",
        "abs(a - 3) < inf and a // 2 == 1",
        "`the name` == 'x&y' or `the name` == \"@b\"",
        "a in (1, 4)",
        "s not in ['p']",
        "s == ['q', 'r']",
        "'p' in s",
        "a in @wanted and a > @least",
        "b.isna() or s.str.startswith('r')",
        "key > 20",
        "index < 20",
    ],
)
def test_query_equals_pandas(text):
    variables = {"wanted": [1, 2, 3], "least": 1}
    found = pd.from_pandas(PEOPLE, index="key").query(text, local_dict=variables)
    same(found, PEOPLE.set_index("key").query(text, local_dict=variables, engine="python"))


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("nope > 1", NameError),
        ("a > @nope", NameError),
        ("a >", SyntaxError),
        (" ", ValueError),
        ("1 < 2", ValueError),
        ("a is None", pd.UnsupportedOperationError),
        ("a.__class__", pd.UnsupportedOperationError),
        ("[x for x in a]", pd.UnsupportedOperationError),
    ],
)
def test_bad_queries(text, error):
    with pytest.raises(error):
        pd.from_pandas(PEOPLE).query(text)


def test_the_input_may_be_named_as_in_pandas_or_as_path():
    for keyword in ("filepath_or_buffer", "path"):
        assert pd.read_csv(**{keyword: b"a\n1\n"}).a.tolist() == [1]
