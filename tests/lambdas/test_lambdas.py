"""Which functions are compiled, which rows still go to them, and why the others are not."""

import functools
import math
import sys
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal, localcontext

import pyarrow as pa
import pytest
from lambda_tools import (
    Plain,
    assert_compiles,
    assert_same,
    assert_value_compiles,
    calls_of,
    outcome,
    reason,
)
from tamis import (
    ArrowSource,
    CastTypes,
    CSVSource,
    FilterRows,
    JSONSink,
    JSONSource,
    MapRows,
    SelectFields,
    TamisError,
    XMLSource,
    col,
)

ORDERS = ArrowSource(
    pa.table(
        {
            "id": [1, 2, 3, 4],
            "city": ["Paris", None, "Orléans", ""],
            "qty": [3, 0, None, 12],
            "price": [1.5, math.nan, -0.0, None],
            "paid": [True, None, False, True],
            "due": [date(2024, 1, 5), date(2023, 12, 31), None, date(2024, 6, 1)],
            "net": [Decimal("9.99"), Decimal("10.00"), None, Decimal("-0.50")],
            "tags": [["a"], [], None, ["b", "a"]],
        }
    )
)
CITIES = {"Paris", "Lyon"}
LIMITS = {"qty": 2}
SEEN = set()
count = 0


def source_of(**columns):
    return ArrowSource(pa.table(columns))


def ids(function, source=ORDERS):
    """The ids of the rows that are kept, and the rows that the function was called for."""
    with calls_of(function) as called:
        kept = [row["id"] for row in source | FilterRows(function)]
    return kept, called


