"""What a source and a sink need of a database."""

from __future__ import annotations

import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, ClassVar, NamedTuple

import pyarrow as pa

from tamis._types import name_list
from tamis.connectors.sql import values
from tamis.connectors.sql.address import Address, is_address
from tamis.errors import PlanError, SinkError

#: "orders", "sales.orders", or the parts apart, which may then hold dots.
TableLike = str | Sequence[str]
Table = tuple[str, ...]


class SourceColumn(NamedTuple):
    """A column as it is read. It is pickled with a shard."""

    name: str
    type: pa.DataType
    #: Its expression in a SELECT.
    selected: str
    #: Whether the database compares its values with a bound one as Tamis does.
    comparable: bool = False
    #: The database's name for its type.
    declared: str = ""
    #: Converts the client's values to `type`. It raises `ValueError` for one that does not fit.
    decode: Callable[[pa.Array, pa.DataType], pa.Array] = values.decoded


class Target(NamedTuple):
    """A column as it is written."""

    name: str
    declared: str
    #: Converts values for the client. It raises `ValueError` for one that would be changed.
    encode: Callable[[pa.Array], pa.Array]


class Selection(NamedTuple):
    """The rows of a source: one of the two is set."""

    table: Table | None
    query: str | None


class Part(NamedTuple):
    """The rows that one worker reads."""

    columns: Sequence[SourceColumn]
    #: Makes their FROM and WHERE. It binds values, so it is called only for a query that uses them.
    clauses: Callable[[], str]


def table_parts(table: TableLike, address: Address) -> Table:
    if isinstance(table, str) and ("://" in table or is_address(table)):
        raise PlanError("a database's URI is not a table's name", hint="give the URI first")
    has_schema = isinstance(table, str) and address.kind != "sqlite"
    parts = tuple(str(table).split(".") if has_schema else name_list(table))
    if not 0 < len(parts) < 3 or not all(part and "\0" not in part for part in parts):
        raise PlanError(
            f"{table!r} is not a table's name",
            hint='write "name" or "schema.name", or ["a.name"] for one with a dot in it',
        )
    if address.kind == "sqlite" and len(parts) > 1 and parts[0].lower() != "main":
        raise PlanError(f"an SQLite file has no schema {parts[0]!r}", hint="give the name alone")
    return parts


def staging_table(table: Table) -> Table:
    """An unused name in the same schema."""
    return (*table[:-1], f"_tamis_{secrets.token_hex(8)}")


def cannot_hold(
    name: str, declared: str, value: str, place: str = "", cause: Exception | None = None
) -> SinkError:
    """The error for a value that a column would not keep exactly."""
    # Arrow's own errors only repeat the value.
    why = f": {cause}" if type(cause) in (ValueError, values.Refusal) else ""
    usual = "change the column with CastTypes or WithFields, or filter such rows out"
    return SinkError(
        f"{place}column {name!r}: {declared} cannot hold {value[:80]!r}{why}",
        column=name,
        text=value,
        hint=cause.hint if isinstance(cause, values.Refusal) else usual,
    )


