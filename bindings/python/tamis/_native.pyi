from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar, NoReturn, final

from typing_extensions import Self

__all__ = [
    "Batches",
    "Checked",
    "Checks",
    "DatabaseError",
    "Explanation",
    "Frame",
    "Graph",
    "Input",
    "Items",
    "KeptSheets",
    "Location",
    "MySQLConnection",
    "Pipeline",
    "PostgresRows",
    "Records",
    "Rows",
    "Run",
    "SQLiteConnection",
    "Schema",
    "Sink",
    "Source",
    "Table",
    "Tables",
    "TemporaryFolder",
    "TextReader",
    "TooManyRejects",
    "Value",
    "Workbook",
    "__version__",
    "check_cancelled",
    "fail_at_exit",
    "first_bytes",
    "is_locked",
]

__version__: str

def fail_at_exit() -> None:
    """Makes the exit status 1, once Python has run its exit handlers and flushed its files."""

@final
class Schema:
    def type_names(self) -> list[str]: ...
    def __arrow_c_schema__(self) -> object: ...

@final
class Table:
    def __new__(cls, data: object) -> Self: ...
    def __arrow_c_stream__(self, requested_schema: object | None = None) -> object: ...
    def to_dicts(self) -> list[dict[str, Any]]: ...
    def with_json_in_cells(self, json_text: Sequence[str]) -> Table:
        """A nested column with JSON text at one of these paths becomes its JSON, as text."""

@final
class Location:
    """A path, a URL or a connection string. Its `str` and `repr` never show a secret."""

    def __new__(cls, text: str) -> Self: ...
    def __getnewargs__(self) -> tuple[str]: ...
    def hide_in(self, message: str) -> str:
        """What a client said about it, without its secrets in any spelling."""
    @staticmethod
    def hide_all_in(text: str) -> str:
        """A message or a query, without the secrets of any location in it."""
    @staticmethod
    def hide_around_data(message: str) -> str:
        """A message that quotes data, without secrets, but with the rest of a link's query."""

@final
class TemporaryFolder:
    """The folder is removed if a signal kills the process before `release` is called."""

    def __new__(cls, path: str) -> Self: ...
    def release(self) -> None: ...

@final
class Input:
    def __new__(
        cls, items: Sequence[Any], storage_options: dict[str, str], folder: str | None = None
    ) -> Self:
        """Relative paths start from `folder`, or else from the working folder of this moment."""
    def keys(self, hive_partitioning: bool | None) -> list[str]:
        """The names of the columns that its folders make."""
    def of_format(self, format: str | None) -> Input:
        """Takes the files of that format from folders and archives, or of any that is built in."""
    def formats(self) -> list[tuple[str, int]]:
        """How many files each format has, if they were chosen by their extensions."""
    def pinned(self) -> Input:
        """The files as they are when they are first needed. Reading a changed one is an error."""
    def head(self, size: int = 8192, encoding: str | None = None) -> tuple[str, bytes]: ...
    def open_text(self, encoding: str | None = None) -> TextReader:
        """The first file's text as UTF-8, after any decompression and byte order mark."""
    def parquet_has_nulls(self) -> dict[str, bool]: ...
    def parquet_metadata(self) -> dict[str, str]: ...
    def reads_once(self) -> bool: ...
    def names(self) -> list[str]: ...
    def sheets(self, encoding: str | None = None) -> list[tuple[str, bool]]: ...
    @staticmethod
    def remove(url: str, storage_options: dict[str, str]) -> None:
        """Deletes one object from a store, if it is there."""

@final
class KeptSheets:
    """As the option `kept_sheets`, it lets sources of the same cells unpack a workbook once."""

    def __new__(cls) -> Self: ...

@final
class TextReader:
    def read(self, size: int) -> bytes:
        """Empty at the end."""

