"""Pipelines and the terminals that run them."""

from __future__ import annotations

import builtins
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypedDict, overload

from tamis import _arrow, _native
from tamis._progress import ProgressBar
from tamis._types import check_count, check_keywords, check_max_errors
from tamis.errors import Phrase, PlanError, Remedy, wrong_type
from tamis.sinks import CSVSink, JSONSink, ParquetSink, Sink, StorageOptions, Target
from tamis.stages import Row, Stage

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    import pyarrow as pa
    from duckdb import DuckDBPyConnection, DuckDBPyRelation
    from typing_extensions import Unpack

    from tamis.frame.dataframe import DataFrame
    from tamis.frame.session import Session
    from tamis.related import Tables
    from tamis.source import Source
    from tamis.splitting import Map


class RunOptions(TypedDict, total=False):
    """What every terminal takes."""

    #: By default, one for each core.
    threads: int | None
    #: A bar after a second's work. By default only on a terminal or in a notebook. A function is
    #: called instead with the bytes done, their total or None, and the rows read.
    progress: bool | Callable[[int, int | None, int], object] | None
    #: False runs the stages one by one, with the same result.
    optimize: bool
    #: Where bad records go. Without it, the first one stops the run.
    rejects: Sink | None
    #: More rejects than this fail the run. A share of the records, such as 0.01, is below 1.
    max_errors: float | None


class _Counts(NamedTuple):
    rows_read: int
    #: Rows of the input that hold no values.
    rows_skipped: int
    rows_filtered: int
    rows_rejected: int
    rows_written: int
    #: Made by `Explode` or by user code.
    rows_added: int
    bytes_read: int
    #: Files in a folder or an archive that are not of the source's format.
    files_skipped: int = 0


class Report(_Counts):
    """Where every row went: `rows_read + rows_added` is the sum of the other four counts.

    `to_dict()` gives them with the run's times, and with counts for each input file.
    """

    #: When the run began, as by `time.time()`, and its seconds. They are kept out of the tuple, so
    #: that the reports of equal runs are equal.
    _times: tuple[float, float] | None = None

    #: Each input file's `name`, `rows_read`, `rows_rejected` and `bytes`.
    files: Sequence[dict[str, Any]] = ()
    #: The files that were left out, since the sink's ledger has them.
    files_already_loaded: int = 0

    def _timed(self, began: float, seconds: float) -> Report:
        self._times = began, seconds
        return self

    def _with_files_of(self, run: _native.Run) -> Report:
        keys = ("name", "rows_read", "rows_rejected", "bytes")
        self.files = [dict(zip(keys, counts, strict=True)) for counts in run.files()]
        self.files_already_loaded = run.files_already_loaded()
        return self

    def to_dict(self) -> dict[str, Any]:
        """The counts, `start_time`, `end_time`, `duration` and `files`, as values that JSON has."""
        files = {"files_already_loaded": self.files_already_loaded, "files": list(self.files)}
        return {**self._asdict(), **times_as_dict(self._times), **files}


def times_as_dict(times: tuple[float, float] | None) -> dict[str, Any]:
    """A run's start and its seconds, as a report gives them. All are None if it has not begun."""
    from datetime import datetime, timezone

    if times is None:
        return dict.fromkeys(("start_time", "end_time", "duration"))
    began, seconds = times
    start, end = (
        datetime.fromtimestamp(moment, timezone.utc).isoformat(timespec="microseconds")
        for moment in (began, began + seconds)
    )
    return {"start_time": start, "end_time": end, "duration": round(seconds, 6)}


