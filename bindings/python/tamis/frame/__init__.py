"""A lazy pandas: `import tamis.frame as pd`."""

from typing import Any

from tamis.frame._arguments import no_attribute
from tamis.frame._output import ProfileResult
from tamis.frame.combine import concat, merge
from tamis.frame.dataframe import DataFrame
from tamis.frame.errors import (
    AlignmentError,
    MergeError,
    SessionClosedError,
    UnorderedOperationError,
    UnsupportedOperationError,
    UnsupportedTypeError,
)
from tamis.frame.functions import (
    crosstab,
    cut,
    isna,
    melt,
    notna,
    pivot,
    pivot_table,
    qcut,
    to_datetime,
    to_numeric,
    to_timedelta,
)
from tamis.frame.groupby import DataFrameGroupBy, GroupBy, NamedAgg, SeriesGroupBy
from tamis.frame.readers import from_arrow, from_pandas, read_parquet
from tamis.frame.series import Series
from tamis.frame.session import Session, connect
from tamis.frame.text_readers import read_csv, read_excel, read_json, read_xml

isnull, notnull = isna, notna

__all__ = [
    "AlignmentError",
    "DataFrame",
    "DataFrameGroupBy",
    "GroupBy",
    "MergeError",
    "NamedAgg",
    "ProfileResult",
    "Series",
    "SeriesGroupBy",
    "Session",
    "SessionClosedError",
    "UnorderedOperationError",
    "UnsupportedOperationError",
    "UnsupportedTypeError",
    "concat",
    "connect",
    "crosstab",
    "cut",
    "from_arrow",
    "from_pandas",
    "isna",
    "isnull",
    "melt",
    "merge",
    "notna",
    "notnull",
    "pivot",
    "pivot_table",
    "qcut",
    "read_csv",
    "read_excel",
    "read_json",
    "read_parquet",
    "read_xml",
    "to_datetime",
    "to_numeric",
    "to_timedelta",
]


_PANDAS_OWN = (
    *("CategoricalDtype", "Interval", "NA", "NaT", "Period", "Timedelta", "Timestamp"),
    *("get_option", "option_context", "options", "reset_option", "set_option"),
)


def __getattr__(name: str) -> Any:
    """Scalars and display options are pandas' own, which is only imported once one is used."""
    if name in _PANDAS_OWN:
        import pandas as pd

        return getattr(pd, name)
    raise no_attribute("", name)
