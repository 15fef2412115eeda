"""`concat`, and `join` of several frames."""

from __future__ import annotations

import functools
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from tamis.frame import _align, _kinds, _levels, _run
from tamis.frame._arguments import Axis, check_choice, is_across, unsupported
from tamis.frame._categories import Categories, decoded
from tamis.frame._merging import merge, merge_ordered
from tamis.frame._plan import OBJECT, Column, Plan, labels
from tamis.frame._stacking import EndToEnd, lazy_frames, of_one_type, stack
from tamis.frame._wrapping import as_frame, as_series, is_lazy

if TYPE_CHECKING:
    import pandas as pd

    from tamis.frame.dataframe import DataFrame

__all__ = ["concat", "join_all", "merge", "merge_ordered", "side_by_side", "stack"]


def concat(
    objs: Iterable[Any],
    *,
    axis: Axis = 0,
    join: str = "outer",
    ignore_index: bool = False,
    keys: Any = None,
    levels: Any = None,
    names: Sequence[Hashable] | None = None,
    verify_integrity: bool = False,
    sort: bool | None = None,
    copy: bool | None = None,
    union_categories: bool = False,
) -> Any:
    """Frames one after another, padded with nulls, or with `axis=1` side by side.

    `keys`, or those of a dict, become the outer level of the labels.
    """
    check_choice("join", join, "outer", "inner")
    if ignore_index and keys is not None:
        raise ValueError("Cannot set ignore_index=True and specify keys. Either should be used.")
    parts, header = _parts(objs, keys, levels)
    header = None if ignore_index else header
    if is_across(axis):
        plan = _across(parts, join, sort, header, names, ignore_index)
        if verify_integrity and len(set(labels(plan.columns))) < len(plan.columns):
            raise ValueError("Indexes have overlapping values")
        return as_frame(plan)
    plan = _down(parts, join, bool(sort), header, names, ignore_index, union_categories)
    if verify_integrity and _align.has_repeats(plan):
        raise ValueError("Indexes have overlapping values")
    if any(part.ndim == 2 for part in parts):
        return as_frame(plan)
    own = {part.name for part in parts}
    return as_series(plan, plan.columns[0].named(own.pop() if len(own) == 1 else None))


def _parts(objs: Any, keys: Any, levels: Any) -> tuple[list[Any], pd.Index | None]:
    """The frames, and the label of each if they have any."""
    if is_lazy(objs) or hasattr(objs, "iloc") or isinstance(objs, str):
        raise TypeError(f"concat takes a list of frames, not one {type(objs).__name__}")
    if isinstance(objs, Mapping):
        keys = list(objs) if keys is None else keys
        objs = [objs[key] for key in keys]
    given = list(objs)
    present = [at for at, part in enumerate(given) if part is not None]
    if not present:
        raise ValueError("All objects passed were None" if given else "No objects to concatenate")
    parts = lazy_frames([given[at] for at in present])
    if keys is None:
        if levels is not None:
            raise ValueError("levels supported only when keys is not None")
        return parts, None
    import pandas as pd

    header = keys if isinstance(keys, pd.Index) else pd.Index(list(keys))
    if len(header) != len(given):
        raise ValueError(f"there are {len(header)} keys for {len(given)} objects to concatenate")
    for level, allowed in zip(
        _levels.split(header), [] if levels is None else levels, strict=False
    ):
        if len(strays := level.difference(allowed)):
            raise ValueError(f"Values not found in passed level: {list(strays)}")
    return parts, header.take(present)


def _as_tables(parts: Sequence[Any], across: bool) -> list[Plan]:
    """Their plans, in which a Series without a name has a number."""
    plans: list[Plan] = [part._plan for part in parts]
    unnamed = [n for n, part in enumerate(parts) if part.ndim == 1 and part.name is None]
    for number, n in enumerate(unnamed):
        plans[n] = plans[n].single(plans[n].columns[0].named(number if across else 0))
    return plans


