"""One way to reach each kind of database, through Tamis and through another client."""

import sqlite3
from contextlib import closing

import duckdb
import pyarrow as pa
import pytest
import tamis
from tamis import ArrowSource, SQLSink, SQLSource

MYSQL = ["mysql", "mariadb"]
SQL = ["sqlite", "postgres", *MYSQL]
SERVERS = SQL[1:]
ALL = [*SQL, "duckdb"]


class Database:
    """A database in which each test has the table `t` to itself."""

    def __init__(self, kind, server, folder):
        self.kind, self.server = kind, server
        self.uri = server.uri if server else str(folder / f"data.{kind}")
        self._source = tamis.DuckDBSource if kind == "duckdb" else SQLSource
        self._sink = tamis.DuckDBSink if kind == "duckdb" else SQLSink
        if server:
            self.drop(*self.tables())

    def source(self, **options):
        return self._source(
            self.uri, **(options if "query" in options else {"table": "t", **options})
        )

    def sink(self, mode="fail", table="t", **options):
        return self._sink(self.uri, table, mode, **options)

    def quote(self, name):
        mark = "`" if self.kind in MYSQL else '"'
        return mark + name.replace(mark, mark * 2) + mark

    def run(self, *statements):
        if self.server:
            return self.server.run(*statements)
        with closing((duckdb if self.kind == "duckdb" else sqlite3).connect(self.uri)) as client:
            rows = [client.execute(statement).fetchall() for statement in statements]
            client.commit()
        return rows[-1]

    def drop(self, *tables):
        """Whatever refers to them."""
        unchecked = ["SET foreign_key_checks = 0"] if self.kind in MYSQL else []
        cascade = "CASCADE" if self.kind == "postgres" else ""
        self.run(*unchecked, *(f"DROP TABLE {self.quote(name)} {cascade}" for name in tables))

    def rows(self, columns="*", table="t"):
        """By the other client, in an order that no collation has a say in."""
        return sorted(map(tuple, self.run(f"SELECT {columns} FROM {self.quote(table)}")), key=repr)

    def columns(self, table="t"):
        """The type of each, in lower case, by its name."""
        if self.kind == "sqlite":
            found = self.run(f"SELECT name, type FROM pragma_table_info('{table}')")
        else:
            found = self.run(
                "SELECT column_name, data_type FROM information_schema.columns"
                f" WHERE table_name = '{table}' ORDER BY ordinal_position"
            )
        return {name: kind.lower() for name, kind in found}

    def dicts(self, table="t"):
        names = self.columns(table)
        rows = self.run(f"SELECT * FROM {self.quote(table)}")
        return [dict(zip(names, row, strict=True)) for row in rows]

    def contents(self):
        """Every table's columns and rows."""
        return {name: (self.columns(name), self.rows(table=name)) for name in self.tables()}

    def primary_key(self, table="t"):
        listing = {
            "sqlite": f"SELECT name FROM pragma_table_info('{table}') WHERE pk ORDER BY pk",
            "duckdb": "SELECT unnest(constraint_column_names) FROM duckdb_constraints()"
            f" WHERE table_name = '{table}' AND constraint_type = 'PRIMARY KEY'",
        }
        standard = (
            "SELECT column_name FROM information_schema.key_column_usage"
            f" WHERE table_name = '{table}' AND constraint_name IN ('PRIMARY', '{table}_pkey')"
            " ORDER BY ordinal_position"
        )
        return [name for (name,) in self.run(listing.get(self.kind, standard))]

    def tables(self):
        listing = {
            "postgres": "SELECT tablename FROM pg_tables WHERE schemaname = 'public'",
            "sqlite": "SELECT name FROM sqlite_master WHERE type = 'table'",
        }
        return sorted(name for (name,) in self.run(listing.get(self.kind, "SHOW TABLES")))


def only(*kinds):
    return pytest.mark.parametrize("db", kinds, indirect=True)


def numbers(count, **more):
    return ArrowSource(pa.table({"n": pa.array(range(count), pa.int64()), **more}))
