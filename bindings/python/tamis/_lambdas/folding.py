"""Operations on constants alone, which Python itself works out."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from datetime import timezone
from typing import Any

from tamis._lambdas.refusals import NotCompiled, Raises
from tamis._lambdas.values import Constant, Value, is_plain


def are_constants(*values: Value) -> bool:
    return all(isinstance(value, Constant) and is_plain(value.value) for value in values)


def fold(
    function: Callable[..., Any], arguments: Sequence[Value], /, **keywords: Value
) -> Constant:
    """The result of a function without side effects."""

    def plain(value: Value) -> object:
        if isinstance(value, Constant) and (is_plain(value.value) or value.value is timezone.utc):
            return value.value
        raise NotCompiled(f"it calls {function.__name__} with a value that is not a constant")

    given = [plain(argument) for argument in arguments]
    named = {name: plain(value) for name, value in keywords.items()}
    try:
        return Constant(function(*given, **named))
    except (ArithmeticError, LookupError, TypeError, ValueError) as error:
        raise Raises(f"{type(error).__name__}: {error}") from None