def _without_blanks(plans: list[Plan]) -> list[Plan]:
    """Without the `DataFrame()` that a loop starts from."""
    return [plan for plan in plans if not plan.is_blank or plan.columns] or plans


def _with_objects_if_untyped(plan: Plan) -> Plan:
    """The columns of `DataFrame(columns=...)` hold objects, and make those of all the others."""

    def typed(one: Column) -> Column:
        is_untyped = one.dtype is None and _kinds.guessed_kind(one) == "null"
        return one._replace(dtype=OBJECT) if is_untyped else one

    return plan.map_columns(typed) if plan.is_blank else plan


def _with_shared_names(plan: Plan, plans: Sequence[Plan]) -> Plan:
    """With the names that the column labels of all have."""
    if len({len(one.column_names) for one in plans}) > 1:
        return plan.replace(column_names=[None])
    by_level = zip(*(one.column_names for one in plans), strict=True)
    names = [level[0] if len(set(level)) == 1 else None for level in by_level]
    first = plans[0].column_names
    # The first frame's own names also have the dtypes of its labels.
    return plan.replace(column_names=first if list(first) == names else names)


def _renamed(plan: Plan, axis: str, names: Sequence[Hashable] | None) -> Plan:
    """With these names for the outer levels."""
    old = plan.column_names if axis == "columns" else labels(plan.index)
    return plan if names is None else plan.with_names(axis, [*names, *old[len(names) :]])


def _down(
    parts: Sequence[Any],
    join: str,
    sort: bool,
    header: pd.Index | None,
    names: Sequence[Hashable] | None,
    ignore_index: bool,
    union_categories: bool,
) -> Plan:
    if all(part.ndim == 1 for part in parts):
        plans = [part._plan.single(part._column.named(0)) for part in parts]
    else:
        plans = _as_tables(parts, across=False)
        if header is None:
            plans = _without_blanks(plans)
        plans = list(map(_with_objects_if_untyped, plans))
    found: list[Any] = list(dict.fromkeys(one.label for plan in plans for one in plan.columns))
    if join == "inner":
        found = [label for label in found if all(plan.has(label) for plan in plans)]
    if sort:
        found.sort(key=lambda label: (isinstance(label, str), label))
    if union_categories:
        plans = functools.reduce(_with_all_categories, found, plans)
    rows = EndToEnd(plans)
    plan = _with_shared_names(rows.plan(rows.by_label(found), ignore_index), plans)
    if header is None:
        return plan

    def have_same_labels() -> bool:
        return all(_align.have_same_labels(plans[0], other) for other in plans[1:])

    outer, inner = rows.keys(header), plan.row_labels
    ranks = [_levels.by_appearance(plan, one, lambda: len(outer) == 1) for one in outer]
    ranks += [
        _levels.by_appearance(plan, one, lambda: len(inner) == 1 and have_same_labels())
        for one in inner
    ]
    return _levels.ranked(_renamed(plan.replace(index=[*outer, *inner]), "index", names), ranks)


def _with_all_categories(plans: list[Plan], label: Hashable) -> list[Plan]:
    """If every column with this label is categorical, each gets the categories of all."""
    found = [plan.key(label).categories for plan in plans if plan.has(label)]
    if not all(found) or all(one and one.same_as(found[0]) for one in found):
        return plans
    first, *others = (one.shown for one in found if one)
    united = Categories.declared(first.append(others).unique())
    return [
        plan.assigned(decoded(plan, plan.key(label))._replace(dtype=united))
        if plan.has(label)
        else plan
        for plan in plans
    ]


