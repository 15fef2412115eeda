"""What an analyst asks of the orders table in one sitting, in pandas' style and for polars."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from queries import GROUPBY, JOIN

_NUMBERS = ["OrderId", "CustomerId", "Amount", "Quantity"]
_SORTED = ["OrderId", "CustomerId", "Amount", "City"]


@dataclass(frozen=True)
class Step:
    """Each form takes `orders` and `cities`, and gives a finished answer."""

    name: str
    pandas: Callable[[Any, Any], Any]
    # Takes the module first.
    polars: Callable[[Any, Any, Any], Any]


def _add_value(orders: Any, _: Any) -> Any:
    orders["Value"] = orders["Amount"] * orders["Quantity"]
    return orders.head()


def _add_value_in_polars(pl: Any, orders: Any, _: Any) -> Any:
    value = (pl.col("Amount") * pl.col("Quantity")).alias("Value")
    return orders.insert_column(orders.width, value).head()


STEPS = (
    Step("head", lambda orders, _: orders.head(), lambda pl, orders, _: orders.head()),
    Step("shape", lambda orders, _: orders.shape, lambda pl, orders, _: orders.shape),
    Step(
        "dtypes",
        lambda orders, _: [kind.kind in "if" for kind in orders.dtypes],
        lambda pl, orders, _: [kind.is_numeric() for kind in orders.dtypes],
    ),
    Step(
        "describe",
        lambda orders, _: orders[_NUMBERS].describe(),
        lambda pl, orders, _: (
            orders.select(_NUMBERS)
            .describe(interpolation="linear")
            .filter(pl.col("statistic") != "null_count")
            .drop("statistic")
        ),
    ),
    Step(
        "isna().sum()",
        lambda orders, _: orders.isna().sum().tolist(),
        lambda pl, orders, _: orders.null_count().row(0),
    ),
    Step("tail", lambda orders, _: orders.tail(), lambda pl, orders, _: orders.tail()),
    Step(
        "value_counts",
        lambda orders, _: orders["Status"].value_counts().reset_index().to_pandas(),
        lambda pl, orders, _: orders["Status"].value_counts(sort=True),
    ),
    Step(
        "nunique",
        lambda orders, _: [orders["CustomerId"].nunique()],
        lambda pl, orders, _: [orders["CustomerId"].n_unique()],
    ),
    Step(
        "duplicated",
        lambda orders, _: [orders.duplicated(["CustomerId", "Date"]).sum()],
        lambda pl, orders, _: orders.select(
            (~pl.struct("CustomerId", "Date").is_first_distinct()).sum()
        ).row(0),
    ),
    Step("a new column", _add_value, _add_value_in_polars),
    Step("groupby, few", lambda *tables: GROUPBY.pandas(*tables).to_pandas(), GROUPBY.polars),
    Step(
        "groupby, many",
        lambda orders, _: (
            orders.groupby("Product", as_index=False)
            .agg(total=("Value", "sum"), most=("Quantity", "max"))
            .to_pandas()
        ),
        lambda pl, orders, _: (
            orders.group_by("Product")
            .agg(total=pl.sum("Value"), most=pl.max("Quantity"))
            .sort("Product")
        ),
    ),
    Step(
        "nlargest",
        lambda orders, _: orders.nlargest(10, "Value").to_pandas(),
        lambda pl, orders, _: orders.top_k(10, by="Value").sort("Value", descending=True),
    ),
    Step("merge", lambda *tables: JOIN.pandas(*tables).to_pandas(), JOIN.polars),
    # Every row is taken, since a lazy frame would not sort them all for its head alone.
    Step(
        "sort",
        lambda orders, _: orders[_SORTED].sort_values("Amount", kind="stable").to_arrow(),
        lambda pl, orders, _: orders.select(_SORTED).sort("Amount", maintain_order=True),
    ),
    Step(
        "pivot",
        lambda orders, _: (
            orders.pivot_table(index="City", columns="Status", values="Value", aggfunc="sum")
            .reset_index()
            .to_pandas()
        ),
        lambda pl, orders, _: orders.pivot(
            "Status", index="City", values="Value", aggregate_function="sum", sort_columns=True
        ).sort("City"),
    ),
)
