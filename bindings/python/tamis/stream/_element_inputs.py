"""The nodes that a stream of elements starts from."""

from __future__ import annotations

import itertools
import operator
import reprlib
import time
from collections.abc import (
    Iterable,
    Iterator,
    MutableMapping,
    MutableSequence,
    MutableSet,
    Sequence,
)
from typing import Any

from tamis._replay import Replay
from tamis.stream._arguments import fits_64_bits
from tamis.stream._wiring import Node
from tamis.stream.errors import BuildError

_MOST_IN_LIST = 4096
_PROMPT_SECONDS = 0.01


def of_range(start: int, stop: int | None, step: int) -> Node:
    given = (0, start, step) if stop is None else (start, stop, step)
    start, stop, step = map(operator.index, given)
    if not step:
        raise BuildError("the step of a range cannot be 0")
    if not all(map(fits_64_bits, (start, stop, step))):
        raise BuildError(f"range({start}, {stop}, {step}) does not fit 64-bit integers")
    shown = f"range({start}, {stop}{f', {step}' if step != 1 else ''})"
    return Node("range", (start, stop, step), shown=shown, inlets=0, gives="elements")


def of_iterable(values: Iterable[Any]) -> Node:
    if isinstance(values, range) and all(
        map(fits_64_bits, (values.start, values.stop, values.step))
    ):
        return of_range(values.start, values.stop, values.step)
    if not isinstance(values, Iterable):
        raise TypeError(f"from_iter takes an iterable, not a {type(values).__name__}")
    shown = f"from_iter(<{type(values).__name__}>)"
    if isinstance(values, MutableSequence | MutableSet | MutableMapping):
        values = list(values)
    elif not isinstance(values, Sequence) and not hasattr(type(values), "__array__"):
        # It may give its elements only once, as a progress bar around a generator does.
        values = Replay(_in_growing_lists(values))
    return Node("iter", values, shown=shown, inlets=0, gives="elements", calls_python=True)


def of_one(value: Any) -> Node:
    return Node("iter", [value], shown=f"single({reprlib.repr(value)})", inlets=0, gives="elements")


def _in_growing_lists(values: Iterable[Any]) -> Iterator[list[Any]]:
    """Lists that double in size while they fill quickly, so that a slow element is not delayed."""
    remaining, size = iter(values), 1
    while True:
        some: list[Any] = []
        began = time.monotonic()
        try:
            some.extend(itertools.islice(remaining, size))
        except Exception:
            # The elements before a failure come first, since a `take` may want no more.
            yield some
            raise
        is_last, is_prompt = len(some) < size, time.monotonic() - began < _PROMPT_SECONDS
        yield some
        if is_last:
            return
        size = min(2 * size, _MOST_IN_LIST) if is_prompt else 1
