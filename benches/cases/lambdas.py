"""A filter written as a lambda, beside the same filter as an expression of Tamis and of polars."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import writers
from case import Case, Engine, Timed
from engines import polars_, tamis_
from shapes import OPTIONAL, ORDERS, Shape


@dataclass(frozen=True)
class _Filter:
    """Each keeps about a tenth of the rows."""

    shape: Shape
    function: Callable[[dict[str, Any]], bool]
    # Given either library's `col`.
    expression: Callable[[Any], Any]


# In OPTIONAL, 40% of the cities in Col3 and of the amounts in Col2 are null.
_FILTERS = {
    "text": _Filter(
        ORDERS, lambda row: row["Status"] == "Active", lambda col: col("Status") == "Active"
    ),
    "number": _Filter(ORDERS, lambda row: row["Amount"] > 1000, lambda col: col("Amount") > 1000),
    "text-nulls": _Filter(
        OPTIONAL, lambda row: row["Col3"] == "Oslo", lambda col: col("Col3") == "Oslo"
    ),
    "number-nulls": _Filter(
        OPTIONAL,
        lambda row: row["Col2"] is not None and row["Col2"] > 600,
        lambda col: col("Col2") > 600,
    ),
}


def _ours(asked: _Filter, as_lambda: bool) -> Engine:
    """Casts the columns that it keeps, filters, and selects them."""

    def prepare(path: Path) -> Timed:
        import pyarrow  # noqa: F401 (Tamis would load it inside the timed call)
        from tamis import CastTypes, CSVSource, FilterRows, SelectFields, col

        job = asked.shape.job
        casts = tamis_.casts({name: job.columns[name] for name in job.keep})
        return lambda: (
            CSVSource(path)
            | CastTypes(casts)
            | FilterRows(asked.function if as_lambda else asked.expression(col))
            | SelectFields(list(job.keep))
        ).to_arrow()

    return Engine(prepare)


def _polars(asked: _Filter) -> Engine:
    def scan(pl: Any, path: Path, schema: Any) -> Any:
        rows = polars_.csv(pl, path, schema)
        return rows.filter(asked.expression(pl.col)).select(asked.shape.job.keep)

    return polars_.run(scan, asked.shape.job.full())


def cases() -> Iterator[Case]:
    for name, asked in _FILTERS.items():
        engines = {
            "tamis": _ours(asked, as_lambda=True),
            "tamis-expression": _ours(asked, as_lambda=False),
            "polars": _polars(asked),
        }
        yield Case(f"lambda/{name}", writers.csv(asked.shape), engines)
