"""Showing a frame, and handing it to other libraries."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

from tamis.frame import (
    _columns,
    _describe,
)
from tamis.frame._arguments import (
    NOT_GIVEN,
    refuse,
)
from tamis.frame._methods.base import Base, FrameBase, SeriesBase
from tamis.frame._plan import labels

if TYPE_CHECKING:
    pass

#: These take labels only from an instance of pandas' own classes. Anything else is an array to
#: them, whose values they would number from 0 and line up by position.
_LIBRARIES_OF_PANDAS = ("pandas", "seaborn")


class Display(Base):
    #: Makes pandas leave an operator to the reflected methods, which keep it lazy.
    __pandas_priority__ = 5000

    # A type checker would take this as leave to read anything.
    if not TYPE_CHECKING:

        def __getattribute__(self, name: str) -> Any:
            caller = sys._getframe().f_back
            library = caller and str(caller.f_globals.get("__name__")).partition(".")[0]
            if library not in _LIBRARIES_OF_PANDAS or name == "__pandas_priority__":
                return object.__getattribute__(self, name)
            if name == "__class__":
                import pandas as pd

                return pd.DataFrame if self.ndim == 2 else pd.Series
            # Kept while the plan stays, since pandas asks for one attribute at a time.
            if self._last_collected is None or self._last_collected[0] is not self._plan:
                self._last_collected = self._plan, self.collect()
            return getattr(self._last_collected[1], name)

    def __repr__(self) -> str:
        plan = self._plan
        names = [repr(label) for label in labels(_columns.known(plan.columns))]
        names += ["..."] * _columns.is_partial(plan.columns)
        shown = f"columns=[{', '.join(names)}]" if self.ndim == 2 else f"name={names[0]}"
        index = f", index={labels(plan.index)}" if plan.index else ""
        return f"<lazy {type(self).__name__}: {shown}{index}; collect() or head() runs it>"

    def to_numpy(self, dtype: Any = None, copy: bool = False, na_value: Any = NOT_GIVEN) -> Any:
        """The values as numpy's array."""
        given = {} if na_value is NOT_GIVEN else {"na_value": na_value}
        return self._without_labels().to_numpy(dtype, copy, **given)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return self.to_numpy(dtype=dtype, copy=bool(copy))

    @property
    def values(self) -> Any:
        """The values as an array."""
        return self._without_labels().values

    def to_string(self, *args: Any, **kwargs: Any) -> Any:
        """pandas' `to_string` of the collected result, with any of its arguments."""
        return self.collect().to_string(*args, **kwargs)


class FrameDisplay(Display, FrameBase):
    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *(name for name in self._frame if isinstance(name, str))]

    def info(
        self,
        verbose: None = None,
        buf: Any = None,
        max_cols: None = None,
        memory_usage: None = None,
        show_counts: None = None,
    ) -> None:
        """Prints the number of rows, and each column's count of values and dtype."""
        refuse("info", verbose=verbose is not None, max_cols=max_cols)
        refuse("info", memory_usage=memory_usage is not None, show_counts=show_counts is not None)
        print(_describe.info(self._plan), file=buf)


class SeriesDisplay(Display, SeriesBase):
    pass
