"""Related tables: each list of a pipeline's rows as a table of its own, with keys."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Literal

from tamis import _arrow, _native
from tamis.errors import PlanError, TamisError, wrong_type
from tamis.pipeline import Pipeline, Report, RunOptions, logged_write
from tamis.sinks import ParquetSink, RelatedTable, Sink, StorageOptions, related_tables
from tamis.source import Source

if TYPE_CHECKING:
    import os

    import pyarrow as pa
    from typing_extensions import Unpack


class Tables(Mapping[str, Pipeline]):
    """A lazy mapping of names to pipelines, which `Pipeline.tables` gives.

    Every row has an `_id`, and a child row also `_parent_id` and `_index`. The terminals here make
    all of the tables in one pass. Listing their names may take a pass too.
    """

    def __init__(self, pipeline: Pipeline, name: str | None) -> None:
        if name is not None and not (isinstance(name, str) and name):
            raise wrong_type('name= takes the root table\'s name, such as "orders"', name)
        if pipeline._source._is_part:
            raise PlanError(
                "a part has no tables of its own, since their ids would start again in each",
                hint="split each table of the whole, with tables()[name].split(n)",
            )
        self._pipeline, self._name = pipeline, name
        self._kept: _native.Tables | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_kept": None}

    def _to_native(self) -> _native.Tables:
        """That of a bare file source is kept, since it remembers its survey."""
        if self._kept is not None:
            return self._kept
        tables = _native.Tables(self._pipeline._to_native(), self._name)
        self._kept = tables if "_opened" in vars(self._pipeline) else None
        return tables

    def _layout(self, options: RunOptions) -> list[RelatedTable]:
        with self._pipeline._running(options) as run:
            return related_tables(self._to_native().layout(run))

    def __iter__(self) -> Iterator[str]:
        return (table.name for table in self._layout({}))

    def __len__(self) -> int:
        return len(self._layout({}))

    def __contains__(self, name: object) -> bool:
        return name in list(self)

    def __getitem__(self, name: str) -> Pipeline:
        """After a stage, which may be user code, a wrong name is only an error when it is run."""
        names = [name]
        if not self._pipeline._stages._specs:
            # A bad record may yet be set aside by the run.
            with suppress(TamisError):
                names = [name] if self._is_at_start(name) else list(self)
        if name not in names:
            raise KeyError(f"there is no table named {name!r}; the tables are {', '.join(names)}")
        return OneTable(self, name)

    def _is_at_start(self, name: str) -> bool:
        """Whether the start of the input has the table, so that no pass is needed to know of it."""
        with suppress(TamisError), self._pipeline._running({}) as run:
            return name in self._to_native().names_at_start(run)
        return False

    def get(self, name: str, default: Any = None) -> Any:
        return OneTable(self, name) if name in self else default

    def __repr__(self) -> str:
        name = "" if self._name is None else f"name={self._name!r}"
        pipeline = repr(self._pipeline)
        return f"{f'({pipeline})' if self._pipeline._stages._specs else pipeline}.tables({name})"

    def _repr_html_(self) -> str:
        from tamis._display import tables_html

        return tables_html(self._layout({}))

    def explain(self, **options: Unpack[RunOptions]) -> str:
        """The plan of the one pass, and then each table with its keys and columns."""
        tables = self._layout(options)
        with self._pipeline._running(options) as run:
            lines = [str(self._to_native().explain(run).text) + "Tables"]
        for table in tables:
            lines.append(f"  {table.name}")
            notes = {"_id": ", primary key"}
            if table.parent is not None:
                notes["_parent_id"] = f", references {tables[table.parent].name}._id"
            for column in table.schema:
                lines.append(f"    {column.name}: {column.type}{notes.get(column.name, '')}")
        return "\n".join(lines) + "\n"

    def to_arrow(self, **options: Unpack[RunOptions]) -> dict[str, pa.Table]:
        """Every table, by its name."""
        with self._pipeline._giving_rows(options) as run:
            return {name: _arrow.table(rows) for name, rows in self._to_native().to_tables(run)}

    def write(self, sink: Sink, **options: Unpack[RunOptions]) -> Report:
        """Streams the tables to a database, a workbook or a folder of Parquet, all or none.

        The report counts the rows of the root table.
        """

        def write() -> Report:
            name = sink._root_name()
            tables = self if name is None else Tables(self._pipeline, name)
            return self._pipeline._write(sink, options, tables._to_native())

        return logged_write(self._pipeline._source, sink, write)

    def to_parquet(
        self,
        folder: str | os.PathLike[str],
        compression: str | None = "zstd",
        *,
        mode: Literal["fail", "append", "replace"] = "fail",
        storage_options: StorageOptions = None,
        **options: Unpack[RunOptions],
    ) -> Report:
        """Writes a file for each table; with `mode="append"`, a folder."""
        sink = ParquetSink(folder, compression, mode=mode, storage_options=storage_options)
        return self.write(sink, **options)


class OneTable(Source):
    """The rows of one of the tables, from a pass of their own."""

    def __init__(self, tables: Tables, name: str) -> None:
        self._tables, self._name = tables, name

    def __repr__(self) -> str:
        return f"{self._tables!r}[{self._name!r}]"

    def _open(self) -> _native.Source:
        return self._tables._to_native().source(self._name)

    def _paths(self) -> list[str]:
        return self._tables._pipeline._source._paths()
