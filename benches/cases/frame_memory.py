"""Peak memory of frames on an input far larger than their limit.

A large result is streamed into a checksum, which DuckDB then works out from the input.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import writers
from case import Case, Engine, Timed
from engines import duckdb_, tamis_
from queries import GROUPBY
from shapes import ORDERS
from views import rounded

_LIMIT = "500MB"
_SIZES = (1000, 5000)
_JOB = ORDERS.job.full()
# Above any id, so that a key and an id make one number.
_IDS = 10**10
# Ids that are equal modulo this lie 700 MB apart, so no group is complete until late.
_BUCKETS = 7_000_000


@dataclass(frozen=True)
class _Large:
    name: str
    # From what reads the input to the result.
    frame: Callable[[Callable[[], Any]], Any]
    # The same rows in any order.
    sql: str
    # One or two integer columns, in whose order the rows must strictly rise.
    order: tuple[str, ...]
    # Two integer columns whose products are added up.
    factors: tuple[str, str]


_LARGE = (
    _Large(
        "sort",
        lambda read: read().sort_values("CustomerId", kind="stable"),
        "FROM orders",
        ("CustomerId", "OrderId"),
        ("OrderId", "Quantity"),
    ),
    _Large(
        "groupby",
        lambda read: (
            read()
            .assign(bucket=lambda orders: orders["OrderId"] % _BUCKETS)
            .groupby("bucket", as_index=False)
            .agg(total=("Quantity", "sum"), usual=("Amount", "mean"))
        ),
        f"SELECT OrderId % {_BUCKETS} AS bucket, sum(Quantity) AS total FROM orders GROUP BY 1",
        ("bucket",),
        ("bucket", "total"),
    ),
    _Large(
        "join",
        lambda read: read()[["OrderId", "Quantity", "City"]].merge(
            read()[["OrderId", "CustomerId", "Name"]], on="OrderId"
        ),
        # Ids are unique, so each row meets only itself.
        "FROM orders",
        ("OrderId",),
        ("CustomerId", "Quantity"),
    ),
)


def cases() -> Iterator[Case]:
    engines = {large.name: _spilling(large) for large in _LARGE}
    engines["stream"] = replace(tamis_.query(GROUPBY), verify=_verify_groupby)
    for name, engine in engines.items():
        for size in _SIZES:
            case = f"memory/frame-{name}/{size}MB"
            yield Case(case, writers.csv(ORDERS), {"tamis": engine}, size=size)


def _verify_groupby(found: Any, path: Path) -> None:
    expected = duckdb_.query(GROUPBY, _JOB).prepare(path)()
    if not rounded(found).equals(rounded(expected)):
        raise ValueError(f"the answer is {found}, not {expected}")


def _checksum(large: _Large, batches: Any) -> tuple[int, int]:
    """The rows, and the sum of products modulo 2**64. It raises if they are out of order."""
    import pyarrow.compute as pc

    rows, total, last = 0, 0, -1
    for batch in filter(len, batches):
        order = batch[large.order[0]]
        for name in large.order[1:]:
            order = pc.add(pc.multiply(order, _IDS), batch[name])
        if order[0].as_py() <= last or pc.less_equal(order[1:], order[:-1]).true_count:
            raise ValueError(f"the rows from {rows} on are not in order of {large.order}")
        total += pc.sum(pc.multiply(*(batch[name] for name in large.factors))).as_py()
        rows, last = rows + len(batch), order[-1].as_py()
    return rows, total % 2**64


def _spilling(large: _Large) -> Engine:
    def prepare(path: Path) -> Timed:
        import tamis.frame as pd

        session = pd.connect(memory_limit=_LIMIT, temp_directory=".")

        def timed() -> tuple[int, int]:
            frame = large.frame(lambda: session.read_csv(path))
            return _checksum(large, frame.to_arrow_batches(batch_size=65_536))

        return timed

    def verify(found: tuple[int, int], path: Path) -> None:
        orders, products = duckdb_.scan_of(path, _JOB), " * ".join(large.factors)
        query = (
            f"WITH orders AS (FROM {orders}) SELECT count(*), sum({products}) FROM ({large.sql})"
        )
        [(rows, total)] = duckdb_.connect().sql(query).fetchall()
        if found != (expected := (rows, total % 2**64)):
            raise ValueError(f"the rows and their checksum are {found}, not {expected}")

    return Engine(prepare, verify=verify)
