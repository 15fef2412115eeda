"""The engine's hints, with each remedy in terms of what a frame's caller can do."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from tamis.errors import Phrase, Remedy, TamisError

CONVERT = "a column has one type; astype, to_numeric and to_datetime convert it"

#: What is said in place of a remedy. One that is in neither table is spelt as in a pipeline.
_SPELLINGS = {
    "date_format": "format= (date_format= in a reader)",
    "errors": 'to_numeric or to_datetime with errors="coerce"',
    "explode": "explode",
    "one_zone": "pass utc=True to to_datetime, or time_zone= to the reader",
    "wider_type": "use astype with a dtype that holds it",
    "zoned_type": "use to_datetime, with utc=True if only some times have one",
}
#: What is said in place of the whole clause around a remedy.
_CLAUSES = {
    "ambiguous": "{clause} to the reader",
    "cast": CONVERT,
    "decimal": "read the column with decimal= and thousands=, or remove the marks with str.replace",
    "first_year": "pass a format= with %y to to_datetime; in a reader, {clause}",
    "negative": "turn the mark of a negative number into a minus with str.replace",
    "nullable_integer": (
        'plain integers hold no null; call fillna or dropna first, or use astype("Int64")'
    ),
    "percent": 'remove the sign with str.replace("%", ""), convert, and divide by 100',
    "rejects": "",
    "skip_footer": "{clause}; for SQL, read the file so, and register it in a session",
    "strip": 'remove "{value}" with str.replace',
    "time_zone": "give the reader a time_zone=",
}


def _rendered(part: str | Remedy) -> str:
    if isinstance(part, Remedy):
        if part.option == "header" and isinstance(rows := part.value, list) and rows[0]:
            # pandas' header= does not count blank lines, but its skiprows= does.
            return f"skiprows={rows[0]} with header={[row - rows[0] for row in rows]}"
        return _SPELLINGS.get(part.option, str(part))
    if not isinstance(part, Phrase):
        return part
    clause = "".join(map(_rendered, part.parts))
    for remedy in part.parts:
        if isinstance(remedy, Remedy) and remedy.option in _CLAUSES:
            return _CLAUSES[remedy.option].format(clause=clause, value=remedy.value)
    return clause


@contextlib.contextmanager
def for_frames() -> Iterator[None]:
    try:
        yield
    except TamisError as error:
        if isinstance(error.hint, Phrase):
            error._set_hint(error.hint.reworded(_rendered(error.hint)))
        raise
