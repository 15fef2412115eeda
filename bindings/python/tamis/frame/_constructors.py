"""What `DataFrame(...)` and `Series(...)` make of their data."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any

from tamis.frame import _align, _axes, _in_memory, combine, readers
from tamis.frame._arguments import as_labels, is_list_like, unsupported
from tamis.frame._plan import Plan, labels
from tamis.frame._wrapping import default_session, is_lazy, lazy


def of_frame(data: Any, index: Any, names: Any) -> Plan:
    header = None if names is None else _axes.as_index(names)
    wanted = None if header is None else list(header)
    if index is not None and (scalars := _scalars(data, wanted)) is not None:
        plan = _axes.rows_under(default_session(), _axes.as_index(index))
        plan = plan.with_columns(plan.literal(one).named(label) for label, one in scalars.items())
    else:
        plan = _labelled(_of_table(data, wanted), data, index)
    if header is not None:
        found = [
            plan.key(one) if plan.has(one) else plan.literal(None).named(one) for one in header
        ]
        return plan.replace(columns=found, column_names=list(header.names))
    if isinstance(data, Mapping) and data and all(isinstance(key, tuple) for key in data):
        return plan.replace(column_names=[None] * max(map(len, data)))
    return plan


def _scalars(data: Any, names: list[Any] | None) -> Mapping[Any, Any] | None:
    """The one value of each column, if the data has no rows of its own."""
    given = data.values() if isinstance(data, Mapping) else [data]
    if any(is_list_like(one) or isinstance(one, tuple) or is_lazy(one) for one in given):
        return None
    if hasattr(data, "__arrow_c_stream__"):
        return None
    return data if isinstance(data, Mapping) else dict.fromkeys(as_labels(names), data)


def with_first_rows(plan: Plan, key: Any, value: Any) -> Plan:
    """A frame that was made without rows takes those of the first columns that it is given."""
    made = _of_table(value, None) if is_list_like(key) else _of_table({key: value}, None)
    given = key if is_list_like(key) else [key]
    if len(given) != len(made.columns):
        raise ValueError("Columns must be same length as key")
    nulls = [made.literal(None).named(one.label) for one in plan.columns]
    result = made.replace(columns=nulls, column_names=plan.column_names)
    for label, column in zip(given, made.columns, strict=True):
        result = result.assigned(column.named(label))
    return result


def of_series(data: Any, index: Any, name: Any) -> Plan:
    if is_lazy(own := lazy(data)):
        if own.ndim == 2:
            raise ValueError("Data must be 1-dimensional")
        [column] = own._plan.columns
        plan = own._plan.single(column if name is None else column.named(name))
    elif isinstance(data, Mapping):
        plan = _axes.with_index(
            _in_memory.of_lists(default_session(), [data.values()], [name]), list(data)
        )
    else:
        if data is None and index is None:
            data = []
        elif not is_list_like(data) and not isinstance(data, tuple):
            data = [data] * (1 if index is None else len(index))
        name = getattr(data, "name", None) if name is None else name
        plan = _in_memory.of_lists(default_session(), [data], [name])
    return _labelled(plan, data, index)


def _labelled(plan: Plan, data: Any, index: Any) -> Plan:
    if index is None:
        return plan
    parts = data.values() if isinstance(data, Mapping) else [data]
    if plan.index or any(hasattr(one, "iloc") for one in parts):
        unsupported("index= for data that has labels", "use loc or reindex")
    return _axes.with_index(plan, index)


def _of_table(data: Any, names: list[Any] | None) -> Plan:
    if is_lazy(data := lazy(data)):
        return data._plan if data.ndim == 2 else _of_column(data._plan, names)
    if hasattr(data, "__arrow_c_stream__"):
        return readers.from_arrow(data)._plan
    data = _by_column(data, names)
    if any(isinstance(one, Mapping) for one in data.values()):
        unsupported("a DataFrame of a dict of dicts", "use from_pandas(pandas.DataFrame(...))")
    if not (series := [one.rename(k) for k, one in data.items() if hasattr(one, "iloc")]):
        return _in_memory.of_lists(default_session(), _broadcast(list(data.values())), list(data))
    plan = combine.side_by_side(series)
    for label, one in data.items():
        if not plan.has(label):
            plan = plan.assigned(_align.column(plan, one).named(label))
    return plan.with_columns(plan.find(data))


def _of_column(plan: Plan, names: list[Any] | None) -> Plan:
    """A Series as a table. Only one without a name takes its label from `columns=`."""
    [label] = labels(plan.columns)
    if label is None:
        if names is not None and len(names) != 1:
            raise ValueError(f"columns= has {len(names)} labels for one column")
        return plan.single(plan.columns[0].named(0 if names is None else names[0]))
    if names is not None and label not in names:
        unsupported(f"columns= that leaves out the Series {label!r}", "to_frame(name) renames it")
    return plan


def _by_column(data: Any, names: list[Any] | None) -> Mapping[Any, Any]:
    if isinstance(data, Mapping):
        return data if names is None else {name: data[name] for name in names if name in data}
    if fields := getattr(getattr(data, "dtype", None), "names", None):
        return {field: data[field] for field in fields}
    if hasattr(data, "dtype") and len(data):
        parts = list(data.T) if data.ndim == 2 else [data]
        own = getattr(data, "name", None)
        return _named(parts, [own] if names is None and own is not None else names)
    rows = [] if data is None else list(data)
    if any(hasattr(row, "iloc") for row in rows):
        unsupported("a DataFrame of a list of Series", "use from_pandas(pandas.DataFrame(...))")
    rows = [dataclasses.asdict(row) if dataclasses.is_dataclass(row) else row for row in rows]  # type: ignore[arg-type]
    if not rows:
        return {name: [] for name in as_labels(names)}
    if any(isinstance(row, Mapping) for row in rows):
        if not all(isinstance(row, Mapping) for row in rows):
            raise TypeError("either every row is a dict, or none is")
        keys = dict.fromkeys(key for row in rows for key in row)
        return {key: [row.get(key) for row in rows] for key in keys}
    names = getattr(rows[0], "_fields", None) if names is None else names
    rows = [row if is_list_like(row) or isinstance(row, tuple) else [row] for row in rows]
    return _named(list(map(list, zip(*rows, strict=True))), names)


def _named(columns: list[Any], names: Any) -> dict[Any, Any]:
    names = range(len(columns)) if names is None else names
    if len(set(names)) < len(names):
        unsupported("repeated labels in columns=", "assign them to df.columns afterwards")
    if len(names) != len(columns):
        raise ValueError(f"columns= has {len(names)} labels for {len(columns)} columns")
    return dict(zip(names, columns, strict=True))


def _broadcast(columns: list[Any]) -> list[Any]:
    """Scalars repeated to the length of the other columns."""
    columns = [list(one) if isinstance(one, tuple) else one for one in columns]
    lengths = {len(one) for one in columns if is_list_like(one)}
    if columns and len(lengths) != 1:
        raise ValueError("All arrays must be of the same length")
    return [one if is_list_like(one) else [one] * max(lengths) for one in columns]
