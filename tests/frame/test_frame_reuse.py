"""Seeded random programs that reuse earlier frames give pandas' answers at every asking.

Each step makes a frame with the columns id, k, g, i and f out of any two earlier ones, `d` and `e`.
"""

import os
import random

import pandas
import pytest
import tamis.frame
from parity import assert_same, generated

TABLE = generated(400)[["id", "k", "g", "i", "f"]]
MOST_ROWS = 5_000

STEPS = [
    "d[d.f > {n} / 4]",
    "d[d.i > d.i.mean()]",
    "d[d.i.isin(e.i.head(9))]",
    "d[d.f >= d.groupby('{key}').f.transform('median')]",
    "d[d.duplicated(['k', 'i'], keep=False)]",
    "d.sort_values('{value}', ascending={flag}, kind='stable')",
    "d.sort_values(['k', 'g'], ascending=[{flag}, True], na_position='first')",
    "d.sort_values('{value}', ascending={flag}, kind='stable').head(2 + 9 * {n})",
    "d.nlargest(3 + {n}, 'i')",
    "d.iloc[{n} : 90]",
    "d.tail(70)",
    "d.drop_duplicates(['{key}', 'f'], keep='first' if {flag} else 'last')",
    "d[['k', 'g']].drop_duplicates().assign(id=1, i={n}, f=0.5)",
    "d.assign(f=d.f - e.f.max(), i=d.i + e.g.nunique())",
    "d.assign(f=d.f.{window}, i=d.i.{window})",
    "d.assign(f=d.f.rolling(2 + {n}, min_periods=1).sum() + d.i.shift(-1))",
    "d.assign(f=d.groupby('{key}').f.{window}, id=d.groupby('g').id.{window})",
    "d.assign(f=d.groupby(['k', 'g'], dropna={flag}).f.{window} + d.f.{window})",
    "d.assign(i=d.groupby('{key}').f.transform('{total}'), f=d.groupby('g').i.transform('max'))",
    "d.assign(id=d.groupby('g').cumcount(ascending={flag}))",
    "d.groupby('{key}').head(9 + {n})",
    "d.groupby(['k', 'g', 'i'], as_index=False, sort={flag}, dropna={n} > 1)"
    ".agg(id=('id', '{total}'), f=('f', '{total}'))",
    "d.groupby(['k', 'g'], as_index=False, sort={flag}).i.nunique().assign(id=1, f=0.5)",
    "d[['id', 'k', 'i']].merge(e[['id', 'g', 'f']], on='id', how='{how}', sort={flag})",
    "d[['id', 'k', 'i']].merge(e[['k', 'i', 'g', 'f']], on=['k', 'i'], how='{how}', sort={flag})",
    "d[['id', 'k', 'f']].merge(e[['f', 'g', 'i']].head(20), on='f', how='{how}')",
    "d[['id', 'k']].head(30).merge(e[['g', 'i', 'f']].tail(4), how='cross')",
    "d[['id', 'k', 'i']].merge(e[['id', 'g', 'f']], on='id', how='{how}')"
    ".groupby(['k', 'g'], as_index=False, dropna={flag})"
    ".agg(id=('id', 'size'), i=('i', '{total}'), f=('f', 'sum'))",
    "pd.concat([d, e.head(50), d[d.g == 1]], ignore_index=True)",
    "d.assign(k=(d.k + '-c').str.split('-'))"
    ".explode('k', ignore_index=True).astype({{'k': 'str'}})",
]
CHOICES = {
    "n": range(4),
    "flag": [True, False],
    "key": ["k", "g", "i"],
    "value": ["k", "g", "i", "f"],
    "how": ["inner", "left", "right", "outer"],
    "total": ["sum", "min", "median", "first", "last", "nunique", "count"],
    "window": [
        *("cumsum()", "cummax()", "shift(2)", "shift(-3)", "diff()", "ffill()", "bfill()"),
        *("rank()", "rank(method='dense', ascending=False)", "rank(method='max', pct=True)"),
    ],
}


def read(library, path):
    if path.suffix == ".jsonl":
        return library.read_json(path, lines=True)
    return library.read_csv(path) if path.suffix == ".csv" else library.read_parquet(path)


def written(path):
    if path.suffix == ".jsonl":
        TABLE.to_json(path, orient="records", lines=True)
    elif path.suffix == ".csv":
        TABLE.to_csv(path, index=False)
    else:
        TABLE.to_parquet(path, row_group_size=70)
    # A small file that has only just been written would be held in memory.
    os.utime(path, (0, 0))
    return path


@pytest.mark.filterwarnings("ignore:You are merging on int and float")
@pytest.mark.parametrize("seed", range(60))
def test_program(seed, tmp_path, tuning):
    rng = random.Random(seed)
    tuning(block_size=512, run_size=1024)
    path = written(tmp_path / rng.choice(["in.csv", "in.jsonl", "in.parquet"]))
    session = tamis.frame.connect(memory_limit="1MB" if seed % 2 else None)
    tables, frames = [TABLE], [read(session, path)]
    for template in rng.choices(STEPS, k=rng.randint(2, 5)):
        step = template.format(**{name: rng.choice(among) for name, among in CHOICES.items()})
        d, e = rng.choice([-1, -1, rng.randrange(len(tables))]), rng.randrange(len(tables))
        table = eval(step, {"pd": pandas, "d": tables[d], "e": tables[e]})
        if 0 < len(table) <= MOST_ROWS:
            print(f"d = frame {d}, e = frame {e}: {step}")
            tables.append(table)
            frames.append(eval(step, {"pd": tamis.frame, "d": frames[d], "e": frames[e]}))

    # Whether a column has nulls, and so is of floats, is not under test.
    floats = dict.fromkeys(["id", "g", "i", "f"], float)
    for _ in range(3):
        assert_same(frames[-1].astype(floats), tables[-1].astype(floats))
    assert len(frames[-1]) == len(tables[-1])
