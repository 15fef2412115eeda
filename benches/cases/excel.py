"""Reading and writing xlsx workbooks."""

from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

from case import Case, Engine, Timed
from engines import polars_, tamis_
from shapes import NUMERIC, ORDERS
from workbooks import sheet_of_rows, workbook

_OUT = Path("out.xlsx")


def cases() -> Iterator[Case]:
    for name, shape in (("orders", ORDERS), ("inline", ORDERS), ("numeric", NUMERIC)):
        file = workbook(shape, inline=name == "inline")
        for variant, job in shape.job.variants().items():
            engines = {
                "tamis": tamis_.read("ExcelSource", job),
                "polars": polars_.run(polars_.excel(job), job),
            }
            yield Case(f"excel/{name}/{variant}", file, engines)
    yield from _writes()


def _writes() -> Iterator[Case]:
    """No writer has an option for its level of compression, so each level has a case."""
    file = sheet_of_rows(ORDERS)
    ours = _writer("tamis", lambda t, path: t.ArrowSource(path).write(t.ExcelSink(_OUT)))
    peers = {
        "polars": _writer("xlsxwriter", lambda _, path: _frame(path).write_excel(_OUT)),
        "rustpy-xlsxwriter": _writer(
            "rustpy_xlsxwriter",
            lambda lib, path: lib.write_worksheet(_frame(path), str(_OUT), autofit=False),
        ),
    }
    yield Case("excel/write/usual", file, {"tamis": ours} | peers)
    jetxl = _writer(
        "jetxl", lambda lib, path: lib.write_sheet_arrow(_frame(path).to_arrow(), str(_OUT))
    )
    note = "jetxl compresses less, and so writes a larger file."
    yield Case("excel/write/lighter", file, {"tamis": ours, "jetxl": jetxl}, note)


def _frame(path: Path) -> Any:
    return import_module("polars").read_ipc(path)


def _writer(module: str, write: Callable[[Any, Path], object]) -> Engine:
    def prepare(path: Path) -> Timed:
        library = import_module(module)
        if module != "tamis":
            import polars  # noqa: F401
            import pyarrow  # noqa: F401

        def timed() -> Path:
            write(library, path)
            return _OUT

        return timed

    return Engine(prepare, view=_read_back)


def _read_back(path: Path) -> Any:
    job = ORDERS.job.full()
    return polars_.run(polars_.excel(job), job).prepare(path)().to_arrow()
