"""Groupbys and top-k that shrink each chunk inside the scan, which takes many rows and few keys."""

import decimal

import numpy as np
import pandas
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tamis.frame
from parity import assert_same, both, check, computed, each

ROWS, CHUNK = 20_000, 5_000
JOINS = ["inner", "left", "right", "outer", "cross"]
TOTALS = ["size", "count", "sum", "mean", "min", "max"]
LONG = "a key of more than sixteen bytes"

_rng = np.random.default_rng(5)
_row = np.arange(ROWS)


def draw(values, dtype=None):
    return pandas.Series(values, dtype=dtype).take(_rng.integers(len(values), size=ROWS)).array


TABLE = pandas.DataFrame(
    {
        "id": _row,
        "k": draw(["a", "b", "ab", "Zoë", "x" * 15, "x" * 16, LONG, LONG + "!", None]),
        "g": draw([-1, 0, 1, 2, 3]),
        "wide": draw([-(2**63), -1, 2**40, 2**63 - 1]),
        "i": draw(range(-500, 500)),
        "f": draw([n / 10 for n in range(-20, 30)] + [None] * 5),
        "zero": draw([0.0, -0.0, 1.5, None]),
        "b": draw([True, False]),
        "t": draw([*pandas.date_range("1969-12-30 01:02:03", periods=5), None], "datetime64[us]"),
    }
)
TABLE = TABLE.assign(
    # Few keys in one chunk and all different in the next; no value in one chunk, or in one group.
    burst=np.where(_row // CHUNK == 1, _row, _row % 3),
    late=TABLE.k.where(_row >= 2 * CHUNK),
    gappy=TABLE.f.where(TABLE.g != 0).mask(TABLE.g == 1, 1.5),
    # One group has both infinities in one chunk, and one has them in different chunks.
    inf=np.select(
        [
            (TABLE.g == 0) & (_row < 100)
            | (TABLE.g == 1) & (_row < 50)
            | (TABLE.g == 2) & (_row < 99),
            (TABLE.g == 1) & (_row < 200) | TABLE.g.isin([2, 3]) & (_row > ROWS - 100),
        ],
        [np.inf, -np.inf],
        TABLE.f,
    ),
    # The sum of a chunk overflows, and that of the table does not.
    huge=np.where(_row < ROWS // 2, 2**62, -(2**62)) + _row % 2,
)
TYPED = pandas.DataFrame(
    {
        "id": _row,
        "g": TABLE.g,
        "int8": draw([-128, 0, 127], "int8"),
        "int32": draw([-(2**31), 7, 2**31 - 1], "int32"),
        "uint64": draw([0, 1, 2**40], "uint64"),
        "float32": draw([-0.5, 0.25, 2.0, None], "float32"),
        "zoned": TABLE.t.dt.tz_localize("Europe/Paris"),
        "duration": draw([-5, 0, 86_400, None], "timedelta64[s]"),
        "category": draw(["a", "m", "z", None], "category"),
        "decimal": draw([decimal.Decimal("-1.25"), decimal.Decimal("10.50")]),
    }
)
# Each has keys that repeat, that the other side lacks, and that it lacks itself.
SIDE = pandas.DataFrame(
    {
        "k": ["a", "a", "b", LONG, "unmatched", "unmatched", None],
        "g": [1, 2, 1, 1, 9, 2, 0],
        "zone": ["north", "south", "north", None, "west", "north", "south"],
        "n": [1, 2, 3, 4, 5, 6, 7],
    }
)
ZONES = pandas.DataFrame({"zone": ["north", "north", "west", "east"], "area": [1, 2, 2, 3]})


def in_chunks(table):
    return pa.Table.from_batches(pa.Table.from_pandas(table).to_batches(CHUNK))


def stored(table, form, folder):
    """The table as pandas reads it from that form, and as a lazy frame."""
    path = folder / f"table.{form}"
    if form == "csv":
        table.to_csv(path, index=False)
        return tuple(pd.read_csv(path, parse_dates=["t"]) for pd in (pandas, tamis.frame))
    if form == "arrow":
        return table, tamis.frame.from_arrow(in_chunks(table))
    pq.write_table(in_chunks(table), path, row_group_size=CHUNK)
    return pandas.read_parquet(path), tamis.frame.read_parquet(path)


@pytest.fixture(scope="module", params=["csv", "parquet", "arrow"])
def tables(request, tmp_path_factory):
    return stored(TABLE, request.param, tmp_path_factory.mktemp("tables"))


@pytest.fixture(scope="module")
def parquet(tmp_path_factory):
    return stored(TABLE, "parquet", tmp_path_factory.mktemp("parquet"))


@pytest.fixture(scope="module", params=["parquet", "arrow"])
def typed(request, tmp_path_factory):
    return stored(TYPED, request.param, tmp_path_factory.mktemp("typed"))


@pytest.mark.parametrize("dropna", [True, False])
@pytest.mark.parametrize(
    "keys", ["k", "wide", "zero", "t", "late", "burst", ["k", "g", "b"], ["i", "k"]], ids=str
)
def test_keys(tables, keys, dropna):
    check(lambda d: d.groupby(keys, dropna=dropna).f.agg(TOTALS), *tables)


@each(
    [
        lambda d: d.groupby("g").i.agg(TOTALS),
        lambda d: d.groupby("g").b.agg(TOTALS),
        lambda d: d.groupby("g").gappy.agg(TOTALS),
        lambda d: d.groupby("g").inf.agg(TOTALS),
        lambda d: d.groupby("g").t.agg(["count", "min", "max"]),
        lambda d: d.groupby("g").late.agg(["count", "min", "max"]),
        lambda d: d.groupby("g").wide.agg(["min", "max"]),
        lambda d: d.groupby("g").g.agg(TOTALS),
        lambda d: d.assign(odd=d.id % 2).groupby("odd").huge.sum(),
        lambda d: d.groupby("g")[["gappy", "inf", "i"]].sum(min_count=1),
        lambda d: d.groupby("g")[["f", "gappy"]].sum(min_count=3_700),
        lambda d: d.groupby("g")[["f", "gappy", "i"]].sum(skipna=False),
        lambda d: d.groupby("g")[["gappy", "i"]].mean(skipna=False),
        lambda d: d.groupby("g")[["gappy", "i"]].max(skipna=False),
        lambda d: d.groupby("k", sort=False).i.sum(),
        lambda d: d.groupby("k", as_index=False).agg(a=("f", "sum"), z=("zero", "sum")),
        lambda d: d[d.k != "a"].assign(x=d.f * d.i, u=d.k.str.upper()).groupby("u").x.sum(),
        lambda d: d[d.late.isna() & (d.i > 0)].groupby(["k", "late"], dropna=False).size(),
        lambda d: d[d.k.isin(["b", LONG])].groupby("k").k.count(),
        lambda d: d.late.value_counts(dropna=False).sort_index(),
        lambda d: (d.f.sum(), d.i.mean(), d.inf.max(), d.huge.sum(), d.late.count()),
        lambda d: (d.inf.sum(), d[d.g == 1].inf.sum(), d.f.sum(skipna=False)),
        lambda d: d[d.i > 999].groupby("k").f.agg(TOTALS),
        lambda d: (d[d.i > 999].f.sum(), d[d.i > 999].i.min(), len(d[d.i > 999])),
    ]
)
def test_aggregates(tables, body):
    with np.errstate(invalid="ignore"):
        check(body, *tables)


def test_a_sum_that_overflows_raises(tables):
    _, d = tables
    with pytest.raises(tamis.TamisError, match="overflows"):
        d[d.huge > 0].groupby("g").huge.sum().to_pandas()


def test_small_floats_survive_beside_large_ones():
    values = np.ones(ROWS)
    values[[0, -1]] = 1e17, -1e17
    d = tamis.frame.from_arrow(in_chunks(pandas.DataFrame({"g": 0, "f": values})))
    assert d.groupby("g").f.sum().to_pandas().tolist() == [ROWS - 2]


@pytest.mark.parametrize("name", TYPED.columns[2:])
def test_each_type_as_a_key_a_value_and_a_rank(typed, name):
    totals = {
        "category": ["count"],
        "zoned": ["count", "min", "max"],
        "decimal": ["sum", "min", "max"],
    }
    check(lambda d: d.groupby(name, dropna=False).g.sum(), *typed)
    check(lambda d: d.groupby("g")[name].agg(totals.get(name, TOTALS)), *typed)
    check(lambda d: d.sort_values(name, ascending=False, kind="stable").head(5).id, *typed)


@pytest.mark.parametrize("keys", ["k", "late", "burst", ["k", "g"]], ids=str)
def test_quantiles(tables, keys):
    check(lambda d: d.groupby(keys)[["i", "gappy", "t"]].median(), *tables)
    check(lambda d: d.groupby(keys, dropna=False).f.quantile(0.3), *tables)
    check(lambda d: d.groupby(keys).f.agg(["median", "sum", "size"]), *tables)
    check(lambda d: d.groupby(keys).gappy.median(skipna=False), *tables)


@pytest.mark.parametrize("how", ["inner", "left", "right", "outer"])
def test_a_median_through_a_join(parquet, how):
    def medians(rows, side):
        return rows.merge(side, how=how, on="k").groupby("zone").f.median()

    expected, found = map(medians, parquet, both(SIDE))
    assert found.collect().to_dict() == pytest.approx(expected.to_dict(), nan_ok=True)


@pytest.mark.parametrize("name", ["int8", "uint64", "float32", "zoned", "duration"])
def test_a_median_of_each_type(typed, name):
    check(lambda d: d.groupby("g")[name].median(), *typed)


def test_a_column_of_nothing_has_no_ranks():
    ranks = tamis.frame.from_arrow(pa.table({"nothing": pa.nulls(3)})).nothing.rank()
    assert ranks.isna().sum() == 3


def test_dates_and_narrow_unsigned_integers():
    table = pandas.DataFrame({"day": TABLE.t.dt.floor("D"), "n": (_row % 256).astype("uint8")})
    given = in_chunks(table).cast(pa.schema({"day": pa.date32(), "n": pa.uint8()}))

    def body(d):
        by_day, by_number = d.groupby("day").n.agg(TOTALS), d.groupby("n").day.max()
        return by_day, by_number, d.sort_values("day", kind="stable").head(5).n

    ours, theirs = body(tamis.frame.from_arrow(given)), body(given.to_pandas())
    for actual, expected in zip(ours, theirs, strict=True):
        assert computed(actual).to_numpy().tolist() == expected.to_numpy().tolist()


@pytest.mark.parametrize(
    "layout",
    [{}, {"use_dictionary": False}, {"dictionary_pagesize_limit": 64, "write_batch_size": 64}],
    ids=["dictionary", "plain", "outgrown"],
)
@each(
    [
        lambda d: d.groupby(["none", "late"], dropna=False).i.sum(),
        lambda d: d.groupby("none").i.sum(),
        lambda d: d.groupby("blank").agg(n=("none", "count"), m=("late", "max")),
        lambda d: d[(d.none == "a") | (d.blank == "")].groupby("many").size(),
        lambda d: d[d.late > "b"].nlargest(20, "i"),
        lambda d: d.assign(both=d.late.fillna(d.blank) + d.many).iloc[2 * CHUNK - 3 :].head(6),
    ]
)
def test_parquet_text(layout, body, tmp_path):
    table = TABLE[["i", "late"]].assign(
        none=pandas.array([None] * ROWS, "str"),
        blank=TABLE.k.where(TABLE.b, ""),
        many=TABLE.burst.astype("str"),
    )
    # With no stored Arrow schema, as other writers leave it.
    path = tmp_path / "text.parquet"
    pq.write_table(in_chunks(table), path, row_group_size=CHUNK, store_schema=False, **layout)
    check(body, table, tamis.frame.read_parquet(path))


def merged(left, right, how, on="k"):
    return left.merge(right, how=how, on=None if how == "cross" else on)


def as_floats(result):
    """In pandas, integers that a join pads stay floats once their nulls are gone."""
    if isinstance(result, tuple):
        return tuple(map(as_floats, result))
    if np.isscalar(result):
        return float(result)
    table = computed(result).reset_index()
    return table.astype(dict.fromkeys(table.select_dtypes("number"), float))


def check_joined(body, tables):
    sides = zip(tables, both(SIDE), both(ZONES), strict=True)
    expected, actual = (body(d[["k", "g", "i", "f"]], side, zones) for d, side, zones in sides)
    assert_same(as_floats(actual), as_floats(expected))


@pytest.mark.parametrize("how", JOINS)
@pytest.mark.parametrize("flipped", [False, True])
def test_through_a_join(tables, how, flipped):
    def body(d, side, _):
        joined = merged(side, d, how) if flipped else merged(d, side, how)
        return joined.groupby(["zone", "g_x", "g_y"], dropna=False).f.agg(TOTALS)

    check_joined(body, tables)


@pytest.mark.parametrize("how", JOINS[:-1])
@each(
    [
        lambda join, d, e: join(d, e).groupby("k", dropna=False).i.agg(TOTALS),
        lambda join, d, e: join(e, d).groupby("k").size(),
        lambda join, d, e: join(d, e).groupby("g_x").n.agg(TOTALS),
        lambda join, d, e: join(d, e).groupby("zone")[["i", "n"]].sum(),
        lambda join, d, e: join(d, e).groupby("zone").i.sum(min_count=1),
        lambda join, d, e: join(d, e).groupby("zone").i.sum(skipna=False),
        lambda join, d, e: join(d, e, ["k", "g"]).groupby(["g", "zone"]).f.mean(),
        lambda join, d, e: join(d, e, "g").groupby("zone").g.sum(),
        lambda join, d, e: join(d.assign(one=1), e).groupby("zone").one.agg(["sum", "count"]),
        lambda join, d, e: join(d[d.i > 999], e).groupby("zone").f.agg(TOTALS),
        lambda join, d, e: join(d, e[e.n > 9]).groupby("k").f.agg(TOTALS),
        lambda join, d, e: (len(join(d, e)), join(e, d).f.sum()),
    ]
)
def test_what_is_asked_of_a_join(parquet, how, body):
    def join(left, right, on="k"):
        return merged(left, right, how, on)

    check_joined(lambda d, side, _: body(join, d, side), parquet)


@pytest.mark.parametrize("first", JOINS[:-1])
@pytest.mark.parametrize("second", JOINS[:-1])
def test_through_a_chain_of_joins(parquet, first, second):
    def body(d, side, zones):
        joined = merged(d, side, first)
        chains = merged(joined, zones, second, "zone"), merged(zones, joined, second, "zone")
        return tuple(one.groupby(["area", "k"], dropna=False).f.agg(TOTALS) for one in chains)

    check_joined(body, parquet)


@pytest.mark.parametrize("ascending", [True, False])
@pytest.mark.parametrize("nulls", ["first", "last"])
@pytest.mark.parametrize("by", ["inf", "wide", "t", "late", ["zero", "i"]], ids=str)
def test_the_first_rows_of_a_sort(tables, by, nulls, ascending):
    order = {"ascending": ascending, "na_position": nulls, "kind": "stable"}
    check(lambda d: d.sort_values(by, **order)[["id", "k"]].head(60), *tables)


@each(
    [
        lambda d: d.nlargest(50, "i"),
        lambda d: d.nsmallest(50, ["f", "i"]).id,
        lambda d: d.nlargest(5, "i", keep="last").id,
        lambda d: d.nsmallest(9, "zero").id,
        lambda d: d.f.nlargest(3),
        lambda d: d.nlargest(0, "i").id,
        lambda d: d[d.i > 999].nlargest(5, "i").id,
        lambda d: d[d.k == "b"].assign(x=d.f * d.i).nlargest(5, "x")[["id", "x"]],
        lambda d: d.sort_values(["b", "id"], ascending=[True, False]).head(5).id,
        lambda d: d.sort_values("id", ascending=False).iloc[700:710].id,
        lambda d: d.sort_values("i", kind="stable").iloc[:90].iloc[80:].id,
        lambda d: d.sort_values("i", kind="stable").tail(5).id,
        lambda d: d.sort_values("id").query("i > 490").head(5).id,
        lambda d: d.sort_values("id").assign(share=d.id / d.id.sum()).head(5).share * 1e9,
    ]
)
def test_top_rows(tables, body):
    check(body, *tables)


def test_a_pivot_with_more_cells_than_are_held():
    numbers = pandas.Series(range(100_003))
    table = pandas.DataFrame({"r": numbers // 2, "c": numbers % 2, "v": numbers})
    frame = tamis.frame.from_pandas(table)
    assert_same(frame.pivot_table("v", "r", "c", "sum"), table.pivot_table("v", "r", "c", "sum"))
    assert_same(frame.pivot(index="r", columns="c"), table.pivot(index="r", columns="c"))
