"""`read_json` of each layout that pandas writes."""

import gzip
import io
import json

import pandas
import pytest
import tamis
import tamis.frame as pd
from parity import MIXED, assert_same

TABLE = MIXED[["id", "k", "i", "f", "b"]]
TABLES = {
    "plain": TABLE,
    "filtered": TABLE[TABLE.i > 0],
    "labelled": TABLE.set_axis(list("lkjihgfedcba")),
    "fractions": TABLE.set_axis([n + 0.5 for n in range(len(TABLE))]),
    "numbered columns": TABLE.set_axis([4, 3, 2, 1, 0], axis=1),
    "one row": TABLE.iloc[1:2],
}


def check(text, **options):
    found = pd.read_json(text.encode(), **options)
    assert_same(found, pandas.read_json(io.StringIO(text), **options))


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("orient", [None, "columns", "index", "split", "values"])
@pytest.mark.parametrize("table", TABLES)
def test_each_orient(table, orient, indent):
    check(TABLES[table].to_json(orient=orient, indent=indent), orient=orient)


@pytest.mark.parametrize(
    "text",
    [
        '{"a":[1,2],"b":["x",null]}',
        '{"a":{"x":1.5},"b":{"y":2.5,"x":null}}',
        '{"a":{"2024-01-31T10:00:00.000":1}}',
        "[[1,2.5],[3]]",
        "[1,2]",
    ],
)
def test_layouts_that_need_no_orient(text):
    check(text)


TYPED = pandas.DataFrame(
    {
        "whole": [1.0, 2.0],
        "count": pandas.array([None, 2], dtype="Int64"),
        "code": ["007", "NA"],
        "size": pandas.Categorical(["s", "l"], categories=["s", "m", "l"], ordered=True),
        "at": pandas.to_datetime(["2024-01-31 10:00", None]),
        "zoned": pandas.to_datetime(["2024-01-31", "2024-07-31"]).tz_localize("Europe/Paris"),
    }
)


@pytest.mark.parametrize("rows", [0, 2])
@pytest.mark.parametrize("index", [[], ["code"], ["code", "whole"]])
def test_a_table_has_the_types_and_the_key_of_its_schema(index, rows):
    table = TYPED.set_index(index) if index else TYPED
    check(table[:rows].to_json(orient="table"), orient="table")


@pytest.mark.parametrize("index", [True, False])
@pytest.mark.parametrize("table", ["plain", "filtered", "labelled", "fractions"])
def test_a_table_with_and_without_its_index(table, index):
    check(TABLES[table].to_json(orient="table", index=index), orient="table")


def test_the_error_for_a_wrapper_names_its_records():
    text = b'{"status": "ok", "result": {"rows": [{"a": 1}, {"a": 2}]}}'
    with pytest.raises(tamis.ParseError, match=r'records="result\.rows"'):
        pd.read_json(text)
    assert pd.read_json(text, records="result.rows", parents={"s": "status"}).to_dict("list") == {
        "s": ["ok", "ok"],
        "a": [1, 2],
    }


def test_nan_is_a_gap():
    check('[{"a": NaN}, {"a": 1.5}, {"a": -Infinity}]')


def test_a_long_compressed_document(write):
    table = pandas.DataFrame({"n": range(30_000), "s": "é"})
    text = table.to_json(force_ascii=False)
    assert_same(pd.read_json(write("a.json.gz", gzip.compress(text.encode()))), table)
    assert_same(pd.read_json(io.BytesIO(text.encode("cp1252")), encoding="cp1252"), table)


def test_options_apply():
    text = TABLES["labelled"].to_json()
    check(text, dtype={"id": "float32"})
    check(TABLE.to_json(), convert_axes=False)
    assert_same(pd.read_json(text.encode(), index="id"), TABLE.set_index("id"))


def test_a_table_without_rows_keeps_its_columns():
    found = pd.read_json(TABLE[:0].to_json().encode()).collect()
    assert (len(found), list(found.columns)) == (0, list(TABLE.columns))


def test_labels_and_numbers_stay_exact():
    found = pd.read_json(b'{"n":{"007":9007199254740993,"8":null}}').collect()
    assert (found.index.tolist(), found.n.iloc[0]) == (["007", "8"], 2**53 + 1)


def test_labels_that_are_times():
    text = MIXED.dropna(subset="t").drop_duplicates("t").set_index("t")[["i"]]
    text = text[text.index.year > 2000].to_json(date_format="iso")
    check(text)
    check('{"a":{"1700000000000":1}}')


@pytest.mark.parametrize(
    ("text", "orient"),
    [
        (TABLE.to_json(orient="split"), None),
        (TABLE.to_json(orient="table"), None),
        (TABLE.to_json(orient="records"), "split"),
        (TABLE.to_json(orient="records"), "index"),
        (TABLE.to_json(), "split"),
        (TABLE.to_json(), "table"),
        ('{"columns":["a"],"data":[[1,2]]}', "split"),
    ],
)
def test_another_layout_is_an_error(text, orient):
    with pytest.raises(tamis.ParseError, match="orient="):
        pd.read_json(text.encode(), orient=orient)


def test_what_is_not_built_is_refused(write):
    durations = pandas.DataFrame({"d": pandas.to_timedelta([1], unit="s")})
    with pytest.raises(pd.UnsupportedOperationError, match="records="):
        pd.read_json(durations.to_json(orient="table").encode(), orient="table")
    paths = [write(name, TABLE.to_json()) for name in ("a.json", "b.json")]
    with pytest.raises(pd.UnsupportedOperationError, match="several files"):
        pd.read_json(paths)


def test_records_with_nested_members_stay_records(write):
    record = {"a": {"x": 1}, "b": {"x": 2}}
    line = json.dumps(record) + "\n"
    for frame in (
        pd.read_json(line.encode(), lines=True),
        pd.read_json(line.encode(), records="."),
        pd.read_json(write("one.jsonl", line)),
    ):
        assert frame.to_dict("records") == [record]
    assert pd.read_json((line * 5000).encode()).to_dict("records") == [record] * 5000


def test_an_empty_array_among_files_of_records():
    assert pd.read_json([b"[]", b'[{"a":1}]']).to_dict("list") == {"a": [1]}


def test_a_document_that_is_cut_short_is_an_error():
    with pytest.raises(tamis.ParseError):
        pd.read_json(TABLE.to_json()[:-9].encode()).collect()
