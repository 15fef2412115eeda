"""What it costs to leave things for Tamis to find, beside the same read with them given."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import writers
from case import Case, Engine
from cases.exports import EXPORTS
from engines import polars_, tamis_
from inputs import Input
from shapes import ORDERS

_JOB = ORDERS.job.full()


def _case(name: str, file: Input, ours: Engine, given: Engine, **peers: Engine) -> Case:
    return Case(f"options/{name}", file, {"tamis": ours, "tamis-given": given, **peers})


def cases() -> Iterator[Case]:
    yield from _scans()
    yield from _inferred()
    yield from _parents()


def _scans() -> Iterator[Case]:
    files = {
        "xml": (writers.xml(ORDERS), tamis_.read("XMLSource", row_tag="row")),
        "attributes": (
            writers.xml(ORDERS, attributes=True),
            tamis_.read("XMLSource", row_tag="row"),
        ),
        "crystal": (writers.crystal(ORDERS), tamis_.read("CrystalXMLSource")),
        "csv": (writers.csv(ORDERS), tamis_.read("CSVSource", delimiter=",", skip_rows=0)),
        "jsonl": (writers.jsonl(ORDERS), tamis_.read("JSONSource")),
    }
    for name in ("stackexchange", "mediawiki", "rss"):
        export = EXPORTS[name]
        files[name] = export.file, tamis_.read("XMLSource", row_tag=export.tag)
    for name, (file, given) in files.items():
        yield _case(f"scan/{name}", file, tamis_.read("scan"), given)


def _inferred() -> Iterator[Case]:
    """The control casts each column to the type that inference finds."""
    xml, given = writers.xml(ORDERS), tamis_.read("XMLSource", _JOB, row_tag="row")
    yield _case("infer/xml", xml, tamis_.read("XMLSource", row_tag="row", infer_types=True), given)
    yield _case("infer/xml-scan", xml, tamis_.read("scan", infer_types=True), given)
    yield _case(
        "infer/csv",
        writers.csv(ORDERS),
        tamis_.read("CSVSource", infer_types=True),
        tamis_.read("CSVSource", _JOB),
        polars=polars_.run(polars_.csv_inferred, _JOB),
    )


def _parents() -> Iterator[Case]:
    """The control has no column for the parent, so that one is checked apart."""
    formats = {
        "xml": (writers.xml_groups(ORDERS), "XMLSource", {"row_tag": "row"}),
        "json": (writers.json_groups(ORDERS), "JSONSource", {"records": "groups.rows"}),
    }
    for format, column, path in (
        ("xml", "title", "report/title"),
        ("xml", "first", "group/first"),
        ("json", "title", "title"),
        ("json", "first", "groups.first"),
    ):
        file, source, rows = formats[format]
        ours = replace(tamis_.read(source, parents={column: path}, **rows), view=_without_parent)
        name = f"parents/{format}-{'heading' if column == 'title' else 'groups'}"
        yield _case(name, file, ours, tamis_.read(source, **rows))


def _without_parent(table: Any) -> Any:
    [column] = set(table.column_names) - set(_JOB.columns)
    if column == "title":
        expected = [writers.TITLE] * len(table)
    else:
        firsts = table["OrderId"].to_pylist()[:: writers.GROUP]
        expected = [str(first) for first in firsts for _ in range(writers.GROUP)]
    if table[column].to_pylist() != expected:
        raise ValueError(f"the column {column} does not hold the values of the rows' parents")
    return table.drop_columns(column)
