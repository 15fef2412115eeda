"""Times loading a CSV into SQLite and PostgreSQL, and reading a table, on Tamis and its peers."""

import argparse
import json
import os
import sqlite3
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import writers
from case import Case, Engine, Timed
from engines import tamis_
from inputs import DATA, HERE
from job import arrow_schema
from measure import Result, compare, touch_free_memory
from report import Report
from shapes import ORDERS
from worker import WithoutPandas, peak_bytes, timed_call

_INPUT, _JOB = writers.csv(ORDERS), ORDERS.job.full()
_TABLE = "orders"
_QUERY = f"SELECT * FROM {_TABLE}"


def _adbc(uri: str) -> Any:
    if uri.startswith("sqlite"):
        return import_module("adbc_driver_sqlite.dbapi").connect(uri.removeprefix("sqlite:///"))
    return import_module("adbc_driver_postgresql.dbapi").connect(uri)


def tamis_load(uri: str, path: Path) -> Timed:
    from tamis import SQLSink

    build = tamis_.pipeline("CSVSource", _JOB)
    return lambda: build(path).write(SQLSink(uri, _TABLE))


def polars_load(uri: str, path: Path) -> Timed:
    import polars as pl

    schema = pl.from_arrow(arrow_schema(_JOB.columns).empty_table()).schema
    return lambda: pl.read_csv(path, schema=schema).write_database(_TABLE, uri, engine="adbc")


def pandas_load(uri: str, path: Path) -> Timed:
    import pandas as pd

    types = {field.name: pd.ArrowDtype(field.type) for field in arrow_schema(_JOB.columns)}

    def load() -> None:
        frame = pd.read_csv(path, engine="pyarrow", dtype_backend="pyarrow", dtype=types)
        with _adbc(uri) as connection:
            frame.to_sql(_TABLE, connection, index=False)

    return load


def zoopipe_load(uri: str, path: Path) -> Timed:
    import zoopipe as zp

    def load() -> None:
        target = f"{uri}?mode=rwc" if uri.startswith("sqlite") else uri
        pipe = zp.Pipe(
            zp.CSVInputAdapter(path, generate_ids=False),
            zp.SQLOutputAdapter(target, _TABLE, batch_size=2000),
            executor=zp.SingleThreadExecutor(batch_size=2000),
        )
        pipe.start(wait=True)
        if pipe.report.has_error:
            raise RuntimeError(pipe.report.exception)

    return load


def tamis_read(uri: str, _: Path) -> Timed:
    from tamis import SQLSource

    return lambda: SQLSource(uri, table=_TABLE).to_arrow()


def polars_read(engine: str, uri: str, _: Path, **options: Any) -> Timed:
    import polars as pl

    if engine == "connectorx":
        import_module(engine)
        uri = uri.replace("sqlite:///", "sqlite://")
    return lambda: pl.read_database_uri(_QUERY, uri, engine=engine, **options)


def partitioned_read(uri: str, path: Path) -> Timed:
    """ConnectorX with a connection for each core."""
    key = '"OrderId"' if uri.startswith("postgres") else "OrderId"  # or it is put in lower case
    return polars_read("connectorx", uri, path, partition_on=key, partition_num=os.cpu_count())


_LOADS = {"tamis": tamis_load, "polars": polars_load, "pandas": pandas_load}
_LOADS["zoopipe"] = zoopipe_load
_READS = {
    "tamis": tamis_read,
    "polars-cx": partial(polars_read, "connectorx"),
    "polars-cx-parts": partitioned_read,
}
_ADBC_READS = {**_READS, "polars-adbc": partial(polars_read, "adbc")}
_CASES: dict[str, dict[str, Callable[[str, Path], Timed]]] = {
    "load/sqlite": _LOADS,
    "load/postgres": _LOADS,
    "read/sqlite": _ADBC_READS,
    "read/postgres": _ADBC_READS,
    "read/mariadb": _READS,
}
_OWN_CLIENTS = {"postgres": "psycopg"}
_PEERS_CLIENTS = {"sqlite": "adbc_driver_sqlite.dbapi", "postgres": "adbc_driver_postgresql.dbapi"}
_WRONG = {"zoopipe": "every column is text"}


