"""Tests and replacements of values, one by one."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from tamis.expr import Expr, when
from tamis.frame import _align, _casts, _dtypes, _in_memory, _kinds, _patterns, _run
from tamis.frame._arguments import NOT_GIVEN, as_items, is_list_like, unsupported
from tamis.frame._categories import Categories, decoded
from tamis.frame._constants import DATE_OBJECTS, constant, is_missing, narrowest
from tamis.frame._plan import INTS_AS_FLOATS, NULLABLE, Column, Plan, labels
from tamis.frame._wrapping import is_lazy, lazy

#: With more cases than this, a lookup beats testing them in turn.
_MOST_CASES = 24
_CLASS_NAMES = {1: "Series", 2: "DataFrame"}


def choose(condition: Expr, then: Expr, otherwise: Expr) -> Expr:
    return when(condition).then(then).otherwise(otherwise)


def per_column(plan: Plan, ndim: int, given: Any) -> Callable[[Column], Any]:
    """Each column's operand: its namesake in a frame or a dict, or else the same for all."""
    given = lazy(given, plan.session)
    if is_lazy(given) and given.ndim == 2:
        theirs = _align.aligned_columns(plan, given._plan)
        by_label = {found.label: found for found in theirs}
        if len(by_label) < len(theirs):
            unsupported("lining up columns whose labels repeat", "rename one of them")
    elif ndim == 2 and isinstance(given, dict):
        by_label = {label: _align.operand(plan, one) for label, one in given.items()}
    else:
        same = _align.operand(plan, given)
        return lambda column: _kinds.coerce_literal(plan, column, same)
    return lambda column: _kinds.coerce_literal(plan, column, by_label.get(column.label))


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


def mapped(plan: Plan, column: Column, mapping: Plan | Sequence[tuple[Any, Any]]) -> Column:
    """`Series.map`. Categories take a pass, and stay categories if each gets a value of its own."""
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
    return found._replace(dtype=NULLABLE) if is_masked else found


def _as_number(plan: Plan, column: Column) -> Column:
    return plan.apply(lambda x: x.cast(int), column) if _dtypes.is_boolean(column) else column


def is_in(plan: Plan, column: Column, candidates: Any) -> Column:
    own = _kinds.guessed_kind(column)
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


def _is_other_null(column: Column, value: Any) -> bool:
    """Among numbers and times, pandas' `isin` finds a null only by the column's own spelling."""
    if not is_missing(value) or column.categories is not None or column.dtype == DATE_OBJECTS:
        return False
    kind = _kinds.guessed_kind(column)
    if kind in ("datetime", "timedelta"):
        return str(value) != "NaT"
    if kind in _kinds.NUMBERS:
        return str(value) != ("<NA>" if column.dtype == NULLABLE else "nan")
    return False


def _as_mapping(given: Any) -> Any:
    """A Series as a dict by its labels. Anything else stays as it is."""
    return dict(given.items()) if hasattr(given, "iloc") else given


def _pairs(to_replace: Any, value: Any) -> list[tuple[Any, Any]]:
    if value is NOT_GIVEN:
        if not isinstance(to_replace, Mapping):
            raise ValueError("replace needs a value, unless to_replace is a dict")
        return list(to_replace.items())
    olds = [None] if to_replace is None else as_items(to_replace)
    news = list(value) if is_list_like(value) or isinstance(value, tuple) else [value] * len(olds)
    if len(olds) != len(news):
        raise ValueError(f"Replacement lists must match in length: {len(olds)} and {len(news)}")
    return list(zip(olds, news, strict=True))


def astype(plan: Plan, dtype: Any) -> Plan:
    if isinstance(dtype := _as_mapping(dtype), Mapping):
        chosen, targets = plan.find(dtype), dtype
    else:
        chosen, targets = list(plan.columns), dict.fromkeys(labels(plan.columns), dtype)
    exact = _run.types_on_demand(plan, chosen)
    return plan.map_columns(
        lambda one: (
            _casts.astype(plan, one, targets[one.label], exact) if one.label in targets else one
        )
    )


