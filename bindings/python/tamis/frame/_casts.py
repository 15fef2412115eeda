"""`astype`, by pandas' rules."""

from __future__ import annotations

import datetime
import re
from collections.abc import Callable
from typing import Any

from tamis.expr import Expr, call, lit, when
from tamis.frame import _dtypes, _kinds, _objects, _run
from tamis.frame._arguments import unsupported
from tamis.frame._categories import decoded
from tamis.frame._constants import DATE_OBJECTS
from tamis.frame._plan import ARROW, INTS_AS_FLOATS, OBJECT, Column, Plan
from tamis.frame._time.clock import fixed_offset

_USUAL_NAMES = ("int64", "float64", "bool", "str", "string", "object", "category")
_ALIASES = {
    "int": "int64",
    "float": "float64",
    "double": "float64",
    "bool_": "bool",
    "str_": "str",
    "U": "str",
}


def name_of(dtype: Any) -> str:
    name = dtype.__name__ if isinstance(dtype, type) else str(dtype)
    if (name := _ALIASES.get(name, name)) in _USUAL_NAMES:
        return name
    import pandas as pd

    # pandas knows the other spellings, such as "i4", and raises for what is no dtype.
    return str(pd.api.types.pandas_dtype(dtype))


def astype(plan: Plan, column: Column, dtype: Any, exact: Callable[[Column], Any]) -> Column:
    """`exact` gives the exact type of a column, and is only asked where that matters."""
    name = name_of(dtype)
    if name == "object":
        return as_objects(plan, column)
    if name.endswith("[pyarrow]"):
        return _to_arrow(plan, column, dtype)
    if column.mixed and name != "bool":
        column = _of_one_type(plan, column, name)
        exact = _run.types_on_demand(plan, [column])
    if re.fullmatch(r"[fF]loat(32|64)|float16", name) or re.fullmatch(r"U?Int(8|16|32|64)", name):
        cast = plan.apply(lambda x: x.cast(name.lower(), decimal="."), column)
    elif re.fullmatch(r"u?int(8|16|32|64)", name):
        cast = _to_integer(plan, column, name, _kinds.of_type(exact(column)))
    elif name in ("str", "string"):
        cast = to_text(plan, _dtypes.with_floats_for_gaps(plan, [column])[0], exact(column))
    elif name == "bool":
        cast = to_bool(plan, column)
    elif name == "boolean":
        cast = plan.apply(lambda x: x.cast(bool), column)
    elif name == "category":
        if _kinds.guessed_kind(column) == "text" and column.categories is None:
            if getattr(dtype, "categories", None) is None:
                _kinds.require_one_order(plan, column)
            column = plan.apply(lambda x: x.cast("category"), column)._replace(dtype=column.period)
        return _dtypes.conform_to_dtype(plan, column, dtype)
    elif timed := re.fullmatch(r"(datetime|timedelta)64\[(s|ms|us|ns)(?:, *(.+))?\]", name):
        family, unit, zone = timed.groups()
        target = "timestamp" if family == "datetime" else "duration"
        target += f"[{unit}, tz={zone}]" if zone else f"[{unit}]"
        if family == "datetime" and _kinds.guessed_kind(column) == "int":
            epoch = lit(
                datetime.datetime(1970, 1, 1, tzinfo=datetime.timezone.utc if zone else None)
            )
            column = plan.apply(lambda x: x.cast(f"duration[{unit}]") + epoch, column)
        cast = plan.apply(lambda x: x.cast(target), column)
    else:
        unsupported(f"astype({name!r})")
    return _dtypes.with_pandas_dtype(plan, cast, name)


def as_objects(plan: Plan, column: Column) -> Column:
    """`astype(object)`."""
    if column.mixed:
        return with_null(plan, column, column.mixed.null)
    if _dtypes.is_nullable(column) and _kinds.guessed_kind(column) != "datetime":
        import pandas as pd

        return with_null(plan, column, pd.NA)
    if column.dtype == DATE_OBJECTS:
        return column
    if column.period or (column.categories and column.categories.shown.dtype == "interval"):
        return _objects.as_mixed(plan, column)
    [column] = _dtypes.with_floats_for_gaps(plan, [decoded(plan, column)])
    if column.dtype == INTS_AS_FLOATS:
        column = plan.apply(lambda x: x.cast(float), column)
    return column._replace(dtype=OBJECT)


def with_null(plan: Plan, column: Column, null: Any) -> Column:
    """As objects, among which this is what a null shows as."""
    coded, dtype = _objects.as_mixed(plan, column), _objects.Mixed(null)
    dtype.kept.update(coded.mixed.kept if coded.mixed else ())
    return coded._replace(dtype=dtype)


def only_text(plan: Plan, column: Column) -> Column:
    """Of objects of several types, the text, with null for the rest. Any other column stays."""
    if not column.mixed:
        return column
    return _objects.mapped(plan, column, lambda one: one if isinstance(one, str) else None)


def _of_one_type(plan: Plan, column: Column, name: str) -> Column:
    """Objects of several types, each made a value of the family that the dtype `name` is of."""
    families: dict[str, Callable[[Any], Any]] = {"float": float, "str": str, "bool": bool}
    families |= {"int": int, "uint": int}
    convert = next((one for start, one in families.items() if name.lower().startswith(start)), None)
    if convert is None and column.mixed:
        return column.mixed.of_one_type(plan, column, f"astype({name!r})")
    return _objects.mapped(plan, column, convert or str)


