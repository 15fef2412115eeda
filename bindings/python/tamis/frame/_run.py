"""Runs a plan, and wraps what comes back in pandas' objects."""

from __future__ import annotations

import contextlib
import copy
import functools
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any

from tamis import _arrow, _native
from tamis.errors import CastError
from tamis.file_sources import ArrowSource
from tamis.frame import _columns, _source
from tamis.frame._arguments import unsupported
from tamis.frame._constants import (
    DATE_OBJECTS,
    TIME_OBJECTS,
    dtype_of,
    has_nanoseconds,
    is_missing,
    python_scalar,
)
from tamis.frame._headers import TypedNames
from tamis.frame._plan import (
    ARROW,
    INTS_AS_FLOATS,
    NULLABLE,
    OBJECT,
    Column,
    Numbering,
    OneLevel,
    Plan,
    labels,
    values,
)

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

    from tamis.frame.session import Session
    from tamis.pipeline import Pipeline, RunOptions


def start(pipeline: Pipeline, ordered: bool = True) -> tuple[_native.Rows, Sequence[Column]]:
    """A pipeline's rows and columns, for which only the start of its input is read now."""
    rows, found, is_complete = _native.Rows.start(pipeline._to_native(), ordered)
    known = {name: Column(name, value) for name, value in found}

    def every() -> list[Column]:
        return [known.get(name) or Column(name, value) for name, value in rows.all_columns()]

    first = _columns.listed(known.values())
    return rows, first if is_complete else _columns.Partial(first, every)


def scan(pipeline: Pipeline, session: Session, ordered: bool = True) -> Plan:
    session._check_open()
    rows, columns = start(pipeline, ordered)
    return Plan(rows, session, Numbering(rows), columns)


def scan_table(data: pa.Table, session: Session) -> Plan:
    return scan(ArrowSource(data), session).replace(is_blank=not data.num_rows)


def arrow_array(label: str, items: Any) -> tuple[Any, str | None]:
    """Values of one type as an Arrow array, and the dtype that they imply if its type does not."""
    import pyarrow as pa

    if str(getattr(items, "dtype", "object")) != "object":
        # Copied, since Arrow would share memory that the caller may later write to.
        return pa.array(items.copy(), from_pandas=True), None
    items = list(items)
    given = [None if is_missing(one) else python_scalar(one) for one in items]
    try:
        found = _arrow.from_values(label, given).column(0)
    except CastError as cause:
        unsupported(f"a column of values that have no one type ({cause})")
    if found.type == pa.null() and any(isinstance(one, float) for one in items):
        return found.cast(pa.float64()), None
    if pa.types.is_temporal(found.type) and any(map(has_nanoseconds, items)):
        import pandas as pd

        return pa.array(pd.Series(items)), None
    return found, next((dtype_of(one) for one in items if not is_missing(one)), None)


def run_options(plan: Plan, given: RunOptions | None = None) -> RunOptions:
    if given and given.get("rejects") is not None:
        unsupported("rejects= on a frame", "run a pipeline with it, and read that one's output")
    return {"threads": plan.session.threads, **(given or {})}


def table(plan: Plan, columns: Sequence[Column], options: RunOptions | None = None) -> pa.Table:
    """These columns, named by position."""
    source = _source.by_position(plan.rows, values(columns), plan.session)
    return source.to_arrow(**run_options(plan, options))


def batches(plan: Plan, columns: Sequence[Column]) -> pa.RecordBatchReader:
    """These columns, named by position, as a stream."""
    source = _source.by_position(plan.rows, values(columns), plan.session)
    return source.to_batches(**run_options(plan))


def types(plan: Plan, columns: Sequence[Column]) -> list[pa.DataType]:
    """The exact types, which can cost a pass over the input."""
    return _source.types(plan.rows, values(columns), plan.session)


def types_on_demand(plan: Plan, columns: Sequence[Column]) -> Callable[[Column], pa.DataType]:
    """The exact type of each of these columns. All are found together, once one is asked for."""
    found = functools.cache(lambda: dict(zip(values(columns), types(plan, columns), strict=True)))
    return lambda column: found()[column.value]


def count(plan: Plan) -> int:
    whole = plan.group()
    return int(table(whole, [whole.aggregate("size")])[0][0].as_py())