@contextmanager
def running(
    options: RunOptions, is_shard: bool = False, is_part: bool = False
) -> Iterator[_native.Run]:
    """One native run, with its progress bar."""
    check_keywords("the call", options, RunOptions.__annotations__)
    threads = options.get("threads")
    rejects = options.get("rejects")
    max_errors = options.get("max_errors")
    check_count("threads", threads, least=1)
    check_max_errors(max_errors)
    if rejects is not None and not isinstance(rejects, Sink):
        raise wrong_type('rejects= takes a sink, such as JSONSink("rejects.jsonl")', rejects)
    if max_errors is not None and rejects is None:
        limit, sink = Remedy("max_errors"), Remedy("rejects")
        raise PlanError(Phrase(limit, " needs ", sink, ", so that no bad record is lost"))
    progress = options.get("progress")
    bar = ProgressBar(forced=progress is True)
    if callable(progress):
        watcher: Callable[[int, int | None, int], object] | None = progress
    else:
        watcher = None if progress is False else bar.update
    native_rejects = None if rejects is None else rejects._to_native()
    try:
        optimize = options.get("optimize", True)
        yield _native.Run(threads, optimize, native_rejects, max_errors, watcher, is_shard, is_part)
    finally:
        bar.close()


def logged_write(source: Source, sink: Sink, write: Callable[[], Report]) -> Report:
    from tamis._log import logged

    if not isinstance(sink, Sink):
        raise wrong_type('write takes a sink, such as CSVSink("out.csv")', sink)
    with logged(lambda: f"{source!r} to {sink!r}", lambda: report._asdict()):
        report = write()
    return report


