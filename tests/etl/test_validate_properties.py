"""Generated models over awkward values give exactly Pydantic's verdicts, values and messages."""

import enum
import json
import math
import random
import re
from datetime import date, datetime, timezone
from decimal import Decimal
from typing import Annotated, Literal
from xml.sax.saxutils import escape

import pyarrow as pa
import pydantic
import pytest
from pydantic import AfterValidator, AliasChoices, ConfigDict, Field, create_model
from tamis import (
    ArrowSource,
    CSVSource,
    IterSink,
    IterSource,
    JSONSource,
    Pipe,
    Validate,
    XMLSource,
)


class Colour(str, enum.Enum):
    RED = "red"
    GREEN = "green"


class Level(enum.IntEnum):
    LOW = 1
    HIGH = 3


class Mark(enum.Enum):
    ONE = 1
    THREE = 3


NUMBERS = (
    "0|1|3|7|42|-5|-0|+5|007|1_000|1__0|3.0|3.00|3.5|3.|.5|1,000|1,5| 3|3 |\t3|1e3|1E-2|0x10|٣|３"
    "|--1|-|inf|-inf|Infinity|nan|NaN|1e400|0.1|1.50|1.25|100|100.0000000000000001|-0.0"
    "|9223372036854775807|9223372036854775808|-9223372036854775808|9007199254740993"
)
TEXTS = {
    int: NUMBERS,
    float: NUMBERS,
    Decimal: NUMBERS,
    bool: "true|false|True|FALSE|tRuE|1|0|on|off|yes|no|y|n|t|f|2| true|1.0|01|ja",
    str: "a|ab|abc|abcd|abcdef|é|éé|ééé|日本語|日本語です|😀😀"
    "|e\u0301e\u0301| ab|ab |\u00a0ab|ab\u2003"
    '|AB|ab\n|a"b|a,b|<&>|12|null',
    date: "2024-02-29|2023-02-29|2020-01-01|2019-12-31|2030-06-15|2024-1-5|20240105|0000-01-01"
    "|0001-01-01|9999-12-31|2024-01-05T00:00:00|2024-01-05T00:00:01|05/01/2024| 2024-01-05|86400",
    datetime: "2024-01-05T10:20:30|2024-01-05 10:20:30|2024-01-05t10:20|2020-01-01T00:00:00"
    "|2019-12-31T23:59:59.999999|2024-01-05T10:20:30.5|2024-01-05T10:20:30.1234567|2024-01-05"
    "|2024-01-05T24:00:00|2024-01-05T23:59:60|2024-02-30T00:00:00|0000-01-01T00:00:00"
    "|2024-01-05T10:20:30Z|2020-01-01T01:00:00+02:00|2024-01-05T10|1700000000",
    Colour: "red|green|RED| red|blue",
}
TEXTS = {kind: spellings.split("|") for kind, spellings in TEXTS.items()}
TYPED = {
    int: [0, 1, 3, 7, -5, 100, 2**53 + 1, 2**63 - 1],
    float: [0.0, -0.0, 1.0, 3.0, 3.5, 0.1, 100.0, 1e19, math.inf, -math.inf, math.nan],
    Decimal: [Decimal(text) for text in ("0.00", "1.00", "3.00", "1.50", "100.01", "-2.25")],
    bool: [True, False],
    date: [date(2020, 1, 1), date(2019, 12, 31), date(2024, 2, 29)],
    datetime: [datetime(2020, 1, 1), datetime(2019, 12, 31, 23, 59), datetime(2024, 1, 5, 1, 2, 3)],
    bytes: [b"ab", b"3", b"red", b"\xff"],
    timezone: [datetime(2020, 1, 1, tzinfo=timezone.utc)],
}
BOUNDS = [{}, {}, {"ge": 0}, {"gt": 1, "le": 100}, {"lt": 3}, {"ge": 1, "lt": 100}]
#: An annotation, the kind of its values, its constraints and its defaults.
FIELDS = [
    (int, int, [*BOUNDS, {"multiple_of": 3}, {"le": 2**70}], [7, -1]),
    (float, float, [*BOUNDS, {"gt": 0.1}, {"allow_inf_nan": False}], [0.5, 2]),
    (Decimal, Decimal, [*BOUNDS, {"gt": 0.1}], [Decimal("1.5"), 0]),
    (
        Decimal,
        Decimal,
        [{"max_digits": 3}, {"decimal_places": 1}, {"max_digits": 3, "decimal_places": 2}],
        [Decimal(1)],
    ),
    (bool, bool, [{}], [True]),
    (str, str, [{}, {"min_length": 2}, {"max_length": 3}, {"max_length": 2}], ["x"]),
    (str, str, [{"pattern": p} for p in (r"^\w+$", "b", r"^..$", re.compile("b$"))], ["", " x "]),
    (date, date, [{}, {"ge": date(2020, 1, 1)}, {"lt": date(2020, 1, 1)}], [date(2000, 1, 1)]),
    (datetime, datetime, [{}, {"ge": datetime(2020, 1, 1)}], [datetime(2000, 1, 1)]),
    (Colour, Colour, [{}], [Colour.GREEN]),
    (Level, int, [{}], [Level.HIGH]),
    (Mark, int, [{}], [Mark.ONE]),
    (Literal["red", "blue"], Colour, [], ["blue"]),
    (Literal[1, 3], int, [], [3]),
    (Annotated[int, AfterValidator(abs)], int, [], [-4]),
]
CONFIGS = [
    {"strict": True},
    {"extra": "forbid"},
    {"extra": "allow"},
    {"validate_by_name": True},
    {"validate_by_name": True, "validate_by_alias": False},
    {"serialize_by_alias": True},
    {"str_strip_whitespace": True},
    {"str_to_upper": True},
    {"str_max_length": 2},
    {"use_enum_values": True},
    {"validate_default": True},
    {"allow_inf_nan": False},
    {"coerce_numbers_to_str": True},
]


