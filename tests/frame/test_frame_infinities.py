"""A NaN that comes of adding infinities is null, like any other, and the two zeros are one."""

import math

import pandas
import pytest
import tamis.frame as pd

TABLE = pandas.DataFrame({"k": [0, 0, 1, 1], "x": [math.inf, -math.inf, 1.0, 2.0]})


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    "question",
    [
        lambda d: d.groupby("k").x.sum().min(),
        lambda d: d.groupby("k").x.sum().count(),
        lambda d: d.groupby("k").x.sum().sort_values().head(1).index.tolist(),
        lambda d: d.groupby("k").x.mean().isna().sum(),
        lambda d: d.x.cumsum().isna().sum(),
    ],
)
def test_it_equals_pandas(question):
    assert question(pd.from_pandas(TABLE)) == question(TABLE)


@pytest.mark.parametrize("limit", [None, "8MB"])
def test_a_window_of_sql_ties_the_two_zeros(limit):
    session = pd.connect(memory_limit=limit)
    table = pandas.DataFrame({"id": range(5), "x": [0.0, -0.0, 1.0, 0.0, -0.0]})
    session.register("t", session.from_pandas(table))
    found = session.sql(
        "SELECT rank() OVER (ORDER BY x) AS place,"
        " sum(id) OVER (PARTITION BY x ORDER BY id) AS total,"
        " count(*) OVER (ORDER BY x RANGE BETWEEN 1 PRECEDING AND CURRENT ROW) AS near"
        " FROM t ORDER BY id"
    ).collect()
    assert found["place"].tolist() == table.x.rank(method="min").tolist()
    assert found["total"].tolist() == table.groupby("x").id.cumsum().tolist()
    assert found["near"].tolist() == [4, 4, 5, 4, 4]
