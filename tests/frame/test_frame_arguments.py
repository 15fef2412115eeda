"""Every argument is used or refused, and one that pandas lacks is a TypeError."""

import gzip
import inspect
import io

import numpy as np
import pandas
import pytest
import tamis
import tamis.frame as pd
from parity import MIXED, both, call, cases, computed, each

NUMBERS = MIXED[["g", "i", "f"]]
OWNERS = {
    "DataFrame": lambda d: d,
    "Series": lambda d: d.i,
    "DataFrameGroupBy": lambda d: d.groupby("g"),
    "SeriesGroupBy": lambda d: d.groupby("g").i,
    "Window": lambda d: d.i.rolling(2),
}
#: These give their keywords a meaning of their own.
OPEN = {
    "filter",
    "map",
    "transform",
    "agg",
    "aggregate",
    "apply",
    "assign",
    "boxplot",
    "hist",
    "pipe",
    "pivot_table",
    "select",
}
#: These take a keyword that pandas gives only to the Series, or only to the DataFrame.
SHARED = {"eq", "ne", "lt", "le", "gt", "ge", "idxmin", "idxmax"}
#: Values for the arguments that a method cannot do without.
NEEDED = {"dtype": float, "expr": "i > 0", "func": "sum", "keys": "g", "column": "new"}


def methods(owner):
    """The names of the methods that both libraries have, with ours and theirs."""
    theirs, ours = map(OWNERS[owner], both(NUMBERS))
    for name, _ in inspect.getmembers(type(ours), inspect.isfunction):
        if not name.startswith("_") and name not in OPEN and hasattr(theirs, name):
            yield name, getattr(ours, name), getattr(theirs, name)


def least_arguments(name, method):
    given = inspect.signature(method).parameters.values()
    needed = [one for one in given if one.default is one.empty and one.kind < one.VAR_POSITIONAL]
    if name in ("merge", "join"):
        return [pd.from_pandas(NUMBERS)]
    if name == "to_excel":
        return [io.BytesIO()]
    return [NEEDED.get(one.name, 1) for one in needed]


@pytest.mark.parametrize("owner", OWNERS)
def test_a_made_up_argument_is_a_type_error(owner):
    for name, method, _ in methods(owner):
        also = {"orient": "records"} if name == "to_json" else {}
        with pytest.raises(TypeError, match="nonsense"):
            method(*least_arguments(name, method), **also, nonsense=None)


@pytest.mark.parametrize("owner", OWNERS)
def test_an_argument_of_another_class_is_a_type_error(owner):
    """It has the default that pandas gives it there."""
    defaults = {}
    for other in OWNERS:
        for name, _, theirs in methods(other):
            for one in inspect.signature(theirs).parameters.values():
                if isinstance(one.default, int | str | None):
                    defaults.setdefault(name, {})[one.name] = one.default
    for name, method, theirs in methods(owner):
        own = inspect.signature(theirs).parameters
        # pandas' open methods check later, and here one signature serves frames and Series alike.
        is_open = any(one.kind == one.VAR_KEYWORD for one in own.values())
        if is_open or name in SHARED:
            continue
        for argument in defaults.get(name, {}).keys() - own.keys():
            with pytest.raises(TypeError, match=argument):
                method(*least_arguments(name, method), **{argument: defaults[name][argument]})


def named(method):
    given = inspect.signature(method).parameters.values()
    return [one for one in given if one.kind in (one.POSITIONAL_OR_KEYWORD, one.KEYWORD_ONLY)]


@pytest.mark.parametrize("owner", OWNERS)
def test_a_signature_shows_the_arguments_of_pandas_in_their_order(owner):
    for name, ours, theirs in methods(owner):
        assert ours.__doc__, name
        if name in ("to_dict", "to_string", "filter") or (
            name == "resample" and "GroupBy" in owner
        ):
            continue
        assert {one.name for one in named(theirs)} <= {one.name for one in named(ours)}, name
        by_position = [one.name for one in named(theirs) if one.kind != one.KEYWORD_ONLY]
        assert [one.name for one in named(ours)][: len(by_position)] == by_position, name


test_arguments_by_position = cases(
    [
        lambda d: d.groupby("g").f.rank("min"),
        lambda d: d.groupby("g").f.std(0),
        lambda d: d.groupby("g").s.value_counts(True, False).sort_index(),
        lambda d: d.f.rolling(3).std(0),
        lambda d: d.f.shift(1, None, 0, 7.5),
        lambda d: d.f.cumsum(0, False),
        lambda d: d.i.add(d.f, None, 0),
        lambda d: d[["i", "f"]].add(d.f, "index"),
        lambda d: d[["i", "f"]].count(1),
    ],
    tables=("mixed",),
)


