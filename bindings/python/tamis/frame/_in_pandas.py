"""How a frame looks from inside pandas and seaborn: as its collected result.

They take labels only from an instance of pandas' own classes. Anything else is an array to them,
whose values they would number from 0 and line up by position.
"""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

_LIBRARIES = ("pandas", "seaborn")


class SeenAsPandas:
    """A proxy for `_collected()`, but only to the code of those libraries."""

    #: Makes pandas leave an operator to the reflected methods, which keep it lazy.
    __pandas_priority__ = 5000

    def _collected(self) -> Any:
        raise NotImplementedError

    # A type checker would take this as leave to read anything.
    if not TYPE_CHECKING:

        def __getattribute__(self, name: str) -> Any:
            caller = sys._getframe().f_back
            library = caller and str(caller.f_globals.get("__name__")).partition(".")[0]
            if library not in _LIBRARIES or name == "__pandas_priority__":
                return object.__getattribute__(self, name)
            if name == "__class__":
                import pandas as pd

                return pd.DataFrame if self.ndim == 2 else pd.Series
            return getattr(self._collected(), name)
