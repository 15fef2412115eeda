"""Choosing a source by a file's name and first bytes."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable
from typing import Any

from tamis import _native
from tamis._database_files import database_kind, database_kind_at
from tamis._types import name_list, store_options
from tamis.errors import ParseError, Phrase, PlanError, Remedy
from tamis.file_sources import (
    ArrowSource,
    CrystalXMLSource,
    CSVSource,
    ExcelSource,
    FileSource,
    Inputs,
    JSONSource,
    ParquetSource,
    XMLSource,
    input_items,
)
from tamis.sinks import extension_of
from tamis.source import Source

Factory = Callable[..., Source]

#: A package adds a format with an entry point in this group, named by its extension.
ENTRY_POINTS = "tamis.formats"

#: The connector for each scheme of a URI, by the start of its source's and its sink's names.
CONNECTORS = {
    **dict.fromkeys(("postgresql", "postgres", "mysql", "mariadb", "sqlite"), "SQL"),
    "duckdb": "DuckDB",
    "kafka": "Kafka",
}


def scheme_of(name: str) -> str:
    """Without the driver that SQLAlchemy's URIs name after a plus sign; "" for a path."""
    found = re.match(r"(\w+)(\+\w+)?://", name)
    return found[1].lower() if found else ""


def _connector_class(scheme: str) -> Factory:
    """Imported only now, since each takes long to load."""
    if CONNECTORS[scheme] == "Kafka":
        from tamis.connectors.kafka import KafkaSource

        return KafkaSource
    if CONNECTORS[scheme] == "DuckDB":
        from tamis.connectors.duckdb import DuckDBSource

        return DuckDBSource
    from tamis.connectors.sql import SQLSource

    return SQLSource


def _connector(scheme: str) -> Factory:
    def source(inputs: Inputs, **options: Any) -> Source:
        location, *others = input_items(inputs)
        if others or not isinstance(location, str):
            raise PlanError(f"{scheme} is read from one path or URI, not from several or a stream")
        return _connector_class(scheme)(location, **options)

    return source


_WORKBOOKS = ("excel", "xlsx", "xlsm", "xlsb", "xls", "ods")
#: A web page or an XML spreadsheet, whose tags are a table's layout and not its columns.
_OFFICE_MARKUP = re.compile(
    rb"<(!doctype html|html|head|meta|style|body|tr|td|th)[\s>]|urn:schemas-microsoft-com:office",
    re.IGNORECASE,
)
_BUILT_IN: dict[str, Factory] = {
    **dict.fromkeys(("csv", "tsv", "psv", "tab"), CSVSource),
    **dict.fromkeys(("json", "jsonl", "ndjson"), JSONSource),
    **dict.fromkeys(("arrow", "feather", "ipc"), ArrowSource),
    **dict.fromkeys(_WORKBOOKS, ExcelSource),
    **{name: _connector(name) for name in ("sqlite", "duckdb")},
    "parquet": ParquetSource,
    "xml": XMLSource,
    "crystal": CrystalXMLSource,
}
#: The share of the files that makes their format that of a folder, which may have a manifest too.
_NEARLY_ALL = 0.9
_registered: dict[str, Factory] = {}


def register_format(name: str, source: Factory, extensions: str | Iterable[str] = ()) -> None:
    """Makes `scan` call `source(path, **options)` for `format=name` and for these extensions."""
    for key in (name, *name_list(extensions)):
        _registered[key.lower().lstrip(".")] = source


def _third_party(key: str) -> Factory | None:
    if key in _registered or key in _BUILT_IN or not key:
        return _registered.get(key)
    from importlib.metadata import entry_points

    return next((found.load() for found in entry_points(group=ENTRY_POINTS, name=key)), None)


def xml_source(head: bytes) -> type[XMLSource | CrystalXMLSource]:
    """The source for XML that starts with these bytes."""
    roots = (b"<CrystalReport", b"<FormattedReport", b"urn:crystal-reports")
    is_crystal = any(root in head for root in roots) or head.lstrip().startswith(b"<Group Level=")
    return CrystalXMLSource if is_crystal else XMLSource


