"""What a notebook shows of a pipeline and of related tables, and text that is safe to show."""

from __future__ import annotations

import re
import unicodedata
from html import escape
from typing import TYPE_CHECKING, NamedTuple

from tamis.stages import Stage

if TYPE_CHECKING:
    from tamis.sinks import RelatedTable

#: Why each kind of stage is left outside the scan.
_OUTSIDE = {
    "filter_with": "calls Python",
    "map_rows": "calls Python",
    "map_batches": "calls Python",
    "process": "checks a model, or calls Python",
    "explode": "makes several rows of one",
}


def pipeline_html(source: str, stages: Stage) -> str:
    """The stages, and which of them the scan will take. It reads nothing."""
    rows = [(source, "fused scan")]
    for (kind, _, _), shown in zip(stages._specs, stages._shown, strict=True):
        is_fused = rows[-1][1] == "fused scan"
        rows.append((f"| {shown}", _OUTSIDE.get(kind, "fused scan" if is_fused else "native")))
    cells = "".join(
        f'<tr><td style="text-align:left"><code>{escape(stage)}</code></td>'
        f'<td style="text-align:left">{where}</td></tr>'
        for stage, where in rows
    )
    head = '<tr><th style="text-align:left">Pipeline</th><th style="text-align:left">Plan</th></tr>'
    return f"<table><thead>{head}</thead><tbody>{cells}</tbody></table>"


_MOST_TABLES = 60
#: The tables share this many lines of data columns, and each has at least a few.
_ALL_COLUMNS, _MOST_COLUMNS, _FEWEST_COLUMNS = 240, 30, 6
#: In letters. A longer text loses its middle, since paths differ at their ends.
_LONGEST_NAME, _LONGEST_TYPE = 36, 24
#: In pixels.
_LETTER, _LINE, _PADDING, _GUTTER, _GAP = 7.3, 18, 8, 40, 14

#: Each key's note, by its name.
_KEYS = {"_id": "primary key", "_parent_id": "foreign key", "_index": "position"}
#: Text and borders take the page's own colour. This one suits both a light and a dark page.
_BLUE = "#4a90d9"


class _Line(NamedTuple):
    """A line of a box: a column's name and type, or a heading alone."""

    name: str
    note: str = ""
    style: str = ""

    @property
    def width(self) -> float:
        shown = _shortened(self.name, _LONGEST_NAME) + _shortened(self.note, _LONGEST_TYPE)
        return (width_of(shown) + 2) * _LETTER + 2 * _PADDING


class _Box(NamedTuple):
    lines: list[_Line]
    left: float
    top: int
    width: float

    @property
    def bottom(self) -> int:
        return self.top + _LINE * len(self.lines)

    def middle_of(self, line: int) -> int:
        return self.top + _LINE * line + _LINE // 2


def tables_html(layout: list[RelatedTable]) -> str:
    """A box for each table, with a line from each `_parent_id` to the `_id` that it refers to."""
    drawn = layout[:_MOST_TABLES]
    boxes = _placed(drawn)
    links = [
        _link(boxes[table.parent], box)
        for table, box in zip(drawn, boxes, strict=True)
        if table.parent is not None
    ]
    width = max(box.left + box.width for box in boxes) + 1
    height = max(box.bottom for box in boxes) + 1
    caption = f"{len(layout):,} table{'' if len(layout) == 1 else 's'}"
    if len(drawn) < len(layout):
        caption += f", of which the first {len(drawn)} are drawn; explain() lists them all"
    return (
        # Without these classes, Jupyter reads what lies between two `$` as a formula.
        f'<div class="tex2jax_ignore mathjax_ignore"><div>{caption}</div>'
        '<div style="overflow:auto;max-height:720px;margin-top:6px">'
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height}"'
        ' style="max-width:none" font-family="monospace" font-size="12" fill="currentColor">'
        f"{''.join(links)}{''.join(map(_box_svg, boxes))}</svg></div></div>"
    )


