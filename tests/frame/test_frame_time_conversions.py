"""`to_datetime` and `to_timedelta` of lists, frames, numbers, and text in pandas' spellings."""

import numpy as np
import pytest
import tamis.frame as pd
from parity import MIXED, both, cases, check, each
from tamis.errors import CastError
from tamis.frame.errors import UnsupportedOperationError

SPELLINGS = ["2019-01-05", "1/30/2019", "30/1/2019 10:00", "2/3/2019", "5 Jan 2019 10:00", None]
LENGTHS = ["1 days 06:05:01.00003", "-1 days +06:05:01", "-1h30min", "1.5 hours", "15ms", "NaT"]


@each(
    [
        lambda pd: pd.to_datetime(["2019-01", "2019-02", None]),
        lambda pd: pd.to_datetime(pd.Index(["1/30/2019", "2/3/2019"], name="day")),
        lambda pd: pd.to_datetime(np.array([1, 2]), unit="D", origin="1960-01-01"),
        lambda pd: pd.to_datetime("09/12/2016", dayfirst=True),
        lambda pd: pd.to_datetime("1/1/1999"),
        lambda pd: pd.to_datetime({"year": [2020, 2021], "month": [1, 2], "day": [31, 28]}),
        lambda pd: pd.to_datetime(pd.Series(["2019-01", "2019-12"])),
        lambda pd: pd.to_datetime(pd.Series(["2019-01", "2020-02-02"]), errors="coerce"),
        lambda pd: pd.to_datetime(pd.Series(["2019-01-05", "2019-01-05 10:00"]), errors="coerce"),
        lambda pd: pd.to_datetime(pd.Series(["1:30 PM", None]), format="%I:%M %p"),
        lambda pd: pd.to_datetime(pd.Series([3, 12]), format="%m"),
        lambda pd: pd.to_datetime(pd.Series(["30"]), format="%d"),
        lambda pd: pd.to_datetime(pd.Series(SPELLINGS), format="mixed"),
        lambda pd: pd.to_datetime(pd.Series([*SPELLINGS[1:], "?"]), "coerce", True, format="mixed"),
        lambda pd: pd.to_datetime(pd.Series([2456658]), unit="D", origin="julian"),
        lambda pd: pd.to_datetime(pd.Series(["2020-01-01", pd.Timestamp("2020-01-02 10:00")])),
        lambda pd: pd.to_timedelta(["1 days", "2h"]),
        lambda pd: pd.to_timedelta(3, unit="D"),
        lambda pd: pd.to_timedelta(pd.Series([*LENGTHS, "1:02:03", "P1DT2H", "-2 days 01:00:00"])),
        lambda pd: pd.to_timedelta(pd.Series(["3 days", "soon", None]), errors="coerce"),
    ]
)
def test_conversions(body):
    check(body, *both(MIXED))


def parts(d):
    return d[["g"]].assign(Year=d.id + 2000, months=d.g, day=d.id + 20).drop(columns="g")


test_columns = cases(
    [
        lambda pd, d: pd.to_datetime(parts(d).assign(hour=d.i, ms=d.g), errors="coerce", utc=True),
        lambda pd, d: pd.to_datetime(d.i, unit="D", origin="1899-12-30"),
        lambda pd, d: pd.to_datetime(d.f, unit="h"),
        lambda pd, d: pd.to_datetime(d.t.dt.date),
        lambda pd, d: pd.to_timedelta(d.i),
        lambda pd, d: pd.to_timedelta(d.f, unit="min"),
    ],
    ("mixed", "csv"),
)


def test_a_doubtful_date_is_an_error():
    with pytest.raises(CastError, match="ambiguous"):
        pd.to_datetime(["03/04/2024", "05/06/2024"])
    with pytest.raises(ValueError, match="format="):
        pd.to_datetime(pd.Series(["2024-03-04"]), dayfirst=True)
    with pytest.raises(ValueError, match="format="):
        pd.to_datetime(pd.Series(["02/01/2019", "13/01/2019"]), errors="coerce")


def test_text_that_only_pandas_reads_does_not_become_null():
    with pytest.raises(UnsupportedOperationError, match="2019Q1"):
        pd.to_datetime(pd.Series(["2019-01-05", "2019Q1"]), format="mixed", errors="coerce")
