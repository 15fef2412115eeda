"""Sessions: the limits that frames run under, and the names that SQL can read."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any, Literal

from tamis._types import check_count, size_in_bytes
from tamis.frame import _options, readers, sql, text_readers
from tamis.frame.dataframe import DataFrame
from tamis.frame.errors import AlignmentError, SessionClosedError

if TYPE_CHECKING:
    from typing_extensions import Self

    from tamis.file_sources import Inputs
    from tamis.frame.readers import Names


class Session:
    """Settings shared by frames. Frames of different sessions cannot be combined.

    Args:
        memory_limit: Bytes, or text such as "500MB". Past it, sorts, groupbys and joins use disk.
        threads: By default, one for each core.
        temp_directory: Where they do so. By default, the system's.
        max_temp_directory_size: The most that one query may have there. Past it, the query fails.
        cache: Whether the columns that a frame parses twice are kept with it.
        fallback: With "pandas", a call that Tamis lacks collects its inputs and runs in pandas.
            By default, the session follows the option "fallback", which is off.
        fallback_limit: The most that one such call collects. By default the option
            "fallback_limit", which is "256MB".
    """

    def __init__(
        self,
        *,
        memory_limit: int | str | None = None,
        threads: int | None = None,
        temp_directory: str | os.PathLike[str] | None = None,
        max_temp_directory_size: int | str | None = None,
        cache: bool = True,
        fallback: Literal["pandas"] | None = None,
        fallback_limit: int | str | None = None,
    ) -> None:
        check_count("threads", threads, least=1)
        self.threads = threads
        self._settings: dict[str, Any] = {"memory_limit": None, "temp_directory": None}
        self._settings["cache"] = bool(cache)
        sizes = {"memory_limit": memory_limit, "max_temp_directory_size": max_temp_directory_size}
        for name, size in sizes.items():
            if size is not None:
                self._settings[name] = size_in_bytes(name, size)
        if temp_directory is not None:
            folder = os.path.abspath(os.path.expanduser(temp_directory))
            os.makedirs(folder, exist_ok=True)
            self._settings["temp_directory"] = folder
        self._tables: dict[str, DataFrame] = {}
        self._closed = False
        given = {"fallback": fallback, "fallback_limit": fallback_limit}
        self._options = {name: value for name, value in given.items() if value is not None}
        for name, value in self._options.items():
            _options.check(name, value)
        if fallback:
            _options.falling_back.add(self)

    @property
    def _falls_back(self) -> bool:
        return (_options.own | self._options)["fallback"] is not None

    @property
    def _fallback_limit(self) -> Any:
        return (_options.own | self._options)["fallback_limit"]

    def __repr__(self) -> str:
        settings = {**self._settings, "threads": self.threads, **self._options}
        shown = (f"{name}={value!r}" for name, value in settings.items() if value is not None)
        return f"Session({', '.join(shown)})"

    def __enter__(self) -> Self:
        self._check_open()
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        """Its frames can no longer run. Results already collected are not affected."""
        self._closed = True
        self._tables.clear()
        _options.falling_back.discard(self)

    def _check_open(self) -> None:
        if self._closed:
            raise SessionClosedError(
                "the session is closed", hint="collect results inside its `with` block"
            )

    def read_csv(self, path: Inputs, **options: Any) -> DataFrame:
        """`tamis.frame.read_csv` in this session."""
        return text_readers.read_csv(path, session=self, **options)

    def read_json(self, path: Inputs, **options: Any) -> DataFrame:
        """`tamis.frame.read_json` in this session."""
        return text_readers.read_json(path, session=self, **options)

    def read_xml(self, path: Inputs, **options: Any) -> DataFrame:
        """`tamis.frame.read_xml` in this session."""
        return text_readers.read_xml(path, session=self, **options)

    def read_excel(
        self, path: Inputs, sheet_name: Any = text_readers.FIRST_SHEET, **options: Any
    ) -> Any:
        """`tamis.frame.read_excel` in this session."""
        return text_readers.read_excel(path, sheet_name, session=self, **options)

    def read_parquet(self, path: Inputs, **options: Any) -> DataFrame:
        """`tamis.frame.read_parquet` in this session."""
        return readers.read_parquet(path, session=self, **options)

    def from_pandas(self, value: Any, **options: Any) -> DataFrame:
        """`tamis.frame.from_pandas` in this session."""
        return readers.from_pandas(value, session=self, **options)

    def from_arrow(self, value: Any, **options: Any) -> DataFrame:
        """`tamis.frame.from_arrow` in this session."""
        return readers.from_arrow(value, session=self, **options)

    def register(self, name: str, frame: DataFrame) -> None:
        """Names a frame for `sql` and `table`, in place of any earlier one. Nothing is run."""
        self._check_open()
        if not isinstance(name, str):
            raise TypeError(f"a table's name must be text, not {name!r}")
        if not isinstance(frame, DataFrame):
            raise TypeError(
                f"register takes a Tamis frame, not a {type(frame).__name__}:"
                " use from_pandas, from_arrow or to_frame first"
            )
        if frame._plan.session is not self:
            raise AlignmentError(f"the frame for {name!r} belongs to another session")
        self._tables[name] = frame.copy()

    def table(self, name: str, *, index: Names = None, order_by: Names = None) -> DataFrame:
        """What `name` means in `sql`: a registered frame, or else a file or a glob."""
        self._check_open()
        if name in self._tables:
            return readers.arranged(self._tables[name].copy(), index, order_by)
        return readers.frame_of(sql.file_table(name, self._tables), self, index, order_by)

    def sql(self, query: str, *, index: Names = None, order_by: Names = None) -> DataFrame:
        """One SELECT, lazily, over registered frames and over files or globs in quotes.

        Names are case-sensitive. The rows have no order without ORDER BY or `order_by=`.
        """
        self._check_open()
        source = sql.QuerySource(query, self._tables, self._settings)
        return readers.frame_of(source, self, index, order_by, ordered=source.ordered)


def connect(
    *,
    memory_limit: int | str | None = None,
    threads: int | None = None,
    temp_directory: str | os.PathLike[str] | None = None,
    max_temp_directory_size: int | str | None = None,
    cache: bool = True,
    fallback: Literal["pandas"] | None = None,
    fallback_limit: int | str | None = None,
) -> Session:
    """A new `Session`, which is also a context manager."""
    return Session(
        memory_limit=memory_limit,
        threads=threads,
        temp_directory=temp_directory,
        max_temp_directory_size=max_temp_directory_size,
        cache=cache,
        fallback=fallback,
        fallback_limit=fallback_limit,
    )


_implicit = Session()


def implicit() -> Session:
    """The session of readers that are given none."""
    global _implicit
    if _implicit._closed:
        _implicit = Session()
    return _implicit
