"""The methods that make text of text."""

from __future__ import annotations

import functools
import operator
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from tamis.expr import Expr, call, when
from tamis.frame import _align, _objects, _patterns
from tamis.frame._arguments import check_choice, unsupported
from tamis.frame._plan import OBJECT, Column
from tamis.frame._text.base import TextBase
from tamis.frame._wrapping import as_series, lazy

if TYPE_CHECKING:
    from tamis.frame.series import Series


class Editing(TextBase):
    def _recase(self, case: str, text: Expr) -> Expr:
        """Python makes two capitals of a "ß", and pandas' text in Arrow keeps one for one."""
        return call(case if self._gives_objects else f"{case}_by_letter", text)

    def upper(self) -> Series:
        """In capitals."""
        return self._compute(lambda x: self._recase("upper", x))

    def lower(self) -> Series:
        """In small letters."""
        return self._compute(lambda x: self._recase("lower", x))

    def title(self) -> Series:
        """With a capital at the start of each word."""
        return self._compute(lambda x: self._recase("title", x))

    def capitalize(self) -> Series:
        """With a capital at the start, and no other."""
        return self._compute(
            lambda x: (
                self._recase("title", x.str.slice(0, 1)) + self._recase("lower", x.str.slice(1))
            )
        )

    def swapcase(self) -> Series:
        """With capitals for small letters, and small letters for capitals."""
        if self._gives_objects:
            return self._wrapped(self._in_python(str.swapcase, str))
        return self._compute(lambda x: call("swap_case", x))

    def casefold(self) -> Series:
        """As Python's `str.casefold`, for comparing without regard to case."""
        return self._compute(lambda x: call("case_fold", x))

    def normalize(self, form: str) -> Series:
        """In one of Unicode's normal forms."""
        check_choice("form", form, "NFC", "NFKC", "NFD", "NFKD")
        return self._compute(lambda x: call("normalize", x, form))

    def translate(self, table: Mapping[int, Any]) -> Series:
        """As Python's `str.translate`, with a table from `str.maketrans`."""
        if type(table) is dict and all(isinstance(old, int) for old in table):
            new = {chr(old): chr(old).translate(table) for old in table}
            if all(len(text) <= 1 for text in new.values()):
                kept = "".join(old for old in new if new[old])
                dropped = "".join(old for old in new if not new[old])
                parts = kept, "".join(new.values()), dropped
                return self._compute(lambda x: call("translate", x, *parts))
        return self._wrapped(self._in_python(lambda text: text.translate(table), str))

    def strip(self, to_strip: str | None = None) -> Series:
        """Without white space, or these characters, at either end."""
        return self._compute(lambda x: x.str.strip(to_strip))

    def lstrip(self, to_strip: str | None = None) -> Series:
        """As `strip`, at the start only."""
        return self._compute(lambda x: x.str.lstrip(to_strip))

    def rstrip(self, to_strip: str | None = None) -> Series:
        """As `strip`, at the end only."""
        return self._compute(lambda x: x.str.rstrip(to_strip))

    def replace(
        self,
        pat: Any,
        repl: Any = None,
        n: int = -1,
        case: bool | None = None,
        flags: int = 0,
        regex: bool = False,
    ) -> Series:
        """Replaces a text, or with `regex` a pattern: everywhere, or the first `n` times.

        `repl` may be a function of the match, and `pat` a dict of replacements.
        """
        if isinstance(pat, dict):
            if repl is not None:
                raise ValueError("repl cannot be used when pat is a dictionary")
            result = self._series
            for old, new in pat.items():
                result = result.str.replace(old, new, n, case, flags, regex)
            return result
        if not (isinstance(repl, str) or callable(repl)):
            raise TypeError("repl must be a string or callable")
        if not regex and (callable(repl) or isinstance(pat, re.Pattern)):
            raise ValueError("a compiled pattern, or a function as repl, needs regex=True")
        if not regex and case is not False and not flags:
            if n < 0:
                return self._compute(lambda x: x.str.replace(pat, repl))
            repl = repl.replace("\\", "\\\\")
        if n == 0 and case is not False and not flags and isinstance(pat, str):
            return self._compute(lambda x: x + "")
        pattern = _patterns.compiled(pat if regex else re.escape(pat), case, flags)
        return self._wrapped(
            _patterns.replaced(self._series_plan, self._text, pattern, repl, max(n, 0))
        )

    def removeprefix(self, prefix: str) -> Series:
        """As Python's `str.removeprefix`."""
        return self.replace(f"^{re.escape(prefix)}", "", regex=True)

    def removesuffix(self, suffix: str) -> Series:
        """As Python's `str.removesuffix`."""
        return self.replace(rf"{re.escape(suffix)}\Z", "", regex=True)

    def slice_replace(
        self, start: int | None = None, stop: int | None = None, repl: str | None = None
    ) -> Series:
        """With `repl` in place of the characters from `start` up to `stop`."""

        def build(x: Expr) -> Expr:
            front = x.str.slice(0, start or 0) + (repl or "")
            if stop is None:
                return front
            is_empty = x.str.slice(start, stop) == ""
            return front + when(is_empty).then(x.str.slice(start)).otherwise(x.str.slice(stop))

        return self._compute(build)

    def pad(self, width: int, side: str = "left", fillchar: str = " ") -> Series:
        """Filled up to a width on one side, or on both."""
        check_choice("side", side, "left", "right", "both")
        if len(fillchar) != 1:
            raise TypeError("fillchar must be a character, not str")
        function = {"left": "pad_start", "right": "pad_end", "both": "center"}[side]
        return self._compute(lambda x: call(function, x, operator.index(width), fillchar))

    def center(self, width: int, fillchar: str = " ") -> Series:
        """`pad` on both sides."""
        return self.pad(width, "both", fillchar)

    def rjust(self, width: int, fillchar: str = " ") -> Series:
        """`pad` on the left."""
        return self.pad(width, "left", fillchar)

    def ljust(self, width: int, fillchar: str = " ") -> Series:
        """`pad` on the right."""
        return self.pad(width, "right", fillchar)

    def zfill(self, width: int) -> Series:
        """Filled up to a width with zeros, which go after a sign."""
        return self._compute(lambda x: call("zfill", x, operator.index(width)))

    def repeat(self, repeats: Any) -> Series:
        """Each text several times over. `repeats` is one number, or one for each row."""
        if hasattr(repeats, "__len__"):
            repeats = _align.positional_column(self._series_plan, repeats)
        return self._compute(functools.partial(call, "repeat"), repeats)

    def wrap(self, width: int, **options: Any) -> Series:
        """In lines of at most `width` characters. The options are those of `textwrap.fill`."""
        import textwrap

        return self._wrapped(self._in_python(textwrap.TextWrapper(width, **options).fill, str))

    def encode(self, encoding: str, errors: str = "strict") -> Series:
        """As bytes."""
        found = self._in_python(lambda text: text.encode(encoding, errors))
        return as_series(self._series_plan, found._replace(dtype=OBJECT))

    def decode(self, encoding: str, errors: str = "strict", dtype: Any = None) -> Series:
        """Bytes as text."""

        def decoded(data: Any) -> str | None:
            return data.decode(encoding, errors) if isinstance(data, bytes) else None

        found = as_series(
            self._series_plan, _objects.mapped(self._series_plan, self._column, decoded)
        )
        return found.astype(dtype or str)

    def cat(
        self,
        others: Any = None,
        sep: str | None = None,
        na_rep: str | None = None,
        join: str = "left",
    ) -> Any:
        """Joins each text with those of other Series or, without any, all into one at once."""
        check_choice("join", join, "left", "right", "outer", "inner")
        series = self._series
        if others is None:
            texts = as_series(
                self._series_plan, self._series_plan.apply(Expr.fill_null, self._text, na_rep)
            )
            return (sep or "").join(texts.dropna().tolist())
        if isinstance(others, str):
            raise ValueError("Did you mean to supply a `sep` keyword?")
        parts = _parts_of(others)
        if join != "left" and any(hasattr(part, "iloc") for part in parts):
            if len(parts) > 1:
                unsupported(f"str.cat of several Series with join={join!r}", "join one at a time")
            ours, theirs = series._whole.align(lazy(parts[0], self._series_plan.session), join=join)
            return ours.str.cat(theirs, sep, na_rep)
        pieces = [self._text, *(_align.operand(self._series_plan, part) for part in parts)]
        filled: list[Column] = [
            self._series_plan.apply(Expr.fill_null, one, na_rep) for one in pieces
        ]
        return self._wrapped(self._series_plan.fold(lambda x, y: x + (sep or "") + y, filled))


def _parts_of(others: Any) -> list[Any]:
    """The Series and lists that `others` of `cat` stands for."""
    if isinstance(others, list | tuple) and all(hasattr(one, "ndim") for one in others):
        return list(others)
    if getattr(others, "ndim", 1) == 2:
        return [one for _, one in others.items()] if hasattr(others, "items") else list(others.T)
    return [list(others) if isinstance(others, tuple) else others]
