"""The flags that say how to write the output, and the sinks that they make."""

from __future__ import annotations

import functools
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from typing import Any

import tamis
from tamis import PlanError, Sink
from tamis._native import Location
from tamis.cli import streams, values
from tamis.registry import CONNECTORS, scheme_of
from tamis.sinks import extension_of


def _connector(name: str) -> Callable[..., Sink]:
    """Its module is only imported once it is called."""

    def sink(target: object, **options: Any) -> Sink:
        if not isinstance(target, str):
            raise PlanError("a database cannot be written to standard output")
        if options.get("table", "") is None:
            raise PlanError("a database needs a table to write", hint="pass --out-table NAME")
        made: Sink = getattr(tamis, f"{name}Sink")(target, **options)
        return made

    return sink


_DATABASE_OPTIONS = {
    "table": None,
    "mode": "fail",
    "key": None,
    "new_columns": "fail",
    "missing_columns": "fail",
}
# Each format's sink, with the options that it takes and their defaults.
_LINES: tuple[Callable[..., Sink], dict[str, Any]] = (tamis.JSONSink, {})
_ARROW: tuple[Callable[..., Sink], dict[str, Any]] = (tamis.ArrowSink, {"compression": None})
_SINKS: dict[str, tuple[Callable[..., Sink], dict[str, Any]]] = {
    "csv": (tamis.CSVSink, {"delimiter": ",", "header": True}),
    "tsv": (tamis.CSVSink, {"delimiter": "\t", "header": True}),
    "json": (functools.partial(tamis.JSONSink, format="array"), {}),
    "jsonl": _LINES,
    "ndjson": _LINES,
    "xml": (tamis.XMLSink, {"root": "rows", "row_tag": "row"}),
    "parquet": (tamis.ParquetSink, {"compression": "zstd"}),
    "arrow": _ARROW,
    "feather": _ARROW,
    "ipc": _ARROW,
    "xlsx": (tamis.ExcelSink, {"sheet": "Sheet1", "header": True, "mode": "fail"}),
    **{
        scheme: (_connector(name), {} if name == "Kafka" else _DATABASE_OPTIONS)
        for scheme, name in CONNECTORS.items()
    },
}
_EXTENSIONS = {"db": "sqlite", "sqlite3": "sqlite", "ddb": "duckdb"}
_FILE_FORMATS = "csv, tsv, jsonl, json, xml, parquet, arrow, xlsx, sqlite or duckdb"
_SINK_FLAGS = {
    "delimiter": "--out-delimiter",
    "header": "--out-no-header",
    "compression": "--compression",
    "root": "--out-root",
    "row_tag": "--out-row-tag",
    "sheet": "--out-sheet",
    "table": "--out-table",
    "mode": "--mode",
    "key": "--key",
    "new_columns": "--new-columns",
    "missing_columns": "--missing-columns",
}


def add_flags(parser: ArgumentParser) -> None:
    out = parser.add_argument_group(
        "output", "CSV, JSON and XML are compressed if OUT ends in .gz, .zst, .bz2 or .xz."
    )
    out.add_argument(
        "--to",
        choices=_SINKS,
        metavar="FORMAT",
        help=f"{_FILE_FORMATS} (default: by name; csv for -)",
    )
    out.add_argument("--out-delimiter", type=values.character, metavar="CHAR", help="for CSV")
    out.add_argument(
        "--out-no-header",
        dest="out_header",
        action="store_const",
        const=False,
        help="for CSV and Excel",
    )
    out.add_argument(
        "--compression",
        dest="out_compression",
        metavar="CODEC",
        help="zstd, lz4 or none for Parquet and Arrow; Parquet also takes snappy, gzip and brotli",
    )
    out.add_argument("--out-root", metavar="NAME", help="for XML (default: rows)")
    out.add_argument("--out-row-tag", metavar="NAME", help="for XML (default: row)")
    out.add_argument("--out-sheet", metavar="NAME", help="for Excel (default: Sheet1)")
    out.add_argument("--out-table", metavar="NAME", help="for a database")
    out.add_argument(
        "--mode",
        dest="out_mode",
        choices=("fail", "append", "replace", "upsert"),
        help="what to do if that table exists, or a workbook has other sheets (default: fail)",
    )
    out.add_argument(
        "--key",
        dest="out_key",
        type=values.names,
        action="extend",
        metavar="NAMES",
        help="the columns that identify a row: a new table's primary key, and what upsert goes by",
    )
    out.add_argument(
        "--new-columns",
        dest="out_new_columns",
        choices=("fail", "add"),
        help="what to do with columns that the table lacks (default: fail)",
    )
    out.add_argument(
        "--missing-columns",
        dest="out_missing_columns",
        choices=("fail", "keep", "null"),
        help="what upsert does with a row's values in columns that the input lacks (default: fail)",
    )


def has_flags(args: Namespace) -> bool:
    return bool(args.to) or any(getattr(args, f"out_{name}") is not None for name in _SINK_FLAGS)


def _sink(name: str, format: str, given: dict[str, Any]) -> Sink:
    make, defaults = _SINKS[format]
    for option in given.keys() - defaults.keys():
        raise PlanError(f"{_SINK_FLAGS[option]} does not apply to {format} output")
    target = streams.standard_output().buffer if name == "-" else name
    return make(target, **{**defaults, **given})


def _format_of(name: str) -> str:
    scheme, extension = scheme_of(name), extension_of(name)[1:]
    return scheme if scheme in CONNECTORS else _EXTENSIONS.get(extension, extension)


def output(name: str, args: Namespace) -> Sink:
    format = args.to or ("csv" if name == "-" else _format_of(name))
    if scheme_of(name) in CONNECTORS and format != scheme_of(name):
        raise PlanError(f"--to does not apply to {scheme_of(name)} output")
    if format not in _SINKS:
        raise PlanError(
            f"cannot tell what format to write from the name {str(Location(name))!r}",
            hint=f"use an extension, or --to, from {_FILE_FORMATS}",
        )
    given = {option: getattr(args, f"out_{option}") for option in _SINK_FLAGS}
    return _sink(name, format, {k: v for k, v in given.items() if v is not None})


def rejects(name: str | None) -> Sink | None:
    if name is None:
        return None
    format = _format_of(name)
    if format not in _SINKS:
        return _sink(name, "jsonl", {})
    is_database = "table" in _SINKS[format][1]
    return _sink(name, format, {"table": "rejects", "mode": "append"} if is_database else {})
