"""Times the 22 TPC-H queries on Tamis, pandas, DuckDB and polars, and fails unless they agree."""

import argparse
import inspect
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pandas
from pyarrow import parquet

from engines.duckdb_ import connect
from inputs import DATA
from tpch_queries import QUERIES, SQL, common

_ENGINES = ("tamis", "pandas", "duckdb", "polars")


def tables(scale: float) -> dict[str, Path]:
    """Parquet files, cached, with decimals as floats and dates as datetimes."""
    folder = DATA / f"tpch-{scale:g}"
    if not folder.exists():
        DATA.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=DATA) as scratch:
            generator = Path(sys.executable).with_name("tpchgen-cli")
            subprocess.run([generator, "parquet", "-s", f"{scale:g}", "-o", scratch], check=True)
            (converted := Path(scratch, "converted")).mkdir()
            for file in Path(scratch).glob("*.parquet"):
                table = connect().read_parquet(str(file))
                casts = {"decimal": "::DOUBLE", "date": "::TIMESTAMP"}
                columns = zip(table.columns, table.types, strict=True)
                table = table.project(
                    ", ".join(f"{name}{casts.get(kind.id, '')} AS {name}" for name, kind in columns)
                )
                table.write_parquet(str(converted / file.name))
            converted.rename(folder)
    return {file.stem: file for file in folder.glob("*.parquet")}


def in_pandas_style(pd: Any, number: int, files: dict[str, Path]) -> Callable[[], Any]:
    """pandas is told which columns the query mentions; a lazy module has to find that out."""
    query = QUERIES[number]
    mentioned = {*re.findall(r"\w+", inspect.getsource(query)), *common.COLUMNS}
    needed = {
        table: [name for name in parquet.read_schema(file).names if name in mentioned]
        for table, file in files.items()
    }

    def read(table: str) -> Any:
        return pd.read_parquet(files[table], columns=needed[table] if pd is pandas else None)

    def run() -> Any:
        result = query(read)
        if isinstance(result, dict):
            return pandas.DataFrame([result])
        return result if isinstance(result, pandas.DataFrame) else result.to_pandas()

    return run


def prepare(engine: str, number: int, files: dict[str, Path]) -> Callable[[], Any]:
    if engine == "pandas":
        return in_pandas_style(pandas, number, files)
    if engine == "tamis":
        import tamis.frame

        return in_pandas_style(tamis.frame, number, files)
    if engine == "polars":
        import polars as pl

        def run() -> Any:
            scans = {table: pl.scan_parquet(file) for table, file in files.items()}
            return pl.SQLContext(scans).execute(SQL[number]).collect().to_pandas()

        return run
    connection = connect()
    for table, file in files.items():
        connection.read_parquet(str(file)).create_view(table)
    return lambda: connection.sql(SQL[number]).df()


def best_of(repeat: int, run: Callable[[], Any]) -> tuple[float, Any]:
    times = []
    for _ in range(repeat):
        start = time.perf_counter()
        result = run()
        times.append(time.perf_counter() - start)
    return min(times), result.reset_index(drop=True)


def measure(number: int, args: argparse.Namespace) -> tuple[dict[str, float], list[str]]:
    """Each engine's time, and what went wrong. Tamis must also have pandas' dtypes."""
    seconds, answers, problems = {}, {}, []
    for engine in args.only:
        try:
            run = prepare(engine, number, tables(args.scale))
            seconds[engine], answers[engine] = best_of(args.repeat, run)
        except Exception as error:
            problems.append(f"{engine} failed: {type(error).__name__}: {error}")
    reference = next((name for name in ("pandas", "duckdb") if name in answers), None)
    for engine in answers.keys() - {reference} if reference else ():
        same = partial(pandas.testing.assert_frame_equal, rtol=1e-9, atol=0)
        try:
            same(
                answers[engine],
                answers[reference],
                check_dtype=(engine, reference) == ("tamis", "pandas"),
            )
        except AssertionError as error:
            problems.append(f"{engine} disagrees with {reference}: {error}")
    return seconds, problems


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("queries", nargs="*", type=int, choices=QUERIES, metavar="N", help="default: all")
    add("--scale", type=float, default=1, help="the scale factor (default 1)")
    add("--repeat", type=int, default=2, metavar="N", help="runs per engine (default 2)")
    add("--only", type=lambda text: text.split(","), default=_ENGINES, metavar="ENGINE,...")
    add("--markdown", action="store_true", help="print a Markdown table")
    args = parser.parse_args()
    if unknown := set(args.only).difference(_ENGINES):
        parser.error(f"no engine {min(unknown)!r}; there are {', '.join(_ENGINES)}")
    if args.scale <= 0 or args.repeat < 1:
        parser.error("--scale and --repeat must be positive")
    return args


def main() -> int:
    args = arguments()
    tables(args.scale)

    def row(*cells: object) -> None:
        padded = [f"{cell:>7}" for cell in cells]
        print(f"| {' | '.join(padded)} |" if args.markdown else "  ".join(padded), flush=True)

    def times(label: object, seconds: dict[str, float]) -> None:
        row(label, *(f"{seconds[name]:.3f}" if name in seconds else "" for name in args.only))

    print(f"Seconds at scale {args.scale:g}, from Parquet, best of {args.repeat}.\n")
    row("query", *args.only)
    if args.markdown:
        row(*["--:"] * (len(args.only) + 1))
    measured, failed = [], False
    for number in args.queries or QUERIES:
        seconds, problems = measure(number, args)
        measured.append(seconds)
        times(number, seconds)
        for problem in problems:
            failed = True
            print(f"ERROR in query {number}: {problem}", file=sys.stderr)
    complete = [name for name in args.only if all(name in each for each in measured)]
    times("total", {name: sum(each[name] for each in measured) for name in complete})
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
