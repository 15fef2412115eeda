"""What `DataFrame(...)` and `Series(...)` make of their data.

Lazy data stays lazy. Plain lists, rows and arrays go straight to Arrow. Any other Python objects,
which may have labels to line up or a dtype to take, are laid out by pandas first.
"""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any

from tamis.frame import _align, _axes, _in_memory, _kinds, combine, readers
from tamis.frame._arguments import is_list_like
from tamis.frame._plan import MIXED, OBJECT, Column, Plan
from tamis.frame._wrapping import as_frame, as_series, default_session, is_lazy, lazy

_PLAIN_SCALARS = (bool, int, float, str)


def of_frame(data: Any, index: Any, columns: Any, dtype: Any = None) -> Plan:
    if isinstance(data, Iterator) and not hasattr(data, "__arrow_c_stream__"):
        data = list(data)
    if hasattr(data, "__arrow_c_stream__") and not hasattr(data, "iloc"):
        data = readers.from_arrow(data)
    if is_lazy(data) or (isinstance(data, Mapping) and any(map(is_lazy, data.values()))):
        frame = as_frame(_of_lazy(data, index, columns))
        return (frame if dtype is None else frame.astype(dtype))._plan
    plain = _plain_columns(data, columns) if index is None and dtype is None else None
    if plain is not None:
        return _in_memory.of_lists(default_session(), plain[1], plain[0])
    return by_pandas(lambda pd: pd.DataFrame, data, index=index, columns=columns, dtype=dtype)


def of_series(data: Any, index: Any, name: Hashable, dtype: Any = None) -> Plan:
    if isinstance(data, Iterator):
        data = list(data)
    if is_lazy(data):
        if data.ndim == 2:
            raise ValueError("Data must be 1-dimensional")
        [column] = data._plan.columns
        series = as_series(data._plan, column if name is None else column.named(name))
        series = series if index is None else series.reindex(_axes.as_index(index))
        return (series if dtype is None else series.astype(dtype))._plan
    if index is None and dtype is None and _is_plain_column(data):
        return _in_memory.of_lists(default_session(), [data], [name])
    return by_pandas(lambda pd: pd.Series, data, index=index, dtype=dtype, name=name)


def of_records(data: Any, index: Any, columns: Any, **others: Any) -> Plan:
    """`DataFrame.from_records`, whose `index` may name fields."""
    is_plain = isinstance(data, list) and data and index is None
    if is_plain and all(one is None or one is False for one in others.values()):
        return of_frame(data, None, columns)
    return by_pandas(
        lambda pd: pd.DataFrame.from_records, data, index=index, columns=columns, **others
    )


def by_pandas(maker: Callable[[Any], Callable[..., Any]], data: Any, **arguments: Any) -> Plan:
    """The plan of what a function of pandas, which `maker` picks, makes of Python's objects."""
    import pandas as pd

    given = {name: _collected(one) for name, one in arguments.items()}
    return _in_memory.of_pandas(maker(pd)(_collected(data), **given), default_session())


def _collected(given: Any) -> Any:
    """A lazy Series that stands for one row, or for labels, as pandas' own."""
    if is_lazy(given):
        return given.collect()
    if not isinstance(given, Mapping | list | tuple):
        return given
    members = given.values() if isinstance(given, Mapping) else given
    if not any(hasattr(kind, "_plan") for kind in set(map(type, members))):
        return given
    found = [one.collect() if is_lazy(one) else one for one in members]
    return dict(zip(given, found, strict=True)) if isinstance(given, Mapping) else found


def with_first_rows(plan: Plan, key: Any, value: Any) -> Plan:
    """A frame that was made without rows takes those of the first columns that it is given."""
    made = of_frame(value if is_list_like(key) else {0: value}, None, None)
    given = key if is_list_like(key) else [key]
    if len(given) != len(made.columns):
        raise ValueError("Columns must be same length as key")
    nulls = [_gaps(made, one).named(one.label) for one in plan.columns]
    result = made.replace(columns=nulls, column_names=plan.column_names)
    for label, column in zip(given, made.columns, strict=True):
        result = result.assigned(column.named(label))
    return result


def _gaps(plan: Plan, like: Column | None = None) -> Column:
    """A null in every row, in the dtype that pandas gives a column that gains only those."""
    kind = "null" if like is None or like.dtype in (OBJECT, MIXED) else _kinds.guessed_kind(like)
    if like is None or like.type is None or kind in ("null", "bool"):
        return plan.literal(math.nan)._replace(dtype=OBJECT)
    own = float if kind == "int" and like.dtype is None else like.type
    return plan.apply(lambda x: x.cast(own), None)._replace(dtype=like.dtype)


