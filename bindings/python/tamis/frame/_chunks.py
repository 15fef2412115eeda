"""One run of a plan, taken some rows at a time."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from tamis._types import check_count
from tamis.frame import _in_memory, _run, _source
from tamis.frame._plan import Plan, values
from tamis.frame._wrapping import as_frame

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa
    from typing_extensions import Self

    from tamis.frame.dataframe import DataFrame

_ROWS_AT_A_TIME = 1 << 16


class _Cursor:
    """Gives a plan's next rows as a plan in memory, with their labels."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._taken = 0
        # Rows without columns are still counted.
        self._columns = _run.shown_columns(plan) or [plan.literal(True)]
        source = _source.by_position(plan.rows, values(self._columns), plan.session)
        self._batches = source.to_batches(**_run.run_options(plan))
        self._waiting = self._batches.schema.empty_table()

    def _next_rows(self, count: int | None) -> pa.Table:
        import pyarrow as pa

        batches, held = self._waiting.to_batches(), len(self._waiting)
        # One row more than is asked for tells whether any are left.
        while (count is None or held <= count) and (batch := next(self._batches, None)) is not None:
            batches.append(batch)
            held += len(batch)
        rows = pa.Table.from_batches(batches, self._batches.schema)
        self._waiting = rows.slice(held if count is None else min(count, held))
        rows = rows.slice(0, count)
        self._taken += len(rows)
        return rows

    @property
    def has_more(self) -> bool:
        """Whether rows are left after those that were last taken."""
        return len(self._waiting) > 0

    def take_in_pandas(self, count: int) -> pd.DataFrame:
        skipped = self._taken
        return _run.frame_of(self._plan, self._next_rows(count), skipped)

    def take(self, count: int | None) -> Plan:
        plan, skipped = self._plan, self._taken
        held = _in_memory.holding(plan.session, self._next_rows(count), self._columns)
        first = plan.first_number
        depth = len(plan.row_labels) if first is None else 0
        front, columns = held.columns[:depth], held.columns[depth:]
        if first is not None and (start := first + skipped):
            front = [held.apply(lambda at: at + start, held.position())]
        numbers = (lambda: front[0]) if front and not plan.index else None
        return plan.with_new_rows(
            held.rows, numbers
        ).replace(
            index=type(plan.index)(front) if plan.index else (),  # type: ignore[call-arg]
            columns=columns[: len(plan.columns)],
        )


def pandas_chunks(plan: Plan) -> Iterator[pd.DataFrame]:
    """The rows as pandas' frames of a bounded size, each with the dtypes of the whole."""
    cursor, dtypes = _Cursor(plan), None
    while True:
        chunk = cursor.take_in_pandas(_ROWS_AT_A_TIME)
        if dtypes is None and cursor.has_more:
            # A null in any later row makes floats of integers, and objects of booleans.
            dtypes = _run.dtypes(plan)
        for at, (own, dtype) in enumerate(zip(chunk.dtypes, dtypes or (), strict=False)):
            if own != dtype and str(dtype) != "category":
                chunk.isetitem(at, chunk.iloc[:, at].astype(dtype))
        yield chunk
        if not cursor.has_more:
            return


class ChunkReader:
    """What a reader gives for `chunksize=` or `iterator=True`: frames of consecutive rows.

    The input is read once, as the chunks are asked for. All have the dtypes of the whole.
    """

    def __init__(self, plan: Plan, chunksize: int | None) -> None:
        check_count("chunksize", chunksize, least=1)
        self.chunksize = chunksize
        self._plan: Plan | None = plan
        self._cursor: _Cursor | None = None

    def read(self, nrows: int | None = None) -> DataFrame:
        """The next rows, or all that are left. After the last it raises `StopIteration`."""
        if self._plan is None:
            raise StopIteration
        self._cursor = self._cursor or _Cursor(self._plan)
        chunk = self._cursor.take(nrows)
        if not self._cursor.has_more:
            self.close()
        return as_frame(chunk)

    def get_chunk(self, size: int | None = None) -> DataFrame:
        """The next `size` rows, or else `chunksize`."""
        return self.read(self.chunksize if size is None else size)

    def close(self) -> None:
        """Stops reading."""
        self._plan = self._cursor = None

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> DataFrame:
        return self.get_chunk()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()
