"""Gives a plan's rows to Python a batch at a time, and takes the results back."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from tamis.frame import _in_memory, _run
from tamis.frame._calls.call import Call
from tamis.frame._changes import Watch
from tamis.frame._chunks import pandas_chunks
from tamis.frame._plan import Column, Plan

if TYPE_CHECKING:
    import pandas as pd


def _numbered(plan: Plan, columns: Sequence[Column]) -> Iterator[pd.DataFrame]:
    """These columns, labelled by position, in batches that have rows."""
    plain = plan.replace(
        columns=list(map(Column.named, columns, itertools.count())), column_names=(None,)
    )
    return filter(len, pandas_chunks(plain))


def batches(plan: Plan, columns: Sequence[Column]) -> Iterator[pd.DataFrame]:
    """The values of these columns, in the dtypes of the whole and without the labels of rows."""
    return _numbered(plan.renumbered(), columns)


def labelled_batches(
    plan: Plan, extras: Sequence[Column] = ()
) -> Iterator[tuple[pd.DataFrame, list[Any]]]:
    """The plan's columns with all labels, and beside them each of `extras` as an array."""
    header = _run.column_index(plan)
    for batch in _numbered(plan, [*extras, *plan.columns]):
        front = [batch.pop(at).to_numpy() for at in range(len(extras))]
        yield batch.set_axis(header, axis=1), front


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


def lined_up(
    plan: Plan, results: pd.Series | pd.DataFrame, call: Call, reason: object, inputs: Watch
) -> Plan:
    """The rows of `plan` with the columns of `results`, whose labels are positions in it.

    A row that has no result gets nulls. `reason` says why the function was not compiled, and
    `inputs` are what it was given.
    """
    held = _in_memory.of_pandas(results, plan.session)
    source, at = held.replace(index=held.row_labels), plan.position()
    found = inputs.guarded(plan, [plan.lookup([at], source, one) for one in held.columns])
    found = [call.not_compiled(plan, one, reason) for one in found]
    return plan.replace(columns=found, column_names=held.column_names)


def held(plan: Plan, results: pd.Series | pd.DataFrame, call: Call, reason: object) -> Plan:
    """Results that have rows of their own, in the session of `plan`."""
    made = _in_memory.of_pandas(results, plan.session)
    return made.map_columns(lambda one: call.not_compiled(made, one, reason))
