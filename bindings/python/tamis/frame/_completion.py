"""The labels that a shell offers to complete. They are those that are known without a run."""

from __future__ import annotations

from collections.abc import Hashable

from tamis.frame import _columns
from tamis.frame._plan import Plan, labels

#: To complete `df.index.`, this package reads the property.
COMPLETER = "jedi"
#: So for these it is given the property of an empty frame of pandas, which has the same members.
NEED_A_RUN = frozenset(
    (
        *("shape", "size", "empty", "index", "axes", "T", "dtype", "dtypes", "values", "array"),
        *("nbytes", "style", "hasnans", "is_unique"),
        *("is_monotonic_increasing", "is_monotonic_decreasing"),
    )
)


def keys(plan: Plan) -> list[Hashable]:
    """After `df[`."""
    return labels(_columns.known(plan.columns))


def attributes(plan: Plan) -> set[str]:
    """After `df.`, where a label of several levels goes by its first."""
    firsts = (key[0] if isinstance(key, tuple) and key else key for key in keys(plan))
    return {name for name in firsts if isinstance(name, str) and name.isidentifier()}
