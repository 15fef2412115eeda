"""The table of results, printed case by case as text or Markdown, and kept as JSON."""

import json
import os
import platform
from dataclasses import asdict, dataclass, field
from importlib import metadata
from pathlib import Path
from typing import Self

from case import Case
from inputs import MB
from measure import Result
from ratios import contests, headline, times

_COLUMNS = {
    "case": "<30",
    "engine": "<21",
    "cold s": ">7",
    "warm s": ">7",
    "MB/s": ">6",
    "peak MB": ">7",
    "ratio": ">6",
    "remarks": "",
}
_LIBRARIES = (
    "tamis",
    "crxml",
    "datafusion",
    "dlt",
    "duckdb",
    "lxml",
    "polars",
    "pyarrow",
    "xml2arrow",
    "xml2db",
)
_KEY = (
    "The ratio is the lowest, of cold and warm and of each row of Tamis. MB/s is the slower call's."
)


@dataclass
class Run:
    """Everything that one command measured."""

    setting: str = ""
    versions: str = ""
    cases: dict[str, list[Result]] = field(default_factory=dict)

    def save(self, path: Path) -> None:
        saved = asdict(self)
        for results in saved["cases"].values():
            for result in results:
                del result["digest"]
                # An engine that never finished has an infinite time, which JSON cannot hold.
                if not result["peak"]:
                    del result["seconds"]
        path.write_text(json.dumps(saved, indent=1) + "\n")

    @classmethod
    def load(cls, path: Path) -> Self:
        saved = json.loads(path.read_text())
        cases = {name: [Result(**each) for each in kept] for name, kept in saved["cases"].items()}
        return cls(saved["setting"], saved["versions"], cases)


class Report:
    def __init__(self, markdown: bool) -> None:
        self.markdown = markdown
        self.notes: list[str] = []
        self.run = Run()
        self.repeat = 1

    def start(self, size: float, repeat: int) -> None:
        self.repeat = repeat
        installed = {package.name: package.version for package in metadata.distributions()}
        versions = ", ".join(
            f"{name} {installed[name]}" for name in _LIBRARIES if name in installed
        )
        cores = f"{os.cpu_count()} {platform.machine()} cores"
        self.run.setting = f"{size:g} MB inputs, best of {repeat}, {cores}."
        self.run.versions = f"Python {platform.python_version()}, {versions}."
        print(self.run.setting, self.run.versions, _KEY, "", sep="\n")
        self._row(*_COLUMNS)
        if self.markdown:
            self._row(*("--:" if ">" in spec else "---" for spec in _COLUMNS.values()))

    def skip(self, case: Case, reason: str) -> None:
        self._row(case.name, *[""] * (len(_COLUMNS) - 2), f"skipped: {reason}")

    def add(self, case: Case, results: list[Result]) -> None:
        self.run.cases[case.name] = results
        if case.note:
            self.notes.append(f"{case.name}: {case.note}")
        lowest = headline(results)
        for index, result in enumerate(results):
            ratio = times(lowest.ratio) if lowest and not index else ""
            remarks = "; ".join(filter(None, _remarks(case, result, results, self.repeat)))
            self._row("" if index else case.name, result.label, *_figures(result), ratio, remarks)

    def finish(self) -> None:
        if self.notes:
            print("", *(f"- {note}" for note in self.notes), sep="\n")

    def _row(self, *cells: str) -> None:
        if self.markdown:
            line = f"| {' | '.join(cells)} |"
        else:
            line = "  ".join(map(format, cells, _COLUMNS.values())).rstrip()
        print(line, flush=True)


def _figures(result: Result) -> tuple[str, ...]:
    if not result.runs:
        return ("",) * 4
    speed = result.read / MB / max(result.seconds, result.warm or 0)
    warm = f"{result.warm:.4f}" if result.warm else ""
    return f"{result.seconds:.4f}", warm, f"{speed:,.0f}", f"{result.peak / MB:,.0f}"


def _remarks(case: Case, result: Result, results: list[Result], repeat: int) -> list[str]:
    remarks = [", ".join(map(str, contests(result, results)))]
    is_control = not result.is_peer and result.engine != "tamis"
    is_first = result is next(other for other in results if other.engine == result.engine)
    if is_control and is_first and (worst := headline(results, result.engine)):
        speed, time = times(worst.ratio), times(1 / worst.ratio)
        remarks.append(f"at worst, tamis has {speed} this speed and takes {time} the time")
    if result.share < 1:
        remarks.append(f"read {result.share:.0%} of the size")
        if worst := headline(results, result.engine):
            remarks.append(f"at worst, tamis has {times(worst.ratio)} this speed")
    if 0 < result.runs < repeat:
        remarks.append(f"best of {result.runs}")
    if result.written is not None:
        remarks.append(f"wrote {result.written / MB:.1f} MB")
    if wrong := case.engines[result.engine].wrong:
        remarks.append(f"wrong answer: {wrong}")
    return [*remarks, result.problem and f"ERROR: {result.problem}"]
