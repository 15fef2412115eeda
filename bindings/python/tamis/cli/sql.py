"""`tamis sql`: one SELECT over files."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from typing import Any

from tamis import CastTypes, Limit, Pipeline, PlanError, TamisError
from tamis._display import printable
from tamis._native import Location
from tamis.cli import grid, outputs, sources, streams, values
from tamis.cli.messages import counted
from tamis.errors import Phrase
from tamis.pipeline import RunOptions

_DESCRIPTION = """\
Run one SELECT over files and databases. A file, glob, folder or URI goes in quotes after FROM or
JOIN, with a table's or a sheet's name after a #. Types are inferred, and names are case-sensitive.
A terminal shows the first rows as a table; a pipe gets all of them as CSV. The options of an input,
and --cast, are for the query's only table, or for those that --options-for names."""

_EPILOG = """\
examples:
  tamis sql "SELECT City, sum(Amount) AS total FROM 'sales.csv' GROUP BY City ORDER BY total DESC"
  tamis sql "SELECT * FROM 'logs/*.jsonl.gz' WHERE level = 'error'" -o errors.parquet
  tamis sql "SELECT max(Day) FROM 'old.csv'" --encoding cp1252 --cast Day=date
  tamis sql "SELECT * FROM 'orders.xml' JOIN 'people.csv' USING (id)" --to jsonl | head
  tamis sql "SELECT * FROM 'shop.db#orders' JOIN 'targets.xlsx#May' USING (city)" -o report.xlsx"""

_ROWS_SHOWN = 40


def add_parser(commands: Any) -> ArgumentParser:
    parser: ArgumentParser = commands.add_parser(
        "sql",
        help="run a SELECT over files",
        usage="%(prog)s QUERY [options]",
        description=_DESCRIPTION,
        epilog=_EPILOG,
    )
    parser.add_argument("statement", metavar="QUERY", help="one SELECT")
    parser.add_argument("-o", "--output", metavar="OUT", help="a file, a URI, or - for stdout")
    parser.add_argument(
        "-n", "--rows", type=values.count, metavar="N", help="show a table of at most N rows"
    )
    parser.add_argument("--explain", action="store_true", help="show the plan and run nothing")
    parser.add_argument("--threads", type=values.count, metavar="N", help="default: one a core")
    parser.add_argument("--memory-limit", metavar="SIZE", help="use disk past this, such as 500MB")
    parser.add_argument("--temp-directory", metavar="FOLDER", help="where to use it")
    parser.add_argument("-q", "--quiet", action="store_true", help="no progress bar or report")
    # A query's rows are not those of any one file.
    outputs.add_flags(parser, skip_loaded=False)
    tables = parser.add_argument_group("the query's tables")
    tables.add_argument(
        "--options-for",
        action="append",
        default=[],
        metavar="TABLE",
        help="among several, a table that the options below are for; may be repeated",
    )
    tables.add_argument(
        "--cast",
        type=values.pairs,
        action="extend",
        default=[],
        metavar="NAME=TYPE,...",
        help=values.TYPES,
    )
    sources.add_cast_errors(tables)
    # A query commits no offsets.
    sources.add_flags(parser, kafka=False)
    return parser


def run(args: Namespace) -> None:
    try:
        _query(args)
    except TamisError as error:
        if error.hint and any(remedy.option == "rejects" for remedy in error.remedies):
            note = ". Only `tamis convert` has --rejects: write Parquet with it, and query that"
            error._set_hint(Phrase(error.hint, note))
        raise


def _tables_with_options(args: Namespace) -> dict[str, Pipeline]:
    """The tables that are not read in the default way.

    An option is never spread over several unasked, as one file's encoding would garble another.
    """
    from tamis.frame.input_files import check_partitions
    from tamis.frame.sql import _tables_in

    given, names = sources.options(args), list(dict.fromkeys(_tables_in(args.statement)))
    listed = ", ".join(repr(str(Location(name))) for name in names) or "none"
    for name in args.options_for:
        if name not in names:
            raise PlanError(
                f"the query has no table {str(Location(name))!r}", hint=f"its tables are {listed}"
            )
    if not given and not args.cast:
        return {}
    if not args.options_for and len(names) != 1:
        raise PlanError(
            "cannot tell which table the options are for",
            hint=f"name it with --options-for; the query's tables are {listed}",
        )

    def table(name: str) -> Pipeline:
        rows: Pipeline = sources.keeping_text(sources.open_typed(name, given), args.cast)
        check_partitions(rows)
        return rows | CastTypes(dict(args.cast), args.cast_errors) if args.cast else rows

    return {name: table(name) for name in args.options_for or names}


def _query(args: Namespace) -> None:
    from tamis.frame.session import connect
    from tamis.frame.sql import QuerySource

    is_table = args.output is None and not outputs.has_flags(args)
    if args.rows is not None and not is_table:
        raise PlanError("--rows is for a table on the terminal", hint="put LIMIT in the query")
    session = connect(memory_limit=args.memory_limit, temp_directory=args.temp_directory)
    tables = {name: rows.to_frame(session) for name, rows in _tables_with_options(args).items()}
    result = QuerySource(args.statement, tables, session._settings)
    options: RunOptions = {"threads": args.threads, "progress": False if args.quiet else None}
    if args.explain:
        plan = result.explain(**options)
        print(*map(printable, plan.splitlines()), sep="\n", file=streams.standard_output())
    elif is_table and (args.rows is not None or streams.standard_output().isatty()):
        _show(result, _ROWS_SHOWN if args.rows is None else args.rows, options)
    else:
        report = result.write(outputs.output(args.output or "-", args), **options)
        if args.output not in (None, "-") and not args.quiet:
            written = f"{counted(report.rows_written, 'row')} written to {Location(args.output)}"
            streams.report(printable(written))


def _show(result: Pipeline, most: int, options: RunOptions) -> None:
    table = (result | Limit(most + 1)).to_arrow(**options)
    extent = counted(table.num_rows, "row")
    if table.num_rows > most:
        extent = f"the first {counted(most, 'row')}; -n shows more, and -o writes all"
    lines = map(printable, grid.lines(table.slice(0, most)))
    print(*lines, f"({extent})", sep="\n", file=streams.standard_output())
