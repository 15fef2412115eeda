"""Columns as the objects that a function is given, and its results as columns."""

from __future__ import annotations

import re
from datetime import datetime
from decimal import Decimal

from tamis._lambdas import terms
from tamis._lambdas.path import Path
from tamis._lambdas.refusals import NotCompiled
from tamis._lambdas.terms import Term, call, cast
from tamis._lambdas.values import (
    BOOL,
    DATE,
    DURATION,
    FLOAT,
    INT,
    NONE,
    TEXT,
    Column,
    ColumnType,
    Computed,
    Kind,
    Truth,
    Value,
)

_MOMENT, _INSTANT = Kind(datetime), Kind(datetime, is_utc=True)
#: The types that Python's objects turn back into, with their kinds.
_USUAL = {
    "bool": BOOL,
    "int64": INT,
    "float64": FLOAT,
    "string": TEXT,
    "date32": DATE,
    "timestamp[us]": _MOMENT,
    "timestamp[us, tz=UTC]": _INSTANT,
    "duration[us]": DURATION,
}
#: Other types that give the same objects, with the cast to the usual one.
_UNUSUAL = {
    **{f"{sign}int{bits}": (INT, "Int64") for sign in ("", "u") for bits in (8, 16, 32)},
    "uint64": (INT, "Int64"),
    "float32": (FLOAT, "Float64"),
    **dict.fromkeys(("largeutf8", "utf8view", "category"), (TEXT, "Utf8")),
    **{f"timestamp[{unit}]": (_MOMENT, "Timestamp(µs)") for unit in ("s", "ms")},
    **{f"timestamp[{unit}, tz=UTC]": (_INSTANT, 'Timestamp(µs, "UTC")') for unit in ("s", "ms")},
    **{f"duration[{unit}]": (DURATION, "Duration(µs)") for unit in ("s", "ms")},
}
_DECIMAL = re.compile(r"decimal128\((\d+), (\d+)\)")
_LIST = re.compile(r"list<(.*)>")


def read(path: Path, entry: Value | Column) -> Value:
    """The value of a dict's entry."""
    if not isinstance(entry, Column):
        return entry
    path.findings.reads.add(entry.name)
    return value_of(path, terms.column(entry.name), entry.type)


def value_of(path: Path, term: Term, of: ColumnType) -> Value:
    """The object that Python is given for `term`, which has the type `of`."""
    if of == "null":
        return NONE
    is_none = path.test("is_null", term)
    if of == "bool":
        return Truth(~is_none & path.test("==", term, True), is_none)
    if of == "category":
        # The name does not say what the categories are. Unless they are text, this does not bind.
        path.defer(path.test("<", call("length", term), 0))
    kind, usual_type = _kind(of)
    return Computed(kind, cast(term, usual_type) if usual_type else term, is_none)


def _kind(of: ColumnType) -> tuple[Kind, str | None]:
    if not isinstance(of, str):
        return Kind(dict, contents=of), None
    if of in _USUAL:
        return _USUAL[of], None
    if of in _UNUSUAL:
        return _UNUSUAL[of]
    if found := _DECIMAL.fullmatch(of):
        widest = None if found[1] == "38" else f"Decimal128(38, {found[2]})"
        return Kind(Decimal, scale=int(found[2])), widest
    if found := _LIST.fullmatch(of):
        return Kind(list, contents=found[1]), None
    return Kind(object, contents=of), None


def comes_back_alike(of: ColumnType) -> bool:
    """Whether a column of this type has it again after its values have been Python objects."""
    if not isinstance(of, str):
        return all(comes_back_alike(member) for _, member in of)
    if found := _LIST.fullmatch(of):
        return comes_back_alike(found[1])
    return of in _USUAL or of in ("null", "binary", "time64[us]")


def check_result(name: str, kind: Kind) -> None:
    """Raises unless an expression of this kind has the type that Python's objects would get."""
    if kind.python in (list, dict, object) and not comes_back_alike(kind.contents):
        raise NotCompiled(f"the type of {name!r} may change on its way through Python")
