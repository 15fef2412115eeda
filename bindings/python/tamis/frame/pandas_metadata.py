"""What pandas keeps beside the columns of Parquet or Feather: the index, the labels and dtypes."""

from __future__ import annotations

import ast
import json
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from tamis.frame import _dtypes, _kinds, _run
from tamis.frame._arguments import unsupported
from tamis.frame._categories import Categories
from tamis.frame._plan import NULLABLE, Column, Plan, labels
from tamis.frame.input_files import Files
from tamis.pipeline import Pipeline
from tamis.stages import Limit, SelectFields

KEY = "pandas"


def with_row_labels(plan: Plan, levels: Sequence[Column]) -> Plan:
    """Integers without a name become the row numbers, and anything else a declared index."""
    if len(levels) == 1 and levels[0].label is None and _dtypes.numpy_name(levels[0]) == "int64":
        return plan.with_new_rows(plan.rows, lambda: levels[0]).with_columns(plan.columns)
    return plan.replace(index=levels)


class SavedLayout:
    """The metadata of the first file. One that pandas did not write has none."""

    def __init__(self, files: Files, metadata: Mapping[str, str]) -> None:
        saved = json.loads(metadata.get(KEY, "{}"))
        self._is_one_file = len(files.names()) == 1
        #: For each level the name of a field, or the bounds of a range.
        self._index = saved.get("index_columns", [])
        self._label_levels = saved.get("column_indexes", [])
        self._fields = {one.get("field_name", one["name"]): one for one in saved.get("columns", [])}

    @property
    def index_fields(self) -> list[str]:
        return [level for level in self._index if isinstance(level, str)]

    def restored(self, plan: Plan, pipeline: Pipeline) -> Plan:
        """`plan`, which is a scan of `pipeline`, as pandas would read it."""
        if not (self._fields or self._index or self._label_levels):
            return plan
        columns = {one.label: self._in_its_dtype(plan, one, pipeline) for one in plan.columns}
        levels = [
            columns.pop(field).named(self._level_name(field))
            for field in self.index_fields
            if field in columns
        ]
        for bounds in self._index:
            levels += [] if isinstance(bounds, str) else self._range(plan, bounds)
        plan = self._with_labels(plan.with_columns(columns.values()))
        return with_row_labels(plan, levels)

    def _range(self, plan: Plan, bounds: dict[str, Any]) -> list[Column]:
        """A level that was saved as its bounds, unless it is the usual numbering."""
        name, start, step = bounds["name"], bounds["start"], bounds["step"]
        if (name, start, step) == (None, 0, 1):
            return []
        if _run.count(plan) == len(range(start, bounds["stop"], step)):
            return [plan.apply(lambda at: at * step + start, plan.position()).named(name)]
        if name is not None and not self._is_one_file:
            unsupported(
                f"the index {name!r}, which pandas saved as the range of a single file,",
                "read the files one by one, and concat them",
            )
        return []

    def _level_name(self, field: str) -> Hashable:
        name: Hashable = self._fields.get(field, {}).get("name")
        return None if str(name).startswith("__index_level_") else name

    def _in_its_dtype(self, plan: Plan, column: Column, pipeline: Pipeline) -> Column:
        saved = self._fields.get(column.label, {})
        if str(saved.get("numpy_type")).startswith("period"):
            # Arrow holds a period as a count from 1970, which would pass for a number.
            unsupported(
                f"the {saved['numpy_type']} values of {column.label!r}",
                "leave them out with columns=, or convert them with astype before they are saved",
            )
        if (listed := (saved.get("metadata") or {}).get("categories")) is not None:
            found = Categories.found_in(plan, column)
            # Other files may have other values.
            others = () if self._is_one_file else found.shown
            every = list(dict.fromkeys([*listed, *others]))
            return column._replace(dtype=Categories.declared(every, saved["metadata"]["ordered"]))
        if saved.get("pandas_type") == "categorical" and _kinds.is_dictionary(column):
            return _in_saved_order(plan, column, pipeline, saved["metadata"]["ordered"])
        if column.dtype is not None:
            return column
        return _dtypes.with_pandas_dtype(plan, column, saved.get("numpy_type"))

    def _with_labels(self, plan: Plan) -> Plan:
        """Parquet's names are text, so pandas saves `7` as "7" and a tuple as its repr."""
        levels = self._label_levels
        types = [int if level.get("pandas_type") == "int64" else str for level in levels]

        def label(name: str) -> Hashable:
            parts = ast.literal_eval(name) if len(levels) > 1 else [name]
            typed = tuple(to(part) for to, part in zip(types, parts, strict=True))
            return typed if len(levels) > 1 else typed[0]

        try:
            columns = [one.named(label(str(one.label))) for one in plan.columns]
        except (ValueError, SyntaxError):
            # Partitions, or another program, have added columns whose names are only text.
            return plan
        return plan.replace(
            columns=columns, column_names=[level["name"] for level in levels] or [None]
        )


