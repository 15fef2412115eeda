"""Keeps the built-in SQLite away from a file that another copy, such as `sqlite3`'s, is using.

A file's locks belong to the whole process. So two copies do not see each other's, and when one
closes the file it releases them all. Either can lose rows that were committed.
"""

from __future__ import annotations

import os
import re
import threading
from contextlib import suppress

from tamis import _native

#: A lock as Linux lists it. SQLite's start at one of the first three bytes after 1 GiB.
_LOCK = re.compile(rf"POSIX .* ({2**30}|{2**30 + 1}|{2**30 + 2}) \d+$", re.MULTILINE)

#: The file of each connection that is open, by the connection's identity.
_held: dict[int, str] = {}
#: By process, since a forked child may inherit one that is taken.
_turns: dict[int, threading.RLock] = {}


def _turn() -> threading.RLock:
    return _turns.setdefault(os.getpid(), threading.RLock())


def _is_locked(path: str) -> bool:
    """By this process. Only Linux tells, without opening the file and so releasing the locks."""
    with suppress(OSError, ValueError):
        file = os.stat(path)
        for number in os.listdir("/proc/self/fd"):
            with suppress(OSError):
                if os.path.samestat(os.fstat(int(number)), file):
                    with open(f"/proc/self/fdinfo/{number}") as about:
                        if _LOCK.search(about.read()):
                            return True
    return False


def _is_held(path: str) -> bool:
    return bool(_held) and os.path.realpath(path) in list(_held.values())


def is_in_use(path: str) -> bool:
    """By any copy in this process, so that nothing else here may open and close the file."""
    return _is_held(path) or _is_locked(path)


def is_used_by_another_copy(path: str) -> bool:
    with _turn():
        return not _is_held(path) and _is_locked(path)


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
