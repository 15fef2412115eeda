"""The dtypes of column labels, where the labels themselves do not tell them."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd


class TypedNames(list[Hashable]):
    """`Plan.column_names` that also has the dtype of each level, such as its categories."""

    def __init__(self, header: pd.Index) -> None:
        super().__init__(header.names)
        self._header = header
        self._dtypes = list(header.dtypes) if header.nlevels > 1 else [header.dtype]

    def restore(self, header: pd.Index) -> pd.Index:
        """The labels in those dtypes. A level that has since got other labels stays as it is."""
        import pandas as pd

        if len(header) and all(map(_is_inferred, self._dtypes)):
            return header
        levels = [
            _like(header.get_level_values(number), self._header.get_level_values(number))
            for number in range(header.nlevels)
        ]
        return levels[0] if len(levels) == 1 else pd.MultiIndex.from_arrays(levels)


def _is_inferred(dtype: Any) -> bool:
    """Whether pandas would give labels of this dtype the same one again."""
    import pandas as pd

    return str(dtype) not in ("category", "object") and getattr(dtype, "na_value", 0) is not pd.NA


def _like(level: pd.Index, original: pd.Index) -> pd.Index:
    if len(level) and _is_inferred(original.dtype):
        return level
    known = getattr(original.dtype, "categories", original)
    return level.astype(original.dtype) if level.dropna().isin(known).all() else level
