"""Casts in SQL round as DuckDB's do, and never move a time to another day unasked."""

from datetime import date, datetime, timezone
from decimal import Decimal

import duckdb
import pyarrow as pa
import pytest
import tamis.frame as pd
from tamis import CastError

HALVES = ["2.7", "-2.7", "2.5", "3.5", "-0.5", "0.49"]
TABLE = pa.table(
    {
        "k": range(7),
        "f": [*map(float, HALVES), None],
        "narrow": pa.array([*map(float, HALVES), None], pa.float32()),
        "d": [*map(Decimal, HALVES), None],
        "at": ["2025-03-31T23:30:00-05:00", "2025-04-01 00:30:00+02:00", "2025-04-02", *[None] * 4],
    }
)
LATE = "2025-03-31T23:30:00-05:00"


def query(text, table=TABLE):
    with pd.connect() as session:
        session.register("t", session.from_arrow(table))
        return session.sql(text).to_arrow().column(0).to_pylist()


@pytest.mark.parametrize(
    "text",
    [
        "SELECT CAST(2.7 AS INT)",
        "SELECT CAST(2.5 AS INT) + 10 * CAST(-0.5 AS BIGINT)",
        "SELECT CAST(f AS INT) FROM t ORDER BY k",
        "SELECT narrow::SMALLINT FROM t ORDER BY k",
        "SELECT CAST(d AS BIGINT) FROM t ORDER BY k",
        "SELECT TRY_CAST(f * 47.3 AS TINYINT) FROM t ORDER BY k",
        "SELECT k FROM t WHERE CAST(f AS INT) = 3",
        "SELECT count(*) FROM t GROUP BY CAST(d AS INT) ORDER BY CAST(d AS INT)",
        "SELECT sum(CAST(f AS INT)) FROM t",
        "SELECT (SELECT CAST(max(f) AS INT) FROM t)",
        f"SELECT CAST('{LATE}' AS DATE)",
        'SELECT CAST("at" AS DATE) FROM t ORDER BY k',
        "SELECT TRY_CAST(\"at\" || 'x' AS DATE) FROM t WHERE k > 2",
        "SELECT k FROM t WHERE \"at\" = DATE '2025-03-31'",
    ],
)
def test_casts_are_those_of_duckdb(text):
    with duckdb.connect() as connection:
        connection.register("t", TABLE)
        expected = [row[0] for row in connection.execute(text).fetchall()]
    assert query(text) == expected


@pytest.fixture
def times(write):
    return write("times.csv", f"k,moment\n1,2025-03-30T10:00:00+02:00\n2,{LATE}\n")


@pytest.mark.parametrize(
    "text",
    [
        "SELECT CAST(moment AS DATE) FROM '{}'",
        "SELECT k FROM '{}' WHERE moment::DATE = DATE '2025-03-31'",
        "SELECT date_trunc('month', m) FROM (SELECT moment AS m FROM '{}')",
        "SELECT extract(day FROM max(moment)) FROM '{}'",
    ],
)
def test_a_day_that_differs_in_utc_is_refused(times, text):
    with pytest.raises(CastError, match=f"{LATE}.*another in UTC"):
        query(text.format(times))


@pytest.mark.parametrize(
    ("zone", "day"), [("UTC", date(2025, 4, 1)), ("America/Chicago", date(2025, 3, 31))]
)
def test_a_query_may_say_whose_day_it_means(times, zone, day):
    text = f"SELECT CAST(moment AT TIME ZONE '{zone}' AS DATE) FROM '{times}' WHERE k = 2"
    assert query(text) == [day]


def test_days_that_are_not_in_doubt(write):
    path = write("noon.csv", "k,moment\n1,2025-03-30T12:00:00+02:00\n")
    assert query(f"SELECT CAST(moment AS DATE) FROM '{path}'") == [date(2025, 3, 30)]
    instants = pa.array([datetime(2025, 4, 1, 4, 30, tzinfo=timezone.utc)])
    in_chicago = instants.cast(pa.timestamp("us", "America/Chicago"))
    text = "SELECT CAST(moment AS DATE) FROM t"
    assert query(text, pa.table({"moment": instants})) == [date(2025, 4, 1)]
    assert query(text, pa.table({"moment": in_chicago})) == [date(2025, 3, 31)]
