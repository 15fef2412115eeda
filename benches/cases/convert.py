"""File to file, and the cost of rejects."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import writers
from case import Case
from engines import duckdb_, polars_, tamis_
from packed import with_bad_rows
from shapes import ORDERS
from views import by_file

_JOB = ORDERS.job.full()
_PARQUET, _CSV, _REJECTS = Path("out.parquet"), Path("out.csv"), Path("rejects.jsonl")
_BAD_EVERY = 100


def cases() -> Iterator[Case]:
    csv = writers.csv(ORDERS)
    to_parquet = {
        "tamis": by_file(tamis_.convert("CSVSource", _JOB, _PARQUET), _JOB),
        "polars": by_file(polars_.run(polars_.csv, _JOB, _PARQUET), _JOB),
        "duckdb": by_file(duckdb_.run(duckdb_.CSV, _JOB, _PARQUET), _JOB),
    }
    yield Case("convert/csv-parquet", csv, to_parquet)

    uncast = _JOB.dates_as_text()
    to_csv = {
        "tamis": by_file(tamis_.convert("JSONSource", None, _CSV), _JOB),
        "polars": by_file(polars_.run(polars_.jsonl, uncast, _CSV), _JOB),
        "duckdb": by_file(duckdb_.run(duckdb_.JSONL, uncast, _CSV), _JOB),
    }
    yield Case("convert/jsonl-csv", writers.jsonl(ORDERS), to_csv)

    rejecting = by_file(tamis_.convert("CSVSource", _JOB, _PARQUET, _REJECTS), _JOB)
    rejects = {
        "tamis": replace(rejecting, input=with_bad_rows(csv, _BAD_EVERY), view=_good_rows),
        "tamis-clean": rejecting,
    }
    note = "1% more rows, half with a bad integer and half with an extra field, against none."
    yield Case("convert/rejects", csv, rejects, note)


def _good_rows(path: Path) -> Any:
    from pyarrow import parquet

    table = parquet.read_table(path)
    rejected, bad = len(_REJECTS.read_bytes().splitlines()), table.num_rows // _BAD_EVERY
    if rejected != bad:
        raise ValueError(f"{rejected} rejects were written for {bad} bad rows")
    return table
