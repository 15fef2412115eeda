"""`astype`, by pandas' rules."""

from __future__ import annotations

import re
from typing import Any

from tamis.expr import Expr, when
from tamis.frame import _kinds
from tamis.frame._arguments import unsupported
from tamis.frame._constants import call
from tamis.frame._plan import Column, Plan

_ALIASES = {"int": "int64", "float": "float64", "double": "float64", "bool_": "bool"}


def _name_of(dtype: Any) -> str:
    name = dtype.__name__ if isinstance(dtype, type) else str(dtype)
    if getattr(dtype, "categories", None) is not None:
        unsupported("astype with given categories")
    return _ALIASES.get(name, name)


def astype(plan: Plan, column: Column, dtype: Any) -> Column:
    name = _name_of(dtype)
    if re.fullmatch(r"[fF]loat(32|64)", name):
        cast = plan.apply(lambda x: x.cast(name.lower(), decimal="."), column)
    elif re.fullmatch(r"(u?int|U?Int)(8|16|32|64)", name):
        cast = _to_integer(plan, column, name)
    elif name in ("str", "string"):
        cast = _to_text(plan, column)
    elif name == "bool":
        cast = truth(plan, column)
    elif name in ("boolean", "category"):
        cast = plan.apply(lambda x: x.cast(bool if name == "boolean" else name), column)
    elif timed := re.fullmatch(r"(datetime|timedelta)64\[(s|ms|us|ns)(?:, *(.+))?\]", name):
        family, unit, zone = timed.groups()
        target = "timestamp" if family == "datetime" else "duration"
        target += f"[{unit}, tz={zone}]" if zone else f"[{unit}]"
        cast = plan.apply(lambda x: x.cast(target), column)
    else:
        unsupported(f"astype({name!r})")
    is_extension = name[0].isupper() or name in ("string", "boolean", "category")
    return cast._replace(dtype=name if is_extension else None)


def _to_integer(plan: Plan, column: Column, name: str) -> Column:
    if name[0].isupper():
        return plan.apply(lambda x: x.cast(name.lower(), decimal="."), column)
    [kind] = _kinds.of_columns(plan, [column])

    def build(x: Expr) -> Expr:
        # Only a nullable dtype holds a null, so here it becomes a value that the cast refuses.
        refusal = when(x.is_null()).then("NaN").cast(int, decimal=".")
        whole = call("truncate", x) if kind == "float" else x
        return whole.cast(int, decimal=".").fill_null(refusal).cast(name)

    return plan.apply(build, column)


def _to_text(plan: Plan, column: Column) -> Column:
    [kind] = _kinds.of_columns(plan, [column])
    if kind == "bool":
        return plan.apply(lambda x: x.cast(str).str.title(), column)
    if kind != "datetime":
        return plan.apply(lambda x: x.cast(str), column)
    # pandas leaves the time out when it is midnight in every row.
    text = plan.apply(lambda x: x.cast(str).str.replace("T", " "), column)
    timed = plan.apply(lambda x: x.str.contains(r" .*[1-9Z+-]"), text)
    return plan.apply(
        lambda x, any_timed: when(any_timed).then(x).otherwise(x.str.slice(0, 10)),
        text,
        plan.broadcast("any", timed),
    )


def truth(plan: Plan, column: Column) -> Column:
    """Python's truth of each value. As for NaN, that of a null is True."""
    [kind] = _kinds.of_columns(plan, [column])
    if kind == "bool":
        return plan.apply(lambda x: x.fill_null(False), column)
    return plan.apply(lambda x: x != ("" if kind == "text" else 0), column)
