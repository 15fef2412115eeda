"""Writing files as pandas does."""

from __future__ import annotations

import errno
import io
import os
from collections.abc import Callable
from typing import Any

from tamis import _native
from tamis._types import store_options
from tamis.expr import when
from tamis.frame import _casts, _kinds, _output, _run, pandas_metadata
from tamis.frame._arguments import as_labels, check_choice, unsupported
from tamis.frame._plan import INTS_AS_FLOATS, Column, Plan
from tamis.pipeline import RunOptions
from tamis.sinks import ParquetSink, Sink, StorageOptions, Target

_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "xz", ".zst": "zstd", ".zip": "zip"}


def require_compression(method: str, target: Any, compression: Any) -> None:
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


def require_absent(sink: ParquetSink, storage_options: StorageOptions) -> None:
    if isinstance(path := sink._path, str) and _exists(path, storage_options):
        raise FileExistsError(errno.EEXIST, "File exists (overwrite=True replaces it)", path)


def as_grid(plan: Plan, index: bool, header: Any, columns: Any, index_label: Any) -> Plan:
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


def has_header(header: Any) -> bool:
    return header is not False and header is not None


def as_printed(plan: Plan) -> Plan:
    """Text for the values that pandas spells otherwise than a sink does."""

    def printed(column: Column, own: Any) -> Column:
        kind = _kinds.of_type(own)
        if kind == "text":
            return plan.apply(lambda x: when(x != "").then(x), column)
        is_spelt = kind in ("bool", "datetime", "timedelta") or column.dtype == INTS_AS_FLOATS
        return _casts.to_text(plan, column, own).named(column.label) if is_spelt else column

    return plan.with_columns(map(printed, plan.columns, _run.types(plan, plan.columns)))


def as_records(plan: Plan, date_format: str | None) -> Plan:
    """The columns of JSON records."""
    check_choice("date_format", date_format, None, "iso", "epoch")
    if date_format != "iso" and _kinds.columns_of_kinds(plan, "datetime", "timedelta").columns:
        unsupported("to_json with times as numbers", 'pass date_format="iso"')
    return plan.renumbered()


def write_with_metadata(
    plan: Plan, sink: ParquetSink, index: bool | None, options: RunOptions
) -> None:
    """With the index and the dtypes, as pandas saves them."""
    has_index = plan.first_number != 0 if index is None else index
    plan, metadata = pandas_metadata.for_saving(plan, plan.row_labels if has_index else ())
    sink._options["metadata"] = metadata
    _output.write(plan, sink, options)


def write_text(
    plan: Plan, target: Any, sink: Callable[[Target], Sink], options: RunOptions
) -> str | None:
    """Without a target, gives the text."""
    as_text, buffer = target is None or isinstance(target, io.TextIOBase), io.BytesIO()
    _output.write(plan, sink(buffer if as_text else target), options)
    if target is None:
        return buffer.getvalue().decode()
    if as_text:
        target.write(buffer.getvalue().decode())
    return None
