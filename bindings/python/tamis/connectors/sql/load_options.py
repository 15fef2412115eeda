"""What a sink is asked to do with its table."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, get_args

from tamis._types import name_list
from tamis.errors import Phrase, PlanError, Remedy, wrong_type

Mode = Literal["fail", "append", "replace", "upsert"]
NewColumns = Literal["fail", "add"]
MissingColumns = Literal["fail", "keep", "null"]
#: One column's name, or several.
KeyLike = str | Iterable[str] | None


@dataclass(frozen=True)
class LoadOptions:
    mode: Mode
    key: tuple[str, ...] = ()
    new_columns: NewColumns = "fail"
    missing_columns: MissingColumns = "fail"
    skip_loaded: bool = False

    @classmethod
    def checked(
        cls,
        mode: Mode,
        key: KeyLike,
        new_columns: NewColumns,
        missing_columns: MissingColumns,
        skip_loaded: bool,
    ) -> LoadOptions:
        _check_choice("mode", mode, get_args(Mode))
        _check_choice("new_columns", new_columns, get_args(NewColumns))
        _check_choice("missing_columns", missing_columns, get_args(MissingColumns))
        if not isinstance(skip_loaded, bool):
            raise wrong_type("skip_loaded must be True or False", skip_loaded)
        names = () if key is None else tuple(name_list(key))
        if key is not None and (not names or len(set(names)) < len(names)):
            raise PlanError(Phrase(Remedy("key"), " takes one or more columns, each of them once"))
        upsert = Remedy("mode", "upsert")
        if mode == "upsert" and not names:
            raise PlanError(
                Phrase(upsert, " needs ", Remedy("key"), ", the columns that identify a row")
            )
        if mode != "upsert" and missing_columns != "fail":
            raise PlanError(Phrase(Remedy("missing_columns"), " is only for ", upsert))
        return cls(mode, names, new_columns, missing_columns, skip_loaded)

    @property
    def adds_rows(self) -> bool:
        """Whether it is one of many loads, each of which leaves the rows of the others."""
        return self.mode in ("append", "upsert") or (self.mode == "fail" and self.skip_loaded)

    def __str__(self) -> str:
        """As arguments: the mode, and whatever else was given."""
        given = [f"mode={self.mode!r}", *([f"key={list(self.key)!r}"] if self.key else [])]
        choices = {"new_columns": self.new_columns, "missing_columns": self.missing_columns}
        given += [f"{name}={choice!r}" for name, choice in choices.items() if choice != "fail"]
        given += ["skip_loaded=True"] if self.skip_loaded else []
        return ", ".join(given)


def _check_choice(option: str, given: object, choices: tuple[str, ...]) -> None:
    if given not in choices:
        *others, last = (f'"{choice}"' for choice in choices)
        raise PlanError(f"{option} must be {', '.join(others)} or {last}, not {given!r}")
