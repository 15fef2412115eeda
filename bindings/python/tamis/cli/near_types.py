"""Text columns that inference passed over, but that a flag would make numbers or dates."""

from __future__ import annotations

import re
import shlex
from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING

from tamis import ArrowSource, CastError, CastTypes
from tamis._types import Spelling

if TYPE_CHECKING:
    import pyarrow as pa

_MOST_OUTLIERS = 3
_MOST_COLUMNS = 10
# Such as `007` or a telephone number, which a cast would damage.
_CODE = re.compile(r"\s*(?:0\d+|\+\d+|\d{16,}|\d+[eE]\d+)\s*")
_DIGIT = re.compile(r"\d")
_DEBIT = re.compile(r"(?<![a-z])DR(?![a-z])", re.IGNORECASE)


def lines(table: pa.Table) -> list[str]:
    """A line for each such column, with what it holds and the flags that convert it."""
    found: list[str] = []
    for name, column in zip(table.column_names, table.columns, strict=True):
        if str(column.type) not in ("string", "large_string", "string_view"):
            continue
        texts = Counter(text for text in column.to_pylist() if text and text.strip())
        if advice := _advice(name, texts):
            if len(found) == _MOST_COLUMNS:
                return [*found, "  (and more)"]
            found.append(f"  {name}: {advice}")
    return found


def _advice(name: str, texts: Counter[str]) -> str | None:
    if not _is_majority(filter(_DIGIT.search, texts), texts) or any(map(_CODE.fullmatch, texts)):
        return None
    timed = any(":" in text for text in texts)
    for noun, kind in (("numbers", "decimal"), ("dates", "datetime" if timed else "date")):
        outliers = _unreadable(list(texts), "float" if kind == "decimal" else kind)
        if len(outliers) > _MOST_OUTLIERS or not _is_majority(texts.keys() - outliers, texts):
            continue
        if outliers:
            shown = ", ".join(map(repr, outliers))
            # An outlier with digits, such as an amount in another currency, is no null marker.
            if any(map(_DIGIT.search, outliers)):
                return f"{noun}, but for {shown}"
            return f"{noun}, but for {shown}; --null-values names what means no value"
        column = f"`{name}`" if re.search(r"[,=]|^\s|\s$", name) else name
        flags = ["--cast", f"{column}={kind}"]
        if any("%" in text for text in texts):
            flags += ["--percent"]
        if any(map(_DEBIT.search, texts)):
            flags += ["--negative", "DR"]
        return f"{noun}; pass {shlex.join(flags)} to convert or sql"
    return None


def _is_majority(some: Iterable[str], texts: Counter[str]) -> bool:
    return 2 * sum(texts[text] for text in some) > texts.total()


def _unreadable(texts: list[str], kind: str) -> list[str]:
    """The texts that cannot be cast, under the number or date format that reads the most."""
    import pyarrow as pa

    source = ArrowSource(pa.table({"text": texts}))
    spellings: list[Spelling]
    if kind == "float":
        negative = "DR" if any(map(_DEBIT.search, texts)) else None
        spellings = [
            {"decimal": mark, "percent": True, "negative": negative} for mark in (".", ",")
        ]
    else:
        spellings = [{"dayfirst": first, "first_year": 1950} for first in (True, False)]
    fewest = texts
    for spelling in spellings:
        cast = CastTypes({"text": kind}, "null", **spelling)
        try:
            rows = (source | cast).collect(threads=1, progress=False)
        except CastError:
            continue
        left = [text for text, row in zip(texts, rows, strict=True) if row["text"] is None]
        fewest = min(fewest, left, key=len)
    return fewest
