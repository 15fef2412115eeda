"""`describe`, and choosing columns by dtype."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tamis.frame import _dtypes, _kinds, _reductions, _run
from tamis.frame._arguments import as_labels, unsupported
from tamis.frame._constants import DATE_OBJECTS
from tamis.frame._ordering import count_distinct_keys
from tamis.frame._plan import ARROW, NULLABLE, Column, Plan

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


def names_of(points: Sequence[float]) -> list[str]:
    """Such as "25%", with as many digits as tell them apart."""
    import pandas as pd

    if all((point * 100).is_integer() for point in map(float, points)):
        return [f"{point * 100:g}%" for point in points]
    return [name for name in pd.Series(dtype=float).describe(points).index if name.endswith("%")]


def _is_date(arrow_type: Any) -> bool:
    """pandas holds dates as objects, and so describes them as it does text."""
    from pyarrow import types

    return bool(types.is_date(arrow_type))


def _is_usual(column: Column, own: Any) -> bool:
    """Whether pandas describes it by default."""
    is_quantity = _kinds.of_type(own) in (*_kinds.NUMBERS, "datetime", "timedelta")
    is_set_apart = column.categories or _dtypes.holds_objects(column) or getattr(own, "tz", None)
    return is_quantity and not (is_set_apart or _is_date(own))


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
    kinds = [
        "text" if _is_date(own) or _dtypes.holds_objects(one) else _kinds.of_type(own)
        for one, own in zip(plan.columns, types, strict=True)
    ]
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


def _summary_dtype(column: Column, kind: _kinds.Kind) -> str | None:
    if _dtypes.holds_objects(column) and _kinds.guessed_kind(column) != "null":
        return None
    if kind not in _kinds.NUMBERS or column.categories:
        return "object"
    if column.dtype is ARROW:
        return "double[pyarrow]"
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
        found[name] = _reductions.aggregate(plan, (), whole, name, column)
    for point, name in zip(points, names_of(points), strict=True):
        found[name] = whole.aggregate("quantile", column, q=point)
    return {**found, "max": whole.aggregate("max", column)}
