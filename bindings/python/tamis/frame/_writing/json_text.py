"""The templates of `to_json`."""

from __future__ import annotations

import datetime
import functools
import json
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from tamis.expr import Expr, call, when
from tamis.frame import _casts, _kinds, _objects, _run
from tamis.frame._arguments import unsupported
from tamis.frame._plan import Column, Plan, labels
from tamis.frame._writing import cells
from tamis.frame._writing.templates import Section, Slot, Template

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

#: The digits that each unit has after the seconds.
DIGITS = {"s": 0, "ms": 3, "us": 6, "ns": 9}
_EPOCH = datetime.datetime(1970, 1, 1)

Typed = tuple[Column, "pa.DataType"]


class Style(NamedTuple):
    """The arguments of `to_json` that say how values are spelt, under pandas' names."""

    date_format: str
    double_precision: int | None
    force_ascii: bool
    date_unit: str
    default_handler: Callable[[Any], Any] | None
    indent: int

    def for_pandas(self) -> dict[str, Any]:
        """pandas has no way to keep every digit, and 15 decimals are its most."""
        precision = 15 if self.double_precision is None else self.double_precision
        return self._asdict() | {"double_precision": precision}


class Document:
    """The layouts of one frame. A depth is the number of arrays and objects around something."""

    def __init__(self, plan: Plan, is_series: bool, style: Style) -> None:
        self._plan, self._is_series, self._style = plan, is_series, style
        if any(one.categories and one.categories.shown.dtype == "interval" for one in plan.columns):
            unsupported("to_json of intervals", "convert them with astype(str)")
        self._columns = cells.as_pandas_holds(plan, plan.columns)

    def template(self, orient: str, has_index: bool, lines: bool) -> Template:
        if not self._columns and orient in ("columns", "index", "records"):
            return Template([Section("" if lines else "[]" if orient == "records" else "{}", ())])
        if lines:
            flat = Document(self._plan, self._is_series, self._style._replace(indent=0))
            slots, end = (flat if self._style.indent else self)._row(1, is_object=True)
            return Template([Section("", slots, f"{end}\n")])
        if orient in ("records", "values"):
            row = self._row(1, is_object=orient == "records")
            return Template([self._section("[", 1, *row)], self._closing("]", 0))
        if orient == "index":
            slots, end = self._row(1, is_object=True)
            members = [self._key(orient), *_after(":", slots)]
            return Template([self._section("{", 1, members, end)], self._closing("}", 0))
        if orient == "columns":
            return self._by_column()
        return self._split(has_index) if orient == "split" else self._table(has_index)

    def _new_line(self, depth: int) -> str:
        return "\n" + " " * (depth * self._style.indent) if self._style.indent else ""

    def _closing(self, bracket: str, depth: int) -> str:
        return self._new_line(depth) + bracket

    def _section(self, opening: str, depth: int, slots: Sequence[Slot], end: str = "") -> Section:
        """The rows as the items of an array or an object, at this depth."""
        margin, line = " " * (depth * self._style.indent), self._new_line(0)
        if not slots:
            return Section(opening + line, (), margin + end, "," + line)
        return Section(opening + line, _after(margin, slots), end, "," + line)

    def _row(self, depth: int, is_object: bool) -> tuple[list[Slot], str]:
        """A row as the lone value of a Series, or else as an object or an array."""
        if self._is_series:
            return [self._value(self._columns[0], depth)], ""
        return self._group(self._columns, depth, self._names() if is_object else None)

    def _group(
        self, columns: Sequence[Typed], depth: int, names: Sequence[str] | None
    ) -> tuple[list[Slot], str]:
        opening, closing = "[]" if names is None else "{}"
        slots = [
            self._value(column, depth + 1)._replace(
                before=("," if at else opening)
                + self._new_line(depth + 1)
                + ("" if names is None else f"{names[at]}:")
            )
            for at, column in enumerate(columns)
        ]
        return slots, self._closing(closing, depth) if slots else opening + closing

    def _by_column(self) -> Template:
        key, names = self._key("columns"), self._names()
        sections = [
            self._section(
                (self._closing("},", 1) if at else "{") + f"{self._new_line(1)}{name}:{{",
                2,
                [key, self._value(column, 2)._replace(before=":")],
            )
            for at, (name, column) in enumerate(zip(names, self._columns, strict=True))
        ]
        return Template(sections, self._closing("}", 1) + self._closing("}", 0))

    def _split(self, has_index: bool) -> Template:
        empty = self._without_rows().to_json(
            orient="split", index=False, **self._style.for_pandas()
        )
        start, sections = empty[: empty.rindex('"data":[')], []
        if has_index:
            levels = self._levels()
            label = (
                self._group(levels, 2, None) if levels[1:] else ([self._value(levels[0], 2)], "")
            )
            sections.append(self._section(f'{start}"index":[', 2, *label))
            start = self._closing("],", 1) + self._new_line(1)
        sections.append(self._section(f'{start}"data":[', 2, *self._row(2, is_object=False)))
        return Template(sections, self._closing("]", 1) + self._closing("}", 0))

    def _table(self, has_index: bool) -> Template:
        plan, empty = self._plan, self._without_rows(in_dtypes=True)
        text = empty.to_json(orient="table", index=has_index, **self._style.for_pandas())
        schema = json.loads(text)["schema"]
        if has_index and _run.count(_repeated_labels(plan).slice(0, 1)):
            unsupported('to_json with orient="table" and labels that repeat', "pass index=False")
        names = [self._quoted(str(field["name"])) for field in schema["fields"]]
        row = self._group([*(self._levels() if has_index else ()), *self._columns], 2, names)
        opening = text[: text.rindex('"data":[')] + '"data":['
        closing = self._closing("]", 1) + self._closing("}", 0)
        return Template([self._section(opening, 2, *row)], closing)

    def _without_rows(self, in_dtypes: bool = False) -> pd.DataFrame | pd.Series:
        """pandas spells what stands before the rows: the labels of the columns, or a schema."""
        plan = self._plan
        if in_dtypes:
            # Integers that are written as floats are declared as those.
            plan = plan.with_columns(
                one if one.categories else new._replace(label=one.label)
                for one, (new, _) in zip(plan.columns, self._columns, strict=True)
            )
        empty = _run.to_pandas(plan.slice(0, 0))
        return _run.only_column(empty, plan) if self._is_series else empty

    def _levels(self) -> list[Typed]:
        return cells.as_pandas_holds(self._plan, self._plan.row_labels)

    def _quoted(self, text: str) -> str:
        return json.dumps(text, ensure_ascii=self._style.force_ascii).replace("/", r"\/")

    def _names(self) -> list[str]:
        """The labels of the columns as keys."""
        found: list[Hashable] = labels(self._plan.columns)
        if len(set(found)) < len(found):
            raise ValueError("DataFrame columns must be unique for this orient")
        if not all(type(label) in (str, int) for label in found):
            found = list(json.loads(self._without_rows().to_json(**self._style.for_pandas())))
        return [self._quoted(str(label)) for label in found]

    def _key(self, orient: str) -> Slot:
        """The label of a row as a key."""
        plan = self._plan
        is_unique = not plan.index and not plan.numbering.inherited
        if not is_unique and _run.count(_repeated_labels(plan).slice(0, 1)):
            kind = "Series" if self._is_series else "DataFrame"
            raise ValueError(f"{kind} index must be unique for orient={orient!r}")
        (level, own), *others = levels = self._levels()
        if others:
            parts = [_objects.mapped(plan, one, repr) for one, _ in levels]
            text = plan.apply(_as_tuple, *parts)
        elif level.mixed:
            text = _objects.as_text(plan, level)
        elif _kinds.of_type(own) in ("datetime", "timedelta"):
            is_iso_span = self._style.date_format == "iso" and _kinds.of_type(own) == "timedelta"
            if is_iso_span:
                text = _objects.mapped(plan, level, lambda span: self._dumped(span)[1:-1])
            else:
                text = self._times(level, own)
            text = plan.apply(lambda x: x.cast(str).fill_null("null"), text)
        else:
            text = _casts.to_text(plan, level, own)
        return Slot("", plan.apply(lambda x: x.cast(str).fill_null("nan"), text), self._spelling(1))

    def _spelling(self, depth: int) -> dict[str, Any]:
        style = self._style
        return {
            "format": "json",
            "decimals": style.double_precision,
            "is_ascii": style.force_ascii,
            "indent": style.indent,
            "depth": depth,
        }

    def _dumped(self, value: Any) -> str:
        from pandas.io.json import ujson_dumps

        style = self._style
        text: str = ujson_dumps(
            value,
            ensure_ascii=style.force_ascii,
            double_precision=style.for_pandas()["double_precision"],
            date_unit=style.date_unit,
            iso_dates=style.date_format == "iso",
            default_handler=style.default_handler,
            indent=style.indent,
        )
        return text

    def _value(self, typed: Typed, depth: int) -> Slot:
        plan, (column, own) = self._plan, typed
        kind = _kinds.of_type(own)
        if column.period or _has_times_inside(own):
            unsupported(f"to_json of the periods or nested times of {column.label!r}")
        if column.mixed or (kind == "timedelta" and self._style.date_format == "iso"):
            margin = self._new_line(depth)
            text = _objects.mapped(plan, column, lambda x: self._dumped(x).replace("\n", margin))
            return Slot("", plan.apply(lambda x: x.cast(str).fill_null("null"), text), {})
        if kind in ("datetime", "timedelta"):
            column = self._times(column, own)
        return Slot("", column, self._spelling(depth))

    def _times(self, column: Column, own: pa.DataType) -> Column:
        """Counts of the unit, since 1970 for a moment; or else ISO text, in UTC."""
        digits, held = DIGITS[self._style.date_unit], "ns" if "[ns" in str(own) else "us"
        is_zoned = getattr(own, "tz", None) is not None
        epoch = _EPOCH.replace(tzinfo=datetime.timezone.utc) if is_zoned else _EPOCH

        def span(x: Expr) -> Expr:
            if _kinds.of_type(own) == "datetime":
                x = (x if hasattr(own, "tz") else x.cast("timestamp[us]")) - epoch
            return x.cast(f"duration[{held}]")

        def counted(x: Expr) -> Expr:
            ticks, finer = span(x).cast(int), digits - DIGITS[held]
            if finer >= 0:
                return ticks * 10**finer  # type: ignore[no-any-return]
            size = 10**-finer
            return when(ticks < 0).then(-(-ticks // size)).otherwise(ticks // size)

        def as_text(x: Expr) -> Expr:
            moment = span(x) + _EPOCH
            text = moment.dt.strftime("%Y-%m-%dT%H:%M:%S")
            fraction = call("zfill", call("nanosecond", moment).cast(str), 9)
            text = text + "." + fraction.str.slice(0, digits) if digits else text
            return text + "Z" if is_zoned else text

        return self._plan.apply(as_text if self._style.date_format == "iso" else counted, column)


def _after(text: str, slots: Sequence[Slot]) -> list[Slot]:
    return [slots[0]._replace(before=text + slots[0].before), *slots[1:]] if slots else []


def _as_tuple(*parts: Expr) -> Expr:
    texts = (part.cast(str).fill_null("nan") for part in parts)
    return "(" + functools.reduce(lambda left, right: left + ", " + right, texts) + ")"


def _repeated_labels(plan: Plan) -> Plan:
    groups = plan.group(plan.row_labels)
    return groups.where(lambda size: size > 1, groups.aggregate("size"))


def _has_times_inside(own: pa.DataType) -> bool:
    members = [own.field(at).type for at in range(own.num_fields)]
    kinds = set(map(_kinds.of_type, members))
    return bool(kinds & {"datetime", "timedelta"}) or any(map(_has_times_inside, members))
