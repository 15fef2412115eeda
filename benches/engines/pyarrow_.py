"""pyarrow's threaded readers, with the types given and only the needed columns converted."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from case import Engine, Timed
from inputs import files_of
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


def csv(
    job: Job,
    *,
    multiline: bool = False,
    encoding: str = "utf8",
    opener: Callable[[], Callable[[Path], Any]] | None = None,
) -> Engine:
    """`opener` imports and returns what opens a file. A folder's files are read on every core."""

    def prepare(path: Path) -> Timed:
        import pyarrow as pa
        from pyarrow import csv

        decode = csv.ReadOptions(encoding=encoding)
        parse = csv.ParseOptions(newlines_in_values=multiline)
        convert = csv.ConvertOptions(
            column_types=arrow_schema(job.needed),
            include_columns=list(job.needed),
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        )
        finish, opened = finisher(job), opener() if opener else nullcontext

        def read(file: Path) -> Any:
            with opened(file) as source:
                return csv.read_csv(source, decode, parse, convert)

        def read_folder() -> Any:
            with ThreadPoolExecutor(pa.cpu_count()) as threads:
                return pa.concat_tables(threads.map(read, files_of(path)))

        return lambda: finish(read_folder() if path.is_dir() else read(path))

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
