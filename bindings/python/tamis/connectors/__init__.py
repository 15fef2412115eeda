"""Sources and sinks that need a Python client, each of which is an optional extra."""

from __future__ import annotations

import importlib
from typing import Any

from tamis.errors import TamisError


class MissingClientError(TamisError, ImportError):
    """An optional extra is not installed."""


def import_client(module: str, extra: str) -> Any:
    """A client's module, or an error that says how to install `tamis[extra]`."""
    try:
        return importlib.import_module(module)
    except ImportError as cause:
        raise MissingClientError(
            f"this needs the package {module.partition('.')[0]}: {cause}",
            hint=f'pip install "tamis[{extra}]"',
        ) from cause
