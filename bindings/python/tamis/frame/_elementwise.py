"""Looking values up, and putting others in the places of some."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from tamis.expr import Expr, call, when
from tamis.frame import _align, _casts, _dtypes, _gaps, _grids, _in_memory, _kinds, _objects, _run
from tamis.frame._arguments import is_list_like, unsupported
from tamis.frame._categories import Categories, decoded
from tamis.frame._constants import constant, is_missing, narrowest
from tamis.frame._plan import INTS_AS_FLOATS, Column, Plan, labels
from tamis.frame._wrapping import is_lazy, lazy

#: With more cases than this, a lookup beats testing them in turn.
_MOST_CASES = 24


def choose(condition: Expr, then: Expr, otherwise: Expr) -> Expr:
    return when(condition).then(then).otherwise(otherwise)


def per_column(plan: Plan, ndim: int, given: Any, across: bool = False) -> Callable[[Column], Any]:
    """Each column's operand: its namesake in a frame or a dict, or else the same for all.

    A Series or a list has a value for each row, or if it goes `across` for each column.
    """
    if ndim == 2 and across and hasattr(given, "iloc") and given.ndim == 1:
        given = as_mapping(given)
    given, names = lazy(given, plan.session), labels(plan.columns)
    if is_lazy(given) and given.ndim == 2:
        theirs = _align.aligned_columns(plan, given._plan)
        by_label = _by_label(labels(theirs), theirs)
    elif ndim == 2 and isinstance(given, dict):
        by_label = {label: _align.operand(plan, one) for label, one in given.items()}
    elif ndim == 2 and _grids.is_grid(given):
        by_label = _by_label(names, _grids.grid_columns(plan, given))
    elif ndim == 2 and across and (is_list_like(given) or isinstance(given, tuple)):
        by_label = _by_label(names, _grids.one_for_each_column(plan, given))
    else:
        same = _align.operand(plan, given)
        return lambda column: _kinds.coerce_literal(plan, column, same)
    return lambda column: _kinds.coerce_literal(plan, column, by_label.get(column.label))


def _by_label(names: Sequence[Hashable], operands: Sequence[Any]) -> dict[Hashable, Any]:
    if len(set(names)) < len(names):
        unsupported("lining up columns whose labels repeat", "rename one of them")
    return dict(zip(names, operands, strict=True))


def translate(plan: Plan, column: Column, pairs: Sequence[tuple[Any, Any]], keep: bool) -> Column:
    """Looks each value up in `pairs`. One that is not found is either kept or made null."""
    pairs = [
        (_kinds.as_period(column, old), _kinds.as_period(column, new) if keep else new)
        for old, new in pairs
        if not _kinds.are_never_equal(plan, column, old)
    ]
    if len(pairs) > _MOST_CASES:
        olds, news = zip(*pairs, strict=True)
        table = _in_memory.of_lists(plan.session, [olds, news])
        table = table.replace(index=table.columns[:1])
        found = plan.lookup([decoded(plan, column)], table, table.columns[1])
        return plan.apply(choose, is_in(plan, column, olds), found, column) if keep else found

    def build(x: Expr) -> Expr:
        result = x if keep else constant(None)
        for old, new in pairs:
            matches = x.is_null() if is_missing(old) else x == constant(old)
            result = choose(matches, constant(new), result)
        return result

    return plan.apply(build, column)


def _unmatched(plan: Plan, column: Column, given: Sequence[Any]) -> Column:
    """Nulls in the dtype that `map` gives for a dict with these values, when it finds none."""
    like = next((one for one in given if not is_missing(one)), None)
    if (
        like is None
        and _dtypes.is_nullable(column)
        and _kinds.guessed_kind(column) in _kinds.NUMBERS
    ):
        like = column
    nulls = plan.apply(lambda x: when(constant(False)).then(x), like)
    # Without a type they can still be filled with anything, as pandas' floats can.
    are_floats = like is None and all(isinstance(one, float) for one in given)
    return nulls._replace(dtype=INTS_AS_FLOATS) if are_floats else nulls


def _are_plain(pairs: Sequence[tuple[Any, Any]]) -> bool:
    """Whether expressions can hold the new values, and one column all of them."""
    kinds = {_kinds.of_scalar(new) for _, new in pairs} - {"null"}
    return "other" not in kinds and (len(kinds) <= 1 or kinds == set(_kinds.NUMBERS))


def looked_up_in_python(
    plan: Plan, column: Column, pairs: Sequence[tuple[Any, Any]], keep: bool
) -> Column:
    """As `translate`, for objects of any types. Each distinct value is looked up once."""
    table = dict(pairs)

    def look_up(one: Any) -> Any:
        default = one if keep else math.nan
        return table.get(one, default) if isinstance(one, Hashable) else default

    found = _objects.mapped(plan, column, look_up)
    for old, new in pairs:
        if is_missing(old):
            [found] = put(plan, [Change(found, plan.apply(Expr.is_null, column), new)])
    return found


def mapped(plan: Plan, column: Column, mapping: Plan | Sequence[tuple[Any, Any]]) -> Column:
    """`Series.map`. Categories take a pass, and stay categories if each gets a value of its own."""
    if not isinstance(mapping, Plan) and (column.mixed or not _are_plain(mapping)):
        return looked_up_in_python(plan, column, mapping, keep=False)
    if isinstance(mapping, Plan):
        table = _align.with_unique_labels(mapping)
        table = table.replace(index=[decoded(table, level) for level in table.index])
        olds = table.index
    else:
        olds = [old for old, _ in mapping]
    _kinds.require_one_time_form(column, olds, {"datetime", "date"})
    keys = set(map(_kinds.guessed_kind, olds))
    own, given = _kinds.guessed_kind(column), keys - {"null"}
    if given and _kinds.are_numbers(own, *given) and (own == "bool") != ("bool" in given):
        # pandas finds no match, unless nulls have made objects of the booleans.
        unsupported("map between booleans and numbers", "give the keys the type of the column")

    def look_up(plan: Plan, column: Column) -> Column:
        if isinstance(mapping, Plan):
            return plan.lookup([decoded(plan, column)], table, table.columns[0])
        return translate(plan, column, mapping, keep=False)

    found = look_up(plan, column)
    if not isinstance(mapping, Plan) and _kinds.guessed_kind(found) == "null":
        found = _unmatched(plan, column, [new for _, new in mapping])
    if (old := column.categories) is not None and "null" not in keys:
        every = old.listing(plan)
        new = _run.table(every, [look_up(every, every.index[0])])[0].to_pylist()
        if None not in new and len(set(new)) == len(new):
            return found._replace(dtype=Categories.declared(new, old.ordered))
    is_masked = _dtypes.is_nullable(column) and _kinds.are_numbers(_kinds.guessed_kind(found))
    if not is_masked:
        return _gaps.noted(plan, found)
    if _kinds.guessed_kind(found) == "int" and keys:
        # On their way to a nullable dtype, integers with a gap have been floats.
        [found] = _dtypes.with_floats_for_gaps(plan, [found])
        found = plan.apply(lambda x: x.cast(float), found) if found.dtype else found
    return found._replace(dtype=column.dtype)


def _as_number(plan: Plan, column: Column) -> Column:
    return plan.apply(lambda x: x.cast(int), column) if _dtypes.is_boolean(column) else column


def is_in(plan: Plan, column: Column, candidates: Any) -> Column:
    own = _kinds.guessed_kind(column)
    if is_lazy(candidates) and (column.mixed or candidates._plan.columns[0].mixed):
        candidates = candidates._whole.unique()
    if column.mixed:
        return plan.apply(lambda x, *each: call("is_in", x, *each), column, *candidates)
    if is_lazy(candidates):
        other = candidates._plan
        theirs = other.columns[0]
        if _kinds.are_numbers(own, _kinds.guessed_kind(theirs)):
            column, theirs = _as_number(plan, column), _as_number(other, theirs)
        return plan.is_among([decoded(plan, column)], other, [decoded(other, theirs)])
    candidates = [_kinds.as_period(column, one) for one in candidates]
    if _kinds.are_numbers(own):
        column = _as_number(plan, column)
        candidates = [int(one) if _dtypes.is_boolean(one) else one for one in candidates]
    samples = {type(one): one for one in candidates if not is_missing(one)}
    unlike = {kind for kind, one in samples.items() if _kinds.are_never_equal(plan, column, one)}
    kept = [one for one in candidates if type(one) not in unlike or is_missing(one)]
    return plan.apply(lambda x: x.isin(map(constant, kept)), column)


def as_mapping(given: Any) -> Any:
    """A Series as a dict by its labels. Anything else stays as it is."""
    return dict(given.items()) if hasattr(given, "iloc") else given


class Change(NamedTuple):
    """A scalar or a column that is to take the place of some values of a column."""

    column: Column
    #: Whether each row takes the new value.
    taken: Column
    new: Any


def put(plan: Plan, changes: Sequence[Change]) -> list[Column]:
    """Each changed column in pandas' dtype. Where that depends on the rows, one pass tells."""
    changes = [_with_known_dtypes(plan, change) for change in changes]
    asked = [_questions(plan, change) for change in changes]
    found = iter(_dtypes.any_true(plan, [test for some in asked for test in some.values()]))
    return [
        _changed(plan, change, {name: next(found) for name in some})
        for change, some in zip(changes, asked, strict=True)
    ]


