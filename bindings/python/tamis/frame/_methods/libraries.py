"""Handing a frame to other libraries."""

from __future__ import annotations

import functools
import sys
from typing import TYPE_CHECKING, Any

from tamis.frame._arguments import NOT_GIVEN
from tamis.frame._methods.base import Base

#: These take labels only from an instance of pandas' own classes. Anything else they refuse, or
#: take for an array, whose values they would number from 0 and line up by position.
_LIBRARIES_OF_PANDAS = frozenset(
    ("pandas", "seaborn", "sklearn", "narwhals", "statsmodels", "patsy", "formulaic")
)
#: What such a library may learn without the values. It can then ask for only the columns it uses.
_WITHOUT_VALUES = frozenset(("__pandas_priority__", "ndim", "columns", "index", "name"))


@functools.cache
def _is_library_of_pandas(module: object) -> bool:
    return str(module).partition(".")[0] in _LIBRARIES_OF_PANDAS


class Libraries(Base):
    #: Makes pandas leave an operator to the reflected methods, which keep it lazy.
    __pandas_priority__ = 5000

    # A type checker would take this as leave to read anything.
    if not TYPE_CHECKING:

        def __getattribute__(self, name: str) -> Any:
            """To those libraries, and to no other code, a frame is its collected result.

            No protocol would do: they test with `isinstance`, and then use all of pandas.
            """
            caller = sys._getframe().f_back
            is_theirs = caller and _is_library_of_pandas(caller.f_globals.get("__name__"))
            if not is_theirs or name in _WITHOUT_VALUES:
                return object.__getattribute__(self, name)
            return self._attribute_in_pandas(name)

    def _attribute_in_pandas(self, name: str) -> Any:
        import pandas as pd

        kind = pd.DataFrame if self.ndim == 2 else pd.Series
        if name == "__class__":
            return kind
        if name.startswith("__") and not hasattr(kind, name):
            # A probe for some protocol, which is not worth a run.
            raise AttributeError(name)
        # Kept while the plan stays, since they ask for one attribute at a time.
        if self._last_collected is None or self._last_collected[0] is not self._plan:
            self._last_collected = self._plan, self.collect()
        return getattr(self._last_collected[1], name)

    def to_numpy(self, dtype: Any = None, copy: bool = False, na_value: Any = NOT_GIVEN) -> Any:
        """The values as numpy's array."""
        given = {} if na_value is NOT_GIVEN else {"na_value": na_value}
        return self._without_labels().to_numpy(dtype, copy, **given)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return self.to_numpy(dtype=dtype, copy=bool(copy))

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
