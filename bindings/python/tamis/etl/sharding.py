"""Whether a pipe can be sent to workers, and where its input can be cut."""

from __future__ import annotations

import copy
import itertools
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from tamis._job import Job
from tamis.connectors import import_client
from tamis.errors import PlanError
from tamis.etl.parts import is_of_this_process
from tamis.etl.pipe import Pipe
from tamis.etl.portable import dumps
from tamis.file_sources import FileSource
from tamis.sinks import Sink
from tamis.source import Source
from tamis.stages import Stage
from tamis.validation.validator import Validator

_MAKING_ROWS = ("map_rows", "map_batches", "process")


class ShardSpec(NamedTuple):
    """The part of the input that one worker reads. By default, all of it."""

    #: The native module's description of a part of the files.
    shard: str = ""
    #: A source of part of a database, which replaces the pipe's own.
    source: Source | None = None


@contextmanager
def plan_shards(pipe: Pipe, most: int, job: Job) -> Iterator[list[ShardSpec]]:
    """The workers must read inside the context, which keeps a database's version for them."""
    pipeline = pipe._pipeline()
    if most == 1 or not _is_shardable(pipeline._stages):
        yield [ShardSpec()]
        return
    # Nothing is written to it, but the survey must go on past bad records as a run does.
    rejects = None if pipe.error_output is None else Sink()
    with job.running({"threads": pipe.threads, "rejects": rejects}) as run:
        whole = pipeline._source._native_source()
        shards = whole.split(most, lambda asked: [whole.answer(one, run) for one in asked], run)
    if shards:
        yield [ShardSpec(shard) for shard in shards]
        return
    with pipeline._source._shards(most) as sources:
        yield [ShardSpec(source=source) for source in sources] or [ShardSpec()]


def _is_shardable(stages: Stage) -> bool:
    """Whether the stages give the same rows, shard by shard, as over the whole input.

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


def pickled_pipe(pipe: Pipe) -> bytes | None:
    """The pipe without its sinks, or None if only this process can read its input."""
    source = pipe.input._source
    # A ledger has to be written by the run that reads the files.
    if _is_local_only(source) or pipe.output._to_native().skips_loaded():
        return None
    import_client("cloudpickle", "etl")
    _check_pydantic()
    sent = copy.copy(pipe)
    sent.output, sent.error_output = Sink(), None
    try:
        return dumps(sent)
    except Exception as cause:
        try:
            dumps(source)
        except Exception:
            return None
        raise PlanError(
            f"the pipe cannot be sent to a worker: {cause}",
            hint="make connections, locks and files in a hook's setup(store), not before",
        ) from cause


def _check_pydantic() -> None:
    """In a few versions, a model that is sent by value validates as its base class does."""
    version = getattr(sys.modules.get("pydantic"), "VERSION", None)
    if version in ("2.11.0", "2.11.1", "2.11.2", "2.11.3"):
        raise PlanError(
            f"with Pydantic {version}, a model would lose its fields on the way to a worker",
            hint="upgrade Pydantic to 2.11.4 or later",
        )


def _is_local_only(source: Source) -> bool:
    """Whether it can be read only once, or commits offsets after the real sink has its rows."""
    if isinstance(source, FileSource):
        return (
            not all(isinstance(item, str | bytes) for item in source._items)
            or any(map(is_of_this_process, source._paths()))
            # Asking the native module would open it, and lose what its writer sends.
            or any(Path(path).is_fifo() for path in source._paths() if "://" not in path)
            or source._input().reads_once()
        )
    return type(source)._stop is not Source._stop
