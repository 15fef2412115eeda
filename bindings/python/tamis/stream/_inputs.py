"""The nodes that a stream of elements starts from."""

from __future__ import annotations

import itertools
import operator
import reprlib
import threading
from collections.abc import Iterable, Iterator, MutableMapping, MutableSequence, MutableSet
from typing import Any

from tamis.stream._arguments import fits_64_bits
from tamis.stream._wiring import Node
from tamis.stream.errors import BuildError, StreamError

_MOST_REMEMBERED = 100_000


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
        raise TypeError(f"from_iter takes an iterable, not {reprlib.repr(values)}")
    shown = f"from_iter(<{type(values).__name__}>)"
    if isinstance(values, Iterator):
        values = _Remembered(values)
    elif isinstance(values, MutableSequence | MutableSet | MutableMapping):
        values = list(values)
    return Node("iter", values, shown=shown, inlets=0, gives="elements", calls_python=True)


def of_one(value: Any) -> Node:
    return Node("iter", [value], shown=f"single({reprlib.repr(value)})", inlets=0, gives="elements")


class _Remembered:
    """An iterator whose start is kept for later runs. One that needs more of it fails."""

    def __init__(self, values: Iterator[Any]) -> None:
        self._values = values
        self._rest_is_unclaimed = threading.Lock()
        self._start: list[Any] = []
        self._end: BaseException | None = None
        self._lock = threading.Lock()

    def __iter__(self) -> Iterator[Any]:
        return itertools.chain.from_iterable(self._parts())

    def _parts(self) -> Iterator[Iterable[Any]]:
        # One more than the limit is read, to see whether the iterator ends just there.
        yield self._replay(_MOST_REMEMBERED + 1)
        if self._end is not None:
            return
        if not self._rest_is_unclaimed.acquire(blocking=False):
            raise StreamError(
                f"an iterator can be read only once past its first {_MOST_REMEMBERED:,} elements",
                hint="give from_iter a list, or an object whose __iter__ starts anew",
            )
        yield self._values

    def _replay(self, count: int) -> Iterator[Any]:
        for position in range(count):
            if position == len(self._start) and not self._reach(position):
                return
            yield self._start[position]

    def _reach(self, position: int) -> bool:
        """Whether there is such an element. An iterator that failed fails every run there."""
        with self._lock:
            if position == len(self._start) and self._end is None:
                try:
                    self._start.append(next(self._values))
                except BaseException as end:
                    self._end = end
        if position < len(self._start):
            return True
        if self._end is None or isinstance(self._end, StopIteration):
            return False
        raise self._end
