"""`interpolate`: a null takes a value on the line between its neighbours."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

from tamis.expr import Expr, call, lit, when
from tamis.frame import _across, _dtypes, _kinds, _windows
from tamis.frame._arguments import check_choice, unsupported
from tamis.frame._plan import Column, Plan
from tamis.frame._time.clock import Clock
from tamis.frame._time.periods import Periods

#: The methods that carry the first and last values outward, and those that leave the ends null.
_EXTENDING = ("linear", "time", "index", "values")
_WITHIN = ("nearest", "zero", "slinear")


class Method(NamedTuple):
    """The arguments of `interpolate`."""

    name: str
    limit: int | None
    direction: str
    area: str | None

    @classmethod
    def of(
        cls,
        name: str,
        order: int | None,
        limit: int | None,
        direction: str | None,
        area: str | None,
    ) -> Method:
        if name in ("pad", "ffill", "backfill", "bfill"):
            raise ValueError(f"cannot interpolate with method={name!r}; call ffill or bfill")
        if name == "polynomial" and order == 1:
            name = "slinear"
        if name not in (*_EXTENDING, *_WITHIN):
            unsupported(f"interpolate with method={name!r}")
        check_choice("limit_direction", direction, None, "forward", "backward", "both")
        _windows.check_limit(limit, area)
        return cls(name, limit, direction or "forward", area)

    def between(self, at: Expr, low: Expr, low_at: Expr, high: Expr, high_at: Expr) -> Expr:
        """The value at a place, given the values on either side of it and their places."""
        if self.name == "nearest":
            return when(at - low_at <= high_at - at).then(low).otherwise(high)
        if self.name == "zero":
            return low
        line = (high - low) / (high_at - low_at) * (at - low_at) + low
        return (
            when((low == high) | (low_at == high_at))
            .then(low)
            .otherwise(line.fill_null(low).fill_null(high))
        )

    def filled(self, old: Expr, new: Expr, behind: Expr, ahead: Expr) -> Expr:
        """`new` for the nulls that may be filled, given how many rows away the neighbours are."""
        sides = {"forward": [behind], "backward": [ahead], "both": [behind, ahead]}[self.direction]
        is_near = lit(False)
        for rows in sides:
            is_near |= rows.is_not_null() if self.limit is None else rows <= self.limit
        is_inside = behind.is_not_null() & ahead.is_not_null()
        if self.area == "inside" or self.name in _WITHIN:
            is_near &= is_inside
        if self.area == "outside":
            is_near &= ~is_inside
        return old.fill_null(when(is_near).then(new))


def _places(plan: Plan, method: str) -> Column:
    """Where each row is along the line."""
    if method == "linear":
        return plan.position()
    if len(plan.index) > 1:
        raise ValueError("only method='linear' can interpolate under a MultiIndex")
    [level] = plan.row_labels
    if level.period:
        return Periods.of(level).number_of(plan, level)
    [kind] = _kinds.of_columns(plan, [level])
    if kind in ("datetime", "timedelta"):
        return plan.apply(lambda x: x.cast(int), level)
    if method == "time" or kind not in _kinds.NUMBERS:
        needed = "times" if method == "time" else "numbers or times"
        raise ValueError(f"interpolating by {method!r} needs an index of {needed}")
    return level


def _whole_columns(plan: Plan, columns: Sequence[Column]) -> set[object]:
    """The values of those that have no null. It takes a pass."""
    gaps = _dtypes.any_true(plan, [plan.apply(Expr.is_null, one) for one in columns])
    return {one.value for one, has_gaps in zip(columns, gaps, strict=True) if not has_gaps}


def _of_numbers(plan: Plan, change: Callable[[Column], Column]) -> Plan:
    """Changes each column that may have a null as floats, and gives it pandas' dtype."""
    kinds = _kinds.of_columns(plan, plan.columns)
    for column, kind in zip(plan.columns, kinds, strict=True):
        if kind in ("text", "other") or column.categories:
            raise TypeError(f"cannot interpolate {column.label!r}, which holds no numbers or times")
    unsure = [
        one
        for one, kind in zip(plan.columns, kinds, strict=True)
        if kind == "bool" or (kind != "float" and one.dtype is None)
    ]
    untouched = _whole_columns(plan, unsure)

    def changed(column: Column, kind: str) -> Column:
        if column.value in untouched or kind == "null":
            return column
        if kind == "datetime":
            clock = Clock.of(plan, column, "interpolate")
            ticks = change(plan.apply(lambda x: clock.ticks(x).cast(float), column))
            new = plan.apply(lambda x: clock.moment(call("truncate", x).cast(int)), ticks)
            return plan.apply(Expr.fill_null, column, new)
        if kind not in _kinds.NUMBERS:
            unsupported(f"interpolating {column.label!r}, which holds no numbers")
        result = change(plan.apply(lambda x: x.cast(float), column))
        return _dtypes.of_statistic(plan, result, column).named(column.label)

    return plan.with_columns(itertools.starmap(changed, zip(plan.columns, kinds, strict=True)))


def down(plan: Plan, method: Method) -> Plan:
    """Each column, along its rows."""
    at = _places(plan, method.name)
    in_order = plan if method.name == "linear" else plan.sort([at])

    def interpolated(column: Column) -> Column:
        known_at = plan.apply(lambda at, x: when(x.is_not_null()).then(at), at, column)
        sides = [
            in_order.window(way, one) for way in ("ffill", "bfill") for one in (column, known_at)
        ]
        new = in_order.apply(method.between, at, *sides)
        if method.name == "linear":
            rows = [plan.apply(lambda at, found: abs(at - found), at, side) for side in sides[1::2]]
        else:
            rows = [_windows.rows_to_value(plan, way, column) for way in ("ffill", "bfill")]
        return plan.apply(method.filled, column, new, *rows)

    return _of_numbers(plan, interpolated)


def across(plan: Plan, method: Method) -> Plan:
    """Each row, along its columns."""
    if method.name != "linear":
        unsupported(f"interpolate with method={method.name!r} and axis=1")
    columns = [plan.apply(lambda x: x + 0.0, one) for one in plan.columns]
    known_at = [
        plan.apply(lambda x, at: when(x.is_not_null()).then(at), one, at)
        for at, one in enumerate(columns)
    ]
    sides = [
        _across.carried(plan, some, way)
        for way in ("ffill", "bfill")
        for some in (columns, known_at)
    ]

    def build(old: Expr, at: Expr, low: Expr, low_at: Expr, high: Expr, high_at: Expr) -> Expr:
        return method.filled(
            old, method.between(at, low, low_at, high, high_at), at - low_at, high_at - at
        )

    each = zip(columns, range(len(columns)), *sides, strict=True)
    return plan.with_columns(plan.apply(build, *parts) for parts in each)
