"""Keeping the passwords of URIs out of what is shown."""

from __future__ import annotations

from tamis import _native


def without_passwords(text: str) -> str:
    return _native.Location.hide_all_in(text)


def shown_name(name: str) -> str:
    return str(_native.Location(name))
