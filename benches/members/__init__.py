"""Timing cases for the members of `tamis.frame`. Each family's module has a dict, `CASES`.

A case is a function that is written as for pandas. Its parameters name what it needs: see `Given`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Body = Callable[..., Any]


@dataclass(frozen=True)
class Case:
    """A case with more to it than one function."""

    pandas: Body
    # The same work in polars, whose answer is not compared.
    polars: Body | None = None
    # Turns each side's result into what is compared, such as a written file into its rows.
    compared: Callable[[Any], Any] | None = None
    # For what nobody does to a large table, such as plotting each row: the MB that it stops at.
    largest: float = float("inf")
