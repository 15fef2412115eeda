"""Fields whose values need not share a type, which are written as text.

The model decides which they are, so the result never depends on where a batch or a shard ends.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

from tamis.errors import CastError
from tamis.validation.plain import plain

#: One of `_native.Records`, or `MIXED`, or ("dict", shape). None is whatever the values are.
Shape = Any
MIXED = "mixed"

_JSON_KINDS: dict[type, str] = {
    **dict.fromkeys((int, float, Decimal), "number"),
    bool: "boolean",
    list: "list",
    dict: "dict",
}
_JSON_STARTS = (*"-0123456789[{", "true", "false", "NaN", "Infinity")
#: JSON has no types for these, and holds them as ISO 8601 text. A datetime is also a date.
_TIME_KINDS = {datetime: "datetime", date: "date", time: "time", timedelta: "duration"}
_DAY, _CLOCK = r"\d{4}-\d\d-\d\d", r"\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[-+]\d\d:\d\d)?"
_TIME_TEXT = re.compile(
    rf"(?P<datetime>{_DAY}T{_CLOCK})|(?P<date>{_DAY})|(?P<time>{_CLOCK})"
    r"|(?P<duration>-?P(?=.)(?:\d+Y)?(?:\d+D)?(?:T(?:[\d.]+[HMS])+)?)"
)


def common(shapes: Iterable[Shape]) -> Shape:
    """The shape of a value that has any one of these."""
    each = list(shapes)
    if all(shape == each[0] for shape in each):
        return each[0] if each else None
    clash = any(_clash(one, other) for at, one in enumerate(each) for other in each[:at])
    return MIXED if clash or any(map(has_mixed, each)) else None


def container(kind: str, item: Shape) -> Shape:
    """A list or a dict of mixed values is one text, not many."""
    return MIXED if item == MIXED or (kind == "dict" and has_mixed(item)) else (kind, item)


def _clash(one: Shape, other: Shape) -> bool:
    if one is None or other is None or one == other:
        return False
    if isinstance(one, str) and isinstance(other, str):
        kinds = {shape.partition("128")[0].lower() for shape in (one, other)}
        return not (kinds <= {"int64", "float64"} or kinds <= {"int64", "decimal"})
    if isinstance(one, str) or isinstance(other, str) or one[0] != other[0]:
        return True
    if one[0] == "struct":
        return any(_clash(shape, dict(other[1]).get(name)) for name, shape in one[1])
    return _clash(one[1], other[1])


def has_mixed(shape: Shape) -> bool:
    if not isinstance(shape, tuple):
        return bool(shape == MIXED)
    kind, inner = shape
    return any(has_mixed(member) for _, member in inner) if kind == "struct" else has_mixed(inner)


def native(shape: Shape) -> Shape:
    if not isinstance(shape, tuple):
        return "Utf8" if shape == MIXED else shape
    kind, inner = shape
    if kind == "struct":
        return kind, [(name, native(member)) for name, member in inner]
    return (kind, native(inner)) if kind == "list" else None


class Sighting(NamedTuple):
    """A mixed field has held a value of one kind, or a string that looks like one."""

    path: str
    #: "number", "boolean", "list", "dict", "date", "datetime", "time" or "duration".
    kind: str
    #: Whether the value was a string that only looks like that.
    is_string: bool


class MixedColumns:
    """Writes the mixed fields of one run as text.

    A string is written as it is, so `"1"` and `1` would come out alike. A field may therefore hold
    either, but not both.
    """

    def __init__(self, columns: Sequence[tuple[str, Shape]] = ()) -> None:
        self.columns = columns
        #: The text of the first value of each.
        self.sightings: dict[Sighting, str] = {}

    def rows(self, rows: list[Any]) -> list[Any]:
        """Copies of the rows, with text wherever their shape is mixed."""
        if not self.columns:
            return rows
        written = [self._row(row) if isinstance(row, dict) else row for row in rows]
        check_distinct(self.sightings)
        return written

    def _row(self, row: dict[str, Any]) -> dict[str, Any]:
        row = row.copy()
        for name, shape in self.columns:
            if name in row:
                with suppress(ValueError):  # it is left for its column to refuse
                    row[name] = self._with_texts(plain(row[name]), shape, name)
        return row

    def _with_texts(self, value: Any, shape: Shape, path: str) -> Any:
        if value is None or not isinstance(shape, tuple):
            return self._text(value, path) if shape == MIXED else value
        kind, inner = shape
        if kind == "list" and isinstance(value, list):
            return [self._with_texts(item, inner, path) for item in value]
        if kind == "struct" and isinstance(value, dict):
            return value | {
                name: self._with_texts(value[name], member, f"{path}.{name}")
                for name, member in inner
                if name in value
            }
        return value

    def _text(self, value: Any, path: str) -> Any:
        """The value as text. One that has no JSON stays as it is, for its column to refuse."""
        from pydantic_core import to_jsonable_python

        try:
            as_json = to_jsonable_python(value)
        except ValueError:
            return value
        if as_json is None:
            return None
        text = as_json if isinstance(as_json, str) else _json_text(as_json)
        is_string = isinstance(value, str)
        if kind := _kind_resembled_by(text) if is_string else _kind_of(value):
            self.sightings.setdefault(Sighting(path, kind, is_string), text)
        return text


def check_distinct(sightings: Mapping[Sighting, str]) -> None:
    """Raises if a field has held both a value and a string that looks like one of its kind."""
    for sighting, text in sightings.items():
        other = sightings.get(sighting._replace(is_string=False))
        if sighting.is_string and other is not None:
            raise CastError(
                f"the field {sighting.path!r} holds the string {text[:40]!r} and the"
                f" {sighting.kind} {other[:40]}, whose types could not be told apart as text",
                column=sighting.path,
                hint="give the field one type, or a serializer that returns text: json.dumps keeps"
                " the two apart, and str makes them the same",
            )


def _json_text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _kind_of(value: Any) -> str | None:
    times = (kind for base, kind in _TIME_KINDS.items() if isinstance(value, base))
    return _JSON_KINDS.get(type(value)) or next(times, None)


def _kind_resembled_by(text: str) -> str | None:
    """The kind of the value that would be written as this text, if there is one."""
    if found := _TIME_TEXT.fullmatch(text):
        return found.lastgroup
    if not text.startswith(_JSON_STARTS):
        return None
    try:
        return _JSON_KINDS.get(type(json.loads(text)))
    except (ValueError, RecursionError):
        return None
