"""Keys in MySQL, whose indexes are short, and whose collations take `a`, `A` and `a ` for one."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tamis.connectors.sql import values
from tamis.connectors.sql.mysql_values import Field
from tamis.errors import SinkError

#: What InnoDB allows for all the columns of an index.
_INDEX_BYTES = 3072
#: Enough for any number or time.
_FIXED_BYTES = 32
_BYTES_PER_CHARACTER = 4
#: MySQL's and MariaDB's. Their `utf8mb4_bin` ignores last spaces.
_EXACT_COLLATIONS = ("utf8mb4_0900_bin", "utf8mb4_nopad_bin")


def _share(strings: int, columns: int) -> int:
    """The bytes of an index that each of its `strings` gets."""
    return (_INDEX_BYTES - _FIXED_BYTES * (columns - strings)) // max(strings, 1)


def _is_string(field: Field) -> bool:
    return field.type in (values.TEXT, values.BYTES) and not field.has_members


def key_types(
    usual: Mapping[str, str], rows: Callable[[str], list[tuple[Any, ...]]]
) -> dict[str, str]:
    """Other types for those of a new key's columns whose `usual` ones cannot be indexed."""
    texts = [name for name, kind in usual.items() if kind == "LONGTEXT"]
    blobs = [name for name, kind in usual.items() if kind == "LONGBLOB"]
    size = _share(len(texts) + len(blobs), len(usual))
    kinds = dict.fromkeys(blobs, f"VARBINARY({size})")
    if texts:
        found = rows(f"SHOW COLLATION WHERE collation IN {_EXACT_COLLATIONS}")
        if not found:
            raise SinkError("a key of text needs MySQL 8.0.17 or MariaDB 10.2, or a later one")
        text = f"VARCHAR({size // _BYTES_PER_CHARACTER}) COLLATE {found[0][0]}"
        kinds |= dict.fromkeys(texts, text)
    return kinds


def index_parts(key: Sequence[Field], quote: Callable[[str], str]) -> str:
    """The columns of an index that has as much of each string as fits."""
    most = _share(sum(map(_is_string, key)), len(key))

    def part(field: Field) -> str:
        if not _is_string(field):
            return quote(field.name)
        width = _BYTES_PER_CHARACTER if field.type == values.TEXT else 1
        return f"{quote(field.name)}({min(field.length, most) // width})"

    return ", ".join(map(part, key))


def exact(field: Field) -> str:
    """A digest and not the bytes, since the server may group long strings by their starts."""
    return "unhex(sha2({}, 256))" if _is_string(field) else "{}"


def if_lax(collation: str | None) -> str | None:
    """The collation, unless it tells all texts apart."""
    is_exact = collation is None or collation.endswith(("_0900_bin", "_nopad_bin"))
    return None if is_exact else collation
