"""The base of every source, and the way to write one in Python."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

from tamis import _arrow, _native
from tamis._types import SchemaLike, native_schema
from tamis.errors import TamisError
from tamis.pipeline import Pipeline, origin_of
from tamis.stages import Spec

_DICTS_PER_BATCH = 2048
#: What a source keeps of the native module, and makes again after it is unpickled.
_NATIVE_PARTS = ("_opened", "_files")


class ScanPlan(NamedTuple):
    """What a pipeline needs of a source, which may ignore any of it: Tamis applies it anyway."""

    #: The columns that are read; None for all.
    columns: list[str] | None = None
    #: `(column, op, value)` that every row must pass, with `op` one of `== < <= > >=`. Null passes
    #: none, and text compares by code point.
    filters: tuple[tuple[str, str, Any], ...] = ()
    #: No more than this many rows are needed.
    limit: int | None = None


class Source(Pipeline):
    """A pipeline with no stages.

    A subclass implements `read`. If it also declares its `columns`, it is offered each run's
    `ScanPlan`, and says with `accept` which parts it takes.
    """

    #: Whether a run goes on until `_stop` is called.
    _endless = False
    #: Whether a stream may ask for its exact schema while it is being built.
    _has_known_schema = False
    #: The pipeline or frame whose rows it passes on, if any.
    _wrapped: object = None
    #: Whether it has been cut from a larger input.
    _is_part = False

    def __init__(self) -> None:
        pass

    def columns(self) -> SchemaLike | None:
        """A `pyarrow.Schema` or a dict of names and types; None to have them inferred."""
        return None

    def accept(self, plan: ScanPlan) -> ScanPlan:
        """The parts of `plan` that `read` will apply. By default, none."""
        return ScanPlan()

    def read(self, plan: ScanPlan) -> Iterable[Any]:
        """Dicts, or Arrow batches or tables, for the plan that `accept` returned.

        A `ParseError` among them is a bad record, whose `text` is kept with any rejects.
        It is called anew for each run, and may be called more than once in one.
        """
        raise NotImplementedError(f"{type(self).__name__} must implement read(plan)")

    @property
    def _source(self) -> Source:
        return self

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in _NATIVE_PARTS}

    def _open(self) -> _native.Source:
        return _native.Source.of_python(SourceAdapter(self), {})

    def _paths(self) -> list[str]:
        return []

    def _shards(self, most: int, lasting: bool) -> AbstractContextManager[list[Source]]:
        """Sources of consecutive parts of the rows, for one that is not cut natively.

        Inside the context they read one version of the input, or they or the context raise.
        `lasting` ones also do so after it.
        """
        return nullcontext([])

    def _stop(self) -> None:
        """Asks an endless source to end, so that its run commits what it has read."""

    def _native_source(self) -> _native.Source:
        """File sources keep theirs, which remembers its survey and what it read of a pipe."""
        kept: _native.Source | None = vars(self).get("_opened")
        return kept or self._open()

    def _native_pipeline(self, specs: Sequence[Spec]) -> _native.Pipeline:
        return _native.Pipeline(self._native_source(), specs)


class SourceAdapter:
    """A `Source` with the methods that `_native.Source.of_python` calls.

    An `offer` is the parts of a `ScanPlan`, or nothing to ask for every row and column.
    """

    def __init__(self, source: Source) -> None:
        self._source = source
        self.name = repr(source)
        inner = _innermost(source)
        is_native = inner is not source and type(inner).read is Source.read
        self.inner = inner._native_source() if is_native else None
        self.files = [] if is_native else inner._paths()

    def columns(self) -> Any:
        declared = self._source.columns()
        if declared is None:
            return None
        return _arrow.schema(declared)

    def _accepted(self, offer: tuple[Any, ...]) -> ScanPlan:
        if not offer:
            return ScanPlan()
        columns, filters, limit = offer
        return self._source.accept(ScanPlan(columns, tuple(filters), limit))

    def read(self, *offer: Any) -> Iterator[Any]:
        yield from _in_pieces(self._source.read(self._accepted(offer)))

    def explain(self, *offer: Any) -> list[str]:
        plan = self._accepted(offer)
        taken = [] if plan.columns is None else ["the columns"]
        taken += [f"{name} {op} {value!r}" for name, op, value in plan.filters]
        taken += [] if plan.limit is None else [f"limit {plan.limit}"]
        return [f"source: {self.name}, which takes {', '.join(taken) or 'none of the plan'}"]


def _innermost(source: Source) -> Source:
    """The source that reads the files, where one only passes on a pipeline's or a frame's rows."""
    wrapped = origin_of(source._wrapped)
    return source if wrapped is None else _innermost(wrapped._source)


def _in_pieces(items: Iterable[Any]) -> Iterator[Any]:
    """Gathers consecutive dicts into lists. Arrow data and errors pass through one by one."""
    for is_piece, group in itertools.groupby(items, _is_piece):
        if is_piece:
            yield from group
        else:
            yield from _in_lists(group)


def _is_piece(item: Any) -> bool:
    if type(item) is dict:
        return False
    return hasattr(item, "__arrow_c_stream__") or isinstance(item, TamisError)


def _in_lists(rows: Iterable[Any]) -> Iterator[list[Any]]:
    # Copied, since a generator may yield one dict again and again.
    copies = (row.copy() if type(row) is dict else row for row in rows)
    while some := list(itertools.islice(copies, _DICTS_PER_BATCH)):
        yield some


def _is_iterable(rows: object) -> bool:
    return isinstance(rows, Iterable) or hasattr(rows, "__getitem__")


class IterSource(Source):
    """Rows from an iterable of dicts. A key that any of them has is a column.

    Anything but a sequence may give its rows only once, so they are kept for later runs, on disk
    if need be.
    """

    def __init__(
        self, rows: Iterable[Mapping[str, Any]], *, schema: SchemaLike | None = None
    ) -> None:
        if isinstance(rows, Mapping | str | bytes) or not _is_iterable(rows):
            raise TypeError(f"IterSource takes an iterable of dicts, not a {type(rows).__name__}")
        self._rows: Iterable[Any] = rows
        self._wrapped = rows
        self._options = {"schema": None if schema is None else native_schema(schema)}
        if not isinstance(rows, Sequence):
            from tamis._replay import Replay

            self._rows = Replay(_in_pieces(rows))

    def read(self, plan: ScanPlan) -> Iterable[Any]:
        return self._rows

    def _reads_once(self) -> bool:
        return not isinstance(self._rows, Sequence)

    def _open(self) -> _native.Source:
        return _native.Source.of_python(SourceAdapter(self), self._options)

    def _native_pipeline(self, specs: Sequence[Spec]) -> _native.Pipeline:
        if not specs or specs[0][0] != "process" or self._options["schema"] is not None:
            return super()._native_pipeline(specs)
        # A model or a hook comes first, and gets the dicts without a trip through Arrow.
        _, processor, _ = specs[0]
        read = SourceAdapter(self).read
        pipeline: _native.Pipeline = processor.pipeline_over_dicts(repr(self), read, specs)
        return pipeline
