"""The types of the operators in `_operators`, on a class and on an instance. Never imported at
run time."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, Protocol, TypeVar, overload

import pyarrow as pa

from tamis._types import SchemaLike
from tamis.expr import Expr
from tamis.stream._types import Backend, Batch, E, Given, In, Out, Result, T, U
from tamis.stream.flow import BatchFlow, Flow
from tamis.stream.source import Source

OfFloats = TypeVar("OfFloats", covariant=True)


class _WithOperand(Protocol[Result, OfFloats]):
    @overload
    def __call__(self, n: int) -> Result: ...
    @overload
    def __call__(self, n: float) -> OfFloats: ...


class Arithmetic(Protocol):
    @overload
    def __get__(
        self, stream: None, owner: Any
    ) -> _WithOperand[Flow[int, int], Flow[float, float]]: ...
    @overload
    def __get__(
        self, stream: Source[int], owner: Any
    ) -> _WithOperand[Source[int], Source[float]]: ...
    @overload
    def __get__(
        self, stream: Source[float], owner: Any
    ) -> _WithOperand[Source[float], Source[float]]: ...
    @overload
    def __get__(
        self, stream: Flow[T, int], owner: Any
    ) -> _WithOperand[Flow[T, int], Flow[T, float]]: ...
    @overload
    def __get__(
        self, stream: Flow[T, float], owner: Any
    ) -> _WithOperand[Flow[T, float], Flow[T, float]]: ...


class _StartComparison(Protocol):
    def __call__(self, n: E) -> Flow[E, E]: ...


class _WithValue(Protocol[In, Result]):
    def __call__(self, n: In) -> Result: ...


class Comparison(Protocol):
    @overload
    def __get__(self, stream: None, owner: Any) -> _StartComparison: ...
    @overload
    def __get__(self, stream: Source[T], owner: Any) -> _WithValue[T, Source[T]]: ...
    @overload
    def __get__(self, stream: Flow[T, U], owner: Any) -> _WithValue[U, Flow[T, U]]: ...


class _StartMap(Protocol):
    def __call__(
        self, function: Callable[[Given], E], *, batch_size: int | None = None
    ) -> Flow[Given, E]: ...


class _ThenMap(Protocol[In, Out]):
    def __call__(
        self, function: Callable[[Out], E], *, batch_size: int | None = None
    ) -> Flow[In, E]: ...


class Map(Protocol):
    @overload
    def __get__(self, flow: None, owner: Any) -> _StartMap: ...
    @overload
    def __get__(self, flow: Flow[T, U], owner: Any) -> _ThenMap[T, U]: ...


class _StartFlatMap(Protocol):
    def __call__(
        self, function: Callable[[Given], Iterable[E]], *, batch_size: int | None = None
    ) -> Flow[Given, E]: ...


class _ThenFlatMap(Protocol[In, Out]):
    def __call__(
        self, function: Callable[[Out], Iterable[E]], *, batch_size: int | None = None
    ) -> Flow[In, E]: ...


class FlatMap(Protocol):
    @overload
    def __get__(self, flow: None, owner: Any) -> _StartFlatMap: ...
    @overload
    def __get__(self, flow: Flow[T, U], owner: Any) -> _ThenFlatMap[T, U]: ...


class _StartFilter(Protocol):
    def __call__(
        self, function: Callable[[Given], bool] | Expr, *, batch_size: int | None = None
    ) -> Flow[Given, Given]: ...


class _ThenFilter(Protocol[In, Out]):
    def __call__(
        self, function: Callable[[Out], bool] | Expr, *, batch_size: int | None = None
    ) -> Flow[In, Out]: ...


class Filter(Protocol):
    @overload
    def __get__(self, flow: None, owner: Any) -> _StartFilter: ...
    @overload
    def __get__(self, flow: Flow[T, U], owner: Any) -> _ThenFilter[T, U]: ...


class _StartSlice(Protocol):
    def __call__(self, n: int) -> Flow[Given, Given]: ...


class WithCount(Protocol[Result]):
    def __call__(self, n: int) -> Result: ...


class Slice(Protocol):
    @overload
    def __get__(self, flow: None, owner: Any) -> _StartSlice: ...
    @overload
    def __get__(self, flow: Flow[T, U], owner: Any) -> WithCount[Flow[T, U]]: ...


class Select(Protocol):
    @overload
    def __call__(self, columns: str | Iterable[str], *, backend: Backend = ...) -> BatchFlow: ...
    @overload
    def __call__(
        self, input_schema: pa.Schema, columns: str | Iterable[str], *, backend: Backend = ...
    ) -> BatchFlow: ...


class WithColumn(Protocol):
    @overload
    def __call__(
        self, name: str, expr: Any, *, replace: bool = ..., backend: Backend = ...
    ) -> BatchFlow: ...
    @overload
    def __call__(
        self,
        input_schema: pa.Schema,
        name: str,
        expr: Any,
        *,
        replace: bool = ...,
        backend: Backend = ...,
    ) -> BatchFlow: ...


class FilterRows(Protocol):
    @overload
    def __call__(self, expr: Expr, *, backend: Backend = ...) -> BatchFlow: ...
    @overload
    def __call__(
        self, input_schema: pa.Schema, expr: Expr, *, backend: Backend = ...
    ) -> BatchFlow: ...


class MapBatches(Protocol):
    def __call__(
        self, udf: Callable[[pa.RecordBatch], Any], *, output_schema: SchemaLike
    ) -> BatchFlow: ...


class Elements(Protocol):
    def __call__(self, name: str, of: type[E]) -> Flow[Batch, E]: ...
