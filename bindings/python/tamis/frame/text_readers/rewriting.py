"""The rare arguments of `read_csv` for which the text is changed on its way to the parser."""

from __future__ import annotations

import codecs
import itertools
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any, cast

from tamis.errors import PlanError
from tamis.file_sources import CSVSource, Inputs
from tamis.frame._arguments import unsupported
from tamis.frame.input_files import Files

#: The bytes that a source, like a browser, reads as Windows-1252 when it is told Latin-1.
_LATIN_CONTROLS = re.compile(rb"[\x80-\x9f]")


class Stream:
    """Pieces of text as a binary file object."""

    def __init__(self, pieces: Iterable[bytes], name: str) -> None:
        self._pieces, self._waiting = iter(pieces), bytearray()
        self.name = name

    def read(self, size: int) -> bytes:
        while len(self._waiting) < size and (piece := next(self._pieces, None)) is not None:
            self._waiting += piece
        taken = bytes(self._waiting[:size])
        del self._waiting[:size]
        return taken

    def as_input(self) -> Inputs:
        return cast("Inputs", self)


def _is_read_as_python_does(files: Files, encoding: str | None) -> bool:
    if encoding is None or files.was_text:
        return True
    try:
        CSVSource(b"", encoding=encoding)
    except PlanError:
        return False
    try:
        is_latin = codecs.lookup(encoding).name == "iso8859-1"
    except LookupError:
        return True
    return not (
        is_latin
        and len(files.names()) == 1
        and any(map(_LATIN_CONTROLS.search, files.pieces(None)))
    )


def _decoded(files: Files, encoding: str | None, errors: str) -> Iterator[bytes]:
    name = codecs.lookup(encoding or "utf-8").name
    # Text with a byte order mark has been decoded already.
    own = "utf-8" if files.was_text or name == "utf-16" else name
    return (text.encode() for text in codecs.iterdecode(files.pieces(None), own, errors))


def lines(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Each with its line end."""

    def lists() -> Iterator[list[bytes]]:
        rest = b""
        for piece in pieces:
            *whole, rest = (rest + piece).splitlines(keepends=True) or [b""]
            yield whole
        yield [rest] if rest else []

    return itertools.chain.from_iterable(lists())


def _rows(pieces: Iterable[bytes], options: dict[str, Any]) -> Iterator[bytes]:
    """The lines, but those within a quoted value joined."""
    if options.get("quotechar", '"') is None:
        yield from lines(pieces)
        return
    quote = options.get("quotechar", '"').encode()
    delimiter = options.get("delimiter")
    is_plain = isinstance(delimiter, str) and delimiter != "whitespace"
    ends = re.escape(str(delimiter)[-1].encode()) if is_plain else rb",;|\t "
    mark = re.escape(quote)
    opening = re.compile(rb"(?<![^%b])%b" % (ends, mark))
    quoted = re.compile(opening.pattern + rb"(?:[^%b]|%b%b)*%b(?!%b)" % ((mark,) * 5))
    row = b""
    for line in lines(pieces):
        row += line
        is_inside = len(row) > len(line) and quote not in line
        if not is_inside and not (quote in row and opening.search(quoted.sub(b"_", row))):
            yield row
            row = b""
    yield from [row] if row else []


def _require_line_end(files: Files, lineterminator: str, encoding: str | None) -> None:
    """The parser ends a row at either character, where pandas would keep the other as text."""
    other = {"\n": b"\r", "\r": b"\n"}.get(lineterminator)
    if other is None or len(files.names()) > 1 or any(other in x for x in files.pieces(encoding)):
        unsupported(f"read_csv with lineterminator={lineterminator!r} for this input")


def _in_pieces(rows: Iterator[bytes]) -> Iterator[bytes]:
    return iter(lambda: b"".join(itertools.islice(rows, 4096)), b"")


def _without_rows(
    text: Callable[[], Iterator[bytes]],
    skiprows: Callable[[int], object] | Collection[int],
    syntax: dict[str, Any],
) -> Iterator[bytes]:
    rows = enumerate(_rows(text(), syntax))
    if callable(skiprows):
        yield from _in_pieces(row for number, row in rows if not skiprows(number))
        return
    passed = 0
    for number, row in itertools.islice(rows, max(*skiprows, 0) + 1):
        passed += len(row)
        yield b"" if number in skiprows else row
    # What follows the last of them need not be split into rows.
    for piece in text():
        yield piece[max(passed, 0) :]
        passed -= len(piece)


def _with_blanks_as_rows(rows: Iterable[bytes], quotechar: str | None) -> Iterator[bytes]:
    """A row of one empty value is padded with nulls, where a blank line is skipped."""
    if quotechar is None:
        unsupported("read_csv with skip_blank_lines=False and no quotes")
    empty = (2 * quotechar).encode()
    return (row if row.strip(b"\r\n") else empty + row for row in rows)


def rewritten(
    files: Files,
    options: dict[str, Any],
    skiprows: Callable[[int], object] | Collection[int] | None,
    skip_blank_lines: bool,
    lineterminator: str | None,
    encoding_errors: str,
) -> Files:
    """`files`, or if need be a copy in UTF-8 without the skipped rows, which `options` then fit."""
    encoding = options.get("encoding")
    if lineterminator is not None:
        _require_line_end(files, lineterminator, encoding)
    is_decoded = encoding_errors != "strict" or not _is_read_as_python_does(files, encoding)
    if not is_decoded and skiprows is None and skip_blank_lines:
        return files
    name, *others = files.names()
    if others:
        unsupported("reading several files with these arguments", "read each, and concat them")
    syntax = dict(options)

    def text() -> Iterator[bytes]:
        return _decoded(files, encoding, encoding_errors) if is_decoded else files.pieces(encoding)

    pieces = text() if skiprows is None else _without_rows(text, skiprows, syntax)
    name += "" if skiprows is None else " without its skiprows"
    if not skip_blank_lines:
        quotechar = options.get("quotechar", '"')
        pieces = _in_pieces(_with_blanks_as_rows(_rows(pieces, syntax), quotechar))
        options.setdefault("skip_footer", 0)
    options["encoding"] = None
    return Files(Stream(pieces, name).as_input(), "read_csv")
