"""Tables large enough for the engine's shortcuts: sharded counters, sets of join keys, lookups by
position, bits of distinct integers, moments in parts, thinned top-k and kept columns."""

import numpy as np
import pandas
import pytest
import tamis.frame as pd
from parity import assert_same, check, each

ROWS = 90_000
LEAST, MOST = np.iinfo(np.int64).min, np.iinfo(np.int64).max
EXTREMES = [LEAST, LEAST + 1, -65, -64, -1, 0, 63, 64, MOST - 1, MOST]


def generated():
    rng = np.random.default_rng(20)

    def with_nulls(values, dtype):
        return pandas.Series(values, dtype=dtype).mask(rng.random(ROWS) < 0.03)

    def among(values, specials):
        return np.where(rng.random(ROWS) < 0.01, rng.choice(specials, ROWS), values)

    def keys():
        return rng.integers(-20_000, 20_000, ROWS)

    late = np.arange(ROWS) > ROWS // 2
    return pandas.DataFrame(
        {
            "id": rng.permutation(ROWS),
            "near": keys(),
            "far": among(keys() * 2**47, EXTREMES),
            "gaps": with_nulls(among(keys(), EXTREMES), "Int64"),
            "huge": keys().astype("uint64"),
            "x": with_nulls(among(keys() / 4, [0.0, -0.0, np.inf, -np.inf]), "float64"),
            "offset": with_nulls(1e6 + rng.exponential(size=ROWS) + 5 * late, "float64"),
            # It repeats at first, and then hardly at all.
            "text": with_nulls(np.where(late, keys(), keys() % 9), "str") + "é",
            "time": with_nulls(keys() * 10**9, "datetime64[us]"),
            "few": rng.integers(0, 3, ROWS),
        }
    )


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    table, path = generated(), tmp_path_factory.mktemp("many") / "table.parquet"
    table.to_parquet(path, row_group_size=ROWS // 5)
    return table, path


@pytest.fixture
def tables(stored):
    with pd.connect(threads=3) as session:
        yield stored[0], session.read_parquet(stored[1])


KEYS = ["near", "far", "gaps", "huge", "x", "text", "time"]


@pytest.mark.parametrize(
    "keys", [*([key] for key in KEYS), ["few", "gaps"], ["text", "x"]], ids=str
)
def test_rows_are_counted_within_their_keys(keys, tables):
    check(lambda d: d.groupby(keys, dropna=False).cumcount(), *tables)
    check(lambda d: d.duplicated(keys), *tables)
    check(lambda d: d[d.id > 99].drop_duplicates(keys, keep="last").id, *tables)


@pytest.mark.parametrize("how", ["inner", "left", "right"])
@each(
    [
        lambda d: ("near", d[d.id < 5000]),
        lambda d: ("near", d[d.id < 0]),
        lambda d: ("far", d[d.id < 2000]),
        lambda d: ("far", d[(d.far > 2**63 - 3) & (d.id < 20_000)]),
        lambda d: ("far", d[(d.far == -(2**63)) & (d.id < 20_000)]),
        lambda d: ("gaps", d[(d.id < 1000) & d.gaps.between(-999, 999).fillna(True)]),
        lambda d: ("gaps", d[(d.id < 1000) & d.gaps.isna()]),
    ]
)
def test_a_join_with_a_few_of_the_keys(body, how, tables):
    def joined(d):
        key, some = body(d)
        return d[[key, "id"]].merge(some[[key, "id", "x"]], on=key, how=how)

    check(joined, *tables)


@each(
    [
        lambda d: d.sort_values("id").text,
        lambda d: d[d.few > 0].sort_values("id").x,
        lambda d: d[d.id < 300].sort_values("id").gaps,
        lambda d: d.iloc[20_000:70_000].x.cummax(),
        lambda d: d[d.id < 0].sort_values("id").x,
    ]
)
def test_rows_are_lined_up_by_position(body, tables):
    check(lambda d: d[["id"]].assign(found=body(d)), *tables)


@each(
    [
        lambda d: d.nunique(),
        lambda d: d.nunique(dropna=False),
        lambda d: d[d.id < 0].far.nunique(),
        lambda d: d[d.gaps.isna()].gaps.nunique(),
        lambda d: [d.offset.var(), d.offset.std(ddof=0), d.far.var(), d.gaps.var(), d.x.var()],
        lambda d: d[["offset", "near", "far", "x"]].skew(),
        lambda d: d[["offset", "near", "far", "x"]].kurt(),
        lambda d: d.groupby("few").offset.skew(),
        lambda d: d[d.id < 9000].groupby(d.id // 3).near.skew(),
        lambda d: [(d.few * 0 + 0.1).skew(), (d.few * 0 + 0.1).kurt(), (d.few * 0 + 0.1).var()],
    ]
)
@pytest.mark.filterwarnings("ignore:invalid value:RuntimeWarning")
def test_distinct_counts_and_moments(body, tables):
    check(body, *tables)


@pytest.mark.parametrize("key", [*KEYS, "few"])
@pytest.mark.parametrize("ascending", [True, False])
def test_the_first_rows_of_a_sort(key, ascending, tables):
    table, frame = tables
    for nulls in ("first", "last"):
        options = {"ascending": ascending, "na_position": nulls, "kind": "stable"}
        expected = table[[key, "id"]].sort_values([key], **options)
        for count in (1, 150, 3500):
            found = frame[[key, "id"]].sort_values([key], **options).head(count)
            assert_same(found, expected.head(count))


@each(
    [
        lambda d: d.groupby("text", dropna=False).cumcount(),
        lambda d: d.duplicated(["few", "text"]),
        lambda d: d.groupby("text").far.max(),
        lambda d: d[d.text > "5"][["text", "x"]],
        lambda d: d.nsmallest(70, "far")[["far", "text"]],
        lambda d: d[["text", "far"]].nunique(),
    ]
)
def test_kept_columns_give_the_answers_of_parsed_ones(body, stored, tmp_path, tuning):
    table = stored[0][["few", "far", "x", "text"]]
    table.to_csv(path := tmp_path / "table.csv", index=False)
    tuning(run_size=300_000)
    frame, expected = pd.connect(threads=3).read_csv(path), body(table)
    for _ in range(3):
        assert_same(body(frame), expected)
    assert "kept in memory" in frame.text.explain()
