"""The node that a stream of batches starts from: a pipeline, or Arrow data wrapped in one."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, MutableSequence, Sequence
from typing import Any

from tamis import _arrow, _native
from tamis._replay import Replay
from tamis._types import SchemaLike
from tamis.errors import Phrase, PlanError, Remedy, TamisError
from tamis.file_sources import ArrowSource, FileSource
from tamis.pipeline import Pipeline, as_pipeline, running
from tamis.source import ScanPlan, Source
from tamis.stages import CastTypes, SelectFields
from tamis.stream._checks import columns_of
from tamis.stream._wiring import Node
from tamis.stream.errors import BuildError, building

_PYTHON_STAGES = ("filter_with", "map_rows", "map_batches", "process")


class InputPipeline:
    """A pipeline at the start of a stream, and what is known of its columns.

    A file's schema is first guessed from its start, so that building a valid stream does not read
    the whole file. No error is raised on a guess alone, and a run finds the schema for itself.
    """

    def __init__(self, pipeline: Pipeline, declared: Any) -> None:
        self.pipeline = pipeline
        self.schema: Any = declared
        self.calls_python = any(kind in _PYTHON_STAGES for kind, _, _ in pipeline._stages._specs)
        self.is_guess = False
        # Building a stream must not call the user's code, query a database or consume a pipe.
        if self.calls_python:
            return
        if pipeline._source._has_known_schema:
            self.try_survey()
        else:
            self._guess()

    def _guess(self) -> None:
        try:
            if _can_be_read_twice(self.pipeline._source):
                with running({"progress": False}) as run:
                    self.schema, self.is_guess = self._to_native().guess(run), True
        except PlanError:
            self.try_survey()
        except (TamisError, OSError):
            pass  # a fault of the input is for the run to report

    def survey(self) -> None:
        """Finds the exact schema, which may take a pass over the input."""
        with building(), running({"progress": False}) as run:
            self.schema = self._to_native().schema(run)

    def try_survey(self) -> None:
        """As `survey`, but a fault of the input is left for the run to report."""
        try:
            self.survey()
        except BuildError:
            raise
        except (TamisError, OSError):
            self.schema = None

    def _to_native(self) -> _native.Pipeline:
        return self.pipeline._to_native()


def _can_be_read_twice(source: Source) -> bool:
    return isinstance(source, FileSource) and not source._input().reads_once()


def of_arrow(data: Any, schema: SchemaLike | None) -> Node:
    with building():
        if schema is not None:
            schema = _arrow.schema(schema)
        pipeline = _pipeline_of(data, schema)
        if schema is not None and not isinstance(pipeline, _Batches):
            pipeline = pipeline | SelectFields(schema.names) | CastTypes(schema)
    source = InputPipeline(pipeline, schema)
    shown = repr(data) if isinstance(data, Pipeline) else f"from_arrow(<{type(data).__name__}>)"
    return Node(
        "pipeline", source, shown=shown, inlets=0, gives="batches", calls_python=source.calls_python
    )


def _pipeline_of(data: Any, schema: Any) -> Pipeline:
    if (pipeline := as_pipeline(data)) is not None:
        return pipeline
    if hasattr(data, "__arrow_c_stream__"):
        return ArrowSource(data)
    if isinstance(data, str | bytes) or not isinstance(data, Iterable):
        raise TypeError(
            "from_arrow takes Arrow data, an iterable of batches, a pipeline or a frame,"
            f" not a {type(data).__name__}; tamis.scan(path) reads a file"
        )
    return _Batches(data, schema)


class _Batches(Source):
    """An iterable of Arrow batches or tables, all of one schema."""

    _has_known_schema = True

    def __init__(self, items: Iterable[Any], schema: Any) -> None:
        if isinstance(items, MutableSequence):
            items = list(items)
        elif not isinstance(items, Sequence):
            # It may give its batches only once.
            items = Replay(map(_table, items))
        if schema is None:
            first = list(itertools.islice(items, 1))
            if not first:
                raise PlanError(
                    "there is no batch to take the columns from",
                    hint=Phrase("pass ", Remedy("schema")),
                )
            schema = _table(first[0]).schema
        self._items, self._schema = items, schema

    def __repr__(self) -> str:
        return "from_arrow"

    def columns(self) -> Any:
        return self._schema

    def read(self, plan: ScanPlan) -> Iterator[Any]:
        expected = columns_of(self._schema)
        for table in map(_table, self._items):
            if table.schema != self._schema and columns_of(table.schema) != expected:
                raise PlanError(f"a batch has ({columns_of(table.schema)}), not ({expected})")
            yield table


def _table(item: Any) -> Any:
    if not hasattr(item, "__arrow_c_stream__"):
        raise TypeError(
            f"from_arrow takes Arrow batches, not a {type(item).__name__};"
            " from_iter takes elements, and tamis.IterSource dicts"
        )
    return _arrow.table(item)
