"""`tamis peek`: what a file is, what it holds, and how to read it."""

from __future__ import annotations

import os
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

import tamis
from tamis import ExcelSource, Limit, Source, TamisError, XMLSource
from tamis._display import printable, width_of
from tamis._native import Location
from tamis.cli import grid, near_types, sources, streams, values
from tamis.cli.messages import counted, with_flags
from tamis.errors import remedies_in
from tamis.file_sources import FileSource

if TYPE_CHECKING:
    import pyarrow as pa

_DESCRIPTION = """\
Show a file's format and dialect, a workbook's sheets, the columns with their inferred types, the
text columns that hold numbers or dates, the first rows, and the Python line that reads them. Only
the start of the file is read, however large it is."""

_EPILOG = """\
examples:
  tamis peek export.xml
  tamis peek export.xml --row-tag Order -n 20
  tamis peek sales.csv.gz --encoding cp1252 --sample 100000
  tamis peek shop.db --table orders"""

_ROW_TAG_BYTES = 4 << 20


def add_parser(commands: Any) -> ArgumentParser:
    parser: ArgumentParser = commands.add_parser(
        "peek",
        help="show a file's format, columns and first rows",
        usage="%(prog)s FILE [options]",
        description=_DESCRIPTION,
        epilog=_EPILOG,
    )
    parser.add_argument(
        "input", metavar="FILE", help="a file, folder, archive, quoted glob or URI, or - for stdin"
    )
    parser.add_argument(
        "-n", "--rows", type=values.count, default=5, metavar="N", help="rows to show (default: 5)"
    )
    parser.add_argument(
        "--sample",
        type=values.count,
        default=1000,
        metavar="N",
        help="rows to find the columns and types in (default: 1000)",
    )
    sources.add_flags(parser)
    return parser


def run(args: Namespace) -> None:
    out = streams.standard_output()
    inputs, options = sources.input_named(args.input), sources.options(args)
    source = sources.open_source(inputs, options)
    if sources.is_untyped(source, options):
        options["infer_types"] = True
    row_tags = _rows_at_start(args.input, options) if isinstance(source, XMLSource) else None
    source = sources.open_source(inputs, {**options, "row_tag": row_tags} if row_tags else options)

    # These come first, since they help most where the sheet that is read fails.
    if isinstance(source, ExcelSource):
        print(printable(_sheets(source)), file=out, flush=True)

    most = max(args.sample, args.rows, 1)
    table = (source | Limit(most)).to_arrow()
    facts = [with_flags(fact) for fact in _facts(source, most)]
    if row_tags:
        facts[0] += f" (detected in the first {_ROW_TAG_BYTES >> 20} MB)"
    is_declared = (
        isinstance(source, tamis.ParquetSource | tamis.ArrowSource)
        or "schema" in options
        or source.columns() is not None
    )
    if table.num_rows < most:
        extent = f", {counted(table.num_rows, 'row')}"
    else:
        extent = "" if is_declared else f", with types from the first {counted(most, 'row')} only"

    shown = table.slice(0, args.rows)
    advice = [] if "schema" in options else near_types.lines(table)
    sections = [
        facts,
        [f"{counted(table.num_columns, 'column')}{extent}:", *_columns(table.schema)],
        ["Read as text, and so sorted and compared as text:", *advice] if advice else [],
        ["First rows:", *grid.lines(shown)] if shown.num_rows else [],
        ["In Python, after `import tamis`:", _python(source, args.input, options)],
    ]
    print("\n\n".join("\n".join(map(printable, lines)) for lines in sections if lines), file=out)


def _facts(source: Source, rows: int) -> list[str]:
    """What the source says of its input, having looked at no more than these rows."""
    if not isinstance(source, FileSource):
        return [f"source: {source!r}"]
    return (source | Limit(rows))._explanation({}).input


def _sheets(source: ExcelSource) -> str:
    sheets = source._sheets().items()
    return "sheets: " + ", ".join(f'"{name}"{" (hidden)" * hidden}' for name, hidden in sheets)


def _rows_at_start(path: str, options: dict[str, Any]) -> list[str] | None:
    """The rows of a large XML file, as its start suggests; a source would read all of it."""
    if "row_tag" in options or not os.path.isfile(path) or os.path.getsize(path) <= _ROW_TAG_BYTES:
        return None
    with open(path, "rb") as file:
        start = file.read(_ROW_TAG_BYTES)
    try:
        facts = _facts(tamis.scan(start, **{**options, "format": "xml"}), 1)
    except TamisError:
        return None
    remedies = (remedy for fact in facts for remedy in remedies_in(fact))
    return [str(remedy.value) for remedy in remedies if remedy.option == "row_tag"] or None


def _columns(schema: pa.Schema) -> list[str]:
    names = [printable(name) for name in schema.names]
    width = min(max(map(width_of, names), default=0), grid.WIDEST_CELL)
    return [
        f"  {grid.padded(name, width)}  {kind}"
        for name, kind in zip(names, schema.types, strict=True)
    ]


def _python(source: Source, name: str, options: dict[str, Any]) -> str:
    kind = type(source).__name__
    is_built_in = getattr(tamis, kind, None) is type(source) and "#" not in name
    arguments = ["sys.stdin.buffer" if name == "-" else repr(str(Location(name)))]
    # Those of a store may be keys.
    shown = {k: "..." if k == "storage_options" else repr(v) for k, v in options.items()}
    arguments += [f"{k}={v}" for k, v in shown.items() if k != "format" or not is_built_in]
    return f"tamis.{kind if is_built_in else 'scan'}({', '.join(arguments)}).to_arrow()"
