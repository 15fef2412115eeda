"""Which values match, and which get replaced, is as in pandas or is refused."""

import datetime
import math

import pandas
import pytest
import tamis.frame
from parity import MIXED, both, call, cases, computed, each
from tamis.frame import UnsupportedOperationError

NULLS = (None, math.nan, pandas.NA, pandas.NaT)
DAY = datetime.date(2023, 1, 1)

test_as_in_pandas = cases(
    [
        lambda d: [d[name].isin([null]) for name in "fkt" for null in NULLS],
        lambda d: [d.i.astype("Int64").where(d.b).isin([null]) for null in NULLS],
        lambda d: ((n := d.i.astype("Int64").where(d.b)).isin(d.f), n.isin(n), d.f.isin(n)),
        lambda d: (d.t.isin(d.t.head(3)), d.t.dt.date == DAY, d.t.dt.date.isin([DAY])),
        lambda d: (d.i.replace((3, 5), 0), d.i.replace(pandas.Series({3: 4}))),
        lambda d: (d[["i", "f"]].fillna(d[["i", "f"]].mean()), d.i.replace(99, 0.5)),
        lambda d: (d.id + 2**53).fillna(0.5).tolist() == (d.id + 2**53).tolist(),
        lambda d: d.assign(x=d.b.shift(), c=d.g.astype("category")).sum(axis=1, numeric_only=True),
        lambda d: (d.s.str.cat(["x"] * len(d)), d.s.str.cat(computed(d.k.iloc[::-1]))),
        lambda d: d.k.astype("category").where(d.b, d.k.fillna("a")),
        lambda d: d.dropna(subset=[], how="all"),
    ],
    ["mixed"],
)


@each(
    [
        lambda d: d.t.isin(["2023-01-01"]),
        lambda d: d.t.map({"2023-01-01": 1}),
        lambda d: d.t == DAY,
        lambda d: d.t.dt.date == "2023-01-01",
        lambda d: d.t.dt.date.isin([pandas.Timestamp(DAY)]),
        lambda d: d.t.dt.to_period("M").isin(["2023-01"]),
    ]
)
def test_what_never_matches_in_pandas_is_refused(body):
    table, frame = both(MIXED)
    assert not call(body, pandas, table).any()
    with pytest.raises(UnsupportedOperationError, match="equal no"):
        call(body, tamis.frame, frame)
