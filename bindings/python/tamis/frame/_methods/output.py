"""Making a frame of Python's objects, and running one to convert it, write it or see its plan.

`write*` write as pipelines do. `**options` are those of a pipeline's terminal, such as `progress=`.
"""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from tamis.frame import _chunks, _constructors, _output, _run
from tamis.frame._arguments import check_choice
from tamis.frame._methods.base import Base, SeriesBase
from tamis.frame._methods.saving import FrameSaving, Saving
from tamis.frame._wrapping import as_frame, lazy
from tamis.frame._writing import binary
from tamis.pipeline import Pipeline, Report, RunOptions
from tamis.sinks import CSVSink, ParquetSink, Sink, StorageOptions, Target

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    import pyarrow as pa
    from typing_extensions import Self, Unpack


class Output(Base):
    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the collected result, and loads as a frame of the default session."""
        return lazy, (self.collect(),)

    def to_dict(self, *args: Any, **kwargs: Any) -> Any:
        """pandas' `to_dict` of the collected result, with any of its arguments."""
        return self.collect().to_dict(*args, **kwargs)

    def to_arrow(self, **options: Unpack[RunOptions]) -> pa.Table:
        """The result as pyarrow's table, with the declared index in front."""
        return self._as_source().to_arrow(**_run.run_options(self._plan, options))

    def to_polars(
        self, *, lazy: bool = False, **options: Unpack[RunOptions]
    ) -> pl.DataFrame | pl.LazyFrame:
        """The result as polars' frame or `LazyFrame`, with the declared index in front."""
        return self._as_source().to_polars(lazy=lazy, **_run.run_options(self._plan, options))

    def to_duckdb(self, connection: Any = None, **options: Unpack[RunOptions]) -> Any:
        """The result as a DuckDB relation, which each query computes as far as it needs."""
        return self._as_source().to_duckdb(connection, **_run.run_options(self._plan, options))

    def to_dask(self, *, parts: int | None = None) -> Any:
        """The result as a Dask DataFrame. It is computed here, and sent to the cluster in parts."""
        return self._as_source().to_dask(parts=parts)

    def to_ray(self, *, parts: int | None = None) -> Any:
        """The result as a Ray Dataset, likewise."""
        return self._as_source().to_ray(parts=parts)

    def to_spark(self, spark: Any, *, parts: int | None = None) -> Any:
        """The result as a DataFrame of the `SparkSession`, likewise."""
        return self._as_source().to_spark(spark, parts=parts)

    def split(self, n: int, **options: Any) -> list[Pipeline]:
        """As `Pipeline.split`. A frame is one part, whose pickle holds its rows."""
        return self._as_source().split(n, **options)

    def to_arrow_batches(
        self, batch_size: int | None = None, **options: Unpack[RunOptions]
    ) -> pa.RecordBatchReader:
        """A streaming reader."""
        source = self._as_source()
        return source.to_batches(batch_size, **_run.run_options(self._plan, options))

    def __arrow_c_stream__(self, requested_schema: object | None = None) -> object:
        return self.to_arrow_batches().__arrow_c_stream__(requested_schema)

    def persist(self, name: str | None = None, **options: Unpack[RunOptions]) -> Self:
        """Runs now and keeps the rows in memory. With a name, the session's SQL can read them."""
        plan = _output.persist(self._plan, options)
        if name is not None:
            plan.session.register(name, as_frame(plan))
        return self._of(plan)

    def explain(self, mode: str = "all") -> str:
        """The "logical", "optimized" or "physical" plan, or "all". "analyze" runs it as well."""
        return _output.explain(self._plan, mode)

    def explain_write(self, path: Target, *, compression: str | None = "snappy") -> str:
        """What `write_parquet` would run. Nothing is written."""
        return f"write: {ParquetSink(path, compression)!r}\n{self.explain('physical')}"

    def profile(self) -> _output.ProfileResult:
        """Runs the frame, discards its rows, and measures that."""
        return _output.profile(self._plan)

    def write(self, sink: Sink, **options: Unpack[RunOptions]) -> Report:
        """Streams every row to any sink."""
        return _output.write(self._plan, sink, options)

    def write_parquet(
        self,
        path: Target,
        *,
        compression: str | None = "snappy",
        overwrite: bool = False,
        storage_options: StorageOptions = None,
        **options: Unpack[RunOptions],
    ) -> Report:
        """Writes a file. Only `overwrite=True` replaces one."""
        sink = ParquetSink(path, compression, storage_options=storage_options)
        if not overwrite:
            binary.require_absent(sink, storage_options)
        return self.write(sink, **options)

    def write_csv(
        self,
        path: Target,
        *,
        sep: str = ",",
        header: bool = True,
        storage_options: StorageOptions = None,
        **options: Unpack[RunOptions],
    ) -> Report:
        """Writes or replaces a file, with the declared index in front."""
        return self.write(CSVSink(path, sep, header, storage_options=storage_options), **options)


class FrameOutput(Output, FrameSaving):
    @classmethod
    def from_dict(
        cls,
        data: Mapping[Any, Any],
        orient: str = "columns",
        dtype: Any = None,
        columns: Any = None,
    ) -> Self:
        """Of a dict whose values are the "columns", or with "index" the rows; or a "tight" one."""
        check_choice("orient", orient.lower(), "columns", "index", "tight")
        if orient.lower() != "columns":
            given = {"orient": orient, "dtype": dtype, "columns": columns}
            return cls._of(
                _constructors.by_pandas(lambda pd: pd.DataFrame.from_dict, data, **given)
            )
        if columns is not None:
            raise ValueError("cannot use columns parameter with orient='columns'")
        return cls._of(_constructors.of_frame(data, None, None, dtype))

    @classmethod
    def from_records(
        cls,
        data: Any,
        index: Any = None,
        exclude: Any = None,
        columns: Any = None,
        coerce_float: bool = False,
        nrows: int | None = None,
    ) -> Self:
        """Of tuples, dicts or a structured array. `index` may name some of their fields."""
        others = {"exclude": exclude, "coerce_float": coerce_float, "nrows": nrows}
        return cls._of(_constructors.of_records(data, index, columns, **others))

    def iterrows(self) -> Iterator[tuple[Hashable, pd.Series]]:
        """Each row's label, and its values as pandas' Series. The rows stream."""
        return (row for chunk in _chunks.pandas_chunks(self._plan) for row in chunk.iterrows())

    def itertuples(self, index: bool = True, name: str | None = "Pandas") -> Iterator[Any]:
        """Each row as a named tuple, or without a `name` a plain one. The rows stream."""
        chunks = _chunks.pandas_chunks(self._plan.renumbered(not index))
        return itertools.chain.from_iterable(chunk.itertuples(index, name) for chunk in chunks)


class SeriesOutput(Output, Saving, SeriesBase):
    def tolist(self) -> list[Any]:
        """The values."""
        return list(self._series)

    to_list = tolist

    def item(self) -> Any:
        """The value of a Series that has exactly one."""
        return self._series.limit(2)._without_labels().item()
