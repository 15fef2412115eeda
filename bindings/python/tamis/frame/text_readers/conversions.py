"""The arguments of readers that convert columns after the scan."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from tamis.expr import Expr, when
from tamis.file_sources import ExcelSource, FileSource
from tamis.frame import _kinds, _run
from tamis.frame._arguments import as_items
from tamis.frame._constants import narrowest
from tamis.frame._plan import Column, Plan
from tamis.frame._wrapping import as_series
from tamis.stages import Limit

_NULL_WORDS = (
    *("", "NA", "N/A", "n/a", "<NA>", "NULL", "null", "None", "NaN", "nan", "-NaN", "-nan"),
    *("#NA", "#N/A", "#N/A N/A", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN"),
)


def with_booleans(
    plan: Plan, trues: Iterable[Any] | None, falses: Iterable[Any] | None, but: Collection[str]
) -> Plan:
    """Makes booleans of the columns of text that hold only these words. It takes a pass."""
    yes = ["True", "TRUE", "true", *map(str, as_items(trues))]
    known = [*yes, "False", "FALSE", "false", *map(str, as_items(falses))]
    texts = [one for one in _kinds.columns_of_kinds(plan, "text").columns if one.label not in but]
    firsts = _run.table(plan.slice(0, 1), texts).columns if texts else []
    for column, first in zip(texts, firsts, strict=True):
        others = plan.where(lambda x: x.is_not_null() & ~x.isin(known), column).slice(0, 1)
        if set(first.drop_null().to_pylist()) <= set(known) and not _run.count(others):
            flags = plan.apply(lambda x: when(x.is_not_null()).then(x.isin(yes)), column)
            plan = plan.assigned(flags)
    return plan


def converted(
    plan: Plan, source: FileSource, converters: Mapping[str, Callable[[Any], Any]], rows: int | None
) -> Plan:
    """Each function gets what is written, null words too, for which `source` is read again."""
    has_cells = isinstance(source, ExcelSource)
    nulls = {*as_items(source._given.get("null_values"))}
    nulls.update(_NULL_WORDS if source._given["keep_default_na"] else ())
    source = source._with_options(
        keep_default_na=False,
        null_values=None,
        infer_types=True,
        text_columns=[] if has_cells else list(converters),
    )
    written = _run.scan(source if rows is None else source | Limit(rows), plan.session)
    numbered = written.replace(index=[written.position()])
    for name in filter(plan.has, converters):
        given, convert = written.key(name), functools.partial(_unless, nulls, converters[name])
        if has_cells:
            convert = functools.partial(_of_cell, convert)
        else:
            given = written.apply(_or_empty, given)
        found: Column = as_series(written, given).map(convert)._plan.columns[0]
        plan = plan.assigned(plan.lookup([plan.position()], numbered, found).named(name))
    return plan


def _unless(nulls: Collection[str], convert: Callable[[Any], Any], value: Any) -> Any:
    """A word for null is that among the results too."""
    result = convert(value)
    return math.nan if isinstance(result, str | int | float) and str(result) in nulls else result


def _or_empty(text: Expr) -> Expr:
    return text.fill_null("")


def _of_cell(convert: Callable[[Any], Any], value: Any) -> Any:
    """An empty cell is empty text, and a whole number is an integer."""
    return convert("" if _kinds.of_scalar(value) == "null" else narrowest(value))
