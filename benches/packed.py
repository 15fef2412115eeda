"""Inputs made from a CSV: compressed, in another encoding, or as Parquet."""

import bz2
import gzip
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from inputs import MB, Input
from job import Job, arrow_schema

_FILES = 8
_MEMBER_BYTES = 4 * MB


def _zstd(data: bytes) -> bytes:
    import pyarrow as pa

    return pa.Codec("zstd", 3).compress(data, asbytes=True)


# The levels are those that the command-line tools use by default.
_CODECS = {
    "gz": partial(gzip.compress, compresslevel=6, mtime=0),
    "bz2": bz2.compress,
    "zst": _zstd,
}


def _packed(codec: str, pieces: list[bytes]) -> Iterator[bytes]:
    with ThreadPoolExecutor() as threads:
        yield from threads.map(_CODECS[codec], pieces)


def whole(plain: Input, codec: str) -> Input:
    def write(path: Path, size: int) -> None:
        path.write_bytes(_CODECS[codec](plain.path(size / MB).read_bytes()))

    return Input(f"{plain.name}.{codec}", write, plain=plain)


def in_members(plain: Input, codec: str) -> Input:
    """One file of gzip members or zstd frames, which end in the middle of records."""

    def write(path: Path, size: int) -> None:
        data, step = plain.path(size / MB).read_bytes(), min(_MEMBER_BYTES, size // _FILES)
        pieces = [data[at : at + step] for at in range(0, len(data), step)]
        path.write_bytes(b"".join(_packed(codec, pieces)))

    return Input(f"members-{plain.name}.{codec}", write, plain=plain)


def _in_files(path: Path, most: int) -> list[bytes]:
    """A CSV of one-line records as this many CSVs, or one for each row if it has fewer."""
    header, *rows = path.read_bytes().splitlines(keepends=True)
    count = min(most, len(rows))
    ends = [at * len(rows) // count for at in range(count + 1)]
    return [header + b"".join(rows[ends[at] : ends[at + 1]]) for at in range(count)]


def folder(plain: Input, codec: str = "", files: int = _FILES) -> Input:
    def write(path: Path, size: int) -> None:
        path.mkdir()
        pieces = _in_files(plain.path(size / MB), files)
        for number, piece in enumerate(_packed(codec, pieces) if codec else pieces):
            (path / f"{number:05}.csv.{codec}".rstrip(".")).write_bytes(piece)

    return Input(f"{Path(plain.name).stem}-{files}-{codec or 'plain'}", write, plain=plain)


def encoded(plain: Input, encoding: str) -> Input:
    def write(path: Path, size: int) -> None:
        path.write_bytes(plain.path(size / MB).read_bytes().decode().encode(encoding))

    return Input(f"{encoding}-{plain.name}", write)


def with_bad_rows(clean: Input, every: int) -> Input:
    """Adds rows to a CSV of one-line records, so that its good rows are those of `clean`."""

    def write(path: Path, size: int) -> None:
        with clean.path(size / MB).open("rb") as source, path.open("wb") as out:
            out.write(source.readline())
            for number, line in enumerate(source, 1):
                out.write(line)
                if number % (2 * every) == 0:
                    out.write(b"one,too many" + line[line.index(b",") :])
                elif number % every == 0:
                    out.write(b"x" + line)  # an id that is no integer

    return Input(f"bad-{clean.name}", write)


def as_parquet(text: Input, job: Job) -> Input:
    """The rows of a CSV of the size asked for, as pyarrow writes them in groups of 128 Ki rows."""

    def write(path: Path, size: int) -> None:
        from pyarrow import csv, parquet

        types = csv.ConvertOptions(column_types=arrow_schema(job.columns), strings_can_be_null=True)
        table = csv.read_csv(text.path(size / MB), convert_options=types)
        parquet.write_table(table, path, row_group_size=1 << 17)

    return Input(f"{Path(text.name).stem}.parquet", write)
