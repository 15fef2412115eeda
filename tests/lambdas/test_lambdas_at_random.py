"""Seeded random functions give the same rows, errors and rejects, compiled and plain."""

import math
import random
import re
import statistics
import warnings
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import pyarrow as pa
import pytest
from lambda_tools import assert_same, calls_of, outcome, reason
from tamis import ArrowSource, FilterRows, MapRows

INTS = [0, 1, -1, 2, 3, -7, 10, 100, 2**31, 2**53, 2**53 + 1, -(2**53) - 1, 2**63 - 1, -(2**63)]
FLOATS = [0.0, -0.0, 0.1, 0.5, 1.0, -1.5, 2.5, 2.675, -3.0, 100.0, 2.0**53, 2.0**63, 1e308, 5e-324]
FLOATS += [math.nan, math.inf, -math.inf]
TEXTS = ["", "a", "b", "ab", "Paris", " a b ", "a,b", "\x1ca\x85", "straße", "ΟΔΟΣ", "ǆx", "ŉ", "ƛ"]
TEXTS += ["é", "😀", "9", "10", "-0", "007", "1.5", "1e3", "1,000", "$5", " 7", "1_0", "٣", "nan"]
TEXTS += ["2024-01-31", "31/01/2024"]
DECIMALS = [Decimal(text) for text in ("0.00", "0.10", "1.00", "-2.50", "9.99", "9" * 18 + ".99")]
DATES = [date(2024, 2, 29), date(1969, 12, 31), date(2024, 3, 1), date.min, date.max]
MOMENTS = [datetime(2024, 2, 29), datetime(1969, 12, 31, 23, 59, 59), datetime(2024, 3, 1, 12, 30)]
INSTANTS = [moment.replace(tzinfo=timezone.utc) for moment in MOMENTS]

