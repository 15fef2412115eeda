"""CSV to Arrow."""

from collections.abc import Iterator

import writers
from case import Case
from engines import duckdb_, polars_, pyarrow_, tamis_
from holdout import HOLDOUT
from shapes import LONG_TEXT, NUMERIC, OPTIONAL, ORDERS, QUOTED, WIDE


def cases() -> Iterator[Case]:
    for shape in (ORDERS, NUMERIC, WIDE, LONG_TEXT, QUOTED, OPTIONAL, HOLDOUT):
        file = writers.csv(shape, quote_text=shape is QUOTED)
        for variant, job in shape.job.variants().items():
            engines = {
                "tamis": tamis_.read("CSVSource", job),
                "polars": polars_.run(polars_.csv, job),
                "duckdb": duckdb_.run(duckdb_.CSV, job),
                "pyarrow": pyarrow_.csv(job, multiline=shape is QUOTED),
            }
            yield Case(f"csv/{shape.name}/{variant}", file, engines)
