"""`tamis convert`: one format to another, streamed."""

from __future__ import annotations

import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from typing import Any

import tamis
from tamis import Pipeline, Report, Sink, Tables
from tamis._display import printable
from tamis._native import Location
from tamis.cli import models, outputs, sources, streams, values, where
from tamis.cli.messages import counted, with_flags
from tamis.cli.report_file import ReportFile
from tamis.pipeline import RunOptions

_DESCRIPTION = """\
Convert between CSV, JSON, Excel, Parquet, Arrow, databases and Kafka, or from XML and Crystal
Reports, in bounded memory. A file or a table appears whole or not at all. CSV and XML columns stay
text without --cast or --infer-types. A bad record stops the run unless you pass --rejects."""

_EPILOG = """\
conditions:
  Amount > 100 and Status == 'Active'     == != < <= > >=, and, or, not, + - * / // %
  Status = Active                         after = != or in, a word that is no column is text
  Billing = `Shipping`                    a word that could be either needs quotes or backticks
  `Order date` >= 2025-01-31              backticks around odd names; dates as in ISO
  Country in ('FR', 'DE')                 also not in; 'ab' in Name looks inside text
  Note is null, address.city != Paris     a dot reaches into a struct
  tags.list.contains('new')               also list.get(0), list.len(), list.join(',')
  Name.lower().startswith('a')            also upper, strip, endswith, contains (a regex)
  To order or add two columns of numbers or dates, --cast them first.

examples:
  tamis convert report.xml orders.parquet --infer-types
  tamis convert 'logs/*.jsonl.gz' errors.csv --where "level = error" --select time,message
  tamis convert sales.csv sales.parquet --cast Amount=decimal,Day=date --rejects bad.jsonl
  tamis convert feed.xml - --row-tag item --rename pubDate=date --to jsonl | head
  tamis convert orders.json lines.csv --select id,lines --explode lines --flatten
  tamis convert sales.xlsx postgresql://me@localhost/shop --sheet May --out-table sales
  tamis convert new/ shop.db --out-table orders --model shop:Order --mode upsert --key id
  tamis convert invoices.zip books.db --tables --infer-types
  tamis convert inbox/ sales/ --partition-by year --mode append --skip-loaded
  tamis convert shop.db s3://bucket/orders.parquet --table orders
  cat old.csv | tamis convert - new.csv.gz --encoding cp1252"""


def add_parser(commands: Any) -> ArgumentParser:
    parser: ArgumentParser = commands.add_parser(
        "convert",
        help="write a file in another format, filtered and typed on the way",
        usage="%(prog)s IN OUT [options]",
        description=_DESCRIPTION,
        epilog=_EPILOG,
    )
    parser.add_argument(
        "input", metavar="IN", help="a file, folder, archive, quoted glob or URI, or - for stdin"
    )
    parser.add_argument("output", metavar="OUT", help="a file, folder or URI, or - for stdout")
    parser.add_argument(
        "--tables",
        action="store_true",
        help="make a table of each list, with keys, in a folder, a workbook or a database",
    )
    parser.add_argument(
        "--name", help="with --tables: the root table's name (default: its tag, or records)"
    )
    parser.add_argument("--explain", action="store_true", help="show the plan and write nothing")
    parser.add_argument("--threads", type=values.count, metavar="N", help="default: one a core")
    parser.add_argument("-q", "--quiet", action="store_true", help="no progress bar or report")
    parser.add_argument(
        "--report", metavar="FILE", help="write the outcome, times and counts as JSON; - for stdout"
    )

    stages = parser.add_argument_group(
        "stages",
        "They may be repeated, and apply in the order written, but --where and --cast can use\n"
        "columns that --select and --drop leave out, up to the next --rename, --explode,\n"
        "--flatten or --model. A name may be a path, as in address.city. Put `backticks` around a\n"
        "name with a comma.",
    )

    def stage(kind: str, read: Callable[[str], Any], metavar: str, help: str) -> None:
        stages.add_argument(
            f"--{kind}",
            dest="stages",
            action="append",
            default=[],
            type=lambda text: (kind, read(text)),
            metavar=metavar,
            help=help,
        )

    stage("select", values.names, "NAMES", "keep these columns, in this order: a,b,c")
    stage("drop", values.names, "NAMES", "remove these columns")
    stage("rename", values.pairs, "OLD=NEW,...", "rename columns")
    stage("where", str, "CONDITION", "keep the rows that pass; see conditions below")
    stage("cast", values.pairs, "NAME=TYPE,...", values.TYPES)
    stage("model", str, "MODULE:CLASS", "validate each row with this Pydantic model")
    stage("explode", values.name, "NAME", "make a row of each item of this list")
    stage("explode-index", values.name, "NAME", "after --explode: a column of the items' positions")
    stages.add_argument(
        "--explode-drop-empty",
        dest="stages",
        action="append_const",
        const=("explode-drop-empty", None),
        help="after --explode: give no row for an empty list",
    )
    stages.add_argument(
        "--flatten",
        dest="stages",
        action="append_const",
        const=("flatten", None),
        help="make columns such as address.city of the members of every struct",
    )

    bad = parser.add_argument_group("bad records")
    bad.add_argument("--rejects", metavar="FILE", help="set them aside here, with line and cause")
    bad.add_argument(
        "--max-errors",
        type=values.count_or_share,
        metavar="N",
        help="fail past N rejects, or past a share of the records such as 0.01",
    )
    sources.add_cast_errors(bad)

    outputs.add_flags(parser)
    sources.add_flags(parser)
    return parser


