"""`isin`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from tamis.frame import _dtypes, _kinds, _operator_rules
from tamis.frame._constants import DATE_OBJECTS, is_missing
from tamis.frame._elementwise import is_in, per_column
from tamis.frame._plan import ARROW, NULLABLE, Column, Plan
from tamis.frame._wrapping import is_lazy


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


def isin(plan: Plan, ndim: int, values: Any) -> Plan:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise TypeError(f"only list-like objects are allowed in isin(), not {values!r}")

    def among(own: Column, candidates: Any) -> Column:
        is_masked = _dtypes.is_nullable(own) and _kinds.guessed_kind(own) != "text"
        is_masked = is_masked and own.dtype is not ARROW
        if is_lazy(candidates):
            _kinds.require_one_time_form(own, candidates._plan.columns)
        else:
            candidates = list(candidates)
            if not own.mixed and _kinds.guessed_kind(own) != "other" and not own.dtype:
                candidates = [one for one in candidates if _kinds.of_scalar(one) != "other"]
            _kinds.require_one_time_form(own, candidates)
        if not hasattr(values, "iloc"):
            candidates = [one for one in candidates if not _is_other_null(own, one)]
        elif is_masked:
            # pandas never finds `pd.NA` in a Series.
            found = is_in(plan, own, candidates)
            present = plan.apply(lambda x, test: test & x.is_not_null(), own, found)
            return present._replace(dtype=own.dtype)
        return is_in(plan, own, candidates)._replace(dtype=own.dtype if is_masked else None)

    if hasattr(values, "iloc") and ndim == 2:
        # Here pandas asks whether each value equals the one that has its labels.
        theirs, equals = per_column(plan, ndim, values), _operator_rules.rule_of("eq")
        return plan.map_columns(lambda own: equals(plan, own, theirs(own)))
    if hasattr(values, "iloc") and getattr(values, "ndim", 1) == 2:
        values = list(values)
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
            if one.mixed
            or _kinds.can_hold(kind, v)
            or _kinds.are_numbers(kind, _kinds.of_scalar(v))
        ]
        columns.append(among(one, alike))
    return plan.with_columns(columns)
