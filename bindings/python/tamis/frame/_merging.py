"""`merge` and `merge_ordered`."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any

from tamis import _native
from tamis.expr import Expr, when
from tamis.frame import _align, _columns
from tamis.frame._arguments import (
    as_items,
    as_labels,
    check_choice,
    is_list_like,
)
from tamis.frame._categories import Categories, decoded
from tamis.frame._plan import Column, Plan, labels, values
from tamis.frame._stacking import common_dtype, lazy_frames, of_one_type
from tamis.frame._wrapping import as_frame, is_lazy
from tamis.frame.errors import MergeError

if TYPE_CHECKING:
    from tamis.frame.dataframe import DataFrame

_VALIDATIONS = {
    "one_to_one": "1:1",
    "one_to_many": "1:m",
    "many_to_one": "m:1",
    "many_to_many": "m:m",
}
#: The label of a key that is no column.
_ARRAY = object()
#: The label of the number of a row's group, in `merge_ordered`.
_GROUP = object()
_SIDES = ("left_only", "right_only", "both")


def keys_of(plan: Plan, names: Any, use_index: bool) -> list[Column]:
    """The keys of one side: its index, or columns and levels by label, or arrays."""
    if use_index:
        return list(plan.row_labels)
    if not any(map(_is_array, given := _as_keys(names))):
        return [] if names is None else list(plan.keys(names))
    return [
        _align.positional_column(plan, one).named(_ARRAY) if _is_array(one) else plan.key(one)
        for one in given
    ]


def _is_array(key: Any) -> bool:
    return is_lazy(key) or is_list_like(key)


def _as_keys(names: Any) -> list[Any]:
    return [names] if is_lazy(names) or hasattr(names, "dtype") else as_items(names)


def _with_plain_key(plan: Plan, key: Column) -> tuple[Plan, Column]:
    """A key stays categorical only beside one with the same categories."""
    if key.categories is None:
        return plan, key
    plain = decoded(plan, key)
    columns = _columns.mapped(lambda one: plain if one is key else one, plan.columns)
    return plan.replace(columns=columns), plain


def suffixed(
    left: Sequence[Column], right: Sequence[Column], suffixes: Sequence[Any]
) -> list[Column]:
    shared = set(labels(left)) & set(labels(right))
    if shared and not any(suffixes):
        raise ValueError(f"columns overlap but no suffix specified: {sorted(map(str, shared))}")
    # Of labels with several levels, pandas renames the first.
    outer = {label[0] for label in shared if isinstance(label, tuple)}

    def renamed(label: Hashable, suffix: Any) -> Hashable:
        if isinstance(label, tuple):
            return tuple(f"{part}{suffix}" if part in outer else part for part in label)
        return f"{label}{suffix}" if label in shared else label

    columns = [
        one.named(renamed(one.label, suffix)) if suffix and shared else one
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
    left, right = lazy_frames([left, right])
    ours, theirs = left._plan, right._plan
    if any(side.ndim == 1 and side.name is None for side in (left, right)):
        raise ValueError("Cannot merge a Series without a name")
    check_choice("how", how, "inner", "left", "right", "outer", "cross", "left_anti", "right_anti")
    how, is_anti = how.removesuffix("_anti"), how.endswith("_anti")
    if isinstance(suffixes, set | dict | str):
        raise TypeError(f"suffixes must be a tuple of two, not a {type(suffixes).__name__}")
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
    check = _VALIDATIONS.get(validate or "", validate)
    if left_index and right_index and _have_other_levels(ours, theirs):
        rows, plan = _on_shared_levels(ours, theirs, how, sort, suffixes, check)
    else:
        if left_index and right_index:
            theirs = _align.in_level_order(ours, theirs)
        keys = keys_of(ours, left_on, left_index), keys_of(theirs, right_on, right_index)
        on_index = left_index, right_index
        rows, plan = _on_keys(ours, theirs, keys, on_index, how, sort, suffixes, check)
    if indicator:
        label = indicator if isinstance(indicator, str) else "_merge"
        if plan.has(label):
            raise ValueError("Cannot use name of an existing column for indicator column")
        plan = plan.assigned(_indicator(plan, _presence(rows, ours, theirs)).named(label))
    if is_anti:
        plan = plan.where(Expr.is_null, _presence(rows, ours, theirs)[how == "left"])
    return as_frame(plan)


def _on_keys(
    ours: Plan,
    theirs: Plan,
    keys: tuple[list[Column], list[Column]],
    on_index: tuple[bool, bool],
    how: str,
    sort: bool,
    suffixes: Sequence[str | None],
    check: str | None,
) -> tuple[_native.Rows, Plan]:
    if len(keys[0]) != len(keys[1]):
        raise ValueError("both sides of a merge need the same number of keys")
    for number, pair in enumerate(zip(*keys, strict=True)):
        if any(key.mixed for key in pair):
            keys[0][number], keys[1][number] = of_one_type([(ours, pair[0]), (theirs, pair[1])])
        elif not isinstance(common_dtype(pair), Categories):
            ours, keys[0][number] = _with_plain_key(ours, pair[0])
            theirs, keys[1][number] = _with_plain_key(theirs, pair[1])
    is_sorted = sort or how == "outer"
    rows = ours.rows.join(theirs.rows, how, values(keys[0]), values(keys[1]), is_sorted, check)
    plan = _merged(rows, (ours, theirs), keys, on_index, suffixes, how, is_sorted)
    if all(on_index) and how == "right" and plan.index:
        plan = plan.replace(index=list(map(Column.named, plan.index, labels(keys[1]))))
    return rows, plan


def _have_other_levels(ours: Plan, theirs: Plan) -> bool:
    depths = {max(len(side.index), 1) for side in (ours, theirs)}
    names = [set(labels(side.index)) for side in (ours, theirs)]
    return len(depths) > 1 or (depths != {1} and names[0] != names[1])


def _on_shared_levels(
    ours: Plan, theirs: Plan, how: str, sort: bool, suffixes: Sequence[Any], check: str | None
) -> tuple[_native.Rows, Plan]:
    """A join of indexes by the levels whose names both have. The others are carried along."""
    shared = [n for n in labels(ours.index) if n is not None and n in labels(theirs.index)]
    if not shared:
        raise ValueError("cannot join with no overlapping index names")
    leads_right = how == "right"
    if len(ours.index) == 1 or len(theirs.index) == 1:
        # The rows are those of the MultiIndex, in its order, whichever side it is on.
        leads_right = len(ours.index) == 1
        own = "right" if leads_right else "left"
        drops_unmatched, how = how not in (own, "outer"), own
    else:
        drops_unmatched = False
    here, there = (
        [decoded(side, side.index[side.level(name)]) for name in shared] for side in (ours, theirs)
    )
    is_sorted = sort or how == "outer"
    rows = ours.rows.join(theirs.rows, how, values(here), values(there), is_sorted, check)
    sides = [(ours, rows.left), (theirs, rows.right)]
    (first, take_first), (second, take_second) = sides[::-1] if leads_right else sides
    index = [
        here[shared.index(one.label)].with_value(rows.key(shared.index(one.label))).named(one.label)
        if one.label in shared
        else one.with_value(take_first(one.value))
        for one in first.index
    ]
    index += [o.with_value(take_second(o.value)) for o in second.index if o.label not in shared]
    kept = "inner" if drops_unmatched else how
    left = list(map(_align.taker(rows, ours, "left", kept), ours.columns))
    right = list(map(_align.taker(rows, theirs, "right", kept), theirs.columns))
    plan = ours.with_new_rows(rows).replace(index=index, columns=suffixed(left, right, suffixes))
    if drops_unmatched:
        plan = plan.where(Expr.is_not_null, _presence(rows, ours, theirs)[not leads_right])
    return rows, plan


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
    left = _columns.mapped(_align.taker(rows, ours, "left", how), ours.columns)
    right = _columns.mapped(_align.taker(rows, theirs, "right", how), theirs.columns)
    index: list[Column] = []
    front: list[Column] = []
    joined: list[Column] = []

    def with_key(columns: Sequence[Column], key: Column) -> Sequence[Column]:
        return _columns.mapped(lambda one: key if one.label == key.label else one, columns)

    def carried(level: Column, side: Plan, take: Callable[[Any], _native.Value]) -> Column:
        """A level of the labels of the side that is merged by its columns."""
        own = level.with_value(take(level.value))
        if len(keys[0]) == 1 or how not in ("outer", "right" if side is ours else "left"):
            return own
        # Against a MultiIndex, pandas gives a row that this side lacks the label of its last row.
        whole, plan = side.group(), side.with_new_rows(rows)
        last = plan.lookup([], whole, whole.aggregate("last", level))
        return own.with_value(plan.apply(Expr.fill_null, own, last).value)

    for number, (a, b) in enumerate(zip(*keys, strict=True)):
        key = ours.with_new_rows(rows).checked(a.with_value(rows.key(number)))
        if how in ("inner", "left") and not on_index[0] and a.type != b.type:
            # Every key is one of the left side's, and keeps its type.
            key = a.with_value(rows.left(a.value))
        joined.append(key)
        if all(on_index):
            index += [key] if ours.index or theirs.index else []
        elif _ARRAY in (a.label, b.label):
            if not on_index[0] and a.label is not _ARRAY:
                left = with_key(left, key)
            elif not on_index[1] and b.label is not _ARRAY:
                right = with_key(right, key.named(b.label))
            else:
                front.append(key.named(f"key_{number}"))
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
        index = [carried(level, ours, rows.left) for level in ours.index]
    elif on_index == (True, False):
        index = [carried(level, theirs, rows.right) for level in theirs.index]

    def inherit() -> Column:
        if all(on_index):
            return Column(None, rows.key(0))
        side, take = (theirs, rows.right) if on_index[0] else (ours, rows.left)
        return carried(side.numbering.column, side, take)

    plan = ours.with_new_rows(rows, inherit if any(on_index) else None)
    if is_sorted and any(key.has_own_order or key.categories for key in joined):
        # The join sorts by values, and pandas by codes, in which a null comes first.
        order = [
            plan.apply(Expr.fill_null, key.categories.codes(plan, key), -1)
            if key.categories
            else key
            for key in joined
        ]
        plan = plan.sort(order).renumbered(not any(on_index))
    if not all(suffixes):
        # A late key would then take over the label of the other side's column.
        left, right = tuple(left), tuple(right)
    columns = _columns.derived(lambda a, b: [*front, *suffixed(a, b, suffixes)], left, right)
    return plan.replace(index=index, columns=columns)


def _presence(rows: _native.Rows, ours: Plan, theirs: Plan) -> tuple[Column, Column]:
    """For each side of a join a column that is null in the rows that it has no part in."""
    left, right = rows.left(ours.literal(True).value), rows.right(theirs.literal(True).value)
    return Column(None, left), Column(None, right)


def _indicator(plan: Plan, presence: Sequence[Column]) -> Column:
    side = plan.apply(
        lambda a, b: (
            when(b.is_null()).then(_SIDES[0]).when(a.is_null()).then(_SIDES[1]).otherwise(_SIDES[2])
        ),
        *presence,
    )
    return side._replace(dtype=Categories.declared(_SIDES))


def merge_ordered(
    left: Any,
    right: Any,
    on: Any = None,
    left_on: Any = None,
    right_on: Any = None,
    left_by: Any = None,
    right_by: Any = None,
    fill_method: str | None = None,
    suffixes: Sequence[str | None] = ("_x", "_y"),
    how: str = "outer",
) -> DataFrame:
    """A merge in the order of its keys, apart for each group of one side if that is asked for.

    With `fill_method="ffill"`, a side that lacks a key repeats its previous row.
    """
    if left_by is not None and right_by is not None:
        raise ValueError("Can only group either left or right frames")
    check_choice("fill_method", fill_method, None, "ffill")
    sides: list[Plan] = [frame._plan for frame in lazy_frames([left, right])]
    by = as_labels(right_by if left_by is None else left_by)
    if on is None and left_on is None and right_on is None:
        on = list(filter(sides[1].has, labels(sides[0].columns)))
    given = [as_items(on if names is None else names) for names in (left_on, right_on)]
    if by:
        step = 1 if right_by is None else -1
        grouped, other = sides[::step]
        sides = _with_group_numbers(grouped, other, by)[::step]
        given = [list(dict.fromkeys([_GROUP, *by, *names])) for names in given]
    keys = keys_of(sides[0], given[0], False), keys_of(sides[1], given[1], False)
    rows, plan = _on_keys(sides[0], sides[1], keys, (False, False), how, True, suffixes, None)
    if fill_method:
        plan = _with_previous_rows(rows, plan, sides, given)
    return as_frame(plan.replace(columns=_columns.without(plan.columns, [_GROUP])))


def _with_previous_rows(
    rows: _native.Rows, plan: Plan, sides: Sequence[Plan], keys: Sequence[Sequence[Hashable]]
) -> Plan:
    """The merge, in which a side with no row for a key has its last row in the group."""
    shared = {a for a, b in zip(*keys, strict=True) if a == b}
    group = plan.find([_GROUP]) if _GROUP in shared else []
    filled: list[Column | None] = []
    for side, take in zip(sides, (rows.left, rows.right), strict=True):
        source = side.replace(index=[side.position()])
        own = Column(None, take(source.index[0].value))
        # The number of the last row of the merge that has one of this side.
        latest = plan.apply(lambda x, at: when(x.is_not_null()).then(at), own, plan.position())
        latest = plan.window("cummax", plan.apply(Expr.fill_null, latest, -1), group, skipna=True)
        at = plan.lookup([latest], plan.replace(index=[plan.position()]), own)
        for one in side.columns:
            if one.label not in shared:
                filled.append(plan.lookup([at], source, one))
            elif side is sides[0]:
                filled.append(None)
    pairs = zip(filled, plan.columns, strict=True)
    return plan.with_columns((new or old).named(old.label) for new, old in pairs)


def _with_group_numbers(grouped: Plan, other: Plan, by: Sequence[Hashable]) -> list[Plan]:
    """Both with the numbers of the groups of one. The other's rows go to every group they suit."""
    keys = [grouped.key(label) for label in by]
    groups = grouped.group(keys, dropna=True)
    number = groups.position().named(_GROUP)
    grouped = grouped.assigned(grouped.lookup(keys, groups, number))
    table = as_frame(groups.with_columns([number, *groups.index]).renumbered())
    if all(map(other.has, by)):
        spread = merge(as_frame(other), table, on=by)
    else:
        spread = merge(as_frame(other), table, "cross")
    return [grouped.where(Expr.is_not_null, grouped.key(_GROUP)), spread._plan]
