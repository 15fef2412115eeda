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


@pytest.mark.parametrize(
    ("table", "query"),
    [
        ("tall", "SELECT few, median(x) AS a, sum(x) AS b FROM t GROUP BY few ORDER BY few"),
        ("wide", "SELECT count(DISTINCT text) AS a, count(DISTINCT few) AS b FROM t"),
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
        "SELECT median(x), count(DISTINCT x), count(*) FROM t WHERE id < 0",
        "SELECT id, count(*) OVER (), ntile(2) OVER (ORDER BY id) FROM t WHERE id < 0",
    ],
)
def test_a_limit_changes_no_name_type_or_value_in_sql(query, session):
    def answer(session):
        session.register("t", session.from_pandas(numbers(201)))
        return session.sql(query).to_arrow().to_pandas()

    assert_same(answer(session), answer(pd.connect()))


def test_a_window_sees_the_same_random_values_as_its_rows(session):
    session.register("t", session.from_pandas(numbers(1000)))
    query = "SELECT r, sum(r) OVER () AS total FROM (SELECT random() AS r FROM t)"
    found = session.sql(query).to_pandas()
    assert found.total.tolist() == pytest.approx([found.r.sum()] * 1000)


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
