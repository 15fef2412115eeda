"""Queries on the orders table, each in pandas' style, for polars and in SQL."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from shapes import CITIES


@dataclass(frozen=True)
class Query:
    """Each form reads the tables `orders` and `cities`."""

    name: str
    pandas: Callable[[Any, Any], Any]
    # Takes the module first.
    polars: Callable[[Any, Any, Any], Any]
    sql: str


def cities() -> Any:
    """The small table of the join."""
    import pyarrow as pa

    regions = ["Europe"] * 3 + ["America", "Africa", "America", "Asia", "Europe", "America"]
    return pa.table({"City": CITIES, "Region": regions})


GROUPBY = Query(
    "groupby",
    lambda orders, _: (
        orders[orders["Quantity"] > 30]
        .groupby("City", as_index=False)
        .agg(total=("Amount", "sum"), usual=("Quantity", "mean"), n=("Quantity", "count"))
    ),
    lambda pl, orders, _: (
        orders.filter(pl.col("Quantity") > 30)
        .group_by("City")
        .agg(total=pl.sum("Amount"), usual=pl.mean("Quantity"), n=pl.count("Quantity"))
        .sort("City")
    ),
    """SELECT "City", sum("Amount") AS total, avg("Quantity") AS usual, count("Quantity") AS n
    FROM orders WHERE "Quantity" > 30 GROUP BY "City" ORDER BY 1""",
)

TOP_K = Query(
    "top-k",
    lambda orders, _: (
        orders[["OrderId", "Name", "Amount"]]
        .sort_values(["Amount", "OrderId"], ascending=[False, True])
        .limit(100)
    ),
    lambda pl, orders, _: (
        orders.select("OrderId", "Name", "Amount")
        .sort("Amount", "OrderId", descending=[True, False])
        .head(100)
    ),
    'SELECT "OrderId", "Name", "Amount" FROM orders ORDER BY "Amount" DESC, "OrderId" LIMIT 100',
)

JOIN = Query(
    "join",
    lambda orders, cities: (
        orders.merge(cities, on="City")
        .groupby(["Region", "Status"], as_index=False)
        .agg(total=("Amount", "sum"), n=("Amount", "count"))
    ),
    lambda pl, orders, cities: (
        orders.join(cities, on="City")
        .group_by("Region", "Status")
        .agg(total=pl.sum("Amount"), n=pl.count("Amount"))
        .sort("Region", "Status")
    ),
    """SELECT "Region", "Status", sum("Amount") AS total, count("Amount") AS n
    FROM orders JOIN cities ON orders."City" = cities."City" GROUP BY 1, 2 ORDER BY 1, 2""",
)
