"""The dtypes of column labels, where the labels themselves do not tell them."""

from __future__ import annotations

import contextlib
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd


class TypedNames(list[Hashable]):
    """`Plan.column_names` that also has the dtype of each level, such as its categories."""

    def __init__(self, header: pd.Index) -> None:
        super().__init__(header.names)
        self._dtypes = list(header.dtypes) if header.nlevels > 1 else [header.dtype]

    def restore(self, header: pd.Index) -> pd.Index:
        """The labels in those dtypes. A level that has since got other labels stays as it is."""
        import pandas as pd

        if len(header) and not any(map(_is_never_inferred, self._dtypes)):
            return header
        levels = [
            _in_dtype(header.get_level_values(number), dtype)
            for number, dtype in enumerate(self._dtypes)
        ]
        return levels[0] if len(levels) == 1 else pd.MultiIndex.from_arrays(levels)


def _is_never_inferred(dtype: Any) -> bool:
    import pandas as pd

    return str(dtype) == "category" or getattr(dtype, "na_value", None) is pd.NA


def _in_dtype(level: pd.Index, dtype: Any) -> pd.Index:
    if len(level) and not _is_never_inferred(dtype):
        return level
    present = level.dropna()
    if str(dtype) == "category":
        return level.astype(dtype) if present.isin(dtype.categories).all() else level
    with contextlib.suppress(TypeError, ValueError):
        if list(present.astype(dtype)) == list(present):
            return level.astype(dtype)
    return level