@final
class Source:
    def split(self, most: int, tasks: Callable[[list[str]], list[str]], run: Run) -> list[str]:
        """Consecutive shards, each for `part` in any process; none if it cannot be cut. `tasks`
        is given questions, a few times, and has `answer` called for each."""
    def answer(self, question: str, run: Run) -> str: ...
    def stored_bytes(self) -> int | None:
        """The size of its files by their listing, if it has any."""
    def part(self, shard: str) -> Source:
        """It gives the schema, spellings, lines and positions of a whole run."""
    @staticmethod
    def of_files(format: str, input: Input, options: dict[str, Any]) -> Source: ...
    @staticmethod
    def of_table(name: str, table: object, options: dict[str, Any]) -> Source: ...
    @staticmethod
    def of_python(adapter: object, options: dict[str, Any]) -> Source:
        """Beside a file source's options: `first_row`, the rows that come before these in line
        numbers and positions; `nulls_are_absent`; `nested_as_json`; and `one_pass`.

        With that, `read()` is called once in each run. Whenever the first `n` records (bad ones
        too) are durable in a sink, its result's `commit(n)` is called, and its `close()` when the
        run is over. With `endless` too, that is also tried after each batch that is written.
        With `forgets` too, later runs will not read those records, so no file is replaced.

        The adapter's `files`, if it has any, are the paths that it reads.

        Each run sets the adapter's `threads` before it calls `columns()`."""

class DatabaseError(Exception): ...

def check_cancelled() -> None:
    """Raises after Ctrl-C, or if the run that called this thread's source or sink is cancelled."""

def first_bytes(path: str, size: int) -> bytes:
    """Empty for anything but a file that can be read. It releases no lock of this process."""

def is_locked(path: str) -> bool:
    """Whether anything, in this process or another, holds a lock on the file."""

@final
class SQLiteConnection:
    """It has a thread of its own. A statement only starts, and discards earlier replies."""

    def __new__(cls, path: str, writing: bool) -> SQLiteConnection: ...
    def fetch(self, statement: str, bound: Sequence[object]) -> None:
        """The reply is a list of tuples."""
    def stream(self, query: str, bound: Sequence[object], types: Sequence[object]) -> None:
        """The replies are tables."""
    def insert(self, head: str, rows: object) -> None: ...
    def reply(self) -> Any:
        """Waits for the next. None once there are no more."""
    def close(self) -> None: ...

@final
class PostgresRows:
    """The binary format of COPY."""

    HEADER: ClassVar[bytes]
    TRAILER: ClassVar[bytes]
    @staticmethod
    def decode(data: bytes, types: Sequence[object]) -> Table: ...
    @staticmethod
    def encode(rows: object) -> list[bytes]: ...

@final
class MySQLConnection:
    """Its `DatabaseError` has two arguments: MySQL's number for it, and the message."""

    def __new__(cls, login: object) -> MySQLConnection: ...
    def fetch(self, statement: str) -> list[list[str | None]]: ...
    def describe(self, query: str) -> list[tuple[Any, ...]]:
        """The columns of a query that gives no rows."""
    def insert(self, head: str, rows: object) -> None: ...
    def stream(self, query: str) -> None:
        """Starts a query. Numbers keep their types, and all else is bytes."""
    def reply(self) -> Table | None:
        """Waits for the query's next rows. None says that there are no more."""
    def close(self) -> None: ...

@final
class Sink:
    @staticmethod
    def of_file(format: str, target: object, options: dict[str, Any]) -> Sink: ...
    @staticmethod
    def of_python(
        open: Callable[[Schema], object],
        *,
        database: str | None = None,
        replaced_table: str | None = None,
        open_tables: Callable[[list[tuple[str, int | None, Schema, list[str], str]]], object]
        | None = None,
        has_tables: Callable[[list[str]], list[bool]] | None = None,
        loaded_files: Callable[[str | None], Sequence[tuple[str, int, str, str, int]]]
        | None = None,
    ) -> Sink:
        """`open` gives an object with `write(Table)`, `commit()`, `abort()`, and `checkpoint()`,
        which says whether it has made the rows so far durable. `database` is the file that it
        writes to, and `replaced_table` an address, as a source's adapter has in `table`.

        `open_tables` takes a `Tables.layout`, and its object has `write(index, Table)`, with ids
        from 1. Either object may have `prepare()`, for the part of a commit that can still be
        cancelled. `loaded_files` gives the ledger of the related tables with that root, or of the
        one table: each file with its size, stamp, digest and rows. The object then has
        `note_loaded(entries)`, which is called before `prepare`."""
    def skips_loaded(self) -> bool: ...
    def has_file_of(self, other: Sink) -> bool: ...
    def is_matched_by(self, input: Input) -> bool:
        """Whether a glob of `input` will match its file, once that has been made."""
    def replaces(self, input: Input) -> bool: ...

