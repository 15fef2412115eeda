"""A pipeline with a model, hooks and an output, run in the background."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterable
from typing import TYPE_CHECKING

from tamis import _native
from tamis._job import Job
from tamis._types import check_count, check_max_errors
from tamis.errors import Phrase, PlanError, Remedy, wrong_type
from tamis.etl.background import BackgroundRun
from tamis.etl.hooks import Hook, checked_hooks
from tamis.etl.processor import PipeProcessor
from tamis.etl.report import InputFiles, PipeReport
from tamis.iter_sink import IterSink, attach_iter_sinks
from tamis.pipeline import Pipeline, RunOptions, as_pipeline
from tamis.sinks import Sink
from tamis.source import Source
from tamis.validation.secrets import check_no_secrets
from tamis.validation.validator import Validator

if TYPE_CHECKING:
    from pydantic import BaseModel

    from tamis.etl.journal import Journal
    from tamis.frame.dataframe import DataFrame


class Pipe(BackgroundRun):
    """Reads `input`, runs the hooks and the model over its rows, and writes `output`.

    Args:
        input: Any source, pipeline or frame.
        error_output: Where bad records go. Without it, the first one fails the run.
        schema_model: A Pydantic model, applied as by `Validate`.
        pre_validation_hooks: `BaseHook`s or functions, which see each batch before the model.
        post_validation_hooks: The same after it. They see failed entries too.
        max_errors: More bad records than this fail the run. Below 1, it is a share of the records.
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
        max_errors: float | None = None,
        threads: int | None = None,
        batch_size: int | None = None,
    ) -> None:
        check_max_errors(max_errors)
        check_count("threads", threads, least=1)
        check_count("batch_size", batch_size, least=1)
        if not isinstance(output, Sink):
            raise wrong_type('output takes a sink, such as CSVSink("out.csv")', output)
        if not isinstance(error_output, Sink | None):
            raise wrong_type(
                'error_output takes a sink, such as JSONSink("errors.jsonl")', error_output
            )
        if max_errors is not None and error_output is None:
            limit, sink = Remedy("max_errors"), Remedy("error_output")
            raise PlanError(Phrase(limit, " needs ", sink, ", so that no bad record is lost"))
        output._check_distinct_from(error_output)
        self.input = _checked_input(input)
        self.output, self.error_output = output, error_output
        self.schema_model = schema_model
        self.pre_validation_hooks = checked_hooks("pre_validation_hooks", pre_validation_hooks)
        self.post_validation_hooks = checked_hooks("post_validation_hooks", post_validation_hooks)
        self.max_errors, self.threads, self.batch_size = max_errors, threads, batch_size
        self._check_secrets()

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

    def _check_secrets(self) -> None:
        """A hook after the model may yet replace a secret, so only the run can tell then."""
        if self._validator is not None and not self.post_validation_hooks:
            check_no_secrets(self._validator.model)

    def _processor(self, journal: Journal | None = None) -> PipeProcessor:
        # Again, since the lists may have been added to.
        before = checked_hooks("pre_validation_hooks", self.pre_validation_hooks)
        after = checked_hooks("post_validation_hooks", self.post_validation_hooks)
        return PipeProcessor(self._validator, before, after, self.input._stages, journal)

    def _pipeline(
        self, source: Source | None = None, processor: PipeProcessor | None = None
    ) -> Pipeline:
        """The input, or its stages over another source, and then the hooks and the model."""
        rows = self.input if source is None else Pipeline(source, self.input._stages)
        return rows | (processor or self._processor()).stage(self.batch_size)

    def _has_stage(self) -> bool:
        return bool(self._validator or self.pre_validation_hooks or self.post_validation_hooks)

    def _options(self, rejects: Sink | None, max_errors: float | None) -> RunOptions:
        return {"threads": self.threads, "rejects": rejects, "max_errors": max_errors}

    def _execute(
        self,
        job: Job,
        report: PipeReport,
        output: Sink,
        rejects: Sink | None,
        source: Source | None = None,
        journal: Journal | None = None,
        *,
        is_shard: bool = False,
    ) -> None:
        """One whole run in this thread, between the hooks' setup and teardown."""
        processor = self._processor(journal)
        pipeline = self._pipeline(source, processor)
        options = self._options(rejects, None if rejects is None else self.max_errors)
        with job.running(options, is_shard, pipeline._source._is_part) as run, processor:
            report._follow(lambda: processor.live(run.counts()))
            try:
                pipeline._to_native().write(output._to_native(), run)
            finally:
                report._follow(run.counts())
                report._files = InputFiles.of_run(run)

    def _prepare(self) -> None:
        """Raises for a mistake that can be seen before the run starts."""
        self._check_secrets()
        self.input._check_ledger_of(self.output)
        source = self.input._source
        if self.error_output is not None:
            self.error_output._check_not_an_input(source._paths())
        source._native_source()
        for path in source._paths():
            # What is there is not opened, since a named pipe can be read but once.
            if "://" not in path and not os.path.exists(path) and not glob.glob(path):
                _native.Input([path], {}).names()

    def _new_job(self) -> Job:
        self._prepare()
        return self._job_within(None)

    def _job_within(self, parent: Job | None) -> Job:
        job = Job(writes=not isinstance(self.output, IterSink))
        if parent is not None:
            parent.add_child(job)
        attach_iter_sinks(job, [self.output, self.error_output])
        return job

    def _work(self, job: Job, report: PipeReport) -> None:
        self._execute(job, report, self.output, self.error_output)

    def _sources(self) -> list[Source]:
        return [self.input._source]

    def _sinks_by_pipe(self) -> list[tuple[Sink, Sink | None]]:
        return [(self.output, self.error_output)]


def _checked_input(given: Pipeline | DataFrame) -> Pipeline:
    pipeline = as_pipeline(given)
    if pipeline is None:
        raise TypeError(
            'input takes a source such as CSVSource("in.csv") or IterSource(dicts), a pipeline or'
            f" a tamis frame, not a {type(given).__name__}"
        )
    return pipeline
