"""Handing a frame to other libraries."""

from __future__ import annotations

import contextlib
import functools
import sys
from typing import TYPE_CHECKING, Any

from tamis.frame import _completion
from tamis.frame._arguments import NOT_GIVEN
from tamis.frame._methods.base import Base

#: These take labels only from an instance of pandas' own classes. Anything else they refuse, or
#: take for an array, whose values they would number from 0 and line up by position.
_LIBRARIES_OF_PANDAS = frozenset(
    ("pandas", "seaborn", "sklearn", "narwhals", "statsmodels", "patsy", "formulaic")
)
#: These need no values, so a library that reads them can still ask for only the columns it uses.
_WITHOUT_VALUES = frozenset(("ndim", "columns", "index", "name", "__pandas_priority__"))
#: Read so often that it is worth not looking at who asks.
_INTERNAL = frozenset(("_plan", "_held", "_axes", "_attrs", "_of"))


@functools.cache
def _package_of(module: object) -> str:
    return str(module).partition(".")[0]


def _calling_package(wrappers: int = 0) -> str:
    """What has called the method that calls this, through so many `wrappers`."""
    caller = sys._getframe(1 + wrappers).f_back
    return _package_of(caller and caller.f_globals.get("__name__"))


class Libraries(Base):
    """To those libraries, and to no other code, a frame is its collected result.

    No protocol would do, since they test with `isinstance` and then use all of pandas.
    """

    #: Makes pandas leave an operator to the reflected methods, which keep it lazy.
    __pandas_priority__ = 5000

    # A type checker would take these as leave to read anything.
    if not TYPE_CHECKING:

        def __getattribute__(self, name: str) -> Any:
            if name not in _INTERNAL:
                package = _calling_package()
                if package in _LIBRARIES_OF_PANDAS and name not in _WITHOUT_VALUES:
                    return self._attribute_in_pandas(name)
                if package == _completion.COMPLETER and name in _completion.NEED_A_RUN:
                    return getattr(self._class_in_pandas()(), name)
            return object.__getattribute__(self, name)

        def __getitem__(self, key: Any) -> Any:
            # `_guards` has wrapped it.
            if _calling_package(wrappers=1) not in _LIBRARIES_OF_PANDAS:
                return super().__getitem__(key)
            # Rows that have no order might come in another one from each run.
            is_column = self.ndim == 2 and isinstance(key, str) and self._plan.rows.ordered
            if not is_column or None in (kept := self._kept):
                return self._in_pandas()[key]
            if key not in kept:
                kept[key] = super().__getitem__(key).collect()
            return kept[key].copy(deep=False)

    def _class_in_pandas(self) -> Any:
        import pandas as pd

        return pd.DataFrame if self.ndim == 2 else pd.Series

    def _attribute_in_pandas(self, name: str) -> Any:
        if name == "__class__":
            return self._class_in_pandas()
        if name.startswith("__") and not hasattr(self._class_in_pandas(), name):
            # A probe for some protocol, which is not worth a run.
            raise AttributeError(name)
        return getattr(self._in_pandas(), name)

    @property
    def _kept(self) -> dict[str | None, Any]:
        """What libraries have had of this plan: columns by label, and under None the whole."""
        if self._last_collected is None or self._last_collected[0] is not self._plan:
            self._last_collected = self._plan, {}
        kept: dict[str | None, Any] = self._last_collected[1]
        return kept

    def _in_pandas(self) -> Any:
        if None not in (kept := self._kept):
            kept.clear()
            kept[None] = self.collect()
        return kept[None]

    def to_numpy(self, dtype: Any = None, copy: bool = False, na_value: Any = NOT_GIVEN) -> Any:
        """The values as numpy's array."""
        given = {} if na_value is NOT_GIVEN else {"na_value": na_value}
        return self._without_labels().to_numpy(dtype, copy, **given)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        array = self.to_numpy(dtype=dtype, copy=bool(copy))
        # numpy writes to an array that shares no memory with the next one it gets.
        with contextlib.suppress(ValueError):
            array.setflags(write=True)
        return array

    def __array_function__(
        self, function: Any, types: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        # Imported here, since it imports numpy.
        from tamis.frame import _deferred

        return _deferred.call(function, args, kwargs)

    @property
    def values(self) -> Any:
        """The values as an array."""
        return self._without_labels().values
