"""Hands each window to a user's function."""

from __future__ import annotations

import collections
from collections.abc import Iterator, Sequence
from typing import Any

from tamis.frame._calls import batches
from tamis.frame._calls.call import Call, calling, collected
from tamis.frame._changes import Watch
from tamis.frame._plan import Column, Plan


def _windows(plan: Plan, bounds: Sequence[Column], raw: bool) -> Iterator[Any]:
    """Each row's window of the plan's one column, or None. Only the rows in reach are held."""
    import pandas as pd

    waiting: collections.deque[tuple[int, int, bool]] = collections.deque()
    held, offset, start = None, 0, 0
    for batch, parts in batches.labelled_batches(plan, bounds):
        new = batch.iloc[:, 0].astype(float)
        held = new if held is None else pd.concat([held.iloc[start - offset :], new])
        offset, rows = start, held.to_numpy() if raw else held.iloc
        waiting.extend(zip(*(part.tolist() for part in parts), strict=True))
        while waiting and waiting[0][1] <= offset + len(held):
            first, stop, is_due = waiting.popleft()
            start = max(start, first)
            yield rows[max(first - offset, 0) : max(stop - offset, 0)] if is_due else None


def applied(plan: Plan, bounds: Sequence[Column], call: Call, raw: bool) -> Column:
    """`bounds` are the position of each window's first row, that after its last, and whether it
    has enough values. The rows of a group come together."""
    import numpy as np
    import pandas as pd

    function, inputs = call.bound, Watch(plan, [*plan.index, *plan.columns, *bounds])
    with calling():
        results = (
            np.nan if one is None else collected(function(one))
            for one in _windows(plan, bounds, raw)
        )
        found = pd.Series(np.fromiter(results, float))
    return batches.lined_up(plan, found, call, "it is given windows", inputs).columns[0]
