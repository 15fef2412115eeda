"""`eval` and `query`."""

import pytest
import tamis.frame as tf
from parity import MIXED, both, cases

LIMIT = 2

pytestmark = pytest.mark.filterwarnings("ignore:The inplace keyword")


def changed(frame, method, text):
    assert getattr(frame, method)(text, inplace=True) is None
    return frame


test_expressions = cases(
    [
        lambda d: d.eval("i * 2 + f"),
        lambda d: d.eval("i > @LIMIT and not b"),
        lambda d: d.eval("z = i / g"),
        lambda d: d.eval("i = i + 1\n\nz = i * 2"),
        lambda d: d.rename(columns={"i": "a b"}).eval("z = `a b` - 1"),
        lambda d: d.eval("z = abs(i) + sqrt(g)"),
        lambda d: d.eval("i + @n", local_dict={"n": 3}),
        lambda d: d.eval("i + n", resolvers=[{"n": 3}]),
        lambda d: changed(d, "eval", "z = i - g"),
        lambda d: changed(d, "query", "i > g"),
        lambda d: d.query("ilevel_0 > 3"),
        lambda d: d.query("s.str[:1] == 'A'"),
        lambda d, pd: pd.eval("d.i + d['g'] * LIMIT"),
        lambda d, pd: pd.eval("a + a > 2", local_dict={"a": d[["i", "f"]]}),
        lambda d, pd: pd.eval("z = d.i * 2", target=d),
    ]
)


def test_an_assignment_leaves_the_frame_as_it_was():
    frame = both(MIXED)[1]
    frame.eval("z = i")
    assert "z" not in frame.columns


def test_misuses():
    frame = both(MIXED)[1]
    with pytest.raises(ValueError, match="no assignment"):
        frame.eval("i + 1", inplace=True)
    with pytest.raises(ValueError, match="Multi-line"):
        frame.eval("z = i\ni + 1")
    with pytest.raises(ValueError, match="target"):
        tf.eval("z = 1")
