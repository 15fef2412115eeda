"""Nested records as a flat table."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Literal

from tamis.frame import _constructors, _run
from tamis.frame._arguments import unsupported
from tamis.frame._wrapping import as_frame, is_lazy

if TYPE_CHECKING:
    import pyarrow as pa

    from tamis.frame._plan import Column, Plan
    from tamis.frame.dataframe import DataFrame


def json_normalize(
    data: Any,
    record_path: str | list[Any] | None = None,
    meta: str | list[Any] | None = None,
    meta_prefix: str | None = None,
    record_prefix: str | None = None,
    errors: Literal["raise", "ignore"] = "raise",
    sep: str = ".",
    max_level: int | None = None,
) -> DataFrame:
    """A row for each dict, and a column such as "user.name" for each value within it.

    `record_path` leads to lists whose items are the rows, beside the `meta` values from around
    them. A lazy Series of records is flattened lazily, and takes no `record_path`.
    """
    import pyarrow as pa

    if is_lazy(data) and data.ndim == 1:
        plan = data._plan
        [kind] = _run.types(plan, plan.columns)
        if pa.types.is_struct(kind):
            if record_path is not None:
                unsupported("json_normalize of a Series with record_path=", "pass its tolist()")
            flat = _flattened(plan, plan.columns[0], kind, (), sep, max_level)
            prefix = record_prefix or ""
            return as_frame(plan.with_columns(one.named(f"{prefix}{one.label}") for one in flat))
    found = _constructors.by_pandas(
        lambda pd: pd.json_normalize,
        data,
        record_path=record_path,
        meta=meta,
        meta_prefix=meta_prefix,
        record_prefix=record_prefix,
        errors=errors,
        sep=sep,
        max_level=max_level,
    )
    return as_frame(found)


def _flattened(
    plan: Plan,
    record: Column,
    kind: pa.StructType,
    path: tuple[str, ...],
    sep: str,
    max_level: int | None,
) -> Iterator[Column]:
    import pyarrow as pa

    def is_opened(field: pa.Field) -> bool:
        return pa.types.is_struct(field.type) and (max_level is None or len(path) < max_level)

    # At the top, pandas puts the plain members before the nested ones.
    for field in kind if path else sorted(kind, key=is_opened):
        member, own = plan.apply(operator.itemgetter(field.name), record), (*path, field.name)
        if is_opened(field):
            yield from _flattened(plan, member, field.type, own, sep, max_level)
        else:
            yield member.named(sep.join(own))
