"""The arguments of pandas 3 that reach a method's `**options`.

Each has the values that ask for just what Tamis does. Any other value is refused.
"""

from __future__ import annotations

from typing import Any

Accepted = dict[str, tuple[Any, ...]]


def _none(*names: str) -> Accepted:
    return dict.fromkeys(names, (None,))


def _shared(methods: tuple[str, ...], accepted: Accepted) -> dict[str, Accepted]:
    return dict.fromkeys(methods, accepted)


def _refused(*names: str) -> Accepted:
    return dict.fromkeys(names, ())


_ROWS: Accepted = {"axis": (None, 0, "index", "rows")}
_INPLACE: Accepted = {"inplace": (None, False)}
#: Frames are immutable, so a copy cannot be told from the original.
_COPY: Accepted = {"copy": (None, True, False)}
_ENGINE: Accepted = {"engine": (None, "cython"), "engine_kwargs": (None,)}
#: numpy passes these on, as when `np.sum(series)` calls `series.sum`.
_NUMPY: Accepted = {**_none("dtype", "out"), "keepdims": (False,)}
_REDUCTION: Accepted = {**_ROWS, **_NUMPY, "numeric_only": (False,), "skipna": (True,)}
#: A stable sort is a right answer for each algorithm.
_SORT: Accepted = {
    **_ROWS,
    **_INPLACE,
    "key": (None,),
    "kind": (None, "quicksort", "mergesort", "heapsort", "stable"),
}
_UTF8 = (None, "utf-8", "utf8", "UTF-8")
_TEXT_READER: Accepted = {"compression": ("infer",), **_refused("dtype_backend")}
_OPERATORS = ("add", "sub", "mul", "truediv", "floordiv", "mod", "power")

ACCEPTED: dict[str, Accepted] = {
    "DataFrame": {**_COPY, "dtype": (None,)},
    "Series": _COPY,
    **_shared((*_OPERATORS, "eq", "ne", "lt", "le", "gt", "ge"), _none("level")),
    # Reductions
    **_shared(("all", "any"), {**_ROWS, **_NUMPY, "bool_only": (False,)}),
    "count": {**_ROWS, "numeric_only": (False,)},
    **_shared(("first", "last"), {"min_count": (-1,)}),
    **_shared(("idxmax", "idxmin", "prod"), _REDUCTION),
    **_shared(("max", "min"), {**_REDUCTION, **_ENGINE, "min_count": (-1,)}),
    **_shared(("mean", "median", "std", "sum", "var"), {**_REDUCTION, **_ENGINE}),
    "nunique": _ROWS,
    "quantile": {**_ROWS, "interpolation": ("linear",), "method": ("single",)},
    "agg": {**_ROWS, **_ENGINE},
    "corr": {"min_periods": (None, 1)},
    "describe": _none("include", "exclude"),
    "info": _none("verbose", "max_cols", "memory_usage", "show_counts"),
    "value_counts": _none("bins"),
    # In order
    **_shared(("bfill", "ffill"), {**_ROWS, **_INPLACE, **_none("limit", "limit_area")}),
    **_shared(("cummax", "cummin", "cumprod", "cumsum"), {**_ROWS, **_NUMPY}),
    **_shared(("diff", "rank"), _ROWS),
    "expanding": {"method": ("single",)},
    "pct_change": {**_ROWS, **_none("fill_method", "freq")},
    "rolling": {
        "closed": (None, "right"),
        "method": ("single",),
        **_none("win_type", "on", "step"),
    },
    "shift": {**_ROWS, **_none("freq", "suffix")},
    # Values
    "astype": {**_COPY, "errors": ("raise",)},
    "clip": {**_INPLACE, "out": (None,)},
    "fillna": {**_ROWS, **_INPLACE, "limit": (None,)},
    "map": _none("engine"),
    **_shared(("mask", "where"), {**_ROWS, **_INPLACE, "level": (None,)}),
    "replace": _INPLACE,
    "round": _none("out"),
    "str.cat": {"join": ("left",)},
    "str.find": {"start": (None, 0), "end": (None,)},
    **_shared(("day_name", "month_name"), _none("locale")),
    "floor": {"ambiguous": ("raise",), "nonexistent": ("raise",)},
    # Rows, columns and labels
    "drop": {**_INPLACE, "level": (None,)},
    **_shared(("drop_duplicates", "dropna"), _INPLACE),
    "dropna with axis=1": _none("subset"),
    "insert": {"allow_duplicates": (False,)},
    "query": {
        **_INPLACE,
        **_none("global_dict", "resolvers"),
        "engine": (None, "python", "numexpr"),
        "parser": ("pandas",),
    },
    "reindex": {**_ROWS, **_COPY, "level": (None,)},
    "rename": {**_ROWS, **_COPY, **_INPLACE, "level": (None,), "errors": ("ignore",)},
    "rename_axis": {**_COPY, **_INPLACE},
    "reset_index": {**_INPLACE, "col_level": (0,), "col_fill": ("",), "allow_duplicates": (False,)},
    "sample": {**_ROWS, "replace": (False,), "weights": (None,)},
    "set_index": {**_INPLACE, "verify_integrity": (False,)},
    "sort_index": {**_SORT, "sort_remaining": (True,)},
    "sort_values": _SORT,
    # Groups, and frames combined or reshaped
    "concat": {
        **_COPY,
        **_none("keys", "levels", "names"),
        "verify_integrity": (False,),
        "union_categories": (False,),
    },
    "crosstab": {
        **_none("values", "rownames", "colnames", "aggfunc"),
        "margins": (False,),
        "margins_name": ("All",),
        "dropna": (True,),
        "normalize": (False,),
    },
    "groupby": {"group_keys": (True,), "observed": (True,)},
    "melt": _none("col_level"),
    "merge": _COPY,
    "ngroup": {"ascending": (True,)},
    "nth": _none("dropna"),
    "pivot_table": {"margins": (False,), "margins_name": ("All",), "observed": (True,)},
    "unstack": {"sort": (True,)},
    # Functions
    "connect": _refused("fallback", "fallback_limit", "cache"),
    "cut": {"ordered": (True,)},
    "to_datetime": {
        "yearfirst": (False,),
        "exact": (True,),
        "origin": ("unix",),
        "cache": (True, False),
    },
    "to_numeric": {"downcast": (None,), **_refused("dtype_backend")},
    "to_timedelta": {"errors": ("raise",)},
    # Readers
    "read_csv": {
        **_TEXT_READER,
        **_none("converters", "true_values", "false_values", "chunksize"),
        **_none("lineterminator", "dialect"),
        "cache_dates": (True, False),
        "doublequote": (True,),
        "encoding_errors": ("strict",),
        "engine": (None, "c", "python", "pyarrow"),
        "float_precision": (None, "high", "round_trip"),
        "iterator": (False,),
        "low_memory": (True, False),
        "memory_map": (True, False),
        "on_bad_lines": ("error",),
        "quoting": (0,),
        "skip_blank_lines": (True,),
    },
    "read_excel": {
        **_none("converters", "true_values", "false_values", "comment", "engine_kwargs"),
        **_refused("dtype_backend"),
        "engine": (None, "openpyxl", "calamine", "xlrd", "odf", "pyxlsb"),
        "verbose": (False,),
    },
    "read_json": {
        **_TEXT_READER,
        **_none("date_unit", "chunksize"),
        "convert_dates": (False,),
        "encoding_errors": ("strict",),
        "engine": ("ujson", "pyarrow"),
        "keep_default_dates": (False,),
        "precise_float": (True, False),
        "typ": ("frame",),
    },
    "read_parquet": {
        **_none("filesystem", "filters", "to_pandas_kwargs"),
        **_refused("dtype_backend"),
        "engine": ("auto", "pyarrow"),
    },
    "read_xml": {
        **_TEXT_READER,
        **_none("namespaces", "converters", "stylesheet", "iterparse"),
        "attrs_only": (False,),
        "elems_only": (False,),
        "parser": ("lxml", "etree"),
    },
    # Writers
    "to_csv": {
        **_none("float_format", "chunksize", "date_format", "escapechar"),
        "decimal": (".",),
        "doublequote": (True,),
        "encoding": _UTF8,
        "errors": ("strict",),
        "lineterminator": (None, "\n"),
        "mode": ("w",),
        "na_rep": ("",),
        "quotechar": ('"',),
        "quoting": (None, 0),
    },
    "to_excel": {
        **_none("float_format", "freeze_panes", "engine_kwargs"),
        **_refused("inf_rep"),
        "autofilter": (False,),
        "engine": (None, "openpyxl", "xlsxwriter"),
        "merge_cells": (False,),
        "na_rep": ("",),
        "startcol": (0,),
        "startrow": (0,),
    },
    "to_json": {
        **_refused("double_precision", "date_unit"),
        "default_handler": (None,),
        "force_ascii": (False,),
        "indent": (None,),
        "index": (None, False),
        "mode": ("w",),
    },
    "to_parquet": {**_none("partition_cols", "filesystem"), "engine": ("auto", "pyarrow")},
}

