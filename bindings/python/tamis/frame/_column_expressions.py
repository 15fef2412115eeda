"""`col`: a column of whichever frame the expression is given to."""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable
from typing import Any, NoReturn


class Expression:
    """A function of a frame, written as if it were the Series that it gives."""

    #: Makes pandas leave an operator to the reflected methods.
    __pandas_priority__ = 6000

    def __init__(self, evaluate: Callable[[Any], Any]) -> None:
        self._evaluate = evaluate

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Given only a DataFrame, its value there. Otherwise it stands for a method's result."""
        if len(args) == 1 and not kwargs and getattr(type(args[0]), "columns", None) is not None:
            return self._evaluate(args[0])
        return _later(lambda method, *rest, **named: method(*rest, **named), self, *args, **kwargs)

    def __getattr__(self, name: str) -> Expression:
        if name.startswith("_"):
            raise AttributeError(name)
        return _later(getattr, self, name)

    def __array_ufunc__(self, ufunc: Any, method: str, /, *args: Any, **kwargs: Any) -> Expression:
        return _later(getattr(ufunc, method), *args, **kwargs)

    def __bool__(self) -> NoReturn:
        raise TypeError("an expression has no truth value; combine conditions with & | ~")

    def __repr__(self) -> str:
        return "<expression of columns>"

    # Python would otherwise iterate through `__getitem__`, without end.
    __iter__ = None


def _later(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Expression:
    def evaluate(frame: Any) -> Any:
        def value(given: Any) -> Any:
            return given._evaluate(frame) if isinstance(given, Expression) else given

        return function(*map(value, args), **{name: value(one) for name, one in kwargs.items()})

    return Expression(evaluate)


def _add_operator(name: str, is_reflected: bool = False) -> None:
    function = getattr(operator, f"__{name}__")

    def method(*operands: Any) -> Expression:
        return _later(function, *(reversed(operands) if is_reflected else operands))

    setattr(Expression, f"__{'r' * is_reflected}{name}__", method)


for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor"):
    _add_operator(_name)
    _add_operator(_name, is_reflected=True)
for _name in ("eq", "ne", "lt", "le", "gt", "ge", "neg", "pos", "abs", "invert", "getitem"):
    _add_operator(_name)


def col(col_name: Hashable) -> Any:
    """A column of the frame that `assign`, `loc` or `[]` is called on, as in `col("a") * 2`."""
    return Expression(lambda frame: frame[col_name])
