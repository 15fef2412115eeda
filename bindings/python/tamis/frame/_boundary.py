"""For the methods that collect a frame and pass their arguments on to pandas."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import Any

from tamis.frame._plan import Plan
from tamis.frame._wrapping import is_lazy


def collected(given: Any) -> Any:
    """A lazy frame or Series as pandas' own. Anything else stays."""
    return given.collect() if is_lazy(given) else given


def narrowed(plan: Plan, wanted: Iterable[Hashable] | None) -> Plan:
    """With only the columns whose labels are among `wanted`. None stands for all."""
    if wanted is None or len(plan.column_names) > 1:
        return plan
    return plan.with_columns(plan.find(dict.fromkeys(filter(plan.has, wanted))))


def called_with(parameters: dict[str, Any]) -> dict[str, Any]:
    """A method's arguments by name, from the `locals()` of its first line."""
    named = {name: one for name, one in parameters.items() if name not in ("self", "kwargs")}
    return {**named, **parameters.get("kwargs", {})}
