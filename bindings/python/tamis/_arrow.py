"""Everything that needs pyarrow, which is only imported once a result or a type calls for it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from tamis import _native
from tamis.errors import CastError, PlanError

if TYPE_CHECKING:
    import pyarrow as pa

#: The largest integer below which a float holds every one.
_EXACT_IN_FLOAT = 2**53


def _is_past_pyarrows_limits(error: ValueError) -> bool:
    """pyarrow tells these refusals from others by nothing but their wording."""
    return "Recursion level" in str(error) or "Null byte" in str(error)


@contextmanager
def _within_pyarrows_limits() -> Iterator[None]:
    try:
        yield
    except ValueError as cause:
        if not _is_past_pyarrows_limits(cause):
            raise
        raise PlanError(
            "pyarrow cannot take nesting past its limit of depth 64, or a NUL in a name",
            hint="collect() and the sinks can; or drop, rename or flatten that column",
        ) from cause


def reader(data: Any) -> pa.RecordBatchReader:
    import pyarrow as pa

    with _within_pyarrows_limits():
        return pa.RecordBatchReader.from_stream(data)


def table(data: Any) -> pa.Table:
    return reader(data).read_all()


def batch(data: Any) -> pa.RecordBatch:
    """The one batch of a native table."""
    return reader(data).read_next_batch()


def schema(data: Any) -> pa.Schema:
    import pyarrow as pa

    if isinstance(data, Mapping):
        return pa.schema([(name, _exact_type(given)) for name, given in data.items()])
    with _within_pyarrows_limits():
        return pa.schema(data)


def stream(of_schema: Any, tables: Iterator[Any]) -> pa.RecordBatchReader:
    import pyarrow as pa

    return pa.RecordBatchReader.from_batches(schema(of_schema), map(batch, tables))


def is_batch_or_table(data: object) -> bool:
    """Whether it is one of pyarrow's, which is not imported to find out."""
    kind = type(data)
    return kind.__module__.startswith("pyarrow") and kind.__name__ in ("RecordBatch", "Table")


def to_ipc(data: pa.RecordBatch | pa.Table) -> pa.Buffer:
    import pyarrow as pa

    output = pa.BufferOutputStream()
    with pa.ipc.new_stream(output, data.schema) as writer:
        writer.write(_compacted(pa.table(data)))
    return output.getvalue()


def _compacted(data: pa.Table) -> pa.Table:
    """A slice of string views refers to all the text of the whole, so its own is copied out."""
    import pyarrow as pa

    for number, field in enumerate(data.schema):
        if data.num_rows and (compact := _without_views(field.type)) != field.type:
            # Concatenating drops the items of a list that lie outside the slice.
            array = pa.concat_arrays(data.column(number).chunks)
            data = data.set_column(number, field, array.cast(compact).cast(field.type))
    return data


def _without_views(kind: pa.DataType) -> pa.DataType:
    import pyarrow as pa

    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_without_views(field.type)) for field in kind])
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        list_of = pa.list_ if pa.types.is_list(kind) else pa.large_list
        return list_of(kind.value_field.with_type(_without_views(kind.value_type)))
    if kind == pa.string_view():
        return pa.large_string()
    return pa.large_binary() if kind == pa.binary_view() else kind


def from_ipc(data: bytes) -> pa.Table:
    import pyarrow as pa

    return pa.ipc.open_stream(data).read_all()


def type_named(name: str) -> pa.DataType:
    import pyarrow as pa

    try:
        if zoned := re.fullmatch(r"timestamp\[(\w+), *tz=(.+)\]", name):
            return pa.timestamp(*zoned.groups())
        if decimal := re.fullmatch(r"decimal(?:128)?\((\d+), *(\d+)\)", name):
            return pa.decimal128(*map(int, decimal.groups()))
        return pa.type_for_alias(name)
    except ValueError:
        raise PlanError(f"no type named {name!r}") from None


def _exact_type(given: Any) -> pa.DataType:
    import pyarrow as pa

    if isinstance(given, pa.DataType):
        return given
    name = given if isinstance(given, str) else given.__name__
    aliases = {"int": "int64", "float": "float64", "date": "date32", "time": "time64[us]"}
    return type_named({**aliases, "datetime": "timestamp[us]"}.get(name, name))


def to_values(column: Any) -> list[Any]:
    values: list[Any] = table(column).column(0).to_pylist()
    return values


def has_maps(kind: pa.DataType) -> bool:
    import pyarrow as pa

    members = (kind.field(at).type for at in range(kind.num_fields))
    return pa.types.is_map(kind) or any(map(has_maps, members))


def python_values(column: pa.ChunkedArray) -> list[Any]:
    """As `to_pylist` gives them, but a map is a dict."""
    import pyarrow as pa

    if not has_maps(column.type):
        return list(column.to_pylist())
    return [row["value"] for row in _native.Table(pa.table([column], ["value"])).to_dicts()]


