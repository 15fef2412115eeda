"""Decimals as SQLite's floats, which plain SQL compares and sums as numbers.

Each decimal of at most 15 significant digits has a float of its own, and so reads back exactly.
"""

from __future__ import annotations

import pyarrow as pa
import pyarrow.compute as pc

from tamis.connectors.sql import values

_DIGITS = 15
#: The greatest scale whose power of ten is exactly a float.
_EXACT_SCALE = 22


def _is_short(floats: pa.Array, scale: int) -> bool:
    """Whether each is small enough that its digits, without their point, are exactly a float."""
    largest = pc.max(pc.abs(floats)).as_py() or 0
    return scale <= _EXACT_SCALE and bool(largest < 10.0 ** (_DIGITS - scale))


def as_floats(decimals: pa.Array) -> pa.Array:
    kind = decimals.type
    if kind.bit_width == 128 and _is_short(decimals.cast(pa.float64()), kind.scale):
        # Arrow's own cast may be off by a bit. One division of exact numbers is not.
        unscaled = decimals.view(pa.decimal128(kind.precision, 0)).cast(pa.int64())
        return pc.divide(unscaled.cast(pa.float64()), 10.0**kind.scale)
    texts = decimals.cast(values.TEXT)
    digits = pc.utf8_trim(pc.replace_substring_regex(texts, r"E.*|\D", ""), "0")
    if pc.any(pc.greater(pc.utf8_length(digits), _DIGITS)).as_py():
        raise values.Refusal(
            f"SQLite's numbers keep {_DIGITS} significant digits",
            hint="to keep every digit, make it a column of text, by a cast to str with CastTypes",
        )
    return texts.cast(pa.float64())


def from_floats(floats: pa.Array, kind: pa.DataType) -> pa.Array:
    if kind.bit_width == 128 and _is_short(floats, kind.scale):
        unscaled = pc.round(pc.multiply(floats, 10.0**kind.scale))
        if pc.divide(unscaled, 10.0**kind.scale).equals(floats):
            decimals = unscaled.cast(pa.int64()).cast(pa.decimal128(38, 0)).view(kind)
            decimals.validate(full=True)
            return decimals
    return values.decoded(floats, kind)


def misfit_test(kind: pa.DataType) -> str:
    """SQL that finds a value which `kind` cannot hold, such as another program may have computed.

    Among very large values one may get by, and is then a bad record.
    """
    scale = kind.scale
    test = f"typeof({{0}}) NOT IN ('real', 'null') OR abs({{0}}) >= 1e{kind.precision - scale}"
    if scale > _EXACT_SCALE:
        return test
    is_finer = f"round({{0}} * 1e{scale}) / 1e{scale} <> {{0}}"
    return f"{test} OR {is_finer} AND abs({{0}}) < 1e{_DIGITS - scale}"
