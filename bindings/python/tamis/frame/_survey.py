"""One pass over a frame, in little memory, for what it takes to show it: its ends and its sizes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from tamis.frame import _in_memory, _run
from tamis.frame._plan import Column, OneLevel, Plan, values

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa


class Tally:
    """What one column holds, over all the rows."""

    def __init__(self, column: Column) -> None:
        self.nulls = 0
        self.text_bytes = 0
        #: The values that decide its dtype in pandas, as one null makes floats of all integers.
        self.telling: list[pa.Array] = []
        self._has_own_dtype = column.dtype is not None
        #: pandas' offset between its times, for as long as they all fit it.
        self.freq = column.freq
        self._last: list[pa.Array] = []

    def add(self, array: pa.Array) -> None:
        import pyarrow as pa
        import pyarrow.compute as pc

        if array.null_count and not self.nulls:
            self.telling.append(pa.nulls(1, array.type))
        self.nulls += array.null_count
        if pa.types.is_integer(array.type):
            self.telling.append(pa.array(pc.min_max(array).values(), array.type))
        elif pa.types.is_dictionary(array.type) and not self._has_own_dtype:
            self.telling.append(pc.unique(array))
        elif array.type in (pa.string(), pa.large_string()):
            self.text_bytes += pc.sum(pc.binary_length(array), min_count=0).as_py()
        elif self.freq is not None:
            times = pa.chunked_array([*self._last, array]).to_pandas()
            self.freq = self.freq if _are_spaced(times, self.freq) else None
            self._last = [array[-1:]]


def _are_spaced(times: pd.Series, freq: Any) -> bool:
    import pandas as pd

    if not isinstance(index := pd.Index(times), pd.DatetimeIndex | pd.TimedeltaIndex):
        return False
    try:
        type(index)(index, freq=freq)
    except ValueError:
        return False
    return True


class Survey(NamedTuple):
    #: The first and last rows, in the dtypes of the whole. Rows between those may be made up.
    ends: pd.DataFrame
    length: int
    #: Of each level of the labels. There are none if the labels only count up.
    levels: list[Tally]
    columns: list[Tally]

    @property
    def freq(self) -> str | None:
        """The name of the offset between the labels, if they have one."""
        found = self.levels[0].freq if len(self.levels) == 1 else None
        return getattr(self.ends.index, "freqstr", None) or getattr(found, "freqstr", None)


def survey(plan: Plan, count: int) -> Survey:
    """With `count` true rows at each end, or all the rows if there are no more than that."""
    import pyarrow as pa

    first = plan.first_number
    levels = plan.row_labels if first is None else ()
    if not (columns := [*levels, *plan.columns]):
        whole = _run.to_pandas(plan)
        return Survey(whole, len(whole), [], [])
    tallies, length = list(map(Tally, columns)), 0
    with _run.batches(plan, columns) as batches:
        head = tail = batches.schema.empty_table()
        for batch in filter(len, batches):
            rows, wanted = pa.Table.from_batches([batch]), count - len(head)
            head = pa.concat_tables([head, rows[:wanted]]) if wanted else head
            tail = pa.concat_tables([tail, rows[wanted:]])[-count:]
            length += len(batch)
            for tally, array in zip(tallies, batch.columns, strict=True):
                tally.add(array)
    between = [_stand_ins(head, tallies)] if length > 2 * count else []
    kept = _in_memory.holding(plan.session, pa.concat_tables([head, *between, tail]), columns)
    moved = list(map(Column.with_value, columns, values(kept.columns)))
    ends = _run.to_pandas(
        plan.with_new_rows(kept.rows).replace(
            index=(OneLevel if isinstance(levels, OneLevel) else tuple)(moved[: len(levels)]),
            columns=kept.columns[len(levels) :],
        )
    )
    if first is not None:
        ends.index = _numbers(range(first, first + length), len(ends), len(tail))
    return Survey(ends, length, tallies[: len(levels)], tallies[len(levels) :])


def _stand_ins(head: pa.Table, tallies: list[Tally]) -> pa.Table:
    """Rows that hold every telling value, for those that were left out."""
    import numpy as np
    import pyarrow as pa

    found = [
        pa.chunked_array([*own[:1].chunks, *tally.telling], own.type)
        for own, tally in zip(head.columns, tallies, strict=True)
    ]
    places = np.arange(max(map(len, found)))
    return pa.table([one.take(places % len(one)) for one in found], schema=head.schema)


def _numbers(every: range, count: int, last: int) -> Any:
    """`count` of these, from the start but for the `last`."""
    return every if count == len(every) else [*every[: count - last], *every[-last:]]
