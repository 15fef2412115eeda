"""`pandas.testing`, for frames that are lazy, pandas' own, or one of each."""

from typing import Any

import pandas as pd
from pandas.testing import assert_extension_array_equal, assert_index_equal

from tamis.frame._boundary import collected

__all__ = [
    "assert_extension_array_equal",
    "assert_frame_equal",
    "assert_index_equal",
    "assert_series_equal",
]


def assert_frame_equal(left: Any, right: Any, *args: Any, **kwargs: Any) -> None:
    """pandas' check of the collected results, with any of its arguments."""
    pd.testing.assert_frame_equal(collected(left), collected(right), *args, **kwargs)


def assert_series_equal(left: Any, right: Any, *args: Any, **kwargs: Any) -> None:
    """pandas' check of the collected results, with any of its arguments."""
    pd.testing.assert_series_equal(collected(left), collected(right), *args, **kwargs)
