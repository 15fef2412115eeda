"""Recognizing a database's file by its first bytes."""

from __future__ import annotations

import os

from tamis import _native


def database_kind(head: bytes) -> str | None:
    """Either "sqlite" or "duckdb" for a file that starts with these bytes, or else None."""
    if head.startswith(b"SQLite format 3\0"):
        return "sqlite"
    return "duckdb" if head[8:12] == b"DUCK" and b"\0" in head else None


def database_kind_at(path: str) -> str | None:
    """Which kind of database a local file is, if any. It may be in use."""
    return database_kind(_native.first_bytes(os.path.expanduser(path), 32))
