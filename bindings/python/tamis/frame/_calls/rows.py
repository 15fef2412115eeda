"""A function of each row, as in `apply(axis=1)`."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING, Any

from tamis._lambdas.cells import uses_of_row
from tamis._lambdas.refusals import NotCompiled
from tamis.frame import _dtypes, _kinds, _run
from tamis.frame._calls import batches, formulas
from tamis.frame._calls.call import Call, calling, collected, has_parts
from tamis.frame._calls.compiled import Cells, compiled
from tamis.frame._changes import Watch
from tamis.frame._plan import Column, Plan, labels
from tamis.frame._wrapping import is_lazy

if TYPE_CHECKING:
    import pandas as pd

_NEEDS_ORDER = "apply with a function that is not compiled"


class _Fields(dict[str, Any]):
    """Stands for the row where a function only looks up labels. It is far cheaper than a Series."""

    __getattribute__ = dict.__getitem__


def of_rows(plan: Plan, call: Call, raw: bool, result_type: str | None) -> Column | Plan:
    """One result for each row, or a plan with a column for each of their parts."""
    is_plain = not raw and result_type != "broadcast"
    if is_plain:
        with contextlib.suppress(NotCompiled):
            return formulas.across(plan, call).named(None)
    reason, fields = "it uses the row as a whole", _fields(plan, call) if is_plain else None
    if fields is None:
        plan.require_order(_NEEDS_ORDER)
        inputs = Watch(plan, _run.shown_columns(plan))
        results = _of_whole_rows(plan, call, raw)
    else:
        [found] = compiled(plan, call, [fields])
        if isinstance(found, Column):
            return found
        reason = found
        plan.require_order(_NEEDS_ORDER)
        inputs = Watch(plan, fields.columns)
        parts = map(fields.run, batches.batches(plan, fields.columns))
        results = [result for part in parts for result in part]
    if results and is_lazy(results[0]):
        results = list(map(collected, results))
    if not results:
        return _of_no_rows(plan, call, result_type)
    shaped = _shaped(plan, results, raw, result_type)
    made = batches.lined_up(plan, shaped, call, reason, inputs)
    return made if shaped.ndim == 2 else made.columns[0]


def _fields(plan: Plan, call: Call) -> Cells | None:
    """The cells that the function looks up, if it has no other use for the row."""
    import pandas as pd

    uses = uses_of_row(call.function)
    if uses is None or len(plan.column_names) > 1:
        return None
    if any(name.startswith("_") or hasattr(pd.Series, name) for name in uses.attributes):
        return None
    names = list(dict.fromkeys([*uses.keys, *uses.attributes]))
    if not names or not all(map(plan.has, names)) or len(columns := plan.find(names)) > len(names):
        return None
    if (common := _common_dtype(plan)) is None:
        return None
    if common == "float64":
        columns = [plan.apply(lambda x: x.cast(float), one) for one in columns]
    function = call.bound

    def run(batch: pd.DataFrame) -> list[Any]:
        cells = [one.tolist() if common == "object" else one.to_numpy() for _, one in batch.items()]
        with calling():
            return [function(_Fields(zip(names, row))) for row in zip(*cells)]  # noqa: B905

    return Cells(columns, run, is_row=True, has_numpy_scalars=common != "object")


def _common_dtype(plan: Plan) -> str | None:
    """The dtype of a row, if it is one of the usual three."""
    if _dtypes.is_nullable(*plan.columns):
        return None
    if any(_kinds.guessed_kind(one) == "text" for one in plan.columns):
        return "object"
    found = set(map(str, _run.dtypes(plan)))
    if found <= {"int64", "float64"}:
        return "float64" if "float64" in found else "int64"
    has_others = any(name.startswith(("bool", "object", "str", "date", "time")) for name in found)
    return "object" if has_others and not found.isdisjoint(("int64", "float64")) else None


def dtype_of_values(plan: Plan) -> Any:
    """numpy's dtype for an array of all the columns."""
    import pandas as pd

    empty = {at: pd.Series(dtype=dtype) for at, dtype in enumerate(_run.dtypes(plan))}
    return pd.DataFrame(empty).to_numpy().dtype


def _of_whole_rows(plan: Plan, call: Call, raw: bool) -> list[Any]:
    import pandas as pd

    function, results = call.bound, []

    def record(row: Any) -> None:
        result = collected(function(row))
        # pandas fills one Series anew for each row, and the function may return that.
        results.append(result.copy() if isinstance(result, pd.Series) else result)

    if not plan.columns:
        return []
    for batch, _ in batches.labelled_batches(plan):
        with calling():
            if raw:
                results += map(function, batch.to_numpy())
            else:
                batch.apply(record, axis=1)
    return results


def _shaped(
    plan: Plan, results: list[Any], raw: bool, result_type: str | None
) -> pd.Series | pd.DataFrame:
    import numpy as np
    import pandas as pd

    header, first = _run.column_index(plan), results[0]
    if result_type == "broadcast":
        cells = np.empty((len(results), len(header)), dtype_of_values(plan))
        for at, result in enumerate(results):
            cells[at] = result
        return pd.DataFrame(cells, columns=header)
    if raw and has_parts(first):
        return pd.DataFrame(np.array(results), columns=header)
    if isinstance(first, pd.Series) or (has_parts(first) and result_type == "expand"):
        return pd.DataFrame(dict(enumerate(results))).T.infer_objects()
    return batches.inferred(results)


def _of_no_rows(plan: Plan, call: Call, result_type: str | None) -> Column | Plan:
    """pandas tries the function on a row of nulls, to tell whether it gives a single value."""
    import pandas as pd

    reduces = result_type == "reduce"
    if result_type is None:
        with contextlib.suppress(Exception), calling():
            row = pd.Series(index=labels(plan.columns), dtype=float)
            reduces = not isinstance(collected(call.bound(row)), pd.Series)
    return plan.literal(float("nan")) if reduces else plan
