"""MySQL's types, and their values on the way in and out."""

from __future__ import annotations

import datetime
import enum
import json
import re
from decimal import Decimal
from typing import Any, NamedTuple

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
#: How the server spells these in the members of an ENUM or a SET.
_ESCAPES = {"\\": "\\\\", "'": "''", "\n": "\\n", "\r": "\\r", "\0": "\\0"}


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
    def has_members(self) -> bool:
        return bool(self.flags & (_ENUM | _SET))

    @property
    def is_comparable(self) -> bool:
        is_special = self.code in (Code.FLOAT, Code.YEAR, Code.JSON, Code.TIME, Code.NULL)
        return not (is_special or self.is_rounded or self.has_members)


def decoded(array: pa.Array, kind: pa.DataType) -> pa.Array:
    if kind == values.INSTANT:
        return values.decoded(array, values.DATETIME).cast(kind)
    return values.decoded(array, kind)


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
    """In one of the types that the connection binds: 64-bit numbers, text and bytes.

    It refuses each value that the server would change without an error, even in strict mode.
    """
    kind = field.type
    if types.is_temporal(kind):
        return _encoded_times(field, array)
    if types.is_floating(kind):
        return _encoded_floats(field, array)
    array = values.fit(array, kind)
    if types.is_decimal(kind):
        return values.as_text(array)
    if field.code == Code.YEAR:
        is_short = pc.and_(pc.greater(array, 0), pc.less(array, 100))
        values.refuse(is_short, "it would be given a century")
    if types.is_integer(kind):
        return array if kind == pa.uint64() else array.cast(pa.int64())
    if field.code == Code.JSON:
        for text in array.drop_null().to_pylist():
            _check_json(text)
    elif field.code == Code.CHAR and kind == values.BYTES:
        values.refuse(pc.less(pc.binary_length(array), field.length), "it would be padded")
    elif field.code == Code.CHAR:
        values.refuse(pc.ends_with(array, " "), "it would lose its last spaces")
    is_bounded = field.code in (Code.VARCHAR, Code.CHAR)
    # The length is in bytes, four for each character.
    return values.within(array, field.length // 4 if is_bounded else None)


def _encoded_times(field: Field, array: pa.Array) -> pa.Array:
    if field.code == Code.TIME and types.is_duration(array.type):
        micros = values.within(values.fit(array, values.DURATION), field.scale).cast(pa.int64())
        texts = [None if each is None else _duration_text(each) for each in micros.to_pylist()]
        return pa.array(texts, values.TEXT)
    array = values.fit(array, field.type)
    if field.code == Code.TIMESTAMP:
        if field.flags & _NOT_NULL:
            values.refuse(array.is_null(), "it takes no null, or stores the present time for one")
        # The connection's zone is UTC.
        array = array.cast(values.DATETIME)
    return values.as_text(values.within(array, field.scale))


def _encoded_floats(field: Field, array: pa.Array) -> pa.Array:
    if field.is_rounded:
        array = values.fit(array, pa.decimal256(76, field.scale))
    elif array.type == values.TEXT:
        # By way of a double, which shows whether a FLOAT has room for its digits.
        array = values.fit(array, pa.float64())
    array = values.fit(array, field.type)
    values.refuse(pc.invert(pc.is_finite(array)), "MySQL has no such number")
    return array.cast(pa.float64())


def members_only(field: Field, declared: str, matches_emoji: bool, array: pa.Array) -> pa.Array:
    """For an ENUM or a SET, which would take a number for a position, and ignore case and order."""
    array = values.fit(array, field.type)
    members = re.findall(r"'((?:[^']|'')*)'", declared)
    for text in array.unique().drop_null().cast(values.TEXT).to_pylist():
        spelt = text.translate(str.maketrans(_ESCAPES))
        if matches_emoji:
            spelt = re.sub("[\U00010000-\U0010ffff]", "?", spelt)
        if field.flags & _ENUM:
            if spelt not in members:
                raise ValueError("it is not one of the members, as they are spelt")
        elif spelt:
            # Each search goes on from the member that the last one found.
            remaining = iter(members)
            if not all(part in remaining for part in spelt.split(",")):
                raise ValueError("it is not a list of the members, in their spelling and order")
    return array


def _check_json(text: str) -> None:
    """MySQL keeps one value for each key, and a number as a float unless 64 bits hold it whole."""
    try:
        json.loads(
            text, object_pairs_hook=_check_keys, parse_float=_check_float, parse_int=_check_integer
        )
    except (json.JSONDecodeError, RecursionError):
        raise ValueError("it is not JSON") from None


def _check_keys(pairs: list[tuple[str, Any]]) -> None:
    if len(dict(pairs)) < len(pairs):
        raise ValueError("it would lose a repeated key")


def _check_float(text: str) -> None:
    if Decimal(repr(float(text))) != Decimal(text):
        raise ValueError(f"its number {text} would be rounded")


def _check_integer(text: str) -> None:
    if not -(2**63) <= int(text) < 2**64:
        _check_float(text)
