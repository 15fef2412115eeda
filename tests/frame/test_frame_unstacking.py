"""`unstack` lays the cells of each row out in a list, and fills the places that have none."""

import pandas
import pytest
import tamis.frame as pd
from parity import assert_same

LABELS = pandas.MultiIndex.from_arrays([[2, 1, 1, 3], ["x", "y", "x", "z"]])


@pytest.mark.parametrize(
    ("dtype", "fill_value"),
    [("int8", 0), ("float32", 0.5), ("int64", 1.0), ("int64", "none"), ("Int64", 0), ("str", "")],
)
def test_the_dtype_beside_a_fill_value(dtype, fill_value):
    cells = pandas.Series([1, 1, 1, 1], LABELS).astype(dtype)
    assert_same(
        pd.Series(cells).unstack(fill_value=fill_value), cells.unstack(fill_value=fill_value)
    )


def test_a_null_that_is_there_is_not_filled():
    cells = pandas.Series([0.5, None, 1.5, 2.5], LABELS)
    assert_same(pd.Series(cells).unstack(fill_value=0), cells.unstack(fill_value=0))