def scalars(plan: Plan, columns: Sequence[Column]) -> list[Any]:
    """The values of a plan's one row, as pandas gives them."""
    if not columns:
        return []
    data = table(plan, columns)
    found = list(map(_plain_scalar, data.columns, columns))
    if others := [at for at, value in enumerate(found) if value is None]:
        wrapped = wrap(data.select(others), [columns[at] for at in others])
        for at, (_, part) in zip(others, wrapped.items(), strict=True):
            found[at] = part.iloc[0]
    return [float("nan") if value is None else value for value in found]


def _plain_scalar(data: pa.ChunkedArray, column: Column) -> Any:
    """The first value as text or numpy's scalar, unless it takes pandas to tell what it is."""
    from pyarrow import types

    if column.dtype is not None or data.null_count:
        return None
    if types.is_string(data.type) or types.is_large_string(data.type):
        return data[0].as_py()
    is_number = types.is_integer(data.type) or types.is_floating(data.type)
    return data.to_numpy()[0] if is_number or types.is_boolean(data.type) else None


def wrap(data: pa.Table, columns: Sequence[Column]) -> pd.DataFrame:
    """The table in pandas' dtypes, under the names that it has."""
    import pandas as pd
    import pyarrow as pa

    # The engine's dictionaries may repeat a value, and their order means nothing.
    names, are_coded = data.column_names, list(map(pa.types.is_dictionary, data.schema.types))
    arrays = [
        array.cast(array.type.value_type) if is_coded else array
        for array, is_coded in zip(data.columns, are_coded, strict=True)
    ]
    frame = _arrow.to_pandas(pa.table(arrays, names) if any(are_coded) else data)
    changed = {}
    for name, array, column, is_coded in zip(names, arrays, columns, are_coded, strict=True):
        if column.dtype is not None:
            changed[name] = _in_dtype(frame[name], array, column)
        elif is_coded:
            changed[name] = frame[name].astype("category")
        elif array.null_count and array.type == pa.bool_() and not column.read_with_none:
            changed[name] = _as_objects(frame[name], array, float("nan"))
    # All at once, since pandas takes longer to set a column the more it has.
    return pd.DataFrame(dict(frame.items()) | changed, copy=False) if changed else frame


def _in_dtype(series: pd.Series, data: pa.ChunkedArray, column: Column) -> pd.Series:
    import pandas as pd
    from pyarrow import types

    if column.categories is not None:
        return column.categories.wrap(series)
    if column.mixed:
        return column.mixed.wrap(data)
    if column.dtype == OBJECT:
        return _as_objects(series, data, None if column.read_with_none else float("nan"))
    if column.dtype is ARROW:
        return data.to_pandas(types_mapper=pd.ArrowDtype)
    if column.dtype == NULLABLE:
        return data.to_pandas(types_mapper=_nullable_dtypes().get)
    if column.dtype == DATE_OBJECTS:
        dates = series.dt.date
        return dates.where(dates.notna(), None) if column.read_with_none else dates
    if column.dtype == TIME_OBJECTS:
        return _as_objects(series, data, pd.NaT)
    if column.period:
        # Each distinct text is parsed once.
        codes, texts = series.factorize()
        return pd.Series(pd.array(texts, column.dtype).take(codes, allow_fill=True))
    if column.dtype == INTS_AS_FLOATS and types.is_null(data.type):
        return series.astype(float)
    # Any other is a dtype for integers, if it holds them all.
    if series.dtype.kind not in "iu" or series.hasnans:
        return series
    converted = series.astype(column.dtype)
    is_exact = series.between(-(2**53), 2**53).all() and (converted == series).all()
    return converted if is_exact else series


def _as_objects(series: pd.Series, data: pa.ChunkedArray, null: Any) -> pd.Series:
    import numpy as np
    import pandas as pd
    from pyarrow import types

    if types.is_nested(data.type) or types.is_integer(data.type):
        items = np.fromiter(_arrow.python_values(data), object, len(data))
    else:
        items = series.to_numpy(object, copy=True)
    if data.null_count and series.dtype.kind not in "mM":
        items[data.is_null().to_numpy()] = null
    return pd.Series(items, dtype=object, copy=False)