def work(case: str, engine: str, uri: str, path: str) -> None:
    """Timed calls, in a process of their own. Every engine has its clients imported first."""
    if engine != "pandas":
        sys.meta_path.insert(0, WithoutPandas())
    kind = case.partition("/")[2]
    if client := (_OWN_CLIENTS if engine == "tamis" else _PEERS_CLIENTS).get(kind):
        import_module(client)
    prepare = partial(_CASES[case][engine], uri)
    seconds, result = timed_call(prepare, Path(path))
    report = {"seconds": seconds, "peak": peak_bytes()}
    if case.startswith("read"):  # A load would find its table already there.
        del result
        report["warm"], result = timed_call(prepare, Path(path))
    if engine not in _WRONG:
        from digest import digest

        if case.startswith("load"):
            with _adbc(uri) as connection, connection.cursor() as cursor:
                result = cursor.execute(_QUERY).fetch_arrow_table()
        table = result.to_arrow() if engine.startswith("polars") and "read" in case else result
        table = table.cast(arrow_schema(_JOB.columns))
        report["digest"] = digest(table.sort_by("OrderId"))
    Path("report.json").write_text(json.dumps(report))


@contextmanager
def _database(kind: str, folder: Path) -> Iterator[tuple[str, Callable[[str], object]]]:
    """Its URI, and what runs a statement there."""
    if kind == "sqlite":
        file = folder / "orders.db"

        def run(statement: str) -> None:
            with closing(sqlite3.connect(file)) as connection:
                connection.executescript(f"{statement}; VACUUM")

        yield f"sqlite:///{file}", run
        return
    sys.path.append(str(HERE.parent / "tests" / "connectors"))
    servers = import_module("servers")
    with (servers.Postgres if kind == "postgres" else servers.MariaDB)() as server:
        yield server.uri, server.run


def measure(case: str, engines: list[str], path: Path, repeat: int) -> list[Result]:
    job, _, kind = case.partition("/")
    results = [Result(engine, path.stat().st_size) for engine in engines]
    with (
        tempfile.TemporaryDirectory(dir=DATA) as scratch,
        _database(kind, Path(scratch)) as (uri, run),
    ):
        if job == "read":
            tamis_load(uri, path)()
            if kind == "postgres":
                # Or the first reader would pay for marking the rows as committed.
                run(f"VACUUM ANALYZE {_TABLE}")
        for result in results * repeat:
            if job == "load":
                run(f"DROP TABLE IF EXISTS {_TABLE}")
            touch_free_memory()
            command = [sys.executable, __file__, "--work", case, result.engine, uri, path]
            if status := subprocess.run(command, cwd=scratch, stdout=subprocess.DEVNULL).returncode:
                result.problem = f"failed with status {status}"
                continue
            result.add(json.loads(Path(scratch, "report.json").read_text()))
    compare(results)
    return results


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("cases", nargs="*", metavar="CASE", help=f"a part of any of: {', '.join(_CASES)}")
    add("--size", type=int, default=100, metavar="MB", help="of the CSV (default 100)")
    add("--repeat", type=int, default=3, metavar="N", help="processes per engine (default 3)")
    add("--only", type=lambda text: text.split(","), metavar="ENGINE,...")
    add("--markdown", action="store_true", help="print a Markdown table")
    add("--work", nargs=4, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.work:
        work(*args.work)
        return 0
    report, failed = Report(args.markdown), False
    report.start(args.size, args.repeat)
    for name, engines in _CASES.items():
        chosen = [engine for engine in engines if engine in (args.only or engines)]
        if any(part in name for part in args.cases or [""]):
            results = measure(name, chosen, _INPUT.path(args.size), args.repeat)
            shown = {e: Engine(partial(engines[e], ""), wrong=_WRONG.get(e, "")) for e in chosen}
            report.add(Case(name, _INPUT, shown), results)
            failed |= any(result.problem for result in results)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
