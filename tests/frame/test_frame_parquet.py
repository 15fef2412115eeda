"""The index, labels and dtypes that pandas saves in Parquet, and folders of partitions."""

import datetime
import io
from urllib.parse import quote

import pandas
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tamis
import tamis.frame as pd
from parity import MIXED, assert_same, each

TABLE = MIXED[["id", "k", "g", "i", "t"]]
LAYOUTS = [
    lambda d: d,
    lambda d: d.set_index("id"),
    lambda d: d.set_index(["k", "t"]),
    lambda d: d.set_index("id", drop=False),
    lambda d: d.set_index("k").rename_axis(None),
    lambda d: d[d.i > 0],
    lambda d: d.sort_values("id"),
    lambda d: d.iloc[3:9],
    lambda d: d.rename_axis("row"),
    lambda d: d.groupby("g")[["i"]].sum(),
    lambda d: d.groupby("k").agg({"i": ["min", "max"]}),
    lambda d: d.pivot_table(index="k", columns="g", values="i"),
]


@each(LAYOUTS)
def test_what_pandas_saved_is_restored(body):
    data = body(TABLE).to_parquet()
    assert_same(pd.read_parquet(data), pandas.read_parquet(io.BytesIO(data)))


@each(LAYOUTS)
@pytest.mark.parametrize("index", [None, True, False])
@pytest.mark.parametrize("reader", [pandas, pd])
def test_what_a_frame_saved_is_restored(body, index, reader):
    ours, theirs = (body(d).to_parquet(index=index) for d in (pd.from_pandas(TABLE), TABLE))
    expected = pandas.read_parquet(io.BytesIO(theirs))
    if index is False:
        # pandas then drops the types and the names of the column labels as well.
        expected.columns = body(TABLE).columns
    assert_same(reader.read_parquet(io.BytesIO(ours)), expected)


def test_the_index_comes_with_any_columns():
    data = TABLE.set_index("id").to_parquet()
    assert_same(pd.read_parquet(data, columns=["i"]), TABLE.set_index("id")[["i"]])
    assert_same(pd.read_parquet(data, index="id"), TABLE.set_index("id"))
    assert_same(pd.read_parquet(data, index="k"), TABLE.set_index("k"))


def test_a_range_of_one_file_is_not_spread_over_several(tmp_path):
    TABLE[2:5].to_parquet(tmp_path / "a.parquet")
    TABLE[5:].to_parquet(tmp_path / "b.parquet")
    assert_same(pd.read_parquet(tmp_path), pandas.read_parquet(tmp_path))
    TABLE[2:5].rename_axis("row").to_parquet(tmp_path / "a.parquet")
    with pytest.raises(pd.UnsupportedOperationError, match="'row'"):
        pd.read_parquet(tmp_path)


@pytest.mark.parametrize("ordered", [True, False])
def test_saved_dtypes_are_restored(ordered):
    sizes = pandas.CategoricalDtype(["c", "a", "unused", "b", "Z"], ordered)
    table = TABLE.astype({"k": sizes, "i": "Int64"})
    assert_same(pd.read_parquet(table.to_parquet()), table)
    assert_same(
        pd.read_parquet(table.to_parquet()).sort_values("k"), table.sort_values("k", kind="stable")
    )


def test_periods_do_not_pass_for_numbers():
    data = TABLE.assign(month=TABLE.t.dt.to_period("M")).to_parquet()
    with pytest.raises(pd.UnsupportedOperationError, match="'month'"):
        pd.read_parquet(data)
    assert_same(pd.read_parquet(data, columns=["i"]), TABLE[["i"]])


@each(
    [
        lambda d: d.describe(),
        lambda d: d.describe(include="all"),
        lambda d: (d.day.describe(), d[["day"]].describe()),
    ]
)
def test_describing_dates(body):
    days = [datetime.date(2024, 1, day) for day in (1, 2, 2)]
    data = pandas.DataFrame({"day": days, "n": [1, 2, 4]}).to_parquet()
    assert_same(body(pd.read_parquet(data)), body(pandas.read_parquet(io.BytesIO(data))))


def partition(root, folder, **columns):
    (root / folder).mkdir(parents=True)
    pq.write_table(pa.table(columns), root / folder / "part.parquet")


@pytest.mark.parametrize(
    ("folder", "own"),
    [("year=2024", 2023), ("year=2024", "2023"), ("year=__HIVE_DEFAULT_PARTITION__", 2023)],
)
def test_a_folder_that_contradicts_its_file(tmp_path, folder, own):
    partition(tmp_path, folder, year=[own], n=[1])
    with pytest.raises(tamis.PlanError, match=r"part\.parquet.*2023"):
        pd.read_parquet(tmp_path)
    with pytest.raises(tamis.PlanError, match="2023"):
        pd.connect().sql(f"SELECT * FROM '{tmp_path}'")
    assert pd.read_parquet(tmp_path, hive_partitioning=False).year.tolist() == [own]


@pytest.mark.parametrize(
    ("reader", "text"),
    [
        (pd.read_csv, "year,n\n2024,1\n2023,2\n"),
        (pd.read_json, '{"n":1}\n' * 50_000 + '{"n":2,"year":2023}\n'),
    ],
    ids=["csv", "json"],
)
def test_a_folder_that_contradicts_a_late_row(write, reader, text):
    with pytest.raises(tamis.PlanError, match="2023"):
        reader(write("t/year=2024/part", text).parents[1])


def test_a_folder_that_agrees_with_its_file(tmp_path):
    partition(tmp_path, "year=2024/on=true", year=[2024], on=[True], n=[1])
    partition(tmp_path, "year=2025/on=false", n=[2])
    partition(tmp_path, "z", year=[1999], n=[3])
    found = pd.read_parquet(tmp_path)
    assert found[["year", "n"]].to_dict("list") == {"year": [2024, 2025, 1999], "n": [1, 2, 3]}


def test_options_apply_to_partitions(write):
    root = write("t/day=2024-01-31/shop=7/a.csv", "n\n1\n").parents[2]
    found = pd.read_csv(root, parse_dates=["day"], dtype={"shop": str})
    expected = {"n": [1], "day": pandas.to_datetime(["2024-01-31"]), "shop": ["7"]}
    assert_same(found, pandas.DataFrame(expected))


def test_many_escaped_partitions(write):
    values = [f"{n:04}:{chr(0x4E00 + n)}/%41" for n in range(1200)]
    for value in values:
        root = write(f"t/at={quote(value, safe='')}/p.csv", "a\n1\n").parents[1]
    assert pd.read_csv(root)["at"].tolist() == values
