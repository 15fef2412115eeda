"""Input files, which are written to size and cached."""

import hashlib
import os
import shutil
import zipfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
DATA = HERE / "data"
CORPUS = Path(os.environ.get("TAMIS_CORPUS", HERE.parent.parent / "shared" / "corpus")).resolve()
EXPORTS = CORPUS.with_name("exports")
MB = 1_000_000

# A change to one of these, or to the module that writes an input, gives it a new name in the cache.
_GENERATORS = ("inputs", "draw", "records", "shapes", "holdout", "extremes", "writers")


@dataclass(frozen=True)
class Input:
    name: str
    # Writes a file or a folder of about this many bytes.
    write: Callable[[Path, int], None]
    # The real file that it is made from, if any.
    needs: Path | None = None
    # What it holds, if it is compressed.
    plain: "Input | None" = None

    def path(self, size: float) -> Path:
        """The input of about `size` MB, written unless this version of it is cached."""
        files = [*(HERE / f"{name}.py" for name in _GENERATORS), self.write.__code__.co_filename]
        code = b"".join(Path(file).read_bytes() for file in files)
        path = DATA / f"{size:g}MB-{hashlib.sha256(code).hexdigest()[:8]}-{self.name}"
        if not path.exists():
            DATA.mkdir(exist_ok=True)
            for stale in DATA.glob(f"{size:g}MB-????????-{self.name}"):
                _remove(stale)
            partial = path.with_name(f"{path.name}.{os.getpid()}.partial")
            try:
                self.write(partial, round(size * MB))
                # Writing back in the background would compete with the timed runs.
                for file in files_of(partial):
                    with file.open("rb") as written:
                        os.fsync(written.fileno())
                partial.rename(path)
            finally:
                _remove(partial)
        return path

    def unpacked_bytes(self, size: float) -> int:
        path = (self.plain or self).path(size)
        if path.suffix in (".zip", ".xlsx"):
            with zipfile.ZipFile(path) as archive:
                return sum(member.file_size for member in archive.infolist())
        return path.stat().st_size


def files_of(path: Path) -> list[Path]:
    return sorted(path.iterdir()) if path.is_dir() else [path]


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def generated(
    name: str,
    batches: Callable[[], Iterable[Any]],
    head: str = "",
    tail: str = "",
    separator: str = "",
) -> Input:
    """Whole records up to the size, from endless Arrow arrays of them."""

    def write(path: Path, size: int) -> None:
        between = separator.encode()
        with path.open("wb") as out:
            out.write(head.encode())
            records = (each for batch in batches() for each in batch.cast("binary").to_pylist())
            written = out.write(next(records))
            while written < size:
                written += out.write(between + next(records))
            out.write(tail.encode())

    return Input(name, write)


def real(
    file: str | Path, start: bytes = b"", stop: bytes = b"", separator: bytes = b"", part: str = ""
) -> Input:
    """A real file whose part from the first `start` up to the last `stop` is repeated.

    `part` tells apart the inputs that are made from one file.
    """
    source = CORPUS / file

    def write(path: Path, size: int) -> None:
        data = source.read_bytes()
        first, last = data.index(start), data.rindex(stop)
        again = separator + data[first:last]
        with path.open("wb") as out:
            out.write(data[:last])
            for _ in range(round((size - len(data)) / len(again))):
                out.write(again)
            out.write(data[last:])

    return Input(f"{part}-{source.name}".lstrip("-"), write, needs=source)
