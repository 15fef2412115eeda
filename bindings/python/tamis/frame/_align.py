"""Lines up the columns of one frame with the rows of another."""

from __future__ import annotations

import math
import operator
import weakref
from collections.abc import Callable, Hashable, Mapping
from typing import TYPE_CHECKING, Any

from tamis import _native
from tamis.expr import Expr, when
from tamis.frame import _gaps, _in_memory, _kinds, _positions, _run
from tamis.frame._arguments import is_list_like, unsupported
from tamis.frame._headers import TypedNames
from tamis.frame._plan import Column, Numbering, Plan, labels, values
from tamis.frame.errors import AlignmentError

if TYPE_CHECKING:
    import pandas as pd

#: Whether the labels of some rows repeat, so that a loop over columns finds it out once.
_REPEATS: weakref.WeakKeyDictionary[Numbering, dict[Hashable, bool]] = weakref.WeakKeyDictionary()


def share_labels(plan: Plan, other: Plan) -> bool:
    """Whether equal labels are known to mean the same row, without looking at any."""
    plan.require_session_of(other)
    if not plan.index and not other.index:
        return plan.numbering is other.numbering
    # The steps of two plans can only be compared from one numbering on.
    are_related = plan.numbering is other.numbering or plan.rows is other.rows
    return are_related and values(plan.row_labels) == values(other.row_labels)


def _has_every_row(plan: Plan, other: Plan) -> bool:
    """Whether `plan` is known to have each label of `other`."""
    return share_labels(plan, other) and (plan.rows is other.rows or plan.covers(other))


def _have_same_rows(plan: Plan, other: Plan) -> bool:
    """Whether they are known to have the same rows in the same order, whatever their labels."""
    plan.require_session_of(other)
    return plan.rows is other.rows or (
        plan.numbering is other.numbering and plan.steps == other.steps
    )


def _has_unique_labels(plan: Plan) -> bool:
    return bool(plan.index) and values(plan.index) == list(plan.unique)


def _may_repeat_labels(plan: Plan) -> bool:
    return not _has_unique_labels(plan) if plan.index else plan.numbering.inherited is not None


def _repeated_labels(plan: Plan) -> Plan:
    groups = plan.group(plan.row_labels)
    return groups.where(operator.gt, groups.aggregate("size"), 1)


def has_repeats(plan: Plan) -> bool:
    """Whether two rows have one label. Unless the plan shows it, this takes a pass."""
    if not _may_repeat_labels(plan):
        return False
    known, key = _REPEATS.setdefault(plan.numbering, {}), (plan.rows, *values(plan.row_labels))
    if key not in known:
        known[key] = bool(_run.count(_repeated_labels(plan).slice(0, 1)))
    return known[key]


def with_unique_labels(plan: Plan) -> Plan:
    """The plan, ready for a lookup by its labels. A run fails if they repeat."""
    is_fresh = plan.first_number is not None
    plan = plan.replace(index=plan.row_labels)
    if is_fresh or _has_unique_labels(plan):
        return plan
    message = "cannot reindex on an axis with duplicate labels"
    return plan.raise_if_any(_repeated_labels(plan), "ValueError", message)


def have_same_labels(plan: Plan, other: Plan) -> bool:
    """Whether they have equal labels in the same order. It may read those."""
    if share_labels(plan, other) and _have_same_rows(plan, other):
        return True
    return bool(_run.row_index(plan).equals(_run.row_index(other)))


def _kinds_of_levels(plan: Plan) -> list[str | None]:
    kinds = [level.period or _kinds.guessed_kind(level) for level in plan.index] or ["int"]
    return ["int" if kind == "float" else kind for kind in kinds]


def _can_join(plan: Plan, other: Plan) -> bool:
    """Whether the engine can match their labels: level by level, and of one kind."""
    if any(level.mixed for level in (*plan.index, *other.index)):
        return False
    return _kinds_of_levels(plan) == _kinds_of_levels(other)


def in_level_order(plan: Plan, other: Plan) -> Plan:
    """`other` with its levels in the order of those of `plan`, as a join pairs them by name."""
    ours, theirs = labels(plan.index), labels(other.index)
    if len(ours) < 2 or len(ours) != len(theirs) or ours == theirs:
        return other
    if set(ours) != set(theirs) or len(set(ours)) < len(ours):
        raise AlignmentError(
            f"cannot line up the levels {ours} with the levels {theirs}",
            hint="give them the same names with rename_axis, or use merge",
        )
    return other.replace(index=[other.index[theirs.index(name)] for name in ours])


def _moved(column: Column, source: Plan, target: Plan) -> Column:
    # A value also exists in the rows that `source` filtered out, unless it is computed anew there.
    own = column if source.covers(target) else source.apply(lambda x: x, column)
    return column.with_value(target.rows.adopt(own.value))


