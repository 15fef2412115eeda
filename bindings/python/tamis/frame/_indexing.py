"""Choosing rows by label, by position and by mask."""

from __future__ import annotations

import contextlib
import operator
from collections.abc import Sequence
from typing import Any

from tamis.expr import Expr
from tamis.frame import _align, _dtypes, _in_memory, _kinds, _run
from tamis.frame._arguments import as_labels, is_list_like, unsupported
from tamis.frame._constants import is_missing, python_scalar
from tamis.frame._plan import Column, Plan, values
from tamis.frame._wrapping import is_lazy, lazy

EVERYTHING = slice(None)


def is_mask(key: Any) -> bool:
    """Whether `key` is a Series, or a list of booleans."""
    if is_lazy(key):
        return True
    return (
        is_list_like(key) and len(key) > 0 and all(isinstance(python_scalar(v), bool) for v in key)
    )


def is_everything(key: Any) -> bool:
    return isinstance(key, slice) and key == EVERYTHING


def rows_between(plan: Plan, start: int, stop: int | None) -> Plan:
    """`rows[start:stop]`."""
    plan.require_order("selecting by position")
    if start >= 0 and (stop is None or stop >= 0):
        return plan.slice(start, None if stop is None else max(stop - start, 0))
    at = plan.position()
    if stop is None:
        # The last rows are a top-k by position, which needs one pass and little memory.
        return plan.sort([at], [False]).slice(0, -start).sort([at])

    def build(at: Expr, size: Expr) -> Expr:
        low, high = (size + bound if bound < 0 else bound for bound in (start, stop))
        return (at >= low) & (at < high)

    return plan.where(build, at, plan.broadcast("size"))


def sliced(plan: Plan, key: slice) -> Plan:
    if is_everything(key):
        return plan
    if key == slice(None, None, -1):
        return plan.sort([plan.position()], [False])
    start, stop, step = (None if n is None else operator.index(n) for n in _parts(key))
    if step is not None and step < 1:
        unsupported(f"a slice with a step of {step}")
    plan = rows_between(plan, start or 0, stop)
    return plan if step in (None, 1) else plan.where(lambda at: at % step == 0, plan.position())


def subscripted(plan: Plan, key: slice) -> Plan:
    """`frame[start:stop]`, which counts positions unless an end is a label."""
    is_position = all(n is None or hasattr(n, "__index__") for n in _parts(key))
    return sliced(plan, key) if is_position else _between_labels(plan, key)


def _parts(key: slice) -> tuple[Any, Any, Any]:
    return key.start, key.stop, key.step


def matching(plan: Plan, label: Any, spans: bool = True) -> Column:
    """Whether a row has this label, or a label that starts with it."""
    index = plan.row_labels
    parts = label if isinstance(label, tuple) else (label,)
    if len(parts) > len(index):
        raise KeyError(label)
    if any(isinstance(part, slice) for part in parts):
        unsupported(
            "a slice within a tuple of labels", "compare the index as a column, after reset_index"
        )
    tests = [_level_is(plan, *pair, spans) for pair in zip(index, parts, strict=False)]
    return plan.fold(operator.and_, tests)


def _span(plan: Plan, level: Column, label: Any) -> tuple[Column, Any, Any]:
    """The level, ready to compare, and the first and last of its values that a label stands for.

    Among datetimes and periods, "2024" or "2024-02-29" stands for all of that year or day.
    """
    is_spelt = isinstance(label, str) and _kinds.guessed_kind(level) in ("datetime", "null", None)
    if not level.period and not is_spelt:
        return level, label, label
    import pandas as pd

    span: Any = pd.NaT
    with contextlib.suppress(ValueError, OverflowError):
        if level.period or not pd.Timestamp(label).tzinfo:
            span = pd.Period(str(label))
    if level.period:
        if span is pd.NaT:
            raise KeyError(label)
        unit = pd.PeriodDtype(level.period).freq
    elif (
        span is pd.NaT
        or span.freqstr[-1] == "s"
        or _kinds.of_columns(plan, [level]) != ["datetime"]
    ):
        return level, label, label
    else:
        unit, level = "min", plan.apply(lambda x: x.dt.strftime("%Y-%m-%d %H:%M"), level)
    return level, str(span.asfreq(unit, "start")), str(span.asfreq(unit, "end"))


def _level_is(plan: Plan, level: Column, part: Any, spans: bool) -> Column:
    if is_missing(part):
        return plan.apply(Expr.is_null, level)
    first = last = _kinds.as_period(level, part)
    if spans:
        level, first, last = _span(plan, level, part)
    if first is last:
        return plan.apply(operator.eq, level, first)
    return plan.apply(lambda x, first, last: (x >= first) & (x <= last), level, first, last)


def _is_foreign(plan: Plan, level: Column, label: Any) -> bool:
    """Whether its type alone keeps a label out of a level. To an index, 1 is not True."""
    kinds = {_kinds.guessed_kind(level), _kinds.of_scalar(label)}
    is_flag_and_number = "bool" in kinds and not kinds.isdisjoint(_kinds.NUMBERS)
    return is_flag_and_number or _kinds.are_never_equal(plan, level, label)


def _may_span(level: Column, label: Any) -> bool:
    return isinstance(label, str) and bool(level.period or _kinds.guessed_kind(level) == "datetime")


