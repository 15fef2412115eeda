"""Each terminal, cast, filter and interface, and extreme shapes, on data kept out of tuning.

A case is a few lines for each library, which are given their module and the input's path.
"""

import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from decimal import Decimal
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import extremes
import packed
import writers
from case import Case, Engine, Timed
from engines import duckdb_, polars_, pyarrow_, tamis_
from holdout import HOLDOUT
from inputs import HERE, Input
from job import ZSTD_LEVEL, arrow_schema
from views import by_file, by_leaves

_JOB = HOLDOUT.job.full()
_CSV = writers.csv(HOLDOUT)
_OUT = Path("out.parquet")
_RUST = HERE.parent / "target" / "release" / "examples" / "convert"
_PATTERN = r"(?i)^(acme|amzn)\b.*\d*$|générale"

type Work = Callable[[Any, Path], Any]


def _on(module: str, work: Work, view: Callable[[Any], Any] = lambda result: result) -> Engine:
    def prepare(path: Path) -> Timed:
        import_module("pyarrow")
        library = duckdb_.connect() if module == "duckdb" else import_module(module)
        return lambda: work(library, path)

    return Engine(prepare, view)


def _then(engine: Engine, finish: Callable[[Any], Any]) -> Engine:
    def prepare(path: Path) -> Timed:
        read = engine.prepare(path)
        return lambda: finish(read())

    return replace(engine, prepare=prepare)


def _ours(finish: Callable[[Any], Any]) -> Engine:
    """Does something with the pipeline that types every column."""
    return _on("tamis", lambda _, path: finish(tamis_.pipeline("CSVSource", _JOB)(path)))


def _lazy(finish: Callable[[Any, Any], Any]) -> Engine:
    """The same for polars."""

    def prepare(path: Path) -> Timed:
        import polars as pl

        schema = pl.from_arrow(arrow_schema(_JOB.columns).empty_table()).schema
        return lambda: finish(pl, pl.scan_csv(path, schema=schema))

    return Engine(prepare)


def _sql(query: str, finish: Callable[[Any], Any] = lambda rows: rows.to_arrow_table()) -> Engine:
    return _on("duckdb", lambda db, path: finish(db.sql(query.format(duckdb_.scan_of(path, _JOB)))))


def _viewed(view: Callable[[Any], Any], **engines: Engine) -> dict[str, Engine]:
    return {name: replace(engine, view=view) for name, engine in engines.items()}


def _with_pandas(engines: dict[str, Engine]) -> dict[str, Engine]:
    def prepare(engine: Engine, path: Path) -> Timed:
        import_module("pandas")
        return engine.prepare(path)

    return {
        name: replace(engine, prepare=partial(prepare, engine), uses_pandas=True)
        for name, engine in engines.items()
    }


def _of_pandas(frame: Any) -> Any:
    import pyarrow as pa

    return pa.Table.from_pandas(frame, preserve_index=False).cast(arrow_schema(_JOB.columns))


def _of_dicts(rows: list[dict[str, Any]]) -> Any:
    import pyarrow as pa

    return pa.Table.from_pylist(rows, arrow_schema(_JOB.columns))


def _of_batches(batches: list[Any]) -> Any:
    import pyarrow as pa

    return pa.concat_tables(map(pa.table, batches))


def _of_number(number: int) -> Any:
    import pyarrow as pa

    return pa.table({"number": [number]})


def _terminals() -> Iterator[tuple[str, dict[str, Engine]]]:
    arrow = pyarrow_.csv(_JOB)
    frames = _viewed(
        _of_pandas,
        tamis=_ours(lambda rows: rows.to_pandas()),
        polars=_lazy(lambda _, rows: rows.collect().to_pandas()),
        pyarrow=_then(arrow, lambda table: table.to_pandas(date_as_object=False)),
        duckdb=_sql("FROM {}", lambda rows: rows.df()),
    )
    yield "to-pandas", _with_pandas(frames)

    def to_polars(_: Any, path: Path) -> Any:
        return tamis_.pipeline("CSVSource", _JOB)(path).to_polars()

    ours = _on("polars", to_polars)
    ours = replace(ours, prepare=lambda path, go=ours.prepare: import_module("tamis") and go(path))
    yield "to-polars", {"tamis": ours, "polars": _lazy(lambda _, rows: rows.collect())}
    dicts = _viewed(
        _of_dicts,
        tamis=_ours(lambda rows: rows.collect()),
        polars=_lazy(lambda _, rows: rows.collect().to_dicts()),
        pyarrow=_then(arrow, lambda table: table.to_pylist()),
    )
    yield "collect", dicts

    def total(rows: Any) -> int:
        return sum(row["TransactionNumber"] for row in rows)

    totals = _viewed(
        _of_number,
        tamis=_ours(total),
        polars=_lazy(lambda _, rows: total(rows.collect().iter_rows(named=True))),
    )
    yield "iterate", totals
    batches = _viewed(
        _of_batches,
        tamis=_ours(lambda rows: list(rows.to_batches())),
        polars=_lazy(lambda _, rows: list(rows.collect_batches())),
        duckdb=_sql("FROM {}", lambda rows: list(rows.to_arrow_reader())),
    )
    yield "to-batches", batches
    counts = _viewed(
        _of_number,
        tamis=_on("tamis", lambda t, path: t.CSVSource(path).count()),
        polars=_lazy(lambda pl, rows: rows.select(pl.len()).collect().item()),
        duckdb=_sql("SELECT count(*) FROM {}", lambda rows: rows.fetchall()[0][0]),
    )
    yield "count", counts
    yield (
        "head",
        {
            "tamis": _ours(lambda rows: rows.head(5)),
            "polars": _lazy(lambda _, rows: rows.head(5).collect()),
        },
    )


