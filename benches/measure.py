"""Runs a case's engines in fresh processes and compares what they return."""

import json
import mmap
import os
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from case import Case
from inputs import DATA, HERE, MB, files_of

_SLOW = 3.0
_TOUCHED = 1 << 30


@dataclass
class Result:
    engine: str
    read: int
    # What Tamis's vectors were limited to, if they were.
    simd: str = ""
    # How much of the case's size it read.
    share: float = 1
    # The best first call in a process, and the best second one.
    seconds: float = float("inf")
    warm: float | None = None
    runs: int = 0
    peak: int = 0
    written: int | None = None
    digest: dict[str, str] | None = None
    problem: str = ""

    @property
    def is_peer(self) -> bool:
        return not self.engine.startswith("tamis")

    @property
    def label(self) -> str:
        return f"{self.engine} {self.simd}".rstrip()

    def add(self, report: dict[str, Any]) -> None:
        """Counts what one process has reported."""
        self.runs += 1
        self.seconds = min(self.seconds, report["seconds"])
        if warm := report.get("warm"):
            self.warm = min(self.warm or warm, warm)
        self.peak = max(self.peak, report["peak"])
        self.written = report.get("written")
        self.digest = report.get("digest", self.digest)


def measure(
    case: Case,
    engines: list[str],
    size: float,
    repeat: int,
    simd: Sequence[str] = ("",),
    worker: Path = HERE / "worker.py",
) -> list[Result]:
    """Each engine's best times and highest peak. Tamis has a result for each of `simd`."""
    size = case.size or size
    inputs = {name: case.engines[name].input or case.input for name in engines}
    shares = {name: case.engines[name].share for name in engines}
    results = [
        Result(name, file.unpacked_bytes(size * shares[name]), vectors, shares[name])
        for name, file in inputs.items()
        for vectors in (simd if name.startswith("tamis") and not case.size else ("",))
    ]
    paths = {name: file.path(size * shares[name]) for name, file in inputs.items()}
    try:
        # Taking turns spreads a busy moment on the machine over all the engines.
        for turn in range(1 if case.size else repeat):
            for result in results:
                if not result.problem and not (turn and _is_far_behind(result, results)):
                    comparable = result.share == 1 and not case.engines[result.engine].wrong
                    check = comparable and not turn and not case.size
                    _run(case, result, paths[result.engine], check, worker)
    finally:
        if case.size:
            for path in paths.values():
                path.unlink(missing_ok=True)
    compare(results)
    return results


def _is_far_behind(result: Result, results: list[Result]) -> bool:
    """A slow peer that takes twice the time of another will not set the pace in another run."""
    fastest = min((each.seconds / each.share for each in results if each.is_peer), default=0)
    best = min(result.seconds, result.warm or result.seconds) / result.share
    return result.is_peer and best > max(_SLOW, 2 * fastest)


def touch_free_memory(size: int = _TOUCHED) -> None:
    """A virtual machine's host takes back free pages, and whoever touches them first waits."""
    with mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE) as memory:
        if sys.platform == "linux":
            memory.madvise(mmap.MADV_HUGEPAGE)
        memory[:: mmap.PAGESIZE] = bytes(size // mmap.PAGESIZE)


def _run(case: Case, result: Result, path: Path, check: bool, worker: Path) -> None:
    for each in files_of(path):
        with each.open("rb") as file:  # into the page cache
            while file.read(MB):
                pass
    touch_free_memory(max(256, 5 * result.read // MB) << 20 if not case.size else _TOUCHED)
    python = case.engines[result.engine].python or sys.executable
    command = [python, worker, case.name, result.engine, path]
    env = {name: value for name, value in os.environ.items() if name != "TAMIS_SIMD"}
    if result.simd:
        env["TAMIS_SIMD"] = result.simd
    with tempfile.TemporaryDirectory(dir=DATA) as scratch:
        done = subprocess.run(
            command + ["check"] * check, cwd=scratch, env=env, capture_output=True, text=True
        )
        if done.returncode:
            print(done.stderr, end="", file=sys.stderr)
            result.problem = f"failed with status {done.returncode}"
            return
        result.add(json.loads(Path(scratch, "report.json").read_text()))


def compare(results: list[Result]) -> None:
    """Blames those that differ from the commonest answer, or from a peer's in a tie."""
    checked = sorted((r for r in results if r.digest is not None), key=lambda r: not r.is_peer)
    # However many ways Tamis was run, it has one vote.
    voters = [r for r in checked if r.is_peer] + [r for r in checked if not r.is_peer][:1]
    if not voters:
        return
    answers = [tuple(result.digest.items()) for result in voters]
    reference = voters[answers.index(Counter(answers).most_common(1)[0][0])]
    for result in checked:
        if difference := _difference(result.digest, reference.digest):
            result.problem = f"disagrees with {reference.label}: {difference}"


def _difference(found: dict[str, str], expected: dict[str, str]) -> str:
    if list(found) != list(expected):
        return f"columns {list(found)}, not {list(expected)}"
    differing = [name for name in found if found[name] != expected[name]]
    return "; ".join(f"{name} is {found[name]}, not {expected[name]}" for name in differing[:3])
