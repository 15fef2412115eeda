"""Plans of data that is already in memory: lists, arrays and pandas' objects."""

from __future__ import annotations

import functools
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from tamis.frame import _dtypes, _gaps, _objects, _run
from tamis.frame._arguments import unsupported
from tamis.frame._categories import Categories
from tamis.frame._constants import DATE_OBJECTS
from tamis.frame._headers import TypedNames
from tamis.frame._plan import (
    ARROW,
    INTS_AS_FLOATS,
    OBJECT,
    Column,
    OneLevel,
    Plan,
    Ranked,
    labels,
)

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

    from tamis.frame.session import Session


class _Held(NamedTuple):
    """A column's values in Arrow, and what its `Column` is to say of them."""

    array: Any
    dtype: str | Categories | None = None
    has_none: bool = False


def _held(items: Any) -> _Held:
    import pyarrow as pa

    if isinstance(items, pa.ChunkedArray | pa.Array):
        return _Held(items)
    if hasattr(items, "_pending_plan"):
        # What `numpy.where` gave for lazy Series.
        items = items.__array__()
    if isinstance(items, set | frozenset):
        raise TypeError("a set has no order, and so cannot be a column")
    if getattr(items, "ndim", 1) > 1:
        unsupported("an array of several dimensions here", "make it a DataFrame")
    if isinstance(items, range):
        import numpy as np

        return _Held(pa.array(np.arange(items.start, items.stop, items.step)))
    dtype = getattr(items, "dtype", None)
    if dtype is None:
        return _of_objects(list(items), stay_objects=False)
    if str(dtype) == OBJECT:
        # pandas infers text and times in an array of numpy, but not in its own objects.
        is_inferred = type(items).__name__ == "ndarray" and _is_text_or_times(items)
        return _of_objects(list(items.tolist()), stay_objects=not is_inferred)
    return _of_typed(items, dtype)


def _is_text_or_times(items: Any) -> bool:
    import pandas as pd

    return pd.api.types.infer_dtype(items) in ("string", "datetime", "timedelta", "period")


def _of_objects(items: list[Any], stay_objects: bool) -> _Held:
    import pyarrow as pa

    array, dtype = _objects.array_of(items, stay_objects)
    if isinstance(dtype, _objects.Mixed) and not stay_objects:
        import pandas as pd

        # Intervals and complex numbers have dtypes of their own.
        if str(inferred := pd.Series(items).dtype).startswith(("interval", "complex")):
            dtype.shown_as = inferred
    if not array.null_count:
        return _Held(array, dtype)
    if dtype is None and pa.types.is_integer(array.type):
        return _Held(array, INTS_AS_FLOATS)
    shows_objects = dtype in (OBJECT, DATE_OBJECTS) or array.type in (pa.bool_(), pa.null())
    has_none = shows_objects and any(item is None for item in items)
    if array.type == pa.bool_() and has_none:
        # Booleans with None are shown as objects in any case.
        dtype = None
    return _Held(array, dtype, has_none)


def _of_typed(items: Any, dtype: Any) -> _Held:
    """An array of numpy, or an array, an index or a Series of pandas."""
    import pyarrow as pa

    name = str(dtype)
    if name == "category" and dtype.categories.inferred_type not in ("mixed", "mixed-integer"):
        categories = Categories.declared(dtype.categories, dtype.ordered)
        codes = getattr(items, "array", items).codes
        distinct, _ = _run.arrow_array("0", categories.held)
        if isinstance(distinct, pa.ChunkedArray):
            distinct = distinct.combine_chunks()
        places = pa.array(codes.copy(), mask=codes < 0)
        return _Held(pa.DictionaryArray.from_arrays(places, distinct), categories)
    if name.startswith("period"):
        codes, distinct = getattr(items, "array", items).factorize()
        texts = pa.array(list(map(str, distinct)), pa.string())
        return _Held(texts.take(pa.array(codes, mask=codes < 0)), name)
    if name.startswith(("category", "interval", "complex", "Sparse")):
        mixed = _objects.Mixed(shown_as=dtype)
        return _Held(mixed.encoded(items), mixed)
    if name == "datetime64[D]":
        items = items.astype("datetime64[s]")
    return _Held(_run.arrow_array("0", items)[0], ARROW if name.endswith("[pyarrow]") else None)


