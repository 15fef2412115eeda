"""Each library at its best fair setting, a module for each.

A library is imported inside `prepare`, so that only the process which measures it loads it.
"""

import zipfile
from collections.abc import Iterator
from pathlib import Path


def members(path: Path) -> Iterator[bytes]:
    """The documents in a zip, for a library that cannot open one."""
    with zipfile.ZipFile(path) as archive:
        yield from map(archive.read, archive.infolist())
