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
)
from tamis.frame.functions import isna, notna, to_datetime, to_numeric
from tamis.frame.groupby import GroupBy, NamedAgg
from tamis.frame.readers import (
    from_arrow,
    from_pandas,
    read_csv,
    read_json,
    read_parquet,
    read_xml,
)
from tamis.frame.series import Series
from tamis.frame.session import Session, connect

isnull, notnull = isna, notna
melt, pivot_table = DataFrame.melt, DataFrame.pivot_table

__all__ = [
    "AlignmentError",
    "DataFrame",
    "GroupBy",
    "MergeError",
    "NamedAgg",
    "ProfileResult",
    "Series",
    "Session",
    "SessionClosedError",
    "UnorderedOperationError",
    "UnsupportedOperationError",
    "concat",
    "connect",
    "from_arrow",
    "from_pandas",
    "isna",
    "isnull",
    "melt",
    "merge",
    "notna",
    "notnull",
    "pivot_table",
    "read_csv",
    "read_json",
    "read_parquet",
    "read_xml",
    "to_datetime",
    "to_numeric",
]


def __getattr__(name: str) -> Any:
    """The scalars are pandas' own, which is only imported once one is used."""
    if name in ("NA", "NaT", "Period", "Timedelta", "Timestamp"):
        import pandas as pd

        return getattr(pd, name)
    raise no_attribute("", name)
