"""Plans of data that is already in memory: lists, arrays and pandas' objects."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any

from tamis.file_sources import ArrowSource
from tamis.frame import _dtypes, _run
from tamis.frame._constants import DATE_OBJECTS
from tamis.frame._plan import INTS_AS_FLOATS, Column, Plan, labels
from tamis.frame.errors import UnsupportedOperationError

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

    from tamis.frame.session import Session


def of_lists(session: Session, columns: Sequence[Any], given: Sequence[Hashable] = ()) -> Plan:
    """A plan of lists or arrays, all of one length, with the `given` labels."""
    import pyarrow as pa

    # Errors show the native names.
    names = [str(label) for label in given]
    if len(set(names)) < len(columns):
        names = [str(number) for number in range(len(columns))]
    arrays = list(map(_run.arrow_array, names, columns))
    plan = _run.scan_table(pa.table([array for array, _ in arrays], names), session)
    found = []
    for one, items, (held, implied) in zip(plan.columns, columns, arrays, strict=True):
        one = _dtypes.with_pandas_dtype(plan, one, getattr(items, "dtype", None))
        is_plain = not hasattr(items, "dtype") and not isinstance(items, pa.ChunkedArray)
        has_none = (
            is_plain
            and held.type in (pa.bool_(), pa.null())
            and any(item is None for item in items)
        )
        has_gaps = pa.types.is_integer(held.type) and held.null_count
        dtype = one.dtype or (INTS_AS_FLOATS if has_gaps else implied)
        found.append(one._replace(dtype=dtype, read_with_none=one.value if has_none else None))
    named = map(Column.named, found, given) if given else found
    return plan.replace(columns=tuple(named))


def holding(session: Session, data: pa.Table, columns: Sequence[Column]) -> Plan:
    """A plan of `data`, which is what these columns gave, with their labels and dtypes."""
    kept = of_lists(session, data.columns, labels(columns))
    return kept.with_columns(
        new._replace(
            dtype=old.dtype, read_with_none=new.value if old.read_with_none is old.value else None
        )
        for old, new in zip(columns, kept.columns, strict=True)
    )


def plan_of(given: Any, session: Session) -> Plan | None:
    """The plan of a DataFrame or a Series, ours or pandas'. None for anything else."""
    if isinstance(own := getattr(given, "_plan", None), Plan):
        return own
    return of_pandas(given, session) if hasattr(given, "iloc") else None


def of_pandas(given: Any, session: Session) -> Plan:
    """The plan of a DataFrame or a Series of pandas."""
    if given.ndim == 2:
        return of_pandas_frame(given, session).replace(is_blank=not len(given))
    plan = of_pandas_frame(given.to_frame(0), session)
    return plan.single(plan.columns[0].named(given.name))


def _holds_none(column: pd.Series) -> bool:
    return column.dtype == object and any(value is None for value in column[column.isna()])


def of_pandas_frame(value: pd.DataFrame, session: Session, keep_index: bool = True) -> Plan:
    """Without `keep_index`, the named levels of the index become columns."""
    import pandas as pd
    import pyarrow as pa

    if not isinstance(value, pd.DataFrame):
        raise TypeError(f"from_pandas takes a pandas DataFrame, not a {type(value).__name__}")
    levels = [value.index.get_level_values(n).to_series() for n in range(value.index.nlevels)]
    is_numbered = value.index.names == [None] and value.index.dtype.kind == "i"
    if not keep_index or (is_numbered and value.index.equals(pd.RangeIndex(len(value)))):
        named = [] if is_numbered else [name for name in value.index.names if name is not None]
        value, levels = value.reset_index([n for n in named if n not in value.columns]), []
    given = [*zip(value.index.names, levels, strict=False), *value.items()]
    # Errors show the native names.
    shown = [str(label) for label, _ in given]
    names = shown if len(set(shown)) == len(shown) else map(str, range(len(shown)))
    arrays = {}
    for name, (label, column) in zip(names, given, strict=True):
        if str(getattr(column.dtype, "categories", column).dtype).startswith(
            ("period", "interval")
        ):
            raise UnsupportedOperationError(
                f"column {label!r} holds periods or intervals", hint="convert it with astype first"
            )
        try:
            # Copied, since Arrow would share memory that pandas may later write to.
            arrays[name] = pa.array(column.copy(), from_pandas=True)
        except (pa.ArrowException, OverflowError) as cause:
            raise UnsupportedOperationError(
                f"column {label!r} has no Arrow type: {cause}", hint="convert it with astype first"
            ) from cause
    # A frame without columns still has its rows.
    plan = _run.scan(ArrowSource(pa.table(arrays or {"rows": pa.nulls(len(value))})), session)
    columns = [
        _dtypes.with_pandas_dtype(plan, old, column.dtype).named(label)
        for old, (label, column) in zip(plan.columns, given, strict=False)
    ]
    columns = [
        one._replace(dtype=DATE_OBJECTS) if array.type == pa.date32() else one
        for one, array in zip(columns, arrays.values(), strict=True)
    ]
    columns = [
        one._replace(read_with_none=one.value) if _holds_none(column) else one
        for one, (_, column) in zip(columns, given, strict=False)
    ]
    front, columns = columns[: len(levels)], columns[len(levels) :]
    if front and is_numbered:
        plan = plan.with_new_rows(plan.rows, lambda: front[0])
    return plan.replace(
        index=() if is_numbered else front, columns=columns, column_names=list(value.columns.names)
    )
