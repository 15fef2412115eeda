"""The methods that test text, and find things in it."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Any

from tamis.expr import Expr, call, when
from tamis.frame import _dtypes, _kinds, _patterns
from tamis.frame._arguments import unsupported
from tamis.frame._constants import is_missing
from tamis.frame._plan import Column
from tamis.frame._text.base import TextBase
from tamis.frame._wrapping import as_frame, as_series

if TYPE_CHECKING:
    from tamis.frame.dataframe import DataFrame
    from tamis.frame.series import Series

_NOTHING = r"[^\s\S]"
#: For each of `re`'s ways to match: what the pattern is placed in, and what `$` stands for.
_SHAPES = {
    "search": ("{}", r"\n?\z"),
    "match": (r"\A(?:{})", r"\n?\z"),
    "fullmatch": (r"\A(?:{})\z", r"\z"),
}


class Searching(TextBase):
    def _verdicts(self, holds: Column, na: Any) -> Series:
        """`holds`, which is False for null, with what pandas gives there."""
        if is_missing(na) and (self._holds_objects or _dtypes.is_nullable(self._column)):
            return self._compute(lambda x, test: when(x.is_not_null()).then(test), holds)
        if is_missing(na) or not na:
            return self._wrapped(holds)
        return self._compute(lambda x, test: x.is_null() | test, holds)

    def _test(self, build: Callable[[Expr], Expr], na: Any) -> Series:
        if _kinds.is_list(self._column):
            unsupported("a test of text on lists", "str.join or explode gives text")
        return self._verdicts(self._series_plan.apply(build, self._text), na)

    def _search(self, pattern: str, na: Any = None) -> Series:
        return self._test(lambda x: x.str.contains(pattern), na)

    def _matches(self, how: str, pattern: re.Pattern[str], na: Any) -> Series:
        if _patterns.is_native(pattern):
            return self._search(_patterns.to_engine_pattern(pattern, *_SHAPES[how]), na)
        found = self._in_python(lambda text: bool(getattr(pattern, how)(text)), bool)
        return self._verdicts(self._series_plan.apply(Expr.fill_null, found, False), na)

    def contains(
        self, pat: Any, case: bool = True, flags: int = 0, na: Any = None, regex: bool = True
    ) -> Series:
        """Whether a pattern matches somewhere."""
        if case and not flags and isinstance(pat, str) and (not regex or re.escape(pat) == pat):
            return self._test(lambda x: x.str.contains(pat, regex=False), na)
        pattern = _patterns.compiled(pat if regex else re.escape(pat), case, flags)
        return self._matches("search", pattern, na)

    def match(self, pat: Any, case: bool = True, flags: int = 0, na: Any = None) -> Series:
        """Whether a pattern matches at the start."""
        return self._matches("match", _patterns.compiled(pat, case, flags), na)

    def fullmatch(self, pat: Any, case: bool = True, flags: int = 0, na: Any = None) -> Series:
        """Whether a pattern matches the whole text."""
        return self._matches("fullmatch", _patterns.compiled(pat, case, flags), na)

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

    def istitle(self) -> Series:
        """As Python's `str.istitle`."""
        word, other = r"[\p{Lu}\p{Lt}]\p{Ll}*", r"[^\p{Lu}\p{Lt}\p{Ll}]"
        return self._search(rf"^{other}*{word}(?:{other}+{word})*{other}*$")

    def isascii(self) -> Series:
        """As Python's `str.isascii`."""
        return self._search(r"^[\x00-\x7f]*$")

    def count(self, pat: Any, flags: int = 0) -> Series:
        """How often a pattern matches."""
        pattern = _patterns.compiled(pat, flags=flags)
        if not _patterns.is_native(pattern):
            return self._wrapped(self._in_python(lambda text: len(pattern.findall(text)), int))
        return self._compute(
            lambda x: call("count_matches", x, _patterns.to_engine_pattern(pattern))
        )

    def _find(self, function: str, sub: str, start: int | None, end: int | None) -> Series:
        if not isinstance(sub, str):
            raise TypeError(f"expected a string object, not {type(sub).__name__}")
        if not start and end is None:
            return self._compute(lambda x: call(function, x, sub))

        def build(x: Expr) -> Expr:
            at = call(function, x.str.slice(start, end), sub)
            skipped = x.str.slice(0, start).str.len() if (start or 0) < 0 else start or 0
            # Not even "" is found in a slice that starts past its end.
            is_missed = (at < 0) | (x.str.slice(0, end).str.len() < skipped)
            return when(is_missed).then(-1).otherwise(at + skipped)

        return self._compute(build)

    def find(self, sub: str, start: int | None = 0, end: int | None = None) -> Series:
        """The position of a text's first occurrence, or -1."""
        return self._find("find", sub, start, end)

    def rfind(self, sub: str, start: int | None = 0, end: int | None = None) -> Series:
        """The position of a text's last occurrence, or -1."""
        return self._find("find_last", sub, start, end)

    def index(self, sub: str, start: int | None = 0, end: int | None = None) -> Series:
        """As `find`, but the run raises `ValueError` if some text lacks it."""
        return _if_all_found(self.find(sub, start, end))

    def rindex(self, sub: str, start: int | None = 0, end: int | None = None) -> Series:
        """As `rfind`, but the run raises `ValueError` if some text lacks it."""
        return _if_all_found(self.rfind(sub, start, end))

    def findall(self, pat: Any, flags: int = 0) -> Series:
        """A list of the matches, as `re.findall` gives them."""
        pattern = _patterns.compiled(pat, flags=flags)
        if pattern.groups > 1 or not _patterns.is_native_for_all(pattern):
            return self._wrapped(self._in_python(pattern.findall))
        return self._compute(lambda x: call("find_all", x, _patterns.to_engine_pattern(pattern)))

    def extract(self, pat: Any, flags: int = 0, expand: bool = True) -> Any:
        """A column for each group of the first match."""
        pattern = _patterns.compiled(pat, flags=flags)
        names = _group_labels(pattern)

        def group(number: int) -> Column:
            if _patterns.is_native_for_groups(pattern):
                spelt = _patterns.to_engine_pattern(pattern)
                return self._series_plan.apply(lambda x: x.str.extract(spelt, number), self._text)
            return self._in_python(lambda text: (m := pattern.search(text)) and m[number], str)

        if not expand and pattern.groups == 1:
            name = names[0] if pattern.groupindex else self._column.label
            return as_series(self._series_plan, self._in_dtype(group(1)).named(name))
        return self._table(names, [group(at + 1) for at in range(pattern.groups)])

    def extractall(self, pat: Any, flags: int = 0) -> DataFrame:
        """A row for each match, with a column for each group. The level "match" numbers them."""
        plan, pattern = self._series_plan, _patterns.compiled(pat, flags=flags)
        names = _group_labels(pattern)
        members = [str(at + 1) for at in range(pattern.groups)]

        def find(text: str) -> list[dict[str, str]] | None:
            found = [match.groups("") for match in pattern.finditer(text)]
            return [dict(zip(members, groups, strict=True)) for groups in found] or None

        if _patterns.is_native_for_all(pattern):
            spelt = _patterns.to_engine_pattern(pattern)
            lists = plan.apply(lambda x: call("extract_all", x, spelt), self._text)
        elif _kinds.guessed_kind(lists := self._in_python(find)) == "null":
            nothing = _NOTHING + "()" * pattern.groups
            lists = plan.apply(lambda x: call("extract_all", x, nothing), self._text)
        rows, match = plan.where(lambda x: x.list.len() > 0, lists).rows.explode(lists.value)
        long = plan.with_new_rows(rows)
        index = [*plan.row_labels, long.position([plan.position()]).named("match")]

        def group(member: str) -> Column:
            # pandas makes null of a group that is empty.
            return long.apply(lambda x: when(x[member] != "").then(x[member]), Column(None, match))

        columns = map(Column.named, map(self._in_dtype, map(group, members)), names)
        return as_frame(long.replace(index=index, columns=list(columns)))


def _if_all_found(places: Series) -> Series:
    plan = places._plan
    missed = plan.where(operator.lt, places._column, 0)
    return places._of(plan.raise_if_any(missed, "ValueError", "substring not found"))


def _group_labels(pattern: re.Pattern[str]) -> list[Hashable]:
    """Each group's name, or else its number from 0."""
    if not pattern.groups:
        raise ValueError("pattern contains no capture groups")
    names = {number: name for name, number in pattern.groupindex.items()}
    return [names.get(at + 1, at) for at in range(pattern.groups)]


def _any_of(texts: tuple[str, ...]) -> str:
    return f"(?:{'|'.join(map(re.escape, texts))})" if texts else _NOTHING