class Case:
    """A model, and the columns that its input has."""

    def __init__(self, rng):
        self.rng = rng
        self.kinds, self.optional, self.groups = {}, set(), []
        config = {}
        for setting in rng.sample(CONFIGS, rng.choice([0, 1, 1, 2, 3])):
            config |= setting
        self.config = config
        fields = {f"f{n}": self.field(f"f{n}") for n in range(rng.choice([1, 1, 2, 3]))}
        if rng.random() < 0.3:
            self.kinds["other"] = str
        self.model = create_model("Model", __config__=ConfigDict(**config), n=(str, ...), **fields)

    def field(self, name):
        rng = self.rng
        annotation, kind, constraints, defaults = rng.choice(FIELDS)
        if constraints:
            strict = {"strict": rng.random() < 0.5} if rng.random() < 0.15 else {}
            annotation = Annotated[annotation, Field(**rng.choice(constraints), **strict)]
        options, default = {}, rng.choice(defaults)
        if rng.random() < 0.4:
            annotation, default = annotation | None, rng.choice([None, None, default])
        if (chance := rng.random()) < 0.4:
            options["default"] = default
        elif chance < 0.5:
            options["default_factory"] = lambda: default
        aliases = rng.choice([[], [], [], [f"{name}a"], [f"{name}a", f"{name}b"]])
        if len(aliases) == 1:
            options["alias"] = aliases[0]
        elif aliases:
            options["validation_alias"] = AliasChoices(*aliases)
        read = aliases if self.config.get("validate_by_alias", True) else []
        read = [*read, name] if not read or self.config.get("validate_by_name") else read
        self.groups.append(read)
        if chance < 0.5:
            self.optional.update(read)
        for key in [*aliases, name]:
            if rng.random() < (0.95 if key == read[0] else 0.4):
                self.kinds[key] = kind
        return annotation, Field(**options)

    def rows(self, pool_of, absences):
        pools = {key: pool_of(kind) for key, kind in self.kinds.items()}
        rows = [{"n": str(n)} for n in range(60)]
        for row in rows:
            for key, pool in pools.items():
                if (chance := self.rng.random()) > 0.2:
                    row[key] = self.rng.choice(pool)
                elif chance > 0.1 or not absences:
                    row[key] = None
        return rows

    def without_empty_cells(self, row):
        gone = set(self.optional)
        for keys in self.groups:
            if any(row.get(key) is not None for key in keys):
                gone.update(keys)
        if self.config.get("extra") == "forbid":
            gone.update(set(row).difference(*self.groups))
        return {key: value for key, value in row.items() if value is not None or key not in gone}


def texts(kind):
    return [*TEXTS[kind], "", "x"]


def from_csv(case):
    rows = case.rows(texts, absences=False)
    cell = lambda text: "" if text is None else '"' + text.replace('"', '""') + '"'  # noqa: E731
    lines = [",".join(rows[0]), *(",".join(map(cell, row.values())) for row in rows)]
    source = CSVSource("\n".join(lines).encode(), delimiter=",", skip_rows=0)
    return source, list(map(case.without_empty_cells, rows))


