"""`dot` and `@`."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tamis.expr import Expr
from tamis.frame import _align, _dtypes, _in_memory, _reductions, _run
from tamis.frame._plan import Column, Plan
from tamis.frame._wrapping import as_frame, as_series, is_lazy, lazy

if TYPE_CHECKING:
    from tamis.frame._methods.base import Base

_MISFIT = "matrices are not aligned"


def product(frame: Base, other: Any) -> Any:
    return _of_frame(frame._plan, other) if frame.ndim == 2 else _of_series(frame._plan, other)


def _of_frame(plan: Plan, other: Any) -> Any:
    """`other` has a row for each column, so it is small, and is read now."""
    import numpy as np
    import pandas as pd

    names = _run.column_index(plan)
    if hasattr(other, "iloc"):
        other = other.collect() if is_lazy(other) else other
        if len(other) != len(names) or len(names.union(other.index)) > len(names):
            raise ValueError(_MISFIT)
        other = other.reindex(names)
    elif len(other := np.asarray(other)) != len(names):
        raise ValueError(f"Dot product shape mismatch, {len(names)} columns vs {other.shape}")
    if other.ndim == 1:
        return as_series(plan, _weighted_sum(plan, other.tolist()).named(None))
    weights = pd.DataFrame(other)
    sums = [_weighted_sum(plan, one.tolist()).named(label) for label, one in weights.items()]
    return as_frame(plan.replace(columns=sums, column_names=list(weights.columns.names)))


def _weighted_sum(plan: Plan, weights: Sequence[Any]) -> Column:
    terms = [plan.apply(operator.mul, *pair) for pair in zip(plan.columns, weights, strict=True)]
    return _dtypes.promote_dtype(plan, plan.fold(operator.add, terms), *plan.columns, *weights)


def _of_series(plan: Plan, other: Any) -> Any:
    import numpy as np

    [own] = plan.columns
    if is_labelled := hasattr(other, "iloc"):
        theirs = lazy(other, plan.session)._plan
        sides = [side.with_columns([*side.columns, side.literal(True)]) for side in (plan, theirs)]
        plan, [*columns, is_theirs] = _align.outer_align(sides[0], sides[1])
        own, is_ours = plan.columns
        strays = plan.where(lambda a, b: a.is_null() | b.is_null(), is_ours, is_theirs)
        plan = plan.raise_if_any(strays, "ValueError", _MISFIT)
        plan = plan.replace(column_names=theirs.column_names)
    else:
        other = np.asarray(other)
        given = _in_memory.of_lists(plan.session, list(other.T) if other.ndim == 2 else [other])
        columns = _align.by_position(plan, given)
    terms = [plan.apply(Expr.__mul__, one, own) for one in columns]
    sums = _reductions.of_columns(plan.with_columns(terms), other.ndim, "sum", skipna=False)
    if other.ndim == 1:
        return sums
    return sums.rename(own.label) if is_labelled else sums.to_numpy()


def product_from_left(array: Any, frame: Base) -> Any:
    """`array @ frame`, for an array that has a value for each row of the frame."""
    import numpy as np
    import pandas as pd

    plan, array = frame._plan, np.asarray(array)
    if frame.ndim == 1:
        return _of_series(plan, array.T)
    given = _in_memory.of_lists(plan.session, list(np.atleast_2d(array)))
    rows = [
        _of_series(plan.single(one.named(None)), frame) for one in _align.by_position(plan, given)
    ]
    return rows[0] if array.ndim == 1 else pd.DataFrame(rows)
