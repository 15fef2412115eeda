"""A frame as the source of a pipeline: to write it, keep it, explain it or measure it."""

from __future__ import annotations

import json
import time
from typing import TYPE_CHECKING, Any, NamedTuple

from tamis.frame import _fallback, _in_memory, _objects, _run, _source
from tamis.frame._arguments import check_choice, unsupported
from tamis.frame._axes import level_names
from tamis.frame._plan import Column, Plan, labels, values
from tamis.pipeline import Report, RunOptions
from tamis.sinks import CSVSink, JSONSink, Sink

if TYPE_CHECKING:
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
    #: The rows that were read of files and tables, in all passes.
    rows_scanned: int = 0
    #: What each call that fell back to pandas was.
    fallbacks: tuple[str, ...] = ()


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


def native_frame(plan: Plan) -> _native.Frame:
    """The columns as they may leave the frame, which the codes of objects must not."""
    columns = [
        one.mixed.of_one_type(plan, one, "Arrow, SQL or a typed file") if one.mixed else one
        for one in _written(plan)
    ]
    return _named(plan, columns)


def _named(plan: Plan, columns: list[Column]) -> _native.Frame:
    names = [str(one.label) for one in columns]
    return _source.native_frame(plan.rows, names, values(columns), plan.session)


def as_source(plan: Plan) -> _source.FrameSource:
    return _source.FrameSource(native_frame(plan), plan.session)


def write(plan: Plan, sink: Sink, options: RunOptions) -> Report:
    if isinstance(sink, CSVSink):
        plan = plan.replace(
            index=[_objects.as_text(plan, one) for one in plan.index],
            columns=[_objects.as_text(plan, one) for one in plan.columns],
        )
    frame = native_frame(plan)
    frame = frame.for_json() if isinstance(sink, JSONSink) else frame
    return _source.FrameSource(frame, plan.session).write(sink, **_run.run_options(plan, options))


def persist(plan: Plan, options: RunOptions) -> Plan:
    """The same rows, computed now and held in memory."""
    front = () if plan.first_number == 0 else plan.row_labels
    columns = [*front, *plan.columns]
    kept = _in_memory.holding(plan.session, _run.table(plan, columns, options), columns)
    moved = [
        one._replace(dtype=one.categories.settled()) if one.categories else one
        for one in kept.columns
    ]
    numbered = plan.with_new_rows(
        kept.rows, (lambda: moved[0]) if front and not plan.index else None
    )
    return numbered.replace(index=moved[: len(plan.index)], columns=moved[len(front) :])


def explain(plan: Plan, mode: str) -> str:
    stages = ("logical", "optimized", "physical")
    if mode == "sql":
        unsupported(f"explain({mode!r})")
    check_choice("mode", mode, "all", *stages, "analyze", "json")
    if mode == "all":
        return "\n\n".join(f"== {stage} ==\n{explain(plan, stage).rstrip()}" for stage in stages)
    if mode == "json":
        return json.dumps({stage: _as_tree(explain(plan, stage)) for stage in stages}, indent=2)
    frame = _named(plan, _written(plan))
    with _source.FrameSource(frame, plan.session)._running(_run.run_options(plan)) as run:
        return frame.explain(mode, run)


def _as_tree(text: str) -> list[dict[str, Any]]:
    """Each line as its "step" and "detail", with the lines that are indented under it."""
    top: list[dict[str, Any]] = []
    open_lists = [(-1, top)]
    for line in filter(str.strip, text.splitlines()):
        depth = len(line) - len(line.lstrip())
        while open_lists[-1][0] >= depth:
            open_lists.pop()
        step, _, detail = line.strip().partition(": ")
        children: list[dict[str, Any]] = []
        open_lists[-1][1].append({"step": step, "detail": detail, "children": children})
        open_lists.append((depth, children))
    return top


def profile(plan: Plan) -> ProfileResult:
    text = explain(plan, "physical")
    source = _source.FrameSource(_named(plan, _written(plan)), plan.session)
    clock, work = time.perf_counter(), time.process_time()
    with source._giving_rows(_run.run_options(plan)) as run:
        for _ in iter(source._to_native().to_batches(run, None).read, None):
            pass
    seconds = time.perf_counter() - clock, time.process_time() - work
    notes = (line.partition(_fallback.NOTE) for line in text.splitlines())
    fallbacks = tuple(call for before, note, call in notes if note and not before)
    return ProfileResult(
        *seconds, run.counts()["rows_written"], text, run.rows_scanned(), fallbacks
    )
