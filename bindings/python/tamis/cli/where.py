"""`--where`: the dialect of conditions that is typed in a shell, and gives an expression."""

from __future__ import annotations

import ast
import datetime
import keyword
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tamis import (
    Expr,
    FilterRows,
    Limit,
    Pipeline,
    PlanError,
    SelectFields,
    Stage,
    TamisError,
    col,
    lit,
)
from tamis._conditions import COMPARISONS, ConditionParser

_DATETIME = re.compile(r".+T\d+(:\d+)?(:\d+)?(\.\d+)?([Z+-].*)?")
_KEYWORDS = {"true": True, "false": False, "null": None}
#: The methods of text, each with its number of arguments.
_METHODS = {"lower": 0, "upper": 0, "strip": 0, "startswith": 1, "endswith": 1, "contains": 1}
#: Those of a list, as in `tags.list.len()`.
_LIST_METHODS = {"get": 1, "len": 0, "contains": 1, "join": 1}
_HINT = (
    "write a condition such as \"Amount > 100 and Status == 'Active'\", with text in quotes,"
    " odd names in `backticks`, and conditions joined by and, or, not"
)


def parse(condition: str, rows: Pipeline) -> Expr:
    """`rows` are those to filter, whose columns tell whether a bare word is text or a column."""
    try:
        return lit(_WhereParser(rows).parse(condition))
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        cause = error.msg if isinstance(error, SyntaxError) else str(error)
        raise PlanError(f'cannot read --where "{condition}": {cause}', hint=_HINT) from None


def _date(text: str) -> datetime.date:
    """An ISO date or time. `datetime.fromisoformat` differs between versions of Python."""
    if not (found := _DATETIME.fullmatch(text)):
        return datetime.date.fromisoformat(text)
    parts = zip((":%M", ":%S", ".%f", "%z"), found.groups(), strict=True)
    pattern = "%Y-%m-%dT%H" + "".join(directive for directive, part in parts if part)
    minutes = "00" if len(found[4] or "") == len("+01") else ""
    return datetime.datetime.strptime(text + minutes, pattern)


def _is_valid_stage(rows: Pipeline, stage: Stage) -> bool:
    try:
        (rows | stage).explain()
    except PlanError:
        return False
    return True


def _may_hold_words(rows: Pipeline, value: Expr) -> bool:
    """Whether some row has text in `value` that starts with a letter, as no number or date does."""
    words = FilterRows(value.str.contains(r"^[\p{L}_]"))
    try:
        return _is_valid_stage(rows, words) and (rows | words | Limit(1)).count(progress=False) > 0
    except TamisError:
        # A bad record, which the run may set aside, hides the rest.
        return True


class _ColumnName(NamedTuple):
    """A name in backticks, which may also follow a dot as a struct's member."""

    name: str