def _reindexed(plan: Plan, other: Plan) -> list[Column]:
    """`aligned_columns` for labels that pandas has to match. It sees no values."""
    ours, theirs = _run.row_index(plan), _run.row_index(other)
    if ours.equals(theirs):
        return by_position(plan, other)
    if not theirs.is_unique:
        raise ValueError("cannot reindex on an axis with duplicate labels")
    positions = _positions.numbered(theirs).reindex(ours, fill_value=-1).to_numpy()
    wanted = positional_column(plan, positions)
    return _positions.gathered(plan, wanted, other, bool((positions < 0).any()))


def aligned_columns(plan: Plan, other: Plan) -> list[Column]:
    """The columns of `other` for the rows of `plan`: null where it has no such label."""
    if not share_labels(plan, other):
        if not _can_join(plan, other) or has_repeats(other):
            return _reindexed(plan, other)
        source = other.replace(index=other.row_labels)
        found = (plan.lookup(plan.row_labels, source, column) for column in other.columns)
        return [_gaps.noted(plan, column) for column in found]
    own = [_moved(column, other, plan) for column in other.columns]
    if _has_every_row(other, plan):
        return own
    if not _may_repeat_labels(plan):
        return [_gaps.noted(plan, column) for column in own]
    # A row that `other` lacks can still share its label with one that it has.
    is_there, groups = _moved(other.literal(True), other, plan), other.group(other.row_labels)
    lone = groups.where(operator.eq, groups.aggregate("size"), 1)

    def completed(found: Column, column: Column) -> Column:
        twin = plan.lookup(plan.row_labels, lone, groups.aggregate("first", column))
        either = plan.apply(
            lambda x, test, y: when(test).then(x).otherwise(y), found, is_there, twin
        )
        return _gaps.noted(plan, found.with_value(either.value))

    return list(map(completed, own, other.columns))


def requiring_labels(plan: Plan, given: Any, what: str) -> Plan:
    """`plan`, but if `given` is a Series or a frame, a run fails unless it has every label."""
    other = getattr(given, "_plan", None)
    if other is None or _has_every_row(other, plan):
        return plan
    [found] = aligned_columns(plan, other.single(other.literal(True)))
    message = f"{what} lacks some labels of the rows; reindex gives it those"
    return plan.raise_if_any(plan.where(Expr.is_null, found), "ValueError", message)


_MISMATCH = "Can only compare identically-labeled objects; eq, lt and the like line them up"


def paired(plan: Plan, other: Plan, how: str, level: Any = None) -> tuple[Plan, list[Column]]:
    """`plan` over a join of the labels of both, and the columns of `other` there.

    It reads the labels now, and pandas pairs them. A label that repeats on both sides gives every
    pair of its rows, and one level is repeated along the level of its name.
    """
    if share_labels(plan, other) and _have_same_rows(plan, other):
        return plan, aligned_columns(plan, other)
    ours, theirs = _run.row_index(plan), _run.row_index(other)
    if ours.equals(theirs):
        return plan, by_position(plan, other)
    index, here, there = ours.join(theirs, how=how, level=level, return_indexers=True)
    both, count = _positions.under(plan, index, (plan, here), (other, there)), len(plan.columns)
    return both.with_columns(both.columns[:count]), list(both.columns[count:])


def with_columns_at(plan: Plan, index: pd.Index, positions: Any, fill: Any = math.nan) -> Plan:
    """Under each label the column at its position, or `fill` for -1. None stands for all."""
    places = range(len(index)) if positions is None else positions
    made = [
        (plan.columns[at] if at >= 0 else plan.literal(fill)).named(label)
        for label, at in zip(index, places, strict=True)
    ]
    return plan.replace(columns=made, column_names=TypedNames(index))


def with_same_columns(
    plan: Plan, other: Plan, how: str = "outer", level: Any = None, fill: Any = math.nan
) -> tuple[Plan, Plan]:
    """Both under a join of their column labels, with `fill` for a column that one lacks."""
    if labels(plan.columns) == labels(other.columns):
        return plan, other
    ours, theirs = _run.column_index(plan), _run.column_index(other)
    index, here, there = ours.join(theirs, how=how, level=level, return_indexers=True)
    return with_columns_at(plan, index, here, fill), with_columns_at(other, index, there, fill)


def outer_align(
    plan: Plan, other: Plan, must_match: bool = False, level: Any = None
) -> tuple[Plan, list[Column]]:
    """For an operator: `plan` over the labels of both, and the columns of `other` there.

    As in pandas, the labels keep their order if both have the same, and are otherwise sorted.
    With `must_match`, it or the run fails unless both have the same.
    """
    if share_labels(plan, other) and _have_same_rows(plan, other):
        return plan, aligned_columns(plan, other)
    has_other_levels = len(plan.index) > 1 and labels(plan.index) != labels(other.index)
    is_plain = level is None and not has_other_levels and _can_join(plan, other)
    if is_plain and not has_repeats(plan) and not has_repeats(other):
        return _united(plan, other, must_match)
    if must_match and not have_same_labels(plan, other):
        raise ValueError(_MISMATCH)
    return paired(plan, other, "outer", level)