@final
class Workbook:
    """Sheets in memory, which several runs fill."""

    def __new__(cls) -> Self: ...
    def sink(self, options: dict[str, Any]) -> Sink:
        """A place for a table, with the options of the format "sheet" of `Sink.of_file`."""
    def save(self, target: object, options: dict[str, Any], run: Run) -> None:
        """Writes the file, whole or not at all, and leaves this empty."""

@final
class Run:
    def __new__(
        cls,
        threads: int | None,
        optimize: bool,
        rejects: Sink | None,
        max_errors: float | None,
        watcher: Callable[[int, int | None, int], object] | None,
        is_shard: bool = False,
        is_part: bool = False,
    ) -> Self:
        """The runs of shards are judged together. To reject every row of one, or of any other part
        of a larger input, is no failure."""
    def cancel(self) -> None: ...
    def reads(self, input: Input) -> None:
        """Notes the files that other processes read for this run, which its sinks must spare."""
    def counts(self) -> dict[str, int]: ...
    def rows_scanned(self) -> int:
        """The rows that a frame's run has read of its inputs, in all its passes."""
    def files(self) -> list[tuple[str, int, int, int]]:
        """For a run that writes: each file's name, rows read, rows rejected and size."""
    def files_already_loaded(self) -> int: ...

@final
class Tables:
    def __new__(cls, pipeline: Pipeline, name: str | None) -> Self: ...
    def layout(self, run: Run) -> list[tuple[str, int | None, Schema, list[str], str]]:
        """Each table's name, parent, schema, columns of JSON and path."""
    def names_at_start(self, run: Run) -> list[str]: ...
    def explain(self, run: Run) -> Explanation: ...
    def source(self, name: str) -> Source: ...
    def to_tables(self, run: Run) -> list[tuple[str, Table]]: ...
    def write(self, sink: Sink, run: Run) -> None: ...

@final
class TooManyRejects:
    """Why the rejects of all its shards fail a run."""

    @staticmethod
    def more_than(most: int) -> TooManyRejects: ...
    @staticmethod
    def at_end(counts: Any, max_share: float | None) -> TooManyRejects | None:
        """Judges the `Report` of a run that has read everything."""
    def raise_at(self, details: str) -> NoReturn:
        """Raises what a run in one process would, at the shard's reject with these `details`."""

@final
class Explanation:
    """A pipeline's plan. Text that names an option is a `Phrase`."""

    @property
    def text(self) -> str: ...
    @property
    def input(self) -> list[str]:
        """What the source says of its input: the format, and whatever was detected."""

@final
class Batches:
    def schema(self) -> Schema: ...
    def read(self) -> Table | None: ...

@final
class Items:
    """The items of one list after another. Threads can share it, and each item goes to one."""

    def __new__(cls, lists: Iterator[list[Any]]) -> Self: ...
    def __iter__(self) -> Self: ...
    def __next__(self) -> Any: ...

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
    def describe(self, run: Run) -> Table: ...
    def schema(self, run: Run) -> Schema: ...
    def write(self, sink: Sink, run: Run) -> None: ...
    def explain(self, analyze: bool, run: Run) -> Explanation: ...
    def guess(self, run: Run) -> Schema:
        """The schema by the start of the input."""

