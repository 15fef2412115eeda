"""The types that pandas finds in JSON beyond those that are written, where nothing is lost."""

from __future__ import annotations

import datetime
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tamis.errors import TamisError
from tamis.expr import when
from tamis.frame import _columns, _dtypes, _gaps, _kinds, _run
from tamis.frame._dates import parsed
from tamis.frame._plan import Column, Plan
from tamis.frame.json_orients import LABEL

#: The nanoseconds of each, in the order in which they are tried.
UNITS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
#: Smaller numbers are not taken for times since 1970.
_SECONDS_IN_A_YEAR = 31_536_000
_DATE_NAME = re.compile(r"(?i).*_(at|time)|timestamp.*|modified|date|datetime")
#: A leading zero or a plus sign marks a code, and a float would round more than 15 digits.
_INTEGER = r"^(0|-?[1-9][0-9]{0,17})$"
_NUMBER = r"^-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?$"
_FIRST_ROWS = 100


class Inference(NamedTuple):
    #: Whether strings that spell numbers become those, and floats that are all whole integers.
    numbers: bool
    #: The columns that become dates if they can.
    dates: Sequence[str]
    #: Whether those with names such as "created_at" do too.
    usual_dates: bool
    unit: str | None

    def applied(self, dtype: Any, plan: Plan) -> Plan:
        """The first rows show which columns may change. If any may, a pass settles it."""
        if dtype is not None and not isinstance(dtype, Mapping):
            return plan
        known = _columns.known(plan.columns)
        free = [one for one in known if one.label not in (dtype or ()) and self._is_open(one)]
        try:
            start = _run.table(plan.slice(0, _FIRST_ROWS), free).columns if free else []
            firsts = [values.drop_null().to_pylist() for values in start]
            found = {
                column.label: self._converted(plan, column, first, len(first) < len(values))
                for column, first, values in zip(free, firsts, start, strict=True)
            }
        except TamisError:
            # The input is at fault, which the run reports.
            return plan
        plan = plan.replace(columns=_columns.mapped(lambda x: found.get(x.label, x), plan.columns))
        return _gaps.noted_as_read(
            plan, lambda x: _dtypes.is_plain_integer(x) and x.label not in (dtype or ())
        )

    def _may_be_date(self, column: Column) -> bool:
        name = str(column.label)
        return name in self.dates or (self.usual_dates and bool(_DATE_NAME.fullmatch(name)))

    def _is_open(self, column: Column) -> bool:
        kinds = ("text", "float", "bool") if self.numbers and column.label != LABEL else ()
        kind = _kinds.guessed_kind(column)
        return kind in kinds or (kind in ("text", "float", "int") and self._may_be_date(column))

    def _converted(self, plan: Plan, column: Column, first: list[Any], has_nulls: bool) -> Column:
        if not first:
            return column
        if isinstance(first[0], bool):
            are_gapped = has_nulls and _kinds.of_columns(plan, [column]) == ["bool"]
            return plan.apply(lambda x: x.cast(float), column) if are_gapped else column
        is_text = isinstance(first[0], str)
        spells_numbers = is_text and all(re.match(f"{_INTEGER}|{_NUMBER}", one) for one in first)
        numbers = _from_text(plan, column) if spells_numbers else column
        if self._may_be_date(column):
            dates = (
                _from_date_text(plan, column, first[0])
                if is_text and numbers is column
                else _from_epoch(plan, numbers, self.unit)
            )
            if dates is not None:
                return dates
        if not self.numbers or column.label == LABEL:
            return column
        are_floats = isinstance(first[0], float) or (spells_numbers and numbers is not column)
        if are_floats and not has_nulls and all(float(one).is_integer() for one in first):
            return _whole_as_integers(plan, numbers)
        return numbers


def _holds_for_all(plan: Plan, test: Any, column: Column) -> bool:
    return not _run.count(plan.where(lambda x: ~test(x), column).slice(0, 1))


def _from_text(plan: Plan, text: Column) -> Column:
    for pattern, to in ((_INTEGER, int), (_NUMBER, float)):
        if _holds_for_all(plan, lambda x, p=pattern: x.is_null() | x.str.contains(p), text):
            return plan.apply(lambda x, to=to: x.cast(to, decimal="."), text)
    return text


def _whole_as_integers(plan: Plan, numbers: Column) -> Column:
    if _kinds.of_columns(plan, [numbers]) != ["float"]:
        return numbers
    are_whole = _holds_for_all(plan, lambda x: (x % 1 == 0) & (x.abs() <= 2**53), numbers)
    return plan.apply(lambda x: x.cast(int), numbers) if are_whole else numbers


def _from_date_text(plan: Plan, text: Column, first: str) -> Column | None:
    """Text that pandas reads as dates. A spelling that only pandas knows fails the run."""
    if not re.match(r"\d{4}-\d\d-\d\d", first):
        import pandas as pd

        if re.fullmatch(r"[-+]?[\d.]+", first) or pd.isna(pd.to_datetime(first, errors="coerce")):
            return None
    return plan.apply(lambda x: parsed(when(x != "").then(x)), text)


def _from_epoch(plan: Plan, numbers: Column, unit: str | None) -> Column | None:
    """Counts since 1970, of the coarsest unit in which they all end before the year 2262."""
    if _kinds.of_columns(plan, [numbers])[0] not in _kinds.NUMBERS:
        return None
    whole = plan.group()
    least, most = _run.scalars(whole, [whole.aggregate(end, numbers) for end in ("min", "max")])
    if not least > _SECONDS_IN_A_YEAR * (UNITS["s"] // UNITS[unit or "s"]):
        return None
    fitting = (name for name, size in UNITS.items() if int(most) * size < 2**63)
    if (unit := unit or next(fitting, None)) is None:
        return None
    epoch = datetime.datetime(1970, 1, 1)

    return plan.apply(lambda x: x.cast(int).cast(f"duration[{unit}]") + epoch, numbers)
