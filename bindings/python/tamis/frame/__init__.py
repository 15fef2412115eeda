"""A lazy pandas: `import tamis.frame as pd`."""

import importlib
from typing import TYPE_CHECKING, Any

from tamis.frame import _guards
from tamis.frame._arguments import no_attribute
from tamis.frame._column_expressions import col
from tamis.frame._options import get_option, option_context, reset_option, set_option
from tamis.frame._output import ProfileResult
from tamis.frame._writing.sheets import ExcelWriter
from tamis.frame.binning import cut, qcut
from tamis.frame.combine import concat, merge, merge_ordered
from tamis.frame.databases import read_sql, read_sql_query, read_sql_table
from tamis.frame.dataframe import DataFrame
from tamis.frame.errors import (
    AlignmentError,
    MergeError,
    SessionClosedError,
    UnorderedOperationError,
    UnsupportedOperationError,
    UnsupportedTypeError,
)
from tamis.frame.functions import factorize, isna, notna, to_numeric, unique
from tamis.frame.groupby import DataFrameGroupBy, GroupBy, NamedAgg, SeriesGroupBy
from tamis.frame.nearest_merge import merge_asof
from tamis.frame.normalize import json_normalize
from tamis.frame.query import eval
from tamis.frame.readers import from_arrow, from_pandas, read_feather, read_parquet, read_pickle
from tamis.frame.reshape_functions import (
    crosstab,
    from_dummies,
    get_dummies,
    lreshape,
    melt,
    pivot,
    pivot_table,
    wide_to_long,
)
from tamis.frame.series import Series
from tamis.frame.session import Session, connect
from tamis.frame.text_readers import (
    ExcelFile,
    read_csv,
    read_excel,
    read_fwf,
    read_json,
    read_table,
    read_xml,
)
from tamis.frame.time_functions import to_datetime, to_timedelta

isnull, notnull = isna, notna

__all__ = [
    "AlignmentError",
    "DataFrame",
    "DataFrameGroupBy",
    "ExcelFile",
    "ExcelWriter",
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
    "col",
    "concat",
    "connect",
    "crosstab",
    "cut",
    "eval",
    "factorize",
    "from_arrow",
    "from_dummies",
    "from_pandas",
    "get_dummies",
    "get_option",
    "isna",
    "isnull",
    "json_normalize",
    "lreshape",
    "melt",
    "merge",
    "merge_asof",
    "merge_ordered",
    "notna",
    "notnull",
    "option_context",
    "pivot",
    "pivot_table",
    "qcut",
    "read_csv",
    "read_excel",
    "read_feather",
    "read_fwf",
    "read_json",
    "read_parquet",
    "read_pickle",
    "read_sql",
    "read_sql_query",
    "read_sql_table",
    "read_table",
    "read_xml",
    "reset_option",
    "set_option",
    "to_datetime",
    "to_numeric",
    "to_timedelta",
    "unique",
    "wide_to_long",
]


_guards.guard_classes((DataFrame, Series), Session)
_guards.guard_functions(globals())

if TYPE_CHECKING:
    from tamis.frame._pandas_names import *  # noqa: F403

#: These import pandas, and so wait until they are used.
_LATE_MODULES = ("plotting", "testing")


def _own_of_pandas() -> dict[str, Any]:
    module = importlib.import_module("tamis.frame._pandas_names")
    return {name: getattr(module, name) for name in module.__all__}


def __getattr__(name: str) -> Any:
    if name in _LATE_MODULES:
        return importlib.import_module(f"{__name__}.{name}")
    is_public = name == "__version__" or not name.startswith("_")
    if is_public and name in (found := _own_of_pandas()):
        globals().update(found)
        return found[name]
    return _guards.missing_function(no_attribute("", name), name)


def __dir__() -> list[str]:
    return sorted({*__all__, *_own_of_pandas(), *_LATE_MODULES, "errors"})
