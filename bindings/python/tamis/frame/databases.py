"""Frames of queries and tables, through a URL, a DB-API connection or SQLAlchemy.

As in pandas, the rows are fetched at the call, so later writes do not change the frame.
`SQLSource(...).to_frame()` is the frame that asks the database in each run.
"""

from __future__ import annotations

import contextlib
import operator
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast

from tamis._types import check_count
from tamis.frame import _connections, _in_memory, _run
from tamis.frame._arguments import as_items, refuse
from tamis.frame._chunks import ChunkReader
from tamis.frame._constants import DATE_OBJECTS
from tamis.frame._plan import INTS_AS_FLOATS, Column, Plan
from tamis.frame._wrapping import as_frame, default_session
from tamis.frame.readers import Names
from tamis.frame.time_functions import to_datetime
from tamis.stages import SelectFields

if TYPE_CHECKING:
    import pyarrow as pa

    from tamis.frame.dataframe import DataFrame
    from tamis.frame.session import Session


def read_sql(
    sql: Any,
    con: Any,
    index_col: Names = None,
    coerce_float: bool = True,
    params: Any = None,
    parse_dates: Any = None,
    columns: Sequence[str] | None = None,
    chunksize: int | None = None,
    dtype_backend: None = None,
    dtype: Any = None,
    *,
    session: Session | None = None,
) -> DataFrame:
    """`read_sql_query`, or for the name of a table `read_sql_table`."""
    is_name = isinstance(sql, str) and len(sql.split()) == 1 and "(" not in sql
    if is_name and not _connections.is_plain(con):
        found = read_sql_table(
            *(sql, con, None, index_col, coerce_float, parse_dates, columns, chunksize),
            dtype_backend=dtype_backend,
            session=session,
        )
        refuse("read_sql of a table", dtype=dtype, params=params)
        return found
    return read_sql_query(
        *(sql, con, index_col, coerce_float, params, parse_dates, chunksize, dtype, dtype_backend),
        session=session,
    )


def read_sql_query(
    sql: Any,
    con: Any,
    index_col: Names = None,
    coerce_float: bool = True,
    params: Any = None,
    parse_dates: Any = None,
    chunksize: int | None = None,
    dtype: Any = None,
    dtype_backend: None = None,
    *,
    session: Session | None = None,
) -> DataFrame:
    """The rows of a query, in which the database binds `params`.

    `con` is a URL, a DB-API connection such as sqlite3's, or an engine or a connection of
    SQLAlchemy. With `chunksize=` it gives an iterator of frames.
    """
    refuse("read_sql_query", dtype_backend=dtype_backend)
    check_count("chunksize", chunksize, least=1)
    session = session or default_session()
    # SQLite's own values are what pandas gives, where a source gives the declared types.
    is_server = isinstance(con, str) and not _connections.is_sqlite_url(con)
    if is_server and params is None and isinstance(sql, str):
        from tamis.connectors.sql import SQLSource

        parts = _scanned(_run.scan(SQLSource(con, sql), session), chunksize)
    else:
        parts = _fetched(_connections.queried(con, sql, params), chunksize, session)
    frames = (_finished(part, coerce_float, parse_dates, dtype, index_col) for part in parts)
    return _one_or_each(frames, chunksize)


def read_sql_table(
    table_name: str,
    con: Any,
    schema: str | None = None,
    index_col: Names = None,
    coerce_float: bool = True,
    parse_dates: Any = None,
    columns: Sequence[str] | None = None,
    chunksize: int | None = None,
    dtype_backend: None = None,
    *,
    session: Session | None = None,
) -> DataFrame:
    """A table, in its declared types. `con` is a URL, or SQLAlchemy's engine or connection."""
    refuse("read_sql_table", dtype_backend=dtype_backend)
    check_count("chunksize", chunksize, least=1)
    session = session or default_session()
    wanted = None if columns is None else list(dict.fromkeys([*as_items(index_col), *columns]))
    if isinstance(con, str):
        from tamis.connectors.sql import SQLSource

        source = SQLSource(con, table=[*as_items(schema), table_name])
        plan = _run.scan(source if wanted is None else source | SelectFields(wanted), session)
        parts = _scanned(plan, chunksize)
    else:
        query = _connections.select_from(con, table_name, schema, wanted)
        parts = _fetched(_connections.queried(con, query, None), chunksize, session)
    frames = (
        _finished(_with_dates_as_times(part), coerce_float, parse_dates, None, index_col)
        for part in parts
    )
    return _one_or_each(frames, chunksize)


def _one_or_each(frames: Iterator[DataFrame], chunksize: int | None) -> DataFrame:
    """Typed as the frame that nearly every call gives."""
    return next(iter(list(frames))) if chunksize is None else cast("DataFrame", frames)


def _scanned(plan: Plan, chunksize: int | None) -> Iterator[Plan]:
    import pyarrow as pa

    def as_pandas_has(column: Column, values: pa.ChunkedArray) -> Column:
        if pa.types.is_integer(values.type):
            column = part.apply(lambda x: x.cast(int), column)
            return column._replace(dtype=INTS_AS_FLOATS if values.null_count else None)
        return column._replace(dtype=DATE_OBJECTS) if pa.types.is_date(values.type) else column

    for chunk in ChunkReader(plan, chunksize):
        part = chunk._plan.renumbered()
        held = _run.table(part, part.columns).columns
        yield part.with_columns(map(as_pandas_has, part.columns, held))


def _fetched(
    query: contextlib.AbstractContextManager[tuple[list[str], Any]],
    chunksize: int | None,
    session: Session,
) -> Iterator[Plan]:
    with query as (names, result):
        rows = result.fetchall() if chunksize is None else result.fetchmany(chunksize)
        while True:
            keys = names if rows and isinstance(rows[0], Mapping) else range(len(names))
            columns = [list(map(operator.itemgetter(key), rows)) for key in keys]
            yield _in_memory.of_lists(session, columns, names)
            if chunksize is None or not (rows := result.fetchmany(chunksize)):
                return


def _with_dates_as_times(plan: Plan) -> Plan:
    def changed(column: Column) -> Column:
        is_date = column.dtype == DATE_OBJECTS
        return plan.apply(lambda x: x.cast("timestamp[s]"), column) if is_date else column

    return plan.map_columns(changed)


def _finished(
    plan: Plan, coerce_float: bool, parse_dates: Any, dtype: Any, index_col: Names
) -> DataFrame:
    import pyarrow as pa

    def as_floats(column: Column) -> Column:
        is_decimal = column.type is not None and pa.types.is_decimal(column.type)
        return plan.apply(lambda x: x.cast(float), column) if is_decimal else column

    frame = as_frame(plan.map_columns(as_floats) if coerce_float else plan)
    if not isinstance(parse_dates, Mapping):
        parse_dates = dict.fromkeys([] if isinstance(parse_dates, bool) else as_items(parse_dates))
    for label in filter(plan.has, parse_dates):
        frame[label] = _as_times(frame[label], parse_dates[label])
    if dtype is not None:
        frame = frame.astype(dtype)
    return frame if index_col is None else frame.set_index(as_items(index_col))


def _as_times(column: Any, how: str | Mapping[str, Any] | None) -> Any:
    """`how` is a format, a unit, or the arguments of `to_datetime`. Numbers are seconds."""
    if isinstance(how, Mapping):
        return to_datetime(column, **how)
    if how in ("D", "s", "ms", "us", "ns") or (how is None and column.dtype.kind in "iuf"):
        return to_datetime(column, errors="coerce", unit=how or "s")
    return to_datetime(column, errors="coerce", format=how)
