"""What cannot be done is refused at the call, and mistakes raise what pandas raises."""

import re

import pandas
import pytest
import tamis.frame
from parity import MIXED, both, call, computed, each
from tamis import TamisError
from tamis.frame import UnsupportedOperationError


@each(
    [
        lambda d: d.set_flags(),
        lambda d: d.i.sparse,
        lambda pd: pd.read_stata("a.dta"),
    ]
)
def test_unsupported_methods(body):
    with pytest.raises(UnsupportedOperationError) as caught:
        call(body, tamis.frame, both(MIXED)[1])
    assert isinstance(caught.value, NotImplementedError)
    assert isinstance(caught.value, TamisError)


@each(
    [
        lambda d: d[["i", "f"]].rename(columns={"i": "f"}).where(lambda x: x > 1),
        lambda d: d.b.map({1: "yes", 0: "no"}),
        lambda d: d.i.map({True: "yes", False: "no"}),
        lambda pd, d: pd.to_datetime(d.id + 20240101),
        lambda pd: pd.to_datetime(pd.Series([None, "Jan 2024"]), errors="coerce"),
    ]
)
def test_unsupported_arguments(body):
    with pytest.raises(UnsupportedOperationError):
        call(body, tamis.frame, both(MIXED)[1])


@each(
    [
        lambda d: d["absent"],
        lambda d: d[["i", "absent"]],
        lambda d: d.absent,
        lambda d: d.drop(columns="absent"),
        lambda d: d.sort_values("absent"),
        lambda d: d.sort_values(["i", "f"], ascending=[True]),
        lambda d: d.sort_values("i", na_position="middle"),
        lambda d: d.set_index("absent"),
        lambda d: d.set_index("k", drop=False).reset_index(),
        lambda d: d.set_index("k").loc[["a", "absent"]],
        lambda d: d.groupby("absent"),
        lambda d: d.groupby("k")["absent"],
        lambda d: d.drop_duplicates(keep="middle"),
        lambda d: d.f.rolling(2, min_periods=3).sum(),
        lambda d: d.f.quantile(2),
        lambda d: d.f.add(1, axis=1),
        lambda d: d.f.dropna(axis=1),
        lambda d: bool(d),
        lambda d: bool(d.b),
        lambda d, e: d.merge(e, on="absent"),
        lambda d, e: d.merge(e, how="sideways"),
        lambda d, e: d.set_index("k").join(e.set_index("k")),
        lambda pd: pd.concat([]),
    ]
)
def test_mistakes_raise_what_pandas_raises(body):
    table, frame = both(MIXED)
    with pytest.raises((KeyError, ValueError, AttributeError)) as expected:
        call(body, pandas, table)
    with pytest.raises(expected.type):
        computed(call(body, tamis.frame, frame))


@each(
    [
        lambda d: d.k + 1,
        lambda d: d.k.mean(),
        lambda d: d.mean(),
        lambda d: d.i.str.upper(),
        lambda d: d.i.dt.year,
        lambda d: d.f.astype(int),
        lambda d: d.s.astype(float),
        lambda d: d.i**-1,
        lambda d: d.sample(100),
        lambda d, e: d.merge(e, left_on="k", right_on="n"),
        lambda pd, d: pd.to_numeric(d.s),
        lambda pd, d: pd.to_datetime(d.k, format="%Y-%m-%d"),
    ]
)
def test_what_pandas_cannot_compute_is_an_error(body):
    table, frame = both(MIXED)
    with pytest.raises((TypeError, ValueError, AttributeError)) as expected:
        call(body, pandas, table)
    with pytest.raises((TamisError, expected.type)):
        computed(call(body, tamis.frame, frame))


@each(
    [
        lambda d: d.k.mean(),
        lambda d: d.k.astype(float),
    ]
)
def test_errors_name_the_column(body):
    with pytest.raises(TamisError, match=r"""['"]k['"]"""):
        computed(call(body, tamis.frame, both(MIXED)[1]))


@each(
    [
        lambda d: d.s.cumsum(),
        lambda d: d.s.rolling(2).mean(),
        lambda d: d.s > 1,
        lambda d: d.i.astype(str) == 3,
        lambda d: d.i.astype(str).isin([3]),
        lambda d: d[["i", "k"]].sum(axis=1),
        lambda d: d.i.isin(d.k),
        lambda d, e: d.merge(e, left_on="k", right_on="n"),
    ]
)
def test_what_a_type_cannot_do_is_refused_at_the_call(body):
    with pytest.raises(UnsupportedOperationError):
        call(body, tamis.frame, both(MIXED)[1])


@each(
    [
        lambda d: (d.k.astype(float), 'errors="coerce"'),
        lambda d: ((d.i.astype(str) + "%").astype(float), "str.replace"),
        lambda d: (d.f.astype(int), '"Int64"'),
        lambda pd, d: (pd.to_datetime(d.k), " format="),
        lambda pd: (pd.to_numeric(pd.Series(["1,5"])), "thousands="),
        lambda pd: (pd.to_datetime(pd.Series(["2024-01-01", "2024-01-01T00:00Z"])), "utc=True"),
        lambda pd: (pd.read_csv(b"a,b\n1,2\n3"), "short_rows="),
    ]
)
@pytest.mark.parametrize("run", ["collect", "to_csv", "profile"])
def test_hints_name_what_a_frame_takes(body, run):
    frame, advice = call(body, tamis.frame, both(MIXED)[1])
    with pytest.raises(TamisError) as caught:
        getattr(frame, run)()
    assert advice in f" {caught.value.hint}"
    assert caught.value.hint in str(caught.value)
    assert not re.search(r'errors="null"|rejects=|strip=', str(caught.value))


def test_the_start_of_a_file_alone_rules_nothing_out():
    frame = tamis.frame.read_csv(b"n,late\n" + b"1,\n" * 200_000 + b"x,word\n")
    assert frame.late.str.upper().dropna().tolist() == ["WORD"]
    assert (frame.n == "x").sum() == 1


def test_rejects_are_not_ignored(tmp_path):
    with pytest.raises(UnsupportedOperationError, match="pipeline"):
        tamis.frame.DataFrame({"a": [1]}).collect(rejects=tamis.JSONSink(tmp_path / "bad.jsonl"))
