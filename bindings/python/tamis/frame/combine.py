"""`merge` and `concat`."""

from __future__ import annotations

import functools
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from tamis import _native
from tamis.expr import when
from tamis.frame import _align, _columns, _dtypes, _kinds
from tamis.frame._arguments import Axis, as_items, check_choice, is_across, refuse, unsupported
from tamis.frame._categories import Categories, decoded
from tamis.frame._plan import INTS_AS_FLOATS, NULLABLE, Column, Plan, labels, values
from tamis.frame._wrapping import as_frame, as_series, is_lazy, lazy
from tamis.frame.errors import MergeError

if TYPE_CHECKING:
    from tamis.frame.dataframe import DataFrame

_VALIDATIONS = {
    "one_to_one": "1:1",
    "one_to_many": "1:m",
    "many_to_one": "m:1",
    "many_to_many": "m:m",
}
_SIDES = ("left_only", "right_only", "both")


def _frames(given: Sequence[Any]) -> list[Any]:
    """All as lazy frames of one session."""
    session = next((one._plan.session for one in given if is_lazy(one)), None)
    frames = [lazy(one, session) for one in given]
    for frame in frames:
        if not is_lazy(frame):
            raise TypeError(f"expected a DataFrame or a Series, not {type(frame).__name__}")
        frames[0]._plan.require_session_of(frame._plan)
    return frames


def _keys(plan: Plan, names: Any, use_index: bool) -> list[Column]:
    if use_index:
        return list(plan.row_labels)
    if is_lazy(names) or not all(isinstance(name, Hashable) for name in as_items(names)):
        unsupported("merging on a Series or an array", "assign it to a column first")
    return [] if names is None else list(plan.keys(names))


def _with_plain_key(plan: Plan, key: Column) -> tuple[Plan, Column]:
    """A key stays categorical only beside one with the same categories."""
    if key.categories is None:
        return plan, key
    plain = decoded(plan, key)
    columns = _columns.mapped(lambda one: plain if one is key else one, plan.columns)
    return plan.replace(columns=columns), plain


def _suffixed(
    left: Sequence[Column], right: Sequence[Column], suffixes: Sequence[Any]
) -> list[Column]:
    shared = set(labels(left)) & set(labels(right))
    if shared and not any(suffixes):
        raise ValueError(f"columns overlap but no suffix specified: {sorted(map(str, shared))}")
    columns = [
        one.named(f"{one.label}{suffix}") if one.label in shared and suffix else one
        for side, suffix in zip((left, right), suffixes, strict=True)
        for one in side
    ]
    if len(set(labels(columns))) < len(set(labels(left))) + len(set(labels(right))):
        raise MergeError("Passing 'suffixes' which cause duplicate columns is not allowed.")
    return columns


def merge(
    left: Any,
    right: Any,
    how: str = "inner",
    on: Any = None,
    left_on: Any = None,
    right_on: Any = None,
    left_index: bool = False,
    right_index: bool = False,
    sort: bool = False,
    suffixes: Sequence[str | None] = ("_x", "_y"),
    copy: bool | None = None,
    indicator: bool | str = False,
    validate: str | None = None,
) -> DataFrame:
    """A join, in pandas' order. Null keys match, and `validate` is checked when it runs."""
    left, right = _frames([left, right])
    ours, theirs = left._plan, right._plan
    if any(side.ndim == 1 and side.name is None for side in (left, right)):
        raise ValueError("Cannot merge a Series without a name")
    if how in ("left_anti", "right_anti"):
        unsupported(f"how={how!r}", "filter with ~isin, or on indicator=True")
    check_choice("how", how, "inner", "left", "right", "outer", "cross")
    check_choice("validate", validate, None, *_VALIDATIONS, *_VALIDATIONS.values())
    if len(ours.column_names) != len(theirs.column_names):
        raise MergeError("Not allowed to merge between different levels.")
    ways = [(left_on is not None) + left_index, (right_on is not None) + right_index]
    if how == "cross" and (on is not None or any(ways)):
        raise MergeError("Can not pass on, right_on, left_on or an index with how='cross'")
    if ways != [0, 0] and (on is not None or ways != [1, 1]):
        raise MergeError("pass either on, or for each side one of its _on and its _index")
    if how != "cross" and not any(ways):
        if on is None and not (on := list(filter(theirs.has, labels(ours.columns)))):
            raise MergeError("No common columns to perform merge on.")
        left_on = right_on = on
    if left_index and right_index:
        theirs = _align.in_level_order(ours, theirs)
    keys = _keys(ours, left_on, left_index), _keys(theirs, right_on, right_index)
    if len(keys[0]) != len(keys[1]):
        if left_index and right_index:
            unsupported("a join of indexes with different levels", "name the level with on=")
        raise ValueError("both sides of a merge need the same number of keys")
    for number, pair in enumerate(zip(*keys, strict=True)):
        if not isinstance(_common(pair), Categories):
            ours, keys[0][number] = _with_plain_key(ours, pair[0])
            theirs, keys[1][number] = _with_plain_key(theirs, pair[1])
    check = _VALIDATIONS.get(validate or "", validate)
    on_index, is_sorted = (left_index, right_index), sort or how == "outer"
    rows = ours.rows.join(theirs.rows, how, values(keys[0]), values(keys[1]), is_sorted, check)
    plan = _merged(rows, (ours, theirs), keys, on_index, suffixes, how, is_sorted)
    if left_index and right_index and how == "right" and plan.index:
        plan = plan.replace(index=list(map(Column.named, plan.index, labels(keys[1]))))
    if indicator:
        label = indicator if isinstance(indicator, str) else "_merge"
        if plan.has(label):
            raise ValueError("Cannot use name of an existing column for indicator column")
        plan = plan.assigned(_indicator(plan, ours, theirs).named(label))
    return as_frame(plan)


