"""A NaN that comes of adding infinities is null, like any other."""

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
