"""Tamis, with default options unless a case names some. A job's types reach it as casts."""

from collections.abc import Callable
from datetime import date, datetime
from importlib import import_module
from pathlib import Path
from typing import Any

import queries
from case import Engine, Timed
from job import Job, Kind

_TYPES = {"int": int, "float": float, "bool": bool, "date": date, "datetime": datetime}


def casts(columns: dict[str, Kind]) -> dict[str, type]:
    return {name: _TYPES[kind] for name, kind in columns.items() if kind != "text"}


def pipeline(source: str, job: Job | None, **options: Any) -> Callable[[Path], Any]:
    """Imports Tamis, and returns what builds the job's pipeline on the source named, or `scan`."""
    import tamis

    def build(path: Path) -> Any:
        chain = getattr(tamis, source)(path, **options)
        if job is None:
            return chain
        if job.where:
            field, value = job.where
            chain = (
                chain
                | tamis.RenameFields(job.rename)
                | tamis.FilterRows(field=field, op="==", value=value)
                | tamis.SelectFields(list(job.output))
            )
        wanted = casts(job.output)
        if source == "JSONSource":  # It has its own numbers and booleans.
            wanted = {name: to for name, to in wanted.items() if to in (date, datetime)}
        return chain | tamis.CastTypes(wanted) if wanted else chain

    return build


def read(source: str, job: Job | None = None, threads: int | None = None, **options: Any) -> Engine:
    def prepare(path: Path) -> Timed:
        import_module("pyarrow")  # Tamis would load it on first use, inside the timed call
        build = pipeline(source, job, **options)
        return lambda: build(path).to_arrow(threads=threads)

    return Engine(prepare)


def convert(source: str, job: Job | None, out: Path, rejects: Path | None = None) -> Engine:
    def prepare(path: Path) -> Timed:
        import tamis

        build = pipeline(source, job)

        def run() -> Path:
            options = {"rejects": tamis.JSONSink(rejects)} if rejects else {}
            if out.suffix == ".parquet":
                build(path).to_parquet(out, compression="zstd", **options)
            else:
                build(path).to_csv(out, **options)
            return out

        return run

    return Engine(prepare)


def query(asked: queries.Query) -> Engine:
    def prepare(path: Path) -> Timed:
        import tamis.frame as pd

        import_module("pyarrow")
        readers = {".csv": pd.read_csv, ".jsonl": pd.read_json, ".parquet": pd.read_parquet}
        cities = pd.from_arrow(queries.cities())
        return lambda: asked.pandas(readers[path.suffix](path), cities).to_arrow()

    return Engine(prepare)
