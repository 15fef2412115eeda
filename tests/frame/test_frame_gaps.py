"""Integers that have had nulls stay floats, as in pandas, however those rows then go."""

import io

import pandas
import pytest
import tamis.frame
from parity import MIXED, OTHER, cases, put

CODES = {"a": 1, "b": 2}


def merged(d, e, how="left"):
    return d[["id", "k"]].merge(e[["k", "n"]].assign(big=e.n > 20), on="k", how=how)


def matched(d, e):
    found = merged(d, e)
    return found[found.n > 0]


def in_bins(d):
    return d.dropna(subset="t").resample("2D", on="t")


test_after_a_merge = cases(
    [
        lambda d, e: matched(d, e),
        lambda d, e: merged(d, e).head(2),
        lambda d, e: merged(d, e, "right").head(2),
        lambda d, e: merged(d, e, "outer").dropna(subset="id").iloc[2:4],
        lambda d, e: merged(d, e, "inner").head(2),
        lambda d, e: merged(d[d.k == "a"], e).head(2),
        lambda d, e: d.set_index("id")[["g"]].join(e.set_index("g").n.iloc[:2]).loc[[3]],
        lambda d, e: matched(d, e).dtypes,
        lambda d, e: matched(d, e).n * 2 + matched(d, e).id.max(),
        lambda d, e: (matched(d, e).n.sum(), matched(d, e).n.max(), merged(d, e).n.iloc[0]),
        lambda d, e: merged(d, e).groupby("id").n.agg(["sum", "count"]),
        lambda d, e: merged(d, e).groupby("n").size(),
        lambda d, e: merged(d, e).groupby("id").n.transform("sum"),
        lambda d, e: merged(d, e)[["n", "id"]].sum(axis=1),
        lambda d, e: matched(d, e).n.cumsum(),
        lambda d, e: matched(d, e).n.astype(str),
        lambda d, e: matched(d, e).n.astype(int),
        lambda d, e: matched(d, e).n.astype("category"),
        lambda d, e: matched(d, e).n.fillna(0),
        lambda d, e: matched(d, e).n.map(str),
        lambda d, e: matched(d, e).n.map(lambda n: n + 1),
        lambda d, e: matched(d, e).to_csv(),
        lambda d, e: str(matched(d, e)),
        lambda d, e, pd: pd.concat([matched(d, e)[["n"]], e[["n"]]]),
        lambda d, e: matched(d, e).merge(d, on="id"),
    ],
    tables=("mixed", "csv"),
)

test_after_other_sources_of_nulls = cases(
    [
        lambda d: d.k.map(CODES).head(2),
        lambda d: d.g.map({1: 5, 2: 6, 3: 7}).head(2),
        lambda d: d.k.map({"a": True, "b": False}).head(2),
        lambda d: d.assign(y=d.t.dt.year).query("y > 2000"),
        lambda d: d[d.t.notna()].t.dt.year.head(2),
        lambda d: (d.t - d.t.min()).dt.days.head(2),
        lambda d: d.s.str.len().head(2),
        lambda d: d.s.str.count("p").head(2),
        lambda d: put(d, "n", d.i[d.i > 0]).query("n > 0"),
        lambda d, e: put(d, "n", e.n).head(2),
        lambda d: d.groupby("k").i.transform("max").head(2),
        lambda d: d.groupby("k").cumcount().head(2),
        lambda d: d.groupby("k").i.cumsum().head(2),
        lambda d: d.groupby("k").i.transform(lambda x: x.cumsum()).head(2),
        lambda d: d.groupby("k").i.agg(lambda x: x.cumsum().max()),
        lambda d: d.groupby("k").i.agg(lambda x: (x - x.min()).sum()),
        lambda d: d.groupby("k").i.apply(lambda x: x - x.min()),
        lambda d: d.groupby("k").ngroup().head(2),
        lambda d: d.t.dt.year.value_counts().sort_index(),
        lambda d: d.b.shift().iloc[1:],
        lambda d, pd: pd.cut(d.f, 3, labels=False).iloc[1:3],
        lambda d: in_bins(d).i.max().head(1),
        lambda d: in_bins(d).b.max(),
        lambda d, e: (d.i + e.n).head(2),
        lambda d, e: d.i.add(e.n, fill_value=0),
        lambda d: d.i.add(d.g, fill_value=0),
        lambda d: d.i.iloc[:5].sub(d.g.iloc[2:], fill_value=0),
        lambda d, e, pd: pd.concat([d.i, e.n], axis=1).head(2),
    ],
    tables=("mixed", "csv"),
)


test_after_reading = cases(
    [
        lambda pd: pd.read_csv(io.StringIO("a,b,c\n1,True,True\n2,,False\n")).head(1),
        lambda pd: pd.read_json(io.StringIO('[{"a":1,"b":1},{"a":null,"b":2}]')).head(1),
        lambda pd: pd.read_json(io.StringIO('{"a":1}\n{"b":2}\n'), lines=True).query("a > 0"),
    ],
    tables=("mixed",),
)


def test_persisted_rows_keep_the_dtype():
    ours = matched(tamis.frame.from_pandas(MIXED), tamis.frame.from_pandas(OTHER)).persist()
    pandas.testing.assert_frame_equal(ours.collect(), matched(MIXED, OTHER))


@pytest.mark.parametrize("finish", [lambda m: m, lambda m: m[["id"]].iloc[:2]])
def test_no_further_run_unless_a_dtype_is_in_doubt(finish, monkeypatch):
    d, e = tamis.frame.from_pandas(MIXED[MIXED.k == "a"]), tamis.frame.from_pandas(OTHER)
    frame, started = finish(merged(d, e)), []
    to_arrow = tamis.Pipeline.to_arrow
    monkeypatch.setattr(
        tamis.Pipeline, "to_arrow", lambda self, **how: started.append(1) or to_arrow(self, **how)
    )
    frame.collect()
    assert len(started) == 1
