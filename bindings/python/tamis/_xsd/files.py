"""The files of a schema: those that are given, and those that they import or include."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO, NamedTuple

from tamis._native import Location
from tamis._types import working_folder
from tamis.errors import Phrase, PlanError, Remedy, wrong_type

OneXsd = str | os.PathLike[str] | bytes | IO[bytes]
#: A path, bytes, a binary file object, or a list of them.
Xsd = OneXsd | Sequence[OneXsd]


class Document(NamedTuple):
    """A file that was given. Bytes have a made-up name in the working folder."""

    #: Absolute. Its imports and includes are relative to this.
    path: Path
    content: bytes


def documents_of(xsd: Xsd) -> tuple[Document, ...]:
    if isinstance(xsd, str | bytes) or hasattr(xsd, "read") or not isinstance(xsd, Iterable):
        return (_document(xsd, "<xsd>"),)
    if documents := tuple(_document(each, f"<xsd {n}>") for n, each in enumerate(xsd, 1)):
        return documents
    raise PlanError(Phrase(Remedy("xsd"), " is an empty list"))


def _document(given: object, made_up_name: str) -> Document:
    if isinstance(given, str | os.PathLike):
        name = os.path.expanduser(os.fsdecode(given))
        if "://" in name:
            raise PlanError(
                Phrase(Remedy("xsd"), f" takes local files, not {Location(name)}"),
                hint="download the schema, and give its path",
            )
        return Document(_absolute(name), Path(name).read_bytes())
    content = given.read() if hasattr(given, "read") else given
    if not isinstance(content, bytes):
        raise wrong_type("xsd= takes a path, bytes or a binary file object", given)
    own_name = getattr(given, "name", None)
    return Document(_absolute(own_name if isinstance(own_name, str) else made_up_name), content)


def _absolute(name: str) -> Path:
    return Path(os.path.normpath(os.path.join(working_folder() or os.sep, name)))


class Reads:
    """Reads the files that a schema refers to, and can tell later whether any has changed."""

    def __init__(self) -> None:
        self._contents: dict[Path, bytes | None] = {}

    def read(self, path: Path) -> bytes | None:
        """None if there is no such file to read."""
        self._contents[path] = _content(path)
        return self._contents[path]

    def are_unchanged(self) -> bool:
        return all(_content(path) == content for path, content in self._contents.items())


def _content(path: Path) -> bytes | None:
    try:
        # A pipe or a device might never end.
        return path.read_bytes() if path.is_file() else None
    except OSError:
        return None
