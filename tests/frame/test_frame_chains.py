"""Seeded random chains of operations give pandas' answers.

Each step keeps the columns id, k, g, i, f and b, so any step can follow any other.
"""

import random

import pytest
from parity import check, load, put_where

STEPS = [
    "d[d.f > {n} / 4]",
    "d[(d.k != 'a') | d.b]",
    "d[~d.i.isin([{n}, 3])]",
    "d.dropna(subset=['k'])",
    "d.assign(i=d.i % 7 - {n})",
    "d.assign(f=d.f * 2 + d.i, b=d.f > d.g)",
    "d.assign(f=d.f.fillna({n}).clip(-4, 40))",
    "d.assign(k=d.k.str.lower().where(d.i != {n}))",
    "d.rename(columns={{'i': 'id', 'id': 'i'}})",
    "put_where(d.copy(), d.g == {n}, 'f', 0.5)",
    "d.sort_values('f', ascending={flag}, kind='stable')",
    "d.sort_values(['k', 'g'], ascending=[{flag}, True], na_position='first')",
    "d.iloc[{n}:]",
    "d.iloc[: 8 + 20 * {n}]",
    "d.drop_duplicates(['k', 'i'], keep='first' if {flag} else 'last')",
    "d.assign(i=d.i.cumsum())",
    "d.assign(f=d.f.shift({n} - 2))",
    "d.assign(f=d.f.rank(ascending={flag}))",
    "d.assign(f=d.f.rolling(2 + {n}, min_periods=1).max())",
    "d.assign(f=d.groupby('k').f.transform('sum'))",
    "d.assign(i=d.groupby('g').i.cumsum())",
    "d.groupby('g').head(2 + {n})",
    "d.groupby(['k', 'g', 'b'], as_index=False, sort={flag}, dropna=False)"
    ".agg(id=('id', 'first'), i=('i', 'sum'), f=('f', 'max'))",
    "d.merge(e[['k', 'n']], on='k', how='left').drop(columns='n')",
    "d.drop(columns='f').merge(e[['g', 'f']], on='g', how='left', sort={flag})",
    "pd.concat([d[d.b], d.iloc[:5]], ignore_index=True)",
    "d.set_index('k').reset_index()",
    "d.drop(index=d.sort_values('i', kind='stable').head({n}).index)",
    "d.loc[d[d.b].index]",
    "d.sample(frac=0.8, random_state={n})",
    "d.nlargest(8 + {n}, 'i')",
    "d.sort_index(ascending={flag}, kind='stable')",
    "d.groupby('b').tail(4 + {n})",
    "d.assign(f=d.f.sort_values(kind='stable').cumsum())",
    "d.assign(f=d.f.tail(5 + {n}))",
    "d.assign(f=d.f.iloc[{n}:] - d.g)",
    "pd.concat([d.tail(2), d.iloc[:-2]])",
    "d.drop(columns='f').join(d[d.b].f)",
]


@pytest.mark.parametrize("seed", range(80))
def test_chain(seed, request):
    rng = random.Random(seed)
    steps = [
        step.format(n=rng.randrange(4), flag=rng.random() < 0.5)
        for step in rng.choices(STEPS, k=rng.randint(3, 7))
    ]
    print(*steps, sep="\n")

    def body(pd, d, e):
        d = d.drop(columns=["s", "t"])
        for step in steps:
            d = eval(step, {"pd": pd, "d": d, "e": e, "put_where": put_where})
        return d

    check(body, *load("csv" if seed % 2 else "mixed", request))