def _merged(
    rows: _native.Rows,
    sides: tuple[Plan, Plan],
    keys: tuple[list[Column], list[Column]],
    on_index: tuple[bool, bool],
    suffixes: Sequence[str | None],
    how: str,
    is_sorted: bool,
) -> Plan:
    """Lays out the index and the columns of a join."""
    ours, theirs = sides
    left = _columns.mapped(lambda one: one.with_value(rows.left(one.value)), ours.columns)
    right = _columns.mapped(lambda one: one.with_value(rows.right(one.value)), theirs.columns)
    index: list[Column] = []
    front: list[Column] = []
    joined: list[Column] = []

    def with_key(columns: Sequence[Column], key: Column) -> Sequence[Column]:
        return _columns.mapped(lambda one: key if one.label == key.label else one, columns)

    for number, (a, b) in enumerate(zip(*keys, strict=True)):
        key = ours.with_new_rows(rows).checked(a.with_value(rows.key(number)))
        if how in ("inner", "left") and not on_index[0] and a.type != b.type:
            # Every key is one of the left side's, and keeps its type.
            key = a.with_value(rows.left(a.value))
        joined.append(key)
        if all(on_index):
            index += [key] if ours.index or theirs.index else []
        elif on_index[1] and suffixes[0] and ours.has(a.label) and theirs.has(a.label):
            # A suffix takes the column's label, so the key gets a column of its own.
            front.append(key)
        elif on_index[0] and suffixes[1] and theirs.has(b.label) and ours.has(b.label):
            front.append(key.named(b.label))
        elif on_index[1]:
            left = with_key(left, key)
        elif on_index[0]:
            right = with_key(right, key.named(b.label))
        elif a.label == b.label:
            right = _columns.without(right, [b.label])
            left = with_key(left, key)
            if not ours.has(a.label):
                (front if theirs.has(b.label) else index).append(key)
    if on_index == (False, True):
        index = [level.with_value(rows.left(level.value)) for level in ours.index]
    elif on_index == (True, False):
        index = [level.with_value(rows.right(level.value)) for level in theirs.index]

    def inherit() -> Column:
        if all(on_index):
            return Column(None, rows.key(0))
        side, take = (theirs, rows.right) if on_index[0] else (ours, rows.left)
        return Column(None, take(side.numbering.column.value))

    plan = ours.with_new_rows(rows, inherit if any(on_index) else None)
    if is_sorted and any(key.has_own_order for key in joined):
        # The join sorts by values, and pandas by categories.
        plan = plan.sort(joined).renumbered(not any(on_index))
    if not all(suffixes):
        # A late key would then take over the label of the other side's column.
        left, right = tuple(left), tuple(right)
    columns = _columns.derived(lambda a, b: [*front, *_suffixed(a, b, suffixes)], left, right)
    return plan.replace(index=index, columns=columns)


def _indicator(plan: Plan, ours: Plan, theirs: Plan) -> Column:
    in_left = Column(None, plan.rows.left(ours.literal(True).value))
    in_right = Column(None, plan.rows.right(theirs.literal(True).value))
    side = plan.apply(
        lambda a, b: (
            when(b.is_null()).then(_SIDES[0]).when(a.is_null()).then(_SIDES[1]).otherwise(_SIDES[2])
        ),
        in_left,
        in_right,
    )
    return side._replace(dtype=Categories.declared(_SIDES))


