"""The kinds of `con=` that the readers and the writer of databases take."""

from __future__ import annotations

import contextlib
import errno
import os
import pathlib
from collections.abc import Iterator, Sequence
from typing import Any

from tamis.frame._arguments import unsupported


def is_sqlalchemy(con: Any) -> bool:
    return any(kind.__module__.startswith("sqlalchemy.engine") for kind in type(con).__mro__)


def is_plain(con: Any) -> bool:
    """Whether it is a connection of the DB-API."""
    return not isinstance(con, str) and not is_sqlalchemy(con)


def is_sqlite_url(con: str) -> bool:
    from tamis.connectors.sql.address import address_of

    return address_of(con).kind == "sqlite"


@contextlib.contextmanager
def transaction(con: Any) -> Iterator[Any]:
    """A connection of SQLAlchemy. A transaction that the caller has begun is theirs to end."""
    with contextlib.ExitStack() as stack:
        connection = con if hasattr(con, "in_transaction") else stack.enter_context(con.connect())
        if not connection.in_transaction():
            stack.enter_context(connection.begin())
        yield connection


def _connected(url: str, stack: contextlib.ExitStack) -> Any:
    import sqlite3

    from tamis.connectors.sql.address import address_of

    address = address_of(url)
    if address.kind != "sqlite":
        unsupported(
            "params=, or a statement of SQLAlchemy, with the URL of a server",
            "pass a connection, or sqlalchemy.create_engine(url)",
        )
    if not os.path.exists(address.target):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), address.shown)
    read_only = f"{pathlib.Path(address.target).as_uri()}?mode=ro"
    return stack.enter_context(contextlib.closing(sqlite3.connect(read_only, uri=True)))


@contextlib.contextmanager
def queried(con: Any, sql: Any, params: Any) -> Iterator[tuple[list[str], Any]]:
    """The names of a query's columns, and a cursor or a result that gives its rows."""
    bound = () if params is None else (tuple(params) if isinstance(params, list) else params,)
    with contextlib.ExitStack() as stack:
        if is_sqlalchemy(con):
            connection = stack.enter_context(transaction(con))
            execute = connection.exec_driver_sql if isinstance(sql, str) else connection.execute
            result = stack.enter_context(execute(sql, *bound))
            yield list(map(str, result.keys())), result
            return
        if not isinstance(sql, str):
            raise TypeError("a query must be text, unless con= is of SQLAlchemy")
        connection = _connected(con, stack) if isinstance(con, str) else con
        cursor = connection.cursor()
        stack.callback(_close, cursor)
        try:
            cursor.execute(sql, *bound)
        except Exception as cause:
            from pandas.errors import DatabaseError

            raise DatabaseError(f"the query failed: {cause}") from cause
        if cursor.description is None:
            raise TypeError("the statement gives no rows")
        yield [column[0] for column in cursor.description], cursor


def _close(cursor: Any) -> None:
    # An iterator of chunks that was left unfinished may outlive its connection.
    with contextlib.suppress(Exception):
        cursor.close()


def select_from(con: Any, name: str, schema: str | None, columns: Sequence[str] | None) -> Any:
    """SQLAlchemy's statement for a table."""
    if is_plain(con):
        unsupported("read_sql_table with a DB-API connection", "pass a URL, or use read_sql_query")
    import sqlalchemy

    try:
        table = sqlalchemy.Table(name, sqlalchemy.MetaData(), schema=schema, autoload_with=con)
    except sqlalchemy.exc.NoSuchTableError:
        raise ValueError(f"Table {name} not found") from None
    return sqlalchemy.select(*(table.c if columns is None else (table.c[one] for one in columns)))
