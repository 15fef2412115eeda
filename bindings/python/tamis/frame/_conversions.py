"""`astype` and `convert_dtypes` of all the columns of a frame."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from typing import Any

from tamis.errors import CastError
from tamis.frame import _casts, _dtypes, _kinds, _objects, _run
from tamis.frame._constants import DATE_OBJECTS
from tamis.frame._plan import ARROW, INTS_AS_FLOATS, NULLABLE, OBJECT, Column, Plan
from tamis.frame._time import periods
from tamis.frame.errors import UnsupportedTypeError


def converted(plan: Plan, targets: Mapping[Hashable, Any], keeps_misfits: bool) -> Plan:
    """With a dtype for some labels. With `keeps_misfits`, a pass tells which columns convert."""
    exact = _run.types_on_demand(plan, plan.find(targets))

    def convert(column: Column) -> Column:
        if column.label not in targets:
            return column
        if not keeps_misfits:
            return _converted(plan, column, targets[column.label], exact)
        try:
            result = _converted(plan, column, targets[column.label], exact)
            whole = plan.group()
            _run.table(whole, [whole.aggregate("count", result)])
        except (CastError, UnsupportedTypeError):
            return column
        return result

    return plan.map_columns(convert)


def _converted(plan: Plan, column: Column, dtype: Any, exact: Callable[[Column], Any]) -> Column:
    name = _casts.name_of(dtype)
    if name.startswith("period["):
        freq = name.removeprefix("period[").removesuffix("]")
        if column.period:
            return periods.asfreq(plan, column, freq, "end")
        if _kinds.guessed_kind(column) == "text":
            column = plan.apply(lambda x: x.cast("timestamp[us]"), column)
        return periods.to_period(plan, column, freq)
    if column.period and name.startswith("datetime64"):
        column = periods.to_timestamp(plan, column, None, "start")
    if column.period and name.lower() == "int64":
        column = periods.ordinals(plan, column)
        exact = _run.types_on_demand(plan, [column])
    if name in ("str", "string") and _kinds.is_list(column):
        column = _objects.as_text(plan, column._replace(dtype=OBJECT))
        exact = _run.types_on_demand(plan, [column])
    return _casts.astype(plan, column, dtype, exact)


def to_nullable(plan: Plan, kinds: set[str], backend: str) -> Plan:
    """`convert_dtypes`, for columns of these kinds. A pass tells which floats are all whole."""
    dtype = ARROW if backend == "pyarrow" else NULLABLE
    found = list(zip(plan.columns, _kinds.of_columns(plan, plan.columns), strict=True))
    floats = [
        one for one, kind in found if kind == "float" and "int" in kinds and not one.categories
    ]
    tests = [
        plan.apply(lambda x: x.is_not_null() & ((x % 1 != 0) | (x.abs() >= 2**63 - 1)), one)
        for one in floats
    ]
    fractions = zip(floats, _dtypes.any_true(plan, tests), strict=True)
    whole = {one.value for one, has_fraction in fractions if not has_fraction}

    def convert(column: Column, kind: _kinds.Kind) -> Column:
        if column.categories or column.period or column.dtype == DATE_OBJECTS:
            return column
        if column.value in whole or (kind == "null" and column.dtype == INTS_AS_FLOATS):
            return plan.apply(lambda x: x.cast(int), column)._replace(dtype=dtype)
        is_time = dtype is ARROW and kind in ("datetime", "timedelta")
        return column._replace(dtype=dtype) if kind in kinds or is_time else column

    return plan.with_columns(convert(*pair) for pair in found)
