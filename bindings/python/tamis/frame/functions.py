"""pandas' top-level functions of values. A frame's run in the engine, and an array's in pandas."""

from __future__ import annotations

import functools
from typing import Any

from tamis.expr import Expr, when
from tamis.frame import _dtypes, _kinds, _objects, _run
from tamis.frame._arguments import check_choice, refuse
from tamis.frame._constants import is_missing
from tamis.frame._plan import NULLABLE, OBJECT
from tamis.frame._wrapping import is_lazy, lazy
from tamis.frame.series import Series

#: What Python reads as a number.
_NUMBER = r"(?i)^\s*[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?|inf|infinity)\s*$"


def isna(obj: Any) -> Any:
    """Whether a scalar, or each value of a frame or an array, is null."""
    if is_lazy(obj := lazy(obj)):
        return obj.isna()
    if isinstance(obj, str | int | float | None):
        return is_missing(obj)
    import pandas as pd

    return pd.isna(_computed(obj))


def notna(obj: Any) -> Any:
    """The opposite of `isna`."""
    found = isna(obj)
    return not found if isinstance(found, bool) else ~found


def _computed(values: Any) -> Any:
    """What `numpy.where` makes of a frame is only computed on first use. pandas needs an array."""
    import numpy as np

    return np.asarray(values) if hasattr(values, "_pending_plan") else values


def unique(values: Any) -> Any:
    """The distinct values as an array, in their order of appearance."""
    import pandas as pd

    return values.unique() if isinstance(values, Series) else pd.unique(_computed(values))


def factorize(
    values: Any, sort: bool = False, use_na_sentinel: bool = True, size_hint: int | None = None
) -> tuple[Any, Any]:
    """`Series.factorize`, of a Series or an array."""
    import pandas as pd

    if isinstance(values, Series):
        return values.factorize(sort, use_na_sentinel)
    codes, distinct = pd.factorize(_computed(values), sort, use_na_sentinel, size_hint)
    return codes, distinct


def to_numeric(
    arg: Any, errors: str = "raise", downcast: str | None = None, dtype_backend: None = None
) -> Any:
    """Text as integers if all of it is, and otherwise as floats. It runs once to tell which.

    With `errors="coerce"`, whatever Python does not read as a number is null.
    """
    refuse("to_numeric", dtype_backend=dtype_backend)
    check_choice("errors", errors, "raise", "coerce")
    check_choice("downcast", downcast, None, "integer", "signed", "unsigned", "float")
    if isinstance(arg, str) and arg:
        return to_numeric(Series([arg]), errors, downcast).iloc[0]
    if not is_lazy(series := lazy(arg)):
        import pandas as pd

        return pd.to_numeric(_computed(arg), errors, downcast)
    if not isinstance(series, Series):
        raise TypeError("arg must be a list, tuple, 1-d array, or Series")
    result = _as_numbers(series, errors)
    if _dtypes.is_nullable(series._column):
        result = result._map_columns(lambda one: one._replace(dtype=NULLABLE))
    return _narrowest(result, downcast) if downcast else result


def _as_numbers(series: Series, errors: str) -> Series:
    plan, column = series._plan, series._column
    if column.mixed:
        import pandas as pd

        convert = functools.partial(pd.to_numeric, errors=errors)
        return series._map_columns(lambda one: _objects.mapped(plan, one, convert))
    [given] = _run.types(plan, [column])
    kind = _kinds.of_type(given)
    if _kinds.has_own_text(given):
        series = series._compute(lambda x: x.cast(str))
    elif kind in ("datetime", "timedelta"):
        return series.astype("int64")
    elif kind != "text":
        is_plain = column.dtype != OBJECT and column.categories is None
        return series._map_columns(lambda one: one if is_plain else one._replace(dtype=None))
    text = series._compute(lambda x: x.cast(str))
    if text.str.fullmatch(r"\s*[+-]?[0-9]+\s*").all():
        # Each is a number, so one that is too large overflows rather than becoming null.
        return series._compute(lambda x: x.cast(int, decimal="."))
    if errors == "raise":
        return series._compute(lambda x: x.cast(float, decimal="."))
    return text._compute(_number_or_null)


def _number_or_null(text: Expr) -> Expr:
    return when(text.str.contains(_NUMBER)).then(text.cast(float, errors="null", decimal="."))


def _narrowest(numbers: Series, downcast: str) -> Series:
    """In the smallest dtype of this family that holds them all, which takes a pass."""
    import numpy as np
    import pandas as pd

    plan, column = numbers._plan, numbers._column
    if _kinds.guessed_kind(column) not in _kinds.NUMBERS:
        return numbers
    if downcast == "float":
        # pandas accepts single precision if no value is off by more than this.
        misfits = plan.where(
            lambda x: (x.cast("float32", errors="null").fill_null(0) - x).abs() > 5e-4, column
        )
    else:
        is_masked = _dtypes.is_nullable(column)
        misfits = plan.where(
            lambda x: x.is_not_null() & (x % 1 != 0) if is_masked else x % 1 != 0, column
        )
    if _run.count(misfits.slice(0, 1)):
        return numbers
    if downcast == "float":
        name = "float32"
    else:
        extremes = np.nan_to_num([numbers.min(), numbers.max()])
        name = pd.to_numeric(extremes, downcast=downcast).dtype.name
    return numbers.astype(name.title().replace("Ui", "UI") if _dtypes.is_nullable(column) else name)
