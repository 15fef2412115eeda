"""Types and option values as users write them, in the forms that the native module takes."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypedDict

from tamis import _arrow
from tamis.errors import Phrase, PlanError, Remedy, UnknownOptionError

#: `int`, `float`, `bool`, `str`, `Decimal`, `date`, `datetime`, `time`, a pyarrow type or its
#: name, or `"category"`.
TypeLike = Any
#: A `pyarrow.Schema`, or a dict of names and types.
SchemaLike = Any
Missing = Literal["raise", "ignore"]

_NATIVE_NAMES = {
    "int": "Int64",
    "int64": "Int64",
    "float": "Float64",
    "float64": "Float64",
    "bool": "Boolean",
    "str": "Utf8",
    "string": "Utf8",
    "date": "Date32",
    "time": "Time64(µs)",
    "datetime": "datetime",
    "timestamp": "datetime",
    "decimal": "decimal",
    "category": "category",
}


class Spelling(TypedDict, total=False):
    """How text spells its values, where the values cannot tell."""

    #: Characters to ignore around a value, beside spaces.
    strip: str | None
    decimal: Literal[".", ","] | None
    #: Whether a number may end in `%`, which divides it by 100.
    percent: bool | None
    #: What stands before or after a negative number, such as `"DR"`.
    negative: str | None
    dayfirst: bool | None
    #: The first of the hundred years that a two-digit year can mean.
    first_year: int | None
    #: A `strptime` pattern.
    date_format: str | None
    #: Dates and times are numbers that count this unit from 1970 in UTC.
    unit: Literal["s", "ms", "us", "ns"] | None
    #: The zone of datetimes, and of times that name none.
    time_zone: str | None
    #: Which time is meant where a clock change repeats a local time.
    ambiguous: Literal["earliest", "latest"] | None


def native_type(given: TypeLike) -> Any:
    """A name that the native module knows, or a pyarrow type."""
    if hasattr(given, "__arrow_c_schema__") and not isinstance(given, type):
        return given
    builtin = isinstance(given, type) and given.__module__ in ("builtins", "datetime", "decimal")
    name = given.__name__ if builtin else given
    if isinstance(name, str) and name.lower() in _NATIVE_NAMES:
        return _NATIVE_NAMES[name.lower()]
    if isinstance(given, str):
        return _arrow.type_named(given)
    raise PlanError(
        f"cannot cast to {given!r}",
        hint="use int, float, bool, str, Decimal, date, datetime, time,"
        ' "category" or a pyarrow type; MapRows applies a function',
    )


def native_schema(schema: SchemaLike) -> list[tuple[str, Any]]:
    if isinstance(schema, Mapping):
        return [(name, native_type(given)) for name, given in schema.items()]
    if hasattr(schema, "names") and hasattr(schema, "types"):
        return list(zip(schema.names, schema.types, strict=True))
    raise TypeError(f"expected a pyarrow.Schema or a dict of names and types, not {schema!r}")


def name_list(names: str | Iterable[str]) -> list[str]:
    """One name or several, as a list of its own."""
    listed = [names] if isinstance(names, str) else list(names)
    if not all(isinstance(name, str) for name in listed):
        raise TypeError(f"names must be text, not {listed!r}")
    return listed


_OUR_KEYWORDS = {
    "sep": "delimiter",
    "skiprows": "skip_rows",
    "na_values": "null_values",
    "dtype": "schema",
    "sheet_name": "sheet",
    "error_output": "rejects",
}


def check_keywords(owner: str, given: Iterable[str], known: Iterable[str]) -> None:
    """Refuses a keyword that `**options` would otherwise swallow."""
    for name in set(given).difference(known):
        called = f"{owner}()" if owner.isidentifier() else owner
        message = f"{called} got an unexpected keyword argument {name!r}"
        if name in _OUR_KEYWORDS:
            message = Phrase(message, "; a pipeline calls it ", Remedy(_OUR_KEYWORDS[name]))
        error = UnknownOptionError(message)
        error.option, error.owner = name, owner
        raise error


def check_max_errors(most: float | None) -> None:
    """A count, or a share of the records."""
    if not isinstance(most, float):
        check_count("max_errors", most)
    elif not 0 <= most < 1:
        raise PlanError(f"max_errors must be a whole number, or a share below 1, not {most!r}")


def check_count(name: str, value: int | None, least: int = 0) -> None:
    is_whole = hasattr(value, "__index__") and not isinstance(value, bool)
    if value is not None and not (is_whole and least <= value < 2**63):
        raise PlanError(f"{name} must be a whole number, at least {least}, not {value!r}")


def store_options(given: Mapping[str, object] | None) -> dict[str, str]:
    """`storage_options=` as text, without the options that are None."""
    flat: dict[str, Any] = dict(given or {})
    flat |= flat.pop("client_kwargs", {})  # where fsspec and pandas have the endpoint
    return {name: _as_setting(value) for name, value in flat.items() if value is not None}


def _as_setting(value: object) -> str:
    if isinstance(value, dict):  # a Google service account
        import json

        return json.dumps(value)
    return str(value).lower() if isinstance(value, bool) else str(value)


def working_folder() -> str:
    """What a relative path is fixed to. Absolute ones still work if it has been removed."""
    try:
        return os.getcwd()
    except FileNotFoundError:
        return ""


def absolute(path: str, folder: str) -> str:
    """A path or a pattern from `folder`; a URL as it is."""
    return path if "://" in path else os.path.join(folder, path)


def size_in_bytes(option: str, given: int | str) -> int:
    """A number of bytes, or text such as "500MB", as the former."""
    size = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*(?:([KMGT])(I?))?B?\s*", str(given).upper())
    if size is None or not float(size[1]):
        raise PlanError(
            Phrase(Remedy(option, given), " is not a size"),
            hint='give a number of bytes, or text such as "500MB" or "2GiB"',
        )
    number, unit, binary = size.groups("")
    power = ("", "K", "M", "G", "T").index(unit)
    return int(float(number) * (1024 if binary else 1000) ** float(power))
