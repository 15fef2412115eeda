"""Rolling and expanding medians, over values that rise, fall, repeat and are missing."""

import numpy as np
import pandas
import pytest
import tamis.frame as pd

ROWS = 2000
RANDOM = np.random.default_rng(0)
VALUES = {
    "random": RANDOM.normal(size=ROWS),
    "rising": np.arange(ROWS, dtype=float),
    "falling": -np.arange(ROWS, dtype=float),
    "ties": RANDOM.choice([-1.0, -0.0, 0.0, 1.0], ROWS),
    "gaps": np.where(RANDOM.random(ROWS) < 0.6, np.nan, RANDOM.integers(0, 20, ROWS)),
}


def assert_same_medians(window):
    table = pandas.DataFrame(VALUES)
    frame = pd.from_pandas(table)
    for name in VALUES:
        found, expected = (window(each[name]).median().tolist() for each in (frame, table))
        np.testing.assert_array_equal(np.array(found, dtype=float), expected, err_msg=name)


@pytest.mark.parametrize("rows", [1, 2, 3, 10, 301, 2 * ROWS])
@pytest.mark.parametrize("center", [False, True])
def test_a_rolling_median(rows, center):
    assert_same_medians(lambda values: values.rolling(rows, min_periods=1, center=center))


def test_an_expanding_median():
    assert_same_medians(lambda values: values.expanding())
