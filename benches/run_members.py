"""Times each member of `tamis.frame` beside pandas and polars, and compares it with pandas."""

import argparse
import pkgutil
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import tamis.frame

import members
from members import Body, Case
from members._given import Given
from ratios import times

_LIBRARIES = {"tamis": tamis.frame, "pandas": pd, "polars": pl}
# A call that takes longer is not repeated.
_SLOW = 2.0


@dataclass
class Timing:
    name: str
    seconds: dict[str, float] = field(default_factory=dict)
    problem: str = ""

    @property
    def ratio(self) -> float:
        """The fastest peer's time over Tamis's."""
        if self.problem:
            return 0
        peers = (seconds for name, seconds in self.seconds.items() if name != "tamis")
        return min(peers) / self.seconds["tamis"]


def cases(only: list[str]) -> Iterator[tuple[str, Case]]:
    for family in pkgutil.iter_modules(members.__path__):
        if family.name.startswith("_"):
            continue
        for member, case in import_module(f"members.{family.name}").CASES.items():
            name = f"{family.name}/{member}"
            if any(part in name for part in only):
                yield name, case if isinstance(case, Case) else Case(case)


def collected(result: Any) -> Any:
    if isinstance(result, tuple):
        return tuple(map(collected, result))
    is_lazy = isinstance(result, tamis.frame.DataFrame | tamis.frame.Series | pl.LazyFrame)
    return result.collect() if is_lazy else result


def best_of(repeat: int, body: Body, given: Given) -> tuple[float, Any]:
    """The least time that a call and collecting its result took, and that result."""
    best = float("inf")
    for _ in range(repeat):
        arguments, result = given.arguments(body), None
        start = time.perf_counter()
        result = collected(body(**arguments))
        best = min(best, time.perf_counter() - start)
        if best > _SLOW:
            break
    return best, result


def require_same(found: Any, expected: Any) -> None:
    if isinstance(expected, tuple):
        for pair in zip(found, expected, strict=True):
            require_same(*pair)
    elif isinstance(expected, pd.DataFrame):
        pd.testing.assert_frame_equal(found, expected, check_freq=False)
    elif isinstance(expected, pd.Series):
        pd.testing.assert_series_equal(found, expected, check_freq=False)
    elif isinstance(expected, pd.Index):
        pd.testing.assert_index_equal(found, expected)
    elif isinstance(expected, np.ndarray | pd.api.extensions.ExtensionArray):
        require_same(pd.DataFrame(found), pd.DataFrame(expected))
    elif isinstance(expected, float):
        np.testing.assert_allclose(found, expected)
    elif found != expected:
        raise AssertionError(f"{found!r:.60} is not {expected!r:.60}")


def measure(name: str, case: Case, repeat: int, given: dict[str, Given]) -> Timing:
    timing, answers = Timing(name), {}
    bodies = {"pandas": case.pandas, "polars": case.polars, "tamis": case.pandas}
    try:
        for step, body in bodies.items():
            if body is None:
                continue
            timing.seconds[step], result = best_of(repeat, body, given[step])
            if step != "polars":
                answers[step] = case.compared(result) if case.compared else result
        step = "comparing"
        require_same(answers["tamis"], answers["pandas"])
    except Exception as error:
        timing.problem = f"{step}: {type(error).__name__}: {' '.join(str(error).split()):.200}"
    return timing


def measure_all(chosen: dict[str, Case], size: float, repeat: int) -> Iterator[Timing]:
    for own_size in sorted({min(size, case.largest) for case in chosen.values()}):
        with tempfile.TemporaryDirectory() as folder:
            given = {name: Given(one, own_size, Path(folder)) for name, one in _LIBRARIES.items()}
            for name, case in chosen.items():
                if min(size, case.largest) == own_size:
                    label = name if own_size == size else f"{name} ({own_size:g} MB)"
                    yield measure(label, case, repeat, given)


def show(size: float, timings: list[Timing]) -> None:
    def row(label: str, cells: list[str], remark: str = "") -> None:
        print(f"{label:<44}", *(f"{cell:>9}" for cell in cells), remark, flush=True)

    print()
    row(f"{size:g} MB, in ms", [*_LIBRARIES, "ratio"])
    for timing in sorted(timings, key=lambda timing: timing.ratio):
        taken = (timing.seconds.get(name) for name in _LIBRARIES)
        cells = ["" if seconds is None else f"{1000 * seconds:.2f}" for seconds in taken]
        row(timing.name, [*cells, "" if timing.problem else times(timing.ratio)], timing.problem)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--size", type=float, nargs="+", default=[0.001, 100], metavar="MB", help="(0.001 100)")
    add("--only", nargs="+", default=[""], metavar="TEXT", help="cases with this in family/name")
    add("--repeat", type=int, default=3, metavar="N", help="calls per library (default 3)")
    args = parser.parse_args()
    if not (chosen := dict(cases(args.only))):
        parser.error("no case has such a name")
    if args.repeat < 1:
        parser.error("--repeat must be at least 1")
    failed = False
    for size in args.size:
        timings = list(measure_all(chosen, size, args.repeat))
        show(size, timings)
        failed |= any(timing.problem for timing in timings)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
