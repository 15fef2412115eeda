"""`Series.str`."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, NoReturn, overload

from tamis.expr import Expr, call, when
from tamis.frame import _align, _dtypes, _kinds, _patterns
from tamis.frame._arguments import check_choice, no_attribute, refuse, unsupported
from tamis.frame._assignment import NoNewAttributes
from tamis.frame._constants import is_missing
from tamis.frame._wrapping import as_frame

if TYPE_CHECKING:
    from tamis.frame.dataframe import DataFrame
    from tamis.frame.series import Series


_NOTHING = r"[^\s\S]"


class TextMethods(NoNewAttributes):
    """Null stays null, except that a test gives `na` for it, which is False unless given."""

    def __init__(self, series: Series) -> None:
        self._series = series

    def _compute(self, build: Callable[[Expr], Expr]) -> Series:
        result, own = self._series._compute(build), self._series._column
        return (
            result._map_columns(lambda one: one._replace(dtype=own.dtype))
            if _dtypes.is_nullable(own)
            else result
        )

    def __getattr__(self, name: str) -> NoReturn:
        raise no_attribute("Series.str", name)

    def __iter__(self) -> NoReturn:
        raise TypeError("'StringMethods' object is not iterable")

    def upper(self) -> Series:
        """In capitals."""
        # pandas' text in Arrow keeps one letter for one.
        return self._compute(lambda x: x.str.replace("ß", "ẞ").str.upper())

    def lower(self) -> Series:
        """In small letters."""
        return self._compute(lambda x: x.str.lower())

    def title(self) -> Series:
        """With a capital at the start of each word."""
        return self._compute(lambda x: x.str.title())

    def capitalize(self) -> Series:
        """With a capital at the start, and no other."""
        return self._compute(lambda x: x.str.slice(0, 1).str.upper() + x.str.slice(1).str.lower())

    def strip(self, to_strip: str | None = None) -> Series:
        """Without white space, or these characters, at either end."""
        return self._compute(lambda x: x.str.strip(to_strip))

    def lstrip(self, to_strip: str | None = None) -> Series:
        """As `strip`, at the start only."""
        return self._compute(lambda x: x.str.lstrip(to_strip))

    def rstrip(self, to_strip: str | None = None) -> Series:
        """As `strip`, at the end only."""
        return self._compute(lambda x: x.str.rstrip(to_strip))

    def len(self) -> Series:
        """The number of characters, or of a list's items."""
        is_list = _kinds.is_list(self._series._column)
        return self._compute(lambda x: x.list.len() if is_list else x.str.len())

    def _test(self, build: Callable[[Expr], Expr], na: Any) -> Series:
        if is_missing(na) and _dtypes.is_nullable(self._series._column):
            return self._compute(lambda x: when(x.is_not_null()).then(build(x)))
        if is_missing(na) or not na:
            return self._compute(build)
        return self._compute(lambda x: x.is_null() | build(x))

    def _search(self, pattern: str, na: Any = None) -> Series:
        return self._test(lambda x: x.str.contains(pattern), na)

    def contains(
        self, pat: Any, case: bool = True, flags: int = 0, na: Any = None, regex: bool = True
    ) -> Series:
        """Whether a pattern matches somewhere."""
        if case and not flags and isinstance(pat, str) and (not regex or re.escape(pat) == pat):
            return self._test(lambda x: x.str.contains(pat, regex=False), na)
        return self._search(
            _patterns.to_engine_pattern(pat if regex else re.escape(pat), case, flags), na
        )

    def match(self, pat: Any, case: bool = True, flags: int = 0, na: Any = None) -> Series:
        """Whether a pattern matches at the start."""
        return self._search(_patterns.to_engine_pattern(pat, case, flags, r"\A(?:{})"), na)

    def fullmatch(self, pat: Any, case: bool = True, flags: int = 0, na: Any = None) -> Series:
        """Whether a pattern matches the whole text."""
        return self._search(
            _patterns.to_engine_pattern(pat, case, flags, r"\A(?:{})\z", end=r"\z"), na
        )

    def startswith(self, pat: str | tuple[str, ...], na: Any = None) -> Series:
        """Whether it starts with a text, or with one of several."""
        if isinstance(pat, str):
            return self._test(lambda x: x.str.startswith(pat), na)
        return self._search(f"^{_any_of(pat)}", na)

    def endswith(self, pat: str | tuple[str, ...], na: Any = None) -> Series:
        """Whether it ends with a text, or with one of several."""
        if isinstance(pat, str):
            return self._test(lambda x: x.str.endswith(pat), na)
        return self._search(f"{_any_of(pat)}$", na)

    def isdigit(self) -> Series:
        """As Python's `str.isdigit`."""
        return self._search(r"^[\d²³¹⁰⁴-⁹₀-₉]+$")

    def isdecimal(self) -> Series:
        """As Python's `str.isdecimal`."""
        return self._search(r"^\d+$")

    def isnumeric(self) -> Series:
        """As Python's `str.isnumeric`."""
        return self._search(r"^\pN+$")

    def isalpha(self) -> Series:
        """As Python's `str.isalpha`."""
        return self._search(r"^\pL+$")

    def isalnum(self) -> Series:
        """As Python's `str.isalnum`."""
        return self._search(r"^[\pL\pN]+$")

    def isspace(self) -> Series:
        """As Python's `str.isspace`."""
        return self._search(r"^\s+$")

    def islower(self) -> Series:
        """As Python's `str.islower`."""
        return self._search(r"^[^\p{Lu}\p{Lt}]*\p{Ll}[^\p{Lu}\p{Lt}]*$")

    def isupper(self) -> Series:
        """As Python's `str.isupper`."""
        return self._search(r"^[^\p{Ll}\p{Lt}]*\p{Lu}[^\p{Ll}\p{Lt}]*$")

    def replace(
        self,
        pat: Any,
        repl: Any = None,
        n: int = -1,
        case: bool | None = None,
        flags: int = 0,
        regex: bool = False,
    ) -> Series:
        """Replaces every occurrence of a text, or with `regex` of a pattern."""
        if n != -1 or not isinstance(repl, str):
            unsupported("str.replace with n=, a dict or a function")
        if not regex and case is not False and not flags:
            return self._compute(lambda x: x.str.replace(pat, repl))
        pattern = pat if regex else re.escape(pat)
        return self._compute(lambda x: _patterns.substituted(x, pattern, repl, case, flags))

    def removeprefix(self, prefix: str) -> Series:
        """As Python's `str.removeprefix`."""
        return self.replace(f"^{re.escape(prefix)}", "", regex=True)

    def removesuffix(self, suffix: str) -> Series:
        """As Python's `str.removesuffix`."""
        return self.replace(rf"{re.escape(suffix)}\Z", "", regex=True)

    def count(self, pat: Any, flags: int = 0) -> Series:
        """How often a pattern matches."""
        pattern = _patterns.to_engine_pattern(pat, flags=flags)
        return self._compute(lambda x: call("count_matches", x, pattern))

    def find(self, sub: str, start: int | None = 0, end: None = None) -> Series:
        """The position of a text's first occurrence, or -1."""
        refuse("str.find", start=start not in (None, 0), end=end)
        return self._compute(lambda x: call("find", x, sub))

    def slice(self, start: int | None = None, stop: int | None = None, step: Any = None) -> Series:
        """The characters from `start` up to `stop`."""
        if step not in (None, 1) or _kinds.is_list(self._series._column):
            unsupported("a slice with a step, or of a list")
        return self._compute(lambda x: x.str.slice(start, stop))

    def get(self, i: int | str) -> Series:
        """A character, an item of a list, or a member of a struct. Null where there is none."""
        if isinstance(i, str):
            return self._series._compute(lambda x: x[i])
        if _kinds.is_list(self._series._column):
            return self._series._compute(lambda x: x.list.get(i))
        character = self.slice(i, i + 1 or None)
        return character.where(character != "")

    def __getitem__(self, key: Any) -> Series:
        return (
            self.slice(key.start, key.stop, key.step) if isinstance(key, slice) else self.get(key)
        )

    @overload
    def split(
        self,
        pat: str | None = None,
        *,
        n: int = -1,
        expand: Literal[False] = False,
        regex: bool | None = None,
    ) -> Series: ...
    @overload
    def split(
        self,
        pat: str | None = None,
        *,
        n: int = -1,
        expand: Literal[True],
        regex: bool | None = None,
    ) -> DataFrame: ...
    def split(
        self,
        pat: str | None = None,
        *,
        n: int = -1,
        expand: bool = False,
        regex: bool | None = None,
    ) -> Series | DataFrame:
        """Lists of pieces. `expand=True` makes them columns, and runs once to count those."""
        if regex or (regex is None and pat and pat[1:] and re.search(r"[\\^$.|?*+()\[{]", pat)):
            unsupported("str.split at a pattern", "regex=False splits at the text as it is")
        most = operator.index(n) if n and n > 0 else None
        lists = self._series._compute(lambda x: call("split", x, pat, most))
        if not expand:
            return lists
        longest = lists.str.len().max()
        width = 1 if is_missing(longest) else int(longest)
        pieces = [lists.str.get(n)._column for n in range(width)]
        dtype = self._series._column.dtype if _dtypes.is_nullable(self._series._column) else None
        columns = [one._replace(label=n, dtype=dtype) for n, one in enumerate(pieces)]
        return as_frame(self._series._plan.with_columns(columns))

    def extract(self, pat: Any, flags: int = 0, expand: bool = True) -> Any:
        """A column for each group of the first match."""
        compiled, pattern = re.compile(pat, flags), _patterns.for_groups(pat, flags)
        if not compiled.groups:
            raise ValueError("pattern contains no capture groups")
        names = {number: name for name, number in compiled.groupindex.items()}

        def group(number: int) -> Series:
            return self._compute(lambda x: x.str.extract(pattern, number))

        if not expand and compiled.groups == 1:
            return group(1).rename(names.get(1, self._series.name))
        columns = [group(n + 1)._column.named(names.get(n + 1, n)) for n in range(compiled.groups)]
        return as_frame(self._series._plan.with_columns(columns))

    def pad(self, width: int, side: str = "left", fillchar: str = " ") -> Series:
        """Filled up to a width on one side."""
        check_choice("side", side, "left", "right", "both")
        if side == "both":
            unsupported("str.pad with side='both'")
        if len(fillchar) != 1:
            raise TypeError("fillchar must be a character, not str")
        function = "pad_start" if side == "left" else "pad_end"
        return self._compute(lambda x: call(function, x, operator.index(width), fillchar))

    def rjust(self, width: int, fillchar: str = " ") -> Series:
        """`pad` on the left."""
        return self.pad(width, "left", fillchar)

    def ljust(self, width: int, fillchar: str = " ") -> Series:
        """`pad` on the right."""
        return self.pad(width, "right", fillchar)

    def zfill(self, width: int) -> Series:
        """Filled up to a width with zeros, which go after a sign."""
        return self._compute(lambda x: call("zfill", x, operator.index(width)))

    def cat(
        self,
        others: Any = None,
        sep: str | None = None,
        na_rep: str | None = None,
        join: str = "left",
    ) -> Any:
        """Joins each text with those of other Series or, without any, all into one at once."""
        refuse("str.cat", join=join != "left")
        result = self._series if na_rep is None else self._series.fillna(na_rep)
        if others is None:
            return (sep or "").join(result.dropna())
        if isinstance(others, list | tuple) and all(hasattr(one, "ndim") for one in others):
            parts = list(others)
        elif getattr(others, "ndim", 1) == 2 and hasattr(others, "items"):
            parts = [one for _, one in others.items()]
        else:
            parts = [list(others) if isinstance(others, tuple) else others]
        for other in parts:
            given = _align.operand(result._plan, other)
            result = result._compute(lambda x, y: x + (sep or "") + y.fill_null(na_rep), given)
        return result


def _any_of(texts: tuple[str, ...]) -> str:
    return f"(?:{'|'.join(map(re.escape, texts))})" if texts else _NOTHING
