"""A pipeline as parts that other processes can run."""

from __future__ import annotations

import builtins
from typing import TYPE_CHECKING, NamedTuple

from tamis._types import check_count
from tamis.errors import PlanError, wrong_type
from tamis.file_sources import ArrowSource
from tamis.pipeline import Pipeline, RunOptions
from tamis.splitting.conforming import conformed
from tamis.splitting.cutting import Map, Tasks, calls_python, cut
from tamis.splitting.sending import SentAsRows, acknowledges, can_be_sent

if TYPE_CHECKING:
    import pyarrow as pa

__all__ = ["Map", "Parts", "Tasks", "split"]


def split(pipeline: Pipeline, n: int, tasks: Tasks) -> list[Pipeline]:
    """See `Pipeline.split`."""
    _check_arguments(n, tasks)
    if acknowledges(pipeline._source):
        raise PlanError(
            f"{pipeline._source!r} cannot be split, since it acknowledges what a sink has written",
            hint="write its rows to files, and split those",
        )
    if not can_be_sent(pipeline._source):
        return [SentAsRows(pipeline, {"threads": tasks.threads})]
    with cut(pipeline, n, tasks, lasting=True) as sources:
        parts = [Pipeline(source, pipeline._stages) for source in sources]
    if len(parts) == 1:
        return [pipeline]
    if calls_python(pipeline._stages):
        return conformed(parts, tasks) or [pipeline]
    return parts


def _check_arguments(n: int, tasks: Tasks) -> None:
    if n is None:
        raise wrong_type("n takes the most parts, such as 8", n)
    check_count("n", n, least=1)
    check_count("threads", tasks.threads, least=1)
    if not callable(tasks.map):
        raise wrong_type("map= takes a function like the builtin, such as executor.map", tasks.map)


class Parts(NamedTuple):
    """What an adapter hands to another engine: at least one part, and the schema of each.

    A part can be given further stages, such as `SelectFields`, `FilterRows` and `Limit`.
    """

    pipelines: list[Pipeline]
    schema: pa.Schema

    @classmethod
    def of(
        cls, pipeline: Pipeline, n: int, map: Map = builtins.map, *, threads: int | None = None
    ) -> Parts:
        """Only the tasks of `map` read the input, unless no other process can."""
        tasks = Tasks(map, threads=threads)
        parts = split(pipeline, n, tasks)
        if isinstance(parts[0], SentAsRows):
            rows = pipeline.to_arrow()
            return cls([ArrowSource(rows)], rows.schema)
        return cls(parts, tasks.run(_schema_of, parts[:1])[0])


def _schema_of(options: RunOptions, part: Pipeline) -> pa.Schema:
    return part.schema(**options)