@pytest.mark.parametrize(
    ("function", "kept"),
    [
        (lambda row: row["city"] == "Paris", [1]),
        (lambda row: row["city"] != "Paris", [2, 3, 4]),
        (lambda row: row["city"] is None, [2]),
        (lambda row: row["city"] in CITIES, [1]),
        (lambda row: row["city"] not in ["Paris", "", None], [3]),
        (lambda row: row["city"], [1, 3]),
        (lambda row: not row["paid"], [2, 3]),
        (lambda row: row["paid"] is False, [3]),
        (lambda row: row["price"], [1, 2]),
        (lambda row: (row["qty"] or 0) > 2, [1, 4]),
        (lambda row: (row["price"] or 0) >= 0, [1, 3, 4]),
        (lambda row: row["qty"] is not None and 0 < row["qty"] <= 3, [1]),
        (lambda row: row["qty"] and 12 // row["qty"] > 1, [1]),
        (lambda row: (row["city"] or "").upper().endswith("ÉANS"), [3]),
        (lambda row: row.get("absent", 5) > row["id"] + 2, [1, 2]),
        (lambda row: "absent" in row or row["id"] == 2, [2]),
        (lambda row: row["id"] == "1", []),
        (lambda row: row["city"] == row["qty"], []),
        (lambda row, least=3, *, most=3: least <= row["id"] <= most, [3]),
        (lambda row: row["due"] and row["due"] >= date(2024, 1, day=5), [1, 4]),
        (lambda row: row["net"] is not None and row["net"] > 9.99, [2]),
        (lambda row: row["net"] == Decimal("10"), [2]),
        (lambda row: row["tags"] and "b" in row["tags"], [4]),
    ],
)
def test_common_rows_are_decided_without_a_call(function, kept):
    assert ids(function) == (kept, [])
    assert kept == [row["id"] for row in ORDERS if function(row)]


def test_a_simple_lambda_has_the_plan_of_its_expression():
    def filters(condition):
        plan = (ORDERS | FilterRows(condition)).explain()
        return [line for line in plan.splitlines() if line.startswith("  filter:")]

    city, qty = col("city"), col("qty")
    assert filters(lambda row: row["city"] == "Paris") == ['  filter: city == "Paris"']
    assert filters(lambda row: row["city"] in ("a", "b")) == filters(city.isin(["a", "b"]))
    assert filters(
        lambda row: (row["city"] == "a" or row["qty"] == 1) and (row["id"] != 2 or row["qty"] == 4)
    ) == filters(((city == "a") | (qty == 1)) & ((col("id") != 2) | (qty == 4)))


def test_only_the_rows_in_doubt_go_to_the_function_with_the_columns_that_it_reads():
    source = source_of(id=[1, 2, 3], n=[1, 2**62, -(2**62)], other=["a", "b", "c"])
    assert ids(lambda row: row["n"] * 4 > 0, source) == ([1, 2], [{"n": 2**62}, {"n": -(2**62)}])


def test_the_error_is_pythons_own():
    pipeline = ORDERS | FilterRows(lambda row: row["qty"] > 1)
    assert reason(pipeline) is None
    with pytest.raises(TamisError, match="'>' not supported") as caught:
        pipeline.collect()
    assert isinstance(caught.value.__cause__, TypeError)


def test_an_error_in_a_value_that_is_never_used_is_still_raised(tmp_path):
    def check(row):
        _ = 1 // row["qty"]
        return True

    assert_compiles(ORDERS, check, tmp_path)
    assert "ZeroDivisionError" in outcome(ORDERS | FilterRows(check))[1]


@pytest.mark.parametrize("stage", [FilterRows, MapRows])
@pytest.mark.parametrize(
    "source",
    [
        CSVSource(b"a,b\n1,x\n0,y\n", infer_types=True),
        source_of(a=[1, 0], b=["x", "y"]),
    ],
)
def test_a_reject_holds_its_whole_record(source, stage, tmp_path):
    functions = {FilterRows: lambda row: 1 // row["a"], MapRows: lambda row: {"x": 1 // row["a"]}}
    function = functions[stage]

    for name, each in {"compiled": function, "plain": Plain(function)}.items():
        (source | stage(each)).to_arrow(rejects=JSONSink(tmp_path / f"{name}.jsonl"))
    assert reason(source | stage(function)) is None
    assert (tmp_path / "compiled.jsonl").read_text() == (tmp_path / "plain.jsonl").read_text()


def test_only_the_columns_that_are_read_are_parsed():
    source = CSVSource(b"a,b,c\n1,x,y\n2,z,y\n")
    plan = (source | FilterRows(lambda row: row["b"] == "x") | SelectFields("a")).explain()
    assert "columns: 2 of 3 (a, b)" in plan


def labelled(row):
    """A docstring is no instruction."""
    qty, label = row["qty"] or 0, "none"
    if row["city"] is None:
        return None
    if qty > 10:
        label = "many"
    elif qty:
        label = f"{qty} in {row['city']}"
    qty += 1
    return {"id": row["id"], "label": label, "next": qty}


def edited(row):
    same, before = row, dict(row)
    same["id"] *= 10
    if row["paid"]:
        row["city"] = "paid"
    del row["qty"]
    row |= {"before": before["id"]}
    return same


@pytest.mark.parametrize(
    "function",
    [
        labelled,
        edited,
        lambda row: row,
        lambda row: {**row, "id": -row["id"], "one": 1, "none": None},
        lambda row: {"first": row["id"] / 2} | row,
        lambda row: {"id": row["id"]} if row["paid"] else None,
        lambda row: {"big": row["id"] * 2**62},
        lambda row: {"late": row["due"] and row["due"] + timedelta(days=30)},
        lambda row: {"gross": row["net"] * Decimal("1.2") if row["net"] else None},
        eval("lambda row: {" + ", ".join(f"'c{n}': row['qty'] or {n}" for n in range(40)) + "}"),
    ],
)
def test_new_rows(function, tmp_path):
    assert_compiles(ORDERS, function, tmp_path, MapRows)


def test_new_rows_need_no_call():
    with calls_of(labelled) as called:
        rows = (ORDERS | MapRows(labelled)).collect()
    assert [row["label"] for row in rows] == ["3 in Paris", "none", "many"]
    assert called == []


def test_columns_get_the_types_that_python_would_give_them(tmp_path):
    moment = datetime(2024, 1, 1)
    source = source_of(
        small=pa.array([1], pa.uint8()),
        single=pa.array([0.1], pa.float32()),
        category=pa.array(["a"]).dictionary_encode(),
        seconds=pa.array([moment], pa.timestamp("s")),
        utc=pa.array([moment.replace(tzinfo=timezone.utc)], pa.timestamp("ms", "UTC")),
        span=pa.array([timedelta(1)], pa.duration("s")),
        time=[moment.time()],
        raw=[b"a"],
    )
    assert_compiles(source, lambda row: {**row}, tmp_path, MapRows)


def test_categories_that_are_numbers_are_not_taken_for_text():
    source = source_of(id=[1, 2], code=pa.array([7, 8]).dictionary_encode())
    assert ids(lambda row: row["code"] == 7, source)[0] == [1]


def test_constants_are_read_anew_for_each_run():
    least, wanted = 1, [1, 2]
    pipeline = ORDERS | FilterRows(lambda row: row["id"] >= least and row["id"] in wanted)
    assert (reason(pipeline), pipeline.count()) == (None, 2)
    least = 2
    wanted += [3, 4]
    assert pipeline.count() == 3


def test_names_are_exact_keys():
    source = XMLSource(b'<r xmlns:p="u"><x><p:n>1</p:n><a><b>2</b></a></x></r>', row_tag="x")
    assert (source | FilterRows((col("n") == "1") & (col("a.b") == "2"))).count() == 1
    pipeline = source | FilterRows(lambda row: row.get("n") == "1" or row.get("a.b") == "2")
    assert (reason(pipeline), pipeline.count()) == (None, 0)


def test_a_key_that_first_shows_late_is_seen(tuning):
    tuning(block_size=64, run_size=128)
    lines = b'{"id": 1}\n' * 500 + b'{"id": 2, "note": "x"}\n'
    for function in (lambda row: row.get("note") == "x", lambda row: row["note"] == "x"):
        pipeline = JSONSource(lines) | FilterRows(function) | SelectFields("id")
        assert pipeline.to_arrow().to_pylist() == [{"id": 2}]
        pipeline = JSONSource(lines) | FilterRows(function) | SelectFields("id")
        assert list(pipeline) == [{"id": 2}]
    notes = JSONSource(lines) | MapRows(lambda row: {"note": row.get("note")})
    assert notes.collect()[-1] == {"note": "x"}


def test_values_whose_types_clash_are_their_json_text(tmp_path):
    source = JSONSource(b'{"v": "a"}\n{"v": 1}\n{"v": [2]}\n')
    assert [row["v"] for row in source] == ['"a"', "1", "[2]"]
    assert_same(source, FilterRows, lambda row: row["v"] == "a", tmp_path)
    assert_same(source, MapRows, lambda row: {**row, "n": len(row["v"])}, tmp_path)


PEOPLE = JSONSource(
    b'{"id": 1, "home": {"city": "Lyon", "a.b": 1, "a": {"b": 2}}}\n'
    b'{"id": 2, "home": null}\n{"id": 3, "home": {"city": null}}\n'
)


@pytest.mark.parametrize(
    "text",
    [
        'row["home"]["city"]',
        'row["home"]["a.b"]',
        'row["home"]["a"]["b"] + 1',
        'row["home"].get("absent", 0)',
        '(row["home"] or {}).get("city") == "Lyon"',
        '"city" in row["home"]',
        'row["home"]',
    ],
)
def test_members_of_structs(text, tmp_path):
    assert_value_compiles(PEOPLE, text, tmp_path)


NUMBERS_AS_TEXT = [
    *("7", "-7", "007", "-0", "-0.0", "1.234", "0.1", "1e3", "1E-3", "12E3", "1.", ".5", "+1"),
    *("1,5", "1.234,5", "1 000", "$5", "5%", "(5)", "", " 1", "1\n", "1_0", "NA", "inf", "0x1"),
    *("9007199254740993", "9223372036854775808", "0.30000000000000004441", "2.2250738585072e-99"),
]


@pytest.mark.parametrize("convert", ["int", "float"])
@pytest.mark.parametrize(
    "options", [{}, {"decimal": ","}, {"strip": "-0"}, {"percent": True}, {"negative": "DR"}]
)
def test_text_is_read_as_python_reads_it(convert, options, tmp_path):
    lines = "".join(f'1;"{text}"\n' for text in NUMBERS_AS_TEXT)
    source = CSVSource(f"id;n\n{lines}".encode(), delimiter=";", **options)
    assert_value_compiles(source, f"{convert}(row['n'])", tmp_path)


def test_plain_numbers_in_text_need_no_call():
    source = CSVSource(b"id,n\n1,5\n2,1.250\n3,-1e2\n")
    assert ids(lambda row: float(row["n"]) < 2, source) == (["2", "3"], [])


def test_text_that_spells_numbers_is_ordered_and_joined_as_text():
    source = CSVSource(b"id,a,b\n1,9,10\n2,10,9\n")
    assert ids(lambda row: row["a"] < row["b"] and row["a"] + row["b"], source) == (["2"], [])


@pytest.mark.parametrize("casts", [{"a": Decimal, "b": str}, {"a": str, "b": Decimal}])
def test_a_later_cast_does_not_change_what_the_function_sees(casts):
    source = CSVSource(b"a,b\n1.50,100\n2.25,NA\n", infer_types=True)

    def function(row):
        return row["a"] * 2 == 3 and str(row["b"]) == "100" and int(row["a"]) == 1

    compiled, plain = (
        source | FilterRows(each) | CastTypes(casts) for each in (function, Plain(function))
    )
    assert reason(compiled) is None
    assert compiled.collect() == plain.collect()
    assert [str(row["a"]) for row in compiled] == ["1.50"]


@pytest.mark.parametrize("method", ["upper", "lower", "title", "strip", "split", "isalnum"])
def test_every_character(method):
    # Around a sigma, since its lower case depends on whether its neighbours are letters.
    characters = [chr(code) for code in range(0xD800)] + ["\U00010400", "\U0001e922"]
    texts = [text for c in characters for text in (f"{c}a{c}a{c}", f"aΣ{c}", f"{c}Σ")]
    pipeline = source_of(s=texts) | MapRows(eval(f"lambda row: {{'x': row['s'].{method}()}}"))
    assert reason(pipeline) is None
    assert pipeline.to_arrow()["x"].to_pylist() == [getattr(text, method)() for text in texts]


def test_every_space_is_stripped():
    spaces = "".join(filter(str.isspace, map(chr, range(sys.maxunicode + 1))))
    assert ids(lambda row: not row["s"].strip(), source_of(id=[1], s=[spaces])) == ([1], [])


@pytest.mark.parametrize("symbol", ["+", "*", "/", "//", "%", "**", "<", "=="])
def test_every_pair_of_extreme_numbers(symbol, tmp_path):
    floats = [0.0, 0.1, 0.5, 1.0, 3.0, 2.0**52 + 1, 2.0**63, 1e308, 5e-324, math.inf, math.nan]
    ints = [0, 1, 3, 2**53, 2**53 + 1, 2**63 - 1]
    floats, ints = [*floats, *(-x for x in floats)], [*ints, *(-n for n in ints), -(2**63)]
    for left, right in [(floats, floats), (ints, floats), (floats, ints), (ints, ints)]:
        if symbol != "**" or (left, right) != (ints, ints):
            source = source_of(a=[a for a in left for _ in right], b=right * len(left))
            # A power can be a complex number, which no column holds.
            text = f"row['a'] {symbol} row['b']" + " == 1" * (symbol == "**")
            assert_value_compiles(source, text, tmp_path)


def test_a_decimal_is_rounded_as_the_context_says():
    with localcontext() as context:
        context.prec = 2
        assert ids(lambda row: row["net"] and row["net"] * 3 == 30)[0] == [1, 2]


def test_many_branches_do_not_multiply():
    pairs = " and ".join(f"(row['id'] != {n + 2} or row['qty'] == {n})" for n in range(40))
    assert ids(eval(f"lambda row: {pairs}")) == ([1, 2], [])
    chain = " else ".join(f"'n{n}' if row['id'] == {n}" for n in range(60))
    assert ids(eval(f"lambda row: ({chain} else '') == 'n3'")) == ([3], [])


def test_a_long_sum_that_overflows(tmp_path):
    total = " + ".join(f"row['id'] * {2**n}" for n in range(62))
    assert_value_compiles(ORDERS, total, tmp_path)
    assert_compiles(ORDERS, eval(f"lambda row: ({total}) % 3"), tmp_path)


def counted(row):
    global count
    count += 1
    return True


def guarded(row):
    try:
        return row["qty"] > 1
    except TypeError:
        return False


def looping(row):
    n = row["id"]
    while n > 1:
        n -= 2
    return n


def doubling():
    lines = "".join("    n = n if row['paid'] else n + n\n" for _ in range(40))
    exec(f"def f(row):\n    n = row['id']\n{lines}    return n", names := {})
    return names["f"]


class Shouting(str):
    def __eq__(self, other):
        return other is not None and other.upper() == str(self)


PARIS = Shouting("PARIS")


@pytest.mark.parametrize(
    ("function", "why"),
    [
        (functools.partial(labelled), "it is not a lambda or a def"),
        (lambda *rows: rows[0]["paid"], "it does not take exactly one argument"),
        (counted, "it changes something outside itself"),
        (guarded, "it has a raise, an assert or a try"),
        (looping, "it has a loop, a comprehension or a function"),
        (lambda row: any(value for value in row), "it has a loop, a comprehension or a function"),
        (lambda row: (yield), "it is a generator or a coroutine"),
        (lambda row: ~row["id"], "it has the instruction UNARY_INVERT"),
        (lambda row: f"{row['id']:03}", "it formats a value"),
        (lambda row: hash(row), "it calls hash"),
        (lambda row: labelled(row), "it calls labelled"),
        (eval("lambda row: len(row['city'])", {"len": repr}), "it calls repr"),
        (lambda row: round(row["id"], ndigits=1), "it calls round with a keyword"),
        (
            lambda row: int("1", row["id"] + 1),
            "it calls int with arguments that no expression takes",
        ),
        (lambda row: CITIES.copy(), "it uses .copy of a set"),
        (lambda row: row["city"].casefold(), "it uses .casefold of a str"),
        (lambda row: row["id"] in SEEN, "it reads an empty set, which other code may fill"),
        (lambda row: LIMITS["qty"], "it reads a dict from outside, which other code could change"),
        (lambda row: row["city"] == PARIS, "it compares a str with a Shouting"),
        (lambda row: row.get("absent") == PARIS, "it compares a Shouting with None"),
        (lambda row: row["net"] == row["price"], "it compares a float with a Decimal"),
        (lambda row: row["price"] in (math.nan, 1), "a collection that holds a NaN"),
        (lambda row: row["id"] < 2**70, "it uses an int that no expression can hold"),
        (lambda row: row["id"] ** 20, "its integers can grow far past 64 bits"),
        (lambda row: row["id"] * "a", "it uses * on an int and a str"),
        (lambda row: row["id"] is row["qty"], "something other than None, True or False"),
        (lambda row: row[row["city"]], "a key is not a constant str"),
        (lambda row: str(row["price"]), "it makes text of a float"),
        (lambda row: row["ctiy"], "it would raise for every row: there is no key 'ctiy'"),
        (
            lambda row: row["city"] > 1,
            "it would raise for every row: it orders a str against an int",
        ),
        (lambda row: row["id"] ** 0.5, "no expression is sure to agree with it on any row"),
        (eval("lambda row: undefined"), "undefined is not defined"),
        (doubling(), "it is too long, or has too many branches"),
    ],
)
def test_why_a_filter_is_not_compiled(function, why):
    assert reason(ORDERS | FilterRows(function)).endswith(why)


@pytest.mark.parametrize(
    ("function", "why"),
    [
        (lambda row: {"x": row["price"] or 0}, "the type of 'x' depends on the rows: a"),
        (lambda row: {"a": 1} if row["paid"] else {"b": 1}, "its dicts do not all have the same"),
        (lambda row: {"a": {"b": 1}}, "it puts a dict in a dict"),
        (lambda row: {"a": [row["id"]]}, "it uses a list that no expression can hold"),
        (lambda row: LIMITS, "it returns a dict that it has not built as a row"),
        (lambda row: None, "it returns no columns"),
    ],
)
def test_why_a_map_is_not_compiled(function, why):
    assert reason(ORDERS | MapRows(function)).startswith(why)


def test_a_column_whose_type_python_would_change_is_not_passed_on():
    source = source_of(sizes=pa.array([[1]], pa.list_(pa.int8())))
    why = reason(source | MapRows(lambda row: {**row}))
    assert why == "the type of 'sizes' may change on its way through Python"


def test_a_function_with_an_effect_sees_every_row():
    seen = []
    assert (ORDERS | FilterRows(lambda row: seen.append(row["id"]))).count() == 0
    assert seen == [1, 2, 3, 4]