def _lines_of(table: RelatedTable, most_columns: int) -> list[_Line]:
    keys = ["_id"] if table.parent is None else list(_KEYS)
    columns = list(table.schema)[len(keys) :]
    # A line that counts one more column might as well name it.
    shown = columns if len(columns) <= most_columns + 1 else columns[:most_columns]
    # These are paths, in which a backslash escapes each dot of a name.
    json_text = {re.sub(r"\\(.)", r"\1", path) for path in table.json_text}
    lines = [_Line(table.name, style='font-weight="bold"')]
    lines += [_Line(key, _KEYS[key], 'font-style="italic"') for key in keys]
    lines += [
        _Line(column.name, "JSON text" if column.name in json_text else str(column.type))
        for column in shown
    ]
    if len(shown) < len(columns):
        lines.append(_Line(f"… {len(columns) - len(shown):,} more columns", style='opacity="0.7"'))
    return lines


def _placed(tables: list[RelatedTable]) -> list[_Box]:
    """A child is to the right of its parent, and below all that descends from an earlier sibling.

    So no links cross.
    """
    most_columns = max(_FEWEST_COLUMNS, min(_MOST_COLUMNS, _ALL_COLUMNS // len(tables)))
    boxes: dict[int, _Box] = {}

    def place(siblings: list[int], left: float, top: int) -> int:
        """Gives the height from which the page is free again."""
        lines = {at: _lines_of(tables[at], most_columns) for at in siblings}
        width = max((line.width for each in lines.values() for line in each), default=0)
        for at in siblings:
            boxes[at] = _Box(lines[at], left, top, width)
            children = [child for child, table in enumerate(tables) if table.parent == at]
            top = max(boxes[at].bottom + _GAP, place(children, left + width + _GUTTER, top))
        return top

    place([0], 1, 1)
    return [boxes[at] for at in range(len(tables))]


def _link(parent: _Box, child: _Box) -> str:
    """From the parent's `_id` to the child's `_parent_id`, where a crow's foot says "many"."""
    start, end = parent.left + parent.width, child.middle_of(2)
    trunk, fork = start + _GUTTER / 2, child.left - 9
    return (
        f'<path d="M{start:.0f} {parent.middle_of(1)}H{trunk:.0f}V{end}H{child.left:.0f}'
        f'M{child.left:.0f} {end - 5}L{fork:.0f} {end}L{child.left:.0f} {end + 5}"'
        f' fill="none" stroke="{_BLUE}" stroke-width="1.5"/>'
    )


def _box_svg(box: _Box) -> str:
    place = f'x="{box.left:.0f}" y="{box.top}" width="{box.width:.0f}"'
    parts = [
        f'<rect {place} height="{_LINE}" fill="{_BLUE}" fill-opacity="0.3"/>',
        f'<rect {place} height="{box.bottom - box.top}" fill="none" stroke="currentColor"'
        ' stroke-opacity="0.5"/>',
    ]
    for at, line in enumerate(box.lines):
        baseline = box.middle_of(at) + 4
        start = f'x="{box.left + _PADDING:.0f}" y="{baseline}" {line.style}'
        parts.append(_text_svg(line.name, _LONGEST_NAME, start))
        if line.note:
            end = f'x="{box.left + box.width - _PADDING:.0f}" y="{baseline}" text-anchor="end"'
            parts.append(_text_svg(line.note, _LONGEST_TYPE, f'{end} opacity="0.7"'))
    return f"<g>{''.join(parts)}</g>"


def _text_svg(text: str, longest: int, attributes: str) -> str:
    """A text that is cut shows whole under the pointer."""
    shown, whole = _shortened(text, longest), printable(text)
    tip = "" if shown == whole else f"<title>{escape(whole)}</title>"
    return f"<text {attributes}>{escape(shown)}{tip}</text>"


def printable(text: str) -> str:
    """`text` on one line, with whatever a terminal or a page would obey or hide as an escape."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def _shortened(text: str, longest: int) -> str:
    text, head = printable(text), longest // 3
    return text if len(text) <= longest else f"{text[:head]}…{text[head + 1 - longest :]}"


def width_of(text: str) -> int:
    """In a font of fixed width, where an East Asian letter takes the room of two."""
    wide = sum(unicodedata.east_asian_width(each) in "WF" for each in text)
    return len(text) + wide - sum(map(bool, map(unicodedata.combining, text)))
