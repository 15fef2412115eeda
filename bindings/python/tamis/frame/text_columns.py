"""pandas' arguments that choose and type the columns of text, as stages of a pipeline."""

from __future__ import annotations

import difflib
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from tamis.errors import PlanError
from tamis.expr import Expr, col, when
from tamis.file_sources import FileSource
from tamis.frame import _columns, _kinds, _run
from tamis.frame._arguments import as_items, unsupported
from tamis.frame._dates import parsed
from tamis.pipeline import Pipeline
from tamis.stages import CastTypes, FilterRows, Limit, SelectFields, Stage, WithFields

#: Null among numbers and dates. The scan knows pandas' words, but keeps these in some text.
_NULLS_AMONG_VALUES = ("NA", "Null", "\\N")
#: Null among dates, also in JSON, where the scan knows no such words.
_NO_TIME = ("NaT", "NaN", "nan", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "None", "NA")
_NUMBER_TYPE = re.compile(r"u?int(8|16|32|64)?|float(32|64)?")
#: Text with a decimal mark or an exponent, or infinity.
_FLOAT_TEXT = r"(?i)[.,]\d|\d[.,e]|inf"
_TYPE_NAMES = {
    **dict.fromkeys(("str", "string"), "str"),
    **dict.fromkeys(("bool", "boolean"), "bool"),
    **{f"datetime64[{unit}]": f"timestamp[{unit}]" for unit in ("s", "ms", "us", "ns")},
    "category": "category",
}


def names_of(pipeline: Pipeline, wanted: Iterable[str] | None = None) -> list[str]:
    """All the names, or just those at the start of the input if the `wanted` are among them."""
    _, columns = _run.start(pipeline)
    found = columns if wanted is None else _columns.enough_for(columns, wanted)
    return [str(column.label) for column in found]


def to_names(labels: Iterable[Any], pipeline: Pipeline) -> list[str]:
    """Names as they are, and positions as the names of the pipeline's columns."""
    labels = list(labels)
    if all(isinstance(label, str) for label in labels):
        return labels
    names = names_of(pipeline)
    for label in labels:
        if not isinstance(label, str) and not -len(names) <= label < len(names):
            raise ValueError(f"there is no column {label}: the input has {len(names)}")
    return [label if isinstance(label, str) else names[label] for label in labels]


def require_spelt_right(argument: str, given: Collection[str], pipeline: Pipeline) -> None:
    """Raises for a name that is nearly a column's. pandas would ignore such a typo."""
    names = names_of(pipeline, given)
    others = {name.strip().casefold(): name for name in names if name not in given}
    for absent in (name for name in given if name not in names):
        plain = absent.strip().casefold()
        close = difflib.get_close_matches(plain, others)
        if close := close or [other for other in others if sorted(other) == sorted(plain)]:
            raise PlanError(
                f"{argument}= names {absent!r}, which is not a column",
                hint=f"did you mean {others[close[0]]!r}? If not, leave it out",
            )


def null_values(na_values: Any) -> list[str]:
    """The text of each value. A whole number is null however it is written, as in pandas."""
    texts: list[str] = []
    for value in as_items(na_values):
        whole = re.fullmatch(r"(-?\d+)(\.0)?", str(value))
        texts += [whole[1], f"{whole[1]}.0"] if whole else [str(value)]
    return texts


def selection(usecols: Callable[[str], bool] | Iterable[Any], pipeline: Pipeline) -> Stage:
    """The stage for `usecols=`. The columns keep the file's order."""
    if callable(usecols):
        return SelectFields(filter(usecols, names_of(pipeline)))
    wanted = set(to_names(as_items(usecols), pipeline))
    names = names_of(pipeline, wanted)
    if missing := sorted(wanted.difference(names)):
        raise ValueError(f"usecols= names {missing}, but the columns are {names}")
    return SelectFields(name for name in names if name in wanted)


def type_name(dtype: Any) -> str | None:
    """The type that the scan gives for a dtype. None if it reads text, for `astype` to convert."""
    name = (dtype.__name__ if isinstance(dtype, type) else str(dtype)).lower()
    if _NUMBER_TYPE.fullmatch(name):
        return name
    is_text = getattr(getattr(dtype, "categories", None), "inferred_type", "string") == "string"
    return _TYPE_NAMES.get(name) if is_text else type_name(dtype.categories.dtype)


def first_value(source: FileSource, name: str) -> str | None:
    """The text of a column's first value, if it has one near the start."""
    text = source._with_options(text_columns=[name]) | Limit(100) | SelectFields(name)
    values = text.to_arrow(progress=False)[0].drop_null()
    return str(values[0]) if len(values) else None


def _pandas_infers_categories() -> bool:
    """Until pandas 3.0, the categories that its readers found were always text."""
    from importlib import metadata

    try:
        version = metadata.version("pandas")
    except metadata.PackageNotFoundError:
        return True
    return tuple(map(int, version.split(".")[:2])) >= (3, 1)