#: Each column's sort, type and values.
COLUMNS = {
    "i": ("int", pa.int64(), INTS),
    "j": ("int", pa.int64(), [0, 1, 2, 3, -2, 5]),
    "i8": ("int", pa.int8(), [0, 1, -128, 127]),
    "u64": ("int", pa.uint64(), [*range(100), 2**63, 2**64 - 1]),
    "f": ("float", pa.float64(), FLOATS),
    "g": ("float", pa.float64(), [0.0, 0.25, -1.0, 3.0, 0.1]),
    "f32": ("float", pa.float32(), [0.1, 1.0, -0.0, 16777216.0, math.nan]),
    "s": ("text", pa.string(), TEXTS),
    "t": ("text", pa.large_string(), TEXTS[:7]),
    "c": ("text", pa.dictionary(pa.int32(), pa.string()), TEXTS[:5]),
    "b": ("bool", pa.bool_(), [True, False]),
    "p": ("bool", pa.bool_(), [True, False]),
    "d": ("decimal", pa.decimal128(20, 2), DECIMALS),
    "day": ("date", pa.date32(), DATES),
    "at": ("moment", pa.timestamp("us"), MOMENTS),
    "sec": ("moment", pa.timestamp("s"), MOMENTS),
    "utc": ("instant", pa.timestamp("us", "UTC"), INSTANTS),
    "tags": ("list", pa.list_(pa.string()), [["a"], ["b", None, "a"], ["ab", ""]]),
    "none": ("none", pa.null(), [None]),
}
CONSTANTS = {
    "int": INTS[:-1] + INTS[:7] * 2,
    "float": FLOATS,
    "text": TEXTS + TEXTS[:5] * 3,
    "bool": [True, False],
    "decimal": [*DECIMALS, Decimal("0.105"), Decimal(3)],
    "date": DATES,
    "moment": MOMENTS,
    "instant": INSTANTS,
    "step": [timedelta(days=1), timedelta(hours=-5), timedelta(0), timedelta(days=400, seconds=1)],
    "none": [None],
}
_TESTS = ["==", "!=", "<", "<=", ">", ">="]
#: How each sort of value is made. `<int>` is any int, and `[int]` is a constant one.
FORMS = {
    "int": [
        *(f"(<int> {symbol} <int>)" for symbol in ["+", "-", "*", "//", "%"]),
        *["(-<int>)", "abs(<int>)", "(<int> ** 2)", "(<bool> + <int>)", "round(<int>, -1)"],
        "int(<bool>)",
        *["len(<text>)", "int(<text>)", "int(<float>)", "round(<float>)", "int(<decimal>)"],
        *["round(<decimal>)", "len(<list>)", "min(<int>, <int>)", "<date>.year", "<moment>.hour"],
        *["<date>.weekday()", "<instant>.day", "(<moment> - <moment>).days"],
        "(<date> - <date>).days",
    ],
    "float": [
        *(f"(<float> {symbol} <float>)" for symbol in ["+", "-", "*", "/", "//", "%"]),
        *(f"(<int> {symbol} <float>)" for symbol in ["+", "*", "/", "//", "%"]),
        *["(<int> / <int>)", "(<float> ** <int>)", "(-<float>)", "abs(<float>)"],
        *[
            "round(<float>, 2)",
            "round(<float>, 0)",
            "float(<int>)",
            "float(<text>)",
            "float(<decimal>)",
        ],
        "max(<float>, <float>)",
        # Not of a negative number, since no column holds a complex one.
        "(abs(<number>) ** <float>)",
    ],
    "text": [
        *(f"<text>.{name}()" for name in ["upper", "lower", "title", "strip", "lstrip", "rstrip"]),
        *["<text>.strip([text])", "<text>.replace([text], [text])", "(<text> + <text>)"],
        *["<text>[1:]", "<text>[:-1]", "<text>[-2:5]", "<text>[0]", "<text>[-1]"],
        *["<list>[0]", "<list>[-2]"],
        *["str(<int>)", "str(<text>)", "str(<bool>)", "f\"{row['s']}-{row['i']}\""],
    ],
    "bool": [
        *(f"(<{sort}> {test} <{sort}>)" for test in _TESTS for sort in ("int", "float", "text")),
        *(f"(<number> {test} <number>)" for test in _TESTS),
        *(f"(<decimal> {test} [number])" for test in _TESTS),
        *(f"(<{sort}> <= <{sort}>)" for sort in ("date", "moment", "instant", "bool")),
        *["(<bool> and <bool>)", "(<bool> or <bool>)", "(not <any>)"] * 5,
        *["(<any> == <any>)", "(<any> != <any>)", "(<any> is None)", "(<any> is not None)"],
        *["(<any> is True)", "bool(<any>)", "(<int> < <float> <= <int>)", "(<bool> == <bool>)"],
        *["(<bool> & <bool>)", "(<bool> | <bool>)", "(<bool> ^ <bool>)", "math.isnan(<float>)"],
        *["(<any> in ([any], [any], [any]))", "(<text> not in {[text], [text], None})"],
        *["(<number> in ([number], [number]))", "(<int> in (<int>, [int]))", "(<text> in NAMES)"],
        *["(<number> in NUMBERS)", "([text] in <text>)", "([text] in <list>)", "<text>.isdigit()"],
        *["<text>.startswith([text])", "<text>.endswith(([text], [text]))", "<text>.isalpha()"],
        "((<moment> - <moment>) > [step])",
    ],
    "decimal": [
        *(f"(<decimal> {symbol} <{sort}>)" for symbol in "+-*" for sort in ("decimal", "int")),
        *["abs(<decimal>)", "(-<decimal>)"],
    ],
    "date": ["<moment>.date()", "<instant>.date()", "(<date> + [step])", "(<date> - [step])"],
    "moment": ["(<moment> + [step])"],
    "instant": ["(<instant> - [step])"],
    "list": ["<text>.split()", "<text>.split(',')"],
}
SORTS = ["int", "float", "text", "bool"] * 3 + ["decimal", "date", "moment", "instant", "none"]