def _of_lazy(data: Any, index: Any, columns: Any) -> Plan:
    """Of a lazy frame, a lazy Series, or a dict that has one."""
    index = None if index is None else _axes.as_index(index)
    header = None if columns is None else _axes.as_index(columns)
    if isinstance(data, Mapping):
        return _of_lazy_columns(data, index, header)
    if data.ndim == 2:
        frame = data if index is None else data.reindex(index=index)
        found: Plan = (frame if header is None else frame.reindex(columns=header))._plan
        return found
    if data.name is not None:
        return _of_lazy_columns({data.name: data}, index, header)
    # Only a Series without a name takes its label from `columns=`.
    if header is not None and len(header) != 1:
        raise ValueError(f"columns= has {len(header)} labels for one column")
    return _of_lazy_columns({0 if header is None else header[0]: data}, index, header)


def _of_lazy_columns(data: Mapping[Any, Any], index: Any, header: Any) -> Plan:
    if header is not None:
        data = {label: data[label] for label in header if label in data}
    if not any(map(is_lazy, data.values())):
        return of_frame(data, index, header)
    session = next(filter(is_lazy, data.values()))._plan.session
    labelled = {
        label: lazy(_as_pandas_series(one) if isinstance(one, Mapping) else one, session)
        for label, one in data.items()
        if isinstance(one, Mapping) or hasattr(one, "iloc")
    }
    parts = [one if index is None else one.reindex(index) for one in labelled.values()]
    if any(len(one._plan.columns) != 1 for one in parts):
        raise ValueError("Data must be 1-dimensional")
    plan: Plan = combine.side_by_side([as_series(one._plan, one._plan.columns[0]) for one in parts])
    found: dict[Hashable, Column] = dict(zip(labelled, plan.columns, strict=True))

    def column(label: Hashable) -> Column:
        if label in found:
            return found[label].named(label)
        if label not in data:
            return _gaps(plan).named(label)
        given = data[label]
        return _align.column(plan, list(given) if isinstance(given, tuple) else given).named(label)

    header = _as_pandas_series(dict.fromkeys(data)).index if header is None else header
    return plan.replace(columns=list(map(column, header)), column_names=list(header.names))


def _as_pandas_series(values: Mapping[Any, Any]) -> Any:
    import pandas as pd

    return pd.Series(values)


def _is_number_array(given: Any, ndim: int) -> bool:
    is_numpy = type(given).__name__ == "ndarray"
    return is_numpy and given.ndim == ndim and given.dtype.kind in "biuf" and given.dtype.isnative


def _is_plain_column(given: Any) -> bool:
    if type(given) in (list, tuple, range):
        # Scalars of numpy and pandas get their dtype by the rules of those.
        return len(given) > 0 and type(given[0]).__module__ == "builtins"
    return _is_number_array(given, 1)


def _plain_columns(data: Any, columns: Any) -> tuple[Sequence[Hashable], Sequence[Any]] | None:
    """The labels and the values of each column, if the data has no labels of rows and no dtypes."""
    if not (columns is None or type(columns) in (list, tuple, range)):
        return None
    found: tuple[Sequence[Hashable], Sequence[Any]] | None = None
    if data is None:
        found = columns or [], [[] for _ in columns or []]
    elif type(data) is dict and columns is None:
        found = _of_dict(data)
    elif _is_number_array(data, 2):
        found = range(data.shape[1]) if columns is None else columns, list(data.T)
    elif type(data) is list:
        found = _of_rows(data, columns)
    if found is None or len(found[0]) != len(found[1]) or not (found[0] or data is None):
        return None
    # Tuples and lists among the labels may stand for levels.
    return found if all(type(label) in _PLAIN_SCALARS for label in found[0]) else None


def _of_dict(data: dict[Hashable, Any]) -> tuple[list[Hashable], list[Any]] | None:
    sequences = [one for one in data.values() if type(one) not in _PLAIN_SCALARS]
    if not all(map(_is_plain_column, sequences)) or len(set(map(len, sequences))) != 1:
        return None
    length = len(sequences[0])
    values = [[one] * length if type(one) in _PLAIN_SCALARS else one for one in data.values()]
    return list(data), values


def _of_rows(rows: list[Any], columns: Any) -> tuple[Sequence[Hashable], list[Any]] | None:
    kinds = set(map(type, rows))
    if kinds == {dict}:
        if columns is None:
            every = set().union(*rows)
            is_first_whole = len(every) == len(rows[0])
            columns = list(rows[0] if is_first_whole else dict.fromkeys(itertools.chain(*rows)))
        values = [_members(rows, key) for key in columns]
    elif kinds and kinds <= {list, tuple} and len(widths := set(map(len, rows))) == 1:
        values = [_members(rows, at) for at in range(widths.pop())]
    else:
        return None
    if not all(map(_is_plain_column, values)):
        return None
    return range(len(values)) if columns is None else columns, values


def _members(rows: list[Any], key: Hashable) -> list[Any]:
    """What each row has under a key or at a position. A dict that lacks the key has NaN."""
    try:
        return list(map(operator.itemgetter(key), rows))
    except KeyError:
        return list(map(dict.get, rows, itertools.repeat(key), itertools.repeat(math.nan)))
