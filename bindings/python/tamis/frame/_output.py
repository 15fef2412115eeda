"""The methods that run a frame and return its rows or its plan."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Any, NamedTuple

from tamis.frame import _in_memory, _run, _source
from tamis.frame._arguments import check_choice, unsupported
from tamis.frame._axes import level_names
from tamis.frame._base import as_frame
from tamis.frame._ordering import Ordering
from tamis.frame._plan import Column, Plan, labels, values
from tamis.pipeline import Report, RunOptions
from tamis.sinks import JSONSink, ParquetSink, Sink, Target

if TYPE_CHECKING:
    import polars as pl
    import pyarrow as pa
    from typing_extensions import Self, Unpack

    from tamis import _native


class ProfileResult(NamedTuple):
    """Measurements of one run."""

    #: Seconds on the clock.
    latency: float
    #: Seconds of work by all threads of the process.
    cpu_time: float
    rows_returned: int
    #: The plan that ran.
    raw: str


def _written(plan: Plan) -> list[Column]:
    """The columns of a file or an Arrow table: first the declared index, and all named by text."""
    index = map(Column.named, plan.index, level_names(plan)) if plan.index else ()
    # `set_index(drop=False)` leaves one column in both places.
    front = [
        level
        for level in index
        if not any(level.label == one.label and level.value is one.value for one in plan.columns)
    ]
    columns = [
        one.named("0" if one.label is None else str(one.label)) for one in (*front, *plan.columns)
    ]
    if len(set(names := labels(columns))) < len(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise ValueError(f"two columns would be written as {repeated!r}; rename one of them")
    return columns


class Output(Ordering):
    """Each of these takes the options of a pipeline's terminal, such as `progress=`."""

    _last_collected: tuple[Plan, Any] | None = None

    def _native_frame(self) -> _native.Frame:
        columns = _written(self._plan)
        names = [str(one.label) for one in columns]
        return _source.native_frame(self._plan.rows, names, values(columns), self._plan.session)

    def _as_source(self) -> _source.FrameSource:
        return _source.FrameSource(self._native_frame(), self._plan.session)

    def collect(self, **options: Unpack[RunOptions]) -> Any:
        """The result as pandas' DataFrame or Series."""
        frame = _run.to_pandas(self._plan, options)
        if self.ndim == 2:
            return frame
        series = frame.iloc[:, 0]
        series.name = self._plan.columns[0].label
        return series

    to_pandas = collect

    def _collected(self) -> Any:
        """Kept while the plan stays, since pandas asks for one attribute at a time."""
        plan = self._plan
        if self._last_collected is None or self._last_collected[0] is not plan:
            self._last_collected = plan, self.collect()
        return self._last_collected[1]

    def head(self, n: int = 5, *, count: int | None = None) -> Any:
        """The first rows, in pandas. `limit` is the lazy form."""
        return self._first_rows(n if count is None else count).collect()

    def tail(self, n: int = 5) -> Any:
        """The last rows, in pandas."""
        return self._last_rows(n).collect()

    def _without_labels(self) -> Any:
        """Collected for its values alone. Labels would keep a filter out of the scan."""
        return self._of(self._plan.renumbered()).collect()

    def to_numpy(self, *args: Any, **kwargs: Any) -> Any:
        return self._without_labels().to_numpy(*args, **kwargs)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return self.to_numpy(dtype=dtype, copy=bool(copy))

    @property
    def values(self) -> Any:
        return self._without_labels().values

    def to_dict(self, *args: Any, **kwargs: Any) -> Any:
        return self.collect().to_dict(*args, **kwargs)

    def to_string(self, *args: Any, **kwargs: Any) -> Any:
        return self.collect().to_string(*args, **kwargs)

    def to_arrow(self, **options: Unpack[RunOptions]) -> pa.Table:
        return self._as_source().to_arrow(**_run.run_options(self._plan, options))

    def to_polars(self, **options: Unpack[RunOptions]) -> pl.DataFrame:
        return self._as_source().to_polars(**_run.run_options(self._plan, options))

    def to_arrow_batches(
        self, batch_size: int | None = None, **options: Unpack[RunOptions]
    ) -> pa.RecordBatchReader:
        """A streaming reader."""
        return self._as_source().to_batches(batch_size, **_run.run_options(self._plan, options))

    def __arrow_c_stream__(self, requested_schema: object | None = None) -> object:
        return self.to_arrow_batches().__arrow_c_stream__(requested_schema)

    def write(self, sink: Sink, **options: Unpack[RunOptions]) -> Report:
        """Streams every row to any sink."""
        frame = self._native_frame()
        frame = frame.for_json() if isinstance(sink, JSONSink) else frame
        source = _source.FrameSource(frame, self._plan.session)
        return source.write(sink, **_run.run_options(self._plan, options))

    def persist(self, name: str | None = None, **options: Unpack[RunOptions]) -> Self:
        """Runs now and keeps the rows in memory. With a name, the session's SQL can read them."""
        plan = self._plan
        front = () if plan.first_number == 0 else plan.row_labels
        columns = [*front, *plan.columns]
        kept = _in_memory.of_lists(
            plan.session, _run.table(plan, columns, options).columns, labels(columns)
        )
        moved = [
            new._replace(
                dtype=old.categories.settled() if old.categories else old.dtype,
                read_with_none=new.value if old.read_with_none is old.value else None,
            )
            for old, new in zip(columns, kept.columns, strict=True)
        ]
        numbered = plan.with_new_rows(
            kept.rows, (lambda: moved[0]) if front and not plan.index else None
        )
        result = self._of(
            numbered.replace(index=moved[: len(plan.index)], columns=moved[len(front) :])
        )
        if name is not None:
            plan.session.register(name, as_frame(result._plan))
        return result

    def explain(self, mode: str = "all") -> str:
        """The "logical", "optimized" or "physical" plan, or "all". "analyze" runs it as well."""
        stages = ("logical", "optimized", "physical")
        if mode in ("json", "sql"):
            unsupported(f"explain({mode!r})")
        check_choice("mode", mode, "all", *stages, "analyze")
        if mode == "all":
            return "\n\n".join(f"== {stage} ==\n{self.explain(stage).rstrip()}" for stage in stages)
        with self._as_source()._running(_run.run_options(self._plan)) as run:
            return self._native_frame().explain(mode, run)

    def explain_write(self, path: Target, *, compression: str | None = "snappy") -> str:
        """What `write_parquet` would run. Nothing is written."""
        return f"write: {ParquetSink(path, compression)!r}\n{self.explain('physical')}"

    def profile(self) -> ProfileResult:
        """Runs the frame, discards its rows, and measures that."""
        plan = self.explain("physical")
        clock, work = time.perf_counter(), time.process_time()
        rows = sum(batch.num_rows for batch in self.to_arrow_batches())
        return ProfileResult(time.perf_counter() - clock, time.process_time() - work, rows, plan)
