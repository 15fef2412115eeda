"""The worker's side: one shard of a pipe, run into its parts."""

from __future__ import annotations

import glob
import os
import pickle
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from tamis._job import Job
from tamis.errors import PlanError
from tamis.etl.journal import Journal
from tamis.etl.report import InputFiles, PipeReport
from tamis.splitting.portable import PackedError, pack_error

if TYPE_CHECKING:
    from tamis.etl.parts import Parts
    from tamis.etl.pipe import Pipe
    from tamis.validation.mixed import Sighting

#: How often a worker reports its counts, and checks whether it has been cancelled.
STATUS_SECONDS = 0.1


class Setting(NamedTuple):
    """What a worker must have in common with the driver."""

    #: The driver's working directory and `sys.path`.
    folder: str
    import_path: list[str]
    #: The input as the driver sees it: the patterns, and each file's size.
    patterns: list[str]
    sizes: dict[str, int]


class TaskSpec(NamedTuple):
    """Asks a worker to run a shard. The user's objects are pickled apart from the rest."""

    setting: Setting
    pipe: bytes
    #: The part of the input that replaces the pipe's own source, or a pickled None.
    source: bytes
    number: int
    is_one_of_several: bool
    threads: int
    has_rejects: bool
    parts: Parts


class CallSpec(NamedTuple):
    """Asks a worker for the result of a call, such as a survey of its share of the input."""

    setting: Setting
    #: A pickled function without arguments.
    call: bytes


class TaskStatus(NamedTuple):
    counts: dict[str, int]
    finished: bool = False
    failure: PackedError | None = None
    #: The journal's, once the shard has succeeded.
    sightings: dict[Sighting, str] | None = None
    files: InputFiles = InputFiles()
    #: Of a `CallSpec`.
    result: object = None


class Task:
    """Runs one shard or call on a thread of its own. An engine makes it in the worker's process.

    `order` is a pickled `TaskSpec` or `CallSpec`.
    """

    def __init__(self, order: bytes) -> None:
        self._job, self._report = Job(), PipeReport()
        #: Known once this process has been found to share them with the driver.
        self._parts: Parts | None = None
        self._failure: PackedError | None = None
        self._sightings: dict[Sighting, str] | None = None
        self._result: object = None
        threading.Thread(target=self._run, args=(order,), name="tamis-task", daemon=True).start()

    def wait(self, timeout: float = STATUS_SECONDS) -> bool:
        """Whether it has finished, within `timeout` seconds."""
        if self._parts is not None and self._parts.are_gone():
            self.cancel()
        return self._job.done.wait(timeout)

    def news(self, timeout: float = 0) -> bytes:
        """A pickled `TaskStatus` for the driver, after waiting up to `timeout` for the end."""
        finished = self.wait(timeout)
        counts = self._report.counts._asdict()
        files = self._report._files
        status = TaskStatus(counts, finished, self._failure, self._sightings, files, self._result)
        return pickle.dumps(status)

    def cancel(self) -> None:
        self._job.cancel()

    def abandon(self, timeout: float) -> None:
        """Stops and removes the parts, since the driver has died without doing so."""
        self.cancel()
        self.wait(timeout)
        if self._parts is not None:
            self._parts.remove_folder()

    def _run(self, order: bytes) -> None:
        failure: PackedError | None = [(b"", "an exception that cannot be shown")]
        try:
            spec: TaskSpec | CallSpec = pickle.loads(order)
            with _within(spec.setting):
                if isinstance(spec, CallSpec):
                    self._result = _unpickled(spec.call)()
                else:
                    self._run_shard(spec)
            failure = None
        except BaseException as error:
            failure = pack_error(error)
        finally:
            self._failure = failure
            self._job.done.set()

    def _run_shard(self, spec: TaskSpec) -> None:
        with closing(Journal()) as journal:
            spec.parts.check_shared()
            parts = self._parts = spec.parts
            pipe: Pipe = _unpickled(spec.pipe)
            pipe.threads = spec.threads
            if isinstance(pipe.max_errors, float):
                pipe.max_errors = None  # a share is of all the shards' records
            pipe._execute(
                self._job,
                self._report,
                parts.sink("rows", spec.number),
                parts.sink("rejects", spec.number) if spec.has_rejects else None,
                _unpickled(spec.source),
                journal if spec.is_one_of_several else None,
                is_shard=True,
            )
            if spec.is_one_of_several:
                journal.write(parts.sink("journal", spec.number))
                self._sightings = journal.sightings


def file_sizes(patterns: Iterable[str]) -> dict[str, int]:
    """The local files that these paths and globs name."""
    paths = (
        path
        for pattern in patterns
        for path in ([pattern] if os.path.exists(pattern) else glob.glob(pattern, recursive=True))
    )
    return {path: os.path.getsize(path) for path in paths if os.path.isfile(path)}


@contextmanager
def _within(setting: Setting) -> Iterator[None]:
    sys.path += [entry for entry in setting.import_path if entry not in sys.path]
    with _WORKING_DIRECTORY.at(setting.folder):
        _check_input(setting)
        yield


def _unpickled(pickled: bytes) -> Any:
    try:
        return pickle.loads(pickled)
    except ImportError as cause:
        raise PlanError(
            f"a worker cannot import {cause.name}, which the pipe uses",
            hint="install it there, or call cloudpickle.register_pickle_by_value(module)",
        ) from cause


def _check_input(setting: Setting) -> None:
    sizes = file_sizes(setting.patterns)
    for path, _ in sorted(sizes.items() ^ setting.sizes.items()):
        seen = "cannot see" if path not in sizes else "does not see the same file as the driver at"
        raise PlanError(
            f"a worker {seen} {os.path.join(setting.folder, path)}",
            file=path,
            hint="keep the input at one path that every worker shares, or in an object store",
        )


class _WorkingDirectory:
    """Relative paths stay as written, since rows and rejects show them.

    A process has one working directory, and may run several tasks, so they take turns with it.
    """

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._users = 0
        self._folder = self._before = ""

    @contextmanager
    def at(self, folder: str) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: not self._users or self._folder == folder)
            if not self._users:
                self._folder = folder
                with suppress(OSError):
                    self._before = os.getcwd()
                with suppress(OSError):
                    os.chdir(folder)
            self._users += 1
        try:
            yield
        finally:
            with self._changed:
                self._users -= 1
                if not self._users:
                    with suppress(OSError):
                        os.chdir(self._before)
                    self._changed.notify_all()


_WORKING_DIRECTORY = _WorkingDirectory()
