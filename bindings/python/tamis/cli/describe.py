"""`tamis describe`: every path of an input, with what all of its rows hold there."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from typing import Any

from tamis._display import printable, width_of
from tamis.cli import grid, sources, streams

_DESCRIPTION = """\
Read the whole input, and show each path, inside lists too: its type, its number of values, the
share of its parents that have one, its longest list, its distinct values (~ marks an estimate),
and its least, greatest and first value. Types are inferred."""

_EPILOG = """\
examples:
  tamis describe invoices.zip
  tamis describe export.xml --row-tag Order"""

_HEADER = ["path", "type", "count", "filled", "repeats", "distinct", "least", "greatest", "example"]


def add_parser(commands: Any) -> ArgumentParser:
    parser: ArgumentParser = commands.add_parser(
        "describe",
        help="count and sample the values at every path of an input",
        usage="%(prog)s FILE [options]",
        description=_DESCRIPTION,
        epilog=_EPILOG,
    )
    parser.add_argument(
        "input", metavar="FILE", help="a file, folder, archive, quoted glob or URI, or - for stdin"
    )
    sources.add_flags(parser)
    return parser


def run(args: Namespace) -> None:
    out = streams.standard_output()
    source = sources.open_typed(sources.input_named(args.input), sources.options(args))
    rows = [_HEADER, *map(_cells, source.describe().to_pylist())]
    widths = [max(map(width_of, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(grid.padded, row, widths)).rstrip(), file=out)


def _cells(path: dict[str, Any]) -> list[str]:
    values = (path[name] for name in ("least", "greatest", "example"))
    return [
        printable(path["path"]),
        path["type"],
        f"{path['count']:,}",
        _percent(path["filled"]),
        f"{path['most_repeats']:,}",
        "" if path["distinct"] is None else f"{'~' * path['is_estimate']}{path['distinct']:,}",
        *("" if value is None else grid.cell(value) for value in values),
    ]


def _percent(share: float | None) -> str:
    """Only none is 0%, and only all is 100%."""
    if share is None:
        return ""
    shown = f"{share:.0%}"
    return shown if share in (0, 1) else {"0%": "<1%", "100%": ">99%"}.get(shown, shown)
