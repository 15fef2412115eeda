"""Merging, stacking and reshaping give pandas' answers, in pandas' order."""

import pandas
import pytest
import tamis.frame
from parity import MIXED, OTHER, both, cases, check, each, load


@pytest.mark.parametrize("table", ["mixed", "empty", "csv"])
@pytest.mark.parametrize("on", ["k", "f", ["g", "k"]], ids=str)
@pytest.mark.parametrize("how", ["inner", "left", "right", "outer"])
def test_merge(how, on, table, request):
    check(lambda d, e: d.drop(columns="b").merge(e, how=how, on=on), *load(table, request))


test_merge_options = cases(
    [
        lambda d, e: d.merge(e),
        lambda d, e: d.merge(e, how="cross"),
        lambda d, e: d[["k"]].merge(e[["k"]], how="outer", indicator=True),
        lambda d, e: d.merge(e, on="k", sort=True),
        lambda d, e: d.merge(e, how="left", on="g", sort=True, suffixes=("", "_other")),
        lambda d, e: d.merge(e, left_on="i", right_on="g"),
        lambda d, e: d[["id", "i"]].merge(e, how="outer", left_on="i", right_on="n"),
        lambda d, e: d.merge(e[e.n > 99], how="left", on="k"),
        lambda d, e: d.merge(e.drop_duplicates("k"), on="k", validate="m:1"),
        lambda d, e: d.sort_values("id").merge(e.sort_values("n", ascending=False), on="g"),
        lambda d, e: d.merge(e, on="g").merge(e, left_on="k_x", right_on="k").iloc[2:30],
        lambda d, e: d.merge(e, on="k").groupby("n").i.sum(),
        lambda d, e: d.merge(e, how="left", on="k")[lambda x: x.n != 20].id,
        lambda d, e: d.merge(e.assign(one=1)[["k", "one"]][e.n < 30], how="left").one.isna(),
        lambda pd, d, e: pd.merge(e, d[["k", "id"]], on="k", how="right"),
        lambda d: d.merge(d, left_on="id", right_on="i"),
        lambda d: d.merge(d.groupby("g", as_index=False).f.mean(), on="g"),
    ]
)

test_join = cases(
    [
        lambda d, e: d.set_index("g")[["i"]].join(e.set_index("g")),
        lambda d, e: d.set_index("g")[["i"]].join(e.groupby("g").n.sum(), how="inner"),
        lambda d, e: d.set_index("g")[["i"]].join(e.groupby("g")[["n"]].sum(), how="outer"),
        lambda d, e: d.set_index("g")[["i"]].join(e.groupby("g")[["n"]].sum(), how="right"),
        lambda d, e: d.join(e.set_index("k")[["n"]], on="k"),
        lambda d, e: d.merge(e.set_index("k"), left_on="k", right_index=True),
        lambda d, e: d.set_index("id").merge(e.set_index("g"), left_index=True, right_index=True),
    ],
    ["mixed", "csv"],
)

test_concat = cases(
    [
        lambda pd, d: pd.concat([d, d]),
        lambda pd, d: pd.concat([d[d.b], d[~d.b]]).sort_index().id,
        lambda pd, d: pd.concat([d.iloc[:2], d.iloc[:2]]).reset_index(),
        lambda pd, d: pd.concat([d[d.b], d.sort_values("id"), d[~d.b]], ignore_index=True),
        lambda pd, d, e: pd.concat([d, e], join="inner"),
        lambda pd, d: pd.concat([d.set_index("k"), d.set_index("k").iloc[:2]]),
        lambda pd, d, e: pd.concat([d.f, e.f]),
        lambda pd, d, e: pd.concat([d.k, e.k]).drop_duplicates(),
        lambda pd, d, e: pd.concat([e, d]).groupby("g", sort=False).f.first(),
        lambda pd, d: pd.concat([d[["k"]], d.i * 2, d[["f"]]], axis=1),
    ]
)

test_reshaping = cases(
    [
        lambda pd, d, e: pd.concat([d.drop(columns="b"), e]),
        lambda pd, d, e: pd.concat([e, d[["i", "k"]]], sort=True),
        lambda pd, d: pd.concat([d.i, d.f]),
        lambda d: d.melt(id_vars="k", value_vars=["i", "f"]),
        lambda d: d[["id", "k", "s"]].melt(["id"], var_name="what", value_name="text"),
        lambda d: d[["i", "g"]].melt(),
        lambda d: d.pivot_table(index="g", columns="k", values="f"),
        lambda d: d.pivot_table(index="g", columns="k", values="i", aggfunc="sum", fill_value=0),
        lambda d: d.pivot_table(index=["g", "b"], columns="k", values="i", aggfunc="count"),
        lambda d: d.pivot_table(index="k", columns="g", values="f", aggfunc="max"),
        lambda d: d.pivot_table(index="k", values=["i", "f"], aggfunc="sum"),
        lambda d: d.assign(s=d.s.str.split("-")).explode("s"),
        lambda d: d.set_index("id").s.str.split("p").explode(),
        lambda d: d.s.str.split("-").str[1].fillna("").tolist(),
    ],
    ["mixed", "csv"],
)

test_joins_span_many_batches = cases(
    [
        lambda d, e: d[["id", "k"]].merge(e, on="k"),
        lambda d, e: e.merge(d[["id", "g"]], how="outer", on="g"),
        lambda d: d[["id", "i"]].merge(d[d.b][["id", "f"]], how="left", on="id"),
        lambda pd, d: pd.concat([d.id, d.i]),
    ],
    ["large"],
)


@each(
    [
        lambda d: d.explode("items").astype({"items": float}),
        lambda d: d.explode("items").groupby("id")["items"].count(),
    ]
)
def test_explode_keeps_empty_lists(body):
    check(body, *both(pandas.DataFrame({"id": [1, 2, 3, 4], "items": [[1, 2], [], None, [3]]})))


@pytest.mark.filterwarnings("ignore:The 'lsuffix'")
def test_join_with_suffixes():
    check(lambda d, e: d.join(e.set_index("k"), on="k", lsuffix="_l", rsuffix="_r"), *both(MIXED))


@pytest.mark.parametrize("validate", ["1:1", "1:m", "m:1", "one_to_one"])
def test_validate_finds_repeated_keys(validate):
    merged = both(MIXED)[1].merge(both(OTHER)[1], on="g", validate=validate)
    with pytest.raises(tamis.frame.MergeError, match="not unique") as caught:
        merged.to_pandas()
    assert isinstance(caught.value, ValueError)