def _family(kind: type) -> object:
    import datetime
    import numbers

    times = (datetime.datetime, datetime.date, datetime.time, datetime.timedelta)
    families = (*times, numbers.Number, str, (bytes, bytearray, memoryview))
    # numpy's booleans are no subclass.
    if kind.__name__ in ("bool", "bool_"):
        return bool
    return next((family for family in families if issubclass(kind, family)), None)


def from_values(name: str, values: list[Any]) -> pa.RecordBatch:
    import pyarrow as pa

    kinds = {type(value) for value in values} - {type(None)}
    names = sorted(kind.__name__ for kind in kinds)
    try:
        # pyarrow would turn some mixtures into one of their types without a word.
        if len(set(map(_family, kinds))) > 1:
            raise TypeError("they do not share a type")
        if names == ["datetime"] and len({value.tzinfo is None for value in values if value}) > 1:
            raise TypeError("only some have a time zone")
        if names == ["time"] and any(value.tzinfo for value in values if value is not None):
            raise TypeError("a column of times has no time zone")
        try:
            array = _with_nanoseconds(pa.array(values), values)
        except OverflowError:
            array = pa.array(values, pa.decimal128(38, 0))
    except (TypeError, ValueError, OverflowError, pa.ArrowException) as cause:
        error = CastError(f"column {name!r}: cannot hold its {' and '.join(names)} values: {cause}")
        error.column = name
        raise error from cause
    if pa.types.is_decimal128(array.type):
        array = array.cast(pa.decimal128(38, array.type.scale))
    return pa.record_batch([array], names=[name])


def _with_nanoseconds(array: pa.Array, values: list[Any]) -> pa.Array:
    """pyarrow takes pandas' times for Python's, which end at microseconds."""
    import pyarrow as pa

    if pa.types.is_timestamp(array.type) and any(getattr(v, "nanosecond", 0) for v in values):
        return pa.array(values, pa.timestamp("ns", array.type.tz))
    if pa.types.is_duration(array.type) and any(getattr(v, "nanoseconds", 0) for v in values):
        return pa.array(values, pa.duration("ns"))
    return array


def map_batch(function: Callable[[pa.RecordBatch], Any], data: Any) -> Any:
    import pyarrow as pa

    result = function(batch(data))
    if isinstance(result, Mapping):
        return pa.table(result)
    if not hasattr(result, "__arrow_c_stream__"):
        raise TypeError(f"expected an Arrow batch or table, not {type(result).__name__}")
    return result


def to_pandas(data: pa.Table) -> Any:
    """See `pandas_values`."""
    import pandas as pd

    if not data.num_columns:
        return data.to_pandas()
    frame = pandas_frame(list(map(pandas_values, data.columns)))
    frame.columns = pd.Index(data.column_names)
    return frame


def pandas_frame(columns: Sequence[Any]) -> Any:
    """A DataFrame of what `pandas_values` gives, which it then owns, labelled by position."""
    import pandas as pd

    # pandas warns of a wide frame whose columns lie apart, and a copy brings them together.
    return pd.DataFrame(dict(enumerate(columns)), copy=len(columns) >= 100)


def pandas_values(column: pa.ChunkedArray) -> Any:
    """An array or a Series that pandas may write to.

    Dates become datetime64, maps dicts, and integers with nulls `Int64` where a float would round
    them.
    """
    import pandas as pd
    from pyarrow import types

    kind = column.type
    if types.is_integer(kind) and _would_be_rounded(column):
        exact = pd.UInt64Dtype() if types.is_uint64(kind) else pd.Int64Dtype()
        return column.to_pandas(types_mapper={kind: exact}.get)
    if _is_numpys(column):
        values = column.to_numpy()
        return values if values.flags.writeable else values.copy()
    if types.is_string(kind) or types.is_large_string(kind):
        # Before pandas 3, and under an option since, text is objects.
        if isinstance(text := pd.api.types.pandas_dtype(str), pd.StringDtype):
            return text.__from_arrow__(column)
    elif has_maps(kind) or _would_be_rounded(column):
        return pd.Series(python_values(column), dtype=object)
    return column.to_pandas(date_as_object=False).copy()


def _is_numpys(column: pa.ChunkedArray) -> bool:
    """Whether pandas holds it as a plain array of numpy, and not as objects."""
    from pyarrow import types

    kind = column.type
    if types.is_timestamp(kind):
        return kind.tz is None
    is_number = types.is_integer(kind) or types.is_floating(kind) or types.is_duration(kind)
    return bool(is_number or (types.is_boolean(kind) and not column.null_count))


def _would_be_rounded(column: pa.ChunkedArray) -> bool:
    """Whether integers too large for a float stand among nulls, at any depth."""
    import pyarrow as pa
    import pyarrow.compute as pc

    kind = column.type
    if pa.types.is_integer(kind):
        if not 0 < column.null_count < len(column):
            return False
        return bool(max(map(abs, pc.min_max(column).as_py().values())) > _EXACT_IN_FLOAT)
    if pa.types.is_struct(kind):
        return any(map(_would_be_rounded, column.flatten()))
    if pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        return _would_be_rounded(pc.list_flatten(column))
    return False
