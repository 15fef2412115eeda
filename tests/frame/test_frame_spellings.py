"""The less usual ways to spell a call mean what they mean in pandas."""

import inspect
import itertools

import pytest
from parity import MIXED, both, cases, each

pytestmark = pytest.mark.filterwarnings("ignore:Possible set")

test_spellings = cases(
    [
        lambda d: d.groupby("g").i.agg(("sum", "max")),
        lambda d: d.groupby("g").agg({"i": ("min", "max"), "f": "sum"}),
        lambda d: d[["i", "f", "k"]].iloc[:, [True, False, True]],
        lambda d: d.iloc[lambda x: slice(1, 3)],
        lambda d: d.loc[:, d.isna().any().sort_values()],
        lambda d: d.dropna(subset="k").set_index("k").sort_index(kind="stable")["a":"b"],
        lambda d: d.dropna(subset="t").set_index("t").sort_index(kind="stable").i["2023":"2024"],
        lambda d: (d.drop_duplicates(("k", "g")), d.dropna(subset=("k", "f"))),
        lambda d: (d.i.duplicated("last"), d.i.duplicated(False), d.i.nlargest(3, "all")),
        lambda d: (d.i.add(d.f, None, 0), d.i.rsub(d.f, None, 1, 0), d.i.lt(d.f, None, 3)),
        lambda d: (d[["i", "f"]].add(d.g, 0), d[["i", "f"]].mul(2, 1, None, 5)),
        lambda d: (d.g.value_counts(True, False), d.value_counts(["g", "b"], True, False)),
        lambda pd, d: pd.pivot_table(data=d, values="i", index="g", columns="b"),
        lambda pd, d: pd.pivot(data=d, index="id", columns="g", values="f"),
        lambda pd, d: pd.melt(frame=d.head(), id_vars="id", value_vars=["i", "g"]),
        lambda d: d[d.b].i.to_dict(),
        lambda d: d.add_prefix("x", axis=1).add_suffix("y", axis="columns"),
        lambda pd, d: pd.concat([d[d.b].i, d[~d.b].f], axis=1, sort=True),
        lambda d: d.s.replace({"Apple": "pear", "pear": "x", "x": "y"}, regex=True),
        lambda d: d.s.replace(float("nan"), "x", regex=True),
        lambda d: ("<b>" + d.s).str.replace(r"\<.*?\>", "", regex=True),
        lambda d: d.s.str.contains(r"[c&&b~~c\<]"),
        lambda d: (d.s.str.startswith(()), d.s.str.endswith(())),
    ],
    tables=("mixed", "csv"),
)


def by_position(method):
    given = inspect.signature(method).parameters.values()
    return [one.name for one in itertools.takewhile(lambda p: p.kind < p.VAR_POSITIONAL, given)]


@each(
    [
        lambda d: d.s.str,
        lambda d: d.t.dt,
    ]
)
def test_accessors_take_by_position_what_pandas_does(body):
    theirs, ours = map(body, both(MIXED))
    for name, _ in inspect.getmembers(type(ours), inspect.isfunction):
        if not name.startswith("_") and hasattr(theirs, name):
            own = by_position(getattr(ours, name))
            assert own == by_position(getattr(theirs, name))[: len(own)], name