class _WhereParser(ConditionParser):
    tokens = rf"""
        (?<=[\w`)]\.)(?P<odd_member>[\#@]\w+|(?:{"|".join(keyword.kwlist)})\b)
        | (?<![\w.])(?P<date>\d{{4}}-\d\d-\d\d(?:T[\d:.+-]+Z?)?)(?![\w.])
        | (?<![\w.])(?P<leading_zero>0\d+)(?![\w.])
        | (?<![\w.])(?P<ambiguous_date>\d+(?:/\d+/|-\d+-)\d+)(?![\w.])
        | (?P<equals>(?<![=!<>])=(?!=))
        | (?P<comment>\#)
        | (?P<newline>\n)
    """

    def __init__(self, rows: Pipeline) -> None:
        super().__init__()
        self._rows = rows

    def rewrite(self, token: re.Match[str]) -> str:
        match token.lastgroup:
            case "odd_member":
                return self.placeholder(_ColumnName(token[0]))
            case "date":
                return self.placeholder(_date(token[0]))
            case "leading_zero":
                return repr(token[0])
            case "equals":
                return "=="
            case "newline":
                return " "
            case "ambiguous_date":
                raise ValueError(f"write a date as 2025-04-03, and put spaces in a sum: {token[0]}")
        raise ValueError("# must be in quotes or backticks")

    def quoted_column(self, name: str) -> _ColumnName:
        return _ColumnName(name)

    def negate(self, value: Expr) -> Expr:
        return ~value

    def term(self, node: ast.expr) -> Expr:
        match node:
            case ast.Constant(str() | int() | float() | None as value):
                return lit(value)
            case ast.Name(name) if name in _KEYWORDS:
                return lit(_KEYWORDS[name])
            case ast.Name(name) if name in self.placeholders:
                token = self.placeholders[name]
                return col(token.name) if isinstance(token, _ColumnName) else lit(token)
            case ast.Name():
                return col(self.source_of(node))
            case ast.Attribute(owner, member):
                path = self._path(node)
                return self._expr(owner)[self._name(member)] if path is None else col(path)
            case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
                return lit(-number)
            case ast.UnaryOp(ast.USub(), operand):
                return -self._expr(operand)
            case ast.Call(ast.Attribute(ast.Attribute(owner, "list"), method), arguments, []) if (
                len(arguments) == _LIST_METHODS.get(method)
            ):
                call = getattr(self._expr(owner).list, method)
                return lit(call(*map(self._expr, arguments)))
            case ast.Call(ast.Attribute(owner, method), arguments, []):
                if len(arguments) == _METHODS.get(method):
                    call = getattr(self._expr(owner).str, method)
                    return lit(call(*map(self._expr, arguments)))
        raise ValueError(f"{self.source_of(node)} is not supported")

    def comparisons(self, operands: Sequence[ast.expr], ops: Sequence[ast.cmpop]) -> Iterable[Expr]:
        return map(self._compare, operands, ops, operands[1:])

    def _expr(self, node: ast.expr) -> Expr:
        return lit(self.value(node))

    def _name(self, identifier: str) -> str:
        token = self.placeholders.get(identifier)
        return token.name if isinstance(token, _ColumnName) else identifier

    def _path(self, node: ast.expr) -> str | None:
        """Names with dots between them, as one name. None if anything else is among them."""
        match node:
            case ast.Name(name) if name not in self.placeholders:
                return self.source_of(node)
            case ast.Name(name) if isinstance(self.placeholders[name], _ColumnName):
                return self._name(name)
            case ast.Attribute(owner, member) if (above := self._path(owner)) is not None:
                return f"{above}.{self._name(member)}"
        return None

    def _compare(self, left: ast.expr, op: ast.cmpop, right: ast.expr) -> Expr:
        match op, right:
            case ast.NotEq(), _:
                return ~self._compare(left, ast.Eq(), right)
            case ast.IsNot(), _:
                return ~self._compare(left, ast.Is(), right)
            case ast.NotIn(), _:
                return ~self._compare(left, ast.In(), right)
            case ast.Eq() | ast.Is(), ast.Constant(None) | ast.Name("null"):
                return self._expr(left).is_null()
            case ast.Eq() | ast.Is(), _:
                return self._expr(left) == self._text_or_column(left, right)
            case ast.In(), ast.List(items) | ast.Tuple(items) | ast.Set(items):
                return self._expr(left).isin(self._text_or_column(left, item) for item in items)
            case ast.In(), _ if isinstance(left, ast.Constant) and isinstance(left.value, str):
                return self._expr(right).str.contains(left.value, regex=False)
            case ast.In(), _:
                return self._expr(left).isin([self._text_or_column(left, right)])
        return lit(COMPARISONS[type(op)](self._expr(left), self._expr(right)))

    def _text_or_column(self, left: ast.expr, node: ast.expr) -> Expr:
        """What `left` is to equal. A bare word is text or a column, if only one makes sense."""
        if not isinstance(node, ast.Name) or node.id in {*self.placeholders, *_KEYWORDS}:
            return self._expr(node)
        word = self.source_of(node)
        if not _is_valid_stage(self._rows, SelectFields(word)):
            return lit(word)
        if _may_hold_words(self._rows, self._expr(left)):
            raise PlanError(
                f"in --where, {word} could be text or a column",
                hint=f"write '{word}' for the text, or `{word}` for the column",
            )
        return col(word)
