"""Gives a plan's rows to Python a batch at a time, and takes the results back."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from tamis.frame import _in_memory, _kinds, _run, _source
from tamis.frame._calls.call import Call
from tamis.frame._plan import Column, Plan, labels, values

if TYPE_CHECKING:
    import pandas as pd

BATCH_ROWS = 1 << 17


def batches(plan: Plan, columns: Sequence[Column]) -> Iterator[pd.DataFrame]:
    """These columns, named by position. Every batch has rows, and the dtypes of the whole."""
    import pyarrow as pa

    source = _source.by_position(plan.rows, values(columns), plan.session)
    with source.to_batches(BATCH_ROWS, **_run.run_options(plan)) as reader:
        tables = (pa.table(batch) for batch in reader if batch.num_rows)
        first = list(itertools.islice(tables, 2))
        dtypes = _dtypes_that_vary(plan, columns, reader.schema) if len(first) > 1 else {}
        for table in itertools.chain(first, tables):
            batch = _run.wrap(table, columns)
            yield batch.astype(dtypes) if dtypes else batch


def _dtypes_that_vary(plan: Plan, columns: Sequence[Column], schema: Any) -> dict[str, Any]:
    """A null in any batch makes floats of the integers in all, and objects of the booleans."""
    unsure = {
        field.name: column
        for field, column in zip(schema, columns, strict=True)
        if _kinds.of_type(field.type) in ("int", "bool") and column.categories is None
    }
    return dict(zip(unsure, _run.dtypes(plan.with_columns(unsure.values())), strict=True))


def labelled_batches(
    plan: Plan, extras: Sequence[Column] = ()
) -> Iterator[tuple[pd.DataFrame, list[Any]]]:
    """The plan's columns under their labels, and beside them each of `extras` as an array."""
    import pandas as pd

    levels = plan.row_labels if plan.index or plan.numbering.exists else ()
    header = _run.column_index(plan)
    for batch in batches(plan, [*extras, *levels, *plan.columns]):
        front = [batch.pop(name) for name in batch.columns[: len(extras) + len(levels)]]
        if len(levels) == 1:
            batch.index = pd.Index(front[-1].array, name=levels[0].label)
        elif levels:
            batch.index = pd.MultiIndex.from_arrays(front[len(extras) :], names=labels(levels))
        batch.columns = header
        yield batch, [one.to_numpy() for one in front[: len(extras)]]


def has_rows(plan: Plan) -> bool:
    return bool(_run.count(plan.slice(0, 1)))


def inferred(results: list[Any], given: Any = None) -> pd.Series:
    """Results in the dtype that pandas finds for them. `given` is the dtype of the input."""
    import pandas as pd

    if not results:
        return pd.Series([], dtype=given)
    if getattr(given, "na_value", None) is pd.NA:
        with_na = pd.array(pd.Series(results, dtype=object).to_numpy())
        is_text = isinstance(with_na.dtype, pd.StringDtype)
        if is_text if isinstance(given, pd.StringDtype) else with_na.dtype.kind in "biuf":
            return pd.Series(with_na)
    return pd.Series(results)


def lined_up(plan: Plan, results: pd.Series | pd.DataFrame, call: Call, reason: object) -> Plan:
    """The rows of `plan` with the columns of `results`, whose labels are positions in it.

    A row that has no result gets nulls. `reason` says why the function was not compiled.
    """
    held = _in_memory.of_pandas(results, plan.session)
    source, at = held.replace(index=held.row_labels), plan.position()
    found = [
        call.not_compiled(plan, plan.lookup([at], source, one), reason) for one in held.columns
    ]
    return plan.replace(columns=found, column_names=held.column_names)


def held(plan: Plan, results: pd.Series | pd.DataFrame, call: Call, reason: object) -> Plan:
    """Results that have rows of their own, in the session of `plan`."""
    made = _in_memory.of_pandas(results, plan.session)
    return made.map_columns(lambda one: call.not_compiled(made, one, reason))
