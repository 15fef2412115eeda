"""Choosing the `Database` subclass for an address."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

from tamis import _native
from tamis.connectors.sql.address import Address
from tamis.connectors.sql.database import Database
from tamis.errors import TamisError


def database_class(address: Address) -> type[Database]:
    """Each is imported when it is first used, since it may need an optional client."""
    if address.kind == "postgresql":
        from tamis.connectors.sql.postgres import Postgres

        return Postgres
    if address.kind == "mysql":
        from tamis.connectors.sql.mysql import MySQL

        return MySQL
    if address.kind == "duckdb":
        from tamis.connectors.sql.duckdb import DuckDB

        return DuckDB
    from tamis.connectors.sql.sqlite import SQLite

    return SQLite


@contextmanager
def reporting(address: Address, error: type[TamisError], doing: str) -> Iterator[None]:
    """Turns a client's exception into `error`. It is not chained, since it may hold a password."""
    kind = database_class(address)
    caught = (kind.error_class(), _native.DatabaseError, OSError, pa.ArrowException)
    try:
        yield
    except caught as cause:
        said = " ".join(_native.Location(address.target).hide_in(kind.message(cause)).split())
        raise error(f"{address.shown}: cannot {doing}: {said}") from None
