"""The flags that say how to write the output, and the sinks that they make."""

from __future__ import annotations

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import tamis
from tamis import PlanError, Sink
from tamis._native import Location
from tamis.cli import streams, values
from tamis.registry import CONNECTORS, scheme_of
from tamis.sinks import extension_of


class _Format(NamedTuple):
    make: Callable[..., Sink]
    #: The keywords of `make` that have flags.
    options: tuple[str, ...] = ()
    holds_tables: bool = False


def _connector(name: str) -> _Format:
    """Its module is only imported once a sink is made."""

    def sink(target: object, **options: Any) -> Sink:
        if not isinstance(target, str):
            raise PlanError("a database cannot be written to standard output")
        made: Sink = getattr(tamis, f"{name}Sink")(target, **options)
        return made

    return _Format(sink) if name == "Kafka" else _Format(sink, _DATABASE_OPTIONS, holds_tables=True)


_DATABASE_OPTIONS = ("table", "mode", "key", "new_columns", "missing_columns", "skip_loaded")
_DATASET_OPTIONS = ("partition_by", "max_file_size", "mode", "new_columns", "skip_loaded")
_LINES = _Format(tamis.JSONSink)
_ARROW = _Format(tamis.ArrowSink, ("compression",))
_SINKS = {
    "csv": _Format(partial(tamis.CSVSink, delimiter=","), ("delimiter", "header")),
    "tsv": _Format(partial(tamis.CSVSink, delimiter="\t"), ("delimiter", "header")),
    "json": _Format(partial(tamis.JSONSink, format="array")),
    "jsonl": _LINES,
    "ndjson": _LINES,
    "xml": _Format(tamis.XMLSink, ("root", "row_tag")),
    "parquet": _Format(tamis.ParquetSink, ("compression", *_DATASET_OPTIONS), holds_tables=True),
    "arrow": _ARROW,
    "feather": _ARROW,
    "ipc": _ARROW,
    "xlsx": _Format(tamis.ExcelSink, ("sheet", "header", "mode"), holds_tables=True),
    **{scheme: _connector(name) for scheme, name in CONNECTORS.items()},
}
_EXTENSIONS = {"db": "sqlite", "sqlite3": "sqlite", "ddb": "duckdb"}
_FOLDER_ENDS = ("/", os.sep)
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
    "partition_by": "--partition-by",
    "max_file_size": "--max-file-size",
    "skip_loaded": "--skip-loaded",
}


def add_flags(parser: ArgumentParser, *, skip_loaded: bool = True) -> None:
    out = parser.add_argument_group(
        "output",
        "CSV, JSON and XML are compressed if OUT ends in .gz, .zst, .bz2 or .xz. An OUT that ends\n"
        "in / is a dataset: a folder of Parquet files.",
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
        help="if that table or dataset exists, or a workbook has other sheets (default: fail)",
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
        help="what to do with columns that the table or dataset lacks (default: fail)",
    )
    out.add_argument(
        "--missing-columns",
        dest="out_missing_columns",
        choices=("fail", "keep", "null"),
        help="what upsert does with a row's values in columns that the input lacks (default: fail)",
    )
    out.add_argument(
        "--partition-by",
        dest="out_partition_by",
        type=values.names,
        action="extend",
        metavar="NAMES",
        help="for a dataset: a folder such as year=2025 for each value of these columns",
    )
    out.add_argument(
        "--max-file-size",
        dest="out_max_file_size",
        metavar="SIZE",
        help="for a dataset: start another file at about this size, such as 512MB",
    )
    if skip_loaded:
        out.add_argument(
            "--skip-loaded",
            dest="out_skip_loaded",
            action="store_const",
            const=True,
            help="for a database or a dataset: leave out the input files that it already has",
        )


def has_flags(args: Namespace) -> bool:
    return bool(args.to or _given(args))


def _given(args: Namespace) -> dict[str, Any]:
    given = {option: getattr(args, f"out_{option}", None) for option in _SINK_FLAGS}
    return {option: value for option, value in given.items() if value is not None}


def _sink(name: str, format: str, given: dict[str, Any]) -> Sink:
    for option in given:
        if option not in _SINKS[format].options:
            raise PlanError(f"{_SINK_FLAGS[option]} does not apply to {format} output")
    return _SINKS[format].make(streams.standard_output().buffer if name == "-" else name, **given)


def _is_database(format: str) -> bool:
    return "table" in _SINKS[format].options


def _format_of(name: str, *, may_be_folder: bool = False) -> str:
    """A folder holds Parquet. Where one is expected, a name without an extension is one too."""
    scheme, extension = scheme_of(name), extension_of(name)[1:]
    if scheme in CONNECTORS:
        return scheme
    if name.endswith(_FOLDER_ENDS) or (may_be_folder and not extension):
        return "parquet"
    return _EXTENSIONS.get(extension, extension)


def _chosen_format(name: str, to: str | None, *, may_be_folder: bool) -> str:
    format = to or ("csv" if name == "-" else _format_of(name, may_be_folder=may_be_folder))
    if scheme_of(name) in CONNECTORS and format != scheme_of(name):
        raise PlanError(f"--to does not apply to {scheme_of(name)} output")
    if format not in _SINKS:
        raise PlanError(
            f"cannot tell what format to write from the name {str(Location(name))!r}",
            hint=f"use an extension, or --to, from {_FILE_FORMATS}; end a folder's name with /",
        )
    return format


def output(name: str, args: Namespace) -> Sink:
    given = _given(args)
    is_split = "partition_by" in given or "max_file_size" in given
    format = _chosen_format(name, args.to, may_be_folder=is_split)
    if _is_database(format) and "table" not in given and name != "-":
        raise PlanError("a database needs a table to write", hint="pass --out-table NAME")
    return _sink(name, format, given)


def output_for_tables(name: str, args: Namespace) -> Sink:
    given, format = _given(args), _chosen_format(name, args.to, may_be_folder=True)
    is_file = name == "-" or (args.to is None and extension_of(name) == ".parquet")
    if not _SINKS[format].holds_tables or (format == "parquet" and is_file):
        raise PlanError(
            f"--tables writes several tables, and this {format} output holds only one",
            hint="name a folder such as out/, a workbook or a database",
        )
    for option in ("table", "sheet"):
        if option in given:
            raise PlanError(
                f"{_SINK_FLAGS[option]} does not go with --tables, which names each table",
                hint="--name NAME names the root table, and the others after it",
            )
    is_bare_folder = format == "parquet" and not name.endswith(_FOLDER_ENDS)
    return _sink(f"{name}/" if is_bare_folder else name, format, given)


def rejects(name: str | None) -> Sink | None:
    if name is None:
        return None
    format = _format_of(name)
    if format not in _SINKS:
        return _sink(name, "jsonl", {})
    if _is_database(format):
        return _sink(name, format, {"table": "rejects", "mode": "append"})
    return _sink(name, format, {"mode": "append"} if name.endswith(_FOLDER_ENDS) else {})
