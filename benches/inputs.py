"""Input files: a few MB of records repeated to size, and cached."""

import gzip
import hashlib
import os
import shutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from job import Job, arrow_schema

HERE = Path(__file__).resolve().parent
DATA = HERE / "data"
CORPUS = Path(os.environ.get("TAMIS_CORPUS", HERE.parent.parent / "shared" / "corpus")).resolve()
MB = 1_000_000

# Replaced by the repetition's number, so ids stay unique and do not flatter Parquet's dictionaries.
SERIAL = "~~~"
_SAMPLE_BYTES = 8 * MB
_GENERATORS = ("inputs.py", "shapes.py", "holdout.py", "extremes.py", "writers.py")


@dataclass(frozen=True)
class Input:
    name: str
    # Writes about this many bytes.
    write: Callable[[BinaryIO, int], None]
    # The corpus file that it is made from, if any.
    needs: Path | None = None

    def path(self, size: float) -> Path:
        """The file of about `size` MB, written unless this version of it is cached."""
        code = b"".join((HERE / name).read_bytes() for name in _GENERATORS)
        path = DATA / f"{size:g}MB-{hashlib.sha256(code).hexdigest()[:8]}-{self.name}"
        if not path.exists():
            DATA.mkdir(exist_ok=True)
            for stale in DATA.glob(f"{size:g}MB-????????-{self.name}"):
                stale.unlink()
            partial = path.with_name(f"{path.name}.partial")
            try:
                with partial.open("wb") as out:
                    self.write(out, round(size * MB))
                    # Writing back in the background would compete with the timed runs.
                    out.flush()
                    os.fsync(out.fileno())
                partial.rename(path)
            finally:
                partial.unlink(missing_ok=True)
        return path


def generated(
    name: str,
    records: Callable[[], Iterable[str]],
    head: str = "",
    tail: str = "",
    separator: str = "",
) -> Input:
    def write(out: BinaryIO, size: int) -> None:
        repeats = -(-size // _SAMPLE_BYTES)
        sample, length = [], 0
        for record in records():
            sample.append(record.encode())
            length += len(sample[-1]) + len(separator)
            if length >= size // repeats:
                break
        body = separator.encode().join(sample)
        out.write(head.encode())
        for repeat in range(repeats):
            out.write(separator.encode() if repeat else b"")
            out.write(body.replace(SERIAL.encode(), b"%d" % (100 + repeat)))
        out.write(tail.encode())

    return Input(name, write)


def real(file: str, start: bytes = b"", stop: bytes = b"", separator: bytes = b"") -> Input:
    """A corpus file whose part from the first `start` up to the last `stop` is repeated."""
    source = CORPUS / file

    def write(out: BinaryIO, size: int) -> None:
        data = source.read_bytes()
        first, last = data.index(start), data.rindex(stop)
        again = separator + data[first:last]
        out.write(data[:last])
        for _ in range(round((size - len(data)) / len(again))):
            out.write(again)
        out.write(data[last:])

    return Input(source.name, write, needs=source)


def gzipped(plain: Input) -> Input:
    def write(out: BinaryIO, size: int) -> None:
        with (
            plain.path(size / MB).open("rb") as source,
            gzip.GzipFile("", "wb", compresslevel=6, fileobj=out, mtime=0) as packed,
        ):
            shutil.copyfileobj(source, packed, MB)

    return Input(f"{plain.name}.gz", write)


def with_bad_rows(clean: Input, every: int) -> Input:
    """Adds rows to a CSV of one-line records, so that its good rows are those of `clean`."""

    def write(out: BinaryIO, size: int) -> None:
        with clean.path(size / MB).open("rb") as source:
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

    def write(out: BinaryIO, size: int) -> None:
        from pyarrow import csv, parquet

        types = csv.ConvertOptions(column_types=arrow_schema(job.columns), strings_can_be_null=True)
        table = csv.read_csv(text.path(size / MB), convert_options=types)
        parquet.write_table(table, out, row_group_size=1 << 17)

    return Input(f"{Path(text.name).stem}.parquet", write)
