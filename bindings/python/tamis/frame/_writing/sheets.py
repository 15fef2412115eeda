"""`to_excel` and `ExcelWriter`."""

from __future__ import annotations

import datetime
import io
import itertools
import numbers
import os
import zipfile
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from tamis import _native
from tamis.frame import _in_memory, _kinds, _objects, _run
from tamis.frame._arguments import check_choice, refuse, unsupported
from tamis.frame._constants import python_scalar
from tamis.frame._plan import Column, Plan
from tamis.frame._wrapping import default_session
from tamis.frame._writing import cells, csv_text
from tamis.frame._writing.templates import write_columns
from tamis.pipeline import RunOptions, running
from tamis.sinks import ExcelSink, FileSink, Sink, StorageOptions, Target

if TYPE_CHECKING:
    import pyarrow as pa
    from typing_extensions import Self

ENGINES = (None, "openpyxl", "xlsxwriter")
#: The first row and column of some cells, and the last.
Range = tuple[int, int, int, int]


class _SheetSink(FileSink):
    _format = "sheet"


class _DraftSink(Sink):
    def __init__(self, book: _native.Workbook, placement: dict[str, Any]) -> None:
        self._native = book.sink(placement)

    def _to_native(self) -> _native.Sink:
        return self._native


class ExcelWriter:
    """An xlsx workbook for several calls of `to_excel`, which `close` saves whole.

    Its sheets are held in memory until then. If its `with` block or a `to_excel` fails, nothing is
    saved. A workbook with other sheets is only written over with `mode="replace"`.
    """

    def __init__(
        self,
        path: Target,
        engine: str | None = None,
        date_format: None = None,
        datetime_format: None = None,
        mode: Literal["w", "replace"] = "w",
        storage_options: StorageOptions = None,
        if_sheet_exists: None = None,
        engine_kwargs: None = None,
    ) -> None:
        if str(mode) == "a":
            unsupported(
                "adding to a workbook that exists",
                "pandas.ExcelWriter does, with collect()ed frames",
            )
        check_choice("mode", mode, "w", "replace")
        refuse("ExcelWriter", engine=engine not in ENGINES, engine_kwargs=engine_kwargs)
        refuse("ExcelWriter", date_format=date_format, datetime_format=datetime_format)
        if if_sheet_exists is not None:
            raise ValueError("if_sheet_exists is only valid in append mode (mode='a')")
        self._file = ExcelSink(
            path, mode="fail" if mode == "w" else "replace", storage_options=storage_options
        )
        self._book: _native.Workbook | None = _native.Workbook()
        self._is_empty, self._has_failed = True, False
        self._received = bytearray()

    def write(self, data: bytes) -> int:
        """For the `to_excel` of pandas' own objects, as from `head`, to which this is a file."""
        self._received += data
        return len(data)

    def flush(self) -> None:
        """Adds the cells of the workbook that pandas has written, once that is complete."""
        if not zipfile.is_zipfile(received := io.BytesIO(self._received)):
            return
        import openpyxl  # type: ignore[import-untyped]

        self._received.clear()
        nothing = _in_memory.of_lists(default_session(), [[]])
        for sheet in openpyxl.load_workbook(received):
            if any(cell.fill.fill_type or cell.font.b for row in sheet for cell in row):
                self._has_failed = True
                unsupported("styles in this ExcelWriter", "use that of pandas")
            ranges = (one.bounds for one in sheet.merged_cells.ranges)
            placement = {
                "sheet": sheet.title,
                "heading": list(map(_row_of, sheet.values)),
                "merged": [(b - 1, a - 1, d - 1, c - 1) for a, b, c, d in ranges],
                "frozen": sheet.freeze_panes and _corner_of(sheet[sheet.freeze_panes]),
            }
            self._add(nothing, [nothing.columns[0]] * sheet.max_column, placement, {})

    def __getattr__(self, name: str) -> Any:
        if name in ("book", "sheets"):
            unsupported(f"ExcelWriter.{name}", "pandas.ExcelWriter has it, for collect()ed frames")
        raise AttributeError(f"ExcelWriter has no attribute {name!r}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *error: object) -> None:
        if kind is None:
            self.close()
        self._book = None

    def close(self) -> None:
        """Saves the workbook."""
        book, self._book = self._book, None
        if book is None:
            return
        if self._has_failed or self._is_empty:
            reason = "writing one of its sheets failed" if self._has_failed else "it has no sheet"
            raise ValueError(f"the workbook was not saved, since {reason}")
        with running({}) as run:
            book.save(self._file._given, self._file._options, run)

    def _add(
        self, plan: Plan, columns: Sequence[Column], placement: dict[str, Any], options: RunOptions
    ) -> None:
        if self._book is None:
            raise ValueError("the ExcelWriter is closed")
        sink, had_failed = _DraftSink(self._book, placement), self._has_failed
        self._is_empty, self._has_failed = False, True
        write_columns(plan, columns, sink, options)
        self._has_failed = had_failed


class Look(NamedTuple):
    """The arguments of `to_excel` that say where the cells go, and how they are written."""

    sheet_name: str
    na_rep: Any
    float_format: str | None
    startrow: int
    startcol: int
    merge_cells: bool | str
    inf_rep: str
    freeze_panes: tuple[int, int] | None
    autofilter: bool


def write(
    grid: cells.Grid,
    target: Target | ExcelWriter,
    look: Look,
    mode: Literal["fail", "replace"],
    storage_options: StorageOptions,
    options: RunOptions,
) -> None:
    if not isinstance(target, ExcelWriter | str | os.PathLike) and hasattr(target, "sheets"):
        unsupported("to_excel with pandas' ExcelWriter", "use that of tamis.frame, or collect()")
    plan, heading = grid.plan, _heading(grid)
    placement = {
        "sheet": look.sheet_name,
        "corner": (look.startrow, look.startcol),
        "heading": list(map(_row_of, heading)),
        "null": str(look.na_rep),
        "infinity": look.inf_rep,
        "frozen": look.freeze_panes and tuple(look.freeze_panes),
        "has_filter": look.autofilter,
        "merged": _merged(grid, look, len(heading)),
    }
    given = [*grid.levels, *plan.columns]
    layers = [_layers(plan, *typed, look) for typed in cells.typed(plan, given)]
    columns = [first for first, *_ in layers] or [plan.literal(None)]
    is_simple = not placement["merged"] and all(len(one) == 1 for one in layers)
    if is_simple and not isinstance(target, ExcelWriter):
        sink = _SheetSink(target, storage_options, mode=mode, **placement)
        return write_columns(plan, columns, sink, options)
    if isinstance(target, ExcelWriter):
        writer = target
    else:
        own: Any = {"mode": "w" if mode == "fail" else mode, "storage_options": storage_options}
        writer = ExcelWriter(target, **own)
    writer._add(plan, columns, placement, options)
    for at, (_, *others) in enumerate(layers):
        corner = (look.startrow + len(heading), look.startcol + at)
        over = {"sheet": look.sheet_name, "corner": corner, "infinity": look.inf_rep}
        for layer in others:
            writer._add(plan, [layer], over, options)
    return None if writer is target else writer.close()


def _corner_of(cell: Any) -> tuple[int, int]:
    return cell.row - 1, cell.column - 1


def _heading(grid: cells.Grid) -> list[list[Any]]:
    names = [level.label for level in grid.levels]
    if len(grid.header) < 2:
        return [[*names, *row] for row in grid.header]
    if not names:
        unsupported("to_excel of several levels of column labels with index=False")
    gap, levels = [None] * (len(names) - 1), zip(grid.plan.column_names, grid.header, strict=True)
    return [*([*gap, name, *row] for name, row in levels), names]


def _row_of(labels: Sequence[Any]) -> pa.RecordBatch:
    import pyarrow as pa

    def cell(label: Any) -> pa.Array:
        is_plain = _kinds.of_scalar(label) != "other"
        return pa.array([python_scalar(label) if is_plain else str(label)], from_pandas=True)

    found = list(map(cell, labels or [None]))
    return pa.record_batch(found, names=list(map(str, range(len(found)))))


def _runs(levels: Sequence[Sequence[Any]]) -> Iterator[tuple[int, int, int]]:
    """Each level but the last, with the first and the last place of each label that it repeats."""
    for level in range(len(levels) - 1):
        start = 0
        for _, same in itertools.groupby(zip(*levels[: level + 1], strict=True)):
            if (length := len(list(same))) > 1:
                yield level, start, start + length - 1
            start += length


def _merged(grid: cells.Grid, look: Look, heading_rows: int) -> list[Range]:
    if not look.merge_cells:
        return []
    top, left = look.startrow, look.startcol + len(grid.levels)
    found = [(top + at, left + a, top + at, left + b) for at, a, b in _runs(grid.header)]
    if len(grid.levels) > 1 and look.merge_cells != "columns":
        levels = [level.to_pylist() for level in _run.table(grid.plan, grid.levels).columns]
        top, left = top + heading_rows, look.startcol
        found += [(top + a, left + at, top + b, left + at) for at, a, b in _runs(levels)]
    return found


def _layers(plan: Plan, column: Column, own: pa.DataType, look: Look) -> list[Column]:
    """The column's cells. Those of several types are written over its text, a type at a time."""
    from pyarrow import types

    if column.mixed:

        def only(kind: Any, but: Any = ()) -> Column:
            def kept(one: Any) -> Any:
                return one if isinstance(one, kind) and not isinstance(one, but) else None

            return _objects.mapped(plan, column, kept)

        found = [only(numbers.Real, but=bool), only(bool), only(datetime.datetime)]
        typed = (one for one in found if not one.mixed and _kinds.guessed_kind(one) != "null")
        return [_objects.as_text(plan, column), *typed]
    if types.is_floating(own) and look.float_format:
        precision, notation = csv_text.simple_format(look.float_format) or (0, None)
        if notation == "f":
            return [plan.apply(lambda x: x.cast(float).round(precision), column)]
        spell = csv_text.format_function(look.float_format)
        return [cells.spelt_by(plan, column, lambda x: float(str(spell(x))))]
    return [cells.spelt_by(plan, column, cells.python_text) if types.is_nested(own) else column]
