"""Times Tamis beside its peers, and fails unless they all give the same answer."""

import argparse
import sys
from fnmatch import fnmatchcase

from cases import CASES
from measure import measure
from report import Report


def selected(name: str, filters: list[str], everything: bool) -> bool:
    matching = [each for each in filters if fnmatchcase(f"/{name}/", f"*/{each.strip('/')}/*")]
    if filters and not matching:
        return False
    on_request = {"memory"} if everything else {"memory", "holdout"}
    named = {part for each in matching for part in each.split("/")}
    return on_request.intersection(name.split("/")) <= named


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("filters", nargs="*", help="parts of case names: csv, crystal/orders, 'xml/*/fused'")
    add("--size", type=int, default=200, metavar="MB", help="of each input (default 200)")
    add("--repeat", type=int, default=3, metavar="N", help="processes per engine (default 3)")
    add("--only", type=lambda text: text.split(","), metavar="ENGINE,...", help="engines to run")
    add("--all", action="store_true", help="include the holdout cases")
    add("--list", action="store_true", help="name the cases instead of running them")
    add("--markdown", action="store_true", help="print a Markdown table")
    args = parser.parse_args()
    if min(args.size, args.repeat) < 1:
        parser.error("--size and --repeat must be at least 1")
    for each in args.filters:
        if not any(selected(name, [each], args.all) for name in CASES):
            parser.error(f"no case matches {each!r}; see --list")
    known = {engine for case in CASES.values() for engine in case.engines}
    if unknown := set(args.only or ()) - known:
        parser.error(f"no engine {min(unknown)!r}; there are {', '.join(sorted(known))}")
    return args


def main() -> int:
    args = arguments()
    cases = [case for name, case in CASES.items() if selected(name, args.filters, args.all)]
    if args.list:
        print(*(case.name for case in cases), sep="\n")
        return 0
    report = Report(args.markdown)
    report.start(args.size, args.repeat)
    failed = False
    for case in cases:
        engines = [name for name in case.engines if not args.only or name in args.only]
        if case.input.needs and not case.input.needs.exists():
            report.skip(case, f"{case.input.needs.name} not found; set TAMIS_CORPUS")
        elif engines:
            results = measure(case, engines, args.size, args.repeat)
            report.add(case, results)
            failed |= any(result.problem for result in results)
    report.finish()
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
