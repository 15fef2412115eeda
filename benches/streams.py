"""Times streams on Tamis and datum-stream, and fails unless they agree.

Both run the same code. The peer is tried with each of its settings, and its best is shown.
"""

import argparse
import importlib
import json
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from inputs import MB
from measure import Result, compare
from ratios import headline, times
from worker import WithoutPandas, peak_bytes, timed_call

_MODULES = {"tamis": "tamis.stream", "datum": "datum"}
_MILLION = 1_000_000
_COMPARED = 200_000

type Timed = Callable[[], Any]


@dataclass(frozen=True)
class Case:
    # Given the library, the number of elements and a setting, returns the call to time.
    prepare: Callable[[Any, int, Any], Timed]
    # Python is slower than a kernel, so it gets fewer elements.
    share: float = 1
    # What the peer is tried with. Tamis gets None, its default.
    settings: tuple[Any, ...] = (None,)
    # Where the timed call only counts, this gives the elements themselves, for comparing.
    elements: Callable[[Any], list[int]] | None = None


def waiting(lib: Any, source: Any, sink: Any) -> Timed:
    runtime = lib.Runtime()
    return lambda: source.to_mat(sink).run(runtime).wait()


def kernels(lib: Any, n: int, _: None) -> Timed:
    source = lib.Source.range(n).map_add(1).map_multiply(3).filter_greater_than(n).map_subtract(7)
    return waiting(lib, source, lib.Sink.fold_sum())


def one_kernel(lib: Any, n: int, _: None) -> Timed:
    return waiting(lib, lib.Source.range(n).map_add(1), lib.Sink.fold_sum())


def list_to_list(lib: Any, n: int, _: None) -> Timed:
    values = list(range(n))
    return lambda: waiting(lib, lib.Source.from_iter(values).map_add(1), lib.Sink.collect())()


def python_map(lib: Any, n: int, size: int | None) -> Timed:
    source = lib.Source.range(n).map(lambda x: x + 1, batch_size=size)
    return waiting(lib, source, lib.Sink.fold_sum())


def python_chain(lib: Any, n: int, size: int | None) -> Timed:
    source = (
        lib.Source.range(n)
        .map(lambda x: x * 3, batch_size=size)
        .filter(lambda x: x % 2 == 0, batch_size=size)
        .flat_map(lambda x: (x, 1), batch_size=size)
    )
    return waiting(lib, source, lib.Sink.fold_sum())


def _blueprint(lib: Any, split: str, join: str) -> Any:
    def build(builder: Any) -> Any:
        out = builder.add(getattr(lib, split)(2))
        into = builder.add(lib.Zip() if join == "Zip" else getattr(lib, join)(2))
        inlets = [into.in0(), into.in1()] if join == "Zip" else into.inlets()
        for outlet, inlet in zip(out.outlets(), inlets, strict=True):
            builder.connect(outlet, inlet)
        return lib.FlowShape(out.inlet(), into.outlet())

    return lib.GraphDsl.create(build)


def zipped(lib: Any, n: int, _: None) -> Timed:
    blueprint = _blueprint(lib, "Broadcast", "Zip")
    return lambda: blueprint.run_with_input(range(n))


def merged(split: str, share: float) -> Case:
    def prepare(lib: Any, n: int, way: str | None) -> Timed:
        blueprint = _blueprint(lib, split, "Merge")
        if way == "run_count_range":
            return lambda: blueprint.run_count_range(n)
        return waiting(lib, lib.Source.range(n).via_graph(blueprint), lib.Sink.for_each_count())

    def elements(lib: Any) -> list[int]:
        source = lib.Source.range(_COMPARED).via_graph(_blueprint(lib, split, "Merge"))
        return sorted(waiting(lib, source, lib.Sink.collect())())  # A merge has no fixed order.

    return Case(prepare, share, ("via_graph", "run_count_range"), elements)


def _table(n: int) -> Any:
    import pyarrow as pa

    ids = pa.arange(0, n)
    table = pa.table({"id": ids, "price": ids.cast(pa.float64())})
    return pa.Table.from_batches(table.to_batches(65_536))


