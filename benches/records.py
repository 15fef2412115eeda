"""A batch of rows, spelt as the records of each format."""

import json
from collections.abc import Callable
from html import escape

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from draw import Column, grouped, join, runs
from job import Kind

#: A batch's columns, each with its name and kind. A null is a value that the row lacks.
type Cells = list[tuple[str, Kind, Column]]


def _escaped(column: Column, spell: Callable[[str], str]) -> Column:
    characters = set(column.buffers()[2].to_pybytes().decode())
    # What starts an escape goes first, or the other escapes would be escaped again.
    for character in sorted(characters, key=lambda each: each not in "&\\"):
        if (spelt := spell(character)) != character:
            column = pc.replace_substring(column, character, spelt)
    return column


def _present(parts: list[Column], separator: str = "", shuffle: bool = False) -> Column:
    """Joins the parts that each row has. A shuffle leaves the first row in the table's order."""
    if not shuffle:
        return pc.binary_join_element_wise(*parts, separator, null_handling="skip")
    rows = len(parts[0])
    order = np.arange(len(parts) * rows).reshape(-1, rows).T.copy()
    order[1:] = np.random.default_rng(int(parts[0].nbytes)).permuted(order[1:], axis=1)
    lengths = sum(part.is_valid().to_numpy(zero_copy_only=False).astype(int) for part in parts)
    return runs(pa.concat_arrays(parts).take(order.ravel()).drop_null(), lengths, separator)


def csv(cells: Cells, quote_text: bool = False) -> Column:
    def field(kind: Kind, column: Column) -> Column:
        if kind == "text":
            quoted = join('"', pc.replace_substring(column, '"', '""'), '"')
            needs_quotes = quote_text or pc.match_substring_regex(column, '[",\n]')
            column = pc.if_else(needs_quotes, quoted, column)
        return column.fill_null("")

    return join(_present([field(kind, column) for _, kind, column in cells], ","), "\n")


def json_object(cells: Cells, shuffle: bool = False) -> Column:
    def member(name: str, kind: Kind, column: Column) -> Column:
        if kind in ("int", "float", "bool"):
            return join(f'"{name}":', column)
        return join(f'"{name}":"', _escaped(column, lambda each: json.dumps(each)[1:-1]), '"')

    return join("{", _present([member(*cell) for cell in cells], ",", shuffle), "}")


def json_line(cells: Cells, shuffle: bool = False) -> Column:
    return join(json_object(cells, shuffle), "\n")


def xml_elements(cells: Cells, shuffle: bool = False) -> Column:
    parts = [join(f"<{name}>", _escaped(column, escape), f"</{name}>") for name, _, column in cells]
    return join("<row>", _present(parts, shuffle=shuffle), "</row>\n")


def xml_attributes(cells: Cells, shuffle: bool = False) -> Column:
    parts = [join(f'{name}="', _escaped(column, escape), '"') for name, _, column in cells]
    return join("<row ", _present(parts, " ", shuffle), "/>\n")


def _formatted(kind: Kind, column: Column) -> Column:
    if kind == "float":
        return grouped(column.cast(pa.float64()).to_numpy(zero_copy_only=False))
    if kind == "date":
        return pc.replace_substring_regex(column, r"(\d+)-(\d+)-(\d+)", r"\2/\3/\1")
    return column


def crystal(cells: Cells, indent: bool = False) -> Column:
    one, two, three = ("    " * depth * indent for depth in (1, 2, 3))
    inner, outer = (f"\n{three}{one}", f"\n{three}") if indent else ("", "")

    def field(name: str, kind: Kind, column: Column) -> Column:
        value = _escaped(column, lambda each: escape(each, quote=False))
        return join(
            f'{three}<Field Name="{name}" FieldName="{{Data.{name}}}">{inner}<FormattedValue>',
            _formatted(kind, value),
            f"</FormattedValue>{inner}<Value>",
            value,
            f"</Value>{outer}</Field>\n",
        )

    return join(
        f'{one}<Details Level="1">\n{two}<Section SectionNumber="0">\n',
        _present([field(*cell) for cell in cells]),
        f"{two}</Section>\n{one}</Details>\n",
    )


def _groups(cells: Cells, rows: Column, size: int, separator: str = "") -> tuple[Column, Column]:
    """The id of each group's first row, and its rows."""
    return cells[0][2][::size], runs(rows, [size] * (len(rows) // size), separator)


def xml_group(cells: Cells, size: int) -> Column:
    first, rows = _groups(cells, xml_elements(cells), size)
    return join("<group><first>", first, "</first>\n", rows, "</group>\n")


def json_group(cells: Cells, size: int) -> Column:
    first, rows = _groups(cells, json_object(cells), size, ",")
    return join('{"first":"', first, '","rows":[', rows, "]}")
