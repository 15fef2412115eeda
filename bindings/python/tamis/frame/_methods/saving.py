"""The methods that write files and tables as pandas does.

`**options` are those of a pipeline's terminal, such as `progress=`.
"""

from __future__ import annotations

import csv
import io
import os
import pickle
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Literal

from tamis._types import check_count
from tamis.frame import _kinds
from tamis.frame._arguments import as_items, check_choice, only_defaults, refuse, unsupported
from tamis.frame._methods.base import Base, FrameBase
from tamis.frame._writing import (
    binary,
    cells,
    csv_text,
    json_text,
    sheets,
    tables,
    templates,
    xml_text,
)
from tamis.pipeline import RunOptions
from tamis.sinks import ArrowSink, ParquetSink, StorageOptions, Target

if TYPE_CHECKING:
    from typing_extensions import Unpack


def _check_options(method: str, options: RunOptions) -> None:
    only_defaults(method, options.keys() - RunOptions.__annotations__.keys())


class Saving(Base):
    def to_csv(
        self,
        path_or_buf: Any = None,
        *,
        sep: str = ",",
        na_rep: str = "",
        float_format: csv_text.FloatFormat = None,
        columns: Any = None,
        header: bool | Sequence[str] | None = True,
        index: bool = True,
        index_label: Any = None,
        mode: str = "w",
        encoding: str | None = None,
        compression: Any = "infer",
        quoting: int | None = None,
        quotechar: str = '"',
        lineterminator: str | None = None,
        chunksize: int | None = None,
        date_format: str | None = None,
        doublequote: bool = True,
        escapechar: str | None = None,
        decimal: str = ".",
        errors: str = "strict",
        storage_options: StorageOptions = None,
        **options: Unpack[RunOptions],
    ) -> str | None:
        """Writes a file whole, or with `mode="a"` adds to it. Without a path, gives the text."""
        _check_options("to_csv", options)
        dialect = csv_text.Dialect(
            *(sep, na_rep, float_format, quoting or csv.QUOTE_MINIMAL, quotechar),
            *(lineterminator or os.linesep, date_format, doublequote, escapechar, decimal),
        )
        plan = cells.as_table(self._plan, self.ndim)
        grid = cells.Grid.of(plan, index, header, columns, index_label)
        template = dialect.template(grid, names_index=index_label is not False)
        to = templates.Destination(
            path_or_buf, compression, storage_options, mode, encoding, errors
        )
        return templates.write(plan, template, to, options)

    def to_json(
        self,
        path_or_buf: Any = None,
        *,
        orient: str | None = None,
        date_format: str | None = None,
        double_precision: int | None = None,
        force_ascii: bool = True,
        date_unit: str = "ms",
        default_handler: Callable[[Any], Any] | None = None,
        lines: bool = False,
        compression: Any = "infer",
        index: bool | None = None,
        indent: int | None = None,
        storage_options: StorageOptions = None,
        mode: str = "w",
        **options: Unpack[RunOptions],
    ) -> str | None:
        """Writes JSON in any of pandas' layouts. Without a path, gives the text.

        Floats keep every digit unless `double_precision` is given, where pandas rounds to 10.
        """
        _check_options("to_json", options)
        orient = "index" if self.ndim == 1 and orient in (None, "columns") else orient or "columns"
        check_choice("orient", orient, "columns", "index", "records", "values", "split", "table")
        check_choice("date_format", date_format, None, "iso", *["epoch"] * (orient != "table"))
        check_choice("date_unit", date_unit, *json_text.DIGITS)
        check_choice("double_precision", double_precision, None, *range(16))
        check_choice("mode", mode, "w", *["a"] * bool(lines))
        check_count("indent", indent)
        if lines and orient != "records":
            raise ValueError("'lines' keyword only valid when 'orient' is records")
        if orient not in ("split", "table") and index not in (None, orient in ("index", "columns")):
            raise ValueError(f"index={index} is not valid with orient={orient!r}")
        style = json_text.Style(
            date_format or ("iso" if orient == "table" else "epoch"),
            *(double_precision, bool(force_ascii), date_unit, default_handler, indent or 0),
        )
        document = json_text.Document(self._plan, self.ndim == 1, style)
        template = document.template(orient, index is not False, lines)
        to = templates.Destination(path_or_buf, compression, storage_options, mode)
        return templates.write(self._plan, template, to, options)

    def to_excel(
        self,
        excel_writer: Target | sheets.ExcelWriter,
        *,
        sheet_name: str = "Sheet1",
        na_rep: str = "",
        float_format: str | None = None,
        columns: Any = None,
        header: bool | Sequence[str] | None = True,
        index: bool = True,
        index_label: Any = None,
        startrow: int = 0,
        startcol: int = 0,
        engine: str | None = None,
        merge_cells: bool | Literal["columns"] = True,
        inf_rep: str = "inf",
        freeze_panes: tuple[int, int] | None = None,
        storage_options: StorageOptions = None,
        engine_kwargs: None = None,
        autofilter: bool = False,
        mode: Literal["fail", "replace"] = "fail",
        **options: Unpack[RunOptions],
    ) -> None:
        """Writes an xlsx workbook of one sheet, or a sheet of an `ExcelWriter`.

        Only `mode="replace"` discards the other sheets of a workbook that exists.
        """
        _check_options("to_excel", options)
        refuse("to_excel", engine=engine not in sheets.ENGINES, engine_kwargs=engine_kwargs)
        check_choice("mode", mode, "fail", "replace")
        plan = cells.as_table(self._plan, self.ndim)
        look = sheets.Look(
            *(sheet_name, na_rep, float_format, startrow, startcol),
            *(merge_cells, inf_rep, freeze_panes, autofilter),
        )
        grid = cells.Grid.of(plan, index, header, columns, index_label)
        sheets.write(grid, excel_writer, look, mode, storage_options, options)

    def to_sql(
        self,
        name: str,
        con: Any,
        *,
        schema: str | None = None,
        if_exists: Literal["fail", "replace", "append", "delete_rows"] = "fail",
        index: bool = True,
        index_label: Any = None,
        chunksize: int | None = None,
        dtype: Any = None,
        method: Literal["multi"] | None = None,
    ) -> int:
        """Writes a table in one transaction, and gives the number of rows.

        `con` is a URL, which `SQLSink` writes to, a connection of sqlite3, or an engine or a
        connection of SQLAlchemy.
        """
        refuse("to_sql", method=callable(method))
        check_choice("method", method, None, "multi")
        table = tables.Table(name, schema, if_exists, dtype)
        return tables.write(cells.as_table(self._plan, self.ndim), con, table, index, index_label)

    def to_parquet(
        self,
        path: Target | None = None,
        *,
        engine: str = "auto",
        compression: str | None = "snappy",
        index: bool | None = None,
        partition_cols: str | Sequence[str] | None = None,
        storage_options: StorageOptions = None,
        filesystem: None = None,
        **options: Unpack[RunOptions],
    ) -> bytes | None:
        """Writes or replaces a file, with the index as pandas saves it. No path gives its bytes.

        With `partition_cols` it adds files to a folder, in folders named `key=value`.
        """
        _check_options("to_parquet", options)
        check_choice("engine", engine, "auto", "pyarrow", "fastparquet")
        refuse("to_parquet", filesystem=filesystem)
        buffer, keys = io.BytesIO(), as_items(partition_cols)
        sink = ParquetSink(
            buffer if path is None else path,
            compression,
            partition_by=keys or None,
            mode="append" if keys else None,
            storage_options=storage_options,
        )
        binary.write_with_metadata(self._plan, sink, index, options)
        return buffer.getvalue() if path is None else None

    def to_pickle(
        self,
        path: Target,
        *,
        compression: Any = "infer",
        protocol: int = 5,
        storage_options: StorageOptions = None,
    ) -> None:
        """Collects the result, and pickles it as pandas' own object."""
        to = templates.Destination(path, compression, storage_options)
        templates.write_bytes(pickle.dumps(self.collect(), protocol), to)


