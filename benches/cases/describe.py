"""`describe()`, beside a read of the same rows into a table."""

from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import writers
from case import Case, Engine, Timed
from engines import tamis_
from shapes import ORDERS


def cases() -> Iterator[Case]:
    files = {"csv": writers.csv(ORDERS), "jsonl": writers.jsonl(ORDERS), "xml": writers.xml(ORDERS)}
    ours = Engine(_described, view=lambda table: table.select(["path", "count", "greatest"]))
    control = replace(tamis_.read("scan"), view=_counted)
    for name, file in files.items():
        yield Case(f"describe/{name}", file, {"tamis": ours, "tamis-to-arrow": control})


def _described(path: Path) -> Timed:
    import_module("pyarrow")
    build = tamis_.pipeline("scan", None)
    return lambda: build(path).describe()


def _counted(table: Any) -> Any:
    import pyarrow as pa
    import pyarrow.compute as pc

    return pa.table(
        {
            "path": table.column_names,
            "count": [pc.count(column).as_py() for column in table.columns],
            "greatest": [str(pc.max(column).as_py()) for column in table.columns],
        }
    )
