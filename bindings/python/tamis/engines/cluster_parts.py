"""What the adapters for Dask, Ray and Spark share: a pipeline as a part for each task."""

from __future__ import annotations

import math
import pickle
import uuid
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import pyarrow as pa

from tamis import _arrow
from tamis._types import check_count
from tamis.engines.cluster_types import converted_batch
from tamis.errors import TamisError
from tamis.file_sources import ArrowSource
from tamis.splitting import Map, Parts
from tamis.splitting.portable import PackedError, dumps, pack_error, unpack_error
from tamis.splitting.sending import can_be_sent
from tamis.stages import FilterRows, SelectFields

if TYPE_CHECKING:
    from tamis.expr import Expr
    from tamis.pipeline import Pipeline

#: Less than this is read sooner than a task starts.
_LEAST_PART_BYTES = 1 << 20
#: Of rows that travel inside a task's description.
_SENT_PART_BYTES = 16 << 20


class Cluster(NamedTuple):
    #: How many tasks it runs at once.
    slots: int
    #: Runs a task for each item.
    map: Map
    #: Of each slot.
    threads: int
    #: The most of the stored input that a task should be given.
    part_bytes: int


class _Sealed:
    """A pickle that is opened only in its task. An engine that logs it shows no secret."""

    def __init__(self, value: object) -> None:
        self._pickled = dumps(value)
        # Dask would take equal pickles for the same rows, although a file may have changed.
        self._name = uuid.uuid4().hex

    def __repr__(self) -> str:
        return f"<tamis {self._name}>"

    def _opened(self) -> Any:
        return pickle.loads(self._pickled)


class Part(_Sealed):
    """The pipeline of one task. Each reading of it gives the same batches."""

    def batches(
        self, schema: pa.Schema, threads: int, conditions: Sequence[Expr] = ()
    ) -> Iterator[pa.RecordBatch]:
        """The rows that pass the conditions, in the columns and the types of `schema`."""
        pipeline: Pipeline = self._opened()
        for condition in conditions:
            pipeline |= FilterRows(condition)
        pipeline |= SelectFields(schema.names)
        with pipeline.to_batches(threads=threads, progress=False) as batches:
            yield from (converted_batch(batch, schema) for batch in batches if batch.num_rows)


class PartsAndSchema(NamedTuple):
    parts: list[Part]
    schema: pa.Schema


def parts_on(cluster: Cluster, pipeline: Pipeline, parts: int | None) -> PartsAndSchema:
    """At most `parts` parts, if that is given. The cluster's tasks find the cuts and the schema."""
    check_count("parts", parts, least=1)
    source = pipeline._source
    stored = source._native_source().stored_bytes() if can_be_sent(source) else None
    most = parts or _count(stored, cluster.slots, cluster.part_bytes)
    found = Parts.of(pipeline, most, partial(_run_tasks, cluster.map), threads=cluster.threads)
    pipelines: Sequence[Pipeline] = found.pipelines
    if isinstance(held := pipelines[0], ArrowSource) and isinstance(held._data, pa.Table):
        table = held.to_arrow()
        pipelines = _slices(table, parts or _count(table.nbytes, cluster.slots, _SENT_PART_BYTES))
    return PartsAndSchema([Part(one) for one in pipelines], found.schema)


def _count(size: int | None, slots: int, part_bytes: int) -> int:
    """The same number for each slot, unless the input is too small to share."""
    slots = max(slots, 1)  # a cluster that scales itself may have no worker yet
    if size is None:
        return slots
    rounds = math.ceil(size / (slots * part_bytes))
    return max(1, min(rounds * slots, size // _LEAST_PART_BYTES))


def _slices(table: pa.Table, most: int) -> list[ArrowSource]:
    """Each is copied out, since the pickle of a slice would hold the whole table."""
    rows = max(1, math.ceil(len(table) / most))
    slices = (table.slice(start, rows) for start in range(0, max(len(table), 1), rows))
    return [ArrowSource(_arrow.from_ipc(_arrow.to_ipc(one))) for one in slices]


class _Task(_Sealed):
    def __call__(self, item: _Sealed) -> tuple[Any, PackedError | None]:
        """An error is a result, so that the engine neither retries nor wraps it."""
        try:
            return self._opened()(item._opened()), None
        except TamisError as error:
            return None, pack_error(error)


def _run_tasks(map: Map, function: Callable[[Any], Any], items: list[Any]) -> list[Any]:
    outcomes = list(map(_Task(function), [_Sealed(item) for item in items]))
    for _, error in outcomes:
        if error is not None:
            raise unpack_error(error)
    return [result for result, _ in outcomes]
