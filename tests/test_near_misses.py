"""What was probably meant otherwise is an error, and not a column of nulls or a wrong answer."""

import pandas
import pytest
import tamis.frame
from tamis import (
    CastError,
    CSVSource,
    FilterRows,
    IterSource,
    JSONSource,
    PlanError,
    XMLSource,
    col,
)

ITEM = b"<r><i><qty>1</qty><tag>x</tag><lat>5</lat><Amt><Value>2</Value></Amt></i></r>"


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("qyt", "qty"),
        ("tags", "tag"),
        ("Amt/Value", "Amt.Value"),
        ("amt_value", "Amt.Value"),
        ("Value", "Amt.Value"),
    ],
)
def test_a_name_in_a_schema(name, meant):
    with pytest.raises(PlanError, match=f'did you mean "{meant}"'):
        XMLSource(ITEM, "i", schema={name: str}).collect()
    [row] = XMLSource(ITEM, "i", schema={name: str, meant: str}).collect()
    assert row[name] is None
    assert row[meant] is not None


def test_an_index_in_a_schema():
    with pytest.raises(PlanError, match='did you mean "a"'):
        JSONSource(b'{"a":[1]}', schema={"a[0]": int}).collect()


def test_another_short_name_is_just_absent():
    assert XMLSource(ITEM, "i", schema={"alt": int}).collect() == [{"alt": None}]


def test_uncast_dates_against_a_quoted_date():
    later = FilterRows(col("day") > "2024-01-01")
    for spelt in [b"03/01/2024\n25/12/2023", b"Dec 25 2023"]:
        with pytest.raises(CastError, match="another as dates"):
            (CSVSource(b"day\n" + spelt) | later).collect()
    days = ["2024-01-01 00:00", "2023-12-25", "2024-01-03", "soon"]
    kept = (CSVSource("\n".join(["day", *days]).encode()) | later).collect()
    assert [row["day"] for row in kept] == [day for day in days if day > "2024-01-01"]


@pytest.mark.parametrize(
    "value", [pandas.Timestamp(1, tz="UTC"), pandas.Timestamp(1), pandas.Timedelta(1)]
)
def test_pandas_times_keep_their_nanoseconds(value):
    assert IterSource([{"a": value}, {}]).to_pandas()["a"][0] == value


@pytest.mark.parametrize("values", ["$950.00\n$1200.50", "9%\n10%", '950.00\nN/A\n"1,200.50"'])
def test_the_largest_of_uncast_amounts_in_sql(write, values):
    path = write("a.csv", f"a\n{values}\n")
    with pytest.raises(CastError, match="another as numbers"):
        tamis.frame.connect().sql(f"SELECT max(a) FROM '{path}'").to_arrow()


def test_days_as_excel_counts_them_are_not_offered_a_unit():
    with pytest.raises(CastError) as caught:
        (CSVSource(b"day\n45316\n") | tamis.CastTypes({"day": "date32"})).collect()
    assert "unit=" not in caught.value.hint
