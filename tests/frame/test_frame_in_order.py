"""Sorts, joins and concatenation: in place by default, and by DataFusion under a memory limit."""

import functools
import io
from decimal import Decimal

import numpy as np
import pandas
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tamis.frame
from parity import assert_same, each

# Text that differs only after as many bytes as a sort looks at in one step, or in all of them.
PREFIXED = ["x" * n + end for n in (0, 8, 11, 12, 32, 200, 400) for end in ("", "a", "é")]
KEYS = {
    "float": pandas.Series([0.0, -0.0, np.inf, -np.inf, np.nan, 1.5, -2]),
    "float32": pandas.Series([0.0, -0.0, 0.1, np.nan, -3], dtype="float32"),
    "bool": pandas.Series([True, False, None], dtype="boolean"),
    "category": pandas.Series(["z", "a", "m", None], dtype="category"),
    "zoned": pandas.Series(
        pandas.to_datetime(["2024-10-27 01:30", "2024-10-27 00:30", None], utc=True)
    ).dt.tz_convert("Europe/Paris"),
    "decimal": pandas.Series([Decimal("1.50"), Decimal("-2.25"), None, Decimal("10.00")]),
    "uint64": pandas.Series([0, 2**63, 2**64 - 1, 2**64 - 2], dtype="uint64"),
    "int64": pandas.Series([None, -(2**63), 2**63 - 1, 0], dtype="Int64"),
    "null": pandas.Series([None]),
    "text": pandas.Series([None, *PREFIXED], dtype="str"),
}
SMALL = b"k,z\n1,10\n2,20\n1,30\n9,40\n"


@pytest.fixture(params=[None, "500MB"], ids=["unlimited", "limited"])
def session(request):
    with tamis.frame.connect(memory_limit=request.param, threads=3) as session:
        yield session


@functools.cache
def keyed(kind, count=200):
    rng, values = np.random.default_rng(count), KEYS[kind]
    keys = values.iloc[rng.integers(0, len(values), count)].reset_index(drop=True)
    return pandas.DataFrame({"k": keys, "g": rng.integers(0, 3, count), "n": range(count)})


def check(body, session, *tables):
    frames = [tamis.frame.from_pandas(table, session=session) for table in tables]
    assert_same(body(*frames), body(*tables))


@pytest.mark.parametrize("kind", KEYS)
@each(
    [
        lambda d: d.sort_values("k", kind="stable").n,
        lambda d: d.sort_values("k", ascending=False, na_position="first", kind="stable").n,
        lambda d: d.sort_values(["g", "k"], ascending=[True, False]).n,
        lambda d: d.sort_values(["k", "g"], ascending=[False, True]).n.head(9),
        lambda d: d.drop_duplicates(["k", "g"]).n,
        lambda d: d.merge(d[d.n < 4], on="k", how="left")[["n_x", "n_y"]],
        lambda d: d.groupby("k", dropna=False).n.transform("sum"),
    ]
)
def test_keys_of_every_type(body, kind, session):
    check(body, session, keyed(kind))


@pytest.mark.parametrize("kind", ["float", "text"])
@each(
    [
        lambda d: d.sort_values(["k", "g"], ascending=[False, True]).n,
        lambda d: d.k.rank(method="dense", na_option="bottom"),
    ]
)
def test_enough_ties_to_share_between_threads(body, kind, session):
    check(body, session, keyed(kind, 40_000))


@pytest.mark.parametrize("how", ["inner", "left", "cross"])
@pytest.mark.parametrize("rows", [(0, 0), (0, 5), (20, 0), (20, 5)])
def test_joins_with_empty_sides(how, rows, session):
    on = None if how == "cross" else "k"
    sides = [keyed("float").head(count) for count in rows]
    check(lambda d, e: d.merge(e, on=on, how=how), session, *sides)


def test_one_row_s_matches_span_batches(session):
    left = pandas.DataFrame({"k": [0, 0, 0, 1] * 100, "n": range(400)})
    right = pandas.DataFrame({"k": 0, "m": range(233)})
    check(lambda d, e: d.merge(e, on="k", how="left"), session, left, right)


def test_matches_outlast_a_million_keys_that_match_nothing():
    right = pandas.DataFrame({"k": [1_299_999, 5, 1_200_000], "m": [1, 2, 3]})
    batches = pa.table({"k": np.arange(1_300_000)}).to_batches(50_000)
    joined = tamis.frame.from_arrow(pa.Table.from_batches(batches)).merge(right, on="k")
    assert joined.to_dict("list") == {"k": [5, 1_200_000, 1_299_999], "m": [2, 3, 1]}


def test_a_long_text_is_joined_to_many_rows():
    left = tamis.frame.from_pandas(pandas.DataFrame({"k": np.zeros(70_000, int)}))
    right = pandas.DataFrame({"k": [0], "text": ["x" * 40_000]})
    assert left.merge(right, on="k").head(2).text.str.len().tolist() == [40_000] * 2


