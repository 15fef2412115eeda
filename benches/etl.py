"""Times validated loads, CSV to CSV with 1% bad rows, on Tamis, ZooPipe and plain Pydantic."""

import argparse
import csv
import itertools
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

from pydantic import ValidationError

import shapes
import writers
from etl_jobs import OUTPUT, REJECTS, model_of, normalise
from inputs import DATA, HERE, MB
from measure import Result, touch_free_memory
from ratios import contests, headline, times

#: Each job, and the numbers of processes that Tamis runs it in.
_JOBS = {"validate": (1,), "hook": (1, 2), "expressions": (1,)}
# With both several workers and several threads, ZooPipe's forked workers hang.
_ZOOPIPE_SETTINGS = [
    {"workers": workers, "threads": threads, "batch": batch}
    for workers, threads in ((1, 1), (1, 2), (2, 1))
    for batch in (100, 500, 2000, 10_000)
]
_LIBRARIES = ("tamis", "zoopipe", "pydantic")
_TRIAL_MB = 20
_FINALISTS = 3
_MEMORY_MB = (500, 5000)
_BOOLEANS = {"true": True, "1": True, "false": False, "0": False, "True": True, "False": False}
USERS = writers.csv(shapes.USERS)


@dataclass
class Entrant:
    """A library at one setting, with its best times and its largest process."""

    library: str
    job: str
    setting: dict[str, int]

    def __post_init__(self) -> None:
        self.result = Result(self.library, 0)

    def run(self, path: Path, calls: str = "cold", check: bool = False) -> "Entrant":
        """`calls` is "warm" for a second call after the first."""
        touch_free_memory()
        command = [sys.executable, HERE / "etl_jobs.py", self.library, self.job, path]
        with tempfile.TemporaryDirectory(dir=DATA) as scratch:
            subprocess.run([*command, json.dumps(self.setting), calls], cwd=scratch, check=True)
            self.result.add(json.loads(Path(scratch, "report.json").read_text()))
            if check:
                self.result.problem = _faults(self.job, path, Path(scratch))
        return self

    @property
    def shown(self) -> str:
        return ", ".join(f"{name}={value}" for name, value in self.setting.items())


def _rows(path: Path) -> Iterator[dict[str, str]]:
    if path.exists():
        with path.open(newline="", encoding="utf-8") as file:
            yield from csv.DictReader(file)


def _is_written_as(value: Any, text: str | None) -> bool:
    if isinstance(value, bool):
        return _BOOLEANS.get(text) is value
    return float(text) == value if isinstance(value, float) else str(value) == text


def _faults(job: str, path: Path, folder: Path) -> str:
    """How an output differs from what the csv module and Pydantic make of each row."""
    model, written = model_of(job), _rows(folder / OUTPUT)
    differing = good = bad = headers = 0
    for row in _rows(path):
        if job != "validate":
            normalise([{"raw_data": row}])
        try:
            expected = vars(model.model_validate(row))
        except ValidationError:
            bad += 1
            continue
        while (found := next(written, {})).get("id") == "id":
            headers += 1
        good += 1
        differing += found.keys() != expected.keys() or not all(
            _is_written_as(value, found[name]) for name, value in expected.items()
        )
    extra, kept = sum(1 for _ in written), sum(1 for _ in _rows(folder / REJECTS))
    faults = {
        f"{differing:,} of {good:,} rows are not the validated ones": differing,
        f"{extra:,} rows too many": extra,
        "a repeated header": headers,
        f"{kept:,} of {bad:,} rejects kept": kept != bad,
    }
    return ", ".join(fault for fault, found in faults.items() if found)


def _zoopipe_finalists(job: str, size: int) -> list[Entrant]:
    """The settings that do best on a smaller file."""
    trial = USERS.path(min(size, _TRIAL_MB))
    tried = [Entrant("zoopipe", job, setting).run(trial) for setting in _ZOOPIPE_SETTINGS]
    tried.sort(key=lambda entrant: entrant.result.seconds)
    return [Entrant("zoopipe", job, entrant.setting) for entrant in tried[:_FINALISTS]]


def _peer_entrants(job: str, args: argparse.Namespace) -> list[Entrant]:
    peers = _zoopipe_finalists(job, args.size) if "zoopipe" in args.only else []
    return peers + [Entrant("pydantic", job, {"batch": 20})] * ("pydantic" in args.only)


def _tamis_entrants(jobs: list[str]) -> list[Entrant]:
    return [Entrant("tamis", job, {"workers": count}) for job in jobs for count in _JOBS[job]]


def _peer_job(job: str) -> str:
    """The peers have no expressions, so they do that job with the hook."""
    return "hook" if job == "expressions" else job


