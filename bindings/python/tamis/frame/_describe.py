"""`describe`, and choosing columns by dtype."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tamis.expr import when
from tamis.frame import _kinds, _run
from tamis.frame._arguments import as_labels, unsupported
from tamis.frame._constants import DATE_OBJECTS
from tamis.frame._ordering import count_distinct_keys
from tamis.frame._plan import NULLABLE, Column, Plan

if TYPE_CHECKING:
    import pandas as pd


def select_dtypes(plan: Plan, include: Any, exclude: Any) -> Plan:
    import pandas as pd

    # pandas reads the names of dtypes; it sees no rows.
    empty = pd.DataFrame({n: pd.Series(dtype=dtype) for n, dtype in enumerate(_run.dtypes(plan))})
    return plan.with_columns(plan.columns[n] for n in empty.select_dtypes(include, exclude).columns)


def points_of(percentiles: Any) -> list[float]:
    points = [0.25, 0.5, 0.75] if percentiles is None else sorted(as_labels(percentiles))
    if not all(0 <= point <= 1 for point in points):
        raise ValueError("percentiles should all be in the interval [0, 1]")
    return points


def _is_date(arrow_type: Any) -> bool:
    """pandas holds dates as objects, and so describes them as it does text."""
    from pyarrow import types

    return bool(types.is_date(arrow_type))


def _is_usual(column: Column, own: Any) -> bool:
    """Whether pandas describes it by default."""
    is_quantity = _kinds.of_type(own) in (*_kinds.NUMBERS, "datetime", "timedelta")
    return is_quantity and not (column.categories or _is_date(own) or getattr(own, "tz", None))


def describe(plan: Plan, percentiles: Any, include: Any, exclude: Any) -> list[pd.Series]:
    """The summary of each column that pandas would describe."""
    import pandas as pd

    points = points_of(percentiles)
    exact = _run.types_on_demand(plan, plan.columns)
    if include is None and exclude is None:
        usual = plan.with_columns(one for one in plan.columns if _is_usual(one, exact(one)))
        plan = usual if usual.columns else plan
    elif include != "all":
        plan = select_dtypes(plan, include, exclude)
    if not plan.columns:
        raise ValueError("Cannot describe a DataFrame without columns")
    whole = plan.group()
    types = list(map(exact, plan.columns))
    kinds = ["text" if _is_date(own) else _kinds.of_type(own) for own in types]
    plan = plan.with_columns(
        one._replace(dtype=DATE_OBJECTS) if _is_date(own) else one
        for one, own in zip(plan.columns, types, strict=True)
    )
    asked = [
        statistics(plan, whole, *pair, points) for pair in zip(plan.columns, kinds, strict=True)
    ]
    found = iter(_run.scalars(whole, [one for some in asked for one in some.values()]))
    return [
        pd.Series(
            [next(found) for _ in some],
            index=list(some),
            name=column.label,
            dtype=_summary_dtype(column, kind),
        )
        for column, kind, some in zip(plan.columns, kinds, asked, strict=True)
    ]


def _summary_dtype(column: Column, kind: _kinds.Kind) -> str:
    if kind not in _kinds.NUMBERS or column.categories:
        return "object"
    return "Float64" if column.dtype == NULLABLE else "float64"


def side_by_side(summaries: Sequence[pd.Series]) -> pd.DataFrame:
    import pandas as pd

    names = dict.fromkeys(name for one in sorted(summaries, key=len) for name in one.index)
    return pd.concat([one.reindex(list(names)) for one in summaries], axis=1)


def statistics(
    plan: Plan, whole: Plan, column: Column, kind: _kinds.Kind, points: Sequence[float]
) -> dict[str, Column]:
    if kind == "other":
        unsupported(f"describing the column {column.label!r}")
    found = {"count": whole.aggregate("count", column)}
    if kind in ("text", "bool", "null") or column.categories:
        groups, size = count_distinct_keys(plan, [column], dropna=True)
        top = groups.sort([size], [False]).slice(0, 1).group()
        found["unique"] = whole.aggregate("nunique", column)
        for name, one in (("top", groups.index[0]), ("freq", size)):
            found[name] = whole.lookup([], top, top.aggregate("first", one))
        return found
    for name in ("mean", "min") if kind == "datetime" else ("mean", "std", "min"):
        found[name] = whole.aggregate(name, column)
    for point in points:
        found[f"{point * 100:g}%"] = whole.aggregate("quantile", column, q=point)
    return {**found, "max": whole.aggregate("max", column)}


def correlations(plan: Plan, pairs: Sequence[tuple[Column, Column]], method: str) -> list[float]:
    """Pearson's, over the rows that have both values. The means take a pass of their own."""
    if method != "pearson":
        unsupported(f"corr with method={method!r}", "the correlation of rank() is Spearman's")
    whole = plan.group()
    sides = [
        plan.apply(lambda x, y: when((y * 1.0).is_not_null()).then(x * 1.0), *both)
        for pair in pairs
        for both in (pair, pair[::-1])
    ]
    means = _run.scalars(whole, [whole.aggregate("mean", side) for side in sides])
    centred = [plan.apply(operator.sub, *pair) for pair in zip(sides, means, strict=True)]
    results = []
    for x, y in zip(centred[::2], centred[1::2], strict=True):
        products = [plan.apply(operator.mul, *pair) for pair in ((x, y), (x, x), (y, y))]
        sums = [whole.aggregate("sum", product) for product in products]
        results.append(whole.apply(lambda xy, xx, yy: xy / (xx * yy) ** 0.5, *sums))
    return _run.scalars(whole, results)


def info(plan: Plan) -> str:
    """The number of rows, and each column's count of values and dtype."""
    import pandas as pd

    whole = plan.group()
    asked = [whole.aggregate("count", column) for column in plan.columns]
    size, *counts = _run.scalars(whole, [whole.aggregate("size"), *asked])
    table = {
        "Column": [column.label for column in plan.columns],
        "Non-Null Count": counts,
        "Dtype": list(map(str, _run.dtypes(plan))),
    }
    return f"{size} entries, {len(counts)} columns\n{pd.DataFrame(table).to_string()}"