class Writer:
    """Writes the source of one function, and keeps the globals that it needs."""

    def __init__(self, rng):
        self.rng = rng
        self.names = {"math": math, "NAMES": {"a", "Paris", 3}, "NUMBERS": [1, 0.1, 2.0**53, None]}
        self.variables = {}

    def sort(self, sort):
        choices = {"any": SORTS, "number": ["int", "int", "float", "float", "bool"]}
        return self.rng.choice(choices.get(sort, [sort]))

    def constant(self, sort):
        value = self.rng.choice(CONSTANTS[self.sort(sort)])
        if isinstance(value, int | str | None) and self.rng.random() < 0.7:
            return f"({value!r})"
        self.names[name := f"K{len(self.names)}"] = value
        return name

    def leaf(self, sort):
        rng = self.rng
        if sort in self.variables and rng.random() < 0.5:
            return self.variables[sort]
        if sort in CONSTANTS and rng.random() < 0.25:
            return self.constant(sort)
        name = rng.choice([name for name, column in COLUMNS.items() if column[0] == sort])
        if sort in CONSTANTS and rng.random() < 0.1:
            return f"row.get({rng.choice([name, 'absent'])!r}, {self.constant(sort)})"
        return f"row[{name!r}]"

    def value(self, sort, depth):
        rng, sort = self.rng, self.sort(sort)
        if depth == 0 or sort not in FORMS or (sort != "bool" and rng.random() < 0.2):
            return self.leaf(sort)
        form = rng.choice(FORMS[sort])
        if sort != "list" and rng.random() < 0.2:
            choices = ["(<X> if <any> else <X>)", "(<X> or <X>)", "(<X> and <X>)", "(<X> or [X])"]
            form = rng.choice([*choices, "(<X> if <bool> else None)"]).replace("X", sort)
        return self.filled(form, depth - 1)

    def filled(self, form, depth):
        def part(found):
            return self.value(found[1], depth) if found[1] else self.constant(found[2])

        return re.sub(r"<([a-z]+)>|\[([a-z]+)\]", part, form)

    def result(self, makes_rows):
        """A form of what the function returns, whose sorts are the same wherever it is used."""
        if not makes_rows:
            return self.rng.choice(["<bool>", "<bool>", "<any>", "<any> and <any> or <any>"])
        one, other = self.sort("any"), self.sort("any")
        entries = f"'x': <{one}>, 'j': <{other}>"
        forms = ["{%s}", "{%s}", "{**row, %s}", "row | {%s}", "{%s} if <any> else None"]
        return self.rng.choice(forms) % entries

    def function(self, makes_rows):
        rng, result = self.rng, self.result(makes_rows)
        if rng.random() < 0.7:
            source = f"f = lambda row: {self.filled(result, rng.choice([1, 1, 2, 3]))}"
        else:
            sort = self.sort("any")
            lines = ["def f(row):", self.filled(f"v = <{sort}>", 1)]
            self.variables[sort] = "v"
            body = ["if <bool>:", f"    v = <{sort}>", "elif <any>:", f"    return {result}"]
            body += ["unused = <any>", "if <bool>:", "    return None", f"return {result}"]
            source = "\n    ".join(lines + [self.filled(line, 1) for line in body])
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", SyntaxWarning)  # such as for `1 is None`
            exec(source, self.names)
        return source, self.names["f"]


def random_table(rng, rows=60):
    def column(kind, values):
        chosen = [None if rng.random() < 0.08 else rng.choice(values) for _ in range(rows)]
        return pa.array(chosen, kind)

    return pa.table({name: column(kind, values) for name, (_, kind, values) in COLUMNS.items()})


@pytest.mark.parametrize("stage", [FilterRows, MapRows])
@pytest.mark.parametrize("seed", range(4))
def test_compiled_functions_agree_with_python(seed, stage, tmp_path):
    rng, count = random.Random(seed), 60
    shares_called = []
    for _ in range(count):
        table, writer = random_table(rng), Writer(rng)
        text, function = writer.function(stage is MapRows)
        source = ArrowSource(table)
        if reason(source | stage(function)) is not None:
            continue
        try:
            assert_same(source, stage, function, tmp_path)
        except AssertionError as error:
            used = {name: value for name, value in writer.names.items() if name[0] == "K"}
            raise AssertionError(f"{text}\nwith {used}\n{error}") from None
        with calls_of(function) as called:
            outcome(source | stage(function), tmp_path / "rejects.jsonl")
        shares_called.append(len(called) / len(table))
    assert len(shares_called) > 0.8 * count
    # Even among these extremes, most functions leave most rows to their expressions.
    assert statistics.median(shares_called) < 0.5 < max(shares_called)
