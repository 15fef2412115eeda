"""The engine's hints, with the options of a pipeline replaced by what a frame's caller can pass."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator

from tamis.errors import TamisError

CONVERT = "a column has one type; astype, to_numeric and to_datetime convert it"
_MARKS = "read the column with decimal= and thousands=, or remove the marks with str.replace"
_ADVICE = {
    r", and rejects= sets .* aside": "",
    r'errors="null" makes': 'to_numeric or to_datetime with errors="coerce" makes',
    r'pass strip=(".*")': r"remove \1 with str.replace",
    r"^percent=True .*": 'remove the sign with str.replace("%", ""), convert, and divide by 100',
    r"^negative= .*": "turn the mark of a negative number into a minus with str.replace",
    r"^first_year=.*": r"pass a format= with %y to to_datetime; in a reader, \g<0>",
    r"^pass ambiguous=.*": r"\g<0> to the reader",
    r"^cast to datetime, and .*": "use to_datetime, with utc=True if only some times have one",
    r"cast to a type that": "use astype with a dtype that",
    r"date_format=": "format= (date_format= in a reader)",
    r"^(pass )?decimal=.*": _MARKS,
    r"pass time_zone=$": "pass utc=True to to_datetime, or time_zone= to the reader",
    r"pass time_zone= with": "give the reader a time_zone= with",
    r".*CastTypes or \.cast\(\)": CONVERT,
    r"^pass skip_footer=.*": r"\g<0>; for SQL, read the file so, and register it in a session",
    r"Explode turns": "explode turns",
}
#: What `astype` makes of a null, so that a cast to plain integers refuses it.
NULL_AS_TEXT = "NaN"


def _reworded(error: TamisError, hint: str) -> str:
    if error.text == NULL_AS_TEXT and "as int" in str(error.message):
        return 'plain integers hold no null; call fillna or dropna first, or use astype("Int64")'
    for advice, own in _ADVICE.items():
        hint = re.sub(advice, own, hint)
    return hint


@contextlib.contextmanager
def for_frames() -> Iterator[None]:
    try:
        yield
    except TamisError as error:
        if (old := error.hint) is not None:
            error.hint = _reworded(error, old)
            error.args = (str(error).replace(old, error.hint),)
        raise
