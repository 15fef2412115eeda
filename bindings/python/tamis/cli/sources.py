"""The flags that say how to read the input, which every command shares."""

from __future__ import annotations

from argparse import SUPPRESS, ArgumentParser, Namespace
from typing import Any

from tamis import ExcelSource, PlanError, Source, _native, scan
from tamis.cli import streams, values
from tamis.errors import Phrase, Remedy, UnknownOptionError
from tamis.file_sources import FileSource, Inputs, input_items

_LIST: dict[str, Any] = {"type": values.names, "action": "extend", "metavar": "NAMES"}
_PAIRS: dict[str, Any] = {"type": values.pairs, "action": "extend"}
_CHARACTER: dict[str, Any] = {"type": values.character, "metavar": "CHAR"}
_TEXT_TYPES = ("str", "string", "large_string", "string_view", "utf8", "category")


def _flag(flag: str, help: str, **settings: Any) -> tuple[str, dict[str, Any]]:
    return flag, {"dest": flag[2:].replace("-", "_"), "help": help, **settings}


_GROUPS = {
    "any input": [
        _flag(
            "--from",
            "csv, json, xml, crystal, excel, parquet, arrow, sqlite or duckdb"
            " (default: by name and first bytes)",
            dest="format",
        ),
        _flag("--encoding", "such as cp1252 (default: UTF-8, or what the file declares)"),
        _flag("--infer-types", "give text the types that lose nothing", action="store_true"),
        _flag("--null-values", "text that means null, such as NA,-", **_LIST),
        _flag("--schema", "exactly these columns and types", metavar="NAME=TYPE,...", **_PAIRS),
        _flag("--source-column", "add a column with each row's file", metavar="NAME"),
        _flag("--row-number-column", "add a column with each row's number", metavar="NAME"),
        _flag(
            "--hive-partitioning",
            "make columns of all key=value folders, not only of those below the input",
            action="store_true",
        ),
        _flag(
            "--no-hive-partitioning",
            "make no columns of key=value folders",
            action="store_false",
            dest="hive_partitioning",
        ),
        _flag(
            "--storage-options",
            "for a URL, such as region=eu-west-1",
            metavar="K=V,...",
            type=values.secret_pairs,
            action="extend",
        ),
    ],
    "spelling of numbers and dates, where the values cannot tell": [
        _flag("--decimal", "the decimal mark: . or ,", choices=(".", ","), metavar="MARK"),
        _flag("--percent", "12.5%% is 0.125", action="store_true"),
        _flag("--negative", "the mark of a negative number, such as DR", metavar="MARK"),
        _flag("--dayfirst", "03/04/2025 is in April", action="store_true"),
        _flag("--monthfirst", "03/04/2025 is in March", action="store_false", dest="dayfirst"),
        _flag(
            "--first-year",
            "with 1950, two-digit years are 1950 to 2049",
            type=values.count,
            metavar="YEAR",
        ),
        _flag("--date-format", "a strptime pattern, such as %%d.%%m.%%Y", metavar="PATTERN"),
        _flag("--unit", "times are numbers of this since 1970", choices=("s", "ms", "us", "ns")),
        _flag("--time-zone", "the zone of times, such as Europe/Paris", metavar="ZONE"),
        _flag(
            "--ambiguous",
            "which time is meant where a clock change repeats it",
            choices=("earliest", "latest"),
        ),
        _flag("--strip", "characters to ignore around values, such as '*'", metavar="CHARS"),
    ],
    "CSV input": [
        _flag(
            "--delimiter",
            "any text, tab, or whitespace (default: detected)",
            type=values.character,
            metavar="TEXT",
        ),
        _flag("--quotechar", "the quote, or '' if nothing is quoted (default: \")", **_CHARACTER),
        _flag("--escapechar", "makes the next character plain text", **_CHARACTER),
        _flag("--escapes", r"c reads \n, \t and the like, as in dumps", choices=("plain", "c")),
        _flag("--comment", "skip lines that start with this", **_CHARACTER),
        _flag("--header", "its rows, from 0, such as 3,4", type=values.counts, metavar="ROWS"),
        _flag("--no-header", "the first row is data", action="store_false", dest="header"),
        _flag("--names", "names for the columns; for Crystal Reports, name or field", **_LIST),
        _flag("--skip-rows", "rows above the header (default: detected)", type=values.count),
        _flag("--skip-footer", "rows at the end that are no data", type=values.count),
        _flag("--short-rows", "pad fills short rows with nulls", choices=("error", "pad")),
        _flag("--skipinitialspace", "leave out the spaces before a value", action="store_true"),
    ],
    "XML input": [
        _flag("--row-tag", "the elements that are rows, or paths (default: detected)", **_LIST),
        _flag("--tag-column", "add a column with each row's tag", metavar="NAME"),
        _flag(
            "--xsd",
            "take the columns and types from this XML schema; repeat it for several",
            action="append",
            metavar="FILE",
        ),
        _flag("--lists", "children that are lists even if they never repeat", **_LIST),
        _flag(
            "--keyed",
            "make columns of name and value children, such as tag=k,v",
            type=values.keyed,
            action="append",
            metavar="TAG=KEY,VALUE",
        ),
        _flag("--parents", "copy values of enclosing elements", metavar="NAME=PATH,...", **_PAIRS),
        _flag("--entities", "html adds &eacute; and the like", choices=("xml", "html")),
        _flag("--namespaces", "strip leaves prefixes out of names", choices=("keep", "strip")),
        _flag(
            "--no-strict",
            "read control characters, and pass over a broken DTD",
            action="store_false",
            dest="strict",
        ),
    ],
    "Crystal Reports input (also --row-tag Group, --names field, --entities and --no-strict)": [
        _flag("--values", "which of a field's values to read", choices=("raw", "formatted")),
        _flag(
            "--groups",
            "add the fields of enclosing groups: all, or those named",
            type=values.names,
            nargs="?",
            const=True,
            metavar="NAMES",
        ),
        _flag("--subreport", "read this subreport's items as the rows", metavar="NAME"),
    ],
    "Excel input (also --header, --no-header, --names and --skip-rows)": [
        _flag(
            "--sheet",
            "its name, several names, or '*' for all (default: the first that is visible)",
            action="append",
            metavar="NAMES",
        ),
        _flag("--sheet-column", "add a column with each row's sheet", metavar="NAME"),
        _flag("--range", "the cells to read, such as B4:F90, B4:F or B:F", metavar="CELLS"),
        _flag("--merged", "fill repeats a merged cell's value", choices=("first", "fill")),
    ],
    "database input: postgresql://..., mysql://..., or an SQLite or DuckDB file": [
        _flag("--table", "name or schema.name (default: the only one)", metavar="NAME"),
        _flag("--query", "one SELECT, in the database's own SQL", metavar="SQL"),
        _flag("--page-by", "read in this column's order, a page at a time", metavar="NAME"),
        _flag("--page-size", "rows in a page (default: 100000)", type=values.count, metavar="N"),
    ],
    "Kafka input: kafka://host:port/topic, read to its present end": [
        _flag("--group-id", "start at this group's offsets, and commit them", metavar="NAME"),
    ],
    "JSON input (also --parents)": [
        _flag("--records", "the rows, such as data.items or 'ids.*'; . for one", metavar="PATH"),
        _flag("--key-column", "add a column with the key that * stands for", metavar="NAME"),
        _flag("--maps", "objects whose keys are data; in XML, --keyed tags", **_LIST),
    ],
}

