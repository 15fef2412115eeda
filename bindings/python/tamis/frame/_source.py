"""Native rows and values as a `Source`, which is how every frame is run."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from tamis import _native
from tamis.frame import _hints
from tamis.pipeline import RunOptions
from tamis.source import Source

if TYPE_CHECKING:
    import pyarrow as pa

    from tamis.frame.session import Session


class FrameSource(Source):
    """A frame's rows as the start of a pipeline."""

    _has_known_schema = True

    def __init__(self, frame: _native.Frame, session: Session) -> None:
        self._frame = frame
        self._session = session

    def _open(self) -> _native.Source:
        self._session._check_open()
        return self._frame.source()

    @contextlib.contextmanager
    def _running(self, options: RunOptions, is_shard: bool = False) -> Iterator[_native.Run]:
        with _hints.for_frames(), super()._running(options, is_shard) as run:
            yield run


def native_frame(
    rows: _native.Rows, names: Sequence[str], values: Sequence[_native.Value], session: Session
) -> _native.Frame:
    session._check_open()
    return _native.Frame(rows, list(zip(names, values, strict=True)), session._settings)


def by_position(
    rows: _native.Rows, values: Sequence[_native.Value], session: Session
) -> FrameSource:
    """A source whose columns are named "0", "1" and so on."""
    names = [str(number) for number in range(len(values))]
    return FrameSource(native_frame(rows, names, values, session), session)


def types(
    rows: _native.Rows, values: Sequence[_native.Value], session: Session
) -> list[pa.DataType]:
    """The exact types, which can cost a pass over the input."""
    if not values:
        return []
    return list(by_position(rows, values, session).schema(threads=session.threads).types)
