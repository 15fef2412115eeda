"""An assignment changes what it changes in pandas, or raises. None is lost."""

import numpy as np
import pandas
import pytest
import tamis.frame
from parity import MIXED, assert_same, both, computed
from tamis.frame import UnsupportedOperationError


def result_of(script, table):
    """What a script leaves in `result`, given the table as `d`."""
    names = {"d": table.copy(), "np": np, "pandas": pandas, "computed": computed}
    exec(script, names)
    return names["result"]


@pytest.mark.parametrize(
    "script",
    [
        "result = d[['i', 'f']]\nfor one in [result]: one *= 2",
        "result = d.f; alias = result; alias += d.i.iloc[3:]",
        "result = d[d.b].f; result -= d.i",
        "result = d.b; alias = result; alias |= d.i > 5",
        "s = d.i; s += 1; result = d",
        "g = d.groupby('g'); d['i'] *= 2; d['n'] = g.i.cumsum(); result = g.n.max(), g.i.sum()",
        "g = d.groupby('g'); d['g'] = 0; result = g.sum(numeric_only=True)",
        "result = d.s.str.split('-'); result.name = 'x'; result = result.str[0].astype(str)",
        "s = d.s; result = s.str.split('-'); s[d.b] = 'x'; result = result.str[0].astype(str)",
        "frames = {'a': d}; frames['a']['x'] = 1; frames['a'].loc[d.b, 'i'] = 0; result = d",
        "def put(frame): frame['x'] = 1; return frame\nresult = put(d.copy())",
        "d.loc[d.b, ['i', 'g']] = (1, 2); result = d",
        "result = np.array(d.i); result[0] = 9",
        "result = np.array(d[['f']]).ravel(); result[0] = 9",
        "result = computed(d[['i', 'g', 't']]); result.loc[0, 'i'] = 9; result.iloc[1, 1] = 9",
        "result = d.i.head(); result[0] = 9",
        "result = d.i.unique(); result.sort()",
        "a = np.arange(len(d)); d['x'] = a; a[0] = 9; result = d",
        "a = np.arange(3); result = type(d)({'a': a}); a[0] = 9",
        "result = type(d)(columns=['i']); result['i'] = d[d.b].i",
        "result = type(d)(); result[['x', 'y']] = d[d.b][['i', 'f']]",
        "result = type(d)(); result.insert(0, 'x', d[d.b].i)",
    ],
)
def test_assignments_that_work(script):
    table, frame = both(MIXED)
    assert_same(result_of(script, frame), result_of(script, table))


@pytest.mark.parametrize(
    "statement",
    [
        "d['i'][d.b] = 0",
        "d.i[d.b] += 1",
        "d[d.b]['i'] = 0",
        "d.i.loc[d.b] = 0",
        "d.loc[d.b].loc[:, 'i'] = 0",
        "d.new = 1",
        "s = d.set_index('k').i; s.absent = 1",
        "d.s.str.upper = 1",
        "d.t.dt.zone = 'UTC'",
        "d.groupby('k').sort = False",
        "d.i.rolling(2).window = 3",
        "d.loc.axis = 1",
    ],
)
def test_assignments_that_are_refused(statement):
    with pytest.raises(UnsupportedOperationError):
        result_of(statement, both(MIXED)[1])


@pytest.mark.parametrize(
    "script",
    [
        "d.index = [1, 2]",
        "d.index = d[d.b].id",
        "d.index.names = ['a', 'b']",
        "d.columns = ['a']",
        "result = computed(d.k.astype('category').fillna('typo'))",
        "result = d.k.astype('category').replace('a', 'typo').value_counts()",
        "result = d.k.astype('category').where(d.b, d.s).nunique()",
        "d['k'] = d.k.astype('category'); d.loc[d.b, 'k'] = 'typo'",
        "result = d.f[d.f.isna()].idxmax()",
        "result = d.f.iloc[:0].idxmin()",
        "result = d[d.f.isna()][['i', 'f']].idxmax()",
        "result = computed(d.groupby('id').f.idxmax())",
    ],
)
def test_mistakes_are_errors_as_in_pandas(script):
    for table in both(MIXED):
        with pytest.raises((ValueError, TypeError)):
            result_of(script, table)


@pytest.mark.parametrize("mask", ["d[d.b].i > 0", "d.head().i > 0"])
def test_a_mask_must_have_every_label(mask):
    table, frame = both(MIXED)
    with pytest.raises(pandas.errors.IndexingError):
        result_of(f"result = d.loc[{mask}]", table)
    with pytest.raises(ValueError, match="lacks some labels"):
        result_of(f"result = d.loc[{mask}]", frame).collect()


def test_a_frame_that_is_only_an_attribute_takes_assignments():
    holder = type("Holder", (), {})()
    holder.frame = tamis.frame.DataFrame({"a": [1]})
    holder.frame["b"] = 2
    holder.frame.__setitem__("c", 3)
    assert holder.frame.to_dict("records") == [{"a": 1, "b": 2, "c": 3}]
