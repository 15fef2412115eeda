"""A pipeline with a model, hooks and an output, run in the background."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterable
from typing import TYPE_CHECKING

from tamis import _native
from tamis._types import check_count
from tamis.errors import PlanError
from tamis.etl.background import Background, Job
from tamis.etl.hooks import Hook, checked_hooks
from tamis.etl.processor import Processor
from tamis.pipeline import Pipeline, RunOptions
from tamis.sinks import Sink
from tamis.source import Source
from tamis.validation.validator import Validator

if TYPE_CHECKING:
    from pydantic import BaseModel

    from tamis.frame.dataframe import DataFrame


class Pipe(Background):
    """Reads `input`, runs the hooks and the model over its rows, and writes `output`.

    Args:
        input: Any source, pipeline or frame.
        error_output: Where bad records go. Without it, the first one fails the run.
        schema_model: A Pydantic model, applied as by `Validate`.
        pre_validation_hooks: `BaseHook`s or functions, which see each batch before the model.
        post_validation_hooks: The same after it. They see failed entries too.
        max_errors: More bad records than this fail the run.
        threads: For reading and writing; by default one for each core. Hooks run on one.
        batch_size: The most rows that a hook is given at once; by default 1,000.
    """

    def __init__(
        self,
        input: Pipeline | DataFrame,
        output: Sink,
        error_output: Sink | None = None,
        schema_model: type[BaseModel] | None = None,
        pre_validation_hooks: Iterable[Hook] | None = None,
        post_validation_hooks: Iterable[Hook] | None = None,
        *,
        max_errors: int | None = None,
        threads: int | None = None,
        batch_size: int | None = None,
    ) -> None:
        check_count("max_errors", max_errors)
        check_count("threads", threads, least=1)
        check_count("batch_size", batch_size, least=1)
        if not isinstance(output, Sink):
            raise TypeError(f'output takes a sink, such as CSVSink("out.csv"), not {output!r}')
        if not isinstance(error_output, Sink | None):
            raise TypeError(
                f'error_output takes a sink, such as JSONSink("errors.jsonl"), not {error_output!r}'
            )
        if max_errors is not None and error_output is None:
            raise PlanError("max_errors= needs error_output=, so that no bad record is lost")
        output._check_apart_from(error_output)
        self.input = _as_pipeline(input)
        self.output, self.error_output = output, error_output
        self.schema_model = schema_model
        self.pre_validation_hooks = checked_hooks("pre_validation_hooks", pre_validation_hooks)
        self.post_validation_hooks = checked_hooks("post_validation_hooks", post_validation_hooks)
        self.max_errors, self.threads, self.batch_size = max_errors, threads, batch_size
        if self._validator is not None:
            self._validator.warn_of_secrets()

    @property
    def schema_model(self) -> type[BaseModel] | None:
        return None if self._validator is None else self._validator.model

    @schema_model.setter
    def schema_model(self, model: type[BaseModel] | None) -> None:
        self._validator = None if model is None else Validator(model)

    def explain(self) -> str:
        """The plan, with the fields of the model that are compiled. No hook is run."""
        return self._pipeline().explain(threads=self.threads)

    def __repr__(self) -> str:
        return f"Pipe({self._pipeline()!r}, {self.output!r})"

    def _processor(self) -> Processor:
        # Again, since the lists may have been added to.
        before = checked_hooks("pre_validation_hooks", self.pre_validation_hooks)
        after = checked_hooks("post_validation_hooks", self.post_validation_hooks)
        return Processor(self._validator, before, after)

    def _pipeline(
        self, source: Source | None = None, processor: Processor | None = None
    ) -> Pipeline:
        """The input, or its stages over another source, and then the hooks and the model."""
        rows = self.input if source is None else Pipeline(source, self.input._stages)
        return rows | (processor or self._processor()).stage(self.batch_size)

    def _execute(
        self,
        output: Sink,
        rejects: Sink | None,
        job: Job,
        shard: str | None = None,
        source: Source | None = None,
    ) -> None:
        """One whole run in this thread, between the hooks' setup and teardown.

        `job.report` follows its counts, and `job.cancel()` stops it.
        """
        processor = self._processor()
        pipeline = self._pipeline(source, processor)
        options: RunOptions = {"threads": self.threads, "progress": False}
        if rejects is not None:
            options.update({"rejects": rejects, "max_errors": self.max_errors})
        with pipeline._running(options, shard) as run, processor:
            job.on_cancel(run.cancel)
            job.report._follow(lambda: processor.live(run.counts()))
            try:
                pipeline._to_native().write(output._to_native(), run)
            finally:
                job.report._follow(run.counts())

    def _prepare(self) -> None:
        source = self.input._source
        if self.error_output is not None:
            self.error_output._check_spares(source._paths())
        source._native_source()
        for path in source._paths():
            # What is there is not opened, since a named pipe can be read but once.
            if "://" not in path and not os.path.exists(path) and not glob.glob(path):
                _native.Input([path], {}).names()

    def _work(self, job: Job) -> None:
        self._execute(self.output, self.error_output, job)

    def _sources(self) -> list[Source]:
        return [self.input._source]

    def _sinks_by_pipe(self) -> list[tuple[Sink, Sink | None]]:
        return [(self.output, self.error_output)]


def _as_pipeline(given: Pipeline | DataFrame) -> Pipeline:
    if isinstance(given, Pipeline):
        return given
    if not hasattr(type(given), "_as_source"):
        raise TypeError(
            'input takes a source such as CSVSource("in.csv") or IterSource(dicts), a pipeline or'
            f" a tamis frame, not a {type(given).__name__}"
        )
    return given._as_source()
