"""What stands for a Python object while a function is followed without a row."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from typing import Any, NamedTuple

from tamis._lambdas.conditions import FALSE, Condition, always
from tamis._lambdas.refusals import NotCompiled
from tamis._lambdas.terms import Term, call, literal

#: A type's name as `type_name` spells it in Rust. A struct may be its members' names and types.
ColumnType = str | list[tuple[str, Any]]

MOST_DIGITS = 38
_PLAIN_TYPES = {type(None), bool, int, float, str, date, timedelta}


class Kind(NamedTuple):
    """Values of one kind have one Python type, and one type in an expression."""

    #: `object` for those that can only be tested for None and passed on.
    python: type
    #: The places of a decimal.
    scale: int = 0
    is_utc: bool = False
    #: The type of a list's items, the members of a struct, or the name of any other type.
    contents: ColumnType = ""


BOOL, INT, FLOAT, TEXT = Kind(bool), Kind(int), Kind(float), Kind(str)
DATE, DURATION = Kind(date), Kind(timedelta)


@dataclass(frozen=True, eq=False)
class Constant:
    """An object that is the same for every row. It may be of any type, such as a module."""

    value: Any


@dataclass(frozen=True, eq=False)
class Computed:
    """The value of an expression, which is null exactly where the object is None."""

    kind: Kind
    term: Term
    is_none: Condition = FALSE
    #: Python's int is no larger than `2**bits`, even in a row where the expression overflows.
    bits: int = 64


@dataclass(frozen=True, eq=False)
class Truth:
    """A bool, kept as a condition so that logic on it can be simplified."""

    #: False where it is None.
    holds: Condition
    is_none: Condition = FALSE


@dataclass(frozen=True, eq=False)
class Items:
    """A tuple, a list or a set that the function writes out."""

    python: type
    values: tuple[Value, ...]


class Column(NamedTuple):
    """An entry of the row that has not been looked at."""

    name: str
    type: ColumnType


@dataclass(frozen=True, eq=False)
class Record:
    """The row, or a dict that the function makes."""

    entries: dict[str, Value | Column]
    #: Stays the same through an assignment to a key, which every name of the dict must see.
    identity: object = field(default_factory=object)


class FrameRow(Record):
    """A row of a frame, whose entries are its attributes too."""


@dataclass(frozen=True, eq=False)
class Method:
    """A method that is about to be called."""

    owner: Value
    name: str


Value = Constant | Computed | Truth | Items | Record | Method
NONE = Constant(None)


def is_plain(value: object) -> bool:
    """Whether it is immutable, and its operators are Python's own. A subclass's may not be."""
    if type(value) is datetime:
        return value.tzinfo is None or type(value.tzinfo) is timezone
    if type(value) is Decimal:
        return value.is_finite()
    return type(value) in _PLAIN_TYPES


def is_none(value: Value) -> Condition:
    if isinstance(value, Computed | Truth):
        return value.is_none
    return always(isinstance(value, Constant) and value.value is None)


def type_of(value: Value) -> type:
    """Its type where it is not None."""
    match value:
        case Constant():
            return type(value.value)
        case Computed():
            return value.kind.python
        case Truth():
            return bool
        case Items():
            return value.python
        case Record():
            return dict
    return object


def described(value: Value) -> str:
    """For a message: "an int"."""
    if isinstance(value, Computed) and value.kind.python is object:
        return f"a value of the type {value.kind.contents}"
    if isinstance(value, Method):
        return f"the method {value.name}"
    name = type_of(value).__name__
    return "None" if name == "NoneType" else f"{'an' if name[0] in 'aeiouAEIOU' else 'a'} {name}"


def kind_of(value: Value) -> Kind | None:
    """None unless an expression can hold the value. None itself has no kind."""
    if isinstance(value, Computed):
        return value.kind
    if isinstance(value, Truth):
        return BOOL
    return _kind_of_constant(value.value) if isinstance(value, Constant) else None


def _kind_of_constant(value: object) -> Kind | None:
    if value is None or not is_plain(value):
        return None
    match value:
        case int() if abs(value) >= 2**63:
            return None
        case str() if not is_unicode(value):
            return None
        case timedelta() if abs(value // timedelta(microseconds=1)) >= 2**63:
            return None
        case datetime() if value.tzinfo is not None:
            return Kind(datetime, is_utc=True) if value.tzinfo is timezone.utc else None
        case Decimal():
            _, digits, exponent = value.as_tuple()
            fits = -MOST_DIGITS <= int(exponent) <= 0 and len(digits) <= MOST_DIGITS
            return Kind(Decimal, scale=-int(exponent)) if fits else None
    return Kind(type(value))


def is_unicode(text: str) -> bool:
    """A str may hold half of a surrogate pair, which UTF-8 cannot."""
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return True


def computed(value: Value) -> Computed:
    """The value as an expression."""
    if isinstance(value, Computed):
        return value
    if isinstance(value, Truth):
        term = value.holds.given(~value.is_none).term()
        return Computed(BOOL, null_where(value.is_none, term), value.is_none)
    kind = kind_of(value)
    if kind is None or not isinstance(value, Constant):
        raise _not_held(value)
    bits = value.value.bit_length() if kind == INT else 0
    return Computed(kind, literal(value.value), bits=bits)


def term_of_constant(value: object) -> Term:
    if _kind_of_constant(value) is None:
        raise _not_held(Constant(value))
    return literal(value)


def _not_held(value: Value) -> NotCompiled:
    return NotCompiled(f"it uses {described(value)} that no expression can hold")


def null_where(condition: Condition, term: Term) -> Term:
    return term if condition is FALSE else call("when", condition.term(), None, term)


def constant_of(value: Value, python: type, role: str) -> Any:
    """An argument that kernels only take as a constant. `role` names it in the message."""
    if isinstance(value, Constant) and type(value.value) is python and kind_of(value):
        return value.value
    raise NotCompiled(f"{role} is not a constant {python.__name__}")
