"""Where a source is cut, which tasks anywhere find out."""

from __future__ import annotations

import builtins
import itertools
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from tamis import _native
from tamis.pipeline import Pipeline, RunOptions, running
from tamis.sinks import Sink, Writer
from tamis.source import Source
from tamis.stages import Stage
from tamis.validation.validator import Validator

if TYPE_CHECKING:
    import pyarrow as pa

#: Like the builtin, for one iterable. It may call the function in other processes.
Map = Callable[[Callable[[Any], Any], list[Any]], Iterable[Any]]

_MAKING_ROWS = ("map_rows", "map_batches", "process")


class SourcePart(Source):
    """Consecutive rows of a source, with the schema, the lines and the row numbers of the whole."""

    _is_part = True

    def __init__(self, whole: Source, shard: str) -> None:
        #: `shard` is the native module's description of the part.
        self._whole, self._shard = whole, shard

    def __repr__(self) -> str:
        return f"<part of {self._whole!r}>"

    def _open(self) -> _native.Source:
        return self._whole._native_source().part(self._shard)

    def _paths(self) -> list[str]:
        return self._whole._paths()


class _Discarded(Sink):
    def open(self, schema: pa.Schema) -> Writer:
        return self

    def write(self, batch: pa.RecordBatch) -> None:
        pass

    def commit(self) -> None:
        pass

    def abort(self) -> None:
        pass


class Tasks(NamedTuple):
    """How the work of cutting is run."""

    map: Map = builtins.map
    #: Whether the parts will set bad records aside, so that a task must go on past them too.
    rejects: bool = False
    threads: int | None = None
    #: Makes the run of the process that cuts.
    running: Callable[[RunOptions], AbstractContextManager[_native.Run]] = running

    @property
    def options(self) -> RunOptions:
        rejects = _Discarded() if self.rejects else None
        return {"threads": self.threads, "rejects": rejects, "progress": False}

    def run(self, function: Callable[[RunOptions, Any], Any], items: list[Any]) -> list[Any]:
        return list(self.map(partial(function, self.options), items))


def _answer(source: Source, options: RunOptions, question: str) -> str:
    with running(options) as run:
        return source._native_source().answer(question, run)


@contextmanager
def cut(pipeline: Pipeline, most: int, tasks: Tasks, *, lasting: bool) -> Iterator[list[Source]]:
    """Sources over which the stages give consecutive parts of the rows: at least the whole one.

    Unless they are `lasting`, they must be read inside the context, which keeps a database's
    version for them.
    """
    source = pipeline._source
    if most == 1 or not _works_in_parts(pipeline._stages):
        yield [source]
        return
    with tasks.running(tasks.options) as run:
        ask = partial(tasks.run, partial(_answer, source))
        shards = source._native_source().split(most, ask, run)
    if len(shards) > 1:
        yield [SourcePart(source, shard) for shard in shards]
        return
    with source._shards(most, lasting) as sources:
        yield sources or [source]


def _works_in_parts(stages: Stage) -> bool:
    """Whether the stages give the same rows, part by part, as over the whole input.

    A limit counts rows. A stage on columns that user code has made takes their names, types and
    spellings from every row. So does a `Validate` with mixed fields, to keep `1` from `"1"`.
    """
    subjects = (subject for _, subject, _ in stages._specs)
    if any(isinstance(each, Validator) and each.mixed.columns for each in subjects):
        return False
    kinds = [kind for kind, _, _ in stages._specs]
    after_code = itertools.dropwhile(lambda kind: kind not in _MAKING_ROWS, kinds)
    return "limit" not in kinds and {*after_code} <= {*_MAKING_ROWS, "filter_with"}


def calls_python(stages: Stage) -> bool:
    return any(kind in (*_MAKING_ROWS, "filter_with") for kind, _, _ in stages._specs)
