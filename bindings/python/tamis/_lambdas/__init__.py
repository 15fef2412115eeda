"""Turns simple Python functions into expressions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any


def translate(
    function: Callable[..., Any], columns: list[tuple[str, str]], makes_rows: bool
) -> str:
    """Why the function is not compiled."""
    return "it uses an operation that expressions lack"