#: Each flag with its settings for argparse, of which `dest` is its name as an option of `scan`.
_FLAGS = {flag: settings for flags in _GROUPS.values() for flag, settings in flags}
OPTIONS = {settings["dest"] for settings in _FLAGS.values()}


def flags_for(option: str, value: object = None) -> list[str]:
    """The flags that set an option of `scan`. Given a value, only those that can set it to that."""
    flags = [flag for flag, settings in _FLAGS.items() if settings["dest"] == option]
    if value is None:
        return flags
    turning_off = [flag for flag in flags if _FLAGS[flag].get("action") == "store_false"]
    return turning_off if value is False else [flag for flag in flags if flag not in turning_off]


def add_flags(parser: ArgumentParser, *, kafka: bool = True) -> None:
    for title, flags in _GROUPS.items():
        if kafka or not title.startswith("Kafka"):
            group = parser.add_argument_group(title)
            for flag, settings in flags:
                group.add_argument(flag, default=SUPPRESS, **settings)


def add_cast_errors(group: Any) -> None:
    group.add_argument(
        "--cast-errors",
        choices=("raise", "null"),
        default="raise",
        help="null makes null of a value that --cast cannot convert",
    )


def options(args: Namespace) -> dict[str, Any]:
    """The flags that were given, as options of `scan`."""
    given = {name: value for name, value in vars(args).items() if name in OPTIONS}
    for name, value in given.items():
        if name in ("schema", "keyed", "parents", "storage_options"):
            given[name] = dict(value)
        elif name in ("row_tag", "names", "sheet", "xsd") and len(value) == 1:
            given[name] = value[0]
        elif name == "quotechar":
            given[name] = value or None
    return given


def input_named(name: str) -> Inputs:
    """Standard input is wrapped, so that several sources can share what it has given."""
    return _native.Input(input_items(streams.standard_input().buffer), {}) if name == "-" else name


def open_typed(inputs: Inputs, given: dict[str, Any]) -> Source:
    """With inferred types, if it would otherwise give only text."""
    source = open_source(inputs, given)
    if is_untyped(source, given):
        return open_source(inputs, {**given, "infer_types": True})
    return source


def is_untyped(source: Source, given: dict[str, Any]) -> bool:
    """Whether all that it gives is text, unless types are inferred."""
    is_declared = "schema" in given or "xsd" in given
    return isinstance(source, FileSource) and source._numbers_are_text and not is_declared


def keeping_text(source: Source, casts: list[tuple[str, str]]) -> Source:
    """Keeps inference off the columns that are cast to text, where `1.10` would end as `1.1`."""
    wanted = [name for name, kind in casts if kind.lower() in _TEXT_TYPES]
    if not (wanted and isinstance(source, FileSource) and source._given.get("infer_types")):
        return source
    from tamis.frame.text_columns import names_of

    names = names_of(source._with_options(infer_types=False))
    kept = []
    for name in wanted:
        # A stage also finds a header in another case, and a member that --flatten has opened.
        alike = [each for each in names if each.strip().lower() == name.strip().lower()]
        kept += [name] if name in names else alike or [name, name.rpartition(".")[2]]
    return source._with_options(text_columns=kept)


def open_source(inputs: Inputs, given: dict[str, Any]) -> Source:
    """In `given`, a `--sheet` with commas becomes a list, unless a sheet has that very name."""
    try:
        source, sheet = scan(inputs, **given), given.get("sheet")
        has_commas = isinstance(sheet, str) and "," in sheet
        if has_commas and isinstance(source, ExcelSource) and sheet not in source._sheets():
            given["sheet"] = values.names(given["sheet"])
            return scan(inputs, **given)
        return source
    except TypeError as error:
        if not (isinstance(error, UnknownOptionError) and error.option and error.owner):
            raise PlanError(str(error)) from error
        refused = Remedy(error.option)
        raise PlanError(
            Phrase(refused, f" does not apply to {error.owner.removesuffix('Source')} input"),
            hint=Phrase(Remedy("format"), " names another format"),
        ) from error