def expressions(lib: Any, n: int, backend: str | None) -> Timed:
    table, col, runtime = _table(n), lib.col, lib.Runtime()
    options = {"backend": backend} if backend else {}
    return lambda: (
        lib.Source.from_arrow(table)
        .with_column("total", col("price") * 1.2 + 5.0, **options)
        .with_column("code", col("id") * 3 + 1, **options)
        .filter(col("code") > n * 3 // 2, **options)
        .select(["code", "total"], **options)
        .run_collect(runtime)
    )


def batch_function(lib: Any, n: int, _: None) -> Timed:
    from pyarrow import compute

    def doubled(batch: Any) -> Any:
        return batch.set_column(1, "price", compute.multiply(batch["price"], 2.0))

    table, runtime = _table(n), lib.Runtime()
    return lambda: (
        lib.Source.from_arrow(table)
        .map_batches(doubled, output_schema=table.schema)
        .run_collect(runtime)
    )


_BATCH_SIZES = (None, 1024, 16_384, 262_144)
CASES = {
    "kernels-one": Case(one_kernel),
    "kernels-chain": Case(kernels),
    "kernels-list": Case(list_to_list, 0.2),
    "python-map": Case(python_map, 0.2, _BATCH_SIZES),
    "python-chain": Case(python_chain, 0.2, _BATCH_SIZES),
    "graph-broadcast-merge": merged("Broadcast", 0.5),
    "graph-balance-merge": merged("Balance", 1),
    "graph-partition-merge": merged("Partition", 1),
    "graph-broadcast-zip": Case(zipped, 0.1),
    "batch-expressions": Case(expressions, 1, ("arrow_rust", "python")),
    "batch-function": Case(batch_function),
}


def digest(result: Any) -> str:
    if hasattr(result, "column_names"):
        from digest import digest as of_table

        return str(of_table(result))
    return f"{len(result)} {hash(tuple(result))}" if isinstance(result, list) else str(result)


def work(name: str, engine: str, n: int, setting: Any) -> None:
    sys.meta_path.insert(0, WithoutPandas())
    case, lib = CASES[name], importlib.import_module(_MODULES[engine])
    report = {"seconds": timed_call(case.prepare, lib, n, setting)[0], "peak": peak_bytes()}
    report["warm"], result = timed_call(case.prepare, lib, n, setting)
    report["digest"] = {"answer": digest(result)}
    if case.elements:
        report["digest"]["elements"] = digest(case.elements(lib))
    print(json.dumps(report))


def measure(name: str, n: int, repeat: int) -> list[Result]:
    """Tamis, and the peer with each of its settings, each the best of several fresh processes."""
    tried = {("tamis", None): Result("tamis", n)}
    for setting in CASES[name].settings:
        tried["datum", setting] = Result(f"datum ({setting})" if setting else "datum", n)
    for _ in range(repeat):
        for (engine, setting), result in tried.items():
            command = [sys.executable, __file__, "--work", json.dumps([name, engine, n, setting])]
            done = subprocess.run(command, capture_output=True, text=True)
            if done.returncode:
                result.problem = f"failed: {done.stderr.strip().rpartition('\n')[2]}"
            else:
                result.add(json.loads(done.stdout))
    results = list(tried.values())
    compare(results)
    return results


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("cases", nargs="*", metavar="PREFIX", help=f"default: all of {', '.join(CASES)}")
    add("--size", type=float, default=20, help="millions of elements (default 20)")
    add("--repeat", type=int, default=3, metavar="N", help="runs of each (default 3)")
    add("--markdown", action="store_true", help="print a Markdown table")
    add("--work", type=json.loads, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.work:
        work(*args.work)
        return 0
    names = [name for name in CASES if name.startswith(tuple(args.cases) or "")]
    if not names or args.size <= 0 or args.repeat < 1:
        parser.error("name a case that exists, and a positive --size and --repeat")

    def row(name: str, *cells: str) -> None:
        padded = [f"{name:<22}", *(f"{cell:>8}" for cell in cells)]
        print(f"| {' | '.join(padded)} |" if args.markdown else "  ".join(padded), flush=True)

    print(f"Best of {args.repeat} fresh processes, in the call where Tamis's ratio is lower.\n")
    row("case", "millions", "call", "tamis s", "peak MB", "peer s", "peak MB", "ratio", "peer")
    if args.markdown:
        row("---", *["--:"] * 7, "---")
    failed = False
    for name in names:
        n = max(1, round(args.size * _MILLION * CASES[name].share))
        results = measure(name, n, args.repeat)
        # The peer may lack one of the settings, but one of them has to work.
        if not (worst := headline(results)):
            failed = True
            problems = [f"{one.engine} {one.problem}" for one in results if one.problem]
            print(f"ERROR in {name}: {'; '.join(problems)}", file=sys.stderr)
            continue
        pair = (worst.ours, worst.rival)
        figures = [f for one in pair for f in (f"{worst.seconds(one):.4f}", str(one.peak // MB))]
        row(name, f"{n / _MILLION:g}", worst.call, *figures, times(worst.ratio), worst.rival.engine)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
