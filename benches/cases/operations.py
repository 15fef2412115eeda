"""Functions of text and methods of frames, each from a CSV, beside polars."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import writers
from case import Case, Engine, Timed
from shapes import ORDERS

_CSV = writers.csv(ORDERS)
_PRODUCTS = [f"SKU-{number:05}" for number in range(0, 40_000, 70)]

#: Each is given its library's `col`.
_EXPRESSIONS: dict[str, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    "upper": (lambda c: c("Name").str.upper(), lambda c: c("Name").str.to_uppercase()),
    "join": (lambda c: c("Name") + " " + c("City"),) * 2,
    "isin": (lambda c: c("Product").isin(_PRODUCTS), lambda c: c("Product").is_in(_PRODUCTS)),
    "extract": (lambda c: c("Product").str.extract(r"-(\d+)"),) * 2,
    "replace": (
        lambda c: c("Note").str.replace(r"\s+", "_", regex=True),
        lambda c: c("Note").str.replace_all(r"\s+", "_"),
    ),
    "split": (lambda c: c("Note").str.split(" "),) * 2,
}
#: Ours is given a frame, and polars' a lazy frame and `col`.
_METHODS: dict[str, tuple[Callable[[Any], Any], Callable[[Any, Any], Any]]] = {
    "sort": (
        lambda d: d.sort_values("Amount").OrderId,
        lambda d, c: d.sort("Amount", maintain_order=True).select("OrderId"),
    ),
    "sort-text": (
        lambda d: d.sort_values(["City", "Name"]).OrderId,
        lambda d, c: d.sort("City", "Name", maintain_order=True).select("OrderId"),
    ),
    "merge": (
        lambda d: d[["OrderId"]].merge(d[["OrderId", "Amount"]], on="OrderId"),
        lambda d, c: d.select("OrderId").join(
            d.select("OrderId", "Amount"), on="OrderId", maintain_order="left"
        ),
    ),
    "melt": (
        lambda d: d.melt("OrderId", ["CustomerId", "Quantity"]),
        lambda d, c: d.unpivot(["CustomerId", "Quantity"], index="OrderId"),
    ),
    "drop-duplicates": (
        lambda d: d.drop_duplicates("CustomerId").OrderId,
        lambda d, c: d.unique("CustomerId", keep="first", maintain_order=True).select("OrderId"),
    ),
    "many-groups": (
        lambda d: d.groupby("CustomerId", as_index=False).Quantity.sum(),
        lambda d, c: d.group_by("CustomerId").agg(c("Quantity").sum()).sort("CustomerId"),
    ),
    "unique-groups": (
        lambda d: d.groupby("OrderId", as_index=False).Quantity.sum(),
        lambda d, c: d.group_by("OrderId").agg(c("Quantity").sum()).sort("OrderId"),
    ),
    "first-rows": (lambda d: d.limit(5), lambda d, c: d.head(5)),
    "last-rows": (lambda d: d.iloc[-5:], lambda d, c: d.tail(5)),
    "median": (
        lambda d: d.groupby("City", as_index=False).Quantity.median(),
        lambda d, c: d.group_by("City").agg(c("Quantity").median()).sort("City"),
    ),
    "nunique": (
        lambda d: d.groupby("City", as_index=False).CustomerId.nunique(),
        lambda d, c: d.group_by("City").agg(c("CustomerId").n_unique()).sort("City"),
    ),
    "transform": (
        lambda d: d.groupby("City").Quantity.transform("sum"),
        lambda d, c: d.select(c("Quantity").sum().over("City")),
    ),
    "cumsum": (
        lambda d: d.groupby("City").Quantity.cumsum(),
        lambda d, c: d.select(c("Quantity").cum_sum().over("City")),
    ),
    "diff": (lambda d: d.Amount.diff(), lambda d, c: d.select(c("Amount").diff())),
    "ffill": (lambda d: d.Note.ffill(), lambda d, c: d.select(c("Note").forward_fill())),
    "rank": (lambda d: d.Amount.rank(), lambda d, c: d.select(c("Amount").rank())),
    "rolling": (
        lambda d: d.Quantity.rolling(20).sum(),
        lambda d, c: d.select(c("Quantity").rolling_sum(20)),
    ),
}


def _by_position(result: Any) -> dict[str, Any]:
    """Without names, and with integers as floats, since the two count in different types."""
    import pyarrow as pa

    table = result if isinstance(result, pa.Table) else result.to_arrow()
    return {
        f"column {at}": column.cast(pa.float64()) if pa.types.is_integer(column.type) else column
        for at, column in enumerate(table.columns)
    }


def _melted(frame: Any) -> dict[str, Any]:
    """polars does not give the order that pandas does, and is not charged for sorting."""
    return _by_position(frame.sort("variable", "OrderId"))


def _expression(build: Callable[[Any], Any]) -> Engine:
    def prepare(path: Path) -> Timed:
        import pyarrow  # noqa: F401
        from tamis import CSVSource, SelectFields, WithFields, col

        return lambda: (CSVSource(path) | WithFields(x=build(col)) | SelectFields("x")).to_arrow()

    return Engine(prepare, _by_position)


def _method(call: Callable[[Any], Any]) -> Engine:
    def prepare(path: Path) -> Timed:
        import pyarrow  # noqa: F401
        import tamis.frame as pd

        return lambda: call(pd.read_csv(path)).to_arrow()

    return Engine(prepare, _by_position)


def _polars(query: Callable[[Any, Any], Any]) -> Engine:
    def prepare(path: Path) -> Timed:
        import polars as pl

        return lambda: query(pl.scan_csv(path), pl.col).collect()

    return Engine(prepare, _by_position)


def cases() -> Iterator[Case]:
    for name, (ours, theirs) in _EXPRESSIONS.items():
        peer = _polars(lambda rows, col, build=theirs: rows.select(build(col)))
        yield Case(f"width/text/{name}", _CSV, {"tamis": _expression(ours), "polars": peer})
    for name, (call, query) in _METHODS.items():
        peer = replace(_polars(query), view=_melted if name == "melt" else _by_position)
        yield Case(f"width/method/{name}", _CSV, {"tamis": _method(call), "polars": peer})