@final
class Records:
    """A batch, as the stage "process" hands it to `adapter.process(records, stop_at_failure)`.

    The stage's options are `stage` ("Validate" or "Pipe"), `shown` and `notes` for `explain`,
    `batch_rows`, and `columns`, the `(name, shape)` that every result starts with. A shape is an
    Arrow type's name, `("list", shape)`, `("struct", [(name, shape)])`, "datetime" (with a zone or
    without, as the values are), or None for whatever they are. Unless `closed` is set, results
    may have more columns; if it is and every shape is exact, nothing is spooled.

    `process` returns `(checked, rows, origins, failures, added)`:

    - With a `Checked`, the candidates are its rows, and `rows` has a replacement for each undecided
      one. With None, the candidates are `rows`. Either way a None among `rows` leaves.
    - `origins` has the number in the batch of each candidate's record; None if they are the same.
    - `failures` are `(record, column, message, raw, cause)`; `raw=None` keeps the record's text.
    - `added` counts the rows that user code made.

    A row with a value that its column cannot hold becomes a failure. An adapter that has
    `refused(places)` is then told the numbers of those rows among the candidates.
    """

    def __len__(self) -> int: ...
    @property
    def nulls_are_absent(self) -> bool:
        """Whether a None in `dicts` is an empty cell or an absent element."""
    @property
    def has_elements(self) -> bool: ...
    @property
    def child_elements(self) -> list[str] | None:
        """The names beside a `#text` that are no attributes. None if no element has a `#text`."""
    def misspelt(self, keys: Sequence[str]) -> list[tuple[str, str]]:
        """Each header that was meant to be one of `keys`, with that key."""
    def positions(self) -> list[int]:
        """The number of each row's record in the whole input, from 0."""
    def dicts(self, rows: Sequence[int] | None = None) -> list[dict[str, Any]]:
        """New dicts. What comes straight from JSON is as `json.loads` gives it, absences too."""

@final
class Checks:
    """Tests by column that pass only values whose fate in Pydantic is certain.

    A field is a dict of `name` (in the result), `keys` (in the input; the first present counts)
    and `kind`: "str", "int", "float", "bool", "date", "datetime", "decimal", or None for a value
    that is always in doubt. Optional: `strict`, `nullable`, `default` (used if the field is absent;
    without the key that is in doubt), `ge`, `gt`, `le`, `lt` (ints, floats, or text for the last
    three kinds), `min_length`, `max_length`, `pattern` (searched, by Rust's regex), `choices` (of
    str or int), and `trimmed` (text with white space at an end is in doubt).

    With `alone`, a row that has any other key is in doubt.
    """

    def __new__(cls, fields: Sequence[dict[str, Any]], alone: bool) -> Self: ...
    def apply(self, rows: Records | list[dict[str, Any]], nulls_are_absent: bool) -> Checked:
        """With `nulls_are_absent`, a None takes its field's default if there is one."""

@final
class Checked:
    @property
    def undecided(self) -> list[int]: ...
    def dicts(self) -> list[dict[str, Any]]:
        """Each row's validated values, which mean nothing where it is undecided."""

@final
class Graph:
    """Nodes `(kind, subject, options)`, and edges `(node, outlet, node, inlet)` between them.

    It raises `BuildError` for a port that is open or wired twice, a cycle, or known types that do
    not fit. An element is a row of the one column "value", and a tuple is a struct in it.

    Sources: "range" `(start, stop, step)`; "iter" (an iterable, iterated anew in each run);
    "pipeline" (a `Pipeline`; option `schema`, if known); "inlet" (a `Schema` or None), which stands
    for what a flow will be given and cannot run.

    Flows: "stages" (a list of stages' specs: "with", "filter", "select", "drop", "rename", "cast",
    "flatten", "require_absent", or "map_batches" with its `output_schema`); "map", "filter" and
    "flat_map" (a function of an element; option `batch_size`); "take" and "drop" (a count).

    Junctions, whose subject is their number of branches: "broadcast", "balance", "partition"
    (option `by`, an expression's node that gives each row's outlet), "merge", "concat",
    "interleave" (options `segment_size`, `eager_close`) and "zip".

    Sinks: "collect" (a list of elements), "table" (a `Table`), "sum" and "product" (subject: the
    initial number), "count", "count_batches", "ignore", and "write" (a `Sink`; the rows written).
    """

    def __new__(
        cls,
        nodes: Sequence[tuple[str, Any, dict[str, Any]]],
        edges: Sequence[tuple[int, int, int, int]],
    ) -> Self: ...
    def schemas(self) -> list[Schema | None]:
        """What leaves each node, or enters a sink, where that is known without running."""
    def run(self, run: Run, metered: bool) -> tuple[list[Any], list[dict[str, int]]]:
        """Each node's result (None but for sinks) and, if `metered`, its `rows_in`, `rows_out`,
        `batches_in`, `batches_out`, `processing_time_ns`, `backpressure_stall_time_ns` and
        `queue_depth`. Unmetered, neighbouring flows are fused, into the scan where there is one.

        It blocks without the GIL, and commits the sinks only once every branch has ended. Errors
        and the run's rejects are those of pipelines, with a user's exception as the cause."""