class Table:
    def __init__(self, markdown: bool, columns: dict[str, str]) -> None:
        self.markdown, self.formats = markdown, list(columns.values())
        self.row(*columns)
        if markdown:
            self.row(*("--:" if ">" in spec else "---" for spec in self.formats))

    def row(self, *cells: str) -> None:
        padded = "  ".join(map(format, cells, self.formats)).rstrip()
        print(f"| {' | '.join(cells)} |" if self.markdown else padded, flush=True)


def speed(args: argparse.Namespace) -> bool:
    """Prints the times, and says whether all of Tamis's outputs were right."""
    path = USERS.path(args.size)
    with path.open("rb") as file:
        rows = sum(1 for _ in file) - 1
    installed = {package.name: package.version for package in metadata.distributions()}
    versions = ", ".join(f"{name} {installed[name]}" for name in _LIBRARIES if name in installed)
    print(f"{args.size} MB, {rows:,} rows, best of {args.repeat}, {os.cpu_count()} cores.")
    print(f"{versions}. Memory is that of the largest process.\n")
    ours = _tamis_entrants(args.jobs) if "tamis" in args.only else []
    peers = {job: _peer_entrants(job, args) for job in dict.fromkeys(map(_peer_job, args.jobs))}
    for turn in range(args.repeat):
        for entrant in itertools.chain(ours, *peers.values()):
            entrant.run(path, "warm", check=not turn)
    columns = {"job": "<11", "engine": "<8", "setting": "<33", "cold s": ">7", "warm s": ">7"}
    table = Table(args.markdown, columns | {"peak MB": ">7", "ratio": ">6", "remarks": ""})
    for job in args.jobs:
        rivals = peers[_peer_job(job)]
        for entrant in [*(each for each in ours if each.job == job), *rivals]:
            result = entrant.result
            figures = (f"{result.seconds:.3f}", f"{result.warm:.3f}", f"{result.peak / MB:,.0f}")
            table.row(job, entrant.library, entrant.shown, *figures, *_verdict(entrant, rivals))
    return not any(entrant.result.problem for entrant in ours)


def _verdict(entrant: Entrant, rivals: list[Entrant]) -> tuple[str, str]:
    """The lower ratio, and a remark."""
    result, theirs = entrant.result, [rival.result for rival in rivals]
    if result.problem:
        return "", f"{'wrong answer' if result.is_peer else 'ERROR'}: {result.problem}"
    if result.is_peer or not (worst := headline([result, *theirs])):
        return "", ""
    remark = ", ".join(map(str, contests(result, theirs)))
    if entrant.job == "expressions":
        remark += "; native code beside the peers' Python hook"
    return times(worst.ratio), remark


def memory(args: argparse.Namespace) -> None:
    print("Peak memory of the largest process.\n")
    columns = {"job": "<11", "setting": "<9", "input MB": ">8", "seconds": ">7", "peak MB": ">7"}
    table = Table(args.markdown, columns)
    for size in args.memory or _MEMORY_MB:
        path = USERS.path(size)
        try:
            for entrant in _tamis_entrants(args.jobs):
                result = entrant.run(path).result
                figures = (f"{size:,}", f"{result.seconds:.1f}", f"{result.peak / MB:.0f}")
                table.row(entrant.job, entrant.shown, *figures)
        finally:
            path.unlink()


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("jobs", nargs="*", choices=list(_JOBS), help="default: all")
    add("--size", type=int, default=100, metavar="MB", help="of the input (default 100)")
    add("--repeat", type=int, default=3, metavar="N", help="runs per setting (default 3)")
    add("--only", type=lambda text: text.split(","), default=_LIBRARIES, metavar="ENGINE,...")
    add("--memory", nargs="*", type=int, metavar="MB", help="Tamis's peaks (default 500 5000)")
    add("--markdown", action="store_true", help="print a Markdown table")
    args = parser.parse_args()
    if min(args.size, args.repeat, *(args.memory or ())) < 1:
        parser.error("sizes and --repeat must be positive")
    if unknown := set(args.only).difference(_LIBRARIES):
        parser.error(f"no engine {min(unknown)!r}; there are {', '.join(_LIBRARIES)}")
    args.jobs = args.jobs or list(_JOBS)
    return args


def main() -> int:
    args = arguments()
    # A worker's start is timed, and should find compiled modules as it does after `pip install`.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["PYTHONPYCACHEPREFIX"] = str(DATA / "bytecode")
    if args.memory is None:
        return int(not speed(args))
    memory(args)
    return 0


if __name__ == "__main__":
    sys.exit(main())
