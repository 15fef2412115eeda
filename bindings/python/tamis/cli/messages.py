"""Text for a terminal: safe to print, and in terms of flags instead of Python's options."""

from __future__ import annotations

import shlex

from tamis import TamisError
from tamis._display import printable
from tamis._native import Location
from tamis.cli import sources
from tamis.errors import Phrase, Remedy

#: The flags for options that are not a source's. Those of a source are found in `sources`.
_FLAGS = {
    "errors": "--cast-errors",
    "key": "--key",
    "max_errors": "--max-errors",
    "max_file_size": "--max-file-size",
    "missing_columns": "--missing-columns",
    "mode": "--mode",
    "name": "--name",
    "new_columns": "--new-columns",
    "partition_by": "--partition-by",
    "rejects": "--rejects",
    "skip_loaded": "--skip-loaded",
    "temp_directory": "--temp-directory",
}
#: What is said in place of a step. One that is not here is worded as for a pipeline.
_STEPS = {
    "cast": "--cast NAME=TYPE",
    "explode": "--explode",
    "cast_columns": "put --cast NAME=TYPE before --where, or pass --infer-types",
    "dataset": "a dataset, as with folder/ --mode append",
    "tables": "tamis convert --tables",
}


def with_flags(part: str | Remedy) -> str:
    """A phrase with its remedies as flags, such as `--encoding cp1252`. Prose stays as it is."""
    if isinstance(part, Phrase):
        return "".join(map(with_flags, part.parts))
    return _as_flag(part) if isinstance(part, Remedy) else part


def _as_flag(remedy: Remedy) -> str:
    option, value, wording = remedy
    if option in _STEPS:
        return _STEPS[option]
    if wording is not None:
        return with_flags(wording)
    flag = _FLAGS.get(option) or ", ".join(sources.flags_for(option, value))
    if not flag:
        return str(remedy)
    if value is None or isinstance(value, bool):
        return flag
    written = ",".join(map(str, value)) if isinstance(value, list) else str(value)
    return f"{flag} {shlex.quote(written)}"


def describe(error: TamisError | OSError) -> str:
    """An error's message, and its hint on a second line."""
    if isinstance(error, OSError):
        place = f"{error.filename}: " if error.filename else ""
        phrases = (each for each in error.args if isinstance(each, Phrase))
        reason = with_flags(next(phrases, error.strerror or str(error)))
        return printable(Location.hide_all_in(place + reason))
    parts = (error._statement, error.hint)
    return "\nhint: ".join(printable(with_flags(part)) for part in parts if part is not None)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
