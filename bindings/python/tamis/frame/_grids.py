"""Lists and arrays as operands of a DataFrame, which are lined up by position."""

from __future__ import annotations

import math
from typing import Any

from tamis.frame import _align, _in_memory
from tamis.frame._arguments import is_list_like
from tamis.frame._plan import Plan, labels


def one_for_each_column(plan: Plan, given: Any) -> list[Any]:
    """The items of a list, or of a dict by the columns' labels."""
    if len(given := given if hasattr(given, "__len__") else list(given)) != len(plan.columns):
        raise ValueError(f"the length must be {len(plan.columns)}, not {len(given)}")
    if isinstance(given, dict):
        return [given.get(label, math.nan) for label in labels(plan.columns)]
    return list(given)


def is_grid(given: Any) -> bool:
    """Whether it is an array of two dimensions, or a list of rows."""
    if isinstance(given, list):
        return bool(given) and all(map(is_list_like, given))
    return getattr(given, "ndim", 0) == 2 and not hasattr(given, "iloc")


def grid_columns(plan: Plan, grid: Any) -> list[Any]:
    """Each column's part of a grid. As in numpy, a lone row or column stands for them all."""
    import numpy as np

    grid, width = np.asarray(grid), len(plan.columns)
    if grid.shape[1] not in (1, width):
        raise ValueError(f"an array of shape {grid.shape} does not fit {width} columns")
    if len(grid) == 1:
        parts = grid[0].tolist()
    else:
        parts = _align.by_position(plan, _in_memory.of_lists(plan.session, list(grid.T)))
    return list(parts) * (width if len(parts) == 1 else 1)
