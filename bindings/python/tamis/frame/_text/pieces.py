"""The methods that take text apart, and those that lists share with text."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, overload

from tamis.expr import Expr, call, when
from tamis.frame import _dummies, _kinds, _objects, _patterns
from tamis.frame._constants import is_missing
from tamis.frame._plan import OBJECT, Column
from tamis.frame._text.base import TextBase
from tamis.frame._wrapping import as_frame, as_series

if TYPE_CHECKING:
    from tamis.frame.dataframe import DataFrame
    from tamis.frame.series import Series


class Pieces(TextBase):
    def _of_objects(self, function: Callable[[Any], Any]) -> Series:
        """A function of objects of any type, which gives null for one that it cannot take."""

        def attempt(one: Any) -> Any:
            try:
                return function(one)
            except (TypeError, LookupError):
                return None

        return self._wrapped(_objects.mapped(self._series_plan, self._column, attempt))

    def len(self) -> Series:
        """The number of characters, or of a list's items."""
        if self._column.mixed or str(self._column.type) in ("binary", "large_binary"):
            return self._of_objects(len)
        is_list = _kinds.is_list(self._column)
        return self._compute(lambda x: x.list.len() if is_list else x.str.len())

    def slice(
        self, start: int | None = None, stop: int | None = None, step: int | None = None
    ) -> Series:
        """The characters, or the items of a list, from `start` up to `stop`."""
        if step == 0:
            raise ValueError("slice step cannot be zero")
        if self._column.mixed:
            return self._of_objects(lambda one: one[start:stop:step])
        parts = [part if part is None else operator.index(part) for part in (start, stop, step)]
        if _kinds.is_list(self._column):
            return self._compute(lambda x: call("list_slice", x, *parts))
        if step in (None, 1):
            return self._compute(lambda x: x.str.slice(start, stop))
        return self._compute(lambda x: call("slice_by_step", x, *parts))

    def get(self, i: int | str) -> Series:
        """A character, an item of a list, or a member of a struct. Null where there is none."""
        if self._column.mixed:
            return self._of_objects(lambda one: one[i])
        if isinstance(i, str):
            return self._compute(lambda x: x[i])
        if _kinds.is_list(self._column):
            return self._compute(lambda x: x.list.get(i))
        character = self.slice(i, i + 1 or None)._column
        return self._wrapped(self._series_plan.apply(lambda x: when(x != "").then(x), character))

    def __getitem__(self, key: Any) -> Series:
        return (
            self.slice(key.start, key.stop, key.step) if isinstance(key, slice) else self.get(key)
        )

    def join(self, sep: str) -> Series:
        """The items of each list, or the characters of each text, with `sep` between them."""
        if self._column.mixed:
            return self._of_objects(sep.join)
        if not _kinds.is_list(self._column):
            return self._compute(lambda x: call("find_all", x, "(?s).").list.join(sep))
        # As in pandas, a list with anything but text in it gives null.
        item = getattr(self._column.type, "value_type", None)
        holds_text = _kinds.of_type(item) in ("text", "null")

        def build(x: Expr) -> Expr:
            is_text = ~x.list.contains(None) if holds_text else x.list.len() == 0
            return when(is_text).then(x.list.join(sep))

        return self._compute(build)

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
        """Lists of pieces. `expand=True` makes them columns, and runs once to count those.

        Unless `regex` says, `pat` is a pattern if it has more than one character.
        """
        most = _most_splits(n)
        if isinstance(pat, re.Pattern) and regex is False:
            raise ValueError("Cannot use a compiled regex as pattern with regex=False")
        if not _is_pattern(pat, regex):
            return self._pieces(
                self._series_plan.apply(lambda x: call("split", x, pat, most), self._text), expand
            )
        pattern = _patterns.compiled(pat)
        if pattern.groups or not _patterns.is_native_for_all(pattern):
            return self._pieces(
                self._in_python(lambda text: pattern.split(text, most or 0)), expand
            )
        spelt = _patterns.to_engine_pattern(pattern)
        lists = self._series_plan.apply(lambda x: call("split_regex", x, spelt, most), self._text)
        return self._pieces(lists, expand)

    def rsplit(self, pat: str | None = None, *, n: int = -1, expand: bool = False) -> Any:
        """As `split`, but from the end, and never at a pattern."""
        most = _most_splits(n)
        lists = self._series_plan.apply(lambda x: call("split_from_end", x, pat, most), self._text)
        return self._pieces(lists, expand)

    def _pieces(self, lists: Column, expand: bool) -> Series | DataFrame:
        if not expand:
            return self._wrapped(
                lists if _kinds.is_list(lists) or lists.mixed else lists._replace(dtype=OBJECT)
            )
        plan = self._series_plan
        longest = as_series(plan, plan.apply(lambda x: x.list.len(), lists)).max()
        places = range(1 if is_missing(longest) else int(longest))

        def piece(at: int) -> Column:
            return plan.apply(lambda x: x.list.get(at).cast(str), lists)

        return self._table(places, list(map(piece, places)))

    def partition(self, sep: str = " ", expand: bool = True) -> Any:
        """What is before the first `sep`, `sep` itself, and what is after it."""
        if not expand:
            return self._wrapped(self._in_python(lambda text: text.partition(sep)))
        return self._three_parts("split", sep)

    def rpartition(self, sep: str = " ", expand: bool = True) -> Any:
        """As `partition`, at the last `sep`."""
        if not expand:
            return self._wrapped(self._in_python(lambda text: text.rpartition(sep)))
        return self._three_parts("split_from_end", sep)

    def _three_parts(self, split: str, sep: str) -> DataFrame:
        plan = self._series_plan
        halves = plan.apply(lambda x: call(split, x, sep, 1), self._text)
        nothing = plan.apply(lambda x: when(x.is_not_null()).then(""), halves)
        # Without a separator, the text is the first part, or from the end the last.
        first, last = (0, 1) if split == "split" else (-2, -1)
        builds = (
            lambda x, empty: x.list.get(first).fill_null(empty),
            lambda x, empty: when(x.list.len() == 2).then(sep).otherwise(empty),
            lambda x, empty: x.list.get(last).fill_null(empty),
        )
        return self._table(range(3), [plan.apply(build, halves, nothing) for build in builds])

    def get_dummies(self, sep: str = "|", dtype: Any = None) -> DataFrame:
        """A column for each tag that `sep` sets apart, which takes a pass to find."""
        return as_frame(_dummies.of_tags(self._series_plan, self._text, sep, dtype))


def _most_splits(n: int | None) -> int | None:
    return operator.index(n) if n and n > 0 else None


def _is_pattern(pat: Any, regex: bool | None) -> bool:
    """Whether `split` takes it for a pattern, and it is one that does not just match itself."""
    if not isinstance(pat, str):
        return pat is not None
    is_taken_so = len(pat) != 1 if regex is None else regex
    return is_taken_so and bool(not pat or re.search(r"[\\^$.|?*+()\[{]", pat))
