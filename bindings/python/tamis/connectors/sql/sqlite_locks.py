"""Keeps the built-in SQLite away from a file that another copy, such as `sqlite3`'s, is using.

A file's locks belong to the whole process. So two copies do not see each other's, and when one
closes the file it releases them all. Either can lose rows that were committed.
"""

from __future__ import annotations

import os
import threading
from contextlib import suppress
from pathlib import Path

from tamis import _native

#: The file of each connection that is open, by the connection's identity.
_held: dict[int, str] = {}
#: By process, since a forked child may inherit one that is taken.
_turns: dict[int, threading.RLock] = {}


def _turn() -> threading.RLock:
    return _turns.setdefault(os.getpid(), threading.RLock())


def _is_locked(path: str) -> bool:
    """By this process. Only Linux tells, without opening the file and so releasing the locks."""
    with suppress(OSError):
        file = os.stat(path)
        for number in os.listdir("/proc/self/fd"):
            with suppress(OSError):
                is_same = os.path.samestat(os.fstat(int(number)), file)
                if is_same and "POSIX" in Path("/proc/self/fdinfo", number).read_text():
                    return True
    return False


def is_used_by_another_copy(path: str) -> bool:
    with _turn():
        return os.path.realpath(path) not in list(_held.values()) and _is_locked(path)


def hold(owner: object, path: str) -> None:
    with _turn():
        if is_used_by_another_copy(path):
            raise _native.DatabaseError(
                "this process is using it through another SQLite library, such as sqlite3, and"
                " sharing it could lose rows; close that connection first"
            )
        _held[id(owner)] = os.path.realpath(path)


def release(owner: object) -> None:
    _held.pop(id(owner), None)
