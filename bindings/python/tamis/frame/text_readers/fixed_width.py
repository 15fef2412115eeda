"""`read_fwf`, which cuts lines into fields and then reads those as `read_csv` does."""

from __future__ import annotations

import io
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal

from tamis.frame._arguments import as_items, unsupported
from tamis.frame.input_files import Files, Readable
from tamis.frame.text_readers import rewriting
from tamis.frame.text_readers.delimited import read_csv

if TYPE_CHECKING:
    from tamis.frame.dataframe import DataFrame

#: A field's first character and one past its last, from 0.
Span = tuple[int | None, int | None]
#: ASCII's own separator of fields, which text does not hold.
_SEPARATOR = "\x1f"


def read_fwf(
    filepath_or_buffer: Readable,
    *,
    colspecs: Sequence[Span] | Literal["infer"] | None = "infer",
    widths: Sequence[int] | None = None,
    infer_nrows: int = 100,
    **arguments: Any,
) -> DataFrame:
    """Lines whose fields are at fixed places, with the other arguments of `read_csv`.

    The places are `colspecs`, or `widths`, or else the gaps that the first `infer_nrows` lines
    share. `delimiter=` has the characters that pad a field.
    """
    if widths is not None and colspecs not in (None, "infer"):
        raise ValueError("You must specify only one of 'widths' and 'colspecs'")
    files = Files(filepath_or_buffer, "read_fwf", arguments.pop("storage_options", None))
    name, *others = files.names()
    if others:
        unsupported("read_fwf of several files", "read each, and concat them")
    padding = "\r\n" + (arguments.pop("delimiter", None) or " \t")
    skiprows = arguments.pop("skiprows", None)
    if not callable(skiprows):
        numbers = range(skiprows) if isinstance(skiprows, int) else set(as_items(skiprows))
        skiprows = numbers.__contains__
    every = enumerate(rewriting.lines(files.pieces(arguments.pop("encoding", None))))
    lines = (line for number, line in every if not skiprows(number))
    first = list(itertools.islice(lines, infer_nrows))
    if widths is not None:
        spans: Sequence[Span] = list(itertools.pairwise([0, *itertools.accumulate(widths)]))
    elif colspecs is None or colspecs == "infer":
        spans = _shared_spans(first, padding, arguments.get("comment"))
    else:
        spans = colspecs
    text = rewriting.Stream(_delimited(itertools.chain(first, lines), spans, padding), name)
    return read_csv(text.as_input(), sep=_SEPARATOR, quotechar=None, skiprows=0, **arguments)


def _shared_spans(lines: list[bytes], padding: str, comment: str | None) -> list[Span]:
    """The runs of places at which some line has more than padding."""
    filled: set[int] = set()
    for line in io.StringIO(b"".join(lines).decode(), newline=None):
        text = line.partition(comment)[0] if comment else line
        filled.update(at for at, character in enumerate(text) if character not in padding)
    mask = "".join("x" if at in filled else " " for at in range(max(filled, default=-1) + 1))
    return [found.span() for found in re.finditer("x+", mask)]


def _delimited(lines: Iterator[bytes], spans: Sequence[Span], padding: str) -> Iterator[bytes]:
    import pyarrow as pa
    import pyarrow.compute as pc

    while some := list(itertools.islice(lines, 1 << 15)):
        texts = pc.utf8_rtrim(pa.array(some, pa.string()), "\r\n")
        fields = [
            pc.utf8_trim(pc.utf8_slice_codeunits(texts, start or 0, stop), padding)
            for start, stop in spans
        ]
        rows = pc.binary_join_element_wise(*fields, _SEPARATOR)
        rows = rows.filter(pc.not_equal(rows, _SEPARATOR * (len(spans) - 1)))
        yield "".join(["\n".join(rows.to_pylist()), "\n"]).encode()
