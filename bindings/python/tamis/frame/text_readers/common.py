"""What the readers of text share: a source as a frame, by the arguments that all of them have."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, cast

from tamis._types import check_count
from tamis.file_sources import CSVSource, ExcelSource, FileSource
from tamis.frame import _columns, _dtypes, _gaps, _run, text_columns
from tamis.frame._arguments import as_items, check_choice
from tamis.frame._chunks import ChunkReader
from tamis.frame._constants import narrowest, python_scalar
from tamis.frame._hints import for_frames
from tamis.frame._plan import OBJECT
from tamis.frame._wrapping import as_frame
from tamis.frame.input_files import Files, check_partitions
from tamis.frame.readers import Names, arranged, scanned
from tamis.frame.text_columns import names_of, to_names
from tamis.frame.text_readers import cell_types, conversions
from tamis.pipeline import Pipeline

if TYPE_CHECKING:
    from tamis.frame._plan import Column, Plan
    from tamis.frame.dataframe import DataFrame
    from tamis.frame.session import Session

#: Columns by name or by position: one, several or none.
Labels = str | int | Sequence[str | int] | None
Header = int | Sequence[int] | bool | Literal["infer"] | None
Usecols = Iterable[str | int] | Callable[[str], bool] | None
Skiprows = int | Iterable[int] | Callable[[int], bool] | None
Converters = Mapping[Any, Callable[[Any], Any]] | None


class Values(NamedTuple):
    """The arguments of a reader that say what its text means."""

    dtype: Any
    parse_dates: bool | Labels
    na_values: Any
    keep_default_na: bool
    na_filter: bool
    thousands: str | None
    #: One format, or one for each of some columns.
    date_format: str | Mapping[Any, str] | None = None
    converters: Converters = None
    true_values: Iterable[Any] | None = None
    false_values: Iterable[Any] | None = None


class Layout(NamedTuple):
    """The arguments of every reader that choose and arrange its rows and columns."""

    usecols: Usecols
    nrows: int | None
    index_col: Labels
    index_names: Names
    order_by: Names
    session: Session | None
    #: A new name for each column that `usecols` leaves. Other arguments use those.
    renamed: Sequence[str] | None = None
    #: The labels that are not text, by the text that the source has for them.
    labels: Mapping[str, Hashable] | None = None


def one_of(options: dict[str, Any], own: str, alias: str, value: Any) -> None:
    """Sets a source's option from pandas' argument for it."""
    if value is not None:
        if options.get(own) is not None:
            raise ValueError(f"give {alias}= or {own}=, not both")
        options[own] = value


def given_only(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def as_count(given: Any) -> Any:
    """A whole number of numpy, or one such as 1e6, as Python's integer. Anything else stays."""
    return narrowest(python_scalar(given))


def check_compression(compression: Any) -> None:
    """A source tells the compression from the first bytes, whatever is said of it."""
    method = compression.get("method") if isinstance(compression, Mapping) else compression
    check_choice("compression", method, "infer", None, "gzip", "bz2", "xz", "zstd", "zip", "tar")


def in_chunks(frame: DataFrame, chunksize: int | None, iterator: bool = False) -> DataFrame:
    """Typed as the frame that nearly every call gives."""
    if chunksize is None and not iterator:
        return frame
    return cast("DataFrame", ChunkReader(frame._plan, chunksize))


def first_rows_skipped(skiprows: Skiprows) -> int | None:
    """How many rows it leaves out, if those are the first; otherwise None."""
    if isinstance(skiprows, int | None) or callable(skiprows):
        return skiprows if isinstance(skiprows, int) else None
    rows = set(as_items(skiprows))
    return len(rows) if rows == set(range(len(rows))) else None


def find_header(
    header: Header,
    skiprows: int | None,
    options: dict[str, Any],
    rows_above: Callable[[int, int], int],
) -> None:
    """Sets a source's `header` and `skip_rows` from pandas' `header` and `skiprows`."""
    header = as_count(header)
    check_count("skiprows", skiprows)
    one_of(options, "skip_rows", "skiprows", skiprows)
    if header == "infer":
        header = options.get("names") is None
    elif not isinstance(header, int | None):
        skipped, numbers = options.get("skip_rows") or 0, as_items(header)
        for number in numbers:
            check_count("header", number)
        options["header"] = [rows_above(number, skipped) - skipped for number in numbers]
        return
    elif header is not None and not isinstance(header, bool):
        check_count("header", header)
        skipped = options.get("skip_rows") or 0
        options["skip_rows"] = rows_above(header, skipped) if header else skipped
        header = True
    options["header"] = bool(header)


