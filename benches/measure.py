"""Runs a case's engines in fresh processes and compares what they return."""

import json
import mmap
import subprocess
import sys
import tempfile
import zipfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from case import Case
from inputs import DATA, HERE, MB

# Noise matters little to a peer that takes this many seconds, so it runs once.
_SLOW = 3.0
_TOUCHED = 1 << 30


@dataclass
class Result:
    engine: str
    read: int
    seconds: float = float("inf")
    peak: int = 0
    written: int | None = None
    digest: dict[str, str] | None = None
    problem: str = ""


def measure(
    case: Case, engines: list[str], size: float, repeat: int, worker: Path = HERE / "worker.py"
) -> list[Result]:
    """Each engine's best time and highest peak."""
    paths = {
        name: (case.engines[name].input or case.input).path(case.size or size) for name in engines
    }
    results = [Result(name, _uncompressed_size(path, size)) for name, path in paths.items()]
    try:
        # Taking turns spreads a busy moment on the machine over all the engines.
        for turn in range(1 if case.size else repeat):
            for result in results:
                slow = turn and result.engine != "tamis" and result.seconds > _SLOW
                if not slow and not result.problem:
                    check = not turn and not case.size and not case.engines[result.engine].wrong
                    _run(case, result, paths[result.engine], check, worker)
    finally:
        if case.size:
            for path in paths.values():
                path.unlink(missing_ok=True)
    _compare(results)
    return results


def _uncompressed_size(path: Path, size: float) -> int:
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            return sum(member.file_size for member in archive.infolist())
    return round(size * MB) if path.suffix == ".gz" else path.stat().st_size


def _touch_free_memory(size: int = _TOUCHED) -> None:
    """A virtual machine's host takes back free pages, and whoever touches them first waits."""
    with mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE) as memory:
        if sys.platform == "linux":
            memory.madvise(mmap.MADV_HUGEPAGE)
        memory[:: mmap.PAGESIZE] = bytes(size // mmap.PAGESIZE)


def _run(case: Case, result: Result, path: Path, check: bool, worker: Path) -> None:
    with path.open("rb") as file:  # into the page cache
        while file.read(MB):
            pass
    _touch_free_memory(max(256, 5 * result.read // MB) << 20 if not case.size else _TOUCHED)
    python = case.engines[result.engine].python or sys.executable
    command = [python, worker, case.name, result.engine, path]
    with tempfile.TemporaryDirectory(dir=DATA) as scratch:
        done = subprocess.run(
            command + ["check"] * check, cwd=scratch, capture_output=True, text=True
        )
        if done.returncode:
            print(done.stderr, end="", file=sys.stderr)
            result.problem = f"failed with status {done.returncode}"
            return
        report = json.loads(Path(scratch, "report.json").read_text())
    result.seconds = min(result.seconds, report["seconds"])
    result.peak = max(result.peak, report["peak"])
    result.written = report.get("written")
    result.digest = report.get("digest", result.digest)


def _compare(results: list[Result]) -> None:
    """Blames those that differ from the commonest answer, or from a peer's in a tie."""
    checked = sorted(
        (r for r in results if r.digest is not None), key=lambda r: r.engine == "tamis"
    )
    if not checked:
        return
    answers = [tuple(result.digest.items()) for result in checked]
    reference = checked[answers.index(Counter(answers).most_common(1)[0][0])]
    for result in checked:
        if difference := _difference(result.digest, reference.digest):
            result.problem = f"disagrees with {reference.engine}: {difference}"


def _difference(found: dict[str, str], expected: dict[str, str]) -> str:
    if list(found) != list(expected):
        return f"columns {list(found)}, not {list(expected)}"
    differing = [name for name in found if found[name] != expected[name]]
    return "; ".join(f"{name} is {found[name]}, not {expected[name]}" for name in differing[:3])
