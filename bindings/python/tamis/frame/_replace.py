"""`replace`."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from tamis.frame import _casts, _dtypes, _kinds, _patterns
from tamis.frame._arguments import NOT_GIVEN, as_items, is_list_like, unsupported
from tamis.frame._constants import is_missing, narrowest
from tamis.frame._elementwise import Change, as_mapping, is_in, looked_up_in_python, put, translate
from tamis.frame._plan import INTS_AS_FLOATS, OBJECT, Column, Plan

Pairs = Sequence[tuple[Any, Any]]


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


def replace(plan: Plan, ndim: int, to_replace: Any, value: Any, regex: Any) -> Plan:
    if not isinstance(regex, bool):
        if to_replace is not None:
            raise ValueError("'to_replace' must be 'None' if 'regex' is not a bool")
        to_replace, regex = regex, True
    sides = [as_mapping(to_replace), as_mapping(value)]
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
        olds, news = (side[column.label] if is_keyed else side for side, is_keyed in given)
        if news is None and kind not in _kinds.NUMBERS and not is_list_like(olds):
            # Only in a list or a dict does None make objects of text or times.
            news = math.nan
        pairs = _pairs(olds, news)
        return _replace_in(plan, column, kind, pairs, regex)

    return plan.with_columns(map(replaced, plan.columns, _kinds.of_columns(plan, plan.columns)))


def _replace_in(plan: Plan, column: Column, kind: _kinds.Kind, pairs: Pairs, regex: bool) -> Column:
    pairs = [
        (re.compile(old) if regex and isinstance(old, str) else old, new) for old, new in pairs
    ]
    patterns = [pair for pair in pairs if isinstance(pair[0], re.Pattern)]
    # Text such as "" spells NaT, yet matches no null.
    plain = [
        (spelt, _kinds.coerce_literal(plan, column, new))
        for old, new in pairs
        if not isinstance(old, re.Pattern)
        and (not is_missing(spelt := _kinds.coerce_literal(plan, column, old)) or is_missing(old))
    ]
    if kind == "text":
        _kinds.require_no_spelling_of(plan, column, (old for old, _ in plain), "replace")
    plain = [pair for pair in plain if column.mixed or _kinds.can_hold(kind, pair[0])]
    if patterns and (kind == "text" or column.mixed):
        return _substituted(plan, column, [*patterns, *plain])
    return _exchanged(plan, column, kind, plain) if plain else column


def _exchanged(plan: Plan, column: Column, kind: _kinds.Kind, pairs: Pairs) -> Column:
    """With whole values replaced."""
    fitting = [(old, narrowest(new)) for old, new in pairs if _stays_in_dtype(column, kind, new)]
    if column.mixed or len(fitting) < len(pairs):
        misfits = [old for old, new in pairs if not _stays_in_dtype(column, kind, new)]
        if column.mixed or _dtypes.any_true(plan, [is_in(plan, column, misfits)])[0]:
            return _as_objects(plan, column, pairs)
    if not fitting:
        return column
    if any(is_missing(old) for old, _ in fitting):
        [column] = _dtypes.with_floats_for_gaps(plan, [column])
    result = translate(plan, column, fitting, keep=True)
    result = _dtypes.after_replacement(plan, result, column, *(new for _, new in fitting))
    if any(is_missing(new) for _, new in fitting):
        [result] = _dtypes.with_floats_for_gaps(plan, [result])
    return result


def _stays_in_dtype(column: Column, kind: _kinds.Kind, new: Any) -> bool:
    """None stays itself, as does `pd.NA` among numpy's numbers, and so makes objects of all."""
    if is_missing(new) and column.dtype in (None, INTS_AS_FLOATS):
        if new is None:
            return kind not in (*_kinds.NUMBERS, "text", "datetime", "timedelta")
        return isinstance(new, float) or kind not in _kinds.NUMBERS
    return _kinds.can_hold(kind, new)


def _as_objects(plan: Plan, column: Column, pairs: Pairs) -> Column:
    """Replaced values that pandas holds as objects, even if they all have one type."""
    if column.categories or _dtypes.is_nullable(column):
        unsupported(
            f"replacing values of {column.label!r} with ones that its dtype cannot hold",
            "Series.map(dict) gives a column another dtype",
        )
    if all(new is None for _, new in pairs) and not column.mixed:
        found = translate(plan, _casts.as_objects(plan, column), pairs, keep=True)
        return found._replace(dtype=OBJECT, read_with_none=found.value)
    found = looked_up_in_python(plan, column, pairs, keep=True)
    found = found if found.mixed else found._replace(dtype=OBJECT)
    own_null = column.mixed.null if column.mixed else math.nan
    null = next((new for _, new in pairs if is_missing(new)), own_null)
    return found if isinstance(null, float) else _casts.with_null(plan, found, null)


def _substituted(plan: Plan, column: Column, pairs: Pairs) -> Column:
    """Each pattern in turn, in the rows that it matched before any was replaced."""
    result, first = column, _casts.only_text(plan, column)
    for old, new in pairs:
        if not isinstance(old, re.Pattern):
            taken = is_in(plan, column, [old])
        else:
            taken = _patterns.found_in(plan, first, old)
            if isinstance(new, str):
                text = _casts.only_text(plan, result)
                taken = plan.apply(lambda test, x: test & x.is_not_null(), taken, text)
                new = _patterns.replaced(plan, text, old, new)
        [result] = put(plan, [Change(result, taken, new)])
    return result
