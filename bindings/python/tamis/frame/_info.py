"""`info` and `memory_usage`, which tell of the frame that `collect()` would give."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tamis._display import width_of
from tamis.frame import _run
from tamis.frame._plan import Plan
from tamis.frame._survey import Survey, Tally

if TYPE_CHECKING:
    import pandas as pd

#: The bytes of an offset, with which Arrow finds the start of each text.
_OFFSET = 8


def memory_usage(plan: Plan, index: bool, deep: bool) -> list[int]:
    """The bytes of the index, if it is asked for, and of each column."""
    plan = plan.renumbered(not index)
    found = Survey(plan, 1)
    return [_index_bytes(plan, found, deep)] * index + _column_bytes(plan, found, deep)


def _bytes(sample: pd.Series | pd.Index, tally: Tally, length: int, deep: bool) -> int | None:
    """None if only the values themselves can tell."""
    import numpy as np
    import pandas as pd

    dtype = sample.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return int(sample.array.codes.itemsize * length) + _category_bytes(dtype.categories, deep)
    if _is_in_arrow(dtype):
        return _text_bytes(tally.text_bytes, length, has_mask=tally.nulls > 0)
    if deep and dtype in (np.dtype(object), "string"):
        return None
    return int(sample.array[:1].nbytes) * length


def _is_in_arrow(dtype: Any) -> bool:
    import pandas as pd

    return isinstance(dtype, pd.StringDtype) and dtype.storage == "pyarrow"


def _text_bytes(of_text: int, count: int, has_mask: bool) -> int:
    """A mask has a bit for each value, which tells whether it is null."""
    return of_text + _OFFSET * count + (math.ceil(count / 8) if has_mask else 0)


def _category_bytes(categories: pd.Index, deep: bool) -> int:
    """Of categories as `astype` finds them. Ours have been searched, and hold a hash table too."""
    import pandas as pd

    if _is_in_arrow(categories.dtype):
        return _text_bytes(len("".join(categories).encode()), len(categories), has_mask=True)
    return int(pd.Index(categories.array, categories.dtype).memory_usage(deep))


def _column_bytes(plan: Plan, found: Survey, deep: bool) -> list[int]:
    sizes = {
        at: _bytes(sample, tally, found.length, deep)
        for at, ((_, sample), tally) in enumerate(
            zip(found.ends.items(), found.columns, strict=True)
        )
    }
    if unknown := [at for at, size in sizes.items() if size is None]:
        objects = _run.to_pandas(plan.renumbered().with_columns(plan.columns[at] for at in unknown))
        sizes.update(zip(unknown, objects.memory_usage(index=False, deep=True), strict=True))
    return [size or 0 for size in sizes.values()]


def _index_bytes(plan: Plan, found: Survey, deep: bool) -> int:
    import pandas as pd

    if not found.levels:
        return int(pd.RangeIndex(found.length).memory_usage(deep))
    index = found.ends.index
    is_flat = not isinstance(index, pd.MultiIndex)
    size = _bytes(index, found.levels[0], found.length, deep) if is_flat else None
    return int(_run.row_index(plan).memory_usage(deep)) if size is None else size


def of_frame(
    plan: Plan,
    verbose: bool | None = None,
    max_cols: int | None = None,
    memory: bool | str | None = None,
    show_counts: bool | None = None,
) -> str:
    import pandas as pd

    found = Survey(plan, 1)
    lines, columns = _opening("DataFrame", found), found.ends.columns
    if columns.empty:
        return "\n".join([*lines, "Empty DataFrame\n"])
    max_cols = pd.get_option("display.max_info_columns") if max_cols is None else max_cols
    is_narrow = len(columns) <= max_cols
    if show_counts is None:
        show_counts = is_narrow and found.length <= pd.get_option("display.max_info_rows")
    if is_narrow if verbose is None else verbose:
        names = {" # ": [f" {at}" for at in range(len(columns))], "Column": map(_plain, columns)}
        lines.append(f"Data columns (total {len(columns)} columns):")
        lines += _table({**names, **_facts(found, show_counts)})
    else:
        lines.append(_span("Columns", columns, len(columns)))
    return "\n".join(lines + _closing(plan, found, memory))


def of_series(plan: Plan, verbose: bool | None, memory: bool | str | None, counts: bool) -> str:
    found = Survey(plan, 1)
    lines = _opening("Series", found)
    if verbose is None or verbose:
        lines += [f"Series name: {plan.columns[0].label}", *_table(_facts(found, counts))]
    return "\n".join(lines + _closing(plan, found, memory))


def _opening(kind: str, found: Survey) -> list[str]:
    index = found.ends.index
    name = type(index).__name__ if found.levels else "RangeIndex"
    lines = [f"<class 'tamis.frame.{kind}'>", _span(name, index, found.length)]
    return [*lines, f"Freq: {found.freq}"] if found.freq else lines


def _span(name: str, ends: pd.Index, length: int) -> str:
    import pandas as pd

    if not length:
        return f"{name}: 0 entries"
    outer = ends[[0, -1]]
    # As text, times lose an hour of midnight if both have it.
    outer = outer.astype(str) if isinstance(ends, pd.DatetimeIndex) else outer
    return f"{name}: {length} entries, {outer[0]} to {outer[1]}"


def _plain(label: Any) -> str:
    """A label of several levels is shown without quotes."""
    return f"({', '.join(map(_plain, label))})" if isinstance(label, tuple) else str(label)


def _facts(found: Survey, with_counts: bool) -> dict[str, Any]:
    counts = [f"{found.length - tally.nulls} non-null" for tally in found.columns]
    dtypes = {"Dtype": map(str, found.ends.dtypes)}
    return {"Non-Null Count": counts, **dtypes} if with_counts else dtypes


def _table(columns: dict[str, Any]) -> list[str]:
    def padded(cells: Sequence[str]) -> list[str]:
        width = max(map(width_of, cells))
        return [cell + " " * (width - width_of(cell)) for cell in cells]

    filled = [padded([title, "-" * len(title), *cells]) for title, cells in columns.items()]
    return list(map("  ".join, zip(*filled, strict=True)))


def _closing(plan: Plan, found: Survey, memory: bool | str | None) -> list[str]:
    import pandas as pd

    kinds = Counter(dtype.name for dtype in found.ends.dtypes)
    lines = [f"dtypes: {', '.join(f'{name}({kinds[name]})' for name in sorted(kinds))}"]
    if memory is None:
        memory = pd.get_option("display.memory_usage")
    if not memory:
        return lines
    deep, index = memory == "deep", found.ends.index
    size: float = _index_bytes(plan, found, deep) + sum(_column_bytes(plan, found, deep))
    of_labels = (index.get_level_values(n).dtype.name for n in range(index.nlevels))
    # What objects hold is only counted on request.
    more = "+" if not deep and "object" in (*kinds, *of_labels) else ""
    units = ["bytes", "KB", "MB", "GB", "TB", "PB"]
    while size >= 1024 and len(units) > 1:
        size, units = size / 1024, units[1:]
    return [*lines, f"memory usage: {size:.1f}{more} {units[0]}\n"]
