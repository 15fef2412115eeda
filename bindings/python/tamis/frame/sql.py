"""A SELECT over frames and files, as a source."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

from tamis import _native
from tamis.errors import PlanError
from tamis.file_sources import FileSource
from tamis.frame._output import native_frame
from tamis.frame.input_files import check_partitions, pinned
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
    source = scan(name)
    if isinstance(source, FileSource) and source._dates_are_text:
        source = source._with_options(infer_types=True)
    check_partitions(source)
    return source


def _tables_in(query: str) -> list[str]:
    try:
        return _native.Frame.tables_in(query)
    except PlanError as error:
        # A syntax error repeats the text that it stopped at.
        said = _native.Location.hide_all_in(str(error))
        if said == str(error):
            raise
    raise PlanError(said)


def _renamed(query: str, name: str, alias: str) -> str:
    """The query with another name for a table. The same text as a value stays as it is."""

    def rename(found: re.Match[str]) -> str:
        before, after = query[: found.start()], query[found.end() :]
        new = '"' + alias.replace('"', '""') + '"'
        is_table = after.lstrip().startswith(".") or alias in _tables_in(before + new + after)
        return new if is_table else found[0]

    quoted = (re.escape(mark + name.replace(mark, mark * 2) + mark) for mark in "'\"`")
    return re.sub("|".join(quoted), rename, query)


def _without_secret_names(query: str) -> tuple[str, dict[str, str]]:
    """The query, and what each of its tables stands for.

    Plans, errors and the names of computed columns all repeat a table's name.
    """
    names = {name: name for name in _tables_in(query)}
    for name in list(names):
        if (alias := str(_native.Location(name))) != name:
            while alias in names:
                alias += "_"
            query, names[alias] = _renamed(query, name, alias), name
    return query, {alias: names[alias] for alias in _tables_in(query)}


class QuerySource(Source):
    """The result of a query. Each run computes it anew."""

    def __init__(
        self, query: str, registered: Mapping[str, DataFrame], settings: dict[str, Any]
    ) -> None:
        def table(name: str) -> _native.Frame:
            if name in registered:
                return native_frame(registered[name]._plan)
            pipeline = pinned(file_table(name, registered))._to_native()
            rows, columns, has_all = _native.Rows.start(pipeline, True)
            return _native.Frame(rows, columns if has_all else rows.all_columns(), settings)

        self._query, names = _without_secret_names(query)
        tables = [(alias, table(name)) for alias, name in names.items()]
        self._result, self.ordered = _native.Frame.sql(self._query, tables, settings)

    def _open(self) -> _native.Source:
        return self._result

    def __repr__(self) -> str:
        return f"sql({_native.Location.hide_all_in(self._query)!r})"
