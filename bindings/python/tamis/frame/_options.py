"""pandas' options, and one more: "fallback"."""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Iterator
from typing import Any

from tamis._types import size_in_bytes
from tamis.frame._arguments import check_choice

_DEFAULTS: dict[str, Any] = {"fallback": None, "fallback_limit": "256MB"}
#: The options that are not pandas'. They hold in every session that does not set its own.
own = dict(_DEFAULTS)
#: The sessions that turn the fallback on for themselves.
falling_back: weakref.WeakSet[Any] = weakref.WeakSet()


def may_fall_back() -> bool:
    """Whether the fallback is on in any session."""
    return own["fallback"] is not None or bool(falling_back)


def check(name: str, value: Any) -> None:
    if name == "fallback":
        check_choice(name, value, None, "pandas")
    else:
        size_in_bytes(name, value)


def _pairs(given: tuple[Any, ...]) -> list[tuple[str, Any]]:
    if len(given) == 1 and isinstance(given[0], dict):
        return list(given[0].items())
    if not given or len(given) % 2:
        raise ValueError("Options are given in pairs, of a name and a value")
    return list(zip(given[::2], given[1::2], strict=True))


def get_option(pat: str) -> Any:
    """The value of "fallback", of "fallback_limit", or of any option of pandas."""
    if pat in own:
        return own[pat]
    import pandas as pd

    return pd.get_option(pat)


def set_option(*args: Any) -> None:
    """Sets options, given as names and values in turn, or as a dict.

    With "fallback" set to "pandas", a call that Tamis lacks collects its inputs, up to the size in
    "fallback_limit", and runs in pandas. Every other option is pandas' own.
    """
    for name, value in _pairs(args):
        if name in own:
            check(name, value)
            own[name] = value
        else:
            import pandas as pd

            pd.set_option(name, value)


def reset_option(pat: str) -> None:
    """Gives an option its default value. "all" does so for pandas' own, and leaves the fallback."""
    if pat in own:
        own[pat] = _DEFAULTS[pat]
    else:
        import pandas as pd

        pd.reset_option(pat)


@contextlib.contextmanager
def option_context(*args: Any) -> Iterator[None]:
    """Sets options, as `set_option` does, until the end of a `with` block."""
    before = {name: get_option(name) for name, _ in _pairs(args)}
    try:
        set_option(*args)
        yield
    finally:
        set_option(before)
