"""Text that has a template for its rows, and the places that it can go to."""

from __future__ import annotations

import codecs
import io
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from tamis.frame import _run, _source
from tamis.frame._arguments import check_choice, unsupported
from tamis.frame._plan import Column, Plan, values
from tamis.frame.input_files import is_text_file
from tamis.pipeline import RunOptions
from tamis.sinks import FileSink, Sink, StorageOptions
from tamis.source import IterSource

_EXTENSIONS = {None: "", "gzip": "gz", "bz2": "bz2", "xz": "xz", "zstd": "zst", "zip": "zip"}


class Slot(NamedTuple):
    """The place of a value in the text of a row."""

    before: str
    column: Column
    #: The options of the format "csv" or "json". With none, it is the value's text as it is.
    spelling: Mapping[str, Any]


class Section(NamedTuple):
    """A part of the text that has something for every row."""

    opening: str
    slots: Sequence[Slot]
    row_end: str = ""
    between_rows: str = ""


class Template(NamedTuple):
    sections: Sequence[Section]
    closing: str = ""


class Destination(NamedTuple):
    """pandas' arguments that say where text goes, and in what form."""

    #: A path, a file object of bytes or of text, or None to return the text.
    target: Any
    compression: Any = "infer"
    storage_options: StorageOptions = None
    mode: str = "w"
    encoding: str | None = None
    errors: str = "strict"


class TemplateSink(FileSink):
    _format = "template"


class _TextFile:
    """A file object of text as one of UTF-8."""

    def __init__(self, file: Any) -> None:
        self._file, self._decoder = file, codecs.getincrementaldecoder("utf-8")()

    def write(self, data: bytes) -> None:
        self._file.write(self._decoder.decode(data))

    def flush(self) -> None:
        pass


def write_columns(
    plan: Plan, columns: Sequence[Column], sink: Sink, options: RunOptions, as_json: bool = False
) -> None:
    """Writes columns whose labels may repeat, to a sink that goes by their positions."""
    # Errors show the names.
    names = [str(one.label) for one in columns]
    if len(set(names)) < len(names):
        names = [f"{name} ({number})" for number, name in enumerate(names)]
    frame = _source.native_frame(plan.rows, names, values(columns), plan.session)
    source = _source.FrameSource(frame.for_json() if as_json else frame, plan.session)
    source.write(sink, **_run.run_options(plan, options))


def _compression(to: Destination) -> tuple[str | None, str | None]:
    """The extension of the compression that is asked for, if any is, and any name for a member."""
    given = (
        dict(to.compression) if isinstance(to.compression, Mapping) else {"method": to.compression}
    )
    method, member = given.pop("method"), given.pop("archive_name", None)
    name = _name(to.target).lower()
    if given or method == "tar" or (method == "infer" and re.search(r"\.tar(\.\w+)?$", name)):
        unsupported(f"compression={to.compression!r} for this target")
    check_choice("compression", method, "infer", *_EXTENSIONS)
    if method == "infer":
        return "zip" if name.endswith(".zip") else None, member
    return _EXTENSIONS[method], member


def _name(target: Any) -> str:
    return os.path.basename(target) if isinstance(target, str | os.PathLike) else ""


def write_bytes(data: bytes, to: Destination) -> None:
    """Through a sink, so that a file appears whole or not at all."""
    extension, _ = _compression(to)
    if extension == "zip":
        return _write_zipped(to, lambda member: member.write(data))
    only: Any = (data, "", [], "")
    sink = TemplateSink(to.target, to.storage_options, sections=[only], extension=extension)
    IterSource([{"row": 0}]).write(sink, progress=False)
    return None


def _write_zipped(to: Destination, fill: Callable[[Any], object]) -> None:
    """An archive of one member. Its compressed bytes are held in memory."""
    import zipfile

    name = _compression(to)[1] or _name(to.target).removesuffix(".zip") or "zip"
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:  # noqa: SIM117
        with archive.open(name, "w", force_zip64=True) as member:
            fill(member)
    write_bytes(packed.getvalue(), to._replace(compression=None))


def _encoder(encoding: str, errors: str) -> tuple[bytes, Callable[[str], bytes]]:
    """Any byte order mark, and what encodes a piece without one."""
    mark = "".encode(encoding)
    return mark, lambda text: text.encode(encoding, errors)[len(mark) :]


def write(plan: Plan, template: Template, to: Destination, options: RunOptions) -> str | None:
    """Gives the text if there is no target."""
    mode = to.mode.rstrip("+tb")
    check_choice("mode", mode, "w", "a", "x")
    is_text = to.target is None or is_text_file(to.target)
    extension = None if is_text else _compression(to)[0]
    encoding = "utf-8" if is_text else codecs.lookup(to.encoding or "utf-8").name
    mark, encode = _encoder(encoding, to.errors)
    columns = {slot.column.value: slot.column for one in template.sections for slot in one.slots}
    places = {value: place for place, value in enumerate(columns)}
    is_json = any(slot.spelling.get("depth") for one in template.sections for slot in one.slots)

    def run(target: Any, mark: bytes = mark) -> None:
        sections = [
            (
                (b"" if number else mark) + encode(one.opening),
                one.between_rows,
                [(before, places[x.value], dict(spelling)) for before, x, spelling in one.slots],
                one.row_end,
            )
            for number, one in enumerate(template.sections)
        ]
        sink = TemplateSink(
            target,
            to.storage_options,
            sections=sections,
            extension=None if extension == "zip" else extension,
            closing=encode(template.closing),
            transcode=None if encoding.startswith("utf-8") else lambda x: encode(x.decode()),
        )
        write_columns(plan, list(columns.values()) or [plan.literal(0)], sink, options, is_json)

    if to.target is None:
        run(buffer := io.BytesIO())
        return str(buffer.getbuffer(), "utf-8")
    if is_text:
        run(_TextFile(to.target))
    elif extension == "zip":
        if mode != "w":
            unsupported(f"mode={mode!r} for a zip archive")
        _write_zipped(to, run)
    elif mode == "w" or not isinstance(to.target, str | os.PathLike):
        run(to.target)
    else:
        _add_to(os.path.expanduser(to.target), mode, run)
    return None


def _add_to(path: str, mode: str, run: Callable[..., None]) -> None:
    """The text is complete before the file is touched, and a failure then takes it out again."""
    if "://" in path:
        unsupported(f"mode={mode!r} for a URL")
    if not os.path.lexists(path) or (mode == "a" and not os.path.getsize(path)):
        return run(path)
    with tempfile.TemporaryDirectory() as folder, open(path, f"{mode}b", buffering=0) as file:
        # Under the same name, which sets the compression.
        run(spool := os.path.join(folder, os.path.basename(path)), b"")
        size = file.seek(0, os.SEEK_END)
        try:
            with open(spool, "rb") as text, open(file.fileno(), "ab", closefd=False) as buffered:
                shutil.copyfileobj(text, buffered)
        except BaseException:
            file.truncate(size)
            raise
    return None
