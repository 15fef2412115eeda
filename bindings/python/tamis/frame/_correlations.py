"""Correlations and covariances, each over the rows in which both of its columns have a value."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from tamis.expr import Expr, when
from tamis.frame import _align, _dtypes, _kinds, _run
from tamis.frame._arguments import check_choice, unsupported
from tamis.frame._plan import Column, Plan, labels

if TYPE_CHECKING:
    import pandas as pd

    from tamis import _native

Pair = tuple[Column, Column]


def _as_floats(plan: Plan, column: Column) -> Column:
    if _kinds.guessed_kind(column) in ("datetime", "timedelta"):
        column = plan.apply(lambda x: x.cast(int), column)
    return plan.apply(lambda x: x * 1.0, column)


def require_no_nat(plan: Plan, pair: Pair) -> None:
    """Between two Series, pandas takes NaT for a huge negative number."""
    times = [one for one in pair if _kinds.guessed_kind(one) in ("datetime", "timedelta")]
    if any(_dtypes.any_true(plan, [plan.apply(Expr.is_null, one) for one in times])):
        unsupported("the correlation or covariance of times with a NaT", "call dropna first")


def _by_value(make: Callable[..., Column]) -> Callable[..., Column]:
    """`make`, which gives one and the same column for the same columns, to be computed once."""
    made: dict[tuple[_native.Value, ...], Column] = {}

    def once(*columns: Column) -> Column:
        key = tuple(one.value for one in columns)
        if key not in made:
            made[key] = make(*columns)
        return made[key]

    return once


def _complete(plan: Plan, pairs: Sequence[Pair]) -> list[Pair]:
    """Each side as floats, and null where the other is. A pass tells which columns have nulls.

    Beside those that have none a side stays the same, and the work on it is shared.
    """
    floats = _by_value(functools.partial(_as_floats, plan))
    pairs = [(floats(x), floats(y)) for x, y in pairs]
    sides = {one.value: one for pair in pairs for one in pair}
    tests = [plan.apply(Expr.is_null, one) for one in sides.values()]
    gapped = set(itertools.compress(sides, _dtypes.any_true(plan, tests)))

    def beside(own: Column, other: Column) -> Column:
        if other.value not in gapped or other.value is own.value:
            return own
        return plan.apply(lambda x, y: when(y.is_not_null()).then(x), own, other)

    return [(beside(x, y), beside(y, x)) for x, y in pairs]


def _centred(plan: Plan, pairs: Sequence[Pair]) -> list[Pair]:
    """Each side less its mean, which takes a pass."""
    whole, sides = plan.group(), {one.value: one for pair in pairs for one in pair}
    asked = [
        whole.aggregate(name, one) for one in sides.values() for name in ("min", "mean", "max")
    ]
    found = iter(_run.scalars(whole, asked))

    def centre(column: Column) -> Column:
        # Rounding can put the mean of equal values beside them, which would give them a spread.
        least, mean, most = itertools.islice(found, 3)
        return plan.apply(operator.sub, column, least if least == most != math.inf else mean)

    centred = {value: centre(column) for value, column in sides.items()}
    return [(centred[x.value], centred[y.value]) for x, y in pairs]


def _of_products(
    plan: Plan, pairs: Sequence[Pair], least: int | None, build: Callable[..., Expr]
) -> list[float]:
    """For each complete pair, an expression of the number of rows and the sums of xy, xx and yy."""
    whole = plan.group()
    total = _by_value(lambda x, y: whole.aggregate("sum", plan.apply(operator.mul, x, y)))
    count = _by_value(functools.partial(whole.aggregate, "count"))

    def if_enough(rows: Expr, *sums: Expr) -> Expr:
        return when(rows >= (least or 1)).then(build(rows, *sums))

    results = [
        whole.apply(if_enough, count(x), total(x, y), total(x, x), total(y, y))
        for x, y in _centred(plan, pairs)
    ]
    return _run.scalars(whole, results)


def _pearson(rows: Expr, xy: Expr, xx: Expr, yy: Expr) -> Expr:
    ratio = xy / (xx * yy) ** 0.5
    return when(ratio > 1).then(1.0).when(ratio < -1).then(-1.0).otherwise(ratio)


def _kendall(plan: Plan, pair: Pair, least: int | None) -> float:
    """Tau-b. With the rows sorted by both sides, a pair of rows disagrees where y descends."""
    import numpy as np

    x, y = pair
    present = plan.where(Expr.is_not_null, x)
    whole = present.sort([x, y]).group()

    def tied(*keys: Column) -> Column:
        groups = present.group(keys)
        within = groups.apply(lambda n: n * (n - 1) // 2, groups.aggregate("size"))
        every = groups.group()
        return whole.lookup([], every, every.aggregate("sum", within))

    asked = [
        whole.aggregate("size"),
        whole.aggregate("inversions", y),
        tied(x),
        tied(y),
        tied(x, y),
    ]
    rows, against, in_x, in_y, in_both = map(int, _run.scalars(whole, asked))
    total = rows * (rows - 1) // 2
    if rows < (least or 1) or total in (in_x, in_y):
        return math.nan
    balance = total - in_x - in_y + in_both - 2 * against
    return balance / np.sqrt(float((total - in_x) * (total - in_y)))  # type: ignore[no-any-return]


def _by_function(
    plan: Plan, pair: Pair, least: int | None, function: Callable[..., float]
) -> float:
    data = _run.table(plan.where(Expr.is_not_null, pair[0]), pair)
    return (
        function(*(one.to_numpy() for one in data.columns))
        if len(data) >= (least or 1)
        else math.nan
    )


def correlations(plan: Plan, pairs: Sequence[Pair], method: Any, least: int | None) -> list[float]:
    """`least` is the number of rows that a result needs."""
    if not callable(method):
        check_choice("method", method, "pearson", "spearman", "kendall")
    pairs = _complete(plan, pairs)
    if callable(method):
        return [_by_function(plan, pair, least, method) for pair in pairs]
    if method == "kendall":
        return [_kendall(plan, pair, least) for pair in pairs]
    if method == "spearman":
        options: dict[str, Any] = {
            "method": "average",
            "ascending": True,
            "na_option": "keep",
            "pct": False,
        }
        ranks = _by_value(functools.partial(plan.window, "rank", **options))
        pairs = [(ranks(x), ranks(y)) for x, y in pairs]
    return _of_products(plan, pairs, least, _pearson)


def covariances(
    plan: Plan, pairs: Sequence[Pair], least: int | None, ddof: int | None
) -> list[float]:
    lost = 1 if ddof is None else ddof

    def build(rows: Expr, xy: Expr, *_: Expr) -> Expr:
        return when(rows > lost).then(xy / (rows - lost))

    return _of_products(plan, _complete(plan, pairs), least, build)


def _matrix(plan: Plan, of_pairs: Callable[[list[Pair]], list[float]]) -> pd.DataFrame:
    import pandas as pd

    numbers = range(len(plan.columns))
    places = list(itertools.combinations_with_replacement(numbers, 2))
    results = of_pairs([(plan.columns[a], plan.columns[b]) for a, b in places])
    found = dict(zip(places, results, strict=True))
    grid = [[found[min(a, b), max(a, b)] for a in numbers] for b in numbers]
    return pd.DataFrame(grid, _run.column_index(plan), _run.column_index(plan), dtype=float)


def correlation_matrix(plan: Plan, method: Any, least: int | None) -> pd.DataFrame:
    def finite(column: Column) -> Column:
        """Here pandas leaves infinities out."""
        return plan.apply(lambda x: when(x.abs() < math.inf).then(x), _as_floats(plan, column))

    plan = plan.map_columns(finite)
    if method in ("pearson", "spearman"):
        return _matrix(plan, lambda pairs: correlations(plan, pairs, method, least))

    def with_ones(pairs: list[Pair]) -> list[float]:
        """By any other method, a column's correlation with itself is taken to be 1."""
        whole = plan.group()
        counts = iter(
            _run.scalars(whole, [whole.aggregate("count", x) for x, y in pairs if x is y])
        )
        others = iter(correlations(plan, [(x, y) for x, y in pairs if x is not y], method, least))
        return [
            next(others) if x is not y else 1.0 if next(counts) >= (least or 1) else math.nan
            for x, y in pairs
        ]

    return _matrix(plan, with_ones)


def covariance_matrix(plan: Plan, least: int | None, ddof: int | None) -> pd.DataFrame:
    # pandas ignores `ddof` for a table that has a null.
    if ddof != 1 and any(
        _dtypes.any_true(plan, [plan.apply(Expr.is_null, x) for x in plan.columns])
    ):
        ddof = 1
    return _matrix(plan, lambda pairs: covariances(plan, pairs, least, ddof))


def with_other(plan: Plan, other: Any, drop: bool, method: Any, least: int | None) -> pd.Series:
    """`corrwith`."""
    import pandas as pd

    names, theirs = _run.column_index(plan), _align.aligned_columns(plan, other._plan)
    if other.ndim == 1:
        pairs = [(own, theirs[0]) for own in plan.columns]
        return pd.Series(correlations(plan, pairs, method, least), names, dtype=float)
    by_label = dict(zip(labels(theirs), theirs, strict=True))
    pairs = [(own, by_label[own.label]) for own in plan.columns if own.label in by_label]
    shared = names[names.isin(by_label)]
    found = pd.Series(correlations(plan, pairs, method, least), shared, dtype=float)
    lone = names.union(_run.column_index(other._plan)).difference(shared)
    return found if drop or lone.empty else found.reindex(shared.append(lone))
