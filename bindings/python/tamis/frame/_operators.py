"""Lines up the operands of an operator, and makes the methods that stand for one."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, cast

from tamis.frame import _align, _run
from tamis.frame._arguments import Axis, is_across, is_list_like
from tamis.frame._grids import grid_columns, is_grid, one_for_each_column
from tamis.frame._operator_rules import COMPARISONS, Rule, rule_of, swapped
from tamis.frame._plan import Column, Plan, labels
from tamis.frame._wrapping import as_frame, is_lazy, lazy

if TYPE_CHECKING:
    import pandas as pd

    from tamis.frame._methods.base import Base

F = TypeVar("F", bound="Base")
F_co = TypeVar("F_co", covariant=True)

_NOT_IDENTICAL = "Can only compare identically-labeled objects; eq, lt and the like line them up"


def combine(
    frame: Base,
    rule: Rule,
    other: Any,
    *,
    down_rows: bool = False,
    level: Any = None,
    must_match: bool = False,
    skips_lone_columns: bool = False,
) -> Plan:
    """`rule` of each column and its part of `other`. A Series goes across unless `down_rows`.

    With `must_match`, both sides must have the same labels. With `skips_lone_columns`, a column
    that only one side has gives NaN, whatever it holds.
    """
    plan = frame._plan
    other = list(other) if isinstance(other, tuple | range) else other
    if frame.ndim == 2 and is_grid(other):
        return _paired(plan, rule, grid_columns(plan, other))
    is_labelled = hasattr(other, "iloc")
    if frame.ndim == 2 and not down_rows and (is_labelled or is_list_like(other)):
        if not is_labelled:
            return _paired(plan, rule, one_for_each_column(plan, other))
        if other.ndim == 1:
            # Its labels are those of columns, so it is small, and they are needed now.
            row = other.collect() if is_lazy(other) else other
            plan, across = _with_labels_of(plan, row, level, must_match)
            return _paired(plan, rule, across)
    if not is_labelled:
        given = _align.operand(plan, other)
        result = plan.map_columns(lambda one: rule(plan, one, given))
        # An Index has a name, as a Series has.
        is_named = is_list_like(other) and hasattr(other, "name")
        return _named_if_alike(result, other.name) if frame.ndim == 1 and is_named else result
    theirs = lazy(other, plan.session)._plan
    if other.ndim == 2:
        return _of_frames(plan, rule, theirs, level, must_match, skips_lone_columns)
    both, [column] = _align.outer_align(plan, theirs, must_match, level)
    result = both.map_columns(lambda one: rule(both, one, column))
    return _named_if_alike(result, column.label) if frame.ndim == 1 else result


def _named_if_alike(result: Plan, other_name: Any) -> Plan:
    """A Series keeps its name if the other operand has the same."""
    [own] = result.columns
    return result if own.label == other_name else result.single(own.named(None))


def _paired(plan: Plan, rule: Rule, operands: list[Any]) -> Plan:
    pairs = zip(plan.columns, operands, strict=True)
    return plan.with_columns(rule(plan, own, given).named(own.label) for own, given in pairs)


def _of_frames(
    plan: Plan, rule: Rule, other: Plan, level: Any, must_match: bool, skips_lone_columns: bool
) -> Plan:
    ours, theirs = labels(plan.columns), labels(other.columns)
    if ours != theirs:
        if must_match:
            raise ValueError(_NOT_IDENTICAL)
        plan, other = _align.with_same_columns(plan, other, level=level)
    both, operands = _align.outer_align(plan, other, must_match, level)
    lone = set(ours) ^ set(theirs) if skips_lone_columns and level is None else set()

    def where_shared(plan: Plan, own: Column, given: Column) -> Column:
        return plan.literal(math.nan) if own.label in lone else rule(plan, own, given)

    return _paired(both, where_shared, operands)


def _with_labels_of(
    plan: Plan, row: pd.Series, level: Any, must_match: bool
) -> tuple[Plan, list[Any]]:
    """`plan` with a column for each label of either side, and the value of `row` for each."""
    import pandas as pd

    names = _run.column_index(plan)
    if names.equals(row.index):
        return plan, row.tolist()
    if must_match:
        raise ValueError(_NOT_IDENTICAL)
    places, row = pd.Series(range(len(names)), names).align(row, level=level)
    columns = [
        (plan.literal(math.nan) if math.isnan(at) else plan.columns[int(at)]).named(label)
        for label, at in places.items()
    ]
    return plan.replace(columns=columns, column_names=list(places.index.names)), row.tolist()


def operate(
    frame: F,
    name: str,
    other: Any,
    *,
    by_method: bool = False,
    axis: Axis = None,
    level: Any = None,
    fill: Any = None,
) -> F:
    """An operator by its name. Unless it is `by_method`, a comparison needs equal labels."""
    if frame.ndim == 1 and hasattr(other, "iloc") and other.ndim == 2:
        table = as_frame(lazy(other, frame._plan.session)._plan)
        return cast(F, operate(table, swapped(name), frame, by_method=by_method, fill=fill))
    plan = combine(
        frame,
        rule_of(name, fill),
        other,
        down_rows=axis is not None and not is_across(axis, frame.ndim),
        level=level,
        must_match=name in COMPARISONS and not by_method,
        skips_lone_columns=name not in COMPARISONS and fill is None,
    )
    return frame._of(plan)


def symbol(name: str) -> Callable[[F, Any], F]:
    """The special method of an operator, such as `__add__`."""
    return lambda frame, other: operate(frame, name, other)


def in_place(name: str) -> Callable[[F, Any], F]:
    """`+=` and its kin change the frame itself, which keeps its labels."""

    def method(frame: F, other: Any) -> F:
        plan = frame._plan
        result = operate(frame, name, other)._plan
        if frame.ndim == 2 and labels(result.columns) != labels(plan.columns):
            result = result.with_columns(result.find(labels(plan.columns)))
        columns = _align.aligned_columns(plan, result)
        frame._plan = plan.with_columns(map(Column.named, columns, labels(plan.columns)))
        return frame

    return method


class _BoundMethod(Protocol[F_co]):
    def __call__(
        self, other: Any, *, axis: Axis = ..., level: Any = ..., fill_value: Any = ...
    ) -> F_co: ...


class Method(Protocol):
    """How a type checker sees `add` and its kin."""

    def __get__(self, frame: F, owner: type[F]) -> _BoundMethod[F]: ...


def _described_method(name: str, method: Callable[..., Any]) -> Method:
    method.__name__ = method.__qualname__ = name
    method.__doc__ = "The operator, lined up by label. `fill_value` stands in for a lone null."
    return cast(Method, method)


def frame_method(name: str) -> Method:
    def method(
        self: F, other: Any, axis: Axis = "columns", level: Any = None, fill_value: Any = None
    ) -> F:
        return operate(self, name, other, by_method=True, axis=axis, level=level, fill=fill_value)

    return _described_method(name, method)


def series_method(name: str) -> Method:
    def method(self: F, other: Any, level: Any = None, fill_value: Any = None, axis: Axis = 0) -> F:
        return operate(self, name, other, by_method=True, axis=axis, level=level, fill=fill_value)

    return _described_method(name, method)