def _inferred_categories(
    source: FileSource, dtypes: Mapping[str, Any], nulls: Collection[str]
) -> set[str]:
    """The columns with `dtype="category"` whose categories may be numbers or booleans."""
    undeclared = {
        name
        for name, dtype in dtypes.items()
        if str(dtype) == "category" and getattr(dtype, "categories", None) is None
    }
    if not undeclared or not _pandas_infers_categories():
        return set()
    _, columns = _run.start(source._with_options(infer_types=True))
    # Text at the start of the input makes the whole column text, unless it is one of its `nulls`.
    return {
        str(column.label)
        for column in _columns.enough_for(columns, undeclared)
        if column.label in undeclared
        and (column.label in nulls or _kinds.guessed_kind(column) != "text")
    }


def _type_of(pipeline: Pipeline, name: str) -> Any:
    """The exact type of a column, which takes a pass."""
    return (pipeline | SelectFields(name)).schema().types[0]


def _without(words: Iterable[str], name: str) -> Expr:
    return when(~col(name).isin(words)).then(col(name))


def _as_dates(name: str, form: str | None) -> Expr:
    if form == "mixed":
        unsupported('date_format="mixed" in a reader', "read the text, and call to_datetime")
    spelling: dict[str, Any] = {} if form in (None, "ISO8601") else {"date_format": form}
    return parsed(_without(_NO_TIME, name), **spelling)


def _grouped_numbers(
    text: Pipeline, thousands: str, decimal: str, null_words: Collection[str]
) -> dict[str, str]:
    """The types of the columns that hold only numbers, some with group marks. It takes a pass."""
    import pyarrow as pa
    import pyarrow.compute as pc

    mark, point = (f"\\x{{{ord(each):x}}}" for each in (thousands, decimal))
    whole = rf"^\s*[-+]?\d(?:{mark}?\d)*"
    batches = text.to_batches()
    types = {field.name: "int" for field in batches.schema if field.type == pa.string()}
    marked = set()
    for batch in batches:
        for name in list(types):
            column = batch[name]
            values = column.filter(pc.invert(pc.is_in(column, pa.array(null_words, "string"))))
            values = values.drop_null()
            if pc.match_substring(values, thousands).true_count:
                marked.add(name)
            if pc.match_substring_regex(values, rf"{whole}\s*$").true_count < len(column):
                types[name] = "float"
                if pc.match_substring_regex(values, rf"{whole}(?:{point}\d*)?\s*$").false_count:
                    del types[name]
    return {name: to for name, to in types.items() if name in marked}


def typed_pipeline(
    source: FileSource,
    dtypes: Mapping[str, Any],
    dates: Mapping[str, str | None],
    nulls: Mapping[str, Any],
    thousands: str | None,
    nrows: int | None,
) -> Pipeline:
    """The first `nrows` rows of a source, with types as given and otherwise as pandas infers.

    `dates` has the columns to read as dates, each with any format.
    """
    limit = Stage() if nrows is None else Limit(nrows)
    inferred = source._given.get("infer_types", True)
    uncast = _inferred_categories(source, dtypes, nulls) if inferred else set()
    types = {name: type_name(to) or "str" for name, to in dtypes.items() if name not in uncast}
    # Numbers and booleans are inferred first, which finds their nulls.
    text = [name for name, to in types.items() if to != "bool" and not _NUMBER_TYPE.fullmatch(to)]
    text += dates
    types = {name: to for name, to in types.items() if name not in dates}
    prepared = {name: _as_dates(name, form) for name, form in dates.items()}

    words = _NULLS_AMONG_VALUES if source._given["keep_default_na"] else ()
    if thousands is not None:
        decimal = source._given.get("decimal") or "."
        if len(thousands) != 1 or thousands == decimal:
            raise ValueError("thousands= must be one character, other than the decimal mark")
        source = source._with_options(decimal=decimal)
        for name, to in _grouped_numbers(source | limit, thousands, decimal, words).items():
            if name not in text:
                text.append(name)
                types.setdefault(name, to)
                prepared[name] = _without(words, name).str.replace(thousands, "")

    source = source._with_options(infer_types=inferred, text_columns=text)
    blanked = {}
    for name in set(nulls).intersection(names_of(source, nulls) if nulls else ()):
        given = null_values(nulls[name])
        if name not in text:
            # Its type is the one that it would have if these words were null in every column.
            types.setdefault(name, _type_of(source._with_options(null_values=given) | limit, name))
            if str(types[name]) != "string":
                given += words
        blanked[name] = when(~col(name).cast(str).isin(given)).then(col(name))
    if blanked:
        pipeline = (
            source._with_options(text_columns=[*text, *blanked]) | limit | WithFields(blanked)
        )
    else:
        pipeline = source | limit
    if prepared:
        pipeline |= WithFields(prepared)
    for name in sorted(uncast):
        # Gaps make floats of a column of integers, but not of its categories.
        if str(types.get(name) or _type_of(pipeline, name)) == "double":
            as_text = source._with_options(text_columns=[*text, name]) | limit
            if not (as_text | FilterRows(col(name).str.contains(_FLOAT_TEXT)) | Limit(1)).count():
                types[name] = "int"
    # pandas passes over a dtype for a column that the input lacks.
    return pipeline | CastTypes(types, missing="ignore") if types else pipeline
