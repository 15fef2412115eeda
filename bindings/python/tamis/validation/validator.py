"""A model, compiled to validate batches of rows."""

from __future__ import annotations

import functools
from collections.abc import Callable
from decimal import Decimal
from typing import TYPE_CHECKING, Any, NamedTuple

from tamis import _native
from tamis.errors import wrong_type
from tamis.stages import Row
from tamis.validation.absences import pruner_of
from tamis.validation.compiler import Check, compiled
from tamis.validation.core import CoreSchema
from tamis.validation.mixed import MixedColumns, has_mixed, native
from tamis.validation.passthrough import DictRecords
from tamis.validation.protocol import BatchProcessor, Outcome, Records, failure, problems_of
from tamis.validation.shapes import layout_of

if TYPE_CHECKING:
    from pydantic import BaseModel


class Verdicts(NamedTuple):
    checked: _native.Checked | None
    #: The dump of each row that went to Pydantic, or None if it failed.
    rows: list[Row | None]
    #: By the row's number in the batch.
    errors: dict[int, Exception]


class Validator(BatchProcessor):
    """Applies a model to each batch. Each run works with `for_a_run()`."""

    def __init__(self, model: type[BaseModel]) -> None:
        if not isinstance(model, type) or not hasattr(model, "model_validate"):
            raise wrong_type("expected a subclass of pydantic.BaseModel", model)
        if not model.__pydantic_complete__:
            model.model_rebuild()
        self.name, self.model = model.__name__, model
        schema = CoreSchema(model)
        self._checks, self._members, self._widened, self._notes = compiled(schema)
        columns, self._closed = layout_of(schema)
        self._columns = [(name, native(shape)) for name, shape in columns]
        mixed = [(name, shape) for name, shape in columns if has_mixed(shape)]
        self.mixed = MixedColumns(mixed)
        if mixed:
            self._notes.append(f"mixed types, written as text: {', '.join(dict(mixed))}")
        self._keys = schema.keys()
        self._pruner_for = functools.cache(functools.partial(pruner_of, schema))
        # Called directly where they are Pydantic's own, which saves two calls a row.
        self._validate: Callable[[Any], Any] = model.__pydantic_validator__.validate_python
        self._dump: Callable[[Any], Any] = functools.partial(
            model.__pydantic_serializer__.to_python, warnings=False
        )
        if schema.overrides("model_validate"):
            self._validate = model.model_validate
        if schema.overrides("model_dump"):
            self._dump = model.model_dump

    def __reduce__(self) -> tuple[type[Validator], tuple[type[BaseModel]]]:
        return Validator, (self.model,)

    def for_a_run(self) -> Validator:
        """One that has seen no rows. The native module asks for it when it makes the stage."""
        if not self.mixed.columns:
            return self
        # Not `copy.copy`, which would compile the model again.
        fresh = object.__new__(Validator)
        vars(fresh).update(vars(self), mixed=MixedColumns(self.mixed.columns))
        return fresh

    def writable(self, rows: list[Row | None]) -> list[Row | None]:
        """The rows with text for each value of mixed type. This follows the last hook."""
        return self.mixed.rows(rows)

    def options(self) -> dict[str, Any]:
        """What the stage needs to know of the model."""
        return {
            "columns": self._columns,
            "closed": self._closed,
            "notes": self._notes,
            "keys": self._keys,
        }

    def process(self, records: Records, stop_at_failure: bool) -> Outcome:
        checked, rows, errors = self.judge(records, records, stop_at_failure)
        failures = [failure(records, at, problems_of(error), error) for at, error in errors.items()]
        return Outcome(checked, self.writable(rows), None, failures, 0)

    def judge(
        self, rows: Records | list[Row], records: Records, stop_at_failure: bool = False
    ) -> Verdicts:
        """`rows` are the `records` themselves, or what hooks have made of them."""
        nulls_are_absent = records.nulls_are_absent
        if isinstance(rows, DictRecords):
            rows = rows.dicts()
        checked = None if self._checks is None else self._checks.apply(rows, nulls_are_absent)
        undecided = range(len(rows)) if checked is None else checked.undecided
        if isinstance(rows, list):
            given = [rows[number] for number in undecided]
        else:
            given = rows.dicts(None if checked is None else undecided)
        if nulls_are_absent:
            children = records.child_elements
            names = None if children is None else tuple(children)
            prune = self._pruner_for(records.has_elements, names)
            given = list(map(prune, given))
        validate, dump, model = self._validate, self._dump, self.model
        dumps: list[Row | None] = []
        errors: dict[int, Exception] = {}
        for number, row in zip(undecided, given, strict=True):
            try:
                made = validate(row)
                # A validator may return an instance of a subclass, which has more to dump.
                values = dump(made) if type(made) is model else made.model_dump()
                dumps.append(values if isinstance(values, dict) else {"root": values})
            except MemoryError:
                raise
            except Exception as error:
                # Its traceback would tie the whole batch into a cycle.
                errors[number] = error if stop_at_failure else error.with_traceback(None)
                dumps.append(None)
                if stop_at_failure:
                    dumps += [None] * (len(given) - len(dumps))
                    break
        return Verdicts(checked, dumps, errors)

    def dumps(self, verdicts: Verdicts, given: list[Row]) -> list[Row | None]:
        """Each of the rows that were judged, as `model_dump()` gives it; None if it failed."""
        if verdicts.checked is None:
            return verdicts.rows
        rows: list[Any] = verdicts.checked.dicts()
        # The columns hold arbitrary values for rows that went to Pydantic. Blank those rows, so
        # that the conversions below skip them.
        for number in verdicts.checked.undecided:
            rows[number] = dict.fromkeys(rows[number])
        for column, members in self._members.items():
            for row in rows:
                row[column] = members.get(row[column])
        for check in self._widened:
            for row, source in zip(rows, given, strict=True):
                if (value := row[check["name"]]) is not None:
                    row[check["name"]] = _as_dumped(value, source, check)
        for number, row in zip(verdicts.checked.undecided, verdicts.rows, strict=True):
            rows[number] = row
        return rows


def _as_dumped(value: Any, source: Row, check: Check) -> Any:
    """A checked number as `model_dump()` gives it, such as a decimal in its original scale."""
    for key in check["keys"]:
        if (given := source.get(key)) is not None:
            return Decimal(str(given)) if check["kind"] == "decimal" else value
    return check.get("int_default", check.get("default"))
