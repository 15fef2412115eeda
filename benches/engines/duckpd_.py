"""DuckPD, which needs an older DuckDB and so an environment of its own.

Its readers take no schema and no JSON, so text goes through the same SQL scans as DuckDB's.
"""

from pathlib import Path
from typing import Any

import queries
from case import Engine, Timed
from engines import duckdb_
from inputs import HERE
from job import Job

PYTHON = HERE / ".venv-duckpd" / "bin" / "python"


def query(asked: queries.Query, job: Job) -> Engine:
    def prepare(path: Path) -> Timed:
        import duckpd

        session = duckpd.connect()
        cities, scan = session.from_arrow(queries.cities()), duckdb_.scan_of(path, job)

        def timed() -> Any:
            if path.suffix == ".parquet":
                return asked.pandas(session.read_parquet(path), cities).to_arrow()
            return asked.pandas(session.sql(f"SELECT * FROM {scan}"), cities).to_arrow()

        return timed

    return Engine(prepare, python=PYTHON)
