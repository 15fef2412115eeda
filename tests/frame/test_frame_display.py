"""What `print` and a notebook show of a frame, and how many runs that takes."""

import io
import re

import pandas
import pyarrow as pa
import pytest
import tamis.frame as pd
from parity import MIXED, both, call, cases, each, generated
from tamis import ScanPlan, Source, TamisError

SHOWN = [
    lambda d: d,
    lambda d: d.i,
    lambda d: d.s.rename(None),
    lambda d: d[d.i > 2],
    lambda d: d.iloc[3:],
    lambda d: d.iloc[:61].f,
    lambda d: d.iloc[:121],
    lambda d: d[[]],
    lambda d: d.sort_values("id").set_index(["k", "g"]),
    lambda d: d.set_index("t").g.astype(pandas.CategoricalDtype([3, 2, 1])),
    lambda d: d.groupby("k")[["i", "f"]].agg(["min", "max"]),
    lambda d: d.i.astype("Int64").rename("Length: 122, dtype"),
    lambda d: d.assign(**{f"c{n}": d.i + n for n in range(90)}),
]
HOURS = pandas.Series(range(200), pandas.date_range("2024-01-01", periods=200, freq="h"), name="n")
OPTIONS = [
    {"display.max_columns": 20},
    {"display.max_columns": 0, "display.max_rows": 0},
    {"display.max_columns": 3, "display.max_rows": 7, "display.min_rows": None},
    {"display.max_columns": 1, "display.max_rows": 1, "display.show_dimensions": False},
    {"display.max_rows": None, "display.show_dimensions": True, "display.precision": 1},
]


class Counted(Source):
    """200 rows in batches of 7, with the only null in the middle."""

    def __init__(self, fails=False):
        self.reads, self.fails = [], fails

    def columns(self):
        return {"n": int, "gap": int, "flag": bool, "text": str}

    def accept(self, plan):
        return ScanPlan(plan.columns)

    def read(self, plan):
        self.reads.append(plan.columns)
        if self.fails:
            raise ValueError("row <b>7</b> is bad")
        gap = [None if n == 100 else n for n in range(200)]
        flag = [None if n is None else n > 5 for n in gap]
        rows = pa.table({"n": range(200), "gap": gap, "flag": flag, "text": ["<script>&"] * 200})
        yield from rows.select(plan.columns or rows.column_names).to_batches(7)


@pytest.fixture
def shell(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    shells = pytest.importorskip("IPython.core.interactiveshell")
    from traitlets.config import Config

    yield shells.InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
    shells.InteractiveShell.clear_instance()


def pair(body, table):
    theirs, ours = both(table)
    return call(body, pandas, theirs), call(body, pd, ours)


def assert_looks_alike(ours, theirs):
    assert str(ours) == repr(theirs)
    if theirs.ndim == 2:
        assert ours._repr_html_() == theirs._repr_html_()


@each(SHOWN)
def test_it_looks_as_in_pandas(body):
    for table in (MIXED, MIXED.iloc[:0], generated(300)):
        theirs, ours = pair(body, table)
        assert_looks_alike(ours, theirs)


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_the_display_options_count(options):
    with pandas.option_context(*[part for item in options.items() for part in item]):
        for body in (*SHOWN[:4], SHOWN[-1]):
            theirs, ours = pair(body, generated(130))
            assert_looks_alike(ours, theirs)


def test_a_large_frame_may_show_its_summary():
    frame = both(generated(300).rename(columns={"i": "<i>"}))[1]
    with pandas.option_context("display.large_repr", "info"):
        assert "300 entries" in str(frame)
        assert "&lt;i&gt;" in frame._repr_html_()
        assert "entries" not in str(frame[["id"]].iloc[:3])


def test_a_hidden_null_decides_the_dtype():
    frame = Counted().to_frame()
    for shown in (frame, frame.gap, frame.flag, frame.set_index("gap").n):
        assert_looks_alike(shown, shown.collect())
    assert "199.0" in f"{frame.gap}"


def test_a_notebook_shows_both_forms_from_one_run(shell):
    source = Counted()
    frame = source.to_frame().sort_values("n", ascending=False)
    assert repr(frame).startswith("<lazy") and not source.reads
    forms, _ = shell.display_formatter.format(frame)
    assert len(source.reads) == 1
    assert forms == shell.display_formatter.format(frame.collect())[0]
    assert "<script>" not in forms["text/html"]
    for ours, theirs in [(frame.n, frame.n.collect()), ([frame, 1], [frame.collect(), 1])]:
        assert shell.display_formatter.format(ours) == shell.display_formatter.format(theirs)


def test_only_the_columns_that_are_shown_are_read():
    source = Counted()
    with pandas.option_context("display.max_columns", 2):
        assert "[200 rows x 4 columns]" in str(source.to_frame())
    assert list(map(list, source.reads)) == [["n", "text"]]


def test_an_error_is_shown_once(shell, capsys):
    source = Counted(fails=True)
    forms, _ = shell.display_formatter.format(source.to_frame())
    assert "row <b>7</b> is bad" in forms["text/plain"]
    assert "row &lt;b&gt;7&lt;/b&gt; is bad" in forms["text/html"]
    assert len(source.reads) == 1 and capsys.readouterr() == ("", "")
    with pytest.raises(TamisError, match="is bad"):
        str(source.to_frame())


@pytest.mark.parametrize("jedi", [False, True])
@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("g.ga", "gap"),
        ('g["ga', "gap"),
        ("df.", "gap"),
        ('df["ga', "gap"),
        ("df.s", "style"),
        ("s.", "nbytes"),
        ("df.b", "boxplot"),
    ],
)
def test_completion_runs_nothing(shell, jedi, typed, offered):
    assert_offers_without_a_run(shell, jedi, typed, offered)


