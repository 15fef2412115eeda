"""What a source and a sink need of a database."""

from __future__ import annotations

import secrets
import string
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import pyarrow as pa

from tamis._types import name_list
from tamis.connectors.sql import values
from tamis.connectors.sql.address import Address, is_address
from tamis.errors import PlanError, SinkError

#: "orders", "sales.orders", or the parts apart, which may then hold dots.
TableLike = str | Sequence[str]
Table = tuple[str, ...]

#: The columns that tie related tables together.
ID, PARENT_ID, INDEX = "_id", "_parent_id", "_index"

_TO_LOWER_CASE = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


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
    #: An expression around `{}` that tells its values apart, whatever its collation.
    exact: str = "{}"
    #: Its collation, if that is known to take different texts for the same.
    lax_collation: str | None = None
    #: Whether one value may be stored in several ways, which only `exact` finds equal.
    has_spellings: bool = False


class Constraints(NamedTuple):
    """What a table asks of its rows, by the names of its columns."""

    primary_key: list[str]
    #: The columns of each index that is unique over all rows, the primary key's included.
    unique: dict[str, set[str]]
    #: Those with a default, and those that are numbered or computed.
    self_filled: set[str]

    @classmethod
    def of(cls, indexed: Sequence[Sequence[Any]], self_filled: Collection[str]) -> Constraints:
        """`indexed` has `(index, is primary, column)` for each column of each unique index."""
        unique: dict[str, set[str]] = {}
        for index, _, column in indexed:
            unique.setdefault(str(index), set()).add(column)
        primary_key = [column for _, is_primary, column in indexed if is_primary]
        return cls(primary_key, unique, set(self_filled))


class Keys(NamedTuple):
    """The constraints that a new table gets."""

    primary: Sequence[str] = ()
    #: Other columns that together identify a row.
    unique: Sequence[str] = ()
    #: The table whose `_id` its `_parent_id` refers to.
    parent: Table | None = None

    @property
    def required(self) -> set[str]:
        """The columns that take no null."""
        return {*self.primary, *self.unique, *([PARENT_ID] if self.parent else [])}


class StagePlan(NamedTuple):
    """A temporary table, in which rows wait to be merged into another."""

    name: Table
    #: Its column with the number of each row in the input.
    position: str
    #: The other table, and those of its columns that the rows have.
    table: Table
    shared: Sequence[str]
    #: The columns that only the rows have.
    added: pa.Schema
    key: Sequence[Target]
    #: The other table's unique index on the key, if it has one and is not new.
    key_index: str | None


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


def unused_name() -> str:
    return f"_tamis_{secrets.token_hex(8)}"


