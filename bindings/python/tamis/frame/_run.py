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
from tamis.frame import _columns, _gaps, _source
from tamis.frame._arguments import unsupported
from tamis.frame._constants import (
    ARROW_DATES,
    DATE_OBJECTS,
    SPAN_OBJECTS,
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
    plan.session._check_open()
    if (known := plan.rows.known_count) is not None:
        return known
    whole = plan.group()
    return int(table(whole, [whole.aggregate("size")])[0][0].as_py())


def scalars(plan: Plan, columns: Sequence[Column]) -> list[Any]:
    """The values of a plan's one row, as pandas gives them."""
    if not columns:
        return []
    data = table(plan, columns)
    found = list(map(_scalar, data.columns, columns))
    return [float("nan") if value is None else value for value in found]


def _scalar(data: pa.ChunkedArray, column: Column) -> Any:
    """The first value. Text and numpy's scalars do without importing pandas."""
    from pyarrow import types

    column = _gaps.settled(column, data)
    if column.dtype is None and not data.null_count:
        if types.is_string(data.type) or types.is_large_string(data.type):
            return data[0].as_py()
        if (
            types.is_integer(data.type)
            or types.is_floating(data.type)
            or types.is_boolean(data.type)
        ):
            return data.to_numpy()[0]
    import pandas as pd

    return pd.Series(_pandas_values(data, column), copy=False).iloc[0]


def wrap(data: pa.Table, columns: Sequence[Column]) -> pd.DataFrame:
    """The table in pandas' dtypes, with columns that are labelled by position."""
    return _arrow.pandas_frame(list(map(_pandas_values, data.columns, columns)))


def _pandas_values(data: pa.ChunkedArray, column: Column) -> Any:
    """An array or a Series."""
    import pandas as pd
    from pyarrow import types

    # The engine's dictionaries may repeat a value, and their order means nothing.
    is_coded = types.is_dictionary(data.type)
    data = data.cast(data.type.value_type) if is_coded else data
    column = _gaps.settled(column, data)
    if column.mixed:
        return column.mixed.wrap(data)
    if column.dtype == OBJECT:
        return _as_objects(data, None if column.read_with_none else float("nan"))
    if column.dtype == TIME_OBJECTS:
        return _as_objects(data, pd.NaT)
    if column.dtype == DATE_OBJECTS and types.is_date(data.type):
        has_none = column.read_with_none or column.dtype is ARROW_DATES
        return _as_dates(data, None if has_none else pd.NaT)
    if column.dtype == SPAN_OBJECTS and types.is_duration(data.type):
        spans = pd.Series(_series(data).array.to_pytimedelta(), dtype=object)
        return spans.where(spans.notna(), float("nan"))
    if column.dtype is ARROW:
        return data.to_pandas(types_mapper=pd.ArrowDtype)
    if column.dtype == NULLABLE:
        return data.to_pandas(types_mapper=_nullable_dtypes().get)
    if column.dtype is not None:
        return _in_dtype(_series(data), data, column)
    if is_coded:
        return _series(data).astype("category")
    if data.null_count and types.is_boolean(data.type) and not column.read_with_none:
        return _as_objects(data, float("nan"))
    return _arrow.pandas_values(data)


def _series(data: pa.ChunkedArray) -> pd.Series:
    import pandas as pd

    return pd.Series(_arrow.pandas_values(data), copy=False)


def _in_dtype(series: pd.Series, data: pa.ChunkedArray, column: Column) -> pd.Series:
    import pandas as pd
    from pyarrow import types

    if column.categories is not None:
        return column.categories.wrap(series)
    if column.dtype == DATE_OBJECTS:
        # A datetime that was put among them has made datetimes of all.
        return series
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


def _as_dates(data: pa.ChunkedArray, null: Any) -> pd.Series:
    dates: pd.Series = data.to_pandas(date_as_object=True).copy()
    return dates.where(dates.notna(), null) if data.null_count and null is not None else dates


def _as_objects(data: pa.ChunkedArray, null: Any) -> pd.Series:
    import numpy as np
    import pandas as pd
    from pyarrow import types

    if types.is_nested(data.type) or types.is_integer(data.type):
        items = np.fromiter(_arrow.python_values(data), object, len(data))
        keeps_nat = False
    else:
        series = _series(data)
        items, keeps_nat = series.to_numpy(object, copy=True), series.dtype.kind in "mM"
    if data.null_count and not keeps_nat:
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


def _index_of(level: Any, column: Column) -> pd.Index:
    """`level` is an array or a Series."""
    import pandas as pd

    found = pd.Index(level, dtype=level.dtype, copy=False, tupleize_cols=False)
    if column.freq is not None and isinstance(found, pd.DatetimeIndex | pd.TimedeltaIndex):
        with contextlib.suppress(ValueError):
            return type(found)(found, freq=column.freq)
    return found


def shown_columns(plan: Plan) -> list[Column]:
    """The levels of the index, unless its labels only count up, and then the columns."""
    return [*(plan.row_labels if plan.first_number is None else ()), *plan.columns]


def to_pandas(
    plan: Plan, options: RunOptions | None = None, fetch: Callable[..., pa.Table] = table
) -> pd.DataFrame:
    import pyarrow as pa

    if columns := shown_columns(plan):
        return frame_of(plan, fetch(plan.in_steady_order(), columns, options))
    return frame_of(plan, pa.table([pa.nulls(count(plan))], ["0"]))


def frame_of(plan: Plan, data: pa.Table, skipped: int = 0) -> pd.DataFrame:
    """`data` starts with the plan's `shown_columns`, from the row after those `skipped`."""
    import pandas as pd

    index, found = _labelled(plan, data, skipped)
    frame = _arrow.pandas_frame(found) if found else pd.DataFrame(index=index)
    frame.index, frame.columns = index, column_index(plan)
    if plan.attrs:
        frame.attrs = copy.deepcopy(dict(plan.attrs))
    return frame


def _labelled(plan: Plan, data: pa.Table, skipped: int = 0) -> tuple[pd.Index, list[Any]]:
    """The index, and an array or a Series for each column."""
    import pandas as pd

    columns = (_gaps.beyond(plan, one) for one in shown_columns(plan))
    found = list(map(_pandas_values, data.columns, columns))
    if (first := plan.first_number) is not None:
        return pd.RangeIndex(first + skipped, first + skipped + len(data)), found
    levels = plan.row_labels
    if len(levels) > 1 or isinstance(levels, OneLevel):
        index = pd.MultiIndex.from_arrays(found[: len(levels)], names=labels(levels))
    else:
        index = _index_of(found[0], levels[0]).set_names(labels(levels))
    return index, found[len(levels) :]


def to_series(plan: Plan, options: RunOptions | None = None) -> pd.Series:
    """Of a plan with one column."""
    import pandas as pd

    index, [found] = _labelled(plan, table(plan.in_steady_order(), shown_columns(plan), options))
    series = pd.Series(found, copy=False)
    series.index, series.name = index, plan.columns[0].label
    if plan.attrs:
        series.attrs = copy.deepcopy(dict(plan.attrs))
    return series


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
    arrays = (pa.chunked_array([pa.array(*pair)]) for pair in zip(samples, found, strict=True))
    columns = (_gaps.beyond(plan, one) for one in plan.columns)
    return [one.dtype for one in map(_pandas_values, arrays, columns)]