def _across(
    parts: Sequence[Any],
    join: str,
    sort: bool | None,
    header: pd.Index | None,
    names: Sequence[Hashable] | None,
    ignore_index: bool,
) -> Plan:
    plans = _as_tables(parts, across=True)
    filled = _without_blanks(plans)
    if sort is None and join == "outer" and all(map(_is_by_time, filled)):
        plan = _united(filled)
    else:
        plan = functools.reduce(lambda a, b: _beside(a, b, join), filled)
    if len(filled) < len(plans):
        plan = plan.slice(0, 0) if join == "inner" else plan
        plan = plan.with_names("index", [None] * len(plan.row_labels))
    plan = plan.sort(plan.row_labels) if sort else plan
    if ignore_index:
        numbered = [one.named(number) for number, one in enumerate(plan.columns)]
        return plan.replace(columns=numbered, column_names=[None])
    plan = _with_shared_names(plan, plans)
    if header is None:
        return plan
    if any(part.ndim == 2 for part in parts):
        if len({len(one.column_names) for one in plans}) > 1:
            raise ValueError("with keys=, all frames need as many levels of column labels")
        outer = header.repeat([len(one.columns) for one in plans])
        header = _levels.joined([*_levels.split(outer), *_levels.split(_run.column_index(plan))])
    return _renamed(_levels.under_header(plan, plan.columns, header), "columns", names)


def _is_by_time(plan: Plan) -> bool:
    """Whether pandas has a DatetimeIndex for it, whose unions it sorts unless told otherwise."""
    return len(plan.index) == 1 and _kinds.is_timestamp(plan.index[0])


def join_all(given: Sequence[Any], how: str, sort: bool, validate: str | None) -> DataFrame:
    """Frames joined by their indexes, from left to right."""
    frames = lazy_frames(given)
    plans = _as_tables(frames, across=True)
    found = [label for plan in plans for label in labels(plan.columns)]
    if len(set(found)) < len(found):
        raise ValueError("the frames to join have columns with the same label")
    joined = as_frame(plans[0])
    for plan in plans[1:]:
        joined = joined.join(as_frame(plan), how=how, sort=sort, validate=validate)
    if how in ("inner", "outer") and len({tuple(labels(one.row_labels)) for one in plans}) > 1:
        return as_frame(joined._plan.with_names("index", [None] * len(joined._plan.row_labels)))
    return joined


def side_by_side(parts: Sequence[Any]) -> Plan:
    """Series, ours or pandas', as the columns of a new frame."""
    return _united([part._plan for part in lazy_frames(parts)])


def _united(plans: Sequence[Plan]) -> Plan:
    """The columns of all, under labels that are sorted unless all have the same."""

    def beside(plan: Plan, other: Plan) -> Plan:
        both, theirs = _align.outer_align(plan, other)
        if labels(plan.index) != labels(other.index):
            both = both.with_names("index", [None] * len(both.row_labels))
        return both.with_columns([*both.columns, *theirs])

    return functools.reduce(beside, plans)


def _beside(plan: Plan, other: Plan, how: str) -> Plan:
    if plan.rows is other.rows and _align.share_labels(plan, other):
        return plan.with_columns([*plan.columns, *other.columns])
    if len(plan.row_labels) != len(other.row_labels):
        unsupported("concat of indexes with different levels")
    if _align.has_repeats(plan) and _align.have_same_labels(plan, other):
        return plan.with_columns([*plan.columns, *_align.by_position(plan, other)])
    levels = zip(plan.row_labels, other.row_labels, strict=True)
    ours, theirs = zip(*(of_one_type([(plan, a), (other, b)]) for a, b in levels), strict=True)
    if plan.index or other.index:
        plan, other = plan.replace(index=ours), other.replace(index=theirs)
    if how == "inner":
        return _align.join_labels(plan, other, how)
    # An outer join sorts, whereas concat keeps labels in the order of their first appearance.
    numbered = [side.with_columns([side.position(), *side.columns]) for side in (plan, other)]
    both = _align.join_labels(numbered[0], numbered[1], how)
    columns = list(both.columns)
    second, first = columns.pop(len(plan.columns) + 1), columns.pop(0)
    return both.sort([first, second]).with_columns(columns)