def of_lists(session: Session, columns: Sequence[Any], given: Sequence[Hashable] = ()) -> Plan:
    """A plan of columns of one length, with the `given` labels and the dtypes of pandas.

    Each is a list of any Python values, an array of numpy or Arrow, or an array, an index or a
    Series of pandas.
    """
    import pyarrow as pa

    parts, names = list(map(_held, columns)), _native_names(given, len(columns))
    plan = _run.scan_table(pa.table([part.array for part in parts], names), session)
    found = []
    for one, items, part in zip(plan.columns, columns, parts, strict=True):
        if part.dtype is None:
            one = _dtypes.with_pandas_dtype(plan, one, getattr(items, "dtype", None))
        found.append(
            one._replace(
                dtype=part.dtype or one.dtype,
                read_with_none=one.value if part.has_none else None,
                freq=items.freq if _is_index_of_times(items) else None,
            )
        )
    named = map(Column.named, found, given) if given else found
    return plan.replace(columns=tuple(named))


def _native_names(given: Sequence[Hashable], count: int) -> list[str]:
    """The labels if they are distinct, since errors show these names."""
    names = list(map(str, given))
    return names if len(set(names)) == count else list(map(str, range(count)))


def _is_index_of_times(items: Any) -> bool:
    return type(items).__name__ in ("DatetimeIndex", "TimedeltaIndex")


def holding(session: Session, data: pa.Table, columns: Sequence[Column]) -> Plan:
    """A plan of `data`, which is what these columns gave, with their labels and dtypes."""
    kept = _run.scan_table(
        data.rename_columns(_native_names(labels(columns), len(columns))), session
    )
    return kept.with_columns(
        Column(
            old.label,
            new.value,
            old.dtype,
            read_with_none=new.value if old.read_with_none is old.value else None,
            freq=old.freq,
        )
        for old, new in zip(map(_gaps.settled, columns, data.columns), kept.columns, strict=True)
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
    return (
        _under_index(given.index, [given], [given.name], session)
        .replace(is_blank=False)
        .with_attrs(given.attrs)
    )


def of_pandas_frame(value: pd.DataFrame, session: Session, keep_index: bool = True) -> Plan:
    """Without `keep_index`, the named levels of the index become columns."""
    import pandas as pd

    if not isinstance(value, pd.DataFrame):
        raise TypeError(f"from_pandas takes a pandas DataFrame, not a {type(value).__name__}")
    if not keep_index:
        named = [name for name in value.index.names if name is not None]
        value = value.reset_index([name for name in named if name not in value.columns])
        value = value.reset_index(drop=True)
    header = value.columns
    plan = _under_index(value.index, [one for _, one in value.items()], list(header), session)
    return plan.replace(column_names=TypedNames(header), is_blank=False).with_attrs(value.attrs)


def _codes_of_unsorted_levels(index: pd.MultiIndex) -> dict[int, Any]:
    """By the number of each level that pandas lists in an order of its own."""
    if all(level.is_monotonic_increasing for level in index.levels):
        return {}
    used = index.remove_unused_levels()
    return {
        n: used.codes[n] for n, one in enumerate(used.levels) if not one.is_monotonic_increasing
    }


def _under_index(
    index: pd.Index, columns: Sequence[Any], given: Sequence[Hashable], session: Session
) -> Plan:
    import pandas as pd
    import pyarrow as pa

    is_multi = isinstance(index, pd.MultiIndex)
    is_numbered = not is_multi and index.name is None and str(index.dtype) == "int64"
    is_default = is_numbered and index.equals(pd.RangeIndex(len(index)))
    levels = [] if is_default else [index.get_level_values(n) for n in range(index.nlevels)]
    names = [*(level.name for level in levels), *given]
    if not names:
        # A frame without columns still has its rows.
        return of_lists(session, [pa.nulls(len(index))]).with_columns(())
    codes = _codes_of_unsorted_levels(index) if len(levels) > 1 else {}
    hidden = [f"order of level {number}" for number in codes]
    plan = of_lists(session, [*levels, *columns, *codes.values()], [*names, *hidden])
    front, rest = plan.columns[: len(levels)], plan.columns[len(levels) : len(names)]
    if codes:
        ranks = dict(zip(codes, plan.columns[len(names) :], strict=True))
        front = Ranked(front)
        front.ranks = [functools.partial(ranks.get, number) for number in range(len(levels))]
    if is_numbered:
        plan = plan.with_new_rows(plan.rows, lambda: front[0]) if front else plan
        return plan.replace(columns=rest)
    return plan.replace(
        index=OneLevel(front) if is_multi and len(front) == 1 else front, columns=rest
    )