class Database(ABC):
    """One connection, in one transaction, which only `commit` keeps."""

    #: Whether text beyond ASCII can be compared with any column, whatever its encoding.
    compares_any_text: ClassVar[bool] = True
    #: Whether a file has room for only one writer.
    has_one_writer: ClassVar[bool] = False
    #: Whether it has structs, and so does not keep nested values as JSON.
    has_nested_types: ClassVar[bool] = False
    #: Large enough that the fixed cost of an insert does not matter.
    bytes_per_insert: ClassVar[int] = 1 << 20
    #: The most threads that a read may use; None for one a core.
    threads: int | None = None

    @staticmethod
    @abstractmethod
    def error_class() -> Any:
        """The root of its client's exceptions."""

    @staticmethod
    def message(error: BaseException) -> str:
        return str(error.args[-1] if error.args else repr(error))

    @abstractmethod
    def __init__(self, address: Address, writing: bool) -> None: ...

    @abstractmethod
    def close(self) -> None:
        """Undoes what was not committed, and does not wait for rows that were not read."""

    @abstractmethod
    def run(self, statement: str) -> None: ...

    @abstractmethod
    def rows(self, query: str) -> list[tuple[Any, ...]]:
        """All the rows of a query whose result is small."""

    @abstractmethod
    def bind(self, value: Any, declared: str = "text") -> str:
        """A placeholder or a literal for the value, valid in the next statement."""

    @staticmethod
    def quote(*parts: str) -> str:
        return ".".join('"' + part.replace('"', '""') + '"' for part in parts)

    # Reading

    @abstractmethod
    def tables(self) -> list[str]: ...

    @abstractmethod
    def describe(self, selection: Selection, wanted: Collection[str] | None) -> list[SourceColumn]:
        """The columns. Where a type does not say enough, it looks at every value."""

    @abstractmethod
    def batches(self, query: str, columns: Sequence[SourceColumn]) -> Iterator[pa.RecordBatch]:
        """Streams a query that selects `columns`, which are not yet decoded."""

    @staticmethod
    def can_refine(selection: Selection) -> bool:
        """Whether the selection keeps its rows and their order when it is used as a subquery."""
        return True

    def relation(self, selection: Selection) -> str:
        # The line breaks end any comment.
        return self.quote(*selection.table) if selection.table else f"(\n{selection.query}\n) AS q"

    def scan(
        self, selection: Selection, columns: Sequence[SourceColumn], where: str, limit: int | None
    ) -> Iterator[pa.RecordBatch]:
        """All rows that pass `where`, in the database's own order."""
        return self.select(columns, f"FROM {self.relation(selection)} WHERE {where}", limit)

    def select(
        self, columns: Sequence[SourceColumn], clauses: str, limit: int | None
    ) -> Iterator[pa.RecordBatch]:
        # Names of their own, so that ORDER BY cannot mean a cast column instead of the table's.
        selected = ", ".join(f"{c.selected} AS _tamis_{at}" for at, c in enumerate(columns))
        most = "" if limit is None else f" LIMIT {min(limit, 2**63 - 1)}"
        return self.batches(f"SELECT {selected} {clauses}{most}", columns)

    def first_key(self, key: SourceColumn, clauses: str) -> Any:
        """The first row's key, in a form that `bind` takes back exactly; None if there is none."""
        for batch in list(self.batches(f"SELECT {key.selected} {clauses}", [key])):
            if batch.num_rows:
                return key.decode(batch.column(0), key.type)[0].as_py()
        return None

    def can_page_by(self, key: SourceColumn) -> bool:
        return key.comparable

    # Reading one version of a table on several workers

    def version_of(self, rows: Part) -> object:
        """What lets another connection see these rows as this one does, while this one is open."""
        return None

    def adopt(self, version: object, rows: Part) -> bool:
        """Sees the rows in that version, or returns False. No query may come before it."""
        return True

    def has_transactions(self, selection: Selection) -> bool:
        """Whether one query after another sees the same rows. If not, `adopt` must compare them."""
        return True

    def was_changed_unseen(self) -> bool:
        """Ends the transaction, and tells of a change that `adopt` could not have noticed."""
        return False

    # Writing

    @abstractmethod
    def targets(self, table: Table) -> list[Target] | None:
        """The columns of a table; None if there is no such table."""

    @abstractmethod
    def column_type(self, kind: pa.DataType) -> str: ...

    @abstractmethod
    def insert(self, table: Table, targets: Sequence[Target], rows: pa.Table) -> None:
        """Adds rows that are encoded, with a column for each target.

        It may return before they are in, and a later call then raises their error.
        """

    def create(self, table: Table, schema: pa.Schema) -> None:
        columns = (
            f"{self.quote(f.name)} {self.column_type(values.canonical_type(f.type))}"
            for f in schema
        )
        self.run(f"CREATE TABLE {self.quote(*table)} ({', '.join(columns)})")

    def start(self, table: Table, schema: pa.Schema, replacing: bool) -> Table:
        """Makes a new table, and says where its rows go until `commit`."""
        if replacing:
            self.run(f"DROP TABLE {self.quote(*table)}")
        self.create(table, schema)
        return table

    def commit(self) -> None:
        self.run("COMMIT")