def _filters() -> Iterator[tuple[str, dict[str, Engine]]]:
    channels = ["cash", "cheque", "wallet"]
    asked: dict[str, tuple[dict[str, Any], Callable[[Any], Any], str]] = {
        "regex": (
            {"field": "Payee", "op": "regex", "value": _PATTERN},
            lambda pl: pl.col("Payee").str.contains(_PATTERN),
            f"regexp_matches(Payee, '{_PATTERN}')",
        ),
        "in": (
            {"field": "Channel", "op": "in", "value": channels},
            lambda pl: pl.col("Channel").is_in(channels),
            f"Channel IN {tuple(channels)}",
        ),
        "number": (
            {"field": "Amount", "op": ">", "value": 100.0},
            lambda pl: pl.col("Amount") > 100.0,
            "Amount > 100",
        ),
    }
    for name, (keywords, mask, where) in asked.items():

        def ours(rows: Any, keywords: dict[str, Any] = keywords) -> Any:
            return (rows | import_module("tamis").FilterRows(**keywords)).to_arrow()

        yield (
            name,
            {
                "tamis": _ours(ours),
                "polars": _lazy(lambda pl, rows, mask=mask: rows.filter(mask(pl)).collect()),
                "duckdb": _sql(f"FROM {{}} WHERE {where}"),
            },
        )


def _cast(kind: str) -> dict[str, Engine]:
    names = extremes.CAST_COLUMNS

    def arrow_type() -> Any:
        import pyarrow as pa

        special = {
            "time": pa.time64("us"),
            "decimal": pa.decimal128(38, 2),
            "category": pa.dictionary(pa.int32(), pa.string()),
        }
        return special.get(kind) or arrow_schema({"": kind}).field(0).type

    def ours(t: Any, path: Path) -> Any:
        wanted = Decimal if kind == "decimal" else kind
        return (t.CSVSource(path) | t.CastTypes(dict.fromkeys(names, wanted))).to_arrow()

    def polars(pl: Any, path: Path) -> Any:
        types = {"int": pl.Int64, "float": pl.Float64, "bool": pl.Boolean, "date": pl.Date}
        types |= {"datetime": pl.Datetime, "time": pl.Time, "decimal": pl.Decimal(38, 2)}
        schema = dict.fromkeys(names, types.get(kind, pl.Categorical))
        return pl.scan_csv(path, schema=schema).collect()

    def pyarrow(csv: Any, path: Path) -> Any:
        options = csv.ConvertOptions(column_types=dict.fromkeys(names, arrow_type()))
        return csv.read_csv(path, convert_options=options)

    def view(result: Any) -> Any:
        import pyarrow as pa

        table = result if isinstance(result, pa.Table) else result.to_arrow()
        wanted = pa.string() if kind == "category" else arrow_type()
        return table.cast(pa.schema(dict.fromkeys(names, wanted)))

    return _viewed(
        view,
        tamis=_on("tamis", ours),
        polars=_on("polars", polars),
        pyarrow=_on("pyarrow.csv", pyarrow),
    )


def _spelt(kind: str) -> dict[str, Engine]:
    names = extremes.CAST_COLUMNS
    patterns = {
        "day-first": "%d/%m/%Y",
        "date-format": "%d.%m.%Y %H:%M:%S",
        "month-name": "%d-%b-%Y",
    }
    to = {"date-format": "datetime", "grouped": "float"}.get(kind, "date")

    def ours(t: Any, path: Path) -> Any:
        given = {"date_format": patterns[kind]} if kind == "date-format" else {}
        return (t.CSVSource(path) | t.CastTypes(dict.fromkeys(names, to), **given)).to_arrow()

    def polars(pl: Any, path: Path) -> Any:
        text = pl.all().str
        if to == "float":
            read = text.replace_all(",", "", literal=True).cast(pl.Float64)
        else:
            read = (text.to_date if to == "date" else text.to_datetime)(patterns[kind])
        return pl.scan_csv(path, infer_schema=False).select(read).collect()

    return {"tamis": _on("tamis", ours), "polars": _on("polars", polars)}


def _inferring() -> dict[str, Engine]:
    """CSV with no types given."""
    return {
        "tamis": _on("tamis", lambda t, p: t.CSVSource(p, infer_types=True).to_arrow()),
        "polars": _on("polars", lambda pl, p: pl.scan_csv(p).collect()),
    }


