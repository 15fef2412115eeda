"""What a benchmark is: an input, and the engines that each do the same job on it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from inputs import Input

Timed = Callable[[], Any]


@dataclass(frozen=True)
class Engine:
    """One library's way to do a case's job. Both functions run in a scratch directory."""

    # Imports and configures, then returns the call to time. A call that writes a file
    # returns its path. The warm call is prepared anew, so it shares no object with the first.
    prepare: Callable[[Path], Timed]
    # Turns the call's result into what is compared, after time and memory are read.
    view: Callable[[Any], Any] = lambda result: result
    # Why this engine cannot give the right answer; it is then shown but not compared.
    wrong: str = ""
    # Replaces the case's input.
    input: Input | None = None
    # A slow peer reads an input of this share of the size, and is compared by its rate.
    # Its answer is then no other's, so it needs `verify`.
    share: float = 1
    # Given the call's result and the input, raises unless it is right. For where no peer can tell.
    verify: Callable[[Any, Path], None] | None = None
    # The interpreter of another environment, for a library that cannot share this one.
    python: Path | None = None
    # Otherwise pandas and numpy cannot be imported.
    uses_pandas: bool = False


@dataclass(frozen=True)
class Case:
    name: str
    input: Input
    # "tamis" is what is measured. "tamis-..." is a control: Tamis called in another way.
    engines: Mapping[str, Engine]
    note: str = ""
    # A fixed size in MB, for a case that measures memory. Its input is deleted afterwards.
    size: int | None = None
    # For a case whose second call in a process would not be the same job.
    cold_only: bool = False
