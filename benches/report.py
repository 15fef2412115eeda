"""The table of results, printed case by case as text or Markdown."""

import os
import platform
from importlib import metadata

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


class Report:
    def __init__(self, markdown: bool) -> None:
        self.markdown = markdown
        self.notes: list[str] = []

    def start(self, size: int, repeat: int) -> None:
        installed = {package.name: package.version for package in metadata.distributions()}
        versions = ", ".join(
            f"{name} {installed[name]}" for name in _LIBRARIES if name in installed
        )
        print(f"{size} MB inputs, best of {repeat}, {os.cpu_count()} {platform.machine()} cores.")
        print(f"Python {platform.python_version()}, {versions}.\n")
        self._row(*_COLUMNS)
        if self.markdown:
            self._row(*("--:" if ">" in spec else "---" for spec in _COLUMNS.values()))

    def skip(self, case: Case, reason: str) -> None:
        self._row(case.name, "", "", "", "", f"skipped: {reason}")

    def add(self, case: Case, results: list[Result]) -> None:
        if case.note:
            self.notes.append(f"{case.name}: {case.note}")
        for index, result in enumerate(results):
            figures = ("", "", "")
            if result.peak:
                speed = result.read / MB / result.seconds
                figures = (f"{result.seconds:.3f}", f"{speed:,.0f}", f"{result.peak / MB:,.0f}")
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
    # A peer with a wrong answer still sets the pace, so the ratio never gains from its fault.
    peers = [other for other in results if other.engine != "tamis" and other.peak]
    if result.engine == "tamis" and peers and not result.problem:
        fastest = min(peers, key=lambda peer: peer.seconds)
        remarks.append(f"{fastest.seconds / result.seconds:.2f}x {fastest.engine}")
    if result.written is not None:
        remarks.append(f"wrote {result.written / MB:.1f} MB")
    if wrong := case.engines[result.engine].wrong:
        remarks.append(f"wrong answer: {wrong}")
    return [*remarks, result.problem and f"ERROR: {result.problem}"]
