"""Inputs of several times `memory_limit` give the answers of pandas and DuckDB."""

import sys

import duckdb
import numpy as np
import pandas
import pytest
import tamis
import tamis.frame as pd
from parity import assert_same, check, each

MB = 1_000_000
LIMIT = 4 * MB
# Three huge groups and one of nulls, and groups of about four rows.
by_key = pytest.mark.parametrize("key", ["few", "many"])


def numbers(count):
    rng = np.random.default_rng(count)

    def with_nulls(values):
        return np.where(rng.random(count) < 0.05, np.nan, values)

    return pandas.DataFrame(
        {
            "id": rng.permutation(count),
            "few": with_nulls(rng.integers(0, 3, count)),
            "many": rng.integers(0, count // 4, count),
            # Quarters add up exactly, in any order.
            "x": with_nulls(rng.integers(-count, count, count) / 4),
            "tied": rng.integers(0, 50, count),
        }
    )


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    """`wide` is large through its text. In `tall`, each column alone is over the limit."""
    wide = numbers(24_000)
    wide["text"] = (wide.id % 20_000).astype(str) + "." * 500
    folder, made = tmp_path_factory.mktemp("tables"), {}
    for name, table in {"wide": wide, "tall": numbers(800_000)}.items():
        assert table.memory_usage(deep=True).sum() > 3 * LIMIT
        table.to_parquet(path := folder / f"{name}.parquet", row_group_size=len(table) // 30)
        made[name] = table, path
    return made


@pytest.fixture
def session(tmp_path):
    with pd.connect(memory_limit=LIMIT, threads=2, temp_directory=tmp_path) as session:
        yield session
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


@pytest.fixture
def wide(tables, session):
    table, path = tables["wide"]
    return table, session.read_parquet(path)


@pytest.fixture
def tall(tables, session):
    table, path = tables["tall"]
    return table, session.read_parquet(path)


@each(
    [
        lambda d: d.assign(a=d.x.cumsum(), b=d.x.cummax(), c=d.x.diff(), e=d.x.ffill()),
        lambda d: d.assign(a=d.text.shift(3), b=d.text.shift(-3), c=d.x.shift(15_000)),
        lambda d: d.assign(a=d.text.where(d.id < 2).bfill()),
        lambda d: d.assign(a=d.x.rolling(9, min_periods=1, center=True).mean()),
        lambda d: d.assign(a=d.x.expanding().mean(), b=d.x.rolling(500, min_periods=1).max()),
        lambda d: d.assign(a=d.tied.rank(method="dense", pct=True)),
        lambda d: d.text.rank(method="first", ascending=False),
    ]
)
def test_windows_over_all_rows(body, wide):
    check(body, *wide)


@by_key
@each(
    [
        lambda g: {"a": g.x.cumsum(), "b": g.cumcount()},
        lambda g: {"a": g.text.shift()},
        lambda g: {"a": g.x.bfill()},
        lambda g: {"a": g.tied.rank()},
        lambda g: {"a": g.x.transform("median")},
    ]
)
def test_windows_over_groups(body, key, wide):
    check(lambda d: d.assign(**body(d.groupby(key, dropna=False))), *wide)


@by_key
def test_rolling_over_groups(key, wide):
    check(lambda d: d.groupby(key).x.rolling(3, min_periods=1).sum(), *wide)


def timed(d):
    """With uneven steps of time, and several rows at some times."""
    return d.assign(t=((d.tied // 20).cumsum() * 1000).astype("datetime64[ms]"))


@each(
    [
        lambda d: d.assign(a=timed(d).rolling("90s", on="t", center=True).x.mean()),
        lambda d: timed(d).rolling("2h", on="t", center=True, closed="both").x.median(),
        lambda d: timed(d).groupby("few").rolling("61s", on="t", center=True).x.sum(),
        lambda d: timed(d).groupby("tied").rolling("9h", on="t", center=True).x.max(),
        lambda d: d.x.rolling(5001, center=True, min_periods=1).min(),
    ]
)
def test_centred_windows(body, tall):
    check(lambda d: body(d.iloc[:300_000]), *tall)


@pytest.mark.parametrize("keys", [[], ["few"]])
def test_an_expanding_distinct_count(keys, tall):
    table, frame = (own.iloc[:300_000] for own in tall)
    firsts = (~table.duplicated([*keys, "x"]) & table.x.notna()).astype(float)
    if keys:
        found = frame.groupby(keys).x.expanding(0).nunique().to_pandas().droplevel(0).sort_index()
        expected = firsts.groupby(table.few).cumsum().dropna()
    else:
        found, expected = frame.x.expanding(0).nunique(), firsts.cumsum()
    assert_same(found, expected.rename("x"))


@each(
    [
        lambda d: d.x.expanding().median(),
        lambda d: d.x.expanding().rank(),
        lambda d: d.groupby("few").x.expanding().quantile(0.3),
        lambda d: d.x.rolling(700_000).sum(),
        lambda d: d.x.shift(700_000),
        lambda d: d.x.shift(-400_000),
        lambda d: timed(d).rolling("900h", on="t", center=True).x.mean(),
    ]
)
def test_a_window_that_cannot_spill_names_the_limit(body, tall):
    with pytest.raises(tamis.TamisError, match="memory_limit"):
        body(tall[1]).to_pandas()


def test_an_expanding_median_of_small_groups_fits(wide):
    check(lambda d: d.groupby("tied").x.expanding().median(), *wide)


@each(
    [
        lambda d: d.x.median(),
        lambda d: d.id.nunique(),
        lambda d: d.x.describe(),
        lambda d: d.groupby("few").x.quantile(0.9),
    ]
)
def test_one_column_over_the_limit(body, tall):
    check(body, *tall)


@each(
    [
        lambda d: d.groupby("few").text.nunique(),
        lambda d: d.groupby("many").agg(x=("x", "median"), text=("text", "max")),
        lambda d: d.duplicated("text", keep=False),
        lambda d: d.drop_duplicates("text", keep="last"),
        lambda d: d.sort_values("tied", kind="stable"),
        lambda d: d.sort_values(["few", "text"], ascending=[False, True], na_position="first"),
    ]
)
def test_groups_duplicates_and_sorts(body, wide):
    check(body, *wide)


@pytest.mark.parametrize("how", ["inner", "outer"])
@pytest.mark.parametrize("skewed_side", ["left", "right"])
def test_a_join_with_one_key_over_the_limit(how, skewed_side, wide):
    def joined(d):
        skewed = d.assign(key=d.id.where(d.tied == 0, 7))[["key", "text"]]
        unique = d[d.id % 3 > 0].rename(columns={"id": "key"})[["key", "x", "text"]]
        left, right = (skewed, unique) if skewed_side == "left" else (unique, skewed)
        return left.merge(right, on="key", how=how)

    check(joined, *wide)


def check_sql(query, session, table, path):
    session.register("t", session.read_parquet(path))
    with duckdb.connect() as oracle:
        oracle.read_parquet(str(path)).create_view("t")
        expected = oracle.sql(query).to_arrow_table()
    found = session.sql(query).to_arrow()
    assert_same(found.cast(expected.schema).to_pandas(), expected.to_pandas())


@pytest.mark.parametrize("partition", ["", "PARTITION BY few", "PARTITION BY many"])
@pytest.mark.parametrize(
    "calls",
    [
        "sum(x) OVER ({0}) AS a, count(*) FILTER (WHERE tied > 9) OVER ({0}) AS b",
        "median(x) OVER ({0}) AS a, count(DISTINCT tied) OVER ({0}) AS b",
        "percent_rank() OVER ({0} ORDER BY x) AS a, cume_dist() OVER ({0} ORDER BY x) AS b",
        "ntile(7) OVER ({0} ORDER BY id) AS a, lag(x) OVER ({0} ORDER BY id) AS b",
    ],
)
def test_sql_windows(calls, partition, session, tables):
    query = f"SELECT id, text, {calls.format(partition)} FROM t ORDER BY id"
    check_sql(query, session, *tables["wide"])


TO_THE_END = "BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING"
WHOLE = "ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING"


@pytest.mark.parametrize("partition", ["", "PARTITION BY few"])
@pytest.mark.parametrize(
    "calls",
    [
        "sum(x) OVER ({0} ORDER BY id ROWS {1}) AS a, sum(x) OVER ({0} ORDER BY id) AS b",
        "max(x) OVER ({0} ORDER BY many RANGE {1}) AS a, count(x) OVER ({0} ORDER BY many) AS b",
        "min(x) OVER ({0} ORDER BY id DESC RANGE BETWEEN 5 PRECEDING AND UNBOUNDED FOLLOWING) AS a",
        "first_value(x IGNORE NULLS) OVER ({0} ORDER BY id ROWS {1}) AS a",
        "first_value(x) OVER ({0} ORDER BY id {2}) AS a,"
        " last_value(x) OVER ({0} ORDER BY id {2}) AS b,"
        " nth_value(x, 3) OVER ({0} ORDER BY id {2}) AS c",
        "first_value(x IGNORE NULLS) OVER ({0} ORDER BY id {2}) AS a,"
        " last_value(x IGNORE NULLS) OVER ({0} ORDER BY id {2}) AS b",
    ],
)
def test_sql_windows_that_reach_the_end(calls, partition, session, tables):
    query = f"SELECT id, text, {calls.format(partition, TO_THE_END, WHOLE)} FROM t ORDER BY id"
    check_sql(query, session, *tables["wide"])


@pytest.mark.parametrize(
    "call", [f"nth_value(x, 2) OVER (ORDER BY id ROWS {TO_THE_END})", "sum(x) OVER (ORDER BY few)"]
)
def test_a_sql_window_that_cannot_spill_names_the_limit(call, session, wide):
    session.register("t", wide[1])
    with pytest.raises(tamis.TamisError, match="memory_limit"):
        session.sql(f"SELECT text, {call} FROM t").collect()


@pytest.mark.parametrize(
    ("table", "query"),
    [
        ("tall", "SELECT few, median(x) AS a, sum(x) AS b FROM t GROUP BY few ORDER BY few"),
        ("wide", "SELECT count(DISTINCT text) AS a, count(DISTINCT few) AS b FROM t"),
        ("tall", "SELECT percentile_cont(0.3) WITHIN GROUP (ORDER BY x DESC) AS a FROM t"),
        ("tall", "SELECT few, median(x) AS a FROM t GROUP BY ROLLUP (few) ORDER BY 1, 2"),
        ("tall", "SELECT median(x) AS a FROM (SELECT x FROM t LIMIT 700000)"),
        ("wide", "SELECT *, sum(x) OVER () AS a FROM (SELECT * FROM t LIMIT 20000) ORDER BY id"),
    ],
)
def test_sql_aggregates(table, query, session, tables):
    check_sql(query, session, *tables[table])


@pytest.mark.parametrize(
    "query",
    [
        "SELECT *, sum(x) OVER (PARTITION BY few), count(*) OVER () FROM t ORDER BY id",
        "SELECT id, max(x) OVER (PARTITION BY few, tied % 2), min(x) OVER (PARTITION BY 1)"
        " FROM t ORDER BY id",
        "SELECT id, ntile(1000) OVER (ORDER BY id), ntile(3) OVER (PARTITION BY many ORDER BY id),"
        " cume_dist() OVER (ORDER BY few DESC, tied), percent_rank() OVER () FROM t ORDER BY id",
        "SELECT id, sum(id) OVER (PARTITION BY few ORDER BY id),"
        " sum(id) OVER (PARTITION BY few) FROM t ORDER BY id",
        "SELECT id FROM t QUALIFY x = max(x) OVER (PARTITION BY few) ORDER BY id",
        "SELECT id FROM t QUALIFY x = max(x) OVER () ORDER BY id",
        "SELECT * FROM (SELECT id, few, count(*) OVER (PARTITION BY few) AS n FROM t)"
        " WHERE few IS NULL AND n > 1 ORDER BY id",
        "SELECT few, sum(count(*)) OVER (), sum(sum(x)) OVER () FROM t GROUP BY few ORDER BY few",
        "SELECT id FROM t WHERE x > (SELECT median(x) FROM t) ORDER BY id",
        "SELECT id FROM t WHERE x > (SELECT median(x) FROM t AS u WHERE u.few = t.few) ORDER BY id",
        "SELECT many, median(id), median(x) FILTER (WHERE tied > 20), count(DISTINCT few),"
        " sum(DISTINCT tied) FILTER (WHERE x > 0), avg(DISTINCT tied) FROM t GROUP BY 1 ORDER BY 1",
        "SELECT tied % 3 AS k, median(x + 1) FROM t GROUP BY 1 HAVING median(id) > 9 ORDER BY 1",
        "SELECT few, median(x) FROM t GROUP BY ROLLUP (few) ORDER BY 1, 2",
        "SELECT few, tied % 2, grouping(few, tied % 2), median(x), count(DISTINCT many), sum(id)"
        " FROM t GROUP BY CUBE (few, tied % 2) ORDER BY 3, 1, 2",
        "SELECT few, median(x) FROM t GROUP BY ROLLUP (few) HAVING few = 1",
        "SELECT few, median(x) FROM t GROUP BY ROLLUP (few) HAVING grouping(few) = 0 ORDER BY 1",
        "SELECT few, median(x), sum(count(*)) OVER () FROM (SELECT * FROM t LIMIT 99)"
        " GROUP BY tied > 9, ROLLUP (few) ORDER BY 1, 2",
        "SELECT few, median(x) FROM t WHERE id < 0 GROUP BY ROLLUP (few)",
        "SELECT many, quantile_cont(x, 0.25), quantile_cont(x, 1.0), quantile_cont(x, 0.0),"
        " percentile_cont(0.125) WITHIN GROUP (ORDER BY id DESC) FILTER (WHERE tied > 9),"
        " quantile_cont(CAST(x AS REAL), 0.75) FROM t GROUP BY 1 ORDER BY 1",
        "SELECT id, quantile_cont(x, 0.25) OVER (PARTITION BY few) FROM t ORDER BY id",
        f"SELECT id, sum(id) OVER (ORDER BY few DESC, tied GROUPS {TO_THE_END}),"
        " count(*) OVER (ORDER BY x RANGE BETWEEN 9 FOLLOWING AND UNBOUNDED FOLLOWING),"
        f" stddev(x) OVER (PARTITION BY many ORDER BY id ROWS {TO_THE_END}) FROM t ORDER BY id",
        "SELECT id, first_value(x) OVER w, last_value(x) OVER w, last_value(x IGNORE NULLS) OVER w,"
        " avg(x) FILTER (WHERE tied > 9) OVER w, array_agg(id) OVER w FROM t WINDOW w AS (PARTITION"
        " BY many ORDER BY id ROWS BETWEEN 2 FOLLOWING AND UNBOUNDED FOLLOWING) ORDER BY id",
        "SELECT id, nth_value(x, 4) OVER w, nth_value(x, -2) OVER w, last_value(few) OVER w FROM t"
        f" WINDOW w AS (PARTITION BY many ORDER BY id {WHOLE}) ORDER BY id",
        "SELECT a.id, b.id, count(*) OVER (PARTITION BY a.few) FROM (SELECT * FROM t LIMIT 50) AS a"
        " JOIN t AS b ON a.many = b.many ORDER BY 1, 2",
        "SELECT count(*) AS n FROM t UNION ALL SELECT max(id) FROM t UNION ALL SELECT 1 ORDER BY n",
        "SELECT median(x), count(DISTINCT x), count(*) FROM t WHERE id < 0",
        "SELECT id, count(*) OVER (), ntile(2) OVER (ORDER BY id) FROM t WHERE id < 0",
    ],
)
def test_a_limit_changes_no_name_type_or_value_in_sql(query, session):
    def answer(session):
        session.register("t", session.from_pandas(numbers(201)))
        return session.sql(query).to_arrow().to_pandas()

    assert_same(answer(session), answer(pd.connect()))


@pytest.mark.parametrize("limit", [None, LIMIT])
def test_grouping_beside_a_sum_of_integers(limit, tables):
    query = (
        "SELECT few, grouping(few) AS a, sum(id) AS b, sum(max(id)) OVER () AS c FROM t"
        " GROUP BY ROLLUP (few) ORDER BY a, few"
    )
    check_sql(query, pd.connect(memory_limit=limit), *tables["wide"])


def test_a_sql_limit_keeps_the_types_of_the_whole_file(write):
    session = pd.connect()
    path = write("late.csv", "n\n" + "".join(f"{n}\n" for n in range(300_000)) + "0.5\n")
    session.register("t", session.read_csv(path))
    found = session.sql("SELECT n FROM t LIMIT 2 OFFSET 3").to_pandas()
    assert_same(found, pandas.DataFrame({"n": [3.0, 4.0]}))
    assert session.sql("SELECT n FROM t WHERE n > 9999 LIMIT 1").to_pandas().n.tolist() == [10_000]


def test_a_window_sees_the_same_random_values_as_its_rows(session):
    session.register("t", session.from_pandas(numbers(1000)))
    query = "SELECT r, sum(r) OVER () AS total FROM (SELECT random() AS r FROM t)"
    found = session.sql(query).to_pandas()
    assert found.total.tolist() == pytest.approx([found.r.sum()] * 1000)


def test_a_window_over_random_rows_spills(session, wide):
    session.register("t", wide[1])
    query = "SELECT text, count(*) OVER () AS n FROM t WHERE random() < 0.9"
    found = session.sql(query).to_pandas()
    assert set(found.n) == {len(found)}


def test_a_sum_over_a_window_still_cannot_overflow(session):
    session.register("t", session.from_pandas(pandas.DataFrame({"n": [2**62] * 3})))
    with pytest.raises(tamis.CastError, match="overflow"):
        session.sql("SELECT sum(n) OVER () FROM t").collect()


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_the_peak_is_near_the_limit(printed, tmp_path):
    limit, table = 100 * MB, numbers(600_000)
    table["text"] = table.id.astype(str) + "." * 500
    tamis.ArrowSource(table).to_csv(tmp_path / "large.csv")
    tamis.ArrowSource(table.head(1000)).to_csv(tmp_path / "small.csv")
    assert (tmp_path / "large.csv").stat().st_size > 3 * limit
    script = f"""
    import tamis.frame as pd
    # The same work on a small file loads the code, which is part of the idle size.
    for path in ("small.csv", "large.csv"):
        session = pd.connect(memory_limit={limit}, threads=2, temp_directory=".")
        session.register("t", d := session.read_csv(path))
        for frame in (
            d.sort_values("x"),
            d.assign(rank=d.groupby("few").x.rank(method="first")),
            d.merge(d, on="id"),
            session.sql("SELECT *, sum(x) OVER (PARTITION BY few) FROM t"),
        ):
            assert sum(map(len, frame.to_arrow_batches())) == len(d)
        print(int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) * 1024)
    """
    idle, peak = map(int, printed(script).split())
    assert peak - idle < 1.3 * limit
