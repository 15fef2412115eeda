from collections.abc import Callable, Sequence
from typing import Any, final

from typing_extensions import Self

__all__ = [
    "Batches",
    "Frame",
    "Input",
    "Pipeline",
    "Rows",
    "Run",
    "Schema",
    "Sink",
    "Source",
    "Table",
    "Value",
    "__version__",
]

__version__: str

@final
class Schema:
    def __arrow_c_schema__(self) -> object: ...

@final
class Table:
    def __arrow_c_stream__(self, requested_schema: object | None = None) -> object: ...
    def to_dicts(self) -> list[dict[str, Any]]: ...

@final
class Input:
    def __new__(cls, items: Sequence[Any]) -> Self: ...
    def head(self) -> tuple[str, bytes]: ...
    def reads_once(self) -> bool: ...

@final
class Source:
    @staticmethod
    def of_files(format: str, input: Input, options: dict[str, Any]) -> Source: ...
    @staticmethod
    def of_python(adapter: object, options: dict[str, Any]) -> Source: ...

@final
class Sink:
    @staticmethod
    def of_file(format: str, target: object, options: dict[str, Any]) -> Sink: ...
    @staticmethod
    def of_python(open: Callable[[Schema], object]) -> Sink: ...

@final
class Run:
    def __new__(
        cls,
        threads: int | None,
        optimize: bool,
        rejects: Sink | None,
        max_errors: int | None,
        watcher: Callable[[int, int | None, int], object] | None,
    ) -> Self: ...
    def cancel(self) -> None: ...
    def counts(self) -> dict[str, int]: ...

@final
class Batches:
    def schema(self) -> Schema: ...
    def read(self) -> Table | None: ...

@final
class Pipeline:
    def __new__(cls, source: Source, stages: Sequence[tuple[str, Any, dict[str, Any]]]) -> Self: ...
    @staticmethod
    def check_stage(spec: tuple[str, Any, dict[str, Any]]) -> None: ...
    def to_table(self, run: Run) -> Table: ...
    def head(self, rows: int, run: Run) -> Table: ...
    def to_batches(self, run: Run, batch_size: int | None) -> Batches: ...
    def to_row_batches(self, run: Run) -> Batches: ...
    def count(self, run: Run) -> int: ...
    def schema(self, run: Run) -> Schema: ...
    def write(self, sink: Sink, run: Run) -> None: ...
    def explain(self, analyze: bool, run: Run) -> str: ...

@final
class Value:
    """A column of some `Rows`, not yet computed. It is also a column of any filter, sort, slice
    or explode of them. NaN is null everywhere."""

@final
class Rows:
    """An ordered set of rows. It is immutable, and nothing is computed until a `Frame` runs.

    Every method first `adopt`s the values that it is given.
    """

    @staticmethod
    def scan(pipeline: Pipeline, ordered: bool) -> tuple[Rows, list[tuple[str, Value]]]:
        """A pipeline's rows and columns. Only the names are found now."""
    @staticmethod
    def concat(parts: Sequence[Rows]) -> Rows: ...
    def stack(self, values: Sequence[Value | None]) -> Value:
        """Of a `concat`: one value of each part, None for nulls, in the type that holds all."""
    @property
    def ordered(self) -> bool:
        """False from an unordered scan until a `sort` or a sorted `group`."""
    def adopt(self, value: Value) -> Value:
        """The value for these rows. One of another filter, sort or slice of the same rows is
        lined up by row, and null where it has none. Any other raises `AlignmentError`."""
    def apply(self, node: tuple[Any, ...], arguments: Sequence[Value], label: str) -> Value:
        """A `tamis.Expr._node` over `col("0")`, `col("1")` and so on. `label` names it in errors.

        Beside those of `tamis.expr` there are the functions "truncate" and "round_scaled",
        which is numpy's rounding."""
    def window(
        self, function: str, value: Value | None, keys: Sequence[Value], options: dict[str, Any]
    ) -> Value:
        """A function of the rows in order, apart for each group of `keys`; null is a key too.

        "position" (from 0, no value); "cumsum", "cumprod", "cummin", "cummax" (`skipna`);
        "shift" (`periods`); "rank" (`method`, `ascending`, `na_option`, `pct`); and "count",
        "sum", "mean", "min", "max", "std", "var", "median" over the last `window` rows, or all so
        far if that is None (`min_periods`, `center`, `ddof`)."""
    def lookup(
        self, keys: Sequence[Value], other: Rows, other_keys: Sequence[Value], value: Value
    ) -> Value:
        """`value` from the one row of `other` with equal keys; null matches null."""
    def filter(self, mask: Value) -> Rows: ...
    def first_of_each(self, keys: Sequence[Value]) -> Rows: ...
    def sort(self, keys: Sequence[tuple[Value, bool, bool]]) -> Rows:
        """A stable sort by `(value, ascending, nulls_first)`."""
    def slice(self, offset: int, count: int | None) -> Rows: ...
    def explode(self, value: Value) -> tuple[Rows, Value]: ...
    def require_empty(self, other: Rows, error: str, message: str) -> Rows:
        """These rows, but a run raises `error` (such as "KeyError") if `other` has any."""
    def group(self, keys: Sequence[Value], sort: bool, dropna: bool) -> tuple[Rows, list[Value]]:
        """One row for each group, and its keys. With no keys there is exactly one row."""
    def aggregate(self, function: str, value: Value | None, options: dict[str, Any]) -> Value:
        """Of a `group`, over a value of the rows that were grouped, skipping nulls.

        "size" (no value), "count", "nunique", "sum" (`min_count`), "mean", "min", "max", "std" and
        "var" (`ddof`), "median", "quantile" (`q`), "first", "last", "any", "all". With
        `skipna=False` a null makes the result null."""
    def join(
        self,
        right: Rows,
        how: str,
        left_keys: Sequence[Value],
        right_keys: Sequence[Value],
        sort: bool,
        validate: str | None,
    ) -> Rows:
        """pandas' merge, in its order: "inner", "left", "right", "outer" or "cross"."""
    def left(self, value: Value) -> Value:
        """Of a `join`: a value of its left side."""
    def right(self, value: Value) -> Value: ...
    def key(self, number: int) -> Value:
        """Of a `join`: a key, from whichever side has it."""

@final
class Frame:
    """Named values of some rows. `settings` are `memory_limit` in bytes and `temp_directory`."""

    def __new__(
        cls, rows: Rows, columns: Sequence[tuple[str, Value]], settings: dict[str, Any]
    ) -> Self: ...
    @staticmethod
    def tables_in(query: str) -> list[str]:
        """The names that a query reads from, as written."""
    @staticmethod
    def sql(
        query: str, tables: Sequence[tuple[str, Frame]], settings: dict[str, Any]
    ) -> tuple[Source, bool]:
        """One SELECT as a source, and whether it has an ORDER BY."""
    def source(self) -> Source:
        """It reads in order. Its `schema` terminal gives the exact types without running it."""
    def explain(self, mode: str, run: Run) -> str:
        """ "logical", "optimized", "physical" or "analyze"."""