@functools.cache
def _nullable_dtypes() -> dict[pa.DataType, Any]:
    import pandas as pd
    import pyarrow as pa

    integers = [f"{family}{bits}" for family in ("Int", "UInt") for bits in (8, 16, 32, 64)]
    names = {name.lower(): name for name in (*integers, "Float32", "Float64", "string")}
    names |= {"bool": "boolean", "large_string": "string"}
    return {pa.type_for_alias(own): pd.api.types.pandas_dtype(name) for own, name in names.items()}


def pandas_index(found: Sequence[Hashable], names: Sequence[Hashable] = (None,)) -> pd.Index:
    import pandas as pd

    if len(names) > 1:
        return pd.MultiIndex.from_tuples(found, names=names)
    if found and all(type(label) is int and label == at for at, label in enumerate(found)):
        return pd.RangeIndex(len(found), name=names[0])
    return pd.Index(found, name=names[0], tupleize_cols=False, dtype=None if found else "str")


def column_index(plan: Plan) -> pd.Index:
    names = plan.column_names
    found = pandas_index(labels(plan.columns), names)
    return names.restore(found) if isinstance(names, TypedNames) else found


def _index_of(level: pd.Series, column: Column) -> pd.Index:
    import pandas as pd

    found = pd.Index(level.array, dtype=level.dtype, tupleize_cols=False)
    if column.freq is not None and isinstance(found, pd.DatetimeIndex | pd.TimedeltaIndex):
        with contextlib.suppress(ValueError):
            return type(found)(found, freq=column.freq)
    return found


def to_pandas(
    plan: Plan, options: RunOptions | None = None, fetch: Callable[..., pa.Table] = table
) -> pd.DataFrame:
    import pandas as pd

    first = plan.first_number
    index = plan.row_labels if first is None else ()
    if columns := [*index, *plan.columns]:
        frame = wrap(fetch(plan.in_steady_order(), columns, options), columns)
    else:
        frame = pd.DataFrame(index=pd.RangeIndex(count(plan)))
    if first is None:
        levels = [frame.pop(name) for name in frame.columns[: len(index)]]
        is_multi = len(levels) > 1 or isinstance(index, OneLevel)
        found = pd.MultiIndex.from_arrays(levels) if is_multi else _index_of(levels[0], index[0])
        frame.index = found.set_names(labels(index))
    else:
        frame.index = pd.RangeIndex(first, first + len(frame))
    frame.columns = column_index(plan)
    if plan.attrs:
        frame.attrs = copy.deepcopy(dict(plan.attrs))
    return frame


def only_column(frame: pd.DataFrame, plan: Plan) -> pd.Series:
    """What `to_pandas` gave for the plan of a Series, as one."""
    series = frame.iloc[:, 0]
    series.name = plan.columns[0].label
    return series


def row_index(plan: Plan) -> pd.Index:
    return to_pandas(plan.with_columns(())).index


def dtypes(plan: Plan) -> list[Any]:
    """The dtypes that `to_pandas` would give."""
    import pyarrow as pa

    found = types(plan, plan.columns)
    whole = plan.group()
    # Nulls change the dtype of integers and booleans, and so may the size of the integers.
    unsure = [n for n, kind in enumerate(found) if pa.types.is_integer(kind) or kind == pa.bool_()]
    probes = [
        whole.aggregate(name, plan.columns[n]) for n in unsure for name in ("count", "min", "max")
    ]
    samples: list[list[Any]] = [[] for _ in found]
    if probes:
        size, *facts = table(whole, [whole.aggregate("size"), *probes]).to_pylist()[0].values()
        for at, number in enumerate(unsure if size else ()):
            present, least, most = facts[3 * at : 3 * at + 3]
            samples[number] = [least, most, None if present < size else most]
    result: dict[int, Any] = {}
    for length in (0, 3):
        if some := [n for n, sample in enumerate(samples) if len(sample) == length]:
            data = pa.table({str(n): pa.array(samples[n], found[n]) for n in some})
            result.update(
                zip(some, wrap(data, [plan.columns[n] for n in some]).dtypes, strict=True)
            )
    return [result[n] for n in range(len(found))]
