"""Times a sitting of many questions about one file, on Tamis and eager polars, step by step."""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import writers
from inputs import MB
from measure import touch_free_memory
from packed import as_parquet
from queries import cities
from ratios import times
from shapes import ORDERS
from sitting_steps import STEPS
from worker import WithoutPandas, peak_bytes

_CSV = writers.csv(ORDERS)
_FILES = {"csv": _CSV, "parquet": as_parquet(_CSV, ORDERS.job.full())}
_ENGINES = ("tamis", "polars")

# What one process measured: `cold` and `warm` seconds by step, its `peak`, and its `answers`.
type Measured = dict[str, Any]


def timed(call: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    result = call(*arguments)
    return time.perf_counter() - start, result


def sit(engine: str, path: Path) -> Iterator[tuple[str, float, Any]]:
    """Each step's name, seconds and answer. The frame is new, and so has kept nothing."""
    if engine == "tamis":
        # Its answers are pandas' objects, so an import would otherwise be timed.
        import_module("pandas")
        module = import_module("tamis.frame")
        forms = [step.pandas for step in STEPS]
    else:
        module = import_module("polars")
        forms = [partial(step.polars, module) for step in STEPS]
    small = module.from_arrow(cities())
    seconds, orders = timed(getattr(module, f"read_{path.suffix[1:]}"), path)
    yield "read", seconds, []
    for step, form in zip(STEPS, forms, strict=True):
        yield step.name, *timed(form, orders, small)


def fingerprint(answer: Any) -> Any:
    """Without labels, the widths of types, or the digits that the order of a sum decides."""
    import pyarrow as pa
    import pyarrow.compute as pc

    from digest import digest

    def plain(column: Any) -> Any:
        if pa.types.is_floating(column.type):
            # In cents. Quartiles can lie on a half, so that is not where they are rounded.
            return pc.floor(pc.add(pc.multiply(column, 100), 0.4))
        if pa.types.is_date(column.type):
            return column.cast(pa.timestamp("ms"))
        return column.cast(pa.int64()) if pa.types.is_integer(column.type) else column

    if isinstance(answer, list | tuple):
        return [int(each) for each in answer]
    if hasattr(answer, "reset_index"):
        answer = answer.reset_index(drop=True)
    table = pa.table(answer)
    return digest({name: plain(table[name]) for name in table.column_names})


def work(engine: str, path: Path) -> Measured:
    """The peak is read before any answer is examined."""
    if engine != "tamis":
        sys.meta_path.insert(0, WithoutPandas())
    cold = {name: seconds for name, seconds, _ in sit(engine, path)}
    measured = {"cold": cold, "peak": peak_bytes(), "warm": {}, "answers": {}}
    for name, seconds, answer in sit(engine, path):
        measured["warm"][name], measured["answers"][name] = seconds, fingerprint(answer)
    return measured


def in_new_process(engine: str, path: Path) -> Measured:
    with path.open("rb") as file:  # into the page cache
        while file.read(MB):
            pass
    touch_free_memory()
    command = [sys.executable, __file__, "--worker", engine, path]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def show(format: str, runs: dict[str, list[Measured]], markdown: bool) -> None:
    def row(label: str, *cells: str) -> None:
        padded = [f"{label:<16}", *(f"{cell:>7}" for cell in cells)]
        print(f"| {' | '.join(padded)} |" if markdown else "  ".join(padded), flush=True)

    def beside(label: str, ours: float, theirs: float, digits: int = 3) -> None:
        row(label, f"{ours:.{digits}f}", f"{theirs:.{digits}f}", times(theirs / ours))

    def best(call: str) -> list[dict[str, float]]:
        """Whole sittings, since work that one step leaves undone falls to another."""
        sittings = ([run[call] for run in runs[engine]] for engine in _ENGINES)
        return [min(each, key=lambda steps: sum(steps.values())) for each in sittings]

    print()
    row(format, *_ENGINES, "ratio")
    if markdown:
        row("---", *["--:"] * 3)
    ours, theirs = best("warm")
    for name in ours:
        row(name, f"{ours[name]:.3f}", f"{theirs[name]:.3f}", "")
    for call in ("warm", "cold"):
        beside(f"total, {call}", *(sum(steps.values()) for steps in best(call)))
    beside("peak MB", *(max(run["peak"] for run in runs[name]) / MB for name in _ENGINES), digits=0)


def disagreements(runs: dict[str, list[Measured]]) -> set[str]:
    expected = runs["polars"][0]["answers"]
    return {
        f"{name} is {found}, not {expected[name]}"
        for run in runs["tamis"]
        for name, found in run["answers"].items()
        if json.dumps(found) != json.dumps(expected[name])
    }


def main() -> int:
    """The script is also its own worker."""
    if sys.argv[1:2] == ["--worker"]:
        print(json.dumps(work(sys.argv[2], Path(sys.argv[3]))))
        return 0
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("formats", nargs="*", choices=_FILES, help="default: both")
    add("--size", type=int, default=300, metavar="MB", help="of the rows as CSV (default 300)")
    add("--repeat", type=int, default=3, metavar="N", help="processes per engine (default 3)")
    add("--markdown", action="store_true", help="print Markdown tables")
    args = parser.parse_args()
    if min(args.size, args.repeat) < 1:
        parser.error("--size and --repeat must be at least 1")
    print(f"Seconds for {args.size} MB, best of {args.repeat}. The steps are the warm sitting's.")
    failed = False
    for format in args.formats or _FILES:
        path, runs = _FILES[format].path(args.size), {engine: [] for engine in _ENGINES}
        for engine in _ENGINES * args.repeat:
            runs[engine].append(in_new_process(engine, path))
        show(format, runs, args.markdown)
        for problem in sorted(disagreements(runs)):
            failed = True
            print(f"ERROR: from {format}, Tamis's {problem}", file=sys.stderr)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