def fillna(plan: Plan, ndim: int, value: Any) -> Plan:
    checked = plan
    if ndim == 2 and not is_lazy(value):
        if hasattr(value, "items"):
            value = dict(value.items())
        else:
            checked, value = _fills_by_kind(plan, value)
    elif is_lazy(value) and value.ndim != ndim:
        unsupported(f"filling a {_CLASS_NAMES[ndim]} from a {type(value).__name__}")
    fill_of = per_column(plan, ndim, value)

    def fill(column: Column) -> Column:
        if (given := fill_of(column)) is None:
            return column
        filled = checked.apply(Expr.fill_null, column, given)
        return _dtypes.after_replacement(checked, filled, column, given)

    return checked.map_columns(fill)


def switch(plan: Plan, ndim: int, condition: Any, other: Any, keeps: bool) -> Plan:
    """Takes `other` where the condition is null, and where it is not what `keeps` a value."""
    test_of, new_of = per_column(plan, ndim, condition), per_column(plan, ndim, other)

    def build(x: Expr, test: Expr, new: Expr) -> Expr:
        return choose(test, x, new) if keeps else choose(test.fill_null(True), new, x)

    def switched(column: Column) -> Column:
        new = narrowest(new_of(column))
        result = plan.apply(build, column, test_of(column), new)
        return _dtypes.after_replacement(plan, result, column, new)

    return plan.map_columns(switched)


def clip(plan: Plan, ndim: int, lower: Any, upper: Any) -> Plan:
    bounds = (lower, upper)
    are_scalars = {"null", "other"}.isdisjoint(map(_kinds.of_scalar, bounds))
    if are_scalars and lower > upper:
        lower, upper = upper, lower
    low, high = (per_column(plan, ndim, narrowest(bound)) for bound in (lower, upper))

    def build(x: Expr, low: Expr, high: Expr) -> Expr:
        raised = choose(x < low, low, x)
        # Where the bounds cross, pandas lets the upper win outright only if it is a number.
        tested = raised if _kinds.are_numbers(_kinds.of_scalar(upper)) else x
        return choose(tested > high, high, raised)

    def clipped(column: Column) -> Column:
        operands = column, low(column), high(column)
        return _dtypes.after_replacement(plan, plan.apply(build, *operands), *operands)

    # pandas makes null of a row that a bound lacks, which nobody means.
    checked = plan
    for bound in bounds:
        checked = _align.requiring_labels(checked, lazy(bound, plan.session), "a bound of clip")
    return checked.map_columns(clipped)


def isin(plan: Plan, ndim: int, values: Any) -> Plan:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise TypeError(f"only list-like objects are allowed in isin(), not {values!r}")

    def among(own: Column, candidates: Any) -> Column:
        is_masked = _dtypes.is_nullable(own) and _kinds.guessed_kind(own) != "text"
        if is_lazy(candidates):
            _kinds.require_one_time_form(own, candidates._plan.columns)
        else:
            candidates = list(candidates)
            _kinds.require_one_time_form(own, candidates)
        if not hasattr(values, "iloc"):
            candidates = [one for one in candidates if not _is_other_null(own, one)]
        elif is_masked:
            # pandas never finds `pd.NA` in a Series.
            found = is_in(plan, own, candidates)
            present = plan.apply(lambda x, test: test & x.is_not_null(), own, found)
            return present._replace(dtype=own.dtype)
        return is_in(plan, own, candidates)._replace(dtype=own.dtype if is_masked else None)

    if hasattr(values, "iloc") and 2 in (ndim, getattr(values, "ndim", 1)):
        unsupported(f"{_CLASS_NAMES[ndim]}.isin with a {type(values).__name__}", "pass a list")
    if ndim == 1:
        return plan.map_columns(lambda own: among(own, values))
    same = [] if isinstance(values, Mapping) else list(values)
    columns = []
    for one, kind in zip(plan.columns, _kinds.of_columns(plan, plan.columns), strict=True):
        given = values.get(one.label, []) if isinstance(values, Mapping) else same
        if kind == "text":
            _kinds.require_no_spelling_of(plan, one, given, "isin")
        alike = [
            v
            for v in given
            if _kinds.can_hold(kind, v) or _kinds.are_numbers(kind, _kinds.of_scalar(v))
        ]
        columns.append(among(one, alike))
    return plan.with_columns(columns)


