"""Reads a pyarrow expression, whose only public form that can be taken apart is Substrait.

That is a protocol buffer. The numbers here are those of fields in Substrait's `algebra.proto`.
"""

from __future__ import annotations

import datetime
import decimal
import struct
from collections.abc import Callable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tamis.engines.pushdown import MIRRORED, Condition, Logic, Path, Test

_COMPARISONS = {"equal": "==", "not_equal": "!=", "lt": "<", "lte": "<=", "gt": ">", "gte": ">="}
#: The kinds of `Expression`.
_LITERAL, _SELECTION, _FUNCTION, _IF_THEN, _IN_LIST = 1, 2, 3, 6, 8
_NULL = 29
#: Each level of an expression doubles the time that pyarrow takes to convert it.
_MOST_CONNECTIVES = 12
_EPOCH = datetime.datetime(1970, 1, 1)


class _Message:
    """A protocol buffer's fields by their numbers. Each is a list of integers or of bytes."""

    def __init__(self, data: bytes) -> None:
        self._data, self._at = data, 0
        self.fields: dict[int, list[Any]] = {}
        while self._at < len(data):
            number, wire_type = divmod(self._integer(), 8)
            self.fields.setdefault(number, []).append(self._value(wire_type))

    def _integer(self) -> int:
        value, shift, byte = 0, 0, 0x80
        while byte & 0x80:
            byte = self._data[self._at]
            value, shift, self._at = value | (byte & 0x7F) << shift, shift + 7, self._at + 1
        return value - 2**64 if value >= 2**63 else value

    def _value(self, wire_type: int) -> int | bytes:
        if wire_type == 0:
            return self._integer()
        size = self._integer() if wire_type == 2 else {1: 8, 5: 4}[wire_type]
        self._at += size
        return self._data[self._at - size : self._at]

    def value(self, number: int, default: Any = 0) -> Any:
        return self.fields.get(number, [default])[0]

    def message(self, number: int) -> _Message:
        return _Message(self.value(number, b""))

    def messages(self, number: int) -> list[_Message]:
        return [_Message(data) for data in self.fields.get(number, [])]


def _decimal(data: bytes) -> decimal.Decimal:
    parts = _Message(data)
    digits = int.from_bytes(parts.value(1, b""), "little", signed=True)
    return decimal.Decimal(f"{digits}e{-parts.value(3)}")


def _datetime(micros: int) -> datetime.datetime:
    return _EPOCH + datetime.timedelta(microseconds=micros)


#: The kinds of `Literal`.
_CONSTANTS: dict[int, Callable[[Any], object]] = {
    1: bool,
    **dict.fromkeys((2, 3, 5, 7), int),
    11: lambda data: struct.unpack("<d", data)[0],
    12: bytes.decode,
    14: _datetime,
    16: lambda days: _EPOCH.date() + datetime.timedelta(days),
    24: _decimal,
    27: lambda micros: _datetime(micros).replace(tzinfo=datetime.timezone.utc),
}


def condition_of(expression: pc.Expression, schema: pa.Schema) -> Condition:
    text = str(expression)
    if text.count(" and ") + text.count(" or ") > _MOST_CONNECTIVES:
        return None
    try:
        whole = _Message(bytes(expression.to_substrait(schema, allow_arrow_extensions=True)))
        return _Reader(whole, schema).condition(whole.message(3).message(1))
    except (pa.ArrowException, ImportError):  # pyarrow may be built without it
        return None


class _Reader:
    def __init__(self, whole: _Message, schema: pa.Schema) -> None:
        declared = (extension.message(3) for extension in whole.messages(2))
        #: By their anchors, and without their signatures.
        self._functions = {
            each.value(2): each.value(3, b"").decode().partition(":")[0] for each in declared
        }
        self._schema = schema

    def condition(self, expression: _Message) -> Condition:
        if _FUNCTION in expression.fields:
            return self._call(expression.message(_FUNCTION))
        if _IN_LIST in expression.fields:
            members = expression.message(_IN_LIST)
            return self._test("is_in", members.message(1), *members.messages(2))
        if _IF_THEN in expression.fields:
            # If otherwise null, it is true where both of these are, and false only where one is.
            choice = expression.message(_IF_THEN)
            branches, otherwise = choice.messages(1), choice.message(2).message(_LITERAL)
            if len(branches) == 1 and _NULL in otherwise.fields:
                return Logic("and", [self.condition(branches[0].message(at)) for at in (1, 2)])
        return None

    def _call(self, call: _Message) -> Condition:
        function = self._functions.get(call.value(1))
        operands = [argument.message(3) for argument in call.messages(4)]
        if function in ("and", "or", "not"):
            return Logic(function, [self.condition(each) for each in operands])
        if function == "is_null":
            return self._test("is_null", *operands)
        if function == "is_not_null":
            return Logic("not", [self._test("is_null", *operands)])
        if function not in _COMPARISONS:
            return None
        if _LITERAL in operands[0].fields:
            return self._test(MIRRORED[_COMPARISONS[function]], *reversed(operands))
        return self._test(_COMPARISONS[function], *operands)

    def _test(self, function: str, subject: _Message, *others: _Message) -> Condition:
        path = self._path(subject.message(_SELECTION).message(1))
        return Test(function, path, [*map(_constant, others)]) if path else None

    def _path(self, segment: _Message) -> Path:
        """Empty unless each segment is a field of a struct."""
        fields, names = self._schema, []
        while segment.fields:
            if 2 not in segment.fields:
                return ()
            member = segment.message(2)
            field = fields.field(member.value(1))
            names.append(field.name)
            fields, segment = field.type, member.message(2)
        return tuple(names)


def _constant(expression: _Message) -> object:
    """None for anything else, with which no column is compared."""
    for kind, (value, *_) in expression.message(_LITERAL).fields.items():
        if kind in _CONSTANTS:
            try:
                return _CONSTANTS[kind](value)
            except OverflowError:  # a year that Python does not have
                return None
    return None
