"""The flags that say how to write the output, and the sinks that they make."""

from __future__ import annotations

import functools
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from typing import Any

import tamis
from tamis import PlanError, Sink
from tamis.cli import values
from tamis.sinks import extension_of

# Each format's sink, with the options that it takes and their defaults.
_LINES: tuple[Callable[..., Sink], dict[str, Any]] = (tamis.JSONSink, {})
_ARROW: tuple[Callable[..., Sink], dict[str, Any]] = (tamis.ArrowSink, {"compression": None})
_SINKS: dict[str, tuple[Callable[..., Sink], dict[str, Any]]] = {
    "csv": (tamis.CSVSink, {"delimiter": ",", "header": True}),
    "tsv": (tamis.CSVSink, {"delimiter": "\t", "header": True}),
    "json": (functools.partial(tamis.JSONSink, format="array"), {}),
    "jsonl": _LINES,
    "ndjson": _LINES,
    "parquet": (tamis.ParquetSink, {"compression": "zstd"}),
    "arrow": _ARROW,
    "feather": _ARROW,
    "ipc": _ARROW,
}
_SINK_FLAGS = {
    "delimiter": "--out-delimiter",
    "header": "--out-no-header",
    "compression": "--compression",
}


def add_flags(parser: ArgumentParser) -> None:
    out = parser.add_argument_group(
        "output", "CSV and JSON are compressed if OUT ends in .gz, .zst, .bz2 or .xz."
    )
    out.add_argument(
        "--to",
        choices=_SINKS,
        metavar="FORMAT",
        help="csv, tsv, jsonl, json (an array), parquet or arrow (default: by name; csv for -)",
    )
    out.add_argument("--out-delimiter", type=values.character, metavar="CHAR", help="for CSV")
    out.add_argument(
        "--out-no-header", dest="out_header", action="store_const", const=False, help="for CSV"
    )
    out.add_argument(
        "--compression",
        dest="out_compression",
        metavar="CODEC",
        help="zstd, lz4 or none for Parquet and Arrow; Parquet also takes snappy, gzip and brotli",
    )


def has_flags(args: Namespace) -> bool:
    return bool(args.to) or any(getattr(args, f"out_{name}") is not None for name in _SINK_FLAGS)


def _sink(name: str, format: str, given: dict[str, Any]) -> Sink:
    make, defaults = _SINKS[format]
    for option in given.keys() - defaults.keys():
        raise PlanError(f"{_SINK_FLAGS[option]} does not apply to {format} output")
    return make(sys.stdout.buffer if name == "-" else name, **{**defaults, **given})


def output(name: str, args: Namespace) -> Sink:
    format = args.to or ("csv" if name == "-" else extension_of(name)[1:])
    if format not in _SINKS:
        raise PlanError(
            f"cannot tell what format to write from the name {name!r}\n"
            f"hint: use an extension, or --to, from {', '.join(_SINKS)}"
        )
    given = {option: getattr(args, f"out_{option}") for option in _SINK_FLAGS}
    return _sink(name, format, {k: v for k, v in given.items() if v is not None})


def rejects(name: str | None) -> Sink | None:
    if name is None:
        return None
    format = extension_of(name)[1:]
    return _sink(name, format if format in _SINKS else "jsonl", {})
