"""Writing files. `write_*` write as pipelines do, and `to_*` as pandas does."""

from __future__ import annotations

import errno
import io
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal

from tamis import _native
from tamis._types import store_options
from tamis.expr import when
from tamis.frame import _casts, _kinds, pandas_metadata
from tamis.frame._arguments import as_labels, check_choice, only_defaults, unsupported
from tamis.frame._base import as_frame
from tamis.frame._output import Output
from tamis.frame._plan import INTS_AS_FLOATS, Column, Plan
from tamis.pipeline import Report, RunOptions
from tamis.sinks import CSVSink, ExcelSink, JSONSink, ParquetSink, Sink, StorageOptions, Target

if TYPE_CHECKING:
    from typing_extensions import Unpack

_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "xz", ".zst": "zstd", ".zip": "zip"}


def _split_options(method: str, options: dict[str, Any]) -> RunOptions:
    """The options of the run. The rest are pandas' and must be at their defaults."""
    own: Any = {name: options.pop(name) for name in RunOptions.__annotations__ if name in options}
    only_defaults(method, options)
    settled: RunOptions = own
    return settled


def _require_compression(method: str, target: Any, compression: Any) -> None:
    """A sink goes by the name of its file, so only what that name says can be asked for."""
    name = os.fspath(target) if isinstance(target, str | os.PathLike) else ""
    if compression not in ("infer", _COMPRESSIONS.get(os.path.splitext(name.lower())[1])):
        unsupported(
            f"{method} with compression={compression!r} for this target",
            "the end of a file's name sets its compression, as in .csv.gz",
        )


def _exists(path: str, storage_options: StorageOptions) -> bool:
    if not path.startswith(("s3://", "s3a://")):
        return os.path.lexists(os.path.expanduser(path))
    try:
        _native.Input([path], store_options(storage_options)).head()
    except FileNotFoundError:
        return False
    return True


def _as_grid(plan: Plan, index: bool, header: Any, columns: Any, index_label: Any) -> Plan:
    """The cells of a sheet or of CSV: the labels of the rows first, under their names if any."""
    plan = plan if columns is None else plan.with_columns(plan.find(as_labels(columns)))
    if index_label is False:
        unsupported("index_label=False", "leave it out, or pass index=False")
    if not isinstance(header, bool | None):
        if len(header) != len(plan.columns):
            raise ValueError(f"Writing {len(plan.columns)} cols but got {len(header)} aliases")
        plan = plan.with_columns(map(Column.named, plan.columns, header))
    elif header and len(plan.column_names) > 1:
        unsupported(
            "writing several levels of column labels", "give header= a name for each column"
        )
    levels = list(plan.row_labels) if index and (plan.index or plan.rows.ordered) else []
    names = as_labels(index_label) or ["" if one.label is None else one.label for one in levels]
    front = [level.named(name) for level, name in zip(levels, names, strict=bool(levels))]
    return plan.replace(index=(), columns=[*front, *plan.columns])


def _has_header(header: Any) -> bool:
    return header is not False and header is not None


def _as_printed(plan: Plan) -> Plan:
    """Text for the values that pandas spells otherwise than a sink does."""

    def printed(column: Column, kind: str) -> Column:
        if kind == "text":
            return plan.apply(lambda x: when(x != "").then(x), column)
        is_spelt = kind in ("bool", "datetime", "timedelta") or column.dtype == INTS_AS_FLOATS
        return _casts.to_text(plan, column).named(column.label) if is_spelt else column

    return plan.with_columns(map(printed, plan.columns, _kinds.of_columns(plan, plan.columns)))


