"""Rows as a table on a terminal."""

from __future__ import annotations

import json
import shutil
from typing import TYPE_CHECKING, Any

from tamis import _arrow
from tamis._display import printable, width_of
from tamis.cli.messages import counted

if TYPE_CHECKING:
    import pyarrow as pa

WIDEST_CELL = 32


def padded(text: str, width: int) -> str:
    return text + " " * (width - width_of(text))


def cell(value: Any) -> str:
    if value is None or value == "" or isinstance(value, bool | list | dict):
        value = json.dumps(value, ensure_ascii=False, default=str)
    text = printable(str(value)[: WIDEST_CELL + 1])
    return text if len(text) <= WIDEST_CELL else f"{text[: WIDEST_CELL - 3]}..."


def _values(column: pa.ChunkedArray) -> list[Any]:
    try:
        return _arrow.python_values(column)
    except (ValueError, OverflowError):
        # Nanoseconds and years past 9999 have no Python value.
        return [column.slice(at, 1).to_string().strip("[] \n") for at in range(len(column))]


def lines(table: pa.Table) -> list[str]:
    """The header and the rows, in as many columns as the terminal holds."""
    room, rows = shutil.get_terminal_size((160, 24)).columns, [""] * (table.num_rows + 1)
    for at, name in enumerate(table.column_names):
        cells = [cell(value) for value in (name, *_values(table.column(at)))]
        width = max(map(width_of, cells))
        room -= width + 2
        if room < 0 and at > 0:
            rows.append(f"  (and {counted(table.num_columns - at, 'more column')})")
            break
        rows = [f"{row}  {padded(text, width)}" for row, text in zip(rows, cells, strict=True)]
    return [row.rstrip() for row in rows]