def _by_content(head: bytes, extension: str, name: str) -> Factory:
    text = head.lstrip()
    if head.startswith(b"PAR1") and b"\0" in head:
        return ParquetSource
    if head.startswith((b"ARROW1\0", b"\xff\xff\xff\xff")):
        return ArrowSource
    if head.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")) or (extension in _WORKBOOKS and not head):
        return ExcelSource
    if database := database_kind(head):
        return _BUILT_IN[database]
    if extension in _WORKBOOKS and _OFFICE_MARKUP.search(head) and re.match(rb"[^\t,;|<]*<", text):
        return ExcelSource
    # Programs export text under a workbook's extension.
    named = None if extension in _WORKBOOKS else _BUILT_IN.get(extension)
    if named is XMLSource or (named is None and text.startswith(b"<")):
        return xml_source(head)
    if named is None and b"\0" in head:
        raise ParseError(
            f"{name}: cannot tell what format it is",
            hint=Phrase("pass ", Remedy("format"), " or ", Remedy("encoding")),
        )
    # A header may start with a name in brackets, as SQL Server writes them.
    is_json = text.startswith((b"{", b"[")) and not re.match(
        rb"\[(?!true|false|null)[A-Za-z_]", text
    )
    return named or (JSONSource if is_json else CSVSource)


def _part_named(path: str, options: dict[str, Any]) -> Source | None:
    """`shop.db#orders` is a table, unless a file has that name."""
    whole, mark, part = path.partition("#")
    is_database = scheme_of(whole) in CONNECTORS and "@" not in part
    if not mark or os.path.exists(path) or not (is_database or os.path.isfile(whole)):
        return None
    if not (is_database or database_kind_at(whole) or _third_party(extension_of(whole)[1:])):
        return None
    option = getattr(scan(whole), "_part_option", None)
    return None if option is None else scan(whole, **{option: part, **options})


def _main_format(counts: list[tuple[str, int]], name: str) -> str | None:
    """The format of nearly all the files in a folder or an archive, by their extensions."""
    counts = sorted(counts, key=lambda counted: -counted[1])
    if not counts or counts[0][1] >= _NEARLY_ALL * sum(count for _, count in counts):
        return counts[0][0] if counts else None
    found = ", ".join(f"{count} {format}" for format, count in counts)
    raise PlanError(
        f"{name} holds files of several formats: {found}",
        hint=Phrase("pass ", Remedy("format", counts[0][0]), ", or pick the files by a pattern"),
    )


def scan(path: Inputs, *, format: str | None = None, **options: Any) -> Source:
    """The source for a file or a URI: by its scheme, extension and first bytes, or by `format`.

    A folder or an archive has the format of the files in it. An archive's members, a table of a
    database or a sheet of a workbook may be named after a `#`.
    """
    if format is not None:
        factory = _third_party(format.lower()) or _BUILT_IN.get(format.lower())
        if factory is None:
            known = ", ".join(sorted({*_BUILT_IN, *_registered}))
            raise PlanError(f"no format named {format!r}", hint=f"the formats are {known}")
        return factory(path, **options)
    items = input_items(path)
    if items and isinstance(first := items[0], str):
        is_alone = len(items) == 1
        if is_alone and (part := _part_named(first, options)):
            return part
        if is_alone and (scheme := scheme_of(first)) in CONNECTORS:
            return _connector(scheme)(items, **options)
        if factory := _third_party(extension_of(first)[1:]):
            return factory(path, **options)
        if database := database_kind_at(first):
            return _BUILT_IN[database](items, **options)
    # What is read of a pipe here must also reach the source.
    opened = _native.Input(items, store_options(options.get("storage_options")))
    files = opened.pinned().of_format(None)
    shown = str(_native.Location(first)) if items and isinstance(first, str) else "the input"
    counts = files.formats()
    if (main := _main_format(counts, shown)) and len(counts) > 1:
        files = files.of_format(main)
    name, head = files.head()
    if "encoding" in options:
        head = head if head.startswith(b"PAR1") else head.replace(b"\0", b"")
    factory = _by_content(head, extension_of(name)[1:], name)
    if main and main != "xml" and sum(count for _, count in counts) > 1:
        # The first file may be damaged, and only this source would take the others.
        factory = _BUILT_IN[main]
    source = factory(opened if files.reads_once() else items, **options)
    # An archive that had to be unpacked is not unpacked again.
    return source._reading(opened) if isinstance(source, FileSource) else source