class Pipeline:
    """A source and its stages. It is immutable, reusable and lazy: only a terminal reads rows."""

    _stages: Stage = Stage()

    def __init__(self, source: Source, stages: Stage) -> None:
        self._origin = source
        self._stages = stages

    @property
    def _source(self) -> Source:
        return self._origin

    def _running(
        self, options: RunOptions, is_shard: bool = False
    ) -> AbstractContextManager[_native.Run]:
        return running(options, is_shard, self._source._is_part)

    @contextmanager
    def _giving_rows(self, options: RunOptions) -> Iterator[_native.Run]:
        """A run that gives its rows to the caller, which is often Tamis itself."""
        from tamis._log import logged  # late, to keep `import tamis` quick

        with (
            logged(lambda: repr(self._source), lambda: run.counts(), is_minor=True),
            self._running(options) as run,
        ):
            yield run

    def __or__(self, stage: Stage) -> Pipeline:
        if not isinstance(stage, Stage):
            return NotImplemented
        return Pipeline(self._source, self._stages | stage)

    def __repr__(self) -> str:
        return " | ".join((repr(self._source), *self._stages._shown))

    def _repr_html_(self) -> str:
        from tamis._display import pipeline_html

        return pipeline_html(repr(self._source), self._stages)

    def _to_native(self) -> _native.Pipeline:
        return self._source._native_pipeline(self._stages._specs)

    def to_arrow(self, **options: Unpack[RunOptions]) -> pa.Table:
        """Every row, as a `pyarrow.Table`."""
        with self._giving_rows(options) as run:
            return _arrow.table(self._to_native().to_table(run))

    def to_pandas(self, **options: Unpack[RunOptions]) -> pd.DataFrame:
        """Every row, in pandas' usual dtypes."""
        return _arrow.to_pandas(self.to_arrow(**options))

    @overload
    def to_polars(
        self, *, lazy: Literal[False] = False, **options: Unpack[RunOptions]
    ) -> pl.DataFrame: ...

    @overload
    def to_polars(self, *, lazy: Literal[True], **options: Unpack[RunOptions]) -> pl.LazyFrame: ...

    @overload
    def to_polars(
        self, *, lazy: bool, **options: Unpack[RunOptions]
    ) -> pl.DataFrame | pl.LazyFrame: ...

    def to_polars(
        self, *, lazy: bool = False, **options: Unpack[RunOptions]
    ) -> pl.DataFrame | pl.LazyFrame:
        """Every row, as a polars frame.

        With `lazy=True`, a `LazyFrame`. Each query on it is a run, of only the columns and the
        rows that it needs.
        """
        import polars as pl

        if lazy:
            from tamis.engines.to_polars import to_polars

            return to_polars(self, options)
        return pl.DataFrame(self.to_arrow(**options))

    def to_duckdb(
        self, connection: DuckDBPyConnection | None = None, **options: Unpack[RunOptions]
    ) -> DuckDBPyRelation:
        """A relation of `connection`, or of DuckDB's default one.

        Each query on it is a run, of only the columns and the rows that it needs.
        """
        from tamis.engines.to_duckdb import to_duckdb

        return to_duckdb(self, connection, options)

    def to_dask(self, *, parts: int | None = None) -> Any:
        """A Dask DataFrame, whose tasks each run a part of this on the current cluster.

        By default the number of `parts` follows from the sizes of the input and the cluster.
        """
        from tamis.engines.to_dask import to_dask

        return to_dask(self, parts)

    def to_ray(self, *, parts: int | None = None) -> Any:
        """A Ray Dataset, likewise."""
        from tamis.engines.to_ray import to_ray

        return to_ray(self, parts)

    def to_spark(self, spark: Any, *, parts: int | None = None, push_filters: bool = False) -> Any:
        """A DataFrame of the `SparkSession`, likewise.

        `push_filters=True` has Tamis apply Spark's filters. The result must then be used only once,
        since Spark would give any other use the same filtered rows.
        """
        from tamis.engines.to_spark import to_spark

        return to_spark(self, spark, parts, push_filters)

    def to_frame(self, session: Session | None = None) -> DataFrame:
        """A lazy `tamis.frame.DataFrame` of these rows, with their types."""
        # Frames are built on pipelines, so this import goes up a layer.
        from tamis.frame.readers import frame_of

        return frame_of(self, session)

    def collect(self, **options: Unpack[RunOptions]) -> list[Row]:
        """Every row, as a list of dicts."""
        with self._giving_rows(options) as run:
            return self._to_native().to_table(run).to_dicts()

    def head(self, n: int = 5, **options: Unpack[RunOptions]) -> pa.Table:
        """The first rows, in the schema of the whole input. `Limit` looks no further than them."""
        check_count("n", n)
        with self._giving_rows(options) as run:
            return _arrow.table(self._to_native().head(n, run))

    def iter_rows(self, **options: Unpack[RunOptions]) -> Iterator[Row]:
        """Dicts, streamed. Iterating the pipeline does the same with the default options."""

        def lists() -> Iterator[list[Row]]:
            with self._giving_rows(options) as run:
                batches = self._to_native().to_row_batches(run)
                yield from (table.to_dicts() for table in iter(batches.read, None))

        return _native.Items(lists())

    def __iter__(self) -> Iterator[Row]:
        return self.iter_rows()

    def to_batches(
        self, batch_size: int | None = None, **options: Unpack[RunOptions]
    ) -> pa.RecordBatchReader:
        """A streaming reader in bounded memory, which polars and DuckDB take directly."""

        def schema_then_tables() -> Iterator[Any]:
            with self._giving_rows(options) as run:
                batches = self._to_native().to_batches(run, batch_size)
                yield batches.schema()
                yield from iter(batches.read, None)

        check_count("batch_size", batch_size, least=1)
        items = schema_then_tables()
        reader = _arrow.stream(next(items), items)
        _READERS[reader] = self
        return reader

    def __arrow_c_stream__(self, requested_schema: object | None = None) -> object:
        return self.to_batches().__arrow_c_stream__(requested_schema)

    def count(self, **options: Unpack[RunOptions]) -> int:
        """The number of rows. Every check still runs."""
        with self._giving_rows(options) as run:
            return self._to_native().count(run)

    def describe(self, **options: Unpack[RunOptions]) -> pa.Table:
        """A row for each path, inside lists too: its type, its counts and some of its values."""
        with self._giving_rows(options) as run:
            return _arrow.table(self._to_native().describe(run))

    def schema(self, **options: Unpack[RunOptions]) -> pa.Schema:
        """The exact schema of the result, which may take a pass over the input."""
        with self._running(options) as run:
            return _arrow.schema(self._to_native().schema(run))

    def explain(self, analyze: bool = False, **options: Unpack[RunOptions]) -> str:
        """The stages as written, the fused scan, and each stage left outside it with the reason.

        `analyze=True` runs the pipeline and adds rows, bytes, time and the fast path's share.
        """
        return str(self._explanation(options, analyze).text)

    def _explanation(self, options: RunOptions, analyze: bool = False) -> _native.Explanation:
        with self._running(options) as run:
            return self._to_native().explain(analyze, run)

    def write(self, sink: Sink, **options: Unpack[RunOptions]) -> Report:
        """Streams every row to `sink`, which gets all of them or none."""
        return logged_write(self._source, sink, lambda: self._write(sink, options))

    def _write(
        self,
        sink: Sink,
        options: RunOptions,
        rows: _native.Pipeline | _native.Tables | None = None,
    ) -> Report:
        """Without a word in the log, for a write that is only a part of the user's run."""
        sink._check_distinct_from(options.get("rejects"))
        self._check_ledger_of(sink)
        began, clock = time.time(), time.monotonic()
        with self._running(options) as run:
            (rows or self._to_native()).write(sink._to_native(), run)
            report = Report(**run.counts())._with_files_of(run)
            return report._timed(began, time.monotonic() - clock)

    def _check_ledger_of(self, sink: Sink) -> None:
        if self._source._is_part and sink._to_native().skips_loaded():
            raise PlanError(
                Phrase(Remedy("skip_loaded"), " notes whole files, which a part does not read"),
                hint="write the whole pipeline",
            )

    def split(
        self, n: int, *, map: Map = builtins.map, rejects: bool = False, threads: int | None = None
    ) -> list[Pipeline]:
        """Up to `n` picklable pipelines with one schema, whose rows in order are the whole.

        Lines, row numbers and ids are those of the whole. What cannot be cut is one part.

        Args:
            map: Runs the tasks that read the input to find the cuts and the schema. It is called
                as the builtin is, so a pool's or a cluster's will do.
            rejects: True if the parts will be run with `rejects=`, so that a damaged file does
                not keep the input whole.
            threads: For each task; by default one for each core.
        """
        from tamis.splitting import Tasks, split

        return split(self, n, Tasks(map, rejects, threads))

    def tables(self, name: str | None = None) -> Tables:
        """Each list as a table of its own, with keys. `name` is that of the root table.

        Without `row_tag=` or `records=`, each document is a row of the root table.
        """
        # Each of the tables is a source, and so in a layer above this one.
        from tamis.related import Tables

        return Tables(self, name)

    def to_parquet(
        self,
        path: Target,
        compression: str | None = "zstd",
        *,
        storage_options: StorageOptions = None,
        **options: Unpack[RunOptions],
    ) -> Report:
        """Writes to a `ParquetSink`."""
        sink = ParquetSink(path, compression, storage_options=storage_options)
        return self.write(sink, **options)

    def to_csv(
        self,
        path: Target,
        delimiter: str | None = None,
        header: bool = True,
        *,
        storage_options: StorageOptions = None,
        **options: Unpack[RunOptions],
    ) -> Report:
        """Writes to a `CSVSink`."""
        sink = CSVSink(path, delimiter, header, storage_options=storage_options)
        return self.write(sink, **options)

    def to_json(
        self,
        path: Target,
        format: Literal["lines", "array"] | None = None,
        *,
        storage_options: StorageOptions = None,
        **options: Unpack[RunOptions],
    ) -> Report:
        """Writes to a `JSONSink`."""
        sink = JSONSink(path, format, storage_options=storage_options)
        return self.write(sink, **options)


#: The pipeline of each reader that `to_batches` has given.
_READERS: weakref.WeakKeyDictionary[Any, Pipeline] = weakref.WeakKeyDictionary()


def origin_of(rows: Any) -> Pipeline | None:
    """The pipeline whose rows these are, even if they come through a pyarrow reader."""
    if hasattr(type(rows), "read_next_batch") and rows in _READERS:
        return _READERS[rows]
    return as_pipeline(rows)


def as_pipeline(rows: Any) -> Pipeline | None:
    """A pipeline itself, or the rows of a frame as one. None for anything else."""
    if isinstance(rows, Pipeline):
        return rows
    # Asked of the class, since an instance may take any attribute for a column.
    is_frame = hasattr(type(rows), "_as_source")
    return rows._as_source() if is_frame else None