def replace(plan: Plan, ndim: int, to_replace: Any, value: Any, regex: bool) -> Plan:
    if not isinstance(regex, bool):
        unsupported("replace with a pattern in regex=")
    sides = [_as_mapping(to_replace), _as_mapping(value)]
    by_column = [
        isinstance(side, Mapping)
        and (value is not NOT_GIVEN or any(isinstance(one, Mapping) for one in side.values()))
        for side in sides
    ]
    if ndim == 1 and any(by_column):
        raise ValueError("Series.replace cannot take a dict together with a value")

    def replaced(column: Column, kind: _kinds.Kind) -> Column:
        given = list(zip(sides, by_column, strict=True))
        if any(is_keyed and column.label not in side for side, is_keyed in given):
            return column
        pairs = _pairs(*(side[column.label] if is_keyed else side for side, is_keyed in given))
        return _replace_in(plan, column, kind, pairs, regex)

    return plan.with_columns(map(replaced, plan.columns, _kinds.of_columns(plan, plan.columns)))


def _replace_in(
    plan: Plan, column: Column, kind: _kinds.Kind, pairs: Sequence[tuple[Any, Any]], regex: bool
) -> Column:
    if any(isinstance(old, re.Pattern) for old, _ in pairs):
        unsupported("replace with a compiled pattern", "pass its text, with regex=True")
    if not regex:
        # Text such as "" spells NaT, yet matches no null.
        pairs = [
            (spelt, _kinds.coerce_literal(plan, column, new))
            for old, new in pairs
            if not is_missing(spelt := _kinds.coerce_literal(plan, column, old)) or is_missing(old)
        ]
    if kind == "text":
        _kinds.require_no_spelling_of(plan, column, (old for old, _ in pairs), "replace")
    pairs = [(old, narrowest(new)) for old, new in pairs if _kinds.can_hold(kind, old)]
    for old, new in pairs:
        if not _kinds.can_hold(kind, new):
            unsupported(
                f"replacing {old!r} with {new!r} among the {kind} values of {column.label!r}",
                "a column has one type; Series.map(dict) gives it another",
            )
    if not pairs:
        return column
    if regex and kind == "text":
        return _dtypes.after_replacement(plan, _substitute(plan, column, pairs), column)
    result = translate(plan, column, pairs, keep=True)
    return _dtypes.after_replacement(plan, result, column, *(new for _, new in pairs))


def _substitute(plan: Plan, column: Column, pairs: Sequence[tuple[Any, Any]]) -> Column:
    """Each pattern in turn, in the rows that it matched before any was replaced."""
    result = column
    for old, new in pairs:

        def build(x: Expr, first: Expr, old: Any = old, new: Any = new) -> Expr:
            if is_missing(old):
                return choose(first.is_null(), constant(new), x)
            changed = constant(None) if is_missing(new) else _patterns.substituted(x, old, new)
            return choose(first.str.contains(_patterns.to_engine_pattern(old)), changed, x)

        result = plan.apply(build, result, column)
    return result


def _fills_by_kind(plan: Plan, value: Any) -> tuple[Plan, dict[Any, Any]]:
    """The columns that can hold `value`. pandas would mix types in any other that has nulls."""
    fills, others = {}, []
    for column, kind in zip(plan.columns, _kinds.of_columns(plan, plan.columns), strict=True):
        if _kinds.can_hold(kind, _kinds.coerce_literal(plan, column, value)):
            fills[column.label] = value
        else:
            others.append(column)
    if not others:
        return plan, fills
    nulls = plan.fold(operator.or_, [plan.apply(Expr.is_null, column) for column in others])
    names = ", ".join(repr(column.label) for column in others)
    message = f"{value!r} cannot fill the nulls in {names}; give fillna a value for each column"
    return plan.raise_if_any(plan.filter(nulls), "ValueError", message), fills
