"""Choosing rows by their positions."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any

from tamis.expr import Expr, when
from tamis.frame import _in_memory
from tamis.frame._plan import INTS_AS_FLOATS, OBJECT, Column, Plan

if TYPE_CHECKING:
    import pandas as pd

#: A `range` or a numpy array, of positions that are all within the rows.
Positions = Any
EVERYTHING = slice(None)


def is_everything(key: Any) -> bool:
    return isinstance(key, slice) and key.start is key.stop is key.step is None


def numbered(index: pd.Index) -> pd.Series:
    """The position of each label. What pandas does to this, the engine then does to the frame."""
    import numpy as np
    import pandas as pd

    return pd.Series(np.arange(len(index)), index)


def within(given: Any, size: int) -> Positions:
    """Integers that may count from the end, as positions among `size`."""
    import numpy as np

    found = np.asarray(given if hasattr(given, "__len__") else list(given))
    if found.dtype.kind not in "iuf" and found.size:
        raise IndexError(f"positions must be integers, not {found.dtype}")
    if found.ndim != 1:
        raise TypeError("positions must be a flat list of integers")
    found = found.astype("int64")
    if found.size and not -size <= found.min() <= found.max() < size:
        raise IndexError("positional indexers are out-of-bounds")
    return np.where(found < 0, found + size, found)


def simplest(positions: Positions) -> Positions:
    """Evenly spaced positions as a `range`, which the engine needs no table for."""
    import numpy as np

    if isinstance(positions, range):
        return positions
    if not len(positions):
        return range(0)
    first, last = int(positions[0]), int(positions[-1])
    step = int(positions[1]) - first if len(positions) > 1 else 1
    is_even = step and (np.diff(positions) == step).all()
    return range(first, last + step, step) if is_even else positions


def _last_places(positions: Positions) -> Any:
    """For each position up to the greatest, where it last stands in the list, or -1."""
    import numpy as np

    latest = np.full(int(positions.max()) + 1, -1)
    np.maximum.at(latest, positions, np.arange(len(positions)))
    return latest


def places(plan: Plan, positions: Positions) -> Column:
    """Where each row last stands among `positions`. Null for a row that they leave out."""
    # One value for every assignment of a loop, so that a run numbers the rows once.
    is_numbered = plan.rows is plan.numbering.rows and plan.first_number == 0
    at = plan.numbering.column if is_numbered else plan.position()
    positions = simplest(positions)
    if isinstance(positions, range):
        start, step, count = positions.start, positions.step, len(positions)

        def build(at: Expr) -> Expr:
            if step == 1:
                return when((at >= start) & (at < start + count)).then(at - start)
            place = (at - start) // step
            return when(((at - start) % step == 0) & (place >= 0) & (place < count)).then(place)

        return plan.apply(build, at)
    import pyarrow as pa

    latest = _last_places(positions)
    table = _in_memory.of_lists(plan.session, [pa.array(latest, mask=latest < 0)])
    return gathered(plan, at, table, has_gaps=False)[0]


def take(plan: Plan, positions: Positions) -> Plan:
    """The rows at these positions, in turn."""
    plan.require_order("selecting by position")
    positions = simplest(positions)
    if isinstance(positions, range):
        rising = positions if positions.step > 0 else positions[::-1]
        span = plan.slice(rising[0], rising[-1] - rising[0] + 1) if rising else plan.slice(0, 0)
        kept = _every(span, rising.step)
        return kept if positions.step > 0 else backwards(kept)
    is_rising = (positions[1:] > positions[:-1]).all()
    if not is_rising and (_last_places(positions) >= 0).sum() < len(positions):
        return _repeated(plan, positions)
    # These are still the frame's own rows, and so line up with its others without their labels.
    place = places(plan, positions)
    kept = plan.where(Expr.is_not_null, place)
    return kept if is_rising else kept.sort([place])


def _repeated(plan: Plan, positions: Positions) -> Plan:
    asked = _in_memory.of_lists(plan.session, [positions])
    [wanted], depth = asked.columns, len(plan.row_labels)
    found = gathered(asked, wanted, plan.with_columns([*plan.row_labels, *plan.columns]), False)
    made = plan.with_new_rows(asked.rows, lambda: found[0])
    return made.replace(index=found[: len(plan.index)], columns=found[depth:])


def _every(plan: Plan, step: int) -> Plan:
    if step == 1:
        return plan
    return _spaced(plan.where(lambda at: at % step == 0, plan.position()), step)


def backwards(plan: Plan) -> Plan:
    return _spaced(plan.sort([plan.position()], [False]), -1)


def _spaced(plan: Plan, step: int) -> Plan:
    """With the frequency of its times as a slice with this step leaves it."""
    if len(plan.index) != 1 or (level := plan.index[0]).freq is None:
        return plan
    return plan.replace(index=[level._replace(freq=level.freq * step)])


def rows_between(plan: Plan, start: int, stop: int | None) -> Plan:
    """`rows[start:stop]`."""
    plan.require_order("selecting by position")
    if start >= 0 and (stop is None or stop >= 0):
        return plan.slice(start, None if stop is None else max(stop - start, 0))
    at = plan.position()
    if stop is None:
        # The last rows are a top-k by position, which needs one pass and little memory.
        return plan.sort([at], [False]).slice(0, -start).sort([at])

    def build(at: Expr, size: Expr) -> Expr:
        low, high = (size + bound if bound < 0 else bound for bound in (start, stop))
        return (at >= low) & (at < high)

    return plan.where(build, at, plan.broadcast("size"))


def sliced(plan: Plan, key: slice) -> Plan:
    """`rows[key]`, without counting them."""
    if is_everything(key):
        return plan
    parts = key.start, key.stop, key.step
    start, stop, step = (None if n is None else operator.index(n) for n in parts)
    if step == 0:
        raise ValueError("slice step cannot be zero")
    if step is None or step > 0:
        return _every(rows_between(plan, start or 0, stop), step or 1)
    # Backwards, it takes the rows after `stop` up to and with `start`.
    if stop == -1:
        return plan.slice(0, 0)
    low, high = 0 if stop is None else stop + 1, None if start in (None, -1) else start + 1
    return _every(
        backwards(rows_between(plan, low, high) if low or high is not None else plan), -step
    )


def gathered(target: Plan, wanted: Column, source: Plan, has_gaps: bool) -> list[Column]:
    """The columns of `source` at the positions that `wanted` holds. -1 is a gap."""
    numbered = source.replace(index=[source.position()])
    found = [target.lookup([wanted], numbered, column) for column in source.columns]
    return [with_gaps(one) if has_gaps else one for one in found]


def with_gaps(column: Column) -> Column:
    """A column that is known to have nulls: to pandas, floats for integers, objects for flags."""
    if column.dtype is not None:
        return column
    if str(column.type).startswith(("int", "uint", "null")):
        return column._replace(dtype=INTS_AS_FLOATS)
    return column._replace(dtype=OBJECT) if str(column.type) == "bool" else column


def under(plan: Plan, index: pd.Index, *sides: tuple[Plan, Positions]) -> Plan:
    """Rows with these labels, and the columns of each side at its positions, or None for all."""
    import numpy as np
    import pandas as pd

    lists = [np.arange(len(index)) if given is None else given for _, given in sides]
    asked = _in_memory.of_pandas(pd.DataFrame(dict(enumerate(lists)), index), plan.session)
    columns = [
        column
        for (source, _), wanted, listed in zip(sides, asked.columns, lists, strict=True)
        for column in gathered(asked, wanted, source, bool((listed < 0).any()))
    ]
    return asked.replace(columns=columns, column_names=plan.column_names)