def _with_known_dtypes(plan: Plan, change: Change) -> Change:
    column, taken, new = change
    # Even as floats, whole numbers would leave a column of integers as it is.
    new = new._replace(gaps=frozenset()) if isinstance(new, Column) else new
    return Change(_gaps.settled(_gaps.beyond(plan, column)), taken, new)


def _questions(plan: Plan, change: Change) -> dict[str, Column]:
    """What has to be known of the rows: by name, tests that may hold in some of them."""
    column, taken, new = change
    if _needs_objects(plan, column, new):
        return {"becomes objects": taken}
    if not _dtypes.dtype_for_gaps(column):
        return {}
    asked = {"had gaps": plan.apply(Expr.is_null, column)}
    if isinstance(new, Column) or is_missing(new):
        asked["gets gaps"] = plan.apply(lambda test, x: test & x.is_null(), taken, new)
    if _is_float_column(new):
        # pandas looks at every new value, taken or not, and NaN is no integer either.
        fractions = plan.apply(lambda x: (x % 1 != 0) | (x.abs() >= 2**63 - 1), new)
        asked |= {"changes": taken, "is offered fractions": fractions}
    return asked


def _is_float_column(operand: Any) -> bool:
    return isinstance(operand, Column) and (
        operand.dtype == INTS_AS_FLOATS or _kinds.guessed_kind(operand) == "float"
    )