def concat(
    objs: Iterable[Any],
    *,
    axis: Axis = 0,
    join: str = "outer",
    ignore_index: bool = False,
    keys: None = None,
    levels: None = None,
    names: None = None,
    verify_integrity: bool = False,
    sort: bool | None = None,
    copy: bool | None = None,
    union_categories: bool = False,
) -> Any:
    """Frames one after another, padded with nulls, or with `axis=1` side by side."""
    refuse("concat", keys=keys, levels=levels, names=names)
    refuse("concat", verify_integrity=verify_integrity, union_categories=union_categories)
    check_choice("join", join, "outer", "inner")
    if is_lazy(objs):
        raise TypeError("concat takes a list of frames, not one frame")
    if isinstance(objs, Mapping):
        unsupported("concat of a dict")
    parts = _frames([part for part in objs if part is not None])
    if not parts:
        raise ValueError("No objects to concatenate")
    across = is_across(axis)
    if not across and all(part.ndim == 2 for part in parts):
        # pandas passes over the `DataFrame()` that a loop starts from.
        parts = [one for one in parts if not one._plan.is_blank or one._plan.columns] or parts
    plans: list[Plan] = [part._plan for part in parts]
    if not across and all(part.ndim == 1 for part in parts):
        own = {part.name for part in parts}
        plan = stack([p.single(p.columns[0].named(0)) for p in plans], [0], ignore_index)
        return as_series(plan, plan.columns[0].named(own.pop() if len(own) == 1 else None))
    unnamed = [n for n, part in enumerate(parts) if part.ndim == 1 and part.name is None]
    for number, n in enumerate(unnamed):
        plans[n] = plans[n].single(plans[n].columns[0].named(number if across else 0))
    if len({len(plan.column_names) for plan in plans}) > 1 and not (across and ignore_index):
        unsupported("concat of frames with different levels of column labels")
    by_level = zip(*(plan.column_names for plan in plans), strict=False)
    column_names = [level[0] if len(set(level)) == 1 else None for level in by_level]
    if across:
        if sort is None and join == "outer" and all(map(_is_by_time, plans)):
            plan = _united(plans)
        else:
            plan = functools.reduce(lambda a, b: _beside(a, b, join), plans)
        plan = plan.sort(plan.row_labels) if sort else plan
        if ignore_index:
            numbered = [one.named(number) for number, one in enumerate(plan.columns)]
            return as_frame(plan.replace(columns=numbered, column_names=[None]))
        return as_frame(plan.replace(column_names=column_names))
    found: list[Any] = list(dict.fromkeys(one.label for plan in plans for one in plan.columns))
    if join == "inner":
        found = [label for label in found if all(plan.has(label) for plan in plans)]
    plan = stack(plans, sorted(found) if sort else found, ignore_index)
    return as_frame(plan.replace(column_names=column_names))


def _is_by_time(plan: Plan) -> bool:
    """Whether pandas has a DatetimeIndex for it, whose unions it sorts unless told otherwise."""
    return len(plan.index) == 1 and _kinds.is_timestamp(plan.index[0])


def _common(parts: Sequence[Column]) -> str | Categories | None:
    """The dtype of columns that are put end to end."""
    dtypes = [part.dtype for part in parts]
    if (first := parts[0].categories) is not None:
        return first if all(map(first.same_as, dtypes)) else None
    if len(set(dtypes)) == 1:
        return dtypes[0]
    return next((dtype for dtype in (NULLABLE, INTS_AS_FLOATS) if dtype in dtypes), None)


def stack(plans: Sequence[Plan], wanted: Sequence[Hashable], ignore_index: bool) -> Plan:
    """The rows of each plan in turn, with the columns that have these labels."""
    rows = _native.Rows.concat([plan.rows for plan in plans])

    def stacked(parts: Sequence[Column | None]) -> Column:
        given = [part for part in parts if part is not None]
        label = given[0].label if len(set(labels(given))) == 1 else None
        dtype = _common(given)
        if any(one.categories for one in given) and not isinstance(dtype, Categories):
            pairs = zip(plans, parts, strict=True)
            return stacked([part and decoded(plan, part) for plan, part in pairs])
        result = Column(label, rows.stack([part and part.value for part in parts]), dtype)
        whole = plans[0].with_new_rows(rows)
        result = whole.checked(result)
        return _dtypes.promote_dtype(whole, result, *given)._replace(dtype=dtype)

    by_label = [{one.label: one for one in plan.columns} for plan in plans]
    if any(len(known) < len(plan.columns) for known, plan in zip(by_label, plans, strict=True)):
        unsupported("concat of frames with repeated column labels")
    columns = [stacked([known.get(label) for known in by_label]) for label in wanted]
    index = []
    if not ignore_index and any(plan.index for plan in plans):
        if len({len(plan.row_labels) for plan in plans}) > 1:
            unsupported("concat of indexes with different levels", "pass ignore_index=True")
        index = [stacked(level) for level in zip(*(p.row_labels for p in plans), strict=True)]
    inherit = None if ignore_index else lambda: stacked([p.numbering.column for p in plans])
    return plans[0].with_new_rows(rows, inherit).replace(index=index, columns=columns)


def side_by_side(parts: Sequence[Any]) -> Plan:
    """Series, ours or pandas', as the columns of a new frame."""
    return _united([part._plan for part in _frames(parts)])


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
    if how == "inner":
        return _align.join_labels(plan, other, how)
    # An outer join sorts, whereas concat keeps labels in the order of their first appearance.
    numbered = [side.with_columns([side.position(), *side.columns]) for side in (plan, other)]
    both = _align.join_labels(numbered[0], numbered[1], how)
    columns = list(both.columns)
    second, first = columns.pop(len(plan.columns) + 1), columns.pop(0)
    return both.sort([first, second]).with_columns(columns)