def _shapes() -> Iterator[tuple[str, Input, dict[str, Engine]]]:
    untyped = _inferring() | {"pyarrow": _on("pyarrow.csv", lambda csv, path: csv.read_csv(path))}
    yield "5000-columns-csv", extremes.WIDE_CSV, untyped

    lines = {
        "tamis": tamis_.read("JSONSource"),
        "polars": _on("polars", lambda pl, path: pl.read_ndjson(path)),
    }
    arrow = _on("pyarrow.json", lambda json, path: json.read_json(path))
    # polars gives so many columns in no particular order.
    by_name = {name: by_leaves(engine) for name, engine in (lines | {"pyarrow": arrow}).items()}
    yield "5000-columns-json", extremes.WIDE_JSON, by_name
    yield "huge-record-json", extremes.HUGE_JSON, lines
    yield "huge-record-csv", extremes.HUGE_CSV, _inferring()

    many = {
        "tamis": tamis_.read("CSVSource", _JOB),
        "polars": polars_.run(polars_.csv, _JOB),
        "duckdb": duckdb_.run(duckdb_.CSV, _JOB),
    }
    yield "10000-files", packed.folder(_CSV, files=10_000), many
    yield "inferred", extremes.PLAIN_CSV, untyped


def _on_one_thread(engine: Engine) -> Engine:
    def prepare(path: Path) -> Timed:
        import os

        os.environ.update(POLARS_MAX_THREADS="1", OMP_NUM_THREADS="1")
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        return engine.prepare(path)

    return replace(engine, prepare=prepare)


def _command(*words: object) -> Engine:
    """A whole process, which converts the file to Parquet."""

    def run(path: Path) -> Path:
        subprocess.run([*map(str, words), path, _OUT], check=True, capture_output=True)
        return _OUT

    return Engine(lambda path: partial(run, path))


def _interfaces() -> Iterator[tuple[str, dict[str, Engine]]]:
    """Each writes the CSV's text as Parquet."""

    def framed(pd: Any, path: Path) -> Any:
        return pd.read_csv(path, dtype=str).write_parquet(_OUT, compression="zstd")

    def piped(t: Any, path: Path) -> Any:
        return t.Pipe(t.CSVSource(path), t.ParquetSink(_OUT)).run()

    def streamed(stream: Any, path: Path) -> Any:
        t = import_module("tamis")
        source = stream.Source.from_arrow(t.CSVSource(path))
        return source.run_with(stream.Sink.write(t.ParquetSink(_OUT))).wait()

    def polars(pl: Any, path: Path) -> Any:
        return pl.scan_csv(path, infer_schema=False).sink_parquet(
            _OUT, compression_level=ZSTD_LEVEL
        )

    def written(module: str, work: Work) -> Engine:
        return by_file(_then(_on(module, work), lambda _: _OUT), _JOB)

    ours: dict[str, tuple[str, Work]] = {
        "pipeline": ("tamis", lambda t, path: t.CSVSource(path).to_parquet(_OUT)),
        "frame": ("tamis.frame", framed),
        "pipe": ("tamis.etl.pipe", lambda _, path: piped(import_module("tamis"), path)),
        "stream": ("tamis.stream", streamed),
    }
    for name, (module, work) in ours.items():
        yield name, {"tamis": written(module, work), "polars": written("polars", polars)}
    script = (
        "import sys, polars; polars.scan_csv(sys.argv[1], infer_schema=False)"
        f".sink_parquet(sys.argv[2], compression_level={ZSTD_LEVEL})"
    )
    commands = {"tamis": ("-m", "tamis", "convert"), "polars": ("-c", script)}
    yield (
        "command-line",
        {name: by_file(_command(sys.executable, *words), _JOB) for name, words in commands.items()},
    )
    if _RUST.exists():
        # A program in Rust would not start Python or import polars, so only its call is timed.
        yield "rust", {"tamis": by_file(_command(_RUST), _JOB), "polars": written("polars", polars)}


def cases() -> Iterator[Case]:
    groups = {"terminal": _terminals(), "filter": _filters(), "interface": _interfaces()}
    for group, members in groups.items():
        for name, engines in members:
            yield Case(f"width/{group}/{name}", _CSV, engines)
    for kind in extremes.CASTS:
        yield Case(f"width/cast/{kind}", extremes.of_type(kind), _cast(kind))
    for kind in extremes.SPELT:
        yield Case(f"width/cast/{kind}", extremes.of_type(kind), _spelt(kind))
    for name, file, engines in _shapes():
        yield Case(f"width/shape/{name}", file, engines)

    readers = {
        "tamis": tamis_.read("CSVSource", _JOB),
        "polars": polars_.run(polars_.csv, _JOB),
        "pyarrow": pyarrow_.csv(_JOB),
    }
    yield Case("width/setting/default", _CSV, readers)
    alone = {name: _on_one_thread(engine) for name, engine in readers.items()}
    yield Case("width/setting/one-thread", _CSV, alone)
    cold = {
        name: replace(engine, prepare=lambda path, go=engine.prepare: lambda: go(path)())
        for name, engine in readers.items()
    }
    yield Case("width/setting/with-imports", _CSV, cold, cold_only=True)