def staging_table(table: Table) -> Table:
    """An unused name in the same schema."""
    return (*table[:-1], unused_name())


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
    """One connection, in one transaction, which only `commit` keeps. It may write many tables."""

    #: Whether text beyond ASCII can be compared with any column, whatever its encoding.
    compares_any_text: ClassVar[bool] = True
    #: Whether a file has room for only one writer.
    has_one_writer: ClassVar[bool] = False
    #: Whether it has structs, and so does not keep nested values as JSON.
    has_nested_types: ClassVar[bool] = False
    #: Whether a row has to come after the row that it refers to.
    checks_foreign_keys: ClassVar[bool] = True
    #: Whether a transaction can make, alter and drop tables without committing.
    undoes_definitions: ClassVar[bool] = True
    #: The most columns that a table may have; None if that is more than Tamis reads.
    most_columns: ClassVar[int | None] = None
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

    def mark_of(self, rows: Part) -> object:
        """What differs once these rows have changed, for any connection at any later time."""
        raise NotImplementedError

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

    def listed(self, names: Sequence[str]) -> str:
        return ", ".join(map(self.quote, names))

    def definition(self, field: pa.Field) -> str:
        return f"{self.quote(field.name)} {self.column_type(values.canonical_type(field.type))}"

    def create(self, table: Table, schema: pa.Schema, keys: Keys) -> None:
        parts = [*self._definitions(schema, keys), *self._key_clauses(keys)]
        self.run(f"CREATE TABLE {self.quote(*table)} ({', '.join(parts)})")

    def _definitions(self, schema: pa.Schema, keys: Keys) -> list[str]:
        return [self.definition(f) + " NOT NULL" * (f.name in keys.required) for f in schema]

    def _key_clauses(self, keys: Keys) -> list[str]:
        clauses = [f"PRIMARY KEY ({self.listed(keys.primary)})"] if keys.primary else []
        clauses += [f"UNIQUE ({self.listed(keys.unique)})"] if keys.unique else []
        return clauses + (self._parent_clauses(keys.parent) if keys.parent else [])

    def _parent_clauses(self, parent: Table) -> list[str]:
        return [
            f"FOREIGN KEY ({PARENT_ID}) REFERENCES {self.quote(*parent)} ({ID}) ON DELETE CASCADE"
        ]

    def retire(self, tables: Sequence[Table]) -> None:
        """Drops tables, at the latest in `commit`. Each is listed before those it refers to."""
        for table in tables:
            self.run(f"DROP TABLE {self.quote(*table)}")

    def start(self, table: Table, schema: pa.Schema, keys: Keys) -> Table:
        """Makes a table under a free or retired name, and says where its rows go until `commit`."""
        self.create(table, schema, keys)
        return table

    def complete_new_tables(self) -> None:  # noqa: B027
        """Gives the tables that `start` made whichever keys are quicker to build from all rows."""

    def add_columns(self, table: Table, added: pa.Schema) -> None:
        """In MySQL this commits, so it must come before any change to a table that is in use."""
        for field in added:
            self.run(f"ALTER TABLE {self.quote(*table)} ADD COLUMN {self.definition(field)}")

    def commit(self) -> None:
        self.run("COMMIT")

    def may_change(self, table: Table) -> bool:
        """Whether the user may read and delete the rows of a table that `targets` has found."""
        return True

    # Names

    def qualified(self, table: Table) -> Table:
        """With its schema, if a name without one could lead to any of several."""
        return table

    def takes_column_name(self, name: str) -> bool:
        return True

    def takes_table_name(self, name: str) -> bool:
        return True

    def folded_column(self, name: str) -> str:
        """The same for all the names that mean one column."""
        return name.translate(_TO_LOWER_CASE)

    def folded_table(self, name: str) -> str:
        """The same for all the names that mean one table."""
        return self.folded_column(name)

    # Related tables

    @abstractmethod
    def parents(self, beside: Table) -> dict[str, str]:
        """For each table of that schema whose `_parent_id` refers to another's `_id`, the other."""

    def show_new_tables(self) -> None:  # noqa: B027
        """Readies empty tables from `start` to get rows in one commit with tables that are in use.

        In MySQL this commits, so it must come before any change to those.
        """

    def retype(self, table: Table, field: pa.Field) -> None:
        """Gives a column of text without any values the type of `field`. In MySQL this commits."""
        kind = self.column_type(values.canonical_type(field.type))
        column = self.quote(field.name)
        self.run(f"ALTER TABLE {self.quote(*table)} ALTER {column} TYPE {kind} USING NULL")

    def has_values(self, table: Table, column: str) -> bool:
        filled = f"{self.quote(*table)} WHERE {self.quote(column)} IS NOT NULL"
        return bool(self.rows(f"SELECT 1 FROM {filled} LIMIT 1"))

    def children_of(self, parent_ids: Table, table: Table) -> str:
        """What follows FROM, for the rows whose parent's id is a `number` of `parent_ids`."""
        listed = f"SELECT number FROM {self.quote(*parent_ids)}"
        return f"{self.quote(*table)} WHERE {PARENT_ID} IN ({listed})"

    def delete_children_of(self, parent_ids: Table, table: Table) -> None:
        self.run(f"DELETE FROM {self.children_of(parent_ids, table)}")

    # Merging

    @abstractmethod
    def constraints(self, table: Table) -> Constraints: ...

    def temporary_name(self, beside: Table) -> Table:
        return (unused_name(),)

    @abstractmethod
    def create_stage(self, plan: StagePlan) -> list[Target]:
        """Gives its columns. `insert` takes rows for it."""

    def _create_stage_by_query(self, plan: StagePlan) -> None:
        selected = [f"CAST(0 AS BIGINT) AS {plan.position}", *map(self.quote, plan.shared)]
        self.run(
            f"CREATE TEMPORARY TABLE {self.quote(*plan.name)} AS"
            f" SELECT {', '.join(selected)} FROM {self.quote(*plan.table)} LIMIT 0"
        )
        self.add_columns(plan.name, plan.added)

    def drop_temporary(self, table: Table) -> None:
        self.run(f"DROP TABLE {self.quote(*table)}")

    def seal_stage(self, plan: StagePlan) -> None:  # noqa: B027
        """Readies a stage that has all its rows to be joined by its key."""

    def take_turn(self, table: Table) -> None:  # noqa: B027
        """Waits for other loads of the table, which then wait until this connection is done."""

    def as_text(self, column: str) -> str:
        """An expression for its value, for a message."""
        return f"CAST({column} AS VARCHAR)"

    def insert_from(self, table: Table, names: Sequence[str], query: str) -> None:
        into = f"{self.quote(*table)} ({self.listed(names)})"
        self.run(f"{self._verb('INSERT', table)} INTO {into} {query}")

    def joined(self, plan: StagePlan) -> str:
        """A join of the table, as `held`, and the stage, as `given`, up to its ON."""
        return f"{self.quote(*plan.name)} AS given JOIN {self._held(plan)}"

    def _held(self, plan: StagePlan) -> str:
        return f"{self.quote(*plan.table)} AS held"

    def update_from(self, plan: StagePlan, on: str, new: Mapping[str, str]) -> None:
        """Sets columns of the table to expressions, which name both sides as `joined` does."""
        settings = ", ".join(f"{self.quote(name)} = {value}" for name, value in new.items())
        self.run(
            f"{self._verb('UPDATE', plan.table)} {self._held(plan)} SET {settings}"
            f" FROM {self.quote(*plan.name)} AS given WHERE {on}"
        )

    def _verb(self, verb: str, table: Table) -> str:
        """INSERT or UPDATE, in a form that fails if a row breaks one of the table's constraints."""
        return verb
