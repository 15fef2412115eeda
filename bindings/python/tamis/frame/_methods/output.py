"""Running a frame to convert it, write it or see its plan.

`write*` write as pipelines do, and `to_*` as pandas does. `**options` are those of a pipeline's
terminal, such as `progress=`.
"""

from __future__ import annotations

import io
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

from tamis.frame import (
    _output,
    _run,
    _writers,
)
from tamis.frame._arguments import (
    only_defaults,
    refuse,
    unsupported,
)
from tamis.frame._methods.base import Base, FrameBase, SeriesBase
from tamis.frame._wrapping import as_frame
from tamis.pipeline import Report, RunOptions
from tamis.sinks import CSVSink, ExcelSink, JSONSink, ParquetSink, Sink, StorageOptions, Target

if TYPE_CHECKING:
    import polars as pl
    import pyarrow as pa
    from typing_extensions import Self, Unpack


class Output(Base):
    def to_dict(self, *args: Any, **kwargs: Any) -> Any:
        """pandas' `to_dict` of the collected result, with any of its arguments."""
        return self.collect().to_dict(*args, **kwargs)

    def to_arrow(self, **options: Unpack[RunOptions]) -> pa.Table:
        """The result as pyarrow's table, with the declared index in front."""
        return self._as_source().to_arrow(**_run.run_options(self._plan, options))

    def to_polars(self, **options: Unpack[RunOptions]) -> pl.DataFrame:
        """The result as polars' frame, with the declared index in front."""
        return self._as_source().to_polars(**_run.run_options(self._plan, options))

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
            _writers.require_absent(sink, storage_options)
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

    def to_parquet(
        self,
        path: Target | None = None,
        *,
        engine: str = "auto",
        compression: str | None = "snappy",
        index: bool | None = None,
        partition_cols: None = None,
        storage_options: StorageOptions = None,
        filesystem: None = None,
        **options: Unpack[RunOptions],
    ) -> bytes | None:
        """Writes or replaces a file, with the index as pandas saves it. No path gives its bytes."""
        refuse("to_parquet", engine=engine not in ("auto", "pyarrow"))
        refuse("to_parquet", partition_cols=partition_cols, filesystem=filesystem)
        buffer = io.BytesIO()
        target = buffer if path is None else path
        sink = ParquetSink(target, compression, storage_options=storage_options)
        _writers.write_with_metadata(self._plan, sink, index, options)
        return buffer.getvalue() if path is None else None

    def to_csv(
        self,
        path_or_buf: Any = None,
        *,
        sep: str = ",",
        na_rep: str = "",
        float_format: None = None,
        columns: Any = None,
        header: bool | Sequence[str] | None = True,
        index: bool = True,
        index_label: Any = None,
        mode: str = "w",
        encoding: str | None = None,
        compression: str | None = "infer",
        quoting: int | None = None,
        quotechar: str = '"',
        lineterminator: str | None = None,
        chunksize: None = None,
        date_format: None = None,
        doublequote: bool = True,
        escapechar: None = None,
        decimal: str = ".",
        errors: str = "strict",
        storage_options: StorageOptions = None,
        **options: Unpack[RunOptions],
    ) -> str | None:
        """Writes or replaces a file. Without a path, gives its text."""
        refuse(
            "to_csv",
            na_rep=na_rep != "",
            float_format=float_format,
            mode=mode != "w",
            encoding=encoding not in (None, "utf-8", "utf8", "UTF-8"),
            quoting=quoting not in (None, 0),
            quotechar=quotechar != '"',
            lineterminator=lineterminator not in (None, "\n"),
            chunksize=chunksize,
            date_format=date_format,
            doublequote=not doublequote,
            escapechar=escapechar,
            decimal=decimal != ".",
            errors=errors != "strict",
        )
        _writers.require_compression("to_csv", path_or_buf, compression)
        grid = _writers.as_grid(self._plan, index, header, columns, index_label)

        def sink(to: Target) -> Sink:
            return CSVSink(to, sep, _writers.has_header(header), storage_options=storage_options)

        return _writers.write_text(_writers.as_printed(grid), path_or_buf, sink, options)

    def to_json(
        self,
        path_or_buf: Any = None,
        *,
        orient: str | None = None,
        date_format: str | None = None,
        double_precision: None = None,
        force_ascii: bool = False,
        date_unit: None = None,
        default_handler: None = None,
        lines: bool = False,
        compression: str | None = "infer",
        index: bool | None = None,
        indent: None = None,
        storage_options: StorageOptions = None,
        mode: str = "w",
        **options: Unpack[RunOptions],
    ) -> str | None:
        """Records, without the index. Without a path, gives their text."""
        refuse("to_json", double_precision=double_precision, force_ascii=force_ascii)
        refuse("to_json", date_unit=date_unit, default_handler=default_handler)
        refuse("to_json", index=index, indent=indent, mode=mode != "w")
        _writers.require_compression("to_json", path_or_buf, compression)
        only_defaults("to_json", options.keys() - RunOptions.__annotations__.keys())
        if orient != "records" or self.ndim == 1:
            unsupported('to_json other than of a DataFrame with orient="records"')

        def sink(to: Target) -> Sink:
            return JSONSink(to, "lines" if lines else "array", storage_options=storage_options)

        records = _writers.as_records(self._plan, date_format)
        return _writers.write_text(records, path_or_buf, sink, options)

    def to_excel(
        self,
        excel_writer: Target,
        *,
        sheet_name: str = "Sheet1",
        na_rep: str = "",
        float_format: None = None,
        columns: Any = None,
        header: bool | Sequence[str] | None = True,
        index: bool = True,
        index_label: Any = None,
        startrow: int = 0,
        startcol: int = 0,
        engine: str | None = None,
        merge_cells: bool = False,
        inf_rep: None = None,
        freeze_panes: None = None,
        storage_options: StorageOptions = None,
        engine_kwargs: None = None,
        autofilter: bool = False,
        mode: Literal["fail", "replace"] = "fail",
        **options: Unpack[RunOptions],
    ) -> None:
        """Writes an xlsx workbook of one sheet. Only `mode="replace"` discards other sheets."""
        refuse(
            "to_excel",
            na_rep=na_rep != "",
            float_format=float_format,
            startrow=startrow != 0,
            startcol=startcol != 0,
            engine=engine not in (None, "openpyxl", "xlsxwriter"),
            merge_cells=merge_cells,
            inf_rep=inf_rep,
            freeze_panes=freeze_panes,
            engine_kwargs=engine_kwargs,
            autofilter=autofilter,
        )
        if hasattr(excel_writer, "sheets"):
            unsupported("to_excel with an ExcelWriter", "collect() gives a pandas object for it")
        has_header = _writers.has_header(header)
        sink = ExcelSink(
            excel_writer, sheet_name, has_header, mode=mode, storage_options=storage_options
        )
        _output.write(
            _writers.as_grid(self._plan, index, header, columns, index_label), sink, options
        )


class FrameOutput(Output, FrameBase):
    def iterrows(self) -> Any:
        """It collects the rows first."""
        return self.collect().iterrows()

    def itertuples(self, index: bool = True, name: str | None = "Pandas") -> Any:
        """It collects the rows first."""
        return (self.collect() if index else self._without_labels()).itertuples(index, name)


class SeriesOutput(Output, SeriesBase):
    def tolist(self) -> list[Any]:
        """The values."""
        return list(self._series)

    to_list = tolist

    def item(self) -> Any:
        """The value of a Series that has exactly one."""
        return self._series.limit(2)._without_labels().item()
