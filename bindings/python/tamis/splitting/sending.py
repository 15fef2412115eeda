"""Which sources another process can read, and what is sent in place of the others."""

from __future__ import annotations

import importlib.util
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tamis import _native
from tamis.file_sources import ArrowSource, FileSource
from tamis.pipeline import Pipeline, RunOptions
from tamis.related import OneTable
from tamis.source import IterSource, Source
from tamis.stages import Spec


def is_of_this_process(path: str) -> bool:
    """Whether the path means something else in another process."""
    return path.startswith(("/dev/std", "/dev/fd/", "/proc/self/"))


def acknowledges(source: Source) -> bool:
    """Whether it commits offsets, which must wait until the real sink has its rows."""
    return type(source)._stop is not Source._stop


def can_be_sent(source: Source) -> bool:
    """Whether a pickle of it reads the same rows in another process."""
    if isinstance(source, OneTable):
        return can_be_sent(source._tables._pipeline._source)
    if isinstance(source, FileSource) and not _has_shared_files(source):
        return False
    if isinstance(source, IterSource | ArrowSource) and source._reads_once():
        return False
    return not acknowledges(source) and _can_be_pickled(source)


def _has_shared_files(source: FileSource) -> bool:
    return (
        all(isinstance(item, str | bytes) for item in source._items)
        and not any(map(is_of_this_process, source._paths()))
        # Asking the native module would open it, and lose what its writer sends.
        and not any(Path(path).is_fifo() for path in source._paths() if "://" not in path)
        and not source._input().reads_once()
    )


class _Nowhere:
    def write(self, data: object) -> None:
        pass


def _can_be_pickled(source: Source) -> bool:
    has_cloudpickle = importlib.util.find_spec("cloudpickle") is not None
    pickler = importlib.import_module("cloudpickle" if has_cloudpickle else "pickle").Pickler
    try:
        # A table's buffers are not copied.
        pickler(_Nowhere(), protocol=5, buffer_callback=lambda _: None).dump(source)
    except Exception:
        return False
    return True


class SentAsRows(Source):
    """The rows of a pipeline that only this process can run. Its pickle holds them."""

    def __init__(self, pipeline: Pipeline, options: RunOptions) -> None:
        self._pipeline, self._options = pipeline, options

    def __repr__(self) -> str:
        return repr(self._pipeline)

    def __reduce__(self) -> tuple[Any, ...]:
        return ArrowSource, (self._pipeline.to_arrow(**self._options),)

    def _paths(self) -> list[str]:
        return self._pipeline._source._paths()

    def _native_pipeline(self, specs: Sequence[Spec]) -> _native.Pipeline:
        return self._pipeline._source._native_pipeline((*self._pipeline._stages._specs, *specs))

    def _open(self) -> _native.Source:
        return ArrowSource(self._pipeline)._native_source()