def _united(plan: Plan, other: Plan, must_match: bool) -> tuple[Plan, list[Column]]:
    """`outer_align` in the engine, for labels that do not repeat."""
    # Where the frame that both come from repeats a label, each may have another row under it.
    shared = share_labels(plan, other) and not _may_repeat_labels(plan)
    is_sorted = all(_has_unique_labels(side) and not side.steps for side in (plan, other))
    is_sorted = is_sorted and not any(level.has_own_order for level in plan.index)
    left, right = (side.with_columns([*side.columns, side.position()]) for side in (plan, other))
    if shared:
        both = plan.replace(rows=plan.numbering.rows, steps=())
        both = both.with_columns(
            _moved(one, side, both) for side in (left, right) for one in side.columns
        )
    else:
        both = _joined(left, right, "outer")
        both = both.with_names("index", labels(plan.row_labels))
    *ours, here = both.columns[: len(left.columns)]
    *theirs, there = both.columns[len(left.columns) :]
    if not is_sorted:
        both = both.where(lambda a, b: a.is_not_null() | b.is_not_null(), here, there)
    if must_match:
        both = both.raise_if_any(both.where(operator.ne, here, there), "ValueError", _MISMATCH)
    if not is_sorted:
        is_same = both.broadcast("all", both.apply(operator.eq, here, there))
        own_order = both.apply(lambda same, at: when(same).then(at), is_same, here)
        both = both.sort([own_order, *both.row_labels])
    if shared:
        ours, theirs = (
            list(map(_gaps.Gaps(both, at).noted, side))
            for at, side in ((here, ours), (there, theirs))
        )
    else:
        _REPEATS.setdefault(both.numbering, {})[(both.rows, *values(both.row_labels))] = False
    return both.with_columns(ours), theirs


def join_labels(plan: Plan, other: Plan, how: str) -> Plan:
    """The columns of both, side by side for each label. A run fails if labels repeat."""
    left, right = (side.replace(rows=with_unique_labels(side).rows) for side in (plan, other))
    return _joined(left, right, how)


def taker(rows: _native.Rows, side: Plan, which: str, how: str) -> Callable[[Column], Column]:
    """Brings columns into the rows of a join from `side`, which is its "left" or its "right"."""
    take = rows.left if which == "left" else rows.right
    if how in ("inner", "cross", which):
        return lambda column: column.with_value(take(column.value))
    absent = _gaps.Gaps(side.with_new_rows(rows), Column(None, take(side.literal(True).value)))
    return lambda column: absent.noted(column.with_value(take(column.value)))


def _joined(plan: Plan, other: Plan, how: str) -> Plan:
    left, right = plan.row_labels, other.row_labels
    rows = plan.rows.join(other.rows, how, values(left), values(right), False, None)
    index = [
        ours.with_value(rows.key(number)).named(ours.label if ours.label == theirs.label else None)
        for number, (ours, theirs) in enumerate(zip(left, right, strict=True))
        if plan.index or other.index
    ]
    columns = list(map(taker(rows, plan, "left", how), plan.columns))
    columns += map(taker(rows, other, "right", how), other.columns)
    numbered = plan.with_new_rows(rows, None if index else lambda: Column(None, rows.key(0)))
    return numbered.replace(index=index, columns=columns)


def by_position(plan: Plan, other: Plan, given: int | None = None) -> list[Column]:
    """The columns of `other` for the rows of `plan`, in order.

    Both are counted now, unless the length of `other` is `given`.
    """
    if _have_same_rows(plan, other):
        return [one.with_value(plan.rows.adopt(one.value)) for one in other.columns]
    given = _run.count(other) if given is None else given
    if given != (length := _run.count(plan)):
        raise ValueError(f"Length of values ({given}) does not match length of index ({length})")
    return _positions.gathered(plan, plan.position(), other, has_gaps=False)


def positional_column(plan: Plan, given: Any) -> Column:
    """A Series or a list with a value for each row, whatever labels it has."""
    # What `numpy.where` gave for these same rows need not be computed.
    if (pending := getattr(given, "_pending_plan", None)) and _have_same_rows(plan, pending):
        return by_position(plan, pending)[0]
    if isinstance(other := getattr(given, "_plan", None), Plan):
        return by_position(plan, _one_column(other))[0]
    items = given if hasattr(given, "dtype") else list(given)
    [found] = by_position(plan, _in_memory.of_lists(plan.session, [items]), len(items))
    return found.named(getattr(given, "name", None))


def _one_column(plan: Plan) -> Plan:
    if len(plan.columns) != 1:
        raise ValueError(f"expected one column, not {len(plan.columns)}")
    return plan


def operand(plan: Plan, given: Any) -> Any:
    """A Series, or a list with a value for each row, as a `Column`. A scalar stays as it is."""
    if (other := _in_memory.plan_of(given, plan.session)) is not None:
        return aligned_columns(plan, _one_column(other))[0]
    if isinstance(given, Mapping | set):
        unsupported(f"a {type(given).__name__} here", "pass a Series, or a list")
    return positional_column(plan, given).named(None) if is_list_like(given) else given


def column(plan: Plan, given: Any) -> Column:
    """Like `operand`, with a scalar repeated in every row."""
    found = operand(plan, given)
    return found if isinstance(found, Column) else plan.literal(found)
