"""A shape as an xlsx workbook. A sheet has few rows, so its size is set in rows and not in MB."""

from pathlib import Path
from typing import Any

from inputs import MB, Input
from job import arrow_schema
from shapes import Shape

# 300,000 rows at the default size.
_ROWS_PER_MB = 1500
_MOST_ROWS = (1 << 20) - 1


def _table(shape: Shape, size: int) -> Any:
    import pyarrow as pa

    wanted = min(max(2, size * _ROWS_PER_MB // MB), _MOST_ROWS)
    batches, parts = shape.batches(), []
    while sum(map(len, parts)) < wanted:
        parts.append(pa.table({name: column for name, _, column in next(batches)}))
    return pa.concat_tables(parts)[:wanted].cast(arrow_schema(shape.job.columns))


def workbook(shape: Shape, *, inline: bool = False) -> Input:
    """With shared strings, as Excel saves them; or inline, as streaming writers do."""

    def write(path: Path, size: int) -> None:
        import xlsxwriter

        table = _table(shape, size)
        options = {"default_date_format": "yyyy-mm-dd", "constant_memory": inline}
        with xlsxwriter.Workbook(path, options) as book:
            sheet = book.add_worksheet()
            sheet.write_row(0, 0, table.column_names)
            # Its `write` would spend most of the time in telling types apart.
            by_kind = {"text": sheet.write_string, "date": sheet.write_datetime}
            cells = [by_kind.get(kind, sheet.write_number) for kind in shape.job.columns.values()]
            rows = zip(*(column.to_pylist() for column in table.columns), strict=True)
            for number, row in enumerate(rows, 1):
                for column, value in enumerate(row):
                    if value is not None:
                        cells[column](number, column, value)

    return Input(f"{shape.name}{'-inline' if inline else ''}.xlsx", write)


def sheet_of_rows(shape: Shape) -> Input:
    """The same rows as an Arrow file, for the cases that write them."""

    def write(path: Path, size: int) -> None:
        from pyarrow import feather

        feather.write_feather(_table(shape, size), path, compression="uncompressed")

    return Input(f"{shape.name}-sheet.arrow", write)
