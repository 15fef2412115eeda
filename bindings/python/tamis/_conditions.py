"""The parser of conditions that are written as text: `--where` and `DataFrame.query`.

Both are Python expressions, with column names in `backticks` where Python would not take them.
The text is parsed by `ast` and never given to `eval`.
"""

from __future__ import annotations

import ast
import functools
import operator
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar

_BOOLEAN = {ast.And: operator.and_, ast.Or: operator.or_}
_ARITHMETIC: dict[type[ast.operator], Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
}
COMPARISONS: dict[type[ast.cmpop], Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
# Strings are tokens so that nothing inside them is taken for one.
_SHARED_TOKENS = r"""
    (?P<string>'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")
    | `(?P<column>(?:[^`]|``)*)`
"""


class ConditionParser(ABC):
    """Reads one condition. A subclass is a dialect, whose values may be of any type with operators.

    This class handles strings, backticks, `and`, `or`, `not`, arithmetic and chained comparisons.
    """

    #: The dialect's tokens that are not Python's, as named groups of a verbose regular expression.
    tokens: ClassVar[str]

    def __init__(self) -> None:
        self._python = ""
        #: The value of each token that Python cannot parse, by the identifier that replaces it.
        self.placeholders: dict[str, Any] = {}

    def parse(self, text: str) -> Any:
        """The condition's value. It raises `SyntaxError` as `ast.parse` does."""
        tokens = re.compile(f"{_SHARED_TOKENS} | {self.tokens}", re.VERBOSE)
        self._python = tokens.sub(self._as_python, text).strip()
        return self.value(ast.parse(self._python, "<condition>", "eval").body)

    def _as_python(self, token: re.Match[str]) -> str:
        if token.lastgroup == "string":
            return token[0].replace("\n", r"\n")
        if token.lastgroup == "column":
            return self.placeholder(self.quoted_column(token["column"].replace("``", "`")))
        return self.rewrite(token)

    def placeholder(self, value: Any) -> str:
        """Python source for this value."""
        identifier = f"_tamis_{len(self.placeholders)}_"
        self.placeholders[identifier] = value
        return f" {identifier} "

    def source_of(self, node: ast.expr) -> str:
        """The node as it was written. In its tree, Python turns `µ` into another letter."""
        return ast.get_source_segment(self._python, node) or ""

    def value(self, node: ast.expr) -> Any:
        match node:
            case ast.BoolOp(op, operands):
                return functools.reduce(_BOOLEAN[type(op)], map(self.value, operands))
            case ast.UnaryOp(ast.Not(), operand):
                return self.negate(self.value(operand))
            case ast.BinOp(left, op, right) if type(op) in _ARITHMETIC:
                return _ARITHMETIC[type(op)](self.value(left), self.value(right))
            case ast.Compare(first, ops, others):
                return functools.reduce(operator.and_, self.comparisons([first, *others], ops))
        return self.term(node)

    @abstractmethod
    def rewrite(self, token: re.Match[str]) -> str:
        """Python source for one of the dialect's own `tokens`."""

    @abstractmethod
    def quoted_column(self, name: str) -> Any:
        """What the placeholder of a name in backticks stands for."""

    @abstractmethod
    def negate(self, value: Any) -> Any:
        """`not value`."""

    @abstractmethod
    def comparisons(self, operands: Sequence[ast.expr], ops: Sequence[ast.cmpop]) -> Iterable[Any]:
        """The result of each link of a chain such as `a < b <= c`."""

    @abstractmethod
    def term(self, node: ast.expr) -> Any:
        """The value of any other node: a constant, a name, a sign, a member or a call."""
