"""Puts plans into DataFrames and Series.

These are the only imports in the package `frame` that go up: the code under those classes must
make them, in a session that can read into them.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeGuard

from tamis.frame import _in_memory

if TYPE_CHECKING:
    from tamis.frame._plan import Column, Plan
    from tamis.frame.dataframe import DataFrame
    from tamis.frame.series import Series
    from tamis.frame.session import Session


def as_frame(plan: Plan) -> DataFrame:
    from tamis.frame.dataframe import DataFrame

    return DataFrame._of(plan)


def as_series(plan: Plan, column: Column) -> Series:
    from tamis.frame.series import Series

    return Series._of(plan.single(column))


def default_session() -> Session:
    from tamis.frame.session import implicit

    return implicit()


def is_lazy(given: object) -> TypeGuard[DataFrame | Series]:
    """Whether it is a DataFrame or a Series of ours."""
    return hasattr(type(given), "_plan")


def lazy(given: Any, session: Session | None = None) -> Any:
    """A DataFrame or a Series of pandas, such as `head` gives, as ours. Anything else stays."""
    if is_lazy(given) or not hasattr(given, "iloc"):
        return given
    plan = _in_memory.of_pandas(given, session or default_session())
    return as_frame(plan) if given.ndim == 2 else as_series(plan, plan.columns[0])
