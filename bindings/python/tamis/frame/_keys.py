"""What a key of `loc` or `iloc` names along one axis.

pandas decides what labels match. It is shown the labels and their positions, and never a value.
"""

from __future__ import annotations

import operator
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from tamis.frame import _align, _dtypes, _kinds, _positions, _run
from tamis.frame._arguments import is_list_like
from tamis.frame._plan import Plan
from tamis.frame._positions import Positions, numbered
from tamis.frame._wrapping import is_lazy

if TYPE_CHECKING:
    import pandas as pd


class MaskLengthError(IndexError, ValueError):
    """pandas raises the first from `loc` and `iloc`, and the second from `df[mask]`."""


class Found(NamedTuple):
    positions: Positions
    #: What they are labelled in the result. None for one entry, which the result has no axis for.
    labels: pd.Index | None


def found_in(result: Any) -> Found:
    """What pandas has selected from `numbered` labels."""
    if not hasattr(result, "index"):
        return Found(range(int(result), int(result) + 1), None)
    return Found(result.to_numpy(), result.index)


def computed(key: Any) -> Any:
    """A key as pandas can read it, with a lazy Series in it collected."""
    if type(key) is tuple:
        return tuple(map(computed, key))
    if isinstance(key, Iterator):
        return list(key)
    return key.collect() if is_lazy(key) else key


def names_several(key: Any) -> bool:
    """Whether a key is a slice, a mask or a list, as against one label."""
    return isinstance(key, slice) or is_lazy(key) or is_list_like(key)


def is_mask(key: Any) -> bool:
    """Whether it is a Series, an array or a list of booleans."""
    if is_lazy(key):
        plan = key._plan
        return key.ndim == 1 and (
            _dtypes.is_boolean(plan.columns[0])
            or _kinds.of_columns(plan, plan.columns)[0] in ("bool", "null")
        )
    if not isinstance(key, list) and not (hasattr(key, "dtype") and getattr(key, "ndim", 0) == 1):
        return False
    if isinstance(key, list) and (not key or isinstance(key[0], str)):
        return False
    import pandas as pd

    return bool(pd.api.types.infer_dtype(key) == "boolean")


def flagged(mask: Any, size: int) -> Positions:
    """The positions that a mask keeps, whatever labels it has."""
    import numpy as np
    import pandas as pd

    if len(mask) != size:
        raise MaskLengthError(f"Boolean index has wrong length: {len(mask)} instead of {size}")
    return np.flatnonzero(pd.api.indexers.check_array_indexer(range(size), mask))


def by_label(index: pd.Index, key: Any) -> Found:
    return found_in(numbered(index).loc(axis=0)[computed(key)])


def by_position(size: int, key: Any) -> Positions:
    """The positions that a key of `iloc` names."""
    key = computed(key)
    if isinstance(key, slice):
        return range(size)[key]
    if is_mask(key):
        return flagged(key, size)
    if is_list_like(key):
        return _positions.within(key, size)
    if not -size <= (at := one_position(key)) < size:
        raise IndexError("single positional indexer is out-of-bounds")
    return range(at % size, at % size + 1)


def one_position(key: Any) -> int:
    if isinstance(key, bool) or not hasattr(key, "__index__"):
        raise TypeError(f"Cannot index by location index with a non-integer key ({key!r})")
    return operator.index(key)


def columns_found(plan: Plan, found: Found) -> Plan:
    """The plan with just these columns."""
    if found.labels is None:
        return plan.single(plan.columns[found.positions[0]])
    return _align.with_columns_at(plan, found.labels, found.positions)


def numbered_columns(plan: Plan) -> pd.Series:
    return numbered(_run.column_index(plan))


def with_columns_like(plan: Plan, changed: pd.Series) -> Plan:
    """The columns that are left in `numbered_columns`, in its order and under its labels."""
    return columns_found(plan, found_in(changed))


def columns_by_label(plan: Plan, key: Any) -> tuple[Plan, bool]:
    """The columns that `df[key]` or `loc[:, key]` names, and whether they are one Series."""
    if _positions.is_everything(key):
        return plan, False
    # Plain labels are found without asking for the columns that may come late in the input.
    parts = key if isinstance(key, tuple) else (key,)
    is_plain = all(isinstance(part, str | int) for part in parts)
    # With levels, a label is whole if its lower ones are "".
    if is_plain and plan.has(key) and len(found := plan.find([key])) == 1:
        is_flat = len(plan.column_names) == 1
        return plan.single(found[0] if is_flat else found[0].named(key)), True
    is_list = len(plan.column_names) == 1 and type(key) is list
    if is_list and key and all(type(one) is str and plan.has(one) for one in key):
        return plan.with_columns(plan.find(key)), False
    located = by_label(_run.column_index(plan), key)
    return columns_found(plan, located), located.labels is None
