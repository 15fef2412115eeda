"""Peak memory of streaming, which should not grow with the input."""

import sys
from collections.abc import Iterator
from pathlib import Path

import writers
from case import Case, Engine, Timed
from engines import tamis_
from shapes import ORDERS


def cases() -> Iterator[Case]:
    for name, file, engine, sizes in (
        ("csv", writers.csv(ORDERS), _batches("CSVSource"), (200, 2000)),
        ("crystal", writers.crystal(ORDERS), _batches("CrystalXMLSource"), (200, 2000)),
        ("xml-csv", writers.xml(ORDERS), Engine(_xml_to_csv), (500, 5000)),
    ):
        for size in sizes:
            yield Case(f"memory/{name}/{size}MB", file, {"tamis": engine}, size=size)


def _batches(source: str) -> Engine:
    def prepare(path: Path) -> Timed:
        build = tamis_.pipeline(source, ORDERS.job.full())
        return lambda: sum(batch.num_rows for batch in build(path).to_batches())

    return Engine(prepare)


def _xml_to_csv(path: Path) -> Timed:
    build = tamis_.pipeline("XMLSource", None, row_tag="row")
    out = Path("out.csv")

    def run() -> Path:
        build(path).to_csv(out)
        if "pyarrow" in sys.modules:
            raise RuntimeError("converting a file imported pyarrow")
        return out

    return run