@final
class Value:
    """A column of some `Rows`, not yet computed. It is also a column of any filter, sort, slice
    or explode of them. NaN is null everywhere."""

    def schema(self) -> Schema:
        """One field, of the type that the start of each input suggests. It reads nothing."""
    def spells_numbers(self) -> bool:
        """Whether it is uncast text that pandas would have read as numbers."""

@final
class Rows:
    """An ordered set of rows. It is immutable, and nothing is computed until a `Frame` runs.

    Every method first `adopt`s the values that it is given.
    """

    @staticmethod
    def start(pipeline: Pipeline, ordered: bool) -> tuple[Rows, list[tuple[str, Value]], bool]:
        """A pipeline's rows, the columns at its start, and whether those are all."""
    def all_columns(self) -> list[tuple[str, Value]]:
        """Of a `start`: a new value for every column, which may take a pass over the input."""
    @staticmethod
    def concat(parts: Sequence[Rows]) -> Rows: ...
    def stack(self, values: Sequence[Value | None]) -> Value:
        """Of a `concat`: one value of each part, None for nulls, in the type that holds all."""
    @property
    def ordered(self) -> bool:
        """False from an unordered scan until a `sort` or a sorted `group`."""
    @property
    def known_count(self) -> int | None:
        """How many rows there are, if that takes no run."""
    def may_change(self, values: Sequence[Value]) -> bool:
        """Whether two runs could give other rows or values, as those of a database can."""
    def adopt(self, value: Value) -> Value:
        """The value for these rows. One of another filter, sort or slice of the same rows is
        lined up by row, and null where it has none. Any other raises `AlignmentError`."""
    def apply(self, node: tuple[Any, ...], arguments: Sequence[Value], label: str) -> Value:
        """A `tamis.Expr._node` over `col("0")`, `col("1")` and so on. `label` names it in errors.

        Beside those of `tamis.expr` there are functions for pandas' sake, such as "round_scaled",
        "count_matches" and "refuse_null". The Rust enum `Function` lists all."""
    def noted(self, value: Value, note: str) -> Value:
        """The same value. `explain` shows `note` for every frame that depends on it."""
    def window(
        self, function: str, value: Value | None, keys: Sequence[Value], options: dict[str, Any]
    ) -> Value:
        """A function of the rows in order, apart for each group of `keys`; null is a key too.

        "position" (from 0, no value); "cumsum", "cumprod", "cummin", "cummax" (`skipna`);
        "shift" (`periods`); "rank" (`method`, `ascending`, `na_option`, `pct`).

        Over the last `window` rows, or ticks if `by_time`, or all so far if it is None
        (`min_periods`, `center`, `closed`): "count", "nunique", "sum", "mean", "min", "max",
        "first", "last", "median", "skew", "kurt", "corr"; "std", "var", "cov" (`ddof`); "quantile"
        (`q`, `interpolation`); "rank_of_last" (`method`, `ascending`, `pct`). With decaying weights
        (`alpha`, `step` in ticks, `adjust`, `ignore_na`, `min_periods`): "ewm_sum", "ewm_mean",
        "ewm_cov" (`bias`). A second column of floats, or the ticks, go in a "tuple" after the
        value."""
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
        "var" (`ddof`), "median", "quantile" (`q`), "first", "last", "any", "all", "skew", "kurt";
        "list" (in order, nulls too) and "inversions" (pairs of rows whose values descend). With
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
    def for_json(self) -> Frame:
        """The same, but a column whose values clash is their JSON text."""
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