#: Its other keywords name results, so none of them is a mistake in pandas.
TAKES_ANY_KEYWORD = "agg"

_ALL = None
#: Several classes share a method, and pandas gives some of its arguments to only a few of them.
#: For each class: the arguments that it lacks, each with the methods that lack it.
LACKING: dict[str, dict[str, tuple[str, ...] | None]] = {
    "DataFrame": {
        "bins": _ALL,
        "engine": ("max", "mean", "median", "min", "std", "sum", "var"),
        "engine_kwargs": _ALL,
        "min_count": ("max", "min"),
        "name": ("reset_index",),
        "numeric_only": ("all", "any", "nunique"),
    },
    "Series": {
        "axis": ("count", "diff", "nunique", "quantile"),
        "col_fill": _ALL,
        "col_level": _ALL,
        "columns": ("rename_axis",),
        "engine": ("max", "mean", "median", "min", "std", "sum", "var"),
        "engine_kwargs": _ALL,
        "method": ("quantile",),
        "min_count": ("max", "min"),
        "names": ("reset_index",),
        "numeric_only": (
            *("all", "any", "count", "idxmax", "idxmin", "nunique", "quantile"),
            *("cummax", "cummin", "cumprod", "cumsum"),
        ),
        "subset": ("drop_duplicates", "dropna"),
        "thresh": _ALL,
    },
    "GroupBy": {
        **dict.fromkeys(("axis", "bool_only", "inplace", "limit_area", "step"), _ALL),
        **dict.fromkeys(_NUMPY, _ALL),
        "engine": ("median",),
        "engine_kwargs": ("median",),
        "method": ("quantile",),
        "numeric_only": ("all", "any", "count", "nunique", "rank"),
    },
    "Window": {
        **dict.fromkeys(("axis", "min_count", "skipna", *_NUMPY), _ALL),
        "ddof": ("count", "max", "mean", "median", "min", "sum"),
    },
}
