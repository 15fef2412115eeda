"""Times Tamis beside its peers, and fails unless they all give the same answer."""

import argparse
import sys
from fnmatch import fnmatchcase
from pathlib import Path

import chart
from cases import CASES
from measure import measure
from ratios import headline
from report import Report, Run

_SIMD = {"widest": ("",), "avx2": ("avx2",), "both": ("", "avx2")}


def selected(name: str, filters: list[str], everything: bool) -> bool:
    matching = [each for each in filters if fnmatchcase(f"/{name}/", f"*/{each.strip('/')}/*")]
    if filters and not matching:
        return False
    on_request = {"memory", "width"} | (set() if everything else {"holdout"})
    named = {part for each in matching for part in each.split("/")}
    return on_request.intersection(name.split("/")) <= named


def _has_avx512() -> bool:
    """Without it, Tamis's widest vectors are no wider than AVX2."""
    info = Path("/proc/cpuinfo")
    return info.exists() and "avx512" in info.read_text()


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("filters", nargs="*", help="parts of case names: csv, crystal/orders, 'xml/*/fused'")
    add("--size", type=float, default=200, metavar="MB", help="of each input (default 200)")
    add("--repeat", type=int, default=3, metavar="N", help="processes per engine (default 3)")
    add("--only", type=lambda text: text.split(","), metavar="ENGINE,...", help="engines to run")
    add(
        "--simd",
        choices=_SIMD,
        default="both" if _has_avx512() else "widest",
        help="the vectors that Tamis may use (default %(default)s)",
    )
    add("--all", action="store_true", help="include the holdout cases")
    add("--list", action="store_true", help="name the cases instead of running them")
    add("--markdown", action="store_true", help="print a Markdown table")
    add("--save", type=Path, metavar="JSON", help="keep the results in this file")
    add("--chart", type=Path, metavar="SVG", help="draw the results in this file")
    add(
        "--load", type=Path, metavar="JSON", help="draw --chart from saved results, and run nothing"
    )
    args = parser.parse_args()
    if args.load and (args.save or not args.chart):
        parser.error("--load needs --chart, and cannot have --save")
    if args.load and not args.load.is_file():
        parser.error(f"no file {args.load}; --save makes one")
    for path in filter(None, (args.save, args.chart)):
        if not path.parent.is_dir():
            parser.error(f"no folder {path.parent}")
    if args.size < 0.001 or args.repeat < 1:
        parser.error("--size must be at least 0.001, and --repeat at least 1")
    for each in args.filters:
        if not any(selected(name, [each], args.all) for name in CASES):
            parser.error(f"no case matches {each!r}; see --list")
    known = {engine for case in CASES.values() for engine in case.engines}
    if unknown := set(args.only or ()) - known:
        parser.error(f"no engine {min(unknown)!r}; there are {', '.join(sorted(known))}")
    return args


def draw(run: Run, path: Path) -> None:
    for name, results in run.cases.items():
        if not headline(results):
            print(f"{name} has no ratio, and is not in the chart", file=sys.stderr)
    try:
        path.write_text(chart.svg(run), encoding="utf-8")
    except ValueError as error:
        sys.exit(f"no chart: {error}")


def main() -> int:
    args = arguments()
    cases = [case for name, case in CASES.items() if selected(name, args.filters, args.all)]
    if args.list:
        print(*(case.name for case in cases), sep="\n")
        return 0
    if args.load:
        run = Run.load(args.load)
        run.cases = {case.name: run.cases[case.name] for case in cases if case.name in run.cases}
        draw(run, args.chart)
        return 0
    report = Report(args.markdown)
    report.start(args.size, args.repeat)
    failed = False
    for case in cases:
        engines = [name for name in case.engines if not args.only or name in args.only]
        if case.input.needs and not case.input.needs.exists():
            report.skip(case, f"{case.input.needs.name} not found; set TAMIS_CORPUS")
        elif engines:
            results = measure(case, engines, args.size, args.repeat, _SIMD[args.simd])
            report.add(case, results)
            failed |= any(result.problem for result in results)
    report.finish()
    if args.save:
        report.run.save(args.save)
    if args.chart:
        draw(report.run, args.chart)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