class OnePass(io.BytesIO):
    def seekable(self):
        return False


@functools.cache
def changing_late(kind):
    """An input whose last record changes a type and, in JSON, adds a key."""
    if kind == "json":
        rows = "".join(f'{{"k":{n % 5},"v":{n % 7}}}\n' for n in range(2000))
        data = (rows + '{"k":1,"v":0.5,"late":"q"}\n').encode()
        return data, pandas.read_json(io.BytesIO(data), lines=True)
    data = ("k,v\n" + "".join(f"{n % 5},{n % 7}\n" for n in range(2000)) + "1,0.5\n").encode()
    return data, pandas.read_csv(io.BytesIO(data))


@pytest.mark.parametrize("kind", ["csv", "json", "one pass"])
@each(
    [
        lambda pd, d, e: d.sort_values(["v", "k"], ascending=[False, True]),
        lambda pd, d, e: d.merge(e, on="k", how="left"),
        lambda pd, d, e: d.merge(e, on="k", how="left").head(),
        lambda pd, d, e: e.merge(d, on="k", how="left"),
        lambda pd, d, e: d.merge(d[d.v < 1].drop_duplicates("v"), on="k", how="left"),
        lambda pd, d, e: pd.concat([d, e, d], ignore_index=True),
        lambda pd, d, e: pd.concat([d, d], ignore_index=True).head(),
    ]
)
def test_an_input_that_changes_late(body, kind, session, tuning):
    tuning(block_size=1024, run_size=2048)
    data, table = changing_late(kind)
    read = session.read_json if kind == "json" else session.read_csv
    frame = read(OnePass(data) if kind == "one pass" else data)
    expected = body(pandas, table, pandas.read_csv(io.BytesIO(SMALL)))
    assert_same(body(tamis.frame, frame, session.read_csv(SMALL)), expected)


@each(
    [
        lambda d: d.sort_values("k"),
        lambda d: d.merge(pandas.DataFrame({"k": [1]}), on="k", how="left"),
        lambda d: tamis.frame.concat([d, d]),
        lambda d: d.drop_duplicates(),
    ]
)
def test_the_date_that_tells_the_day_follows_a_change_of_type(body, session):
    frame = body(session.read_csv(b"k,day\n" + b"1,01/02/2024\n" * 150_000 + b"1.5,25/03/2024\n"))
    days = frame.assign(day=tamis.frame.to_datetime(frame.day)).to_pandas().day
    assert set(days.dt.strftime("%F")) == {"2024-02-01", "2024-03-25"}


@each([lambda d: d.a > d.b, lambda d: d.a + d.b, lambda d: d.query("a <= b")])
def test_text_that_spells_numbers_stays_text(body, session):
    check(body, session, pandas.DataFrame({"a": ["9", "10"], "b": ["10", "9"]}))


def by_pyarrow(text_type, **options):
    def write(table, path):
        schema = pa.schema([(f.name, f.type if f.name == "n" else text_type) for f in table.schema])
        pq.write_table(table.cast(schema), path, row_group_size=1500, **options)

    return write


def by_polars(table, path):
    pytest.importorskip("polars").from_arrow(table).write_parquet(path, row_group_size=1500)


def by_duckdb(table, path):
    with pytest.importorskip("duckdb").connect() as connection:
        connection.from_arrow(table).write_parquet(str(path))


WRITERS = {
    "string": by_pyarrow(pa.string()),
    "large_string": by_pyarrow(pa.large_string()),
    "string_view": by_pyarrow(pa.string_view()),
    "plain": by_pyarrow(pa.large_string(), use_dictionary=False),
    "fallback": by_pyarrow(pa.string(), dictionary_pagesize_limit=256, write_batch_size=50),
    "polars": by_polars,
    "duckdb": by_duckdb,
}


@pytest.mark.parametrize("writer", WRITERS)
def test_parquet_text_however_it_was_written(writer, session, tmp_path):
    rows = range(4000)
    columns = {
        "few": [["b", "", None, "é" * 20][n % 4] for n in rows],
        "distinct": [f"{n * 7919 % 4000}" for n in rows],
        "sparse": [None if n < 1500 or n % 50 else f"v{n}" for n in rows],
        "n": rows,
    }
    WRITERS[writer](pa.table(columns), tmp_path / "t.parquet")
    frame, table = session.read_parquet(tmp_path / "t.parquet"), pandas.DataFrame(columns)
    for body in (
        lambda d: d,
        lambda d: d[d.few == ""],
        lambda d: d.sort_values(["few", "sparse", "distinct"]),
        lambda d: d.merge(d[d.n < 3], on="few", how="left"),
        lambda d: d.groupby("few").sparse.count(),
    ):
        assert_same(body(frame), body(table))
