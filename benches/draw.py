"""Random columns of text, drawn many rows at a time so that large inputs are quick to make."""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any
from zlib import crc32

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

type Column = pa.StringArray

_FIRST_ID = 10**8
_MOST_CELLS = 2_000_000


def join(*parts: Column | str) -> Column:
    """Each row's parts end to end, or null if one of them is."""
    return pc.binary_join_element_wise(*parts, "")


def text(numbers: Any, width: int = 0) -> Column:
    """Numbers in their shortest spelling, with zeros before them up to `width`."""
    return pc.ascii_lpad(pa.array(numbers).cast(pa.string()), width, "0")


def fixed(numbers: Any, places: int) -> Column:
    """Floats with this many decimals. NaN gives null."""
    missing = np.isnan(numbers)
    units = np.rint(np.nan_to_num(numbers) * 10**places).astype(np.int64)
    whole, fraction = divmod(abs(units), 10**places)
    sign = pc.if_else(pa.array(units < 0, mask=missing), "-", "")
    return join(sign, text(whole), ".", text(fraction, places))


def grouped(numbers: Any) -> Column:
    """Floats with two decimals and commas between the thousands."""
    column = fixed(numbers, 2)
    while (more := pc.replace_substring_regex(column, r"(\d)(\d{3}[,.])", r"\1,\2")) != column:
        column = more
    return column


def runs(items: Column, lengths: Any, separator: str = "") -> Column:
    """Joins each run of neighbouring items into one value."""
    offsets = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
    return pc.binary_join(pa.ListArray.from_arrays(offsets, items), separator)


class Draw:
    """One batch of rows. Each call gives a new column, whose values are independent."""

    # A shape reaches these through its batch, and so does not import numpy and pyarrow.
    join, text, fixed, grouped = map(staticmethod, (join, text, fixed, grouped))

    def __init__(self, rng: np.random.Generator, before: int, rows: int) -> None:
        self.rng, self.before, self.rows = rng, before, rows

    def ids(self) -> Column:
        return text(_FIRST_ID + self.before + np.arange(self.rows))

    def numbers(self, distribution: str, *parameters: Any) -> Any:
        """From one of numpy's distributions, such as `uniform` or `integers`."""
        return getattr(self.rng, distribution)(*parameters, size=self.rows)

    def integer(self, least: int, below: Any, width: int = 0) -> Column:
        return text(self.numbers("integers", least, below), width)

    def hex(self, digits: int) -> Column:
        drawn = self.rng.bytes(self.rows * digits).hex().encode()
        return pa.array(np.frombuffer(drawn, f"S{digits}", self.rows)).cast(pa.string())

    def choice(self, values: Sequence[str]) -> Column:
        return pa.array(values).take(self.numbers("integers", len(values)))

    def several(self, values: Sequence[str], least: int, most: Any, between: str = " ") -> Column:
        lengths = self.numbers("integers", least, most + 1)
        items = pa.array(values).take(self.rng.integers(len(values), size=lengths.sum()))
        return runs(items, lengths, between)

    def chance(self, share: float) -> Any:
        """Readers order columns by first appearance, so this always holds in the first row."""
        holds = self.numbers("random") < share
        holds[0] |= not self.before
        return holds

    def where(self, holds: Any, then: Column, otherwise: Column | str | None = None) -> Column:
        return pc.if_else(holds, then, otherwise)

    def maybe(self, share: float, column: Column) -> Column:
        return self.where(self.chance(share), column)

    def one_of(self, *columns: Column) -> Column:
        return pc.choose(self.numbers("integers", len(columns)), *columns)


def batches(seed: str, columns: int = 1) -> Iterator[Draw]:
    """Without end. They start small, for small inputs, and each is a multiple of 100 rows."""
    rng, before = np.random.default_rng(crc32(seed.encode())), 0
    for number in count():
        rows = 100 * min(2 ** min(number, 8), _MOST_CELLS // columns // 100)
        yield Draw(rng, before, rows)
        before += rows