@each(
    [
        lambda d: d.i.clip(0, 1, 0),
        lambda d: d.s.replace("a", "b", True),
        lambda d: d.s.value_counts(subset="s"),
    ]
)
def test_an_argument_in_the_wrong_place_is_a_type_error(body):
    with pytest.raises(TypeError, match="argument"):
        body(both(MIXED)[1])


@each(
    [
        lambda d: d.sort_values("i", margins_name="All"),
        lambda d: d.i.fillna(0, method=None),
        lambda d: d.i.count(skipna=True),
        lambda d: d[["i"]].mean(min_count=-1),
        lambda d: d.groupby("g").i.cumsum(axis=0, inplace=False),
        lambda d: d.i.rolling(2).sum(ddof=0),
        lambda d: d.i.add(1, nonsense=None),
        lambda d: d.reset_index(name="n"),
        lambda d: d.s.str.find("a", stop=None),
        lambda d: d.t.dt.floor("D", inplace=False),
        lambda d: d.to_csv(force_ascii=False),
        lambda d: d.to_json(orient="records", date_format="iso", na_rep=""),
        lambda pd, d: pd.concat([d], inplace=False),
        lambda pd, d: pd.merge(d, d, on="id", axis=0),
        lambda pd, d: pd.to_datetime(d.t, copy=True),
        lambda pd, d: pd.to_numeric(d.i, nonsense=None),
        lambda pd, d: pd.cut(d.i, 2, nonsense=None),
        lambda pd, d: pd.qcut(d.id, 2, ordered=True),
        lambda pd, d: pd.crosstab(d.g, d.k, observed=True),
        lambda pd: pd.DataFrame({"a": [1]}, nonsense=None),
        lambda pd: pd.read_csv(io.StringIO("a\n1\n"), parser="lxml"),
        lambda pd: pd.read_json(io.StringIO('[{"a":1}]'), low_memory=False),
    ]
)
@pytest.mark.filterwarnings("ignore")
def test_what_is_no_argument_in_pandas(body):
    table, frame = both(MIXED)
    with pytest.raises((TypeError, pandas.errors.UnsupportedFunctionCall)):
        call(body, pandas, table)
    with pytest.raises(TypeError, match="unexpected keyword"):
        computed(call(body, pd, frame))


@each(
    [
        lambda d: d.to_csv(na_rep=None),
        lambda pd, d: pd.to_datetime(d.t, exact=None),
    ]
)
def test_values_that_would_change_the_answer_are_refused(body):
    with pytest.raises(pd.UnsupportedOperationError):
        call(body, pd, both(MIXED)[1])


test_defaults_may_be_spelt_out = cases(
    [
        lambda d: d.sort_values("id", axis=0, kind="heapsort", key=None),
        lambda d: d.groupby("g", observed=True, group_keys=True).i.max(min_count=-1, engine=None),
        lambda d: d.f.rolling(2, closed="right", win_type=None).mean(engine=None),
        lambda d: d.query("i > 0", engine="python", parser="pandas"),
        lambda d: (np.sum(d.i), np.mean(d.f), np.std(d.f), np.max(d.i), np.any(d.b)),
        lambda d: (np.round(d.f, 1), np.cumsum(d.i), np.clip(d.i, 0, 5)),
        lambda d: d[["i", "k"]].to_csv(header=None, errors="strict", compression=None, quoting=0),
    ],
    tables=("mixed",),
)


@pytest.mark.parametrize("write", ["to_csv", "to_json"])
def test_compression_is_that_of_the_name_or_as_given(tmp_path, write):
    options = {"orient": "records"} if write == "to_json" else {}
    save = getattr(pd.DataFrame({"é": ["ü"]}), write)
    save(tmp_path / "plain", compression=None, **options)
    save(tmp_path / "packed.gz", compression="gzip", **options)
    packed = (tmp_path / "packed.gz").read_bytes()
    assert gzip.decompress(packed) == (tmp_path / "plain").read_bytes()
    save(tmp_path / "other", compression="gzip", **options)
    assert gzip.decompress((tmp_path / "other").read_bytes()) == gzip.decompress(packed)


def test_json_without_force_ascii():
    assert "é" in pd.DataFrame({"a": ["é"]}).to_json(orient="records", force_ascii=False)


@pytest.mark.parametrize("key", ["amuont", "Amount", "amount ", "amounts", "di"])
@pytest.mark.parametrize("argument", ["dtype", "na_values"])
@pytest.mark.parametrize(
    ("reader", "data"),
    [
        (pd.read_csv, b"id,amount\n1,2\n"),
        (pd.read_json, b'[{"id":1,"amount":2}]'),
        (pd.read_xml, b"<r><o id='1' amount='2'/><o id='3' amount='4'/></r>"),
    ],
)
def test_a_misspelt_column_is_an_error(reader, data, argument, key):
    with pytest.raises(tamis.PlanError, match=r"did you mean '(amount|id)'"):
        reader(data, **{argument: {key: "str"}})
