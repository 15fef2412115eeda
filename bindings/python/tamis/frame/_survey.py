"""One pass over a frame, in little memory, for what it takes to show it: its ends and its sizes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tamis.frame import _run
from tamis.frame._plan import Column, Plan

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


class Survey:
    """Keeps `count` rows from each end of a plan, and a tally of every column."""

    def __init__(self, plan: Plan, count: int) -> None:
        self._count = count
        self._tallies: list[Tally] = []
        self.length = 0
        #: Those rows, in the dtypes of the whole. If any were left out, made-up ones lie between.
        self.ends = _run.to_pandas(plan, fetch=self._fetch)
        if not self._tallies:
            self.length = len(self.ends)
        depth = len(self._tallies) - len(plan.columns)
        #: There are none of the levels if the labels only count up.
        self.levels, self.columns = self._tallies[:depth], self._tallies[depth:]
        if not self.levels and self.length > 2 * count:
            numbers = range(self.ends.index[0], self.ends.index[0] + self.length)
            self.ends.index = [*self.ends.index[:-count], *numbers[-count:]]

    @property
    def freq(self) -> str | None:
        """The name of the offset between the labels, if they have one."""
        found = self.levels[0].freq if len(self.levels) == 1 else None
        return getattr(self.ends.index, "freqstr", None) or getattr(found, "freqstr", None)

    def _fetch(self, plan: Plan, columns: Sequence[Column], options: None) -> pa.Table:
        import pyarrow as pa

        self._tallies = list(map(Tally, columns))
        with _run.batches(plan, columns) as batches:
            head = tail = batches.schema.empty_table()
            for batch in filter(len, batches):
                rows, wanted = pa.Table.from_batches([batch]), self._count - len(head)
                head = pa.concat_tables([head, rows[:wanted]]) if wanted else head
                tail = pa.concat_tables([tail, rows[wanted:]])[-self._count :]
                self.length += len(batch)
                for tally, array in zip(self._tallies, batch.columns, strict=True):
                    tally.add(array)
        between = [_stand_ins(head, self._tallies)] if self.length > 2 * self._count else []
        return pa.concat_tables([head, *between, tail])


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