def assert_offers_without_a_run(shell, jedi, typed, offered):
    from IPython.core.completer import provisionalcompleter

    source = Counted()
    frame = source.to_frame()
    shell.user_ns.update(df=frame, s=frame.n, g=frame.groupby("flag"))
    shell.Completer.use_jedi = jedi
    with provisionalcompleter():
        found = [one.text.lstrip(".") for one in shell.Completer.completions(typed, len(typed))]
    assert any(one.endswith(offered) for one in found)
    assert not source.reads


def info_of(frame, **options):
    """Without the first line, which names the class."""
    frame.info(buf=(text := io.StringIO()), **options)
    return text.getvalue().partition("\n")[2]


def without_size(text):
    """Whether pandas' text has room for nulls depends on where it came from."""
    return re.sub(r"usage: [\d.]+", "", text)


@pytest.mark.parametrize("typed", ["df.index.", "df.dtypes.", "df.shape.", "s.index."])
def test_completing_after_a_property_runs_nothing(shell, typed):
    assert_offers_without_a_run(shell, True, typed, "")


test_info = cases(
    [
        lambda d: (info_of(d[["i", "f", "b", "t"]]), info_of(d.f), without_size(info_of(d))),
        lambda d: info_of(d, verbose=False, memory_usage=False),
        lambda d: info_of(d[["i", "t"]], max_cols=1, memory_usage="deep"),
        lambda d: info_of(d[["i", "t"]].set_index("t"), verbose=True, show_counts=False),
        lambda d: info_of(d.groupby(["k", "g"]).agg({"i": ["min", "max"]}), memory_usage=False),
        lambda d: (info_of(d[[]]), info_of(d.i, verbose=False), info_of(d.i, show_counts=False)),
    ]
)


@each([lambda d: d, lambda d: d.iloc[:4], lambda d: d[d != 100], lambda d: d.astype("category")])
def test_a_frequency_is_shown_if_every_label_fits_it(body):
    ours, theirs = body(pd.Series(HOURS)), body(HOURS)
    assert_looks_alike(ours, theirs)
    assert info_of(ours, memory_usage=False) == info_of(theirs, memory_usage=False)


test_sizes = cases(
    [
        lambda d: d[["i", "f", "b", "t"]].memory_usage(),
        lambda d: d[["i", "t"]].set_index("t").memory_usage(deep=True),
        lambda d: d[["i", "g"]].astype({"i": "Int64", "g": "int8"}).memory_usage(index=False),
        lambda d: (d.f.memory_usage(), d.b.nbytes, d.g.astype("category").nbytes),
        lambda d: d.t.dropna().dt.date.memory_usage(index=False, deep=True),
    ]
)


def test_the_size_of_text():
    text = "a,b\n" + "é,\nabc,x\n" * 40
    theirs, ours = pandas.read_csv(io.StringIO(text)), pd.read_csv(text.encode())
    pandas.testing.assert_series_equal(ours.memory_usage(), theirs.memory_usage())
    assert ours.a.astype("category").memory_usage() == theirs.a.astype("category").memory_usage()


test_formats = cases(
    [
        lambda d: (d.to_html(), d.to_html(columns=["s", "i"], index=False, na_rep="-")),
        lambda d: (d.to_string(columns=["f", "k"]), d.s.to_string(max_rows=4)),
        lambda d: (d[["i", "f"]].to_markdown(), d.f.to_markdown(index=False)),
        lambda d: (d[["i", "f"]].to_latex(float_format="%.1f"), d.i.to_latex()),
        lambda d: d[["i", "f"]].style.set_uuid("u").highlight_max().format(precision=1).to_html(),
        lambda d: (repr(d[d.b][["i", "k"]].to_records()), repr(d[["i"]].to_records(index=False))),
        lambda d: (d.axes, d[d.b].i.axes, d.k.array, d.f.array, str(type(d.f.array))),
    ],
    ["mixed", "empty"],
)


def test_attrs_pass_on_to_what_is_made_of_a_frame():
    def body(d):
        d.attrs["unit"] = ["kg"]
        some = d[d.b]
        d.attrs["late"] = True
        some.attrs["unit"].append("g")
        return d.attrs, some.attrs, d.i.attrs, d.head().attrs, d.groupby("g").i.sum().attrs

    theirs, ours = pair(body, MIXED)
    assert ours == theirs