def _to_arrow(plan: Plan, column: Column, dtype: Any) -> Column:
    import pandas as pd

    target = getattr(pd.api.types.pandas_dtype(dtype), "pyarrow_dtype", None)
    if target is None:
        return astype(plan, column, "string", _run.types_on_demand(plan, [column]))
    return plan.apply(lambda x: x.cast(target), column)._replace(dtype=ARROW)


def _to_integer(plan: Plan, column: Column, name: str, kind: _kinds.Kind) -> Column:
    def build(x: Expr) -> Expr:
        whole = call("truncate", x) if kind == "float" else x
        return call("refuse_null", whole.cast(int, decimal=".")).cast(name)

    return plan.apply(build, column)


def to_text(plan: Plan, column: Column, own: Any) -> Column:
    """Each value as pandas prints it, given the exact type."""
    from pyarrow import types

    kind = _kinds.of_type(own)
    if kind == "bool":
        return plan.apply(lambda x: x.cast(str).str.title(), column)
    if kind == "timedelta":
        return _timedeltas_as_text(plan, column)
    if kind == "datetime" and hasattr(own, "tz"):
        return _datetimes_as_text(plan, column, own.tz)
    if kind == "int" and column.dtype == INTS_AS_FLOATS:
        return plan.apply(lambda x: x.cast(str) + ".0", column)
    if types.is_floating(own):
        return plan.apply(lambda x: call("float_text", x.cast(str)), column)
    return plan.apply(lambda x: x.cast(str), column)


def _datetimes_as_text(plan: Plan, column: Column, zone: str | None) -> Column:
    """Every row is as precise as the most precise: to the day, the second, or a part of it."""

    def in_full(x: Expr) -> Expr:
        fraction = call("zfill", call("nanosecond", x).cast(str), 9)
        return x.dt.strftime("%Y-%m-%d %H:%M:%S.") + fraction

    def shortened(full: Expr, needed: Expr, x: Expr) -> Expr:
        text = full
        for width in (26, 23, 19) if zone else (26, 23, 19, 10):
            text = when(needed <= width).then(full.str.slice(0, width)).otherwise(text)
        if zone is None:
            return text
        if fixed_offset(zone) is not None:
            # An offset can come from the values, and "%z" is planned before any is read.
            return text + ("+00:00" if zone == "UTC" else zone)
        offset = x.dt.strftime("%z")
        return text + offset.str.slice(0, 3) + ":" + offset.str.slice(3)

    full = plan.apply(in_full, column)
    needed = plan.apply(lambda x: x.str.rstrip("0:. ").str.len(), full)
    return plan.apply(shortened, full, plan.broadcast("max", needed), column)


def _timedeltas_as_text(plan: Plan, column: Column) -> Column:
    """The time is left out if all are whole days."""
    day = 86_400_000_000
    ticks = plan.apply(lambda x: x.cast("duration[us]").cast(int), column)

    def build(ticks: Expr, any_timed: Expr) -> Expr:
        days = (ticks // day).cast(str) + " days"
        time = (ticks % day).cast("duration[us]") + datetime.datetime(1970, 1, 1)
        clock = time.dt.strftime("%H:%M:%S.%f").str.replace(".000000", "")
        sign = when(ticks < 0).then(" +").otherwise(" ")
        return when(any_timed).then(days + sign + clock).otherwise(days)

    timed = plan.apply(lambda x: (x % day) > 0, ticks)
    return plan.apply(build, ticks, plan.broadcast("any", timed))


def to_bool(plan: Plan, column: Column) -> Column:
    """None is False and NaN is True, so a null's truth depends on where it came from."""
    if column.mixed:
        null_is_true = column.mixed.null is not None
        return plan.apply(Expr.fill_null, _objects.mapped(plan, column, bool), null_is_true)
    if column.read_with_none is None or column.dtype not in (None, OBJECT):
        return truth(plan, column)
    has_moved = column.read_with_none is not column.value
    if has_moved and _run.count(plan.where(Expr.is_null, column).slice(0, 1)):
        unsupported(
            "astype(bool) of nulls that may be None, which is False, or NaN, which is True,",
            "call fillna first",
        )
    return plan.apply(lambda true, x: true & x.is_not_null(), truth(plan, column), column)


def truth(plan: Plan, column: Column) -> Column:
    """Python's truth of each value. As for NaN, that of a null is True."""
    if column.mixed:
        column = _objects.mapped(plan, column, bool)
    kind = _kinds.guessed_kind(column)
    if kind not in ("bool", "text"):
        [kind] = _kinds.of_columns(plan, [column])
    if kind == "bool":
        return plan.apply(lambda x: x.fill_null(True), column)
    if kind == "text":
        _kinds.require_no_spelling_of(plan, column, [0], "a test of truth")
    if kind in ("datetime", "timedelta"):
        column = plan.apply(lambda x: x.cast(int), column)
    return plan.apply(lambda x: x != ("" if kind == "text" else 0), column)
