"""MySQL's types, and their values on the way in and out."""

from __future__ import annotations

import datetime
import enum
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from tamis.connectors.sql import values


class Code(enum.IntEnum):
    """The protocol's numbers for types."""

    OLD_DECIMAL = 0
    TINYINT = 1
    SMALLINT = 2
    INT = 3
    FLOAT = 4
    DOUBLE = 5
    NULL = 6
    TIMESTAMP = 7
    BIGINT = 8
    MEDIUMINT = 9
    DATE = 10
    TIME = 11
    DATETIME = 12
    YEAR = 13
    NEW_DATE = 14
    BIT = 16
    JSON = 245
    DECIMAL = 246
    VARCHAR = 253
    CHAR = 254


_INTEGER_BITS: dict[int, int] = {
    Code.TINYINT: 8,
    Code.SMALLINT: 16,
    Code.YEAR: 16,
    Code.MEDIUMINT: 32,
    Code.INT: 32,
    Code.BIGINT: 64,
}
_TYPES: dict[int, pa.DataType] = {
    Code.FLOAT: pa.float32(),
    Code.DOUBLE: pa.float64(),
    Code.TIMESTAMP: values.INSTANT,
    Code.DATETIME: values.DATETIME,
    Code.DATE: pa.date32(),
    Code.NEW_DATE: pa.date32(),
    Code.TIME: values.TIME,
    Code.BIT: pa.uint64(),
    Code.JSON: values.TEXT,
    Code.NULL: values.TEXT,
}
# The protocol's flags.
_NOT_NULL, _UNSIGNED, _ENUM, _SET = 1, 32, 256, 2048
_BINARY_CHARSET = 63
#: The scale of a float that is not rounded.
_ANY_SCALE = 31


class Field(NamedTuple):
    """A column of a result, as the server describes it."""

    name: str
    code: int
    flags: int
    length: int
    scale: int
    charset: int
    # Where it is stored. They are empty if it is computed.
    schema: str
    table: str
    column: str

    @property
    def type(self) -> pa.DataType:
        is_unsigned = bool(self.flags & _UNSIGNED)
        if self.code in _INTEGER_BITS:
            return getattr(pa, f"{'u' * is_unsigned}int{_INTEGER_BITS[self.code]}")()
        if self.code in (Code.DECIMAL, Code.OLD_DECIMAL):
            # The length counts the point and the sign.
            digits = self.length - bool(self.scale) - (not is_unsigned)
            return values.decimal_type(digits, self.scale)
        return _TYPES.get(
            self.code, values.BYTES if self.charset == _BINARY_CHARSET else values.TEXT
        )

    @property
    def is_rounded(self) -> bool:
        return self.code in (Code.FLOAT, Code.DOUBLE) and self.scale < _ANY_SCALE

    @property
    def is_comparable(self) -> bool:
        is_special = self.code in (Code.FLOAT, Code.YEAR, Code.JSON, Code.TIME, Code.NULL)
        return not (is_special or self.is_rounded or self.flags & (_ENUM | _SET))


def decoded(array: pa.Array, kind: pa.DataType) -> pa.Array:
    if kind == values.INSTANT:
        return values.decoded(array, values.DATETIME).cast(kind)
    return values.decoded(array, kind)


def bits(array: pa.Array, kind: pa.DataType) -> pa.Array:
    return pa.array([each and int.from_bytes(each, "big") for each in array.to_pylist()], kind)


def durations(array: pa.Array, kind: pa.DataType) -> pa.Array:
    return pa.array([text and _duration(text) for text in array.to_pylist()], kind)


def _duration(text: bytes) -> datetime.timedelta:
    hours, minutes, seconds = map(float, text.removeprefix(b"-").split(b":"))
    length = datetime.timedelta(hours=hours, minutes=minutes, seconds=seconds)
    return -length if text.startswith(b"-") else length


def _duration_text(micros: int) -> str:
    seconds, fraction = divmod(abs(micros), 10**6)
    clock = f"{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}.{fraction:06}"
    return f"-{clock}" if micros < 0 else clock


def encoded(field: Field, array: pa.Array) -> pa.Array:
    """In one of the types that the connection binds: 64-bit numbers, text and bytes."""
    kind = field.type
    if kind == values.INSTANT:
        # The connection's zone is UTC.
        kind, array = values.DATETIME, values.fit(array, kind).cast(values.DATETIME)
    elif field.code == Code.TIME and types.is_duration(array.type):
        micros = values.within(values.fit(array, values.DURATION), field.scale).cast(pa.int64())
        texts = [None if each is None else _duration_text(each) for each in micros.to_pylist()]
        return pa.array(texts, values.TEXT)
    elif field.is_rounded:
        kind = pa.decimal256(76, field.scale)
    array = values.fit(array, kind)
    if types.is_floating(kind):
        values.refuse(pc.invert(pc.is_finite(array)), "MySQL has no such number")
        return array.cast(pa.float64())
    if types.is_integer(kind):
        return array if kind == pa.uint64() else array.cast(pa.int64())
    if kind == values.TEXT:
        if field.code == Code.CHAR:
            values.refuse(pc.ends_with(array, " "), "it would lose its last spaces")
        is_bounded = field.code in (Code.VARCHAR, Code.CHAR)
        # The length is in bytes, four for each character.
        return values.within(array, field.length // 4 if is_bounded else None)
    if types.is_temporal(kind) or types.is_decimal(kind):
        return values.as_text(values.within(array, field.scale))
    return array
