"""What the readers take for null, and the rows that they keep or pad, against pandas."""

import io
import random

import openpyxl
import pandas
import pytest
import tamis
import tamis.frame as pd
from parity import assert_same

#: As the manual of `pandas.read_csv` lists them.
WORDS = [
    *("#N/A", "#N/A N/A", "#NA", "-1.#IND", "-1.#QNAN", "-NaN", "-nan", "1.#IND", "1.#QNAN"),
    *("<NA>", "N/A", "NA", "NULL", "NaN", "None", "n/a", "nan", "null", ""),
]
NEAR_WORDS = ["none", "Null", "NAN", "na", " NA", "NULLS", "\\N", "-"]
TABLE = 'text,n,flag,day\nok,1,True,2025-01-31\nNULL,NA,False,None\n"",3,True,\nx,-1,True,NA\n'
OPTIONS = [
    {},
    {"dtype": str},
    {"dtype": {"text": "category"}},
    {"keep_default_na": False},
    {"keep_default_na": False, "dtype": str},
    {"keep_default_na": False, "na_values": [""]},
    {"keep_default_na": False, "na_values": ["NA", "x"]},
    {"keep_default_na": False, "na_values": {"n": ["NA"], "text": ["x", ""]}},
    {"na_values": ["x", -1]},
    {"na_values": {"text": "x", "n": -1}},
    {"na_filter": False},
    {"na_filter": False, "na_values": ["x"]},
    {"parse_dates": ["day"]},
]


def check_csv(text, **options):
    assert_same(
        pd.read_csv(text.encode(), **options), pandas.read_csv(io.StringIO(text), **options)
    )


def workbook(rows):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(buffer)
    return buffer.getvalue()


@pytest.mark.parametrize("other", ["ok", "7", "2.5", "2025-01-31"])
def test_every_null_word(other, every_tuning):
    check_csv("a,b\n" + "".join(f"{word},1\n" for word in [other, *WORDS, other]))


def test_words_that_are_only_like_them_stay():
    check_csv("a,b\n" + "".join(f"{word},1\n" for word in NEAR_WORDS))


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_options_for_nulls(options):
    check_csv(TABLE, **options)


def test_filters_and_groups_see_the_nulls():
    ours, theirs = (library.read_csv(io.StringIO(TABLE)) for library in (pd, pandas))
    for body in (
        lambda d: d[d.text.isna()],
        lambda d: d[d.text == "NULL"],
        lambda d: d.groupby("text").size(),
        lambda d: d.text.str.len(),
        lambda d: d.count(),
    ):
        assert_same(body(ours), body(theirs))
    assert "Outside the scan: nothing" in ours[ours.text.isna()].explain("physical")


@pytest.mark.parametrize("options", [{}, {"dtype": str}, {"dtype": {"c": "category"}}], ids=str)
def test_na_stays_among_two_letter_codes(options, every_tuning):
    found = pd.read_csv(b"c,n\nNA,1\nFR,2\nNULL,3\n,4\nNA,5\n", **options).c.collect()
    assert found.astype(object).fillna("null").tolist() == ["NA", "FR", "null", "null", "NA"]


def test_na_among_codes_is_null_when_asked():
    check_csv("c,n\nNA,1\nFR,2\n", na_values=["NA"])
    check_csv("c,n\nNA,1\nFR,2\n", na_values={"c": ["NA"]})


def test_the_whole_column_decides_whether_it_is_codes(tuning):
    tuning(block_size=1024, run_size=2048)
    rows = random.Random(1).choices(["FR,1\n", "NA,2\n", "US,3\n"], k=5000)
    check_csv("c,n\n" + "".join(rows) + "France,4\n")
    late = pd.read_csv(("c,n\n" + "NA,1\n" * 5000 + "FR,2\n").encode())
    assert late.c.value_counts().to_dict() == {"NA": 5000, "FR": 1}


def test_leading_zeros_and_plus_signs_stay():
    found = pd.read_csv(b"zip,phone\n02035,+331\nNULL,N/A\n").fillna("null").to_dict("list")
    assert found == {"zip": ["02035", "null"], "phone": ["+331", "null"]}


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("a,b,c\n1,x,2\n3,y\n4\n5,z,6\n", {}),
        ("a,b,c\r\n1,x,2\r\n3,y\r\n", {}),
        ("a,b,c\n1,x,2\n3,y\n", {"keep_default_na": False}),
        ("a,b\n1,x\n,\n\n2,y\n,\n", {}),
        ("a;b;c\n1;x;2\n;\n;;\n3;y;4", {"sep": ";"}),
        (",\n1,2\n", {"header": None}),
    ],
)
def test_short_rows_are_padded_and_rows_of_delimiters_kept(text, options, every_tuning):
    check_csv(text, **options)


def test_a_short_last_line_without_a_line_end_may_be_cut(every_tuning):
    text = "a,b,c\n1,x,2\n3,y"
    with pytest.raises(tamis.ParseError, match="line 3"):
        pd.read_csv(text.encode()).collect()
    assert_same(pd.read_csv(text.encode(), short_rows="pad"), pandas.read_csv(io.StringIO(text)))


def test_short_rows_can_be_errors():
    with pytest.raises(tamis.ParseError, match="line 2"):
        pd.read_csv(b"a,b\n1\n2,3\n", short_rows="error").collect()


def test_a_footer_is_not_padded_into_data(every_tuning):
    table = "id,n\n1,2\n3,4\n"
    found = pd.read_csv(f"{table}\n(2 rows affected)\n".encode())
    assert_same(found, pandas.read_csv(io.StringIO(table)))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"dtype": {"text": str}},
        {"keep_default_na": False, "usecols": ["text"]},
        {"keep_default_na": False, "na_values": ["NULL", "NA"], "usecols": ["text", "full"]},
        {"na_filter": False, "usecols": ["text"]},
        {"na_values": ["ok"]},
    ],
    ids=str,
)
def test_nulls_in_a_workbook(options):
    day = pandas.Timestamp("2025-01-31 10:00").to_pydatetime()
    data = workbook(
        [
            ["text", "n", "full", "day"],
            ["ok", 1, 1, day],
            ["NULL", "N/A", "NA", "NA"],
            [None, 3, 3, None],
            ["None", None, 4.5, day],
        ]
    )
    assert_same(pd.read_excel(data, **options), pandas.read_excel(io.BytesIO(data), **options))


def test_a_workbook_keeps_its_empty_rows_and_its_codes():
    data = workbook([["a", "b"], [1, "x"], [], ["#N/A", "y"], [2, "#N/A"]])
    assert_same(pd.read_excel(data), pandas.read_excel(io.BytesIO(data)))
    assert pd.read_excel(workbook([["c"], ["NA"], ["FR"]])).c.tolist() == ["NA", "FR"]


def test_xml_has_null_words_and_json_has_none():
    text = "<r><o><s>ok</s><n>1</n></o><o><s>NULL</s><n>N/A</n></o></r>"
    assert_same(pd.read_xml(text.encode()), pandas.read_xml(io.StringIO(text), parser="etree"))
    text = '[{"s":"ok"},{"s":"NULL"},{"s":""}]'
    assert_same(pd.read_json(text.encode()), pandas.read_json(io.StringIO(text)))
