"""What streams carry, for type checkers."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, TypedDict, final

from tamis.sinks import Sink

Element = int | float | str | tuple[Any, ...]
Backend = Literal["arrow_rust", "python", "auto"]
MetricsLevel = Literal["off", "counts", "timing", "stalls"]


class StreamOptions(TypedDict, total=False):
    """What every call that runs a stream takes."""

    #: Where bad records go, from every source and branch. Without it, the first fails the run.
    rejects: Sink | None
    #: More rejects than this fail the run. Below 1, it is a share of the records.
    max_errors: float | None
    #: Any level but "off" runs the stream unfused, for the completion's `execution_report()`.
    metrics_level: MetricsLevel


@final
class Batch:
    """In a type such as `Broadcast[Batch]`: rows with named columns, rather than elements."""


if TYPE_CHECKING:
    from typing_extensions import TypeVar
else:
    import typing

    def TypeVar(name, default=None, **options):
        """Before Python 3.13 only type checkers know of defaults."""
        return typing.TypeVar(name, **options)


#: What a stream carries.
T = TypeVar("T")
U = TypeVar("U")
In = TypeVar("In", contravariant=True)
Out = TypeVar("Out", covariant=True)
#: A sink's result.
M = TypeVar("M")
Result = TypeVar("Result", covariant=True)
E = TypeVar("E", bound=Element)
#: To a type checker, elements are ints unless something says otherwise.
Given = TypeVar("Given", default=int)
Other = TypeVar("Other", default=int)
Collected = TypeVar("Collected", bound=Element, default=Any)
Number = TypeVar("Number", bound=float, default=int)
