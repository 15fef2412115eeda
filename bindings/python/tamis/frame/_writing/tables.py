"""`to_sql`. Names are quoted and values are bound, and a write is one transaction."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from tamis.frame import _axes, _connections, _kinds, _output, _run, _source
from tamis.frame._arguments import as_items, check_choice, refuse, unsupported
from tamis.frame._plan import INTS_AS_FLOATS, Column, Plan, labels, values
from tamis.frame._writing import cells

if TYPE_CHECKING:
    import pyarrow as pa

_ROWS_AT_A_TIME = 10_000


class Table(NamedTuple):
    """The arguments of `to_sql` that say what is written to."""

    name: str
    schema: str | None
    if_exists: str
    #: One type of the database, or one for each of some columns.
    dtype: Any

    def declared(self, label: Any) -> Any:
        return self.dtype.get(label) if isinstance(self.dtype, Mapping) else self.dtype

    def check_absent(self) -> None:
        if self.if_exists == "fail":
            raise ValueError(f"Table {self.name!r} already exists.")


def write(plan: Plan, con: Any, table: Table, index: bool, index_label: Any) -> int:
    """Gives the number of rows."""
    check_choice("if_exists", table.if_exists, "fail", "replace", "append", "delete_rows")
    levels = cells.written_levels(plan, index)
    names = as_items(index_label) or (_axes.level_names(plan) if levels else [])
    front = [level.named(name) for level, name in zip(levels, names, strict=bool(levels))]
    plan = plan.renumbered().with_columns(
        one.mixed.of_one_type(plan, one, "to_sql") if one.mixed else one
        for one in (*front, *plan.columns)
    )
    if len(set(map(str, labels(plan.columns)))) < len(plan.columns):
        raise ValueError("duplicate name in index/columns")
    indexed = [str(level.label) for level in front]
    if _connections.is_sqlalchemy(con):
        return _through_sqlalchemy(plan, con, table, indexed)
    if not isinstance(con, str):
        return _through_sqlite3(plan, con, table, indexed)
    from tamis.connectors.sql import SQLSink

    refuse("to_sql with a URL", dtype=table.dtype, if_exists=table.if_exists == "delete_rows")
    mode: Any = table.if_exists
    sink = SQLSink(con, [*as_items(table.schema), table.name], mode)
    return _output.write(plan, sink, {}).rows_written


def _rows(plan: Plan, columns: Sequence[Column]) -> Iterator[list[tuple[Any, ...]]]:
    source = _source.by_position(plan.rows, values(columns), plan.session)
    for batch in source.to_batches(_ROWS_AT_A_TIME, **_run.run_options(plan)):
        yield list(zip(*(column.to_pylist() for column in batch.columns), strict=True))


def _stored(plan: Plan) -> list[tuple[Column, pa.DataType]]:
    """As in pandas, a span of time is stored as a count of its unit."""
    import pyarrow as pa

    def stored(column: Column, own: pa.DataType) -> tuple[Column, pa.DataType]:
        if pa.types.is_nested(own):
            unsupported(f"to_sql of the lists or dicts of {column.label!r}", "a URL writes JSON")
        if pa.types.is_duration(own):
            return plan.apply(lambda x: x.cast(int), column), pa.int64()
        return column, pa.float64() if column.dtype == INTS_AS_FLOATS else own

    return [stored(*one) for one in cells.typed(plan, plan.columns)]


def _quoted(name: Any) -> str:
    if not (text := str(name)) or "\0" in text:
        raise ValueError(f"{text!r} cannot be the name of a table or a column")
    return '"' + text.replace('"', '""') + '"'


def _in_sqlite(plan: Plan, column: Column, own: pa.DataType) -> tuple[Column, str]:
    """The values as sqlite3 binds them, and the type that is declared for them."""
    from pyarrow import types

    if types.is_timestamp(own):
        spelt = "%Y-%m-%d %H:%M:%S.%f" + ("%z" if own.tz else "")
        text = plan.apply(lambda x: x.dt.strftime(spelt).str.replace(".000000", ""), column)
        if own.tz:
            text = plan.apply(lambda x: x.str.slice(0, -2) + ":" + x.str.slice(-2), text)
        return text, "TIMESTAMP"
    if types.is_date(own) or types.is_time(own) or types.is_decimal(own):
        declared = "DATE" if types.is_date(own) else "TIME" if types.is_time(own) else "TEXT"
        return plan.apply(lambda x: x.cast(str), column), declared
    kinds = {"int": "INTEGER", "bool": "INTEGER", "float": "REAL"}
    return column, kinds.get(_kinds.of_type(own), "TEXT")


def _through_sqlite3(plan: Plan, con: Any, table: Table, indexed: Sequence[str]) -> int:
    import sqlite3

    if not isinstance(con, sqlite3.Connection):
        unsupported("to_sql with this connection", "pass a URL, or an engine of SQLAlchemy")
    found = [_in_sqlite(plan, *one) for one in _stored(plan)]
    name, names = _quoted(table.name), list(map(_quoted, labels(plan.columns)))
    types = [
        table.declared(one.label) or own for one, (_, own) in zip(plan.columns, found, strict=True)
    ]
    if not all(isinstance(one, str) for one in types):
        raise ValueError("with a connection of sqlite3, each type in dtype= must be text")
    listed = "SELECT 1 FROM sqlite_master WHERE type IN ('table', 'view') AND name = ?"
    with _savepoint(con):
        if exists := bool(con.execute(listed, (table.name,)).fetchall()):
            table.check_absent()
            if table.if_exists != "append":
                exists = table.if_exists == "delete_rows"
                con.execute(f"DELETE FROM {name}" if exists else f"DROP TABLE {name}")
        if not exists:
            columns = ",\n  ".join(map("{} {}".format, names, types))
            con.execute(f"CREATE TABLE {name} (\n{columns}\n)")
            if indexed:
                own = _quoted("_".join(["ix", table.name, *indexed]))
                con.execute(f"CREATE INDEX {own} ON {name} ({','.join(map(_quoted, indexed))})")
        insert = f"INSERT INTO {name} ({','.join(names)}) VALUES ({','.join('?' * len(names))})"
        batches = _rows(plan, [column for column, _ in found])
        return sum(con.executemany(insert, rows).rowcount for rows in batches)


@contextlib.contextmanager
def _savepoint(con: Any) -> Iterator[None]:
    """A failure undoes this write alone. As in pandas, success also commits what came before."""
    con.execute("SAVEPOINT tamis_to_sql")
    try:
        yield
    except BaseException:
        if con.in_transaction:
            con.execute("ROLLBACK TO tamis_to_sql")
            con.execute("RELEASE tamis_to_sql")
        raise
    con.execute("RELEASE tamis_to_sql")
    con.commit()


def _sqlalchemy_type(own: pa.DataType) -> Any:
    from pyarrow import types
    from sqlalchemy import types as sql

    if types.is_timestamp(own):
        return sql.TIMESTAMP(timezone=True) if own.tz else sql.DateTime
    if types.is_integer(own):
        bits = own.bit_width + types.is_unsigned_integer(own)
        return sql.SmallInteger if bits <= 16 else sql.Integer if bits <= 32 else sql.BigInteger
    if types.is_floating(own):
        return sql.Float(precision=53 if own.bit_width == 64 else 23)
    if types.is_decimal(own):
        return sql.Numeric(own.precision, own.scale)
    others = {types.is_boolean: sql.Boolean, types.is_date: sql.Date, types.is_time: sql.Time}
    return next((to for test, to in others.items() if test(own)), sql.Text)


def _through_sqlalchemy(plan: Plan, con: Any, table: Table, indexed: Sequence[str]) -> int:
    import sqlalchemy

    found, names = _stored(plan), list(map(str, labels(plan.columns)))
    columns = [
        sqlalchemy.Column(
            name, table.declared(one.label) or _sqlalchemy_type(own), index=name in indexed
        )
        for name, one, (_, own) in zip(names, plan.columns, found, strict=True)
    ]
    target = sqlalchemy.Table(table.name, sqlalchemy.MetaData(), *columns, schema=table.schema)
    with _connections.transaction(con) as connection:
        if connection.dialect.name == "sqlite":
            # sqlite3 would commit a DROP at once, since it begins no transaction for one.
            driver = connection.connection.driver_connection
            if not getattr(driver, "in_transaction", True):
                connection.exec_driver_sql("BEGIN")
        if exists := sqlalchemy.inspect(connection).has_table(table.name, table.schema):
            table.check_absent()
            if table.if_exists == "delete_rows":
                connection.execute(target.delete())
            elif table.if_exists == "replace":
                target.drop(connection)
                exists = False
        if not exists:
            target.create(connection)
        count = 0
        for rows in filter(None, _rows(plan, [column for column, _ in found])):
            connection.execute(target.insert(), [dict(zip(names, x, strict=True)) for x in rows])
            count += len(rows)
        return count
