"""Choosing a source by a file's name and first bytes."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from tamis import _native
from tamis._types import name_list
from tamis.errors import ParseError, PlanError
from tamis.file_sources import (
    ArrowSource,
    CrystalXMLSource,
    CSVSource,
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

_BUILT_IN: dict[str, Factory] = {
    **dict.fromkeys(("csv", "tsv", "psv", "tab"), CSVSource),
    **dict.fromkeys(("json", "jsonl", "ndjson"), JSONSource),
    **dict.fromkeys(("arrow", "feather", "ipc"), ArrowSource),
    "parquet": ParquetSource,
    "xml": XMLSource,
    "crystal": CrystalXMLSource,
}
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
    named = _BUILT_IN.get(extension)
    if named is XMLSource or (named is None and text.startswith(b"<")):
        return xml_source(head)
    if named is None and b"\0" in head:
        raise ParseError(f"{name}: cannot tell what format it is\nhint: pass format= or encoding=")
    return named or (JSONSource if text.startswith((b"{", b"[")) else CSVSource)


def scan(path: Inputs, *, format: str | None = None, **options: Any) -> Source:
    """The source for a file, chosen by its extension and first bytes, or named by `format`."""
    if format is not None:
        factory = _third_party(format.lower()) or _BUILT_IN.get(format.lower())
        if factory is None:
            known = ", ".join(sorted({*_BUILT_IN, *_registered}))
            raise PlanError(f"no format named {format!r}\nhint: the formats are {known}")
        return factory(path, **options)
    items = input_items(path)
    if (
        items
        and isinstance(items[0], str)
        and (factory := _third_party(extension_of(items[0])[1:]))
    ):
        return factory(path, **options)
    # What is read of a pipe here must also reach the source.
    opened = _native.Input(items)
    name, head = opened.head()
    if "encoding" in options:
        head = head if head.startswith(b"PAR1") else head.replace(b"\0", b"")
    factory = _by_content(head, extension_of(name)[1:], name)
    return factory(opened if opened.reads_once() else items, **options)
