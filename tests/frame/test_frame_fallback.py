"""What Tamis lacks runs in pandas only when that is asked for, and only up to a size."""

import io
import pickle

import numpy as np
import pandas
import pytest
import tamis.frame as pd
from parity import MIXED, assert_same, call, each
from tamis import CastError, TamisError


@pytest.fixture
def falling_back():
    with pd.option_context("fallback", "pandas"):
        yield


@pytest.fixture
def refusing(monkeypatch):
    """Makes Tamis refuse every computation of its own, whatever it has come to support."""

    def refuse(*args, **options):
        raise pd.UnsupportedOperationError("this is not supported")

    def start():
        for name in ("apply", "window", "aggregate", "sort", "literal"):
            monkeypatch.setattr(f"tamis.frame._plan.Plan.{name}", refuse)

    return start


def assigned(d):
    d.loc[[0, 1], "i"] = 0
    return d


def added_to(d):
    column = same = d.i
    column += 1
    return same


def sorted_in_place(d):
    assert d.sort_values("id", inplace=True) is None
    return d


def queried(d):
    least = 2
    return d.query("i > @least") if least else None


BODIES = [
    lambda d: d.sort_values("id"),
    lambda d: d.i + d.g,
    lambda d: 1 - d.i,
    lambda d: np.sqrt(d.g),
    lambda d: d.s.str.upper(),
    lambda d: d.t.dt.year,
    lambda d: d.groupby("k").i.sum(),
    lambda d: d.groupby(d.g)[["i", "f"]].cumsum(),
    lambda d: d.groupby("g").agg(low=("i", "min")),
    lambda d: d.i.rolling(2).sum(),
    lambda pd, d: pd.to_numeric(d.s, errors="coerce"),
    assigned,
    added_to,
    sorted_in_place,
    queried,
]


@each(BODIES)
def test_a_refused_call_runs_in_pandas(body, falling_back, refusing):
    refusing()
    result = call(body, pd, pd.from_pandas(MIXED))
    assert "ran in pandas" in result.explain()
    assert_same(result, call(body, pandas, MIXED))


@each(BODIES)
def test_without_the_option_the_hint_names_it(body, refusing):
    refusing()
    with pytest.raises(pd.UnsupportedOperationError, match=r'set_option."fallback", "pandas"'):
        call(body, pd, pd.from_pandas(MIXED))


@each(
    [
        lambda d: d.set_flags(allows_duplicate_labels=True),
        lambda d: d.i.astype("Sparse[int]").sparse.density,
        lambda pd, d: d.i.rolling(pd.api.indexers.FixedForwardWindowIndexer(window_size=2)).sum(),
        lambda pd, d: pd.get_dummies(d.k, sparse=True),
    ]
)
def test_what_only_pandas_has(body):
    with pytest.raises(pd.UnsupportedOperationError, match="fallback"):
        call(body, pd, pd.from_pandas(MIXED))
    with pd.connect(fallback="pandas") as session:
        result = call(body, pd, session.from_pandas(MIXED))
        assert not isinstance(result, pandas.DataFrame | pandas.Series)
        assert_same(result, call(body, pandas, MIXED))
        with pytest.raises(pd.UnsupportedOperationError):
            call(body, pd, pd.from_pandas(MIXED))


def test_the_plan_goes_on_lazily_and_shows_the_fallback(falling_back):
    frame = pd.from_pandas(MIXED).set_flags()
    totals = frame[frame.i > 0].groupby("g").i.sum()
    assert "fallback: DataFrame.set_flags ran in pandas" in totals.explain()
    assert totals.profile().fallbacks == ("DataFrame.set_flags ran in pandas, and gave 12 rows",)


def test_inputs_past_the_limit_are_refused():
    session = pd.connect(fallback="pandas", fallback_limit="1MB")
    frame = session.from_pandas(pandas.DataFrame({"a": range(100_000), "b": 0.5}))
    assert hasattr(frame, "set_flags")
    with pytest.raises(pd.UnsupportedOperationError, match="fallback_limit of 1MB"):
        frame.pipe(lambda d: d.set_flags())
    assert len(frame[["a"]].set_flags()) == 100_000


def test_a_file_counts_against_the_limit(falling_back, tmp_path):
    (path := tmp_path / "a.dta").write_bytes(b"\0" * 2000)
    with (
        pd.option_context("fallback_limit", 1000),
        pytest.raises(NotImplementedError, match="over"),
    ):
        pd.read_stata(path)


def test_an_error_in_the_data_is_no_reason_to_fall_back(falling_back):
    with pytest.raises(CastError):
        pd.Series([2**62, 2**62]).sum()
    with pytest.raises(pd.UnsupportedTypeError, match="numbers as text"):
        pd.read_csv(b"code\n007\n").code == 7  # noqa: B015


def test_a_function_around_a_fallback_runs_once(falling_back):
    calls = []

    def step(frame):
        calls.append(type(frame))
        return frame.set_flags()

    pd.from_pandas(MIXED).pipe(step)
    assert calls == [pd.DataFrame]


def test_what_a_first_try_has_read_is_read_again(falling_back, monkeypatch):
    def refuse(data, *args, **options):
        list(data)
        raise pd.UnsupportedOperationError("this is not supported")

    monkeypatch.setattr("tamis.frame._constructors.of_series", refuse)
    assert pd.Series(n for n in range(3)).tolist() == [0, 1, 2]
    assert pd.Series(io.StringIO("a\nb")).tolist() == ["a\n", "b"]


@each(
    [
        lambda pd: pd.read_csv(b"a\n1\n", sepp=";"),
        lambda d: d.sort_values("i", acending=False),
        lambda d: d.groupby("k").i.sum(min_cuont=1),
    ]
)
def test_a_typo_in_a_keyword_gets_the_near_miss(body, falling_back):
    with pytest.raises(TypeError, match=r"did you mean (sep|ascending|min_count)="):
        call(body, pd, pd.from_pandas(MIXED))


def test_functions_can_be_pickled():
    assert pickle.loads(pickle.dumps(pd.to_numeric)) is pd.to_numeric


def test_a_function_that_may_run_again_is_announced(falling_back, refusing):
    frame = pd.from_pandas(MIXED)
    refusing()
    with pytest.warns(UserWarning, match="may run twice"):
        assert frame.assign(n=lambda d: d.i, one=1).columns[-1] == "one"


@each(
    [
        lambda d: d.s.astype(float).collect(),
        lambda d: d.set_flags(),
        lambda d: d.pipe(lambda frame: frame.k - 1),
    ]
)
def test_a_traceback_has_no_frames_inside_tamis(body):
    with pytest.raises(TamisError) as caught:
        body(pd.from_pandas(MIXED))
    assert {entry.path.name for entry in caught.traceback} <= {
        "test_frame_fallback.py",
        "_guards.py",
    }