class Writers(Output):
    """Each takes a path, an s3:// URL or a file object, and a terminal's options."""

    def write_parquet(
        self,
        path: Target,
        *,
        compression: str | None = "snappy",
        overwrite: bool = False,
        storage_options: StorageOptions = None,
        **options: Unpack[RunOptions],
    ) -> Report:
        sink = ParquetSink(path, compression, storage_options=storage_options)
        is_named = isinstance(sink._path, str)
        if not overwrite and is_named and _exists(str(sink._path), storage_options):
            raise FileExistsError(errno.EEXIST, "File exists (overwrite=True replaces it)", path)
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
        return self.write(CSVSink(path, sep, header, storage_options=storage_options), **options)

    def to_parquet(
        self,
        path: Target | None = None,
        *,
        compression: str | None = "snappy",
        index: bool | None = None,
        storage_options: StorageOptions = None,
        **options: Any,
    ) -> bytes | None:
        """Writes or replaces a file, with the index as pandas saves it. No path gives its bytes."""
        run, buffer, plan = _split_options("to_parquet", options), io.BytesIO(), self._plan
        target = buffer if path is None else path
        has_index = plan.first_number != 0 if index is None else index
        plan, metadata = pandas_metadata.for_saving(plan, plan.row_labels if has_index else ())
        sink = ParquetSink(target, compression, storage_options=storage_options)
        sink._options["metadata"] = metadata
        as_frame(plan).write(sink, **run)
        return buffer.getvalue() if path is None else None

    def _write_text(
        self, target: Any, sink: Callable[[Target], Sink], run: RunOptions
    ) -> str | None:
        """Without a target, gives the text."""
        as_text, buffer = target is None or isinstance(target, io.TextIOBase), io.BytesIO()
        self.write(sink(buffer if as_text else target), **run)
        if target is None:
            return buffer.getvalue().decode()
        if as_text:
            target.write(buffer.getvalue().decode())
        return None

    def to_csv(
        self,
        path_or_buf: Any = None,
        *,
        sep: str = ",",
        header: Any = True,
        index: bool = True,
        index_label: Any = None,
        columns: Any = None,
        compression: str | None = "infer",
        storage_options: StorageOptions = None,
        **options: Any,
    ) -> str | None:
        """Writes or replaces a file. Without a path, gives its text."""
        _require_compression("to_csv", path_or_buf, compression)
        run = _split_options("to_csv", options)
        grid = self._of(_as_printed(_as_grid(self._plan, index, header, columns, index_label)))
        return grid._write_text(
            path_or_buf,
            lambda to: CSVSink(to, sep, _has_header(header), storage_options=storage_options),
            run,
        )

    def to_json(
        self,
        path_or_buf: Any = None,
        *,
        orient: str | None = None,
        lines: bool = False,
        date_format: str | None = None,
        compression: str | None = "infer",
        storage_options: StorageOptions = None,
        **options: Any,
    ) -> str | None:
        """Records, without the index. Without a path, gives their text."""
        _require_compression("to_json", path_or_buf, compression)
        run, plan = _split_options("to_json", options), self._plan.renumbered()
        if orient != "records" or self.ndim == 1:
            unsupported('to_json other than of a DataFrame with orient="records"')
        check_choice("date_format", date_format, None, "iso", "epoch")
        if date_format != "iso" and _kinds.columns_of_kinds(plan, "datetime", "timedelta").columns:
            unsupported("to_json with times as numbers", 'pass date_format="iso"')
        return self._of(plan)._write_text(
            path_or_buf,
            lambda to: JSONSink(to, "lines" if lines else "array", storage_options=storage_options),
            run,
        )

    def to_excel(
        self,
        excel_writer: Target,
        *,
        sheet_name: str = "Sheet1",
        header: Any = True,
        index: bool = True,
        index_label: Any = None,
        columns: Any = None,
        mode: Literal["fail", "replace"] = "fail",
        storage_options: StorageOptions = None,
        **options: Any,
    ) -> None:
        """Writes an xlsx workbook of one sheet. Only `mode="replace"` discards other sheets."""
        if hasattr(excel_writer, "sheets"):
            unsupported("to_excel with an ExcelWriter", "collect() gives a pandas object for it")
        sink = ExcelSink(
            excel_writer,
            sheet_name,
            _has_header(header),
            mode=mode,
            storage_options=storage_options,
        )
        grid = self._of(_as_grid(self._plan, index, header, columns, index_label))
        grid.write(sink, **_split_options("to_excel", options))
