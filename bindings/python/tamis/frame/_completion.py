"""The labels that a shell offers to complete. They are those that are known without a run."""

from __future__ import annotations

from collections.abc import Hashable

from tamis.frame import _columns
from tamis.frame._plan import Plan, labels


def keys(plan: Plan) -> list[Hashable]:
    """After `df[`."""
    return labels(_columns.known(plan.columns))


def attributes(plan: Plan) -> set[str]:
    """After `df.`, where a label of several levels goes by its first."""
    firsts = (key[0] if isinstance(key, tuple) and key else key for key in keys(plan))
    return {name for name in firsts if isinstance(name, str) and name.isidentifier()}
