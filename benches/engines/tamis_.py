"""Tamis, with default options. It is never told the input's schema."""

from collections.abc import Callable
from datetime import date, datetime
from importlib import import_module
from pathlib import Path
from typing import Any

import queries
from case import Engine, Timed
from job import Job

_TYPES = {"int": int, "float": float, "bool": bool, "date": date, "datetime": datetime}


def pipeline(source: str, job: Job | None, **options: Any) -> Callable[[Path], Any]:
    """Imports Tamis, and returns what builds the job's pipeline on the source class named."""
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
        # JSON has its own numbers and booleans.
        kinds = ("date", "datetime") if source == "JSONSource" else _TYPES
        casts = {name: _TYPES[kind] for name, kind in job.output.items() if kind in kinds}
        return chain | tamis.CastTypes(casts) if casts else chain

    return build


def read(source: str, job: Job | None = None, **options: Any) -> Engine:
    def prepare(path: Path) -> Timed:
        import_module("pyarrow")  # Tamis would load it on first use, inside the timed call
        build = pipeline(source, job, **options)
        return lambda: build(path).to_arrow()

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
