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

_COLUMNS = {
    "case": "<30",
    "engine": "<11",
    "seconds": ">7",
    "MB/s": ">6",
    "peak MB": ">7",
    "remarks": "",
}
_LIBRARIES = ("tamis", "crxml", "datafusion", "duckdb", "lxml", "polars", "pyarrow", "xml2arrow")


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


def contest(results: list[Result]) -> tuple[Result, Result] | None:
    """Tamis and the fastest peer, if both have a time and Tamis's answer is right."""
    ours = next((each for each in results if each.engine == "tamis" and not each.problem), None)
    # A peer with a wrong answer still sets the pace, so the ratio never gains from its fault.
    peers = [each for each in results if each.engine != "tamis" and each.peak]
    return (ours, min(peers, key=lambda peer: peer.seconds)) if ours and peers else None


class Report:
    def __init__(self, markdown: bool) -> None:
        self.markdown = markdown
        self.notes: list[str] = []
        self.run = Run()

    def start(self, size: float, repeat: int) -> None:
        installed = {package.name: package.version for package in metadata.distributions()}
        versions = ", ".join(
            f"{name} {installed[name]}" for name in _LIBRARIES if name in installed
        )
        cores = f"{os.cpu_count()} {platform.machine()} cores"
        self.run.setting = f"{size:g} MB inputs, best of {repeat}, {cores}."
        self.run.versions = f"Python {platform.python_version()}, {versions}."
        print(self.run.setting, self.run.versions, "", sep="\n")
        self._row(*_COLUMNS)
        if self.markdown:
            self._row(*("--:" if ">" in spec else "---" for spec in _COLUMNS.values()))

    def skip(self, case: Case, reason: str) -> None:
        self._row(case.name, "", "", "", "", f"skipped: {reason}")

    def add(self, case: Case, results: list[Result]) -> None:
        self.run.cases[case.name] = results
        if case.note:
            self.notes.append(f"{case.name}: {case.note}")
        for index, result in enumerate(results):
            figures = ("", "", "")
            if result.peak:
                speed = result.read / MB / result.seconds
                figures = (f"{result.seconds:.4f}", f"{speed:,.0f}", f"{result.peak / MB:,.0f}")
            remarks = "; ".join(filter(None, _remarks(case, result, results)))
            self._row("" if index else case.name, result.engine, *figures, remarks)

    def finish(self) -> None:
        if self.notes:
            print("", *(f"- {note}" for note in self.notes), sep="\n")

    def _row(self, *cells: str) -> None:
        if self.markdown:
            line = f"| {' | '.join(cells)} |"
        else:
            line = "  ".join(map(format, cells, _COLUMNS.values())).rstrip()
        print(line, flush=True)


def _remarks(case: Case, result: Result, results: list[Result]) -> list[str]:
    remarks = []
    if result.engine == "tamis" and (pair := contest(results)):
        fastest = pair[1]
        remarks.append(f"{fastest.seconds / result.seconds:.2f}x {fastest.engine}")
    if result.written is not None:
        remarks.append(f"wrote {result.written / MB:.1f} MB")
    if wrong := case.engines[result.engine].wrong:
        remarks.append(f"wrong answer: {wrong}")
    return [*remarks, result.problem and f"ERROR: {result.problem}"]
