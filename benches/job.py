"""A job on a flat table, described once so that every engine does the same work."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self

type Kind = Literal["text", "int", "float", "bool", "date", "datetime"]

#: Of every Parquet file that is written. Tamis uses this level, and has no option for it.
ZSTD_LEVEL = 1


@dataclass(frozen=True)
class Job:
    """Type every column; or, given `where` and `keep`: rename, filter, select, then cast."""

    columns: dict[str, Kind]
    where: tuple[str, str] | None = None
    keep: tuple[str, ...] = ()

    def full(self) -> Self:
        return replace(self, where=None, keep=())

    def variants(self) -> dict[str, Self]:
        return {"full": self.full(), "fused": self}

    def dates_as_text(self) -> Self:
        dates = [name for name, kind in self.columns.items() if kind in ("date", "datetime")]
        return replace(self, columns=self.columns | dict.fromkeys(dates, "text"))

    @property
    def rename(self) -> dict[str, str]:
        return {self.keep[0]: "key"} if self.keep else {}

    @property
    def needed(self) -> dict[str, Kind]:
        """The input columns that have to be read."""
        names = (*self.keep, self.where[0]) if self.where else self.columns
        return {name: self.columns[name] for name in names}

    @property
    def kept(self) -> dict[str, str]:
        """Input name to output name, in output order."""
        return {name: self.rename.get(name, name) for name in self.keep or self.columns}

    @property
    def output(self) -> dict[str, Kind]:
        return {new: self.columns[old] for old, new in self.kept.items()}


def arrow_schema(columns: dict[str, Kind]) -> Any:
    import pyarrow as pa

    types = {
        "text": pa.string(),
        "int": pa.int64(),
        "float": pa.float64(),
        "bool": pa.bool_(),
        "date": pa.date32(),
        "datetime": pa.timestamp("us"),
    }
    return pa.schema({name: types[kind] for name, kind in columns.items()})
