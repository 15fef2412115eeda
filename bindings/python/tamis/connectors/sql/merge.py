"""Rows that wait in a temporary table, the stage, and are then moved into their table by SQL.

An update and an insert do that, and not each database's own upsert. That needs a unique index,
which a table may lack, and MySQL's would replace a row that is alike in any of its unique indexes.
Rows are updated in place, since to delete one could delete the rows that refer to it.

In every statement the table is `held`, and the stage is `given`.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from tamis.connectors.sql.database import ID, Database, StagePlan, Table, Target, unused_name
from tamis.connectors.sql.load_options import LoadOptions
from tamis.connectors.sql.number_tables import NumberTables
from tamis.errors import Phrase, Remedy, SinkError


class Merge:
    """One stage, and its way into the table.

    Args:
        place: The database, as messages show it.
        columns: All that the table has.
        shared: Those that the rows have too, by the rows' names for them.
        added: Those that only the rows have.
        is_new: Whether this transaction has made the table, with its key.
        has_ids: Whether it is one of related tables. A row that is replaced keeps its `_id`.
    """

    def __init__(
        self,
        database: Database,
        place: str,
        table: Table,
        columns: Sequence[Target],
        shared: Mapping[str, Target],
        added: pa.Schema,
        options: LoadOptions,
        is_new: bool,
        has_ids: bool,
    ) -> None:
        self._database, self._place, self._table = database, place, table
        self._added, self._options, self._is_new = added, options, is_new
        self._has_ids = has_ids
        for name in options.key:
            if name not in shared:
                raise SinkError(
                    f"{place}: the table has no column {name!r} for the key,"
                    " and its rows would have no value in a new one",
                    column=name,
                    hint=Phrase("name its columns in ", Remedy("key")),
                )
        self._key = [shared[name] for name in options.key]
        self._key_names = [target.name for target in self._key]
        self._shared = [target.name for target in shared.values()]
        self._index: str | None = None
        #: The columns that the rows lack, but for those that the database fills.
        self._missing: list[str] = []
        if self._key and not is_new:
            self._look_at_constraints(columns)

        self.stage_table, self._position = database.temporary_name(table), unused_name()
        self._plan = StagePlan(
            self.stage_table, self._position, table, self._shared, added, self._key, self._index
        )
        staged = database.create_stage(self._plan)
        self._position_target = next(t for t in staged if t.name == self._position)
        self.added_targets = [t for t in staged if t.name not in (self._position, *self._shared)]
        self._given = f"{database.quote(*self.stage_table)} AS given"
        self._joined = database.joined(self._plan)
        self._numbers = NumberTables(database, table)
        #: A table of the positions of the rows that replace one of the table's, if there are any.
        self._matches: str | None = None
        #: The ids of the rows that gave way to a later one with their key, if there are any.
        self.superseded_ids: Table | None = None

    def _look_at_constraints(self, columns: Sequence[Target]) -> None:
        primary_key, unique, self_filled = self._database.constraints(self._table)
        on_key = (index for index, names in unique.items() if names == set(self._key_names))
        self._index = next(on_key, None)
        is_numbered = self._has_ids and primary_key == [ID]
        if primary_key and not is_numbered and self._index is None:
            raise SinkError(
                f"{self._place}: the key of the table {'.'.join(self._table)!r} is"
                f" ({', '.join(primary_key)}), not ({', '.join(self._key_names)})",
                hint=Phrase(
                    "name that in ", Remedy("key"), ", or give the table a unique index on yours"
                ),
            )
        spoken_for = {*self._shared, *self_filled, *primary_key}
        self._missing = [target.name for target in columns if target.name not in spoken_for]

    def stage(self, targets: Sequence[Target], rows: pa.Table, first: int) -> None:
        """Takes encoded rows, of which the first has the number `first` in the input."""
        positions = pc.cumulative_sum(pa.repeat(1, rows.num_rows), start=first - 1)
        numbered = rows.append_column(self._position, positions)
        self._database.insert(self.stage_table, [*targets, self._position_target], numbered)

    def prepare(self) -> None:
        """Raises if the rows cannot be merged, and adds the new columns if they can."""
        if self._key:
            self._database.seal_stage(self._plan)
            self._settle_repeats()
        if not self._is_new:
            self._database.take_turn(self._table)
        if self._key and not self._is_new:
            self._check_collation()
            self._find_matches()
        if self._added:
            self._database.add_columns(self._table, self._added)

    def replaced_ids(self, numbers: NumberTables) -> Table | None:
        """For each row that replaces one, its id as `number`, and the other's as `held`."""
        if self._matches is None:
            return None
        pairs = f"SELECT given.{ID}, held.{ID} FROM {self._joined} ON {self._same_key()}"
        return numbers.make(pairs, "held")

    def finish(self, computed: Mapping[str, str]) -> None:
        """`computed` has expressions for the columns that do not get the stage's own values."""
        self._move_rows(computed)
        self._numbers.drop()
        self._database.drop_temporary(self.stage_table)

    def _move_rows(self, computed: Mapping[str, str]) -> None:
        database, names = self._database, [*self._shared, *self._added.names]
        given = {name: computed.get(name, self._column("given", name)) for name in names}
        kept = [*self._key_names, *([ID] if self._has_ids else [])]
        changes = {name: value for name, value in given.items() if name not in kept}
        if self._options.missing_columns == "null":
            changes |= dict.fromkeys(self._missing, "NULL")
        if self._matches and changes:
            database.update_from(self._plan, self._same_key(), changes)
        # Even for no rows, MariaDB wants a value for each column that has no default.
        if self._matches and self._count(self._matches) == self._count(self._given):
            return
        unmatched = f"WHERE {self._is_not_in(self._matches)}" if self._matches else ""
        query = f"SELECT {', '.join(given.values())} FROM {self._given} {unmatched}"
        database.insert_from(self._table, names, f"{query} ORDER BY {self._position}")

    # The checks

    def _settle_repeats(self) -> None:
        """In an upsert, only the last row with each key stays. Otherwise a repeat is an error."""
        exact = self._exact_key("given")
        if (repeat := self._first_repeat(exact)) is None:
            return
        if self._options.mode != "upsert":
            first, last = repeat
            raise self._error(
                last,
                f"is also that of row {first:,}",
                Phrase(Remedy("mode", "upsert"), " keeps the last row with each key"),
            )
        latest = self._numbers_table(
            f"SELECT max({self._position}) FROM {self._given} GROUP BY {', '.join(exact)}"
        )
        if self._has_ids:
            self.superseded_ids = self._numbers.make(
                f"SELECT {ID} FROM {self._given} WHERE {self._is_not_in(latest)}"
            )
        stage = self._database.quote(*self.stage_table)
        self._database.run(f"DELETE FROM {stage} WHERE {self._is_not_in(latest)}")

    def _check_collation(self) -> None:
        """Keys that only the table's index takes for the same must not replace each other."""
        lax = next((target for target in self._key if target.lax_collation), None)
        if lax is None or self._index is None:
            return
        why = f"but the collation of {lax.name!r}, {lax.lax_collation}, takes them for the same"
        hint = (
            "spell them alike if they are, and otherwise give the column the collation"
            " utf8mb4_0900_bin, or in MariaDB utf8mb4_nopad_bin"
        )
        if repeat := self._first_repeat(self._plain_key("given")):
            first, last = repeat
            other = f"{self._key_at(first)} of row {first:,}"
            raise self._error(last, f"differs from {other}, {why}", hint)
        for position, *held in self._database.rows(
            f"SELECT {self._position}, {self._key_texts('held')} FROM {self._joined}"
            f" ON {_equal(self._plain_key('held'), self._plain_key('given'))}"
            f" WHERE NOT ({self._same_key()}) ORDER BY 1 LIMIT 1"
        ):
            other = f"the table's {self._shown_key(held)}"
            raise self._error(int(position), f"differs from {other}, {why}", hint)

    def _find_matches(self) -> None:
        """Notes the rows whose key the table has, and raises for one that must replace nothing."""
        guarded = self._missing if self._options.missing_columns == "fail" else []
        cases = " ".join(
            f"WHEN {self._column('held', name)} IS NOT NULL THEN {number}"
            for number, name in enumerate(guarded)
        )
        matches = self._numbers_table(
            f"SELECT {self._position}, count(*), {f'min(CASE {cases} END)' if cases else 'NULL'}"
            f" FROM {self._joined} ON {self._same_key()} GROUP BY 1",
            "copies",
            "missing",
        )

        def first(column: str, condition: str) -> list[list[int]]:
            query = f"SELECT number, {column} FROM {matches} WHERE {condition} ORDER BY 1 LIMIT 1"
            return [list(map(int, row)) for row in self._database.rows(query)]

        for position, _ in first("copies", "TRUE"):
            if self._options.mode != "upsert":
                hint = Phrase("pass ", Remedy("mode", "upsert"), " to replace such rows")
                raise self._error(position, "is already in the table", hint)
            self._matches = matches
        for position, copies in first("copies", "copies > 1"):
            raise self._error(
                position,
                f"is that of {copies:,} rows of the table, which has no such key",
                Phrase("remove its repeats, or name more columns in ", Remedy("key")),
            )
        for position, number in first("missing", "missing IS NOT NULL"):
            keep, null = Remedy("missing_columns", "keep"), Remedy("missing_columns", "null")
            raise self._error(
                position,
                f"is that of a row with a value in {guarded[number]!r}, which the input lacks",
                Phrase("pass ", keep, " to leave such values, or ", null, " to clear them"),
                column=guarded[number],
            )

    def _first_repeat(self, key: Sequence[str]) -> tuple[int, int] | None:
        """The positions of two rows in which the expressions of `key` are equal."""
        for first, last in self._database.rows(
            f"SELECT min({self._position}), max({self._position}) FROM {self._given}"
            f" GROUP BY {', '.join(key)} HAVING count(*) > 1 ORDER BY 1 LIMIT 1"
        ):
            return int(first), int(last)
        return None

    # Parts of statements

    def _numbers_table(self, query: str, *more_columns: str) -> str:
        """Keeps a query's rows, each of which starts with a position, and gives their name."""
        return self._database.quote(*self._numbers.make(query, *more_columns))

    def _count(self, table: str) -> int:
        return int(self._database.rows(f"SELECT count(*) FROM {table}")[0][0])

    def _is_not_in(self, numbers_table: str) -> str:
        listed = f"SELECT 1 FROM {numbers_table} AS listed WHERE listed.number = {self._position}"
        return f"NOT EXISTS ({listed})"

    def _column(self, side: str, name: str) -> str:
        return f"{side}.{self._database.quote(name)}"

    def _plain_key(self, side: str) -> list[str]:
        return [self._column(side, name) for name in self._key_names]

    def _exact_key(self, side: str) -> list[str]:
        return [target.exact.format(self._column(side, target.name)) for target in self._key]

    def _same_key(self) -> str:
        """The plain comparison can use an index, and the exact one then decides."""

        def compared(side: str) -> list[str]:
            plain = [self._column(side, t.name) for t in self._key if not t.has_spellings]
            return list(dict.fromkeys([*plain, *self._exact_key(side)]))

        return _equal(compared("held"), compared("given"))

    # Messages

    def _key_texts(self, side: str) -> str:
        return ", ".join(map(self._database.as_text, self._plain_key(side)))

    def _shown_key(self, parts: Sequence[object]) -> str:
        pairs = zip(self._key_names, parts, strict=True)
        return f"({', '.join(f'{name}={str(part)[:80]!r}' for name, part in pairs)})"

    def _key_at(self, position: int) -> str:
        (parts,) = self._database.rows(
            f"SELECT {self._key_texts('given')} FROM {self._given}"
            f" WHERE {self._position} = {position}"
        )
        return self._shown_key(parts)

    def _error(self, position: int, fault: str, hint: str, column: str | None = None) -> SinkError:
        key = self._key_at(position)
        message = f"{self._place}, row {position:,}: the key {key} {fault}"
        return SinkError(message, column=column, text=key, hint=hint)


def _equal(left: Sequence[str], right: Sequence[str]) -> str:
    return " AND ".join(f"{one} = {other}" for one, other in zip(left, right, strict=True))
