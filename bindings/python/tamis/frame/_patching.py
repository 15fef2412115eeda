"""Two frames cell by cell: filling one from the other, and telling where they differ."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

from tamis.expr import Expr, when
from tamis.frame import _align, _dtypes, _gaps, _kinds, _levels, _reshape, _run
from tamis.frame._arguments import check_choice, is_across
from tamis.frame._elementwise import Change, choose, put
from tamis.frame._plan import Column, Plan, labels
from tamis.frame._stacking import common_dtype, of_one_type, with_gaps
from tamis.frame._wrapping import as_series


def _either(plan: Plan, takes_first: Column, first: Column, second: Column) -> Column:
    """A choice between two columns, in the dtype that holds both."""
    both = of_one_type([(plan, first), (plan, second)])
    result = plan.apply(choose, takes_first, *both).named(first.label)
    if result.mixed:
        return result
    return _dtypes.promote_dtype(plan, result, *both)._replace(dtype=common_dtype(both))


def lined_up(plan: Plan, other: Plan) -> tuple[Plan, list[tuple[Column | None, Column | None]]]:
    """The rows of both, and their columns in pairs by label, with None for one that is absent."""
    both, theirs = _align.outer_align(plan, other)
    if labels(both.columns) == labels(theirs):
        return both, list(zip(both.columns, theirs, strict=True))
    by_label = {one.label: one for one in theirs}
    pairs: list[tuple[Column | None, Column | None]] = [
        (one, by_label.get(one.label)) for one in both.columns
    ]
    return both, pairs + [(None, one) for one in theirs if not both.has(one.label)]


def combine_first(plan: Plan, other: Plan) -> Plan:
    both, pairs = lined_up(plan.map_columns(_gaps.settled), other.map_columns(_gaps.settled))

    def filled(own: Column, its: Column) -> Column:
        # Each label is on some side, so lining them up has left no gap.
        return _either(both, both.apply(Expr.is_not_null, own), own, its)._replace(gaps=frozenset())

    made = [filled(own, its) if own and its else own or its for own, its in pairs]
    result = both.with_columns(filter(None, made))
    if labels(plan.columns) != labels(other.columns) and not _run.count(plan.slice(0, 1)):
        # Only then does pandas sort the labels of the columns.
        names = _run.column_index(plan).union(_run.column_index(other))
        return result.with_columns(result.find(names))
    return result


def combine(
    plan: Plan, other: Plan, function: Callable[[Any, Any], Any], fill_value: Any, overwrite: bool
) -> Plan:
    """`function` of each pair of columns, as lazy Series."""
    both, pairs = lined_up(plan, other)
    nulls, made = both.literal(float("nan")), []
    for own, its in pairs:
        label = (own or its or nulls).label
        first, second = (as_series(both, (one or nulls).named(label)) for one in (own, its))
        if not overwrite and second.isna().all():
            made.append(first._column)
            continue
        if fill_value is not None:
            first, second = first.fillna(fill_value), second.fillna(fill_value)
        result = _align.column(both, function(*_of_one_dtype(first, second)))
        made.append(result.named(label))
    return both.with_columns(made)


def _of_one_dtype(first: Any, second: Any) -> tuple[Any, Any]:
    """Beside floats, pandas hands integers over as floats."""
    kinds = {_kinds.guessed_kind(one._column) for one in (first, second)}
    return (
        (first.astype(float), second.astype(float))
        if kinds == {"int", "float"}
        else (first, second)
    )


def combine_values(plan: Plan, other: Plan, function: Callable[[Any, Any], Any], fill: Any) -> Plan:
    """Of two Series: `function` of the values with each label. It is called now."""
    flagged = (side.with_columns([*side.columns, side.position()]) for side in (plan, other))
    both, theirs = _align.outer_align(next(flagged), next(flagged))
    fill = float("nan") if fill is None else fill

    def items(source: Plan, places: Column) -> list[Any]:
        given = _run.to_pandas(source.renumbered()).iloc[:, 0].tolist()
        return [
            fill if at is None else given[at] for at in _run.table(both, [places])[0].to_pylist()
        ]

    results = list(map(function, items(plan, both.columns[1]), items(other, theirs[1])))
    label = own if (own := plan.columns[0].label) == other.columns[0].label else None
    return both.single(_align.positional_column(both, results).named(label))


def update(plan: Plan, other: Plan, overwrite: bool, test: Any, errors: str) -> Plan:
    """The plan with the values that `other` has for its labels, where those are not null."""
    check_choice("errors", errors, "ignore", "raise")
    if _align.has_repeats(other):
        raise ValueError("Update not allowed with duplicate indexes on other.")
    changes = []
    for new in _align.aligned_columns(plan, other):
        if not plan.has(new.label):
            continue
        old, taken = plan.key(new.label), plan.apply(Expr.is_not_null, new)
        if test is not None:
            taken = plan.apply(
                operator.and_, taken, _align.column(plan, test(as_series(plan, old)))
            )
        elif not overwrite and errors == "ignore":
            taken = plan.apply(lambda taken, x: taken & x.is_null(), taken, old)
        if _dtypes.is_plain_integer(old) and _kinds.guessed_kind(new) in _kinds.NUMBERS:
            # Only the values that are taken decide whether integers stay so.
            new = plan.apply(choose, taken, new, 0)
        changes.append(Change(old, taken, new))
    if test is None and errors == "raise":
        clashes = [
            plan.apply(lambda x, taken: taken & x.is_not_null(), *one[:2]) for one in changes
        ]
        if any(_dtypes.any_true(plan, clashes)):
            raise ValueError("Data overlaps.")
    for (old, _, _), result in zip(changes, put(plan, changes), strict=True):
        if result.mixed and not _dtypes.holds_objects(old):
            raise TypeError(
                f"the column {old.label!r} cannot be updated with values of another type"
            )
        plan = plan.assigned(result.named(old.label))
    return plan


def _differs(plan: Plan, own: Column, its: Column) -> Column:
    """Whether the values differ. Two nulls do not."""
    if _kinds.are_never_equal(plan, own, its):
        return plan.apply(lambda a, b: a.is_not_null() | b.is_not_null(), own, its)
    if own.categories:
        own, its = of_one_type([(plan, own), (plan, its)])
    elif _kinds.is_list(own):
        own, its = (plan.apply(lambda x: x.cast(str), one) for one in (own, its))
    return plan.apply(lambda a, b: ~((a == b) | (a.is_null() & b.is_null())), own, its)


def equals(plan: Plan, other: Plan) -> bool:
    """Whether they have the same labels, dtypes and values, in the same order."""
    if not _run.column_index(plan).equals(_run.column_index(other)):
        return False
    if not _align.have_same_labels(plan, other) or _run.dtypes(plan) != _run.dtypes(other):
        return False
    pairs = zip(plan.columns, _align.by_position(plan, other), strict=True)
    tests = [_differs(plan, own, its) for own, its in pairs if own.value is not its.value]
    return not any(_dtypes.any_true(plan, tests))


def compare(
    plan: Plan,
    other: Plan,
    is_series: bool,
    align_axis: Any,
    keep_shape: bool,
    keep_equal: bool,
    names: Sequence[Any],
) -> Plan:
    """It runs once, to learn which columns differ."""
    import pandas as pd

    if not isinstance(names, tuple):
        raise TypeError(f"result_names must be a tuple, not a {type(names).__name__}")
    header = _run.column_index(plan)
    if not header.equals(_run.column_index(other)) or not _align.have_same_labels(plan, other):
        raise ValueError("Can only compare identically-labeled objects")
    pairs = list(zip(plan.columns, _align.by_position(plan, other), strict=True))
    tests, whole = [_differs(plan, *pair) for pair in pairs], plan.group()
    size, *counts = _run.scalars(
        whole, [whole.aggregate("size"), *(whole.aggregate("sum", test) for test in tests)]
    )
    shown = [at for at, count in enumerate(counts) if count or keep_shape or is_series]
    made = [
        one if keep_equal or counts[at] == size else with_gaps(_only_where(plan, one, tests[at]))
        for at in shown
        for one in pairs[at]
    ]
    sides = pd.Index(names)
    result = (
        plan if keep_shape else plan.filter(plan.fold(operator.or_, [plan.literal(False), *tests]))
    )
    result = _levels.under_header(
        result, made, sides if is_series else _levels.product(header.take(shown), sides)
    )
    if is_across(align_axis):
        return result
    result = _reshape.stack(result, [-1])
    return result.single(result.columns[0].named(plan.columns[0].label)) if is_series else result


def _only_where(plan: Plan, column: Column, test: Column) -> Column:
    kept = plan.apply(lambda x, test: when(test).then(x), Column(None, column.value), test)
    return column.with_value(kept.value)
