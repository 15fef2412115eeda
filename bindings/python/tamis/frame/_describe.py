"""`describe`, and choosing columns by dtype."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tamis.frame import _kinds, _run
from tamis.frame._arguments import listed, unsupported
from tamis.frame._plan import Column, Plan

if TYPE_CHECKING:
    import pandas as pd


def select_dtypes(plan: Plan, include: Any, exclude: Any) -> Plan:
    import pandas as pd

    # pandas reads the names of dtypes; it sees no rows.
    empty = pd.DataFrame({n: pd.Series(dtype=dtype) for n, dtype in enumerate(_run.dtypes(plan))})
    return plan.having(plan.columns[n] for n in empty.select_dtypes(include, exclude).columns)


def describe(plan: Plan, percentiles: Any, include: Any, exclude: Any) -> list[pd.Series]:
    """The summary of each column that pandas would describe."""
    import pandas as pd

    points = [0.25, 0.5, 0.75] if percentiles is None else sorted(listed(percentiles))
    if not all(0 <= point <= 1 for point in points):
        raise ValueError("percentiles should all be in the interval [0, 1]")
    if include is None and exclude is None:
        usual = _kinds.only(plan, *_kinds.NUMBERS, "datetime", "timedelta")
        plan = usual if usual.columns else plan
    elif include != "all":
        plan = select_dtypes(plan, include, exclude)
    if not plan.columns:
        raise ValueError("Cannot describe a DataFrame without columns")
    whole = plan.group()
    kinds = _kinds.of_columns(plan, plan.columns)
    asked = [
        _statistics(plan, whole, *pair, points) for pair in zip(plan.columns, kinds, strict=True)
    ]
    found = iter(_run.scalars(whole, [one for some in asked for one in some.values()]))
    return [
        pd.Series(
            [next(found) for _ in some],
            index=list(some),
            name=column.label,
            dtype=float if kind in _kinds.NUMBERS else object,
        )
        for column, kind, some in zip(plan.columns, kinds, asked, strict=True)
    ]


def side_by_side(summaries: Sequence[pd.Series]) -> pd.DataFrame:
    import pandas as pd

    names = dict.fromkeys(name for one in sorted(summaries, key=len) for name in one.index)
    return pd.concat([one.reindex(list(names)) for one in summaries], axis=1)


def _statistics(
    plan: Plan, whole: Plan, column: Column, kind: _kinds.Kind, points: Sequence[float]
) -> dict[str, Column]:
    if kind == "other":
        unsupported(f"describing the column {column.label!r}")
    found = {"count": whole.aggregate("count", column)}
    if kind in ("text", "bool", "null"):
        groups = plan.group([column], dropna=True)
        size = groups.aggregate("size")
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
