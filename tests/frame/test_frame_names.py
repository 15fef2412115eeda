"""Names that hold no table are pandas' own."""

import numpy as np
import pandas
import pytest
import tamis.frame as pd
from parity import MIXED, both, check, each


@pytest.mark.parametrize(
    "name", ["Index", "date_range", "Grouper", "offsets", "api", "__version__"]
)
def test_a_name_is_pandas_own_and_completes(name):
    assert getattr(pd, name) is getattr(pandas, name)
    assert name in dir(pd)


def test_errors():
    assert pd.errors.SpecificationError is pandas.errors.SpecificationError
    with pytest.raises(pd.errors.ParserError):
        pd.read_csv(b'a,b\n1,"2\n').collect()


def test_options():
    with pd.option_context("display.max_rows", 3, "fallback", "pandas"):
        assert pandas.get_option("display.max_rows") == pd.options.display.max_rows == 3
        assert pd.get_option("fallback") == "pandas"
    assert (pd.get_option("display.max_rows"), pd.get_option("fallback")) == (60, None)
    pd.set_option({"fallback_limit": "1GB"})
    pd.reset_option("fallback_limit")
    assert pd.get_option("fallback_limit") == "256MB"
    with pytest.raises(ValueError, match="fallback"):
        pd.set_option("fallback", "polars")


@pytest.mark.skipif(not hasattr(pandas, "col"), reason="it came with pandas 3")
@each(
    [
        lambda pd, d: d.assign(n=1 - pd.col("i") * pd.col("g"), m=-pd.col("n")),
        lambda pd, d: d.assign(n=pd.col("s").str.upper().str[:2], year=pd.col("t").dt.year),
        lambda pd, d: d.assign(n=np.sqrt(pd.col("g")) - pd.col("f").fillna(pd.col("i")).mean()),
        lambda pd, d: d.loc[(pd.col("i") > 0) & ~pd.col("b")],
        lambda pd, d: d[pd.col("k") == "a"],
    ]
)
def test_col(body):
    check(body, *both(MIXED))


def test_times_of_day_have_nat_for_null():
    assert both(MIXED)[1].t.dt.time.tolist()[2] is pandas.NaT