def with_label(plan: Plan, label: Any) -> tuple[Plan, bool]:
    """The rows that have one label, and whether pandas gives a sole one as a row, not a table."""
    first = plan.first_number if plan.numbering.exists else None
    if first is not None and _kinds.of_scalar(label) == "int" and first <= label < 2**63:
        return plan.slice(int(label) - first, 1), True
    parts, index = label if isinstance(label, tuple) else (label,), plan.row_labels
    if any(_is_foreign(plan, *pair) for pair in zip(index, parts, strict=False)):
        raise KeyError(label)
    found = plan.filter(matching(plan, label))
    if not any(map(_may_span, index, parts)) and (len(index) == 1 or len(parts) < len(index)):
        return (
            (found, True) if len(index) == 1 else (found.replace(index=index[len(parts) :]), False)
        )
    import pandas as pd

    # The shape depends on the other labels: on whether any repeats, and on how fine the times are.
    levels = {str(number): level for number, level in enumerate(index)}
    theirs = pd.Series(0, _run.row_index(plan).set_names(list(levels))).loc[label]
    if not isinstance(theirs, pd.Series):
        return found, True
    return found.replace(index=[levels[name] for name in theirs.index.names]), False


def _listing(plan: Plan, index: Sequence[Column], wanted: Any) -> Plan:
    """A list or a Series of labels as a plan with a column for each level."""
    if is_lazy(wanted):
        return wanted._plan
    parts = [one if isinstance(one, tuple) else (one,) for one in wanted]
    levels: list[Sequence[Any]] = list(zip(*parts, strict=True)) or [[]]
    for at, level in enumerate(index[: len(levels)]):
        if level.period:
            levels[at] = [_kinds.as_period(level, one) for one in levels[at]]
    return _in_memory.of_lists(plan.session, levels)


def _checked(result: Plan, plan: Plan, keys: Sequence[Column], asked: Plan) -> Plan:
    """`result`, unless a label that is asked for is not among the keys of `plan`."""
    missing = asked.where(operator.invert, asked.is_among(asked.columns, plan, keys))
    return result.raise_if_any(missing, "KeyError", "some of the labels are not in the index")


def _levels_for(asked: Plan, index: Sequence[Column]) -> Sequence[Column]:
    if len(asked.columns) > len(index):
        raise KeyError("the labels have more levels than the index")
    return index[: len(asked.columns)]


def rows_for_labels(plan: Plan, index: Sequence[Column], wanted: Any) -> Plan:
    """The rows for each of `wanted` in turn."""
    asked = _listing(plan, index, wanted)
    keys = _levels_for(asked, index)
    rows = asked.rows.join(plan.rows, "left", values(asked.columns), values(keys), False, None)
    levels, columns = (
        [column.with_value(rows.right(column.value)) for column in part]
        for part in (plan.index, plan.columns)
    )
    found = plan.with_new_rows(
        rows, lambda: plan.numbering.column.with_value(rows.right(plan.numbering.column.value))
    )
    return _checked(found.replace(index=levels, columns=columns), plan, keys, asked)


def _holds_labels(plan: Plan, key: Any) -> bool:
    """Whether `loc` takes a key as several labels. A Series of the same rows is a mask."""
    if not is_lazy(key):
        return is_list_like(key) and not is_mask(key)
    own = key._plan
    return bool(own.index) and (
        not _align.share_labels(plan, own) and _kinds.of_columns(own, own.columns) != ["bool"]
    )


def condition(plan: Plan, mask: Any) -> tuple[Plan, Column]:
    """A mask as a column, and the plan with a check that the mask has each of its labels."""
    mask = lazy(mask, plan.session)
    test = _align.column(plan, mask)
    if not _dtypes.is_boolean(test) and _kinds.of_columns(plan, [test])[0] not in ("bool", "null"):
        unsupported(
            "selecting with a Series that is not of booleans", "use isin, or loc with a list"
        )
    return _align.requiring_labels(plan, mask, "the mask"), test


def masked(plan: Plan, mask: Any) -> Plan:
    plan, test = condition(plan, mask)
    return plan.filter(test)


def _between_labels(plan: Plan, key: slice) -> Plan:
    """Both ends are included. It runs once, to see that the labels rise."""
    if key.step is not None or len(plan.index) > 1:
        unsupported("a slice of labels with a step, or of several levels")
    [level] = plan.row_labels
    level.require_order_of_values("a slice")
    earlier = plan.window("shift", level, periods=1)
    if _run.count(
        plan.where(lambda x, before: (x < before) | x.is_null(), level, earlier).slice(0, 1)
    ):
        unsupported("a slice of labels that are not sorted", "call sort_index first")
    if key.start is not None:
        comparable, first, _ = _span(plan, level, key.start)
        plan = plan.where(operator.ge, comparable, first)
    if key.stop is not None:
        comparable, _, last = _span(plan, level, key.stop)
        plan = plan.where(operator.le, comparable, last)
    return plan


def names_several(key: Any) -> bool:
    """Whether a key of `loc` is a slice, a mask or a list, as against one label."""
    return isinstance(key, slice) or is_lazy(key) or is_list_like(key)


def by_labels(plan: Plan, key: Any) -> Plan:
    """The rows that a slice, a mask or a list names in `loc`."""
    if is_everything(key):
        return plan
    if isinstance(key, slice):
        return _between_labels(plan, key)
    return (
        rows_for_labels(plan, plan.row_labels, key)
        if _holds_labels(plan, key)
        else masked(plan, key)
    )


def without_labels(plan: Plan, unwanted: Any, must_exist: bool) -> Plan:
    given = unwanted if is_lazy(unwanted) else as_labels(unwanted)
    asked = _listing(plan, plan.row_labels, given)
    keys = _levels_for(asked, plan.row_labels)
    kept = plan.where(operator.invert, plan.is_among(keys, asked, asked.columns))
    return _checked(kept, plan, keys, asked) if must_exist else kept
