"""The state of a library's object, which is not entered as the user's own objects are."""

from __future__ import annotations

import hashlib
import pickle
import sys
from types import FunctionType, SimpleNamespace
from typing import Any

#: The modules of `hashlib`'s and `hmac`'s running hashes.
_HASH_MODULES = ("_hashlib", "_blake2", "_md5", "_sha1", "_sha2", "_sha256", "_sha512", "hmac")


def in_memory_state(value: Any) -> object:
    """For what cannot be pickled, and yet leads nowhere outside the process. Otherwise None."""
    if type(value).__module__ in _HASH_MODULES and hasattr(value, "digest"):
        return value.digest(32) if value.name.startswith("shake") else value.digest()
    sqlite3 = sys.modules.get("sqlite3")
    if sqlite3 is None or not isinstance(value, sqlite3.Connection | sqlite3.Cursor):
        return None
    try:
        connection = value.connection if isinstance(value, sqlite3.Cursor) else value
        return connection.total_changes
    except sqlite3.ProgrammingError:  # it is closed
        return None


def is_sqlite_file(value: Any) -> bool:
    """Whether it is a connection or a cursor of `sqlite3` whose writes may reach a file.

    One that another thread made cannot be asked, and so is given the benefit of the doubt.
    """
    sqlite3 = sys.modules.get("sqlite3")
    if sqlite3 is None or not isinstance(value, sqlite3.Connection | sqlite3.Cursor):
        return False
    try:
        # A new cursor of this class has none of the user's row factory.
        cursor = sqlite3.Cursor(value.connection if isinstance(value, sqlite3.Cursor) else value)
        return any(file for _, _, file in cursor.execute("PRAGMA database_list").fetchall())
    except sqlite3.Error:
        return True


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """A lambda, or a class made in a function, must not hide the data beside it."""
        if isinstance(value, FunctionType | type) and "<" in value.__qualname__:
            return str, (value.__qualname__,)
        return NotImplemented


def pickle_digest(value: object) -> bytes | None:
    """None for what cannot be pickled."""
    digest = hashlib.blake2b()
    try:
        _Pickler(SimpleNamespace(write=digest.update), pickle.HIGHEST_PROTOCOL).dump(value)
    except Exception:
        return None
    return digest.digest()