def _needs_objects(plan: Plan, column: Column, new: Any) -> bool:
    """Whether pandas can only hold both as objects. Its own dtypes raise instead."""
    if column.mixed or column.categories or column.period or _dtypes.is_nullable(column):
        return False
    guesses = _kinds.guessed_kind(column), _kinds.guessed_kind(new)
    return not _kinds.share_a_type(*guesses) and not _kinds.share_a_type(
        _kinds.exact_kind(plan, column), _kinds.exact_kind(plan, new)
    )


def _changed(plan: Plan, change: Change, facts: Mapping[str, bool]) -> Column:
    column, taken, new = change
    if facts.get("had gaps") or facts.get("gets gaps"):
        column = column._replace(dtype=_dtypes.dtype_for_gaps(column))
    if facts.get("becomes objects") is False or facts.get("changes") is False:
        return column
    if facts.get("becomes objects"):
        column = _objects.as_mixed(plan, column)
    elif facts.get("is offered fractions") is False:
        new = plan.apply(lambda x: x.cast(int), new)
    result = plan.apply(lambda x, test, y: choose(~test, x, y), column, taken, new)
    result = _dtypes.after_replacement(plan, result, column, new)
    if new is not None or not _dtypes.holds_objects(change.column):
        return result
    # Among objects None stays itself, as it must on its way to a database or to JSON.
    if result.mixed:
        return _casts.with_null(plan, result, None)
    return result._replace(read_with_none=result.value)