def _in_saved_order(plan: Plan, column: Column, pipeline: Pipeline, ordered: bool) -> Column:
    """The categories of the file's first dictionary, and after them any others."""
    first = (pipeline | SelectFields(str(column.label)) | Limit(1)).to_arrow(progress=False)[0]
    saved = first.chunk(0).dictionary.to_pylist() if len(first) else []
    if not ordered and saved == sorted(saved):
        return column
    found = Categories.found_in(plan, column)
    categories = Categories(lambda: list(dict.fromkeys([*saved, *found.shown])), ordered, False)
    return column._replace(dtype=categories)


def _saved_dtype(column: Column) -> dict[str, Any] | None:
    """What the metadata has to say of a dtype that the Arrow type does not give."""
    kind = _kinds.guessed_kind(column)
    if column.categories and kind == "text" and column.categories.shown.inferred_type == "string":
        # The order of the written dictionary means nothing, so the categories are listed too.
        listed = list(column.categories.shown)
        about = {"num_categories": len(listed), "ordered": column.categories.ordered}
        types = {"pandas_type": "categorical", "numpy_type": "int32"}
        return {**types, "metadata": {**about, "categories": listed}}
    if column.dtype is not NULLABLE:
        return None
    own = _dtypes.numpy_name(column) or ""
    name = {"text": "string", "bool": "boolean"}.get(str(kind)) or own.title().replace("Ui", "UI")
    return {"pandas_type": own or "object", "numpy_type": name} if name else None


def for_saving(plan: Plan, levels: Sequence[Column]) -> tuple[Plan, dict[str, str]]:
    """The columns to write with these levels as the index, and the metadata that tells pandas."""
    fields = [
        level.label
        if isinstance(level.label, str) and not plan.has(level.label)
        else f"__index_level_{number}__"
        for number, level in enumerate(levels)
    ]
    depth = len(plan.column_names)
    parts: list[Any] = [label if depth > 1 else (label,) for label in labels(plan.columns)]
    are_numbers = [
        bool(parts) and all(isinstance(one[level], int) for one in parts) for level in range(depth)
    ]
    grid = plan.renumbered().with_columns([*map(Column.named, levels, fields), *plan.columns])
    dtypes = {str(one.label): dtype for one in grid.columns if (dtype := _saved_dtype(one))}
    if not (levels or dtypes or any(are_numbers)) and list(plan.column_names) == [None]:
        return grid, {}

    def entry(name: Hashable, field: Hashable, is_number: bool = False) -> dict[str, Any]:
        pandas_type, numpy_type = ("int64", "int64") if is_number else ("unicode", "str")
        types = {"pandas_type": pandas_type, "numpy_type": numpy_type, "metadata": None}
        return {"name": name, "field_name": field, **types}

    untyped = {"pandas_type": "object", "numpy_type": "object"}
    names = {
        **dict(zip(dtypes, dtypes, strict=True)),
        **dict(zip(fields, labels(levels), strict=True)),
    }
    saved = {
        "index_columns": fields,
        "column_indexes": list(map(entry, plan.column_names, plan.column_names, are_numbers)),
        "columns": [
            entry(name, field) | dtypes.get(field, untyped) for field, name in names.items()
        ],
    }
    return grid, {KEY: json.dumps(saved, default=str)}
