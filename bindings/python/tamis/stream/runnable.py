"""A stream with both ends closed."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Final, Generic, Literal, get_args

from tamis.stream import report
from tamis.stream._arguments import check_choice
from tamis.stream._blueprint import Blueprint, BlueprintOwner
from tamis.stream._checks import check_targets
from tamis.stream._types import MetricsLevel, Result, StreamOptions
from tamis.stream.runtime import NotUsed, Runtime, run_for_report
from tamis.stream.sink import Pick

if TYPE_CHECKING:
    from typing_extensions import Unpack

KeepMode = Literal["left", "right", "both", "none"]


class Keep:
    """Which end's result `run` gives: the source's is `NotUsed`, and the sink's a completion."""

    LEFT: Final = "left"
    RIGHT: Final = "right"
    BOTH: Final = "both"
    NONE: Final = "none"


class RunnableGraph(BlueprintOwner, Generic[Result]):
    """An immutable stream that is ready to run, any number of times."""

    __slots__ = ("_keep", "_pick", "_wiring")

    def __init__(self, blueprint: Blueprint, pick: Pick, keep: KeepMode = Keep.RIGHT) -> None:
        super().__init__(blueprint)
        check_choice("keep", keep, get_args(KeepMode))
        self._pick, self._keep, self._wiring = pick, keep, blueprint.wiring()
        check_targets(self._wiring.nodes)

    def run(self, runtime: Runtime | None = None, **options: Unpack[StreamOptions]) -> Result:
        """Starts the stream and returns at once. Without a runtime it gets one of its own."""
        if runtime is not None and not isinstance(runtime, Runtime):
            raise TypeError(f"a stream runs on a Runtime, not on a {type(runtime).__name__}")
        completion = (runtime or Runtime())._start(self._wiring, self._pick, options)
        kept: dict[str, Any] = {Keep.RIGHT: completion, Keep.BOTH: (NotUsed(), completion)}
        result: Result = kept.get(self._keep, NotUsed())
        return result

    def execution_report(self, metrics_level: MetricsLevel = "off") -> report.ExecutionReport:
        """How each node runs. Any level but "off" runs the stream, unfused, and writes nothing."""
        if metrics_level == "off":
            return report.without_metrics(self._wiring)
        return run_for_report(self._wiring, self._wiring, metrics_level, self._pick)
