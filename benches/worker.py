"""One engine on one case, cold and warm, in a fresh process: `worker.py CASE ENGINE INPUT [check]`.

Nothing here imports a library before the engine does, so peak memory is the engine's own.
"""

import json
import resource
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from case import Timed
from cases import CASES
from inputs import files_of


class WithoutPandas:
    """pyarrow would load pandas and numpy unasked, in the timed call."""

    def find_spec(self, name: str, *_: object) -> None:
        if name in ("numpy", "pandas"):
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)


def peak_bytes() -> int:
    if sys.platform != "linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    # On Linux ru_maxrss would include the parent's peak, which survives exec.
    status = Path("/proc/self/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024


def timed_call(prepare: Callable[..., Timed], *arguments: Any) -> tuple[float, Any]:
    """The seconds and the result of a call that is prepared anew."""
    timed = prepare(*arguments)
    start = time.perf_counter()
    result = timed()
    return time.perf_counter() - start, result


def main(name: str, library: str, path: str, check: str = "") -> None:
    case = CASES[name]
    engine = case.engines[library]
    if engine.python is None and not engine.uses_pandas:
        sys.meta_path.insert(0, WithoutPandas())
    seconds, result = timed_call(engine.prepare, Path(path))
    report = {"seconds": seconds, "peak": peak_bytes()}
    if not case.size and not case.cold_only:
        # The warm call has to make all of the result again, and its result is the one compared.
        if isinstance(result, Path):
            result.unlink()
        del result
        report["warm"], result = timed_call(engine.prepare, Path(path))
    if isinstance(result, Path):
        report["written"] = sum(file.stat().st_size for file in files_of(result))
    if engine.verify:
        engine.verify(result, Path(path))
    if check:
        from digest import digest

        report["digest"] = digest(engine.view(result))
    # A file, because some engines draw progress bars on stdout.
    Path("report.json").write_text(json.dumps(report))


if __name__ == "__main__":
    main(*sys.argv[1:])
