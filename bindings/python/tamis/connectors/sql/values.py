"""Conversions between Arrow types that keep each value exactly, or raise `ValueError`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from tamis.errors import TamisError
from tamis.file_sources import ArrowSource
from tamis.stages import CastTypes

#: What a conversion may raise.
CONVERSION_ERRORS = (ValueError, pa.ArrowNotImplementedError, pa.ArrowTypeError)

TEXT, BYTES = pa.string(), pa.binary()
TIME, DURATION = pa.time64("us"), pa.duration("us")
DATETIME, INSTANT = pa.timestamp("us"), pa.timestamp("us", "UTC")

_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_DAY = 86_400
#: Days from 1970. Databases mark infinity with a number far outside them.
_FINITE_DAYS = (-90_000_000, 90_000_000)
_FOUR_DIGIT_YEARS = (-719_162, 2_932_897)


class Refusal(ValueError):
    """A value that does not fit, with a hint that replaces the usual one."""

    def __init__(self, reason: str, hint: str) -> None:
        super().__init__(reason)
        self.hint = hint


def decimal_type(precision: int, scale: int) -> pa.DataType:
    """The type for such numbers, which is text if no decimal is wide enough."""
    precision, scale = max(precision - min(scale, 0), scale, 1), max(scale, 0)
    if precision > 76:
        return TEXT
    return (pa.decimal128 if precision <= 38 else pa.decimal256)(precision, scale)


def canonical_type(kind: pa.DataType) -> pa.DataType:
    """The simplest type for the same values, such as `string` for `string_view`."""
    if types.is_dictionary(kind):
        return canonical_type(kind.value_type)
    if isinstance(kind, pa.BaseExtensionType):
        return canonical_type(kind.storage_type)
    if kind in (pa.large_string(), pa.string_view(), pa.null()):
        return TEXT
    if kind in (pa.large_binary(), pa.binary_view()) or types.is_fixed_size_binary(kind):
        return BYTES
    if types.is_decimal(kind) and kind.scale < 0:
        return decimal_type(kind.precision, kind.scale)
    return {pa.float16(): pa.float32(), pa.date64(): pa.date32()}.get(kind, kind)


def in_canonical_type(array: pa.Array) -> pa.Array:
    if types.is_dictionary(array.type):
        return in_canonical_type(array.dictionary).take(array.indices)
    return array.cast(canonical_type(array.type))


def refuse(mask: pa.Array, reason: str) -> None:
    if pc.any(mask).as_py():
        raise ValueError(reason)


def as_text(array: pa.Array) -> pa.Array:
    """Nested values as JSON, and durations as in ISO 8601."""
    kind = array.type
    if types.is_nested(kind) or types.is_duration(kind) or types.is_interval(kind):
        try:
            texts = ArrowSource(pa.table([array], ["value"])) | CastTypes({"value": str})
            return texts.to_arrow(threads=1, progress=False).column(0).combine_chunks()
        except TamisError as cause:
            raise ValueError(cause.message) from None
    if types.is_timestamp(kind) and kind.tz:
        # Without a zone, Arrow needs no database of them.
        local = as_text(array.cast(pa.timestamp(kind.unit)))
        return pc.binary_join_element_wise(local, "Z", "")
    if types.is_date(kind) or types.is_timestamp(kind):
        _check_days(array, _FOUR_DIGIT_YEARS, "its year is not from 1 to 9999")
    return array.cast(TEXT)


def _family(kind: pa.DataType) -> str:
    if types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind):
        return "number"
    if types.is_date(kind) or types.is_timestamp(kind):
        return "instant" if getattr(kind, "tz", None) else "local"
    if types.is_nested(kind):
        return "nested"
    return "number" if types.is_boolean(kind) else str(kind).partition("[")[0].rstrip("2346")


def _cast(array: pa.Array, kind: pa.DataType) -> pa.Array:
    source = array.type
    if source == TEXT and types.is_time(kind):
        return pc.binary_join_element_wise("1970-01-01", array, " ").cast(DATETIME).cast(kind)
    # A float stands for its shortest decimal, so that 0.1 is 0.1 at any width.
    is_widened = types.is_floating(source) and kind == pa.float64()
    is_inexact = types.is_floating(source) and not types.is_integer(kind) and not is_widened
    if types.is_decimal(kind) and source != TEXT and not types.is_decimal(source):
        return _cast(array.cast(TEXT), kind)
    if (is_inexact or types.is_decimal(source)) and types.is_floating(kind):
        return array.cast(TEXT).cast(kind)
    converted = array.cast(kind)
    if types.is_decimal(kind):
        converted.validate(full=True)
    return converted


def _refuse_codes(texts: pa.Array) -> None:
    """As a number, the code `007` would be stored as 7, and as a key it would replace that row."""
    if pc.any(pc.match_substring_regex(texts, r"^0\d+$")).as_py():
        raise Refusal(
            "its leading zeros would be lost",
            "keep codes in a column of text; if they are numbers, cast them first",
        )


def fit(array: pa.Array, kind: pa.DataType) -> pa.Array:
    """The same values in another type. Text must be spelt as in SQL."""
    source = array.type
    if source == kind:
        return array
    if array.null_count == len(array):
        return pa.nulls(len(array), kind)
    if kind == TEXT:
        return as_text(array)
    if source == TEXT:
        converted = _cast(array, kind)
        if _family(kind) == "number":
            _refuse_codes(array)
        if types.is_floating(kind):
            is_number = pc.match_substring_regex(array, r"\d")
            refuse(pc.and_(pc.is_inf(converted), is_number), "it is too large")
        return converted
    if {_family(source), _family(kind)} == {"instant", "local"}:
        raise ValueError("only one of the two has a time zone")
    if _family(source) != _family(kind):
        raise ValueError(f"it is of type {source}")
    converted = _cast(array, kind)
    if _family(kind) == "nested":
        same = as_text(_cast(converted, source)).equals(as_text(array))
    elif source == pa.float64() and kind == pa.float32():
        exact = pc.or_(pc.is_nan(array), pc.equal(array.cast(kind).cast(source), array))
        same = pc.all(pc.or_(exact, pc.equal(converted.cast(TEXT).cast(source), array))).as_py()
        converted = array.cast(kind)
    else:
        same = types.is_floating(source) and kind == pa.float64()
        same = same or pc.all(pc.equal(_cast(converted, source), array)).as_py()
    if not same:
        raise ValueError("it would be changed")
    return converted


def _ticks(array: pa.Array) -> pa.Array:
    return array.view(pa.int32() if array.type.bit_width == 32 else pa.int64())


def _check_days(array: pa.Array, days: tuple[int, int], reason: str) -> None:
    unit = getattr(array.type, "unit", None)
    per_day = _DAY * _PER_SECOND[unit] if unit else 1
    least, most = pc.min_max(_ticks(array)).as_py().values()
    if least is None:
        return
    if least < max(days[0] * per_day, 2 - 2**63) or most >= min(days[1] * per_day, 2**63 - 1):
        raise ValueError(reason)


def finite(array: pa.Array) -> pa.Array:
    """Refuses the dates and times that stand for infinity, and 24:00."""
    kind = array.type
    if types.is_date32(kind) or types.is_timestamp(kind):
        _check_days(array, _FINITE_DAYS, "it is infinite, or out of range")
    elif types.is_time(kind):
        _check_days(array, (0, 1), "it is not within a day")
    elif types.is_struct(kind):
        for member in array.flatten():
            finite(member)
    elif types.is_nested(kind) and not types.is_map(kind):
        finite(array.flatten())
    return array


def within(array: pa.Array, size: int | None) -> pa.Array:
    """Refuses more characters, or more digits after the second, than a column keeps."""
    if size is not None and array.type == TEXT:
        refuse(pc.greater(pc.utf8_length(array), size), "it is too long")
    elif size is not None and size < 6 and getattr(array.type, "unit", None) == "us":
        ticks, step = _ticks(array), 10 ** (6 - size)
        refuse(
            pc.not_equal(pc.multiply(pc.divide(ticks, step), step), ticks), "it would be rounded"
        )
    return array


def decoded(array: pa.Array, kind: pa.DataType) -> pa.Array:
    """What a client has read, in its column's type."""
    if isinstance(array, pa.ExtensionArray):
        array = array.storage
    if array.type == BYTES and kind != BYTES:
        array = array.cast(TEXT)
    return finite(array if array.type == kind else _cast(array, kind))


def converted_parts(rows: Any, convert: Callable[[Any], Any]) -> Iterator[tuple[Any, Any]]:
    """Bisects to find bad rows. Yields slices with their result, and bad rows with their error."""
    try:
        result = convert(rows)
    except CONVERSION_ERRORS as cause:
        result = cause
    if len(rows) > 1 and isinstance(result, Exception):
        half = len(rows) // 2
        yield from converted_parts(rows.slice(0, half), convert)
        yield from converted_parts(rows.slice(half), convert)
    else:
        yield rows, result


def shown(array: pa.Array) -> Any:
    """The first value, for a message or a reject."""
    try:
        value = finite(array.slice(0, 1))[0].as_py()
    except (ValueError, OverflowError):
        return f"<{array.type}>"
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else value
