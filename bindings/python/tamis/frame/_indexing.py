"""Choosing rows by label and by mask."""

from __future__ import annotations

import datetime
import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from tamis.expr import Expr
from tamis.frame import _align, _keys, _kinds, _positions, _run
from tamis.frame._arguments import as_labels, is_list_like
from tamis.frame._constants import ARROW_DATES, constant, is_missing
from tamis.frame._keys import is_mask
from tamis.frame._plan import Column, Plan
from tamis.frame._wrapping import lazy

if TYPE_CHECKING:
    import pandas as pd

#: A list of up to this many labels is sought by the engine, before any label is read.
_MOST_SOUGHT = 10_000


def condition(plan: Plan, mask: Any) -> tuple[Plan, Column]:
    """A Series of booleans as a column, and the plan with a check that it has every label."""
    mask = lazy(mask, plan.session)
    return _align.requiring_labels(plan, mask, "the mask"), _align.column(plan, mask)


def masked(plan: Plan, mask: Any) -> Plan:
    if not hasattr(mask, "iloc"):
        return _positions.take(plan, _keys.flagged(mask, _run.count(plan)))
    plan, test = condition(plan, mask)
    return plan.filter(test)


def numbered_rows(plan: Plan) -> pd.Series:
    """`_positions.numbered` of the rows' labels, which this reads."""
    return _positions.numbered(_run.row_index(plan))


def selected(plan: Plan, select: Callable[[pd.Series], Any]) -> tuple[Plan, bool]:
    """The rows that `select` takes from `numbered_rows`, and whether it gave one as a value.

    It may drop levels, and has to know them by number.
    """
    rows = numbered_rows(plan)
    rows.index = rows.index.set_names([str(number) for number in range(rows.index.nlevels)])
    found = _keys.found_in(select(rows))
    taken = _positions.take(plan, found.positions)
    if found.labels is None or found.labels.nlevels == rows.index.nlevels:
        return taken, found.labels is None
    return taken.replace(index=[taken.index[int(name)] for name in found.labels.names]), False


def matching(plan: Plan, label: Any) -> Column:
    """Whether a row has exactly this label, or a label that starts with it."""
    index, parts = plan.row_labels, label if isinstance(label, tuple) else (label,)
    if len(parts) > len(index):
        raise KeyError(label)
    tests = [
        plan.apply(Expr.is_null, level)
        if is_missing(part)
        else plan.apply(operator.eq, level, _kinds.as_period(level, part))
        for level, part in zip(index, parts, strict=False)
    ]
    return plan.fold(operator.and_, tests)


def _is_plain(level: Column, kind: str) -> bool:
    """Whether labels of this kind match by `==` alone. Among dates, "2024" is a whole year."""
    kinds = {_kinds.guessed_kind(level), kind}
    is_alike = kinds == {"text"} or kinds.issubset(_kinds.NUMBERS)
    return is_alike and not (level.categories or level.period or level.mixed)


def _first_number(plan: Plan) -> int | None:
    return plan.first_number if plan.numbering.exists else None


def with_plain_label(plan: Plan, label: Any) -> tuple[Plan, bool] | None:
    """As `by_labels`, for a label that the engine can seek. There may be no row, or several."""
    first = _first_number(plan)
    if first is not None and _kinds.of_scalar(label) == "int" and first <= label < 2**63:
        return plan.slice(int(label) - first, 1), True
    parts, index = label if isinstance(label, tuple) else (label,), plan.row_labels
    # For a label with every level, the result's shape depends on whether any other repeats.
    if not parts or len(parts) > max(len(index) - 1, 1):
        return None
    pairs = list(zip(index, parts, strict=False))
    if any(level.categories or level.mixed for level, _ in pairs):
        return None
    if any(_kinds.are_never_equal(plan, *pair) for pair in pairs):
        raise KeyError(label)
    if not all(_is_plain(level, _kinds.of_scalar(part)) for level, part in pairs):
        return None
    found = plan.filter(matching(plan, label))
    return (found, True) if len(index) == 1 else (found.replace(index=index[len(parts) :]), False)