def run(args: Namespace) -> None:
    started = time.monotonic()
    if args.explain:
        _explain(args)
        return
    if args.report is None:
        report = _convert(args)
    else:
        written = [name for name in (args.output, args.rejects) if name is not None]
        report = ReportFile(args.report, args.input, written).of(lambda: _convert(args))
    streams.flush_output()
    if not args.quiet:
        streams.report(printable(_summary(report, args, time.monotonic() - started)))


def _sinks(args: Namespace) -> tuple[Sink, Sink | None]:
    if args.name is not None and not args.tables:
        raise tamis.PlanError("--name needs --tables", hint="--out-table names a single table")
    output = outputs.output_for_tables if args.tables else outputs.output
    return output(args.output, args), outputs.rejects(args.rejects)


def _rows(args: Namespace) -> Pipeline | Tables:
    return _pipeline(args).tables(args.name) if args.tables else _pipeline(args)


def _options(args: Namespace) -> RunOptions:
    return {"threads": args.threads, "progress": False if args.quiet else None}


def _explain(args: Namespace) -> None:
    _sinks(args)  # for any mistake in their flags
    rows, options = _rows(args), _options(args)
    plan = rows.explain(**options) if isinstance(rows, Tables) else rows._explanation(options).text
    for line in with_flags(plan).splitlines():
        print(printable(line), file=streams.standard_output())


def _convert(args: Namespace) -> Report:
    sink, rejects = _sinks(args)
    options: RunOptions = {**_options(args), "rejects": rejects, "max_errors": args.max_errors}
    return _rows(args).write(sink, **options)


def _with_projections_last(stages: list[tuple[str, Any]]) -> list[tuple[str, Any]]:
    """Moves each select and drop after the filters and casts that follow it, and joins repeats."""
    ordered: list[tuple[str, Any]] = []
    held: dict[str, list[str]] = {}
    for kind, value in stages:
        if kind in ("select", "drop"):
            held.setdefault(kind, []).extend(value)
            continue
        if kind not in ("where", "cast"):
            ordered += held.items()
            held = {}
        ordered.append((kind, value))
    return [*ordered, *held.items()]


def _with_explode_options(stages: list[tuple[str, Any]]) -> list[tuple[str, Any]]:
    """Gives each explode the arguments that the flags after it stand for."""
    joined: list[tuple[str, Any]] = []
    for kind, value in stages:
        if not kind.startswith("explode-"):
            joined.append((kind, {"name": value} if kind == "explode" else value))
        elif joined and joined[-1][0] == "explode":
            joined[-1][1].update({"keep_empty": False} if value is None else {"index": value})
        else:
            raise tamis.PlanError(f"--{kind} must follow --explode NAME")
    return joined


def _first_casts(stages: list[tuple[str, Any]]) -> list[tuple[str, str]]:
    """The first type that each column is cast to, under the name that the input gives it."""
    casts: dict[str, str] = {}
    origins: dict[str, str] = {}
    for kind, value in stages:
        if kind == "rename":
            origins |= {new: origins.get(old, old) for old, new in value}
        elif kind == "cast":
            casts = {origins.get(name, name): to for name, to in value} | casts
    return list(casts.items())


def _pipeline(args: Namespace) -> Pipeline:
    source = sources.open_source(sources.input_named(args.input), sources.options(args))
    pipeline: Pipeline = sources.keeping_text(source, _first_casts(args.stages))
    for kind, value in _with_projections_last(_with_explode_options(args.stages)):
        match kind:
            case "select":
                pipeline |= tamis.SelectFields(value)
            case "drop":
                pipeline |= tamis.DropFields(value)
            case "rename":
                pipeline |= tamis.RenameFields(dict(value))
            case "cast":
                pipeline |= tamis.CastTypes(dict(value), args.cast_errors)
            case "explode":
                pipeline |= tamis.Explode(**value)
            case "flatten":
                pipeline |= tamis.Flatten()
            case "model":
                pipeline |= models.validation(value)
            case "where":
                pipeline |= tamis.FilterRows(where.parse(value, pipeline))
    return pipeline


def _summary(report: Report, args: Namespace, seconds: float) -> str:
    def place(name: str | None) -> str | None:
        return "stdout" if name == "-" else name and str(Location(name))

    others = {
        "skipped": report.rows_skipped,
        "filtered out": report.rows_filtered,
        f"rejected to {place(args.rejects)}": report.rows_rejected,
    }
    parts = [f"{counted(report.rows_read, 'row')} read"]
    parts += [f"{rows:,} {fate}" for fate, rows in others.items() if rows]
    parts += [f"{report.rows_written:,} written to {place(args.output)}"]
    files = {"skipped": report.files_skipped, "already loaded": report.files_already_loaded}
    left_out = [f"; {counted(number, 'file')} {fate}" for fate, number in files.items() if number]
    return f"{', '.join(parts)} in {seconds:.1f} s{''.join(left_out)}"
