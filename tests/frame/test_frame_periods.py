"""Periods, as values, categories and labels, and text that stands for a span of time."""

import pandas
import pytest
import tamis.frame
from parity import MIXED, cases


def months(d):
    return d.t.dt.to_period("M")


def coded(d):
    return months(d).astype("category")


def totals(d, unit="M"):
    return d.groupby(d.t.dt.to_period(unit)).i.sum()


def timed(d):
    return d.dropna(subset="t").set_index("t").sort_index(kind="stable").i


SOME = pandas.CategoricalDtype(pandas.PeriodIndex(["2024-02", "2023-01"], freq="M"))

test_categories_of_periods = cases(
    [
        lambda d: (coded(d), coded(d).cat.categories, coded(d).sort_values(kind="stable")),
        lambda d: (coded(d) == "2024-2", coded(d) != "Feb 2024", coded(d) == "2024-02-15"),
        lambda d: (coded(d) == "junk", coded(d) == pandas.Period("2024-2")),
        lambda d: d.t.dt.to_period("Q").astype("category") == "2024q1",
        lambda d: months(d).astype(pandas.CategoricalDtype(ordered=True)) > "2024-2",
        lambda d: months(d).where(months(d) == "2024-2").astype(SOME) == "2024-2",
        lambda d: coded(d).isin(["2024-2"]),
        lambda d: (coded(d).fillna("2024-2"), coded(d).where(d.b, "2024-2")),
        lambda d: (coded(d).replace("2024-2", "2024-3"), coded(d).shift(fill_value="2024-2")),
        lambda d: (coded(d).value_counts().sort_index(), d.groupby(coded(d)).i.sum()),
        lambda pd, d: pd.concat([coded(d), coded(d.iloc[:2])], ignore_index=True),
    ],
    tables=("mixed", "csv"),
)

test_labels_that_stand_for_a_span = cases(
    [
        lambda d: (totals(d)["2024-2"], totals(d).loc["2024"], totals(d).loc[["2024-3", "2024-2"]]),
        lambda d: (totals(d).loc["2023-1":"2024-2"], totals(d).loc["2023":"2024"]),
        lambda d: (totals(d, "Q").loc["2023-2":"2024Q1"], totals(d, "D").loc["2023":"2024-2"]),
        lambda d: totals(d).loc[pandas.Period("2023-1") : pandas.Timestamp("2024-2-3")],
        lambda d: totals(d).to_frame().drop("2024-2"),
        lambda d: (timed(d).loc[:"2024-2-29"], timed(d).loc["2021":"2024-2"]),
        lambda d: (timed(d).loc["Feb 2024"], timed(d).loc[:"20240229"]),
        lambda d: (timed(d).loc[:"2024-02-29T13"], timed(d).loc[:"2024-02-29 13:00"]),
        lambda d: (timed(d).loc[:"2024-02-29 13:45"], timed(d).loc[:"2024-02-29 13:45:00"]),
    ],
    tables=("mixed", "csv"),
)


def test_a_period_is_matched_by_a_period_and_not_by_its_text():
    found, expected = months(tamis.frame.from_pandas(MIXED)), months(MIXED)
    month = pandas.Period("2024-02")
    assert found.isin([month]).tolist() == expected.isin([month]).tolist()
    assert found.map({month: 1}).notna().tolist() == expected.map({month: 1}).notna().tolist()
    for match in (lambda: found.isin(["2024-2"]), lambda: found.map({"2024-2": 1})):
        with pytest.raises(tamis.frame.UnsupportedTypeError):
            match()


def test_a_slice_of_periods_refuses_other_text():
    with pytest.raises(TypeError, match="junk"):
        totals(tamis.frame.from_pandas(MIXED)).loc[:"junk"]
