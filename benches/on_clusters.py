"""Times Dask, Ray Data and Spark with Tamis as their reader and with their own, on two workers.

`costs` measures what one task costs, for the estimate in docs/scale.md.
"""

import argparse
import pickle
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import tamis

import shapes
import writers
from inputs import HERE, MB, Input, files_of
from job import arrow_schema

sys.path.append(str(HERE.parent / "tests" / "etl"))
import local_clusters

_COLUMNS = shapes.ORDERS.job.columns
_WORKERS = 2
#: The input on which every value is compared, which also warms the workers up.
_CHECKED_MB = 5
_FILES = 8
_TINY_TASKS = 40
_LISTED_FILES = 10_000


def _in_files(whole: Input, header_lines: int) -> Input:
    """The same lines in a folder, since Ray gives a file to one task."""

    def write(folder: Path, size: int) -> None:
        lines = whole.path(size / MB).read_bytes().splitlines(keepends=True)
        header, rows = lines[:header_lines], lines[header_lines:]
        each = -(-len(rows) // _FILES)
        folder.mkdir()
        for number in range(_FILES):
            some = rows[number * each : (number + 1) * each]
            (folder / f"{number}-{whole.name}").write_bytes(b"".join(header + some))

    return Input(f"{whole.name.replace('.', '-')}-files", write)


_CSV, _JSONL = writers.csv(shapes.ORDERS), writers.jsonl(shapes.ORDERS)
_INPUTS = {
    "xml": writers.xml(shapes.ORDERS),
    "csv": _CSV,
    "csv-files": _in_files(_CSV, 1),
    "jsonl": _JSONL,
    "jsonl-files": _in_files(_JSONL, 0),
}


def _source(kind: str, path: Path) -> tamis.Pipeline:
    """Tamis is told no types and no row tag."""
    if kind.startswith("jsonl"):
        return tamis.JSONSource(path)
    return (tamis.XMLSource if kind == "xml" else tamis.CSVSource)(path, infer_types=True)


@dataclass
class Engine:
    inputs: tuple[str, ...]
    #: Gives a pipeline to the engine.
    of_tamis: Callable[..., Any]
    #: The engine's own ways to read a kind of input, by name.
    readers: Callable[[str, Path], dict[str, Callable[[], Any]]]
    #: `group` sums one column by another; `full` has every column read, and sums one.
    jobs: dict[str, Callable[[Any], Any]]
    collect: Callable[[Any], pa.Table]


def _totals(pairs: Iterable[tuple[str, int]]) -> dict[str, int]:
    totals: Counter[str] = Counter()
    for status, quantity in pairs:
        totals[status] += int(quantity)
    return dict(totals)


@contextmanager
def _dask(environment: dict[str, str]) -> Iterator[Engine]:
    import dask.dataframe as dd
    from distributed import Client

    def readers(kind: str, path: Path) -> dict[str, Callable[[], Any]]:
        files = list(map(str, files_of(path)))
        # Each worker gets a share of one file, as it does from Tamis.
        block = min(64 << 20, path.stat().st_size // _WORKERS + 1) if path.is_file() else 64 << 20
        if kind.startswith("csv"):
            return {
                "read_csv": lambda: dd.read_csv(files, blocksize=block),
                "read_csv, pyarrow": lambda: dd.read_csv(files, blocksize=block, engine="pyarrow"),
            }
        return {
            "read_json": lambda: dd.read_json(
                files, lines=True, blocksize=block, precise_float=True
            )
        }

    def group(frame: Any) -> Any:
        return _totals(frame.groupby("Status")["Quantity"].sum().compute().items())

    def full(frame: Any) -> Any:
        sums = frame.map_partitions(lambda rows: rows[["Quantity"]].sum(), meta=(None, int))
        return int(sums.compute().sum())

    def collect(frame: Any) -> pa.Table:
        return pa.Table.from_pandas(frame.compute(), preserve_index=False)

    with local_clusters.dask_cluster(environment) as cluster, Client(cluster):
        kinds = ("csv", "csv-files", "jsonl", "jsonl-files")
        jobs = {"group": group, "full": full}
        yield Engine(kinds, tamis.Pipeline.to_dask, readers, jobs, collect)


@contextmanager
def _ray(environment: dict[str, str]) -> Iterator[Engine]:
    def readers(kind: str, path: Path) -> dict[str, Callable[[], Any]]:
        if kind.startswith("csv"):
            return {"read_csv": lambda: ray.data.read_csv(str(path))}
        return {"read_json": lambda: ray.data.read_json(str(path))}

    def summed(dataset: Any, keys: list[str]) -> list[dict[str, Any]]:
        """By block, since Ray's own groupby starts actors that take longer than any reader."""

        def partial(rows: pa.Table) -> pa.Table:
            return rows.group_by(keys, use_threads=False).aggregate([("Quantity", "sum")])

        return dataset.map_batches(partial, batch_format="pyarrow", batch_size=None).take_all()

    def group(dataset: Any) -> Any:
        rows = summed(dataset.select_columns(["Status", "Quantity"]), ["Status"])
        return _totals((row["Status"], row["Quantity_sum"]) for row in rows)

    def full(dataset: Any) -> Any:
        return sum(row["Quantity_sum"] for row in summed(dataset, []))

    def collect(dataset: Any) -> pa.Table:
        return pa.concat_tables(dataset.iter_batches(batch_size=None, batch_format="pyarrow"))

    with local_clusters.ray_cluster(environment, store_bytes=2 << 30):
        import logging

        import ray.data

        ray.data.DataContext.get_current().enable_progress_bars = False
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        kinds = ("csv", "csv-files", "jsonl", "jsonl-files")
        yield Engine(kinds, tamis.Pipeline.to_ray, readers, {"group": group, "full": full}, collect)


@contextmanager
def _spark(environment: dict[str, str]) -> Iterator[Engine]:
    from pyspark.sql import functions

    types = {"text": "string", "int": "long", "float": "double", "date": "date"}
    schema = ", ".join(f"{name} {types[kind]}" for name, kind in _COLUMNS.items())

    def readers(kind: str, path: Path) -> dict[str, Callable[[], Any]]:
        return {
            "xml, inferred": lambda: spark.read.xml(path.as_uri(), rowTag="row"),
            "xml, given the schema": lambda: spark.read.xml(path.as_uri(), "row", schema),
        }

    def group(frame: Any) -> Any:
        return _totals(frame.groupBy("Status").sum("Quantity").collect())

    def full(frame: Any) -> Any:
        return tuple(frame.agg(functions.sum("Quantity"), *map(functions.count, _COLUMNS)).first())

    def of_tamis(pipeline: tamis.Pipeline, **options: Any) -> Any:
        return pipeline.to_spark(spark, **options)

    with local_clusters.spark_session(environment) as spark:
        jobs = {"group": group, "full": full}
        yield Engine(("xml",), of_tamis, readers, jobs, lambda frame: frame.toArrow())


_ENGINES = {"dask": _dask, "ray": _ray, "spark": _spark}


def _best(repeat: int, work: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    """The least seconds, and the result. What takes over 10 s runs once."""
    seconds: list[float] = []
    while len(seconds) < repeat and min(seconds, default=0) < 10:
        start = time.perf_counter()
        result = work(*arguments)
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def _comparable(table: pa.Table) -> pa.Table:
    """In one order and one schema. Ray's reader takes an empty field for empty text."""
    table = table.select(list(_COLUMNS)).cast(arrow_schema(_COLUMNS)).sort_by("OrderId")
    return table.drop_columns("Note").append_column("Note", table["Note"].fill_null(""))


def _entrants(engine: Engine, kind: str, size: float) -> dict[str, Callable[[], Any]]:
    path = _INPUTS[kind].path(size)
    return {"tamis": lambda: engine.of_tamis(_source(kind, path)), **engine.readers(kind, path)}


def _contest(name: str, engine: Engine, kind: str, size: float, repeat: int) -> bool:
    """Prints a row for each job and peer, and says whether all agree."""
    expected = _comparable(_source(kind, _INPUTS[kind].path(_CHECKED_MB)).to_arrow())
    checked = _entrants(engine, kind, _CHECKED_MB)
    agree = all(_comparable(engine.collect(read())) == expected for read in checked.values())
    for job_name, job in engine.jobs.items():
        timed = {
            reader: _best(repeat, lambda job, read: job(read()), job, read)
            for reader, read in _entrants(engine, kind, size).items()
        }
        ours, answer = timed.pop("tamis")
        for reader, (theirs, their_answer) in timed.items():
            agree &= their_answer == answer
            cells = (f"{ours:.2f} s", reader, f"{theirs:.2f} s", f"{theirs / ours:.1f}x")
            _row(f"{name}/{kind}/{job_name}", *cells, "agree" if agree else "DIFFER")
    return agree


def _task_start(engine: Engine, repeat: int) -> float:
    """The seconds of a slot that each further part takes, to survey and read next to nothing."""
    source = _source("csv", _CSV.path(1))

    def run(parts: int) -> None:
        engine.jobs["full"](engine.of_tamis(source, parts=parts))

    few, many = (_best(repeat, run, parts)[0] for parts in (_WORKERS, _WORKERS + _TINY_TASKS))
    return (many - few) * _WORKERS / _TINY_TASKS


def _costs(size: float, repeat: int) -> None:
    """On one thread of this process, from the page cache."""

    def split(kind: str, path: Path) -> list[tamis.Pipeline]:
        return _source(kind, path).split(4, threads=1)

    def scan(parts: list[tamis.Pipeline]) -> int:
        return sum(batch.nbytes for part in parts for batch in part.to_batches(threads=1))

    _header("Input", "Survey", "Scan", "Arrow for each byte", "A part, pickled")
    for kind in ("csv", "jsonl", "xml"):
        path = _INPUTS[kind].path(size)
        stored = path.stat().st_size
        surveying, parts = _best(repeat, split, kind, path)
        scanning, in_arrow = _best(repeat, scan, parts)
        speeds = (f"{stored / MB / seconds:.0f} MB/s" for seconds in (surveying, scanning))
        _row(kind, *speeds, f"{in_arrow / stored:.2f}", f"{len(pickle.dumps(parts[-1]))} bytes")
    with tempfile.TemporaryDirectory() as folder:
        for number in range(_LISTED_FILES):
            Path(folder, f"{number}.jsonl").write_text('{"n": 1}\n')
        sent = pickle.dumps(tamis.JSONSource(folder).split(_LISTED_FILES // 10)[-1])
        seconds, _ = _best(repeat, lambda: pickle.loads(sent).count(threads=1))
    print(f"\nListing, in each task: {seconds / _LISTED_FILES * 1e6:.1f} µs for each local file\n")


def _row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def _header(*cells: str) -> None:
    _row(*cells)
    print("|---" * len(cells) + "|")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help="costs, dask, ray, spark, or as in ray/csv")
    parser.add_argument("--size", type=float, default=500, help="MB of each input")
    parser.add_argument("--repeat", type=int, default=3)
    given = parser.parse_args()
    cases = given.cases or ["costs", *_ENGINES]
    if "costs" in cases:
        _costs(given.size, given.repeat)
    _header("Case", "Tamis", "Peer", "Its time", "Ratio", "Outputs")
    agree, starts = True, {}
    for name in [name for name in _ENGINES if any(case.startswith(name) for case in cases)]:
        with (
            tempfile.TemporaryDirectory() as home,
            _ENGINES[name](local_clusters.scratch_environment(Path(home))) as engine,
        ):
            for kind in engine.inputs:
                if name in cases or f"{name}/{kind}" in cases:
                    agree &= _contest(name, engine, kind, given.size, given.repeat)
            if "costs" in cases:
                starts[name] = _task_start(engine, given.repeat)
    for name, seconds in starts.items():
        print(f"\nStarting a part's two tasks on {name}: {seconds * 1000:.0f} ms of a slot")
    return 0 if agree else 1


if __name__ == "__main__":
    sys.exit(main())
