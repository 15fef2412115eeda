"""Shortcuts that only many rows reach give pandas' answers."""

import numpy as np
import pandas
import pytest
import tamis.frame as pd


@pytest.fixture(scope="module")
def numbers(tmp_path_factory):
    random = np.random.default_rng(7)
    rows = 200_000
    table = pandas.DataFrame(
        {
            "spread": random.normal(size=rows).round(6),
            "tied": random.integers(0, 5, rows),
            "rising": np.arange(rows),
            # Every sampled value is the same.
            "periodic": np.where(np.arange(rows) % 24 == 0, -1, np.arange(rows)),
        }
    )
    path = tmp_path_factory.mktemp("orders") / "numbers.csv"
    table.to_csv(path, index=False)
    return path, table


@pytest.mark.parametrize("column", ["spread", "tied", "rising", "periodic"])
def test_quantiles(numbers, column):
    path, table = numbers
    quantiles = [0, 0.001, 0.25, 0.5, 0.999, 1]
    found = [pd.read_csv(path)[column].quantile(q) for q in quantiles]
    assert found == pytest.approx(table[column].quantile(quantiles).tolist())


@pytest.mark.parametrize("column", ["spread", "tied", "rising"])
def test_the_first_rows_of_a_sort_keep_their_labels(numbers, column):
    path, table = numbers
    frame = pd.read_csv(path)
    for _ in range(3):  # The last time, from kept columns.
        found = frame.sort_values(column, ascending=False, kind="stable").head(20)
        expected = table.sort_values(column, ascending=False, kind="stable").head(20)
        pandas.testing.assert_frame_equal(found, expected)
