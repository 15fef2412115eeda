"""The less usual ways to spell a call mean what they mean in pandas."""

import pytest
from parity import cases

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
