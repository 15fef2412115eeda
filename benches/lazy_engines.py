"""Times a groupby in polars and in DuckDB over a lazy pipeline, and fails unless the answers agree.

Beside it is the same query with `FilterRows` and `SelectFields` written by hand, whose rows the
engine gets as a stream or as a table. `new` makes the source anew for each query, so that a lazy
one has to find the schema of every column first; `again` keeps the source.
"""

import argparse
import sys
import time
from collections.abc import Callable
from typing import Any

import duckdb
import polars as pl
from tamis import (
    CastTypes,
    CrystalXMLSource,
    CSVSource,
    FilterRows,
    JSONSource,
    Pipeline,
    SelectFields,
    XMLSource,
    col,
)

import writers
from shapes import ORDERS

INPUTS = {
    "csv": (writers.csv(ORDERS), CSVSource),
    "json": (writers.jsonl(ORDERS), JSONSource),
    "xml": (writers.xml(ORDERS), XMLSource),
    "crystal": (writers.crystal(ORDERS), CrystalXMLSource),
}
_CONNECTION = duckdb.connect(config={"autoinstall_known_extensions": False})
_BY_HAND = FilterRows(col("Status") == "Active") | SelectFields(["City", "Quantity"])


def in_polars(rows: pl.LazyFrame) -> list[Any]:
    return rows.group_by("City").agg(pl.col("Quantity").sum()).sort("City").collect().rows()


def in_duckdb(rows: Any) -> list[Any]:
    return rows.aggregate("City, sum(Quantity)").order("City").fetchall()


QUERIES: dict[str, dict[str, Callable[[Pipeline], list[Any]]]] = {
    "polars": {
        "lazy": lambda rows: in_polars(rows.to_polars(lazy=True).filter(Status="Active")),
        "stream": lambda rows: in_polars(pl.DataFrame((rows | _BY_HAND).to_batches()).lazy()),
        "table": lambda rows: in_polars((rows | _BY_HAND).to_polars().lazy()),
    },
    "duckdb": {
        "lazy": lambda rows: in_duckdb(rows.to_duckdb(_CONNECTION).filter("Status = 'Active'")),
        "stream": lambda rows: in_duckdb(_CONNECTION.from_arrow((rows | _BY_HAND).to_batches())),
        "table": lambda rows: in_duckdb(_CONNECTION.from_arrow((rows | _BY_HAND).to_arrow())),
    },
}


def measure(
    engine: str, pipeline: Callable[[], Pipeline], is_new: bool, repeat: int
) -> tuple[dict[str, float], bool]:
    """The best seconds of each way, which take turns, and whether they all agree."""
    kept = {way: pipeline() for way in QUERIES[engine]}
    answers = [query(kept[way]) for way, query in QUERIES[engine].items()]
    best = dict.fromkeys(kept, float("inf"))
    for _ in range(repeat):
        for way, query in QUERIES[engine].items():
            began = time.perf_counter()
            answers.append(query(pipeline() if is_new else kept[way]))
            best[way] = min(best[way], time.perf_counter() - began)
    return best, bool(answers[0]) and all(answer == answers[0] for answer in answers)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("cases", nargs="*", metavar="FORMAT", help=f"default: all of {', '.join(INPUTS)}")
    add("--size", type=float, default=200, help="MB of each input (default 200)")
    add("--repeat", type=int, default=5, metavar="N", help="runs of each (default 5)")
    add("--markdown", action="store_true", help="print a Markdown table")
    args = parser.parse_args()
    if not set(args.cases) <= set(INPUTS) or args.size <= 0 or args.repeat < 1:
        parser.error("name a format that exists, and a positive --size and --repeat")

    def row(name: str, *cells: str) -> None:
        padded = [f"{name:<22}", *(f"{cell:>11}" for cell in cells)]
        print(f"| {' | '.join(padded)} |" if args.markdown else "  ".join(padded), flush=True)

    row("case", "lazy s", "stream s", "table s", "lazy/stream", "lazy/table", "answers")
    if args.markdown:
        row("---", *["--:"] * 5, "---")
    failed = False
    for name in args.cases or INPUTS:
        generated, source = INPUTS[name]
        path = generated.path(args.size)

        def pipeline(source: Any = source, path: Any = path) -> Pipeline:
            return source(path) | CastTypes({"Quantity": int})

        for engine in QUERIES:
            for when in ("new", "again"):
                best, agree = measure(engine, pipeline, when == "new", args.repeat)
                ratios = (f"{best['lazy'] / best[way]:.2f}" for way in ("stream", "table"))
                seconds = (f"{each:.3f}" for each in best.values())
                row(f"{name}/{engine}/{when}", *seconds, *ratios, "agree" if agree else "DIFFER")
                failed |= not agree
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