def with_names(layout: Layout, names: Iterable[Hashable] | None, options: dict[str, Any]) -> Layout:
    """Gives `names=` to the source, unless they are only for the positions in `usecols=`."""
    if names is None:
        return layout
    names = as_items(names)
    texts = list(map(str, names))
    if len(set(texts)) < len(texts):
        raise ValueError("Duplicate names are not allowed.")
    layout = layout._replace(labels={str(one): one for one in names if not isinstance(one, str)})
    positions = [] if callable(layout.usecols) else as_items(layout.usecols)
    if len(texts) == len(positions) and all(isinstance(n, int) for n in positions):
        options["names"] = None
        return layout._replace(renamed=texts)
    options["names"] = texts
    return layout


def _is_only_a_header(files: Files, plan: Plan, options: Mapping[str, Any]) -> bool:
    """Whether the input has no rows. Its first bytes nearly always tell, so that nothing runs."""
    lines = max(map(files.head().strip().count, (b"\n", b"\r")))
    return lines <= (options.get("skip_rows") or 0) and not _run.count(plan.slice(0, 1))


def _as_level(level: Column) -> Column:
    level = level._replace(dtype=None) if level.dtype == OBJECT else level
    # A blank header over the index is what pandas writes for one without a name.
    return level.named(None) if re.fullmatch(r"Unnamed: \d+", str(level.label)) else level


def source_of(
    files: Files, kind: type[FileSource], options: dict[str, Any], values: Values
) -> FileSource:
    options = dict(options)
    # These are for frames, and the sources' constructors do not have them.
    own = {name: options.pop(name, None) for name in ("skip_long_rows", "kept_sheets")}
    if values.na_values is not None and not isinstance(values.na_values, Mapping):
        one_of(options, "null_values", "na_values", text_columns.null_values(values.na_values))
    if kind is ExcelSource and values.keep_default_na:
        # As an error cell, it would be a bad record.
        options["null_values"] = [*as_items(options.get("null_values")), "#N/A"]
    source = files.source(kind, options)._with_options(
        infer_like_pandas=True,
        keep_default_na=bool(values.keep_default_na),
        inline_comments=True,
        keep_empty_rows=True,
        pad_ended_rows="short_rows" not in options,
        **own,
    )
    check_partitions(source)
    return source


class _Naming:
    """The ways in which a call names its columns, as the names that the source has."""

    def __init__(self, source: FileSource, layout: Layout) -> None:
        self._source, self._layout = source, layout
        self._is_numbered = source._given.get("header") is False and not source._given.get("names")
        self._written: dict[str, str] = {}
        if (renamed := layout.renamed) is not None:
            if len(old := names_of(self.chosen(source))) != len(renamed):
                raise ValueError(f"names= has {len(renamed)} names for the columns {old}")
            self._written = dict(zip(renamed, old, strict=True))
        self._new = {old: new for new, old in self._written.items()}
        self.changes_labels = bool(self._new or self._is_numbered or layout.labels)

    def chosen(self, pipeline: Pipeline) -> Pipeline:
        usecols = self._layout.usecols
        if usecols is None:
            return pipeline
        if callable(usecols):
            return pipeline | text_columns.selection(lambda x: usecols(self.label(x)), pipeline)
        return pipeline | text_columns.selection(usecols, pipeline)

    def names(self, given: Any, among_chosen: bool = False) -> list[str]:
        """Those of labels or positions."""
        own = (self._layout.labels or {}).values()
        labels = [str(one) if one in own and not among_chosen else one for one in as_items(given)]
        found = to_names(labels, self.chosen(self._source) if among_chosen else self._source)
        return [self._written.get(name, name) for name in found]

    def by_name(self, given: Mapping[Any, Any]) -> dict[str, Any]:
        return dict(zip(self.names(list(given)), given.values(), strict=True))

    def label(self, name: Any) -> Any:
        if name not in self._new and self._is_numbered and str(name).isdecimal():
            return int(name)
        name = self._new.get(name, name)
        return (self._layout.labels or {}).get(name, name)


def _dtypes_by_name(dtype: Any, source: FileSource, naming: _Naming) -> dict[str, Any]:
    if not isinstance(dtype, Mapping):
        found = {} if dtype is None else dict.fromkeys(names_of(source), dtype)
    else:
        usual = getattr(dtype, "default_factory", None)
        found = (dict.fromkeys(names_of(source), usual()) if usual else {}) | naming.by_name(dtype)
    # pandas has objects for numpy's text.
    is_numpy_text = ("unicode", "str_", "U").__contains__
    return {
        name: object if is_numpy_text(getattr(to, "__name__", str(to))) else to
        for name, to in found.items()
    }


def _dates(
    values: Values, index: list[str], source: FileSource, naming: _Naming
) -> dict[str, str | None]:
    """The columns to read as dates, each with any format that is given for it."""
    asked, formats = values.parse_dates, values.date_format
    if isinstance(asked, bool):
        names = [name for name in index if asked and (formats or _starts_with_date(source, name))]
    elif isinstance(asked, Mapping) or any(isinstance(one, list) for one in as_items(asked)):
        raise TypeError("parse_dates= takes a list of columns; combine several with to_datetime")
    else:
        names = naming.names(asked)
    if isinstance(formats, Mapping):
        return {name: naming.by_name(formats).get(name) for name in names}
    return dict.fromkeys(names, formats)