def fillna(plan: Plan, ndim: int, value: Any, across: bool, limit: int | None) -> Plan:
    """`across` says that a dict or a Series has a value for each row, and not for each column."""
    if isinstance(value, list | tuple) or (ndim == 1 and getattr(value, "ndim", 0) == 2):
        raise TypeError(f"value must be a scalar, a dict or a Series, not a {type(value).__name__}")
    if isinstance(value, Mapping) and (ndim == 1 or across):
        import pandas as pd

        value = pd.Series(value)
    fill_of = per_column(plan, ndim, value, across=not across)

    def gaps(column: Column) -> Column:
        found = plan.apply(Expr.is_null, column)
        if limit is None:
            return found
        so_far = plan.window("cumsum", plan.apply(lambda x: x.cast(int), found), skipna=True)
        return plan.apply(lambda test, count: test & (count <= limit), found, so_far)

    fills = {at: new for at, one in enumerate(plan.columns) if (new := fill_of(one)) is not None}
    changes = [Change(plan.columns[at], gaps(plan.columns[at]), new) for at, new in fills.items()]
    filled = dict(zip(fills, put(plan, changes), strict=True))
    return plan.with_columns(filled.get(at, one) for at, one in enumerate(plan.columns))


def switch(
    plan: Plan, ndim: int, condition: Any, other: Any, keeps: bool, across: bool = False
) -> Plan:
    """Takes `other` where the condition is null, and where it is not what `keeps` a value."""
    test_of, new_of = (per_column(plan, ndim, given, across) for given in (condition, other))

    def change(column: Column) -> Change:
        taken = plan.apply(lambda test: ~test if keeps else test.fill_null(True), test_of(column))
        return Change(column, taken, narrowest(new_of(column)))

    return plan.with_columns(put(plan, list(map(change, plan.columns))))


def case_when(plan: Plan, cases: Sequence[tuple[Any, Any]]) -> Column:
    """The value of the first case that holds, in the dtype that holds those of all cases."""
    [result] = plan.columns
    news = [_align.operand(plan, new) for _, new in cases]
    if any(_needs_objects(plan, result, new) for new in news):
        result = _objects.as_mixed(plan, result)
    for (condition, _), new in reversed(list(zip(cases, news, strict=True))):
        taken = plan.apply(Expr.fill_null, _align.column(plan, condition), True)
        result = plan.apply(choose, taken, new, result)
    own = plan.columns[0]
    return _dtypes.promote_dtype(plan, result, own, *news).named(own.label)


def clip(plan: Plan, ndim: int, lower: Any, upper: Any, across: bool) -> Plan:
    bounds = (lower, upper)
    are_scalars = {"null", "other"}.isdisjoint(map(_kinds.of_scalar, bounds))
    if are_scalars and lower > upper:
        lower, upper = upper, lower
    low, high = (per_column(plan, ndim, bound, across) for bound in (lower, upper))

    def build(x: Expr, low: Expr, high: Expr) -> Expr:
        raised = choose(x < low, low, x)
        # Where the bounds cross, pandas lets the upper win outright only if it is a number.
        tested = raised if _kinds.are_numbers(_kinds.of_scalar(upper)) else x
        return choose(tested > high, high, raised)

    def clipped(column: Column) -> Column:
        operands = column, narrowest(low(column)), narrowest(high(column))
        result = _dtypes.after_replacement(plan, plan.apply(build, *operands), *operands)
        if not _dtypes.is_plain_integer(column) or not any(map(_is_float_column, operands)):
            return result
        # Integers stay so unless a row takes a fraction.
        [has_fraction] = _dtypes.any_true(plan, [plan.apply(lambda x: x % 1 > 0, result)])
        return result if has_fraction else plan.apply(lambda x: x.cast(int), result)

    # pandas makes null of a row or a column that a bound lacks, which nobody means.
    checked = plan
    for bound in bounds:
        if not across or getattr(bound, "ndim", 1) == 2:
            checked = _align.requiring_labels(checked, lazy(bound, plan.session), "a bound of clip")
        elif hasattr(bound, "keys") and not set(labels(plan.columns)) <= set(bound.keys()):
            raise ValueError("a bound of clip lacks some labels of the columns")
    return checked.map_columns(clipped)
