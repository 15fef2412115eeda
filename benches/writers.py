"""A shape, spelt in each format."""

import json
import re
import zipfile
from collections.abc import Iterator
from html import escape
from random import Random
from typing import BinaryIO

from inputs import SERIAL, Input, generated
from job import Kind
from shapes import Shape

type Cells = list[tuple[str, Kind, str]]

_DECLARATION = '<?xml version="1.0" encoding="UTF-8" ?>\n'
_NEEDS_QUOTES = re.compile('[",\n]')


def _records(shape: Shape, shuffle: bool = False) -> Iterator[Cells]:
    """The values present in each row. The first row keeps its order, which is the table's."""
    rng = Random(0)
    for number, row in enumerate(shape.rows()):
        pairs = zip(shape.job.columns.items(), row, strict=True)
        cells = [(name, kind, value) for (name, kind), value in pairs if value is not None]
        if shuffle and number:
            rng.shuffle(cells)
        yield cells


def csv(shape: Shape, *, quote_text: bool = False) -> Input:
    def field(kind: Kind, value: str | None) -> str:
        if value is None:
            return ""
        if kind == "text" and (quote_text or _NEEDS_QUOTES.search(value)):
            return '"' + value.replace('"', '""') + '"'
        return value

    columns = shape.job.columns
    return generated(
        f"{shape.name}{'-all-text' if quote_text else ''}.csv",
        lambda: (",".join(map(field, columns.values(), row)) + "\n" for row in shape.rows()),
        head=",".join(columns) + "\n",
    )


def _formatted(kind: Kind, value: str) -> str:
    if kind == "float":
        return f"{float(value):,.2f}"
    if kind == "date":
        return f"{value[5:7]}/{value[8:]}/{value[:4]}"
    return value


def crystal(shape: Shape, *, indent: bool = False) -> Input:
    """As the exporter writes it, with a field on each line; or as an editor re-indents it."""
    one, two, three = ("    " * depth * indent for depth in (1, 2, 3))
    inner, outer = (f"\n{three}{one}", f"\n{three}") if indent else ("", "")

    def record(cells: Cells) -> str:
        fields = "".join(
            f'{three}<Field Name="{name}" FieldName="{{Data.{name}}}">'
            f"{inner}<FormattedValue>{escape(_formatted(kind, value), False)}</FormattedValue>"
            f"{inner}<Value>{escape(value, False)}</Value>{outer}</Field>\n"
            for name, kind, value in cells
        )
        return (
            f'{one}<Details Level="1">\n{two}<Section SectionNumber="0">\n'
            f"{fields}{two}</Section>\n{one}</Details>\n"
        )

    return generated(
        f"{shape.name}{'-indented' if indent else ''}-crystal.xml",
        lambda: map(record, _records(shape)),
        head=_DECLARATION + '<CrystalReport xmlns="urn:crystal-reports:schemas:report-detail">\n',
        tail="</CrystalReport>\n",
    )


def _element(cells: Cells) -> str:
    children = "".join(f"<{name}>{escape(value)}</{name}>" for name, _, value in cells)
    return f"<row>{children}</row>\n"


def xml(shape: Shape, *, attributes: bool = False, shuffle: bool = False) -> Input:
    def record(cells: Cells) -> str:
        if attributes:
            pairs = " ".join(f'{name}="{escape(value)}"' for name, _, value in cells)
            return f"<row {pairs}/>\n"
        return _element(cells)

    return generated(
        f"{shape.name}{'-shuffled' if shuffle else ''}{'-attributes' if attributes else ''}.xml",
        lambda: map(record, _records(shape, shuffle)),
        head=_DECLARATION + "<rows>\n",
        tail="</rows>\n",
    )


def xml_documents(shape: Shape, *, document_bytes: int = 1000, most: int = 30_000) -> Input:
    """A zip of small documents, no two of which have a row in common."""

    def document(records: Iterator[Cells]) -> str:
        text = _DECLARATION + "<rows>\n"
        while len(text) < 0.85 * document_bytes:
            text += _element(next(records))
        return text + "</rows>\n"

    def write(out: BinaryIO, size: int) -> None:
        records = _records(shape)
        with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
            for number in range(max(2, min(most, size // document_bytes))):
                archive.writestr(f"{number:05}.xml", document(records).replace(SERIAL, "100"))

    return Input(f"{shape.name}-documents.zip", write)


def _object(cells: Cells) -> str:
    members = (
        f'"{name}":{value if kind in ("int", "float", "bool") else json.dumps(value)}'
        for name, kind, value in cells
    )
    return "{" + ",".join(members) + "}"


def jsonl(shape: Shape, *, shuffle: bool = False, late_key: str = "") -> Input:
    """`late_key` names a text column that only the last row has."""
    tail = ""
    if late_key:
        last = _object([*next(_records(shape)), (late_key, "text", "at last")])
        tail = last.replace(SERIAL, "999") + "\n"
    return generated(
        f"{shape.name}{'-shuffled' if shuffle else ''}{'-late' if late_key else ''}.jsonl",
        lambda: (_object(cells) + "\n" for cells in _records(shape, shuffle)),
        tail=tail,
    )


def json_array(shape: Shape) -> Input:
    """All on one line, as an API returns it."""
    return generated(
        f"{shape.name}.json", lambda: map(_object, _records(shape)), "[", "]", separator=","
    )