def from_xml(case):
    rows = case.rows(texts, absences=False)
    cells = ([f"<{k}>{escape(v)}</{k}>" for k, v in row.items() if v is not None] for row in rows)
    text = "<all>" + "\n".join(f"<row>{''.join(each)}</row>" for each in cells) + "</all>"
    return XMLSource(text.encode(), "row"), list(map(case.without_empty_cells, rows))


def from_json(case):
    numbers = [value for value in TYPED[int] + TYPED[float] if math.isfinite(value)]
    anything = [*numbers, True, False, [1], {"a": 1}]

    def pool(kind):
        return case.rng.choice([texts(kind), texts(kind) + anything, numbers, TYPED[int]])

    rows = case.rows(pool, absences=True)
    return JSONSource("\n".join(map(json.dumps, rows)).encode()), rows


def from_arrow(case):
    def pool(kind):
        return case.rng.choice([TYPED.get(kind, texts(kind)), case.rng.choice([*TYPED.values()])])

    table = pa.Table.from_pylist(case.rows(pool, absences=False))
    return ArrowSource(table), table.to_pylist()


def from_dicts(case):
    anything = [
        *(value for pool in TYPED.values() for value in pool),
        *Colour,
        *Level,
        *Mark,
        2**64,
    ]
    rows = case.rows(lambda kind: texts(kind) + TYPED.get(kind, []) * 3 + anything, absences=True)
    return IterSource(rows), rows


def verdict(model, row):
    try:
        return model.model_validate(row).model_dump(warnings=False), []
    except pydantic.ValidationError as error:
        return None, [(each["loc"], each["msg"]) for each in error.errors()]


def exact(row):
    return row and [(k, v.isoformat() if type(v) is datetime else repr(v)) for k, v in row.items()]


def comparable(row):
    """NaN equals itself, and True is not 1."""
    return {key: "NaN" if v != v else (isinstance(v, bool), v) for key, v in row.items()}


def can_be_held(value):
    if isinstance(value, Decimal):
        return value.is_finite() and abs(value) < 10**20
    return not isinstance(value, int) or -(2**63) <= value < 2**63


SOURCES = [from_csv, from_xml, from_json, from_arrow, from_dicts]
SEEDS = range(100)


@pytest.mark.parametrize("source_of", SOURCES)
def test_hooks_see_what_pydantic_gives(source_of):
    for seed in SEEDS:
        case = Case(random.Random(seed))
        source, rows = source_of(case)
        seen = []
        before = [lambda entries: entries] * (seed % 2)
        after = [lambda entries, seen=seen: seen.extend(entries) or []]
        Pipe(source, IterSink(), None, case.model, before, after).run()
        for row, entry in zip(rows, seen, strict=True):
            values, errors = verdict(case.model, row)
            about = (seed, case.model.model_fields, case.config, row)
            found = [(each["loc"][1:], each["msg"]) for each in entry["errors"]]
            # Extra keys come in the order of the columns, not of the record.
            assert sorted(found) == sorted(errors), about
            assert exact(entry.get("validated_data")) == exact(values), about


@pytest.mark.parametrize("source_of", SOURCES)
def test_columns_and_rejects_are_what_pydantic_gives(source_of):
    compiled = 0
    for seed in SEEDS:
        case = Case(random.Random(-seed))
        source, rows = source_of(case)
        about = (seed, case.model.model_fields, case.config)
        verdicts = [verdict(case.model, row) for row in rows]
        passed = [values for values, _ in verdicts if values]
        moments = {v.tzinfo is None for row in passed for v in row.values() if type(v) is datetime}
        kept = [row for row in passed if all(map(can_be_held, row.values()))]
        if not kept or len(moments) > 1 or case.config.get("extra") == "allow":
            continue
        pipeline, rejects = source | Validate(case.model), IterSink()
        compiled += "compiled: n" in pipeline.explain().replace("nothing", "")
        found = pipeline.collect(rejects=rejects)
        expected = [{k: getattr(v, "value", v) for k, v in row.items()} for row in kept]
        assert list(map(comparable, found)) == list(map(comparable, expected)), about
        refused = [errors for values, errors in verdicts if not any(values is row for row in kept)]
        for errors, reject in zip(refused, rejects, strict=True):
            if errors:
                assert reject["column"] == errors[0][0][0], about
            assert all(message in reject["error"] for _, message in errors), about
    assert compiled > len(SEEDS) / 3