def _starts_with_date(source: FileSource, name: str) -> bool:
    """`parse_dates=True` is for those levels of the index that pandas can read as dates."""
    first = text_columns.first_value(source, name)
    if first is None or re.match(r"\d{4}-\d\d-\d\d", first):
        return True
    import pandas as pd

    return not pd.isna(pd.to_datetime(first, errors="coerce"))


def _require_no_year_first(source: FileSource, names: Iterable[str]) -> None:
    """With `dayfirst=True`, pandas reads a column that starts with 2024-03-04 as April 3."""
    for name in names:
        first = text_columns.first_value(source, name) or ""
        if re.match(r"\d{4}-\d\d-(0\d|1[0-2])", first):
            raise ValueError(
                f"with dayfirst=True, pandas would read {first!r} as a year, a day and a month;"
                f' say which is meant, as with date_format={{{name!r}: "ISO8601"}}'
            )


@for_frames()
def read(
    files: Files,
    kind: type[FileSource],
    options: dict[str, Any],
    values: Values,
    layout: Layout,
    finish: Callable[[Plan], Plan] = lambda plan: plan,
) -> DataFrame:
    """`finish` is for what one format does to the columns, under the names of the source."""
    layout = layout._replace(nrows=as_count(layout.nrows))
    check_count("nrows", layout.nrows)
    if not values.na_filter:
        values = values._replace(na_values=None, keep_default_na=False)
    source = source_of(files, kind, options, values)
    naming, index = _Naming(source, layout), as_items(layout.index_names)
    if layout.index_col is not None and layout.index_col is not False:
        if layout.index_names is not None:
            raise ValueError("give index_col= or index=, not both")
        index = naming.names(layout.index_col, among_chosen=True)
    converters = naming.by_name(values.converters or {})
    dtypes = _dtypes_by_name(values.dtype, source, naming)
    dtypes = {name: dtype for name, dtype in dtypes.items() if name not in converters}
    nulls = naming.by_name(values.na_values) if isinstance(values.na_values, Mapping) else {}
    for argument, given in (("dtype", dtypes), ("na_values", nulls), ("converters", converters)):
        if given:
            text_columns.require_spelt_right(argument, given, source)
    dates = _dates(values, index, source, naming)
    if options.get("dayfirst"):
        _require_no_year_first(source, [name for name, form in dates.items() if form is None])
    typed = text_columns.typed_pipeline(
        source, dtypes, dates, nulls, values.thousands, layout.nrows
    )

    plan = scanned(naming.chosen(typed), layout.session)
    if kind is CSVSource and (layout.nrows == 0 or _is_only_a_header(files, plan, options)):
        if not plan.columns and layout.usecols is None and len(files.names()) == 1:
            from pandas.errors import EmptyDataError

            raise EmptyDataError(f"No columns to parse from file {files.names()[0]}")
        # With no values to infer from, a column has no type, and so goes with any other.
        plan = plan.with_columns(
            one if one.label in dtypes else plan.literal(None).named(one.label)
            for one in plan.columns
        )
    if layout.usecols is not None:
        # No later key can add to a selection.
        plan = plan.replace(columns=_columns.known(plan.columns))
    if values.true_values or values.false_values:
        words = values.true_values, values.false_values
        plan = conversions.with_booleans(plan, *words, but={*dtypes, *converters})
    if kind is CSVSource:
        plan = _gaps.noted_as_read(plan, lambda x: _dtypes.is_boolean(x) and x.label not in dtypes)
    if kind is ExcelSource:
        plan = cell_types.with_objects(plan, source, but={*dtypes, *converters})
    if converters:
        plan = conversions.converted(plan, source, converters, layout.nrows)
    plan = finish(_in_dtypes(plan, dtypes))
    if naming.changes_labels:
        labelled = _columns.mapped(lambda one: one.named(naming.label(one.label)), plan.columns)
        plan = plan.replace(columns=labelled)
    frame = arranged(as_frame(plan), list(map(naming.label, index)), layout.order_by)
    if frame._plan.index:
        frame._plan = frame._plan.replace(index=list(map(_as_level, frame._plan.index)))
    return frame


def _in_dtypes(plan: Plan, dtypes: Mapping[str, Any]) -> Plan:
    """What the types that the scan gives do not say of the dtypes that were asked for."""

    def in_dtype(column: Column) -> Column:
        dtype = dtypes.get(str(column.label))
        if dtype is None or text_columns.type_name(dtype) is not None:
            return _dtypes.conform_to_dtype(plan, column, dtype)
        converted: Column = as_frame(plan.single(column)).astype(dtype)._plan.columns[0]
        return converted

    return plan.replace(columns=_columns.mapped(in_dtype, plan.columns)) if dtypes else plan
