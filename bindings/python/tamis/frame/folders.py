"""Folders as inputs, and the columns that their `key=value` names hold."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import unquote

from tamis.errors import PlanError
from tamis.expr import Expr, col, when
from tamis.file_sources import Inputs, input_items
from tamis.pipeline import Pipeline
from tamis.stages import DropFields, WithFields

_FILE_COLUMN = "__tamis_file__"
_NULL = "__HIVE_DEFAULT_PARTITION__"
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")


def _files_under(folder: str) -> Iterator[str]:
    """In name order, without hidden files and markers such as `_SUCCESS`."""
    for name in sorted(os.listdir(folder)):
        path = os.path.join(folder, name)
        if not name.startswith((".", "_")) or "=" in name:
            yield from _files_under(path) if os.path.isdir(path) else [path]


class Files:
    """Inputs with each folder replaced by its files.

    With `hive_partitioning=None`, only names below a given folder are partitions. With True, so
    are those in a path or a glob.
    """

    def __init__(self, inputs: Inputs, hive_partitioning: bool | None) -> None:
        self.items: list[Any] = []
        self._partitions: dict[str, set[str]] = {}
        self._file_column = _FILE_COLUMN
        for item in input_items(inputs):
            if isinstance(item, str) and os.path.isdir(item):
                files = list(_files_under(item))
                if not files:
                    raise PlanError(f"the folder {item!r} holds no files")
                self.items += files
                if hive_partitioning is not False:
                    self._note([os.path.relpath(file, item) for file in files])
            else:
                self.items.append(item)
                if hive_partitioning and isinstance(item, str):
                    self._note([item] if os.path.exists(item) else glob.glob(item, recursive=True))

    def _note(self, paths: list[str]) -> None:
        for path in sorted(paths):
            for name in os.path.dirname(path).split(os.sep):
                key, equals, value = name.partition("=")
                if key and equals:
                    self._partitions.setdefault(key, set()).add(value)

    def options(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """A source's options, with the column of file names that partitions are read from."""
        if not self._partitions:
            return dict(given)
        self._file_column = given.get("source_column") or _FILE_COLUMN
        return {**given, "source_column": self._file_column}

    def with_partitions(self, source: Pipeline) -> Pipeline:
        """Adds a column for each key: integers if all its values are, and otherwise text."""
        if not self._partitions:
            return source
        source |= WithFields({unquote(key): self._partition(key) for key in self._partitions})
        return source | DropFields(_FILE_COLUMN) if self._file_column == _FILE_COLUMN else source

    def _partition(self, key: str) -> Expr:
        pattern = rf"^(?:.*[/\\])?{re.escape(key)}=([^/\\]*)[/\\]".replace(r"\ ", " ")
        value = written = col(self._file_column).str.extract(pattern)
        values = self._partitions[key]
        for each in sorted(values):
            meant = None if each == _NULL else unquote(each)
            if meant != each:
                value = when(written == each).then(meant).otherwise(value)
        return value.cast(int) if all(map(_INTEGER.fullmatch, values - {_NULL})) else value
