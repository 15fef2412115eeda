"""`Series.str`."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from tamis.expr import Expr, when
from tamis.frame import _align, _dtypes, _kinds, _patterns, _reshape
from tamis.frame._arguments import check_choice, no_attribute, refuse, unsupported
from tamis.frame._assignment import NoNewAttributes
from tamis.frame._constants import is_missing
from tamis.frame._elementwise import choose
from tamis.frame._plan import Column, Plan
from tamis.frame._wrapping import as_frame, as_series

if TYPE_CHECKING:
    from tamis.frame.series import Series


#: Stands between the pieces of a split. No real text has it, since these are Unicode noncharacters.
_SEPARATOR = "\ufdd0\uffff\ufdef"
_NOTHING = r"[^\s\S]"


class Split(NamedTuple):
    """A text that is split at most `most` times, at a pattern or else at white space."""

    text: Series
    separator: str | None
    most: int | None

    def piece(self, number: int) -> Series:
        if self.most is not None and number < 0:
            unsupported("a piece counted from the end of a split with n=")
        is_rest, by = number == self.most, self.separator
        if self.most is not None and number > self.most:
            pattern = f"({_NOTHING})"
        elif by is None and number < 0:
            pattern = rf"(\S+)(?:\s+\S+){{{-number - 1}}}\s*$"
        elif by is None:
            pattern = rf"^\s*(?:\S+\s+){{{number}}}" + (r"(\S.*)" if is_rest else r"(\S+)")
        elif number < 0:
            pattern = rf"^(?:.*?{by})*(.*?)(?:{by}.*?){{{-number - 1}}}$"
        else:
            pattern = rf"^(?:.*?{by}){{{number}}}" + ("(.*)" if is_rest else rf"(.*?)(?:{by}|$)")
        return self.text._compute(lambda x: x.str.extract("(?s)" + pattern))

    def length(self) -> Series:
        found: Series = self.text.str.count(self.separator or r"\S+") + int(bool(self.separator))
        return found if self.most is None else found.clip(upper=self.most + 1)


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

    def __getattr__(self, name: str) -> Any:
        raise no_attribute("Series.str", name)

    def __iter__(self) -> NoReturn:
        raise TypeError("'StringMethods' object is not iterable")

    def upper(self) -> Series:
        # pandas' text in Arrow keeps one letter for one.
        return self._compute(lambda x: x.str.replace("ß", "ẞ").str.upper())

    def lower(self) -> Series:
        return self._compute(lambda x: x.str.lower())

    def title(self) -> Series:
        return self._compute(lambda x: x.str.title())

    def capitalize(self) -> Series:
        return self._compute(lambda x: x.str.slice(0, 1).str.upper() + x.str.slice(1).str.lower())

    def strip(self, to_strip: str | None = None) -> Series:
        return self._compute(lambda x: x.str.strip(to_strip))

    def lstrip(self, to_strip: str | None = None) -> Series:
        return self._compute(lambda x: x.str.lstrip(to_strip))

    def rstrip(self, to_strip: str | None = None) -> Series:
        return self._compute(lambda x: x.str.rstrip(to_strip))

    def len(self) -> Series:
        split = self._series._split
        if split:
            return split.length()
        return self._list_length() if self._holds_lists() else self._compute(lambda x: x.str.len())

    def _holds_lists(self) -> bool:
        return _kinds.is_list(self._series._column)

    def _of_items(self, find: Callable[[Plan, Plan, Column, Column], Column]) -> Series:
        """An aggregate of each row's list, given the items, their groups, an item and its row."""
        plan, lists = self._series._plan, self._series._column
        row = plan.position()
        items = _reshape.explode(plan, lists)
        groups = items.group([row])
        found = plan.lookup([row], groups, find(items, groups, items.columns[0], row))
        return as_series(plan, found.named(lists.label))

    def _list_length(self) -> Series:
        sizes = self._of_items(lambda _, groups, *__: groups.aggregate("size"))
        # A null or an empty list also explodes to one row.
        return self._series._compute(
            lambda x, size: when(x.cast(str) == "[]").then(0).when(x.is_not_null()).then(size),
            sizes._column,
        )

    def _list_item(self, number: int) -> Series:
        def find(items: Plan, groups: Plan, item: Column, row: Column) -> Column:
            at = items.position([row])
            if number < 0:
                at = items.apply(operator.sub, at, items.broadcast("size", keys=[row]))
            wanted = items.apply(lambda x, at: when(at == number).then(x), item, at)
            return groups.aggregate("first", wanted)

        return self._of_items(find)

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
        if case and not flags and isinstance(pat, str) and (not regex or re.escape(pat) == pat):
            return self._test(lambda x: x.str.contains(pat, regex=False), na)
        return self._search(
            _patterns.to_engine_pattern(pat if regex else re.escape(pat), case, flags), na
        )

    def match(self, pat: Any, case: bool = True, flags: int = 0, na: Any = None) -> Series:
        return self._search(_patterns.to_engine_pattern(pat, case, flags, r"\A(?:{})"), na)

    def fullmatch(self, pat: Any, case: bool = True, flags: int = 0, na: Any = None) -> Series:
        return self._search(
            _patterns.to_engine_pattern(pat, case, flags, r"\A(?:{})\z", end=r"\z"), na
        )

    def startswith(self, pat: str | tuple[str, ...], na: Any = None) -> Series:
        if isinstance(pat, str):
            return self._test(lambda x: x.str.startswith(pat), na)
        return self._search(f"^{_any_of(pat)}", na)

    def endswith(self, pat: str | tuple[str, ...], na: Any = None) -> Series:
        if isinstance(pat, str):
            return self._test(lambda x: x.str.endswith(pat), na)
        return self._search(f"{_any_of(pat)}$", na)

    def isdigit(self) -> Series:
        return self._search(r"^[\d²³¹⁰⁴-⁹₀-₉]+$")

    def isdecimal(self) -> Series:
        return self._search(r"^\d+$")

    def isnumeric(self) -> Series:
        return self._search(r"^\pN+$")

    def isalpha(self) -> Series:
        return self._search(r"^\pL+$")

    def isalnum(self) -> Series:
        return self._search(r"^[\pL\pN]+$")

    def isspace(self) -> Series:
        return self._search(r"^\s+$")

    def islower(self) -> Series:
        return self._search(r"^[^\p{Lu}\p{Lt}]*\p{Ll}[^\p{Lu}\p{Lt}]*$")

    def isupper(self) -> Series:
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
        return self.replace(f"^{re.escape(prefix)}", "", regex=True)

    def removesuffix(self, suffix: str) -> Series:
        return self.replace(rf"{re.escape(suffix)}\Z", "", regex=True)

    def count(self, pat: Any, flags: int = 0) -> Series:
        # Each match leaves one more character when it is replaced than when it is removed.
        marked, removed = (self.replace(pat, new, flags=flags, regex=True) for new in ("x", ""))
        found: Series = marked.str.len() - removed.str.len()
        return found

    def find(self, sub: str, start: int | None = 0, end: None = None) -> Series:
        refuse("str.find", start=start not in (None, 0), end=end)
        before = f"(?s)^(.*?){re.escape(sub)}"
        return self._compute(
            lambda x: when(x.is_not_null()).then(x.str.extract(before).str.len().fill_null(-1))
        )

    def slice(self, start: int | None = None, stop: int | None = None, step: Any = None) -> Series:
        if step not in (None, 1) or self._series._split:
            unsupported("a slice with a step, or of a list")
        return self._compute(lambda x: x.str.slice(start, stop))

    def get(self, i: int | str) -> Series:
        """A character, an item of a list, or a member of a struct. Null where there is none."""
        if isinstance(i, str):
            return self._series._compute(lambda x: x[i])
        if split := self._series._split:
            return split.piece(i)
        if self._holds_lists():
            return self._list_item(i)
        character = self.slice(i, i + 1 or None)
        return character.where(character != "")

    def __getitem__(self, key: Any) -> Series:
        return (
            self.slice(key.start, key.stop, key.step) if isinstance(key, slice) else self.get(key)
        )

    def split(
        self, pat: str | None = None, *, n: int = -1, expand: bool = False, regex: Any = None
    ) -> Any:
        """Lists of pieces. `expand=True` makes them columns, and runs once to count those."""
        if regex or (regex is None and pat and pat[1:] and re.search(r"[\\^$.|?*+()\[{]", pat)):
            unsupported("str.split at a pattern", "regex=False splits at the text as it is")
        split = Split(self._series.copy(), pat and re.escape(pat), n if n and n > 0 else None)
        if expand:
            most = split.length().max()
            width = 1 if is_missing(most) else int(most)
            pieces = [split.piece(number)._column.named(number) for number in range(width)]
            return as_frame(self._series._plan.with_columns(pieces))

        if split.most is None:
            lists = self._compute(lambda x: x.str.split(pat))
        else:
            rest = [(_SEPARATOR + split.piece(n)).fillna("") for n in range(1, split.most + 1)]
            lists = split.piece(0).str.cat(rest)._compute(lambda x: x.str.split(_SEPARATOR))
        lists._as_split = lists._plan, split
        return lists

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
        check_choice("side", side, "left", "right", "both")
        if side == "both":
            unsupported("str.pad with side='both'")
        return self._compute(lambda x: _padded(x, width, fillchar, left=side == "left"))

    def rjust(self, width: int, fillchar: str = " ") -> Series:
        return self.pad(width, "left", fillchar)

    def ljust(self, width: int, fillchar: str = " ") -> Series:
        return self.pad(width, "right", fillchar)

    def zfill(self, width: int) -> Series:
        def build(x: Expr) -> Expr:
            signed = x.str.slice(0, 1) + _padded(x.str.slice(1), width - 1, "0", left=True)
            return choose(x.str.contains("^[+-]"), signed, _padded(x, width, "0", left=True))

        return self._compute(build)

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


def _padded(text: Expr, width: int, fill: str, left: bool) -> Expr:
    padding = fill * width
    padded = (padding + text).str.slice(-width) if left else (text + padding).str.slice(0, width)
    return choose(text.str.len() < width, padded, text)
