"""pyarrow's threaded readers, with the types given and only the needed columns converted."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from case import Engine, Timed
from job import Job, arrow_schema


def finisher(job: Job) -> Callable[[Any], Any]:
    """The steps of a job that a reader leaves to do: filter, select, rename and cast."""
    import pyarrow.compute as pc

    schema = arrow_schema(job.output)

    def finish(table: Any) -> Any:
        kept = table.select(list(job.kept)).rename_columns(schema.names)
        if job.where:
            kept = kept.filter(pc.equal(table[job.where[0]], job.where[1]))
        return kept.cast(schema)

    return finish


def csv(job: Job, *, multiline: bool = False) -> Engine:
    def prepare(path: Path) -> Timed:
        from pyarrow import csv

        parse = csv.ParseOptions(newlines_in_values=multiline)
        convert = csv.ConvertOptions(
            column_types=arrow_schema(job.needed),
            include_columns=list(job.needed),
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        )
        finish = finisher(job)
        return lambda: finish(csv.read_csv(path, parse_options=parse, convert_options=convert))

    return Engine(prepare)


def jsonl(job: Job | Callable[[], Any], *, new_keys: bool = False) -> Engine:
    """For nested data, `job` gives an Arrow schema."""

    def prepare(path: Path) -> Timed:
        from pyarrow import json

        # The reader has no date type.
        flat = isinstance(job, Job)
        options = json.ParseOptions(
            explicit_schema=arrow_schema(job.dates_as_text().needed) if flat else job(),
            unexpected_field_behavior="infer" if new_keys else "ignore",
        )
        finish = finisher(job) if flat and not new_keys else lambda table: table
        return lambda: finish(json.read_json(path, parse_options=options))

    return Engine(prepare)
