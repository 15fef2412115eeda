"""polars: a lazy scan with the schema given. Its frame is exported to Arrow after the timing."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import queries
from case import Engine, Timed
from job import ZSTD_LEVEL, Job, arrow_schema

# From the module, the input and its schema to a lazy frame.
type Scan = Callable[[Any, Path, Any], Any]


def csv(pl: Any, path: Path, schema: Any) -> Any:
    return pl.scan_csv(path, schema=schema)


def csv_inferred(pl: Any, path: Path, _: Any) -> Any:
    """From the first rows only, where Tamis checks them all."""
    return pl.scan_csv(path, try_parse_dates=True)


def csv_in(encoding: str) -> Scan:
    return lambda pl, path, schema: pl.read_csv(path, schema=schema, encoding=encoding).lazy()


def excel(job: Job) -> Scan:
    """With calamine, its fastest engine, and only the columns that are needed."""

    def scan(pl: Any, path: Path, schema: Any) -> Any:
        types = {name: schema[name] for name in job.needed}
        return pl.read_excel(path, columns=list(types), schema_overrides=types).lazy()

    return scan


def jsonl(pl: Any, path: Path, schema: Any) -> Any:
    return pl.scan_ndjson(path, schema=schema)


def parquet(pl: Any, path: Path, _: Any) -> Any:
    return pl.scan_parquet(path)


def jsonl_inferred(pl: Any, path: Path, _: Any) -> Any:
    return pl.scan_ndjson(path, infer_schema_length=None)


def json_array(pl: Any, path: Path, schema: Any) -> Any:
    return pl.read_json(path, schema=schema).lazy()


def json_under(key: str) -> Scan:
    def scan(pl: Any, path: Path, schema: Any) -> Any:
        frame = pl.read_json(path, schema={key: pl.List(pl.Struct(schema))})
        return frame.lazy().explode(key).unnest(key)

    return scan


def run(scan: Scan, job: Job | Callable[[], Any], out: Path | None = None) -> Engine:
    """Collects the job, or writes it to `out`. For nested data, `job` gives an Arrow schema."""

    def prepare(path: Path) -> Timed:
        import polars as pl

        if str(path).endswith(".xlsx"):
            import fastexcel  # noqa: F401 (polars would load it inside the timed call)
        arrow = arrow_schema(job.columns) if isinstance(job, Job) else job()
        schema = pl.from_arrow(arrow.empty_table()).schema

        def timed() -> Any:
            frame = scan(pl, path, schema)
            if isinstance(job, Job) and job.where:
                frame = frame.filter(pl.col(job.where[0]) == job.where[1])
                frame = frame.select(pl.col(old).alias(new) for old, new in job.kept.items())
            if out is None:
                return frame.collect()
            if out.suffix == ".parquet":
                frame.sink_parquet(out, compression="zstd", compression_level=ZSTD_LEVEL)
            else:
                frame.sink_csv(out)
            return out

        return timed

    return Engine(prepare, view=lambda frame: frame.to_arrow())


def query(asked: queries.Query, job: Job) -> Engine:
    def prepare(path: Path) -> Timed:
        import polars as pl

        schema = pl.from_arrow(arrow_schema(job.columns).empty_table()).schema
        cities = pl.from_arrow(queries.cities()).lazy()
        scan = {".csv": csv, ".jsonl": jsonl, ".parquet": parquet}[path.suffix]
        return lambda: asked.polars(pl, scan(pl, path, schema), cities).collect()

    return Engine(prepare)
