"""The types of a sheet's cells, where a source gives text: in the header, and in mixed columns."""

from __future__ import annotations

import contextlib
import datetime
import re
from collections.abc import Callable, Collection, Hashable
from typing import Any

from tamis.errors import TamisError
from tamis.file_sources import FileSource
from tamis.frame import _dtypes, _kinds, _objects, _run
from tamis.frame._constants import narrowest
from tamis.frame._plan import Plan
from tamis.frame.text_columns import names_of
from tamis.stages import Limit


def _moment(text: str) -> datetime.datetime:
    import pandas as pd

    found: datetime.datetime = pd.Timestamp(text).to_pydatetime()
    return found


def _span(text: str) -> datetime.timedelta:
    import pandas as pd

    found: datetime.timedelta = pd.Timedelta(text).to_pytimedelta()
    return found


#: What reads the text of a cell, by the letter that a source has for its type.
_READERS: dict[str, Callable[[str], Any]] = {
    "i": int,
    "f": lambda text: narrowest(float(text)),
    "b": lambda text: text.lower() == "true",
    "d": _moment,
    "m": _moment,
    "t": datetime.time.fromisoformat,
    "p": _span,
}


def _cell(letter_and_text: str) -> Any:
    letter, text = letter_and_text[0], letter_and_text[1:]
    return _READERS.get(letter, str)(text)


def _letters(source: FileSource, **options: Any) -> FileSource:
    """The same rows, with the letter for each cell's type in place of its value."""
    return source._with_options(gives_types=True, infer_types=False, **options)


def typed_labels(source: FileSource) -> dict[str, Hashable]:
    """The cells of the header that hold a number or a date, by the text that the source gives."""
    found: dict[str, Hashable] = {}
    # A fault of the sheet is for a run to report.
    with contextlib.suppress(TamisError):
        names = names_of(source) if source._given["header"] is True else []
        if any(re.match(r"-?\d", name) for name in names):
            above = source._given.get("skip_rows") or 0
            first = _letters(source, header=False, skip_rows=above) | Limit(1)
            [letters] = first.collect(progress=False)
            for name, letter in zip(names, letters.values(), strict=False):
                # Under a title, or made unique, a name is not the text of that cell.
                with contextlib.suppress(ValueError):
                    found |= {name: _cell(letter + name)} if letter in tuple("ifdm") else {}
    return found


def with_objects(plan: Plan, source: FileSource, but: Collection[str]) -> Plan:
    """Columns whose cells have several types as objects. It takes a pass over the cells."""
    with contextlib.suppress(TamisError):
        free = plan.with_columns(one for one in plan.columns if one.label not in but)
        texts = _kinds.columns_of_kinds(free, "text").columns
        letters = _run.scan(_letters(source), plan.session) if texts else plan
        texts = [one for one in texts if letters.has(one.label)]
        tests = [letters.apply(lambda x: x.isin(_READERS), letters.key(x.label)) for x in texts]
        numbered = letters.replace(index=[letters.position()])
        for text, is_mixed in zip(texts, _dtypes.any_true(letters, tests), strict=True):
            if is_mixed:
                letter = plan.lookup([plan.position()], numbered, letters.key(text.label))
                both = plan.apply(lambda x, y: x.fill_null("s") + y, letter, text)
                plan = plan.assigned(_objects.mapped(plan, both, _cell).named(text.label))
    return plan
