"""A frame that ends in Arrow needs neither numpy nor pandas."""

import subprocess
import sys

SCRIPT = """
import sys


class Absent:
    def find_spec(self, name, path=None, target=None):
        if name.partition(".")[0] in ("numpy", "pandas"):
            raise ModuleNotFoundError(name, name=name)


sys.meta_path.insert(0, Absent())
import tamis.frame as pd

sales = pd.read_csv(b"k,x\\na,1\\nb,2\\na,3\\nc,-4\\n")
names = pd.read_csv(b"k,name\\na,first\\nb,second\\n")
kept = sales[sales.x > 0].query("abs(x) < inf").assign(y=lambda d: d.x * 2)
totals = kept.groupby("k", as_index=False).agg(total=("y", "sum"))
best = totals.merge(names, on="k").sort_values("total", ascending=False).limit(1)
assert best.to_arrow().to_pylist() == [{"k": "a", "total": 8, "name": "first"}]
for asked in ("max", {"x": "max"}, {"x": ["min", "max"]}, ["size"]):
    assert kept.groupby("k").agg(asked).to_arrow().num_rows == 2
"""


def test_a_query_runs_without_numpy_and_pandas():
    run = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
