"""The workers' results, in storage that they share with the driver."""

from __future__ import annotations

import itertools
import os
import shutil
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from tamis import _native
from tamis.errors import Phrase, Remedy, SinkError, TamisError
from tamis.file_sources import ArrowSource
from tamis.sinks import FileSink, Sink
from tamis.source import IterSource
from tamis.splitting.sending import is_of_this_process

STORAGE_HINT = Phrase(
    "give the engine ",
    Remedy("storage"),
    ", a folder or an object store's prefix that the driver and every worker can read and write",
)


class Storage(NamedTuple):
    """A folder, or a prefix in an object store."""

    place: str
    options: dict[str, str]

    @property
    def is_url(self) -> bool:
        return "://" in self.place

    @staticmethod
    def beside(sink: Sink | None) -> Storage | None:
        """Where a sink keeps its file or object, if it has one."""
        if not isinstance(sink, FileSink) or not isinstance(path := sink._path, str):
            return None
        if "://" in path:
            return Storage(path.rpartition("/")[0], sink._options["storage_options"])
        if is_of_this_process(path) or (os.path.exists(path) and not os.path.isfile(path)):
            return None
        return Storage(os.path.dirname(os.path.abspath(path)), {})


class _PartSink(FileSink):
    """An Arrow stream, which keeps categories as a file of Arrow cannot."""

    _format = "arrow"


class Parts(Storage):
    """One run's own folder or prefix. Each shard has its rows, its rejects and a journal there.

    The driver's own parts have the number after the last shard's.
    """

    def sink(self, kind: str, shard: int) -> Sink:
        return _PartSink(self._path(kind, shard), self.options, compression=None, stream=True)

    def source(self, kind: str, shards: Iterable[int]) -> ArrowSource:
        paths = [self._path(kind, shard) for shard in shards]
        return ArrowSource(paths, storage_options=self.options)

    def check_shared(self) -> None:
        """Raises unless this process sees what the driver has put there."""
        try:
            self.source("marker", [0]).count(progress=False)
        except (OSError, TamisError) as cause:
            raise SinkError(
                f"a worker cannot see the storage for its results, {_native.Location(self.place)}",
                hint=STORAGE_HINT,
            ) from cause

    def are_gone(self) -> bool:
        """Whether the folder has been removed, as a terminated driver does."""
        return not self.is_url and not os.path.isdir(self.place)

    def remove_folder(self) -> None:
        if not self.is_url:
            shutil.rmtree(self.place, ignore_errors=True)

    def _path(self, kind: str, shard: int) -> str:
        return f"{self.place}/{kind}-{shard}.arrows"

    def _remove_objects(self, shards: int) -> None:
        """Deletes the parts, and first their marker, which stops a worker that has yet to start."""
        kinds = ("rows", "rejects", "journal")
        written = [("marker", 0), *itertools.product(kinds, range(shards + 1))]
        try:
            for kind, shard in written:
                _native.Input.remove(self._path(kind, shard), self.options)
        except (OSError, TamisError) as error:
            # Raising would hide how the run itself ended.
            place = _native.Location(self.place)
            warnings.warn(f"cannot remove the parts in {place}: {error}", stacklevel=1)


@contextmanager
def temporary_parts(storage: Storage | None, shards: int) -> Iterator[Parts]:
    """A new place inside `storage`, or this machine's temporary folder, removed at the end."""
    with ExitStack() as cleanup:
        if storage is None:
            parts = Parts(tempfile.mkdtemp(prefix="tamis-", suffix=".parts"), {})
        else:
            name = f".tamis-{os.urandom(8).hex()}.parts"
            parts = Parts(f"{storage.place.rstrip('/')}/{name}", storage.options)
        if not parts.is_url:
            if storage is not None:
                _make_folder(parts.place)
            cleanup.callback(_native.TemporaryFolder(parts.place).release)
            cleanup.callback(parts.remove_folder)
        IterSource([{"shards": shards}])._write(parts.sink("marker", 0), {"progress": False})
        if parts.is_url:
            cleanup.callback(parts._remove_objects, shards)
        yield parts


def _make_folder(path: str) -> None:
    try:
        os.mkdir(path, 0o700)
    except OSError as cause:
        folder = os.path.dirname(path)
        raise SinkError(f"cannot write in {folder}: {cause.strerror}", file=folder) from cause
