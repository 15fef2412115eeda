"""Labels that move between the two axes, and the order that pandas gives the values of a level."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

from tamis.frame import _in_memory, _run
from tamis.frame._headers import TypedNames
from tamis.frame._plan import Column, Plan, Rank, Ranked, labels, values

if TYPE_CHECKING:
    import pandas as pd


def ranked(plan: Plan, ranks: Sequence[Rank]) -> Plan:
    index = Ranked(plan.index)
    index.ranks = ranks
    return plan.replace(index=index)


def fixed(rank: Column | None) -> Rank:
    return lambda: rank


def by_appearance(plan: Plan, level: Column, applies: Callable[[], bool] = lambda: True) -> Rank:
    return lambda: plan.broadcast("min", plan.position(), [level]) if applies() else None


def are_group_keys(plan: Plan) -> bool:
    return bool(plan.index) and values(plan.index) == list(plan.unique)


def ranks_of(plan: Plan) -> list[Column | None]:
    """The rank of each level, where that is not the order of its values."""
    levels = values(plan.index)
    sorts = [step.keys for step in plan.steps if hasattr(step, "keys")]
    if not any(keys[0][0] in levels for keys in sorts):
        if isinstance(plan.index, Ranked):
            return [rank() for rank in plan.index.ranks]
        if are_group_keys(plan) and plan.steps[:1] == (plan.numbering.rows,):
            # The groups are in their order of appearance, or by their sizes since.
            groups = plan.replace(rows=plan.numbering.rows, steps=())
            return [by_appearance(groups, level)() for level in plan.index]
    return [None] * len(plan.row_labels)


def under_header(plan: Plan, columns: Iterable[Column], header: pd.Index) -> Plan:
    """The plan with these columns, and `header` as their labels."""
    return plan.replace(
        columns=[one.named(label) for one, label in zip(columns, header, strict=True)],
        column_names=TypedNames(header),
    )


def split(header: pd.Index) -> list[pd.Index]:
    """The values of each level."""
    return [header.get_level_values(number) for number in range(header.nlevels)]


def joined(levels: Sequence[pd.Index]) -> pd.Index:
    import pandas as pd

    return levels[0] if len(levels) == 1 else pd.MultiIndex.from_arrays(levels)


def product(outer: pd.Index, inner: pd.Index) -> pd.Index:
    """Each label of `outer` with each of `inner`."""
    import numpy as np

    down, across = np.indices((len(outer), len(inner))).reshape(2, -1)
    return joined([*split(outer.take(down)), *split(inner.take(across))])


def rows_for(plan: Plan, header: pd.Index) -> Plan:
    """New rows, in the session of `plan`, that have these labels and no columns."""
    import pandas as pd

    return _in_memory.of_pandas(pd.DataFrame(index=header), plan.session)


def labels_at(plan: Plan, positions: Column, header: pd.Index) -> list[Column]:
    """For each row the label at its position in `header`, a column for each level."""
    table = rows_for(plan, header)
    numbered = table.replace(index=[table.position()])
    return [plan.lookup([positions], numbered, level) for level in table.row_labels]


def as_header(plan: Plan, levels: Sequence[Column]) -> pd.Index:
    """The values of these columns as pandas' index. It runs."""
    found = _run.row_index(plan.replace(index=list(levels)))
    return found.set_names(labels(levels))
