"""Times reads of xlsx workbooks on Tamis and polars, and fails unless they agree."""

import argparse
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import BinaryIO

import worker
import writers
from case import Case, Engine, Timed
from engines import tamis_
from inputs import MB, Input
from job import Job, arrow_schema
from measure import measure
from report import Report
from shapes import NUMERIC, ORDERS, Shape

_MOST_ROWS = (1 << 20) - 1


def workbook(shape: Shape) -> Input:
    """The rows of a CSV of the size asked for, with shared strings as Excel saves them."""

    def write(out: BinaryIO, size: int) -> None:
        import xlsxwriter
        from pyarrow import csv

        types = arrow_schema(shape.job.columns)
        options = csv.ConvertOptions(column_types=types, strings_can_be_null=True)
        table = csv.read_csv(writers.csv(shape).path(size // MB), convert_options=options)
        with xlsxwriter.Workbook(out, {"default_date_format": "yyyy-mm-dd"}) as book:
            sheet = book.add_worksheet()
            for number, name in enumerate(table.column_names):
                # A spreadsheet has no negative zero.
                values = [0 if v == 0 else v for v in table[name][:_MOST_ROWS].to_pylist()]
                sheet.write_column(0, number, [name, *values])

    return Input(f"{shape.name}.xlsx", write)


def polars(job: Job) -> Engine:
    """With calamine, its fastest engine, told the types and the columns to read."""

    def prepare(path: Path) -> Timed:
        import fastexcel  # noqa: F401 (polars would load it inside the timed call)
        import polars as pl

        types = pl.from_arrow(arrow_schema(job.needed).empty_table()).schema

        def timed() -> pl.DataFrame:
            frame = pl.read_excel(path, columns=list(types), schema_overrides=types)
            if job.where:
                frame = frame.filter(pl.col(job.where[0]) == job.where[1])
            return frame.select(pl.col(old).alias(new) for old, new in job.kept.items())

        return timed

    return Engine(prepare, view=lambda frame: frame.to_arrow())


def cases() -> list[Case]:
    return [
        Case(
            f"excel/{shape.name}/{variant}",
            workbook(shape),
            {"tamis": tamis_.read("ExcelSource", job), "polars": polars(job)},
        )
        for shape in (ORDERS, NUMERIC)
        for variant, job in shape.job.variants().items()
    ]


def main(
    own: list[Case],
    default_size: int,
    serving: Callable[[list[Path]], AbstractContextManager[None]] = lambda _: nullcontext(),
) -> int:
    """Runs a script's own cases, with their inputs served. The script is also its own worker."""
    worker.CASES.update({case.name: case for case in own})
    if sys.argv[1:] and sys.argv[1] in worker.CASES:
        worker.main(*sys.argv[1:])
        return 0
    script = sys.modules["__main__"]
    parser = argparse.ArgumentParser(description=script.__doc__)
    add = parser.add_argument
    add("--size", type=int, default=default_size, metavar="MB", help="of the rows as CSV")
    add("--repeat", type=int, default=3, metavar="N", help="processes per engine (default 3)")
    add("--markdown", action="store_true", help="print a Markdown table")
    args = parser.parse_args()
    if min(args.size, args.repeat) < 1:
        parser.error("--size and --repeat must be at least 1")
    report, failed = Report(args.markdown), False
    report.start(args.size, args.repeat)
    with serving(sorted({case.input.path(args.size) for case in own})):
        for case in own:
            itself = Path(script.__file__).resolve()
            results = measure(case, list(case.engines), args.size, args.repeat, itself)
            report.add(case, results)
            failed |= any(result.problem for result in results)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(cases(), default_size=20))
