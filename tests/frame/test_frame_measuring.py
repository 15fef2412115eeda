"""What a frame tells of its plan and its run, and the limit on the disk that it uses."""

import json

import numpy as np
import pytest
import tamis.frame as pd
from tamis import TamisError

TEXT = b"a,b\n" + b"".join(b"%d,%d\n" % (n, n % 3) for n in range(100))


def test_a_profile_counts_the_rows_that_were_read():
    frame = pd.read_csv(TEXT)
    for result, rows in [(frame[frame.a > 89], 10), (frame.groupby("b").sum(), 3)]:
        profile = result.profile()
        assert (profile.rows_scanned, profile.rows_returned, profile.fallbacks) == (100, rows, ())


def test_the_plan_as_json():
    frame = pd.read_csv(TEXT)
    plans = json.loads(frame[frame.a > 89].groupby("b").sum().explain("json"))
    assert list(plans) == ["logical", "optimized", "physical"]
    [scan] = [node for node in plans["physical"] if node["step"].startswith("Fused scan")]
    assert {"step": "filter", "detail": "a > 89", "children": []} in scan["children"]


@pytest.mark.parametrize(
    "compute", [lambda d: d.sort_values("a"), lambda d: d.groupby("a", sort=False).size()]
)
def test_a_query_stays_within_its_disk(compute, tmp_path):
    table = pd.DataFrame({"a": np.random.default_rng(0).random(600_000)}).to_arrow()

    def rows(size):
        limits = {"memory_limit": "8MB", "max_temp_directory_size": size}
        with pd.connect(temp_directory=tmp_path, **limits) as session:
            return compute(session.from_arrow(table)).profile().rows_returned

    assert rows("200MB") == len(table)
    with pytest.raises(TamisError, match="more disk than max_temp_directory_size"):
        rows("100KB")
    assert not list(tmp_path.iterdir())
