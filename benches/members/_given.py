"""The tables and files that a case can ask for."""

import inspect
from functools import cache, cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from inputs import MB
from members import Body

_ROW_BYTES = 105
_KEYS = 1000


@cache
def _tables(size: float) -> tuple[pd.DataFrame, pd.DataFrame]:
    """About `size` MB in which every value is drawn anew, and a row for each of its keys."""
    rows = max(8, round(size * MB / _ROW_BYTES))
    keys, rng = min(_KEYS, rows // 2), np.random.default_rng(0)
    names = pa.array([f"key{n}" for n in range(keys)])

    def digits() -> pa.Array:
        return pa.array(rng.integers(10**5, 10**6, rows)).cast(pa.string())

    text = pc.binary_join_element_wise(digits(), " Ab-", digits(), " z", "")
    seconds = rng.integers(1, 60, rows).cumsum().astype("timedelta64[s]")
    large = {
        "id": rng.permutation(rows),
        "k": names.take(rng.integers(0, keys, rows)),
        "c": pa.array(["north", "south", "east", "west", "centre"]).take(rng.integers(0, 5, rows)),
        "g": rng.integers(0, min(100, keys), rows),
        "i": rng.integers(-1000, 1000, rows),
        "x": rng.lognormal(size=rows),
        "f": pa.array(rng.normal(0, 100, rows), mask=rng.random(rows) < 0.1),
        "b": rng.random(rows) < 0.5,
        "s": pc.if_else(rng.random(rows) < 0.95, text, None),
        "t": np.datetime64("2020-01-01", "us") + seconds,
    }
    small = {"k": names, "n": rng.integers(0, 1000, keys)}
    return pa.table(large).to_pandas(), pa.table(small).to_pandas()


class Given:
    """What one library is given. A case's parameters are the names of these attributes.

    `d` has the columns `id` (unique, shuffled), `k` (1,000 keys of text), `c` (5 of them), `g` (100
    integers), `i` (integers), `x` (positive floats), `f` (floats with nulls), `b` (booleans), `s`
    (text with nulls) and `t` (times that rise). `e` has each `k` once, with an integer `n`.
    """

    def __init__(self, library: ModuleType, size: float, folder: Path) -> None:
        self.pd = self.pl = library
        # `d` as pandas' own, whichever the library.
        self.table, self._small = _tables(size)
        # A folder to write in.
        self.tmp = folder

    def arguments(self, body: Body) -> dict[str, Any]:
        return {name: getattr(self, name) for name in inspect.signature(body).parameters}

    @property
    def d(self) -> Any:
        return self._copy(self._frames[0])

    @property
    def e(self) -> Any:
        return self._copy(self._frames[1])

    @cached_property
    def arrays(self) -> dict[str, Any]:
        """The columns of `d` that are not text, as numpy's arrays."""
        return {name: one.to_numpy() for name, one in self.table.items() if one.dtype != "str"}

    @cached_property
    def records(self) -> list[dict[str, Any]]:
        return self.table.drop(columns="t").to_dict("records")

    @property
    def csv(self) -> Path:
        return self._file("to_csv", "given.csv", index=False)

    @property
    def jsonl(self) -> Path:
        return self._file("to_json", "given.jsonl", orient="records", lines=True, date_format="iso")

    @property
    def parquet(self) -> Path:
        return self._file("to_parquet", "given.parquet")

    @cached_property
    def _frames(self) -> list[Any]:
        convert = pd.DataFrame if self.pd is pd else self.pd.from_pandas
        return [convert(self.table), convert(self._small)]

    def _copy(self, frame: Any) -> Any:
        """A case may change its frame, and must gain nothing from an earlier call."""
        return frame.clone() if self.pl.__name__ == "polars" else frame.copy(deep=False)

    def _file(self, writer: str, name: str, **options: Any) -> Path:
        if not (path := self.tmp / name).exists():
            getattr(self.table, writer)(path, **options)
        return path
