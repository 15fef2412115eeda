"""Queries on a lazy frame, from the file to the answer."""

from collections.abc import Iterator

import writers
from case import Case
from engines import datafusion_, duckdb_, duckpd_, polars_, tamis_
from packed import as_parquet
from queries import GROUPBY, JOIN, TOP_K
from shapes import ORDERS
from views import by_value


def cases() -> Iterator[Case]:
    job, csv = ORDERS.job.full(), writers.csv(ORDERS)
    files = {"csv": csv, "jsonl": writers.jsonl(ORDERS), "parquet": as_parquet(csv, job)}
    for format, file in files.items():
        for query in (GROUPBY, TOP_K, JOIN):
            engines = {
                "tamis": tamis_.query(query),
                "polars": polars_.query(query, job),
                "duckdb": duckdb_.query(query, job),
                "datafusion": datafusion_.query(query, job),
            }
            if duckpd_.PYTHON.exists():
                engines["duckpd"] = duckpd_.query(query, job)
            compared = {name: by_value(engine) for name, engine in engines.items()}
            yield Case(f"frame/{format}/{query.name}", file, compared)
