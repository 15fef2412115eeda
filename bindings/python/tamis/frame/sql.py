"""A SELECT over frames and files, as a source."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

from tamis import _native
from tamis.errors import PlanError
from tamis.file_sources import CrystalXMLSource, CSVSource, JSONSource, XMLSource
from tamis.frame import folders
from tamis.pipeline import Pipeline
from tamis.registry import scan
from tamis.source import Source

if TYPE_CHECKING:
    from tamis.frame.dataframe import DataFrame


def file_table(name: str, registered: Collection[str]) -> Pipeline:
    """A file, glob or folder, with the types that a pipeline infers."""
    if name.isidentifier() and not os.path.exists(name):
        known = f"the tables are {', '.join(sorted(registered))}; " if registered else ""
        raise PlanError(
            f"no table or file named {name!r}",
            hint=f"{known}names are case-sensitive, and a file goes in quotes: FROM 'sales.csv'",
        )
    files = folders.Files(name, hive_partitioning=None)
    source = scan(files.items, **files.options({}))
    if isinstance(source, CSVSource | JSONSource | XMLSource | CrystalXMLSource):
        source = source._with_options(infer_types=True)
    return files.with_partitions(source)


class QuerySource(Source):
    """The result of a query. Each run computes it anew."""

    def __init__(
        self, query: str, registered: Mapping[str, DataFrame], settings: dict[str, Any]
    ) -> None:
        def table(name: str) -> _native.Frame:
            if name in registered:
                return registered[name]._native_frame()
            rows, columns = _native.Rows.scan(file_table(name, registered)._to_native(), True)
            return _native.Frame(rows, columns, settings)

        tables = [(name, table(name)) for name in _native.Frame.tables_in(query)]
        self._query = query
        self._result, self.ordered = _native.Frame.sql(query, tables, settings)

    def _open(self) -> _native.Source:
        return self._result

    def __repr__(self) -> str:
        return f"sql({self._query!r})"
