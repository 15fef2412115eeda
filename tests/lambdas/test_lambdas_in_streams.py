"""A stream's compiled functions give the elements, errors and rejects of plain ones."""

import math
import threading

import pytest
from lambda_tools import Plain
from tamis import JSONSink
from tamis.stream import Sink, Source, StreamError

NUMBERS = Source.range(-3, 10_000)


def outcome(source, rejects=None):
    try:
        elements = source.run_with(Sink.collect(), rejects=rejects and JSONSink(rejects)).wait()
    except StreamError as error:
        return str(error), repr(error.__cause__)
    return repr(elements), rejects and rejects.read_text()


@pytest.mark.parametrize(
    ("operator", "function"),
    [
        ("map", lambda n: n * 3 + 1),
        ("map", lambda n: n / 4),
        ("map", lambda n: "even" if n % 2 == 0 else f"odd {n}"),
        ("map", lambda n: 100 // (n - 5000)),
        ("map", lambda n: n * 2**50),
        ("map", lambda n: n if n < 9000 else None),
        ("filter", lambda n: n % 7 == 0 or n < 0),
        ("filter", lambda n: 1 / n > 0.1),
    ],
)
def test_compiled_functions_agree_with_python(operator, function, tmp_path):
    compiled, plain = (getattr(NUMBERS, operator)(each) for each in (function, Plain(function)))
    assert "(compiled)" in compiled.explain()
    assert outcome(compiled) == outcome(plain)
    assert outcome(compiled, tmp_path / "bad.jsonl") == outcome(plain, tmp_path / "bad.jsonl")


def test_elements_may_change_their_type():
    source = Source.from_iter([1, 2.5, -0.0, math.inf, "a", True, 3]).map(lambda x: x + x)
    assert outcome(source)[0] == repr([2, 5.0, -0.0, math.inf, "aa", 2, 6])


def test_a_compiled_function_is_not_called():
    functions, calls = (lambda n: n * n, lambda n: n % 2 == 1), []
    codes = [function.__code__ for function in functions]
    threading.setprofile(lambda frame, *_: frame.f_code in codes and calls.append(frame))
    try:
        total = NUMBERS.map(functions[0]).filter(functions[1]).run_with(Sink.fold()).wait()
    finally:
        threading.setprofile(None)
    assert (total, len(calls)) == (sum(n * n for n in range(-3, 10_000, 2)), 0)


@pytest.mark.parametrize(
    ("source", "why"),
    [
        (NUMBERS.filter(lambda n: n % 2), "it returns an int"),
        (NUMBERS.map(lambda n: (n, n)), "it returns a tuple"),
        (NUMBERS.map(lambda n: None), "it returns None"),
        (NUMBERS.map(lambda n: n or 0.5), "the type of 'value' depends on the rows"),
        (NUMBERS.map(abs).map(lambda n: n + 1), "it follows a function that is not"),
    ],
)
def test_why_a_function_is_not_compiled(source, why):
    assert f"not compiled: {why}" in source.explain()