class FrameSaving(Saving, FrameBase):
    def to_feather(
        self,
        path: Target,
        *,
        compression: str | None = "lz4",
        storage_options: StorageOptions = None,
        **options: Unpack[RunOptions],
    ) -> None:
        """Writes or replaces an Arrow IPC file, with the index as pandas saves it."""
        _check_options("to_feather", options)
        plan = self._plan
        if any(one.categories or _kinds.is_dictionary(one) for one in (*plan.index, *plan.columns)):
            unsupported("to_feather of categories", "to_parquet keeps them")
        sink = ArrowSink(path, compression, storage_options=storage_options)
        binary.write_with_metadata(plan, sink, None, options)

    def to_xml(
        self,
        path_or_buffer: Any = None,
        *,
        index: bool = True,
        root_name: str = "data",
        row_name: str = "row",
        na_rep: str | None = None,
        attr_cols: Sequence[str] | None = None,
        elem_cols: Sequence[str] | None = None,
        namespaces: None = None,
        prefix: None = None,
        encoding: str = "utf-8",
        xml_declaration: bool = True,
        pretty_print: bool = True,
        parser: str = "lxml",
        stylesheet: None = None,
        compression: Any = "infer",
        storage_options: StorageOptions = None,
        **options: Unpack[RunOptions],
    ) -> str | None:
        """Writes an element for each row. Without a path, gives the text."""
        _check_options("to_xml", options)
        refuse("to_xml", namespaces=namespaces, prefix=prefix, stylesheet=stylesheet)
        refuse("to_xml", parser=parser != "lxml")
        declaration = f"<?xml version='1.0' encoding='{encoding}'?>\n" if xml_declaration else ""
        plan, template = xml_text.template(
            *(self._plan, index, (root_name, row_name), na_rep),
            *(attr_cols, elem_cols, declaration, pretty_print),
        )
        if path_or_buffer is not None and pretty_print:
            template = template._replace(closing=f"{template.closing}\n")
        to = templates.Destination(
            path_or_buffer, compression, storage_options, "w", encoding, "xmlcharrefreplace"
        )
        return templates.write(plan, template, to, options)
