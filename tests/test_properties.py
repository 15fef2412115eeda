"""The engine's four properties, on seeded documents in every text format."""

import csv
import functools
import itertools
import json
import operator
import random

import pytest
from generators import (
    COLUMNS,
    FORMATS,
    damage,
    nested_records,
    outcome,
    records,
    write_nested_xml,
)
from tamis import (
    CastError,
    CastTypes,
    DropFields,
    FilterRows,
    Limit,
    MapBatches,
    ParseError,
    RenameFields,
    SelectFields,
    WithFields,
    col,
)

every_format = pytest.mark.parametrize("kind", FORMATS)


def seeds(count):
    return pytest.mark.parametrize("seed", range(count))


@pytest.fixture
def source_of(write, kind):
    names = itertools.count()
    form = FORMATS[kind]
    return lambda content: form.source(write(f"data{next(names)}.{form.suffix}", content))


class BadValueError(Exception):
    """The model's failure, with the offending text."""


def convert(value, to):
    try:
        return None if value is None else to(value)
    except ValueError:
        raise BadValueError(value) from None


def random_stage(rng, columns, fresh):
    """A stage, its model over an iterator of dicts, and the columns after it.

    A column is "text", "digits" (text of integers), "amount" (text of decimals), int or float.
    """
    name = rng.choice(list(columns))
    holds = columns[name]

    def keep(stage, test):
        return stage, lambda rows: (row for row in rows if test(row[name])), columns

    def assign(stage, target, compute, result):
        def model(rows):
            return (row | {target: compute(row[name])} for row in rows)

        return stage, model, columns | {target: result}

    def project(stage, pairs):
        def model(rows):
            return ({new: row[old] for old, new in pairs} for row in rows)

        return stage, model, {new: columns[old] for old, new in pairs}

    action = rng.choice(
        ["rename", "drop", "select", "limit", "python", "null", *["filter", "change"] * 4]
    )
    if action == "rename":
        other = rng.choice([*columns, fresh])
        mapping = {name: other} | ({other: name} if other in columns else {})
        return project(RenameFields(mapping), [(c, mapping.get(c, c)) for c in columns])
    if action == "drop" and len(columns) > 1:
        return project(DropFields([name]), [(c, c) for c in columns if c != name])
    if action == "select":
        names = rng.sample(list(columns), rng.randint((len(columns) + 1) // 2, len(columns)))
        return project(SelectFields(names), [(c, c) for c in names])
    if action == "limit":
        n, offset = rng.randint(1, 30), rng.choice([0, 0, 3])
        return Limit(n, offset), lambda rows: itertools.islice(rows, offset, offset + n), columns
    if action == "python":
        if rng.random() < 0.5:
            return MapBatches(lambda batch: batch), lambda rows: rows, columns
        # A partial is not compiled, so it stays outside the scan.
        test = functools.partial(lambda row: row[name] is not None)
        return keep(FilterRows(test), lambda v: v is not None)
    if action == "null":
        return keep(FilterRows(~col(name).is_null()), lambda v: v is not None)
    if action == "filter" and holds == "text":
        return rng.choice(
            [
                keep(FilterRows(field=name, op="==", value="Active"), lambda v: v == "Active"),
                keep(FilterRows(field=name, op="!=", value="Closed"), lambda v: v != "Closed"),
                keep(FilterRows(~col(name).str.contains("o")), lambda v: "o" not in (v or "")),
            ]
        )
    if action == "filter":
        test = rng.choice([operator.lt, operator.ge, operator.gt, operator.ne])
        bound = rng.randint(0, 60)

        def passes(value):
            return test is operator.ne if value is None else test(convert(value, float), bound)

        condition = test(col(name), bound)
        if rng.random() < 0.3:
            both = FilterRows(condition & (col(name) != 7))
            return keep(both, lambda v: passes(v) and convert(v, float) != 7)
        return keep(FilterRows(condition), passes)
    target = rng.choice([name, fresh, rng.choice(list(columns))])
    if holds == "text":
        stage = WithFields({target: col(name).str.upper()})
        return assign(stage, target, lambda v: v and v.upper(), "text")
    if holds in (int, float):
        stage = WithFields({target: col(name) * 3 - 1})
        return assign(stage, target, lambda v: None if v is None else v * 3 - 1, holds)
    to = rng.choice([int, float]) if holds == "digits" else float
    if rng.random() < 0.5:
        return assign(CastTypes({name: to}), name, lambda v: convert(v, to), to)
    if rng.random() < 0.5:
        return assign(
            WithFields({target: col(name).cast(to)}), target, lambda v: convert(v, to), to
        )

    def lenient(value):
        try:
            return convert(value, to)
        except BadValueError:
            return None

    return assign(CastTypes({name: to}, errors="null"), name, lenient, to)


def random_chain(rng, source, rows):
    """A pipeline, and the model's lazy rows, which fail where the pipeline must."""
    columns = dict(zip(COLUMNS, ["digits", "digits", "text", "text", "amount"], strict=True))
    pipeline, rows = source, iter(rows)
    for index in range(rng.randint(1, 7)):
        stage, model, columns = random_stage(rng, columns, f"new{index}")
        pipeline, rows = pipeline | stage, model(rows)
    return pipeline, rows, list(columns)


def random_tuning(rng):
    return {
        "block_size": rng.choice([None, 1, 7, 64, 200, 1000]),
        "run_size": rng.choice([None, 50, 300, 2000]),
        "simd": rng.choice([None, "baseline", "sse4.2", "avx2"]),
    }


@every_format
@seeds(12)
def test_optimized_equals_as_written_and_a_python_model(kind, seed, source_of, tuning):
    rng = random.Random(seed)
    rows = records(rng, 40, bad=rng.choice([0, 0.03, 0.1]))
    source = source_of(FORMATS[kind].write(rng, rows))
    for _ in range(12):
        pipeline, model, names = random_chain(rng, source, rows)
        knobs = random_tuning(rng) if rng.random() < 0.5 else {}
        tuning(**knobs)
        context = f"{pipeline!r} with {knobs}"
        got = outcome(pipeline)
        assert got == outcome(pipeline, optimize=False), context
        try:
            expected = list(model)
        except BadValueError as bad:
            assert got[0] == "CastError", context
            assert f'"{bad}"' in got[1], context
            with pytest.raises(CastError) as raised:
                pipeline.count()
            assert str(raised.value) == got[1], context
        else:
            assert got[1] == expected, context
            assert got[0].names == names, context
            assert pipeline.count() == len(expected), context
            assert list(pipeline) == expected, context


@every_format
@seeds(20)
def test_fast_path_equals_plain_parser_and_python(kind, seed, source_of, tuning):
    rng = random.Random(seed)
    rows = records(rng, 150)
    text = FORMATS[kind].write(rng, rows)
    blank = "" if kind == "csv" else None
    by_python = [{name: row.get(name) for name in COLUMNS} for row in FORMATS[kind].read(text)]
    assert by_python == [{k: blank if v is None else v for k, v in row.items()} for row in rows]
    source = source_of(text)
    fast = outcome(source)
    assert fast[1] == rows
    tuning(plain=True)
    assert outcome(source) == fast


@every_format
@seeds(8)
def test_fast_path_and_plain_parser_judge_damage_alike(kind, seed, source_of, tuning):
    rng = random.Random(seed)
    data = FORMATS[kind].write(rng, records(rng, 25)).encode()
    for attempt in range(30):
        source = source_of(damage(rng, data))
        tuning()
        fast = outcome(source)
        tuning(plain=True)
        assert outcome(source) == fast, attempt


@every_format
@seeds(8)
def test_damage_is_refused_when_python_refuses_it(kind, seed, source_of):
    rng = random.Random(seed)
    data = FORMATS[kind].write(rng, records(rng, 25)).encode()
    for attempt in range(40):
        damaged = damage(rng, data)
        got = outcome(source_of(damaged))
        try:
            expected = FORMATS[kind].read(damaged.decode())
        except (ValueError, SyntaxError, csv.Error) as error:
            # ElementTree also enforces namespaces, which well-formed XML 1.0 does not need.
            assert got[0] == "ParseError" or "unbound prefix" in str(error), attempt
            continue
        if kind == "csv":
            expected = [row for row in expected if any(row.values())]
            if any(None in row or None in row.values() for row in expected):
                assert got[0] == "ParseError", attempt
                continue
        assert not isinstance(got[0], str), (attempt, got)
        values = [{k: v for k, v in row.items() if v and k in COLUMNS} for row in got[1]]
        wanted = [{k: v for k, v in row.items() if v and k in COLUMNS} for row in expected]
        assert values == wanted, attempt


@pytest.mark.parametrize("kind", ["xml", "json"])
@seeds(10)
def test_nested_and_late_columns_under_any_tuning(kind, seed, source_of, tuning):
    rng = random.Random(seed)
    rows = nested_records(rng, 40)
    sparse = ({k: v for k, v in row.items() if v is not None} for row in rows)
    text = write_nested_xml(rows) if kind == "xml" else "\n".join(map(json.dumps, sparse))
    expected = outcome(source_of(text))
    assert expected[1] == rows
    for attempt in range(8):
        knobs = random_tuning(rng) | {"plain": attempt == 0}
        tuning(**knobs)
        # A new file each time, so that nothing learned by an earlier run is reused.
        assert outcome(source_of(text)) == expected, knobs
        assert list(source_of(text)) == rows, knobs


@every_format
@seeds(3)
def test_a_seam_at_every_offset_changes_nothing(kind, seed, source_of, tuning):
    rng = random.Random(seed)
    rows = records(rng, 3 if kind == "crystal" else 6)
    text = FORMATS[kind].write(rng, rows)
    source = source_of(text)
    # Runs of n bytes have seams at the multiples of n: these sizes cover every offset.
    for size in range(1, 100):
        for knobs in ({"block_size": size}, {"run_size": size, "block_size": size}):
            tuning(**knobs)
            assert outcome(source, threads=1 + size % 3)[1] == rows, knobs


@every_format
@seeds(10)
def test_tuning_changes_neither_result_nor_first_error(kind, seed, source_of, tuning):
    rng = random.Random(seed)
    for attempt in range(5):
        data = FORMATS[kind].write(rng, records(rng, 30, bad=rng.choice([0, 0.03]))).encode()
        for _ in range(attempt % 3):
            data = damage(rng, data)
        stages = FilterRows(col("status") != "Closed") | CastTypes({"qty": int, "price": float})
        pipeline = source_of(data) | stages
        tuning()
        expected = outcome(pipeline, threads=1)
        for _ in range(5):
            knobs, threads = random_tuning(rng), rng.randint(1, 4)
            tuning(**knobs)
            assert outcome(pipeline, threads=threads) == expected, (attempt, knobs, threads)


@every_format
@seeds(6)
def test_fewer_columns_give_the_same_rows(kind, seed, source_of):
    rng = random.Random(seed)
    rows = records(rng, 60)
    source = source_of(FORMATS[kind].write(rng, rows))
    for count in (1, 2):
        for names in itertools.permutations(COLUMNS, count):
            expected = [{name: row[name] for name in names} for row in rows]
            assert (source | SelectFields(names)).collect() == expected, names
    assert source.count() == len(rows)


@every_format
@seeds(6)
def test_fewer_columns_meet_the_same_damage(kind, seed, source_of):
    rng = random.Random(seed)
    data = FORMATS[kind].write(rng, records(rng, 25)).encode()
    for attempt in range(25):
        source = source_of(damage(rng, data))
        name = rng.choice(COLUMNS)
        whole, part = outcome(source), outcome(source | SelectFields([name]))
        if whole[0] == "ParseError":
            assert part == whole, (attempt, name)
            with pytest.raises(ParseError):
                source.count()
        else:
            assert part[1] == [{name: row[name]} for row in whole[1]], (attempt, name)
            assert source.count() == len(whole[1]), attempt
