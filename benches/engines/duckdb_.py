"""DuckDB: one query with the types given and detection off, on an open connection."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import queries
from case import Engine, Timed
from job import ZSTD_LEVEL, Job, arrow_schema

CSV = """read_csv({path}, columns={columns}, auto_detect=false, header=true,
    delim=',', quote='"', escape='"')"""
CSV_LATIN_1 = CSV.replace("header=true", "header=true, encoding='latin-1'")
JSONL = "read_json({path}, columns={columns}, format='newline_delimited')"
JSON_ARRAY = "read_json({path}, columns={columns}, format='array')"
# A date format that matches nothing keeps text as text, as the other engines do.
JSONL_INFERRED = "read_json({path}, format='newline_delimited', sample_size=-1, dateformat='%Y!')"
_PARQUET = f"FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL {ZSTD_LEVEL}"
_TYPES = {"text": "VARCHAR", "int": "BIGINT", "float": "DOUBLE", "date": "DATE"}
_TYPES |= {"bool": "BOOLEAN", "datetime": "TIMESTAMP"}


def connect(database: Path | str = ":memory:") -> Any:
    import duckdb

    connection = duckdb.connect(database, config={"autoinstall_known_extensions": False})
    return connection.execute("SET enable_progress_bar = false")


def json_under(key: str) -> str:
    return f"""(SELECT unnest({key}, recursive := true) FROM read_json({{path}},
        columns={{{{'{key}': 'STRUCT({{members}})[]'}}}}, format='unstructured',
        maximum_object_size={{size}}))"""


def _literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def _files(path: Path) -> str:
    return _literal(path / "*" if path.is_dir() else path)


def run(scan: str, job: Job | Callable[[], Any], out: Path | None = None) -> Engine:
    """Fetches the job, or writes it to `out`. For nested data, `job` gives an Arrow schema."""

    def prepare(path: Path) -> Timed:
        connection = connect()
        arrow = arrow_schema(job.columns) if isinstance(job, Job) else job()
        empty = connection.from_arrow(arrow.empty_table())
        types = dict(zip(empty.columns, empty.types, strict=True))
        table = scan.format(
            path=_files(path),
            columns="{" + ", ".join(f"'{n}': {_literal(t)}" for n, t in types.items()) + "}",
            members=", ".join(f'"{n}" {t}' for n, t in types.items()),
            size=path.stat().st_size + 1,
        )
        query = f"SELECT * FROM {table}"
        if isinstance(job, Job) and job.where:
            kept = ", ".join(f'"{old}" AS "{new}"' for old, new in job.kept.items())
            query = f'SELECT {kept} FROM {table} WHERE "{job.where[0]}" = {_literal(job.where[1])}'

        def timed() -> Any:
            if out is None:
                return connection.sql(query).to_arrow_table()
            options = _PARQUET if out.suffix == ".parquet" else "HEADER"
            connection.execute(f"COPY ({query}) TO {_literal(out)} ({options})")
            return out

        return timed

    return Engine(prepare)


def scan_of(path: Path, job: Job) -> str:
    """What reads a flat file, by its extension."""
    scan = {".csv": CSV, ".jsonl": JSONL, ".parquet": "read_parquet({path})"}[path.suffix]
    columns = ", ".join(f"'{name}': '{_TYPES[kind]}'" for name, kind in job.columns.items())
    return scan.format(path=_files(path), columns=f"{{{columns}}}")


def query(asked: queries.Query, job: Job) -> Engine:
    def prepare(path: Path) -> Timed:
        connection = connect()
        connection.register("cities", queries.cities())
        sql = f"WITH orders AS (FROM {scan_of(path, job)}) {asked.sql}"
        return lambda: connection.sql(sql).to_arrow_table()

    return Engine(prepare)