def _among(plan: Plan, level: Column, wanted: Any) -> Column | None:
    """Whether a level has one of a few plain labels. None if the engine cannot tell."""
    if not is_list_like(wanted) or not 0 < len(wanted) <= _MOST_SOUGHT:
        return None
    samples = {type(one): one for one in wanted}
    kinds = set(map(_kinds.of_scalar, samples.values()))
    # Any float may be NaN.
    if kinds not in ({"int"}, {"text"}) or not _is_plain(level, kinds.pop()):
        return None
    return plan.apply(lambda x: x.isin(map(constant, wanted)), level)


def _between_numbers(plan: Plan, key: slice) -> Plan | None:
    """A slice of labels that only count up. None for any other."""
    first, ends = _first_number(plan), (key.start, key.stop)
    if first is None or any(_kinds.of_scalar(one) not in ("int", "null") for one in ends):
        return None
    if key.step is not None and key.step < 0:
        return None
    start = 0 if key.start is None else max(key.start - first, 0)
    stop = None if key.stop is None else max(key.stop - first + 1, 0)
    return _positions.sliced(plan, slice(start, stop, key.step))


def by_labels(plan: Plan, key: Any) -> tuple[Plan, bool]:
    """The rows that a key of `loc` names, and whether pandas gives them as one row."""
    if is_mask(key):
        return masked(plan, key), False
    if isinstance(key, slice):
        if key.start is None and key.stop is None:
            return _positions.sliced(plan, key), False
        if (between := _between_numbers(plan, key)) is not None:
            return between, False
    key = _keys.computed(key)
    plan = _with_datetimes_for(plan, key)
    if not isinstance(key, slice):
        plan = _in_some_order(plan)
    is_flat = len(plan.index) < 2 and _first_number(plan) is None
    if is_flat and (test := _among(plan, plan.row_labels[0], key)) is not None:
        plan = plan.filter(test)
    return selected(plan, lambda rows: rows.loc(axis=0)[key])


def _with_datetimes_for(plan: Plan, key: Any) -> Plan:
    """An index of Arrow's dates as datetimes, if the key is text or a datetime."""
    if len(plan.index) != 1 or plan.index[0].dtype is not ARROW_DATES:
        return plan
    parts = (key.start, key.stop) if isinstance(key, slice) else as_labels(key)
    if not any(isinstance(one, str | datetime.datetime) for one in parts):
        return plan
    return plan.replace(index=[plan.index[0]._replace(dtype=None)])


def _in_some_order(plan: Plan) -> Plan:
    """Rows without an order can still be found by the labels of a declared index."""
    return plan if plan.rows.ordered else plan.sort(plan.index)


def is_by_position(key: slice) -> bool:
    """Whether `frame[key]` counts positions, as it does unless an end is a label."""
    return all(n is None or hasattr(n, "__index__") for n in (key.start, key.stop, key.step))


def subscripted(plan: Plan, key: slice) -> Plan:
    """`frame[start:stop:step]`."""
    return _positions.sliced(plan, key) if is_by_position(key) else by_labels(plan, key)[0]


def without_labels(plan: Plan, unwanted: Any, level: Any, errors: str) -> Plan:
    """`drop` of rows."""
    given = _keys.computed(unwanted)
    given = given if hasattr(given, "dtype") and is_list_like(given) else as_labels(given)
    number = None if level is None else plan.level(level)
    own, is_one_level = plan.row_labels[number or 0], (level is not None) == (len(plan.index) > 1)
    if is_one_level and (test := _among(plan, own, given)) is not None:
        if errors == "raise":
            _require_all(given, _run.row_index(plan.filter(test).group([own])))
        return plan.where(operator.invert, test)
    plan = _in_some_order(plan)
    return selected(plan, lambda rows: rows.drop(given, level=number, errors=errors))[0]


def _require_all(wanted: Sequence[Any], present: pd.Index) -> None:
    if missing := [one for one in wanted if one not in present]:
        raise KeyError(f"{missing} not found in axis")
