"""Keeping the passwords of URIs out of what is shown."""

from __future__ import annotations

import re

from tamis._types import without_secrets

_PASSWORD = re.compile(r"(://[^\s:/@]*):\S*(?=@)|(?<=[?&])(\w*password=)[^&#\s'\"]*")


def without_passwords(text: str) -> str:
    """For text that may have URIs anywhere in it, as a query or a command line does."""
    return _PASSWORD.sub(lambda found: found[1] or f"{found[2]}***", text)


def shown_name(name: str) -> str:
    """An input's or an output's name, without any password or signature."""
    return without_secrets(without_passwords(re.sub(r"(://[^:/@]*):[^/]*(?=@)", r"\1", name)))
