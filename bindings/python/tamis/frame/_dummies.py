"""A column for each value, which says whether a row has it, and back."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from tamis.expr import Expr, when
from tamis.frame import _casts, _kinds, _levels, _run
from tamis.frame._arguments import is_list_like
from tamis.frame._categories import decoded
from tamis.frame._plan import NULLABLE, OBJECT, Column, Plan, labels
from tamis.frame._stacking import EndToEnd

if TYPE_CHECKING:
    import pandas as pd


def _distinct(plan: Plan, columns: Sequence[Column]) -> list[tuple[pd.Index, list[Any]]]:
    """The sorted values of each column as pandas shows them, and as they are held. It runs once."""
    import pandas as pd
    import pyarrow.compute as pc

    plain = [one for one in columns if one.categories is None]
    groups = [plan.group([one], sort=True) for one in plain]
    found = {}
    if groups:
        rows, places = EndToEnd(groups), range(len(groups))
        keys = [
            rows.column([own.index[0] if n == at else None for n in places])
            for at, own in enumerate(groups)
        ]
        data = _run.table(rows.plan(()), [*keys, *rows.keys(pd.Index(places))])
        for at, one in enumerate(plain):
            own = data.select([at]).filter(pc.equal(data.columns[-1], at))
            shown = _run.wrap(own, [one]).iloc[:, 0].dropna()
            index = pd.Index(shown).rename(None)
            found[one.value] = (
                index.infer_objects() if one.dtype == OBJECT else index,
                own[0].drop_null().to_pylist(),
            )
    return [
        (pd.CategoricalIndex(own.shown, dtype=own.dtype), list(own.held))
        if (own := one.categories)
        else found[one.value]
        for one in columns
    ]


def _in_dtype(plan: Plan, flag: Column, dtype: Any) -> Column:
    import numpy as np
    import pandas as pd

    own = pd.api.types.pandas_dtype(dtype)
    if own == np.dtype(object):
        raise ValueError("dtype=object is not a valid dtype for get_dummies")
    if own.kind != "b":
        flag = plan.apply(lambda x: x.cast(int), flag)
    return _casts.astype(plan, flag, own, lambda one: one.type)


def of_columns(
    plan: Plan, columns: Sequence[Column], dummy_na: bool, drop_first: bool, dtype: Any
) -> list[tuple[pd.Index, list[Column]]]:
    """For each column its values, and a dummy for each of those."""
    made = []
    for column, (header, held) in zip(columns, _distinct(plan, columns), strict=True):
        own = Column(column.label, decoded(plan, column).value)
        if _kinds.guessed_kind(own) in ("datetime", "timedelta"):
            held = list(header)
        flags = [plan.apply(operator.eq, own, value) for value in held]
        if dummy_na:
            header = header.insert(len(header), float("nan"))
            flags.append(plan.apply(Expr.is_null, own))
        is_masked = column.dtype == NULLABLE and _kinds.guessed_kind(own) == "text"
        if dtype is not None or is_masked:
            flags = [_in_dtype(plan, one, "boolean" if dtype is None else dtype) for one in flags]
        made.append((header[int(drop_first) :], flags[int(drop_first) :]))
    return made


def _for_each(name: str, given: Any, columns: Sequence[Column]) -> list[Any]:
    if isinstance(given, Mapping):
        return [given[one.label] for one in columns]
    if not is_list_like(given) and not isinstance(given, tuple):
        return [given] * len(columns)
    if len(given) != len(columns):
        raise ValueError(f"{name} has {len(given)} items for {len(columns)} columns to encode")
    return list(given)


def of_frame(
    plan: Plan, wanted: Any, prefix: Any, sep: Any, dummy_na: bool, drop_first: bool, dtype: Any
) -> Plan:
    """The other columns, and then the dummies of those `wanted`, or else of text and the like."""
    if wanted is None:
        names = (getattr(own, "name", None) for own in _run.dtypes(plan))
        pairs = zip(plan.columns, names, strict=True)
        chosen = [one for one, name in pairs if name in ("object", "str", "string", "category")]
    elif is_list_like(wanted) or isinstance(wanted, tuple):
        chosen = plan.find(wanted)
    else:
        raise TypeError("Input must be a list-like for parameter `columns`")
    prefixes = labels(chosen) if prefix is None else _for_each("prefix", prefix, chosen)
    dummies = of_columns(plan, chosen, dummy_na, drop_first, dtype)
    gone = set(labels(chosen))
    made = [one for one in plan.columns if one.label not in gone]
    for start, between, (header, flags) in zip(
        prefixes, _for_each("prefix_sep", sep, chosen), dummies, strict=True
    ):
        made += map(Column.named, flags, prefixed(header, start, between))
    return plan.replace(columns=made, column_names=(None,))


def prefixed(header: pd.Index, prefix: Any, sep: str) -> pd.Index:
    import pandas as pd

    if not len(header):
        return pd.RangeIndex(0)
    return header if prefix is None else pd.Index([f"{prefix}{sep}{one}" for one in header])


def of_tags(plan: Plan, column: Column, sep: str, dtype: Any = None) -> Plan:
    """`str.get_dummies`: a column for each of the parts that `sep` separates."""
    tags = plan.apply(lambda x: x.cast(str).str.split(sep), column)
    rows, items = plan.rows.explode(tags.value)
    groups = plan.with_step(rows, rows).group([Column(None, items)], sort=True, dropna=True)
    # pandas leaves the empty tag out only among objects.
    found = _run.table(groups, groups.index)[0].to_pylist()
    found = [tag for tag in found if tag or column.dtype != OBJECT]
    flags = [plan.apply(lambda x, tag: x.list.contains(tag), tags, tag) for tag in found]
    flags = [_in_dtype(plan, one, "int64" if dtype is None else dtype) for one in flags]
    return _levels.under_header(plan, flags, _run.pandas_index(found))


def from_dummies(plan: Plan, sep: str | None, default: Any) -> Plan:
    """It runs once, to check that each row has one category."""
    import pandas as pd

    if not isinstance(sep, str | None):
        raise TypeError(f"Expected 'sep' to be of type 'str' or 'None', not {type(sep).__name__}")
    if not _kinds.are_numbers(*_kinds.of_columns(plan, plan.columns)):
        raise TypeError("the dummies must be booleans or numbers")
    by_prefix: dict[str, list[Column]] = {}
    for one in plan.columns:
        prefix, found, name = (
            ("", True, one.label) if sep is None else str(one.label).partition(sep)
        )
        if not found:
            raise ValueError(f"Separator not specified for column: {one.label}")
        by_prefix.setdefault(prefix, []).append(
            plan.apply(lambda x: x.cast(float), one).named(name)
        )
    if isinstance(default, Mapping) and len(default) != len(by_prefix):
        raise ValueError(f"default_category has {len(default)} items for {len(by_prefix)} columns")
    _require_one_each(plan, list(by_prefix.values()), may_have_none=default is not None)
    made = []
    for prefix, flags in by_prefix.items():
        numbers = [
            plan.apply(lambda x, n: when(x == 1).then(n), one, n) for n, one in enumerate(flags)
        ]
        at = plan.apply(Expr.fill_null, plan.fold(Expr.fill_null, numbers), len(flags))
        other = default[prefix] if isinstance(default, Mapping) else default
        header = pd.Index([*labels(flags), *[other] * (other is not None)])
        made.append(_levels.labels_at(plan, at, header)[0].named(prefix))
    return plan.replace(columns=made, column_names=(None,))


def _require_one_each(plan: Plan, sets: Sequence[Sequence[Column]], may_have_none: bool) -> None:
    """Raises unless each row has one 1 in each set of dummies, and otherwise 0."""
    whole, every = plan.group(), [one for flags in sets for one in flags]
    totals = [plan.fold(operator.add, flags) for flags in sets]

    def anywhere(test: Callable[[Expr], Expr], columns: Sequence[Column]) -> Column:
        return whole.aggregate(
            "any", plan.fold(operator.or_, [plan.apply(test, one) for one in columns])
        )

    asked = [anywhere(Expr.is_null, every), anywhere(lambda x: ~x.isin([0, 1]), every)]
    asked += [anywhere(lambda x: x > 1, totals), anywhere(lambda x: x == 0, totals)]
    has_nulls, has_others, has_several, has_none = _run.scalars(whole, asked)
    if has_nulls:
        raise ValueError("the dummies have nulls")
    if has_others:
        raise TypeError("the dummies have values other than 0 and 1")
    if has_several:
        raise ValueError("a row of the dummies has several categories")
    if has_none and not may_have_none:
        raise ValueError("a row of the dummies has no category; pass default_category=")
